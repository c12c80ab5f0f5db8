//! Creates a plan's objects, all or none: first what the pod mounts, then the pod, then the rest.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::{join, join_all};
use http::Method;
use serde_json::{Value, json};
use spark::kubernetes::{Kind, Object, Plan, Pod, names::APP_ID_LABEL};
use tokio::time::sleep;

use super::Cancel;
use super::client::{Client, Fault, retrying};
use crate::signals::GRACE;

/// The label of what is created before the pod, until the pod owns it. Its value is the
/// application's id, which tells a submit's own objects from others'.
pub const MARK: &str = "ferro/awaits-driver";
/// The label of a driver, whose value names the Service that follows it. It stays, since to take it
/// off would cost each submit a request.
pub const SERVICE_MARK: &str = "ferro/service";

pub enum Cause {
    Cancelled,
    Refused { object: Box<Object>, fault: Fault },
}

pub struct Failure {
    pub cause: Cause,
    pub left: Left,
}

/// What may have been created and could not be removed.
#[derive(Default)]
pub struct Left {
    /// Each with the reason.
    pub objects: Vec<String>,
    /// Whether a driver that could run is among them.
    pub has_driver: bool,
}

/// For a repeatable plan, the pod may be another attempt's or another submit's. `before_pod` runs
/// while the mounts are created, so a request in it costs no round trip of its own.
pub async fn create(
    client: &Client,
    plan: &Plan,
    cancel: &Cancel,
    before_pod: impl Future<Output = ()>,
) -> Result<Pod, Box<Failure>> {
    let mut creation = Creation::new(client, plan, cancel);
    let overdue = async {
        cancel.cancelled().await;
        sleep(GRACE).await;
    };
    let result = tokio::select! {
        result = creation.run(before_pod) => Some(result),
        () = overdue => None,
    };
    if result.is_some() {
        creation.under_way.clear();
    }
    match result.unwrap_or(Err(Cause::Cancelled)) {
        Ok(pod) => Ok(pod),
        Err(cause) if plan.is_repeatable => creation.yield_to_repeats(cause).await,
        Err(cause) => Err(Box::new(Failure { cause, left: creation.undo().await })),
    }
}

/// Adds what an earlier attempt with this plan has not added to its pod. It removes nothing.
pub async fn complete(client: &Client, plan: &Plan, pod: &Pod) -> Result<(), Cause> {
    let cancel = Cancel::new();
    let creation = Creation::new(client, plan, &cancel);
    let owners = owners(pod);
    // A claim under a name of the user's may have been there before.
    let own = plan.others.iter().filter(|object| plan.has_named(object));
    join_all(own.map(|object| creation.ensure(object, &owners))).await.into_iter().collect()
}

pub fn owners(pod: &Pod) -> Value {
    let (name, uid) = (&pod.metadata.name, &pod.metadata.uid);
    json!([{"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": true}])
}

struct Creation<'a> {
    client: &'a Client,
    plan: &'a Plan,
    cancel: &'a Cancel,
    /// What may exist because of this submit.
    sent: Vec<&'a Object>,
    /// Those of them whose requests may not have ended.
    under_way: Vec<&'a Object>,
}

impl<'a> Creation<'a> {
    fn new(client: &'a Client, plan: &'a Plan, cancel: &'a Cancel) -> Self {
        Self { client, plan, cancel, sent: Vec::new(), under_way: Vec::new() }
    }

    async fn run(&mut self, before_pod: impl Future<Output = ()>) -> Result<Pod, Cause> {
        let plan = self.plan;
        let (mounts, rest) = plan.around_pod();

        self.begin(&mounts)?;
        let mark = json!({MARK: plan.app_id});
        let posts = join_all(mounts.iter().map(|mount| self.post(mount, "labels", &mark)));
        let (results, _) = join(posts, self.cancel.run_until_cancelled(before_pod)).await;
        let mut owned = Vec::new();
        for (mount, created) in mounts.iter().zip(self.settle(&mounts, results)?) {
            owned.extend(created.map(|_| *mount));
        }

        self.begin(&[&plan.pod])?;
        let service = rest.iter().find(|object| object.kind == Kind::Service);
        let mark = service.map_or(json!({}), |service| json!({SERVICE_MARK: service.name}));
        let result = self.post(&plan.pod, "labels", &mark).await;
        let pod = self.settle(&[&plan.pod], vec![result])?.pop().flatten().unwrap_or_default();
        let pod: Pod = serde_json::from_value(pod)
            .map_err(|error| refused(&plan.pod, Fault::NoAnswer(error.to_string())))?;

        self.begin(&rest)?;
        let owners = owners(&pod);
        let posts =
            join_all(rest.iter().map(|object| self.post(object, "ownerReferences", &owners)));
        let (posts, patches) =
            join(posts, join_all(owned.iter().map(|mount| self.adopt(mount, &owners)))).await;
        self.settle(&rest, posts)?;
        patches.into_iter().collect::<Result<(), _>>()?;
        self.begin(&[])?;
        Ok(pod)
    }

    fn begin(&mut self, objects: &[&'a Object]) -> Result<(), Cause> {
        if self.cancel.is_cancelled() && !self.may_be_answered() {
            return Err(Cause::Cancelled);
        }
        self.sent.extend(objects);
        self.under_way = objects.to_vec();
        Ok(())
    }

    /// Whether a repeat may have found this attempt's pod, and told its caller of it.
    fn may_be_answered(&self) -> bool {
        self.plan.is_repeatable && self.sent.iter().any(|object| object.kind == Kind::Pod)
    }

    /// After a failure, gives the pod that has taken the name. Its own pod goes only after a
    /// refusal, which a repeat would meet too.
    async fn yield_to_repeats(mut self, mut cause: Cause) -> Result<Pod, Box<Failure>> {
        let plan = self.plan;
        let refusal = match &cause {
            Cause::Refused { fault, .. } if fault.is_verdict() => Some(fault),
            _ => None,
        };
        let found = match refusal.is_some() || self.may_be_answered() {
            true => self.client.find::<Pod>(&plan.pod.path(&plan.namespace)).await,
            false => Ok(None),
        };
        match (found, refusal) {
            (Ok(Some(pod)), _) if pod.label(APP_ID_LABEL) != Some(&plan.app_id) => {
                // That pod may mount a claim that this attempt made.
                self.sent.retain(|object| plan.has_named(object));
                self.undo().await;
                return Ok(pod);
            }
            (Ok(Some(_)) | Err(_), None) => {
                let objects = vec![format!("{} and its objects, for a repeat to finish", plan.pod)];
                let left = Left { objects, has_driver: true };
                return Err(Box::new(Failure { cause, left }));
            }
            (_, Some(fault)) if fault.has_reason("AlreadyExists") => {
                let why = "its name was taken, and the pod that took it could not be read";
                cause = refused(&plan.pod, Fault::NoAnswer(why.to_owned()));
            }
            _ => {}
        }
        Err(Box::new(Failure { cause, left: self.undo().await }))
    }

    /// Looks first, since a quota counts even a creation that finds its name taken.
    async fn ensure(&self, object: &Object, owners: &Value) -> Result<(), Cause> {
        let found = match object.kind.is_mounted() {
            true => self.adopt(object, owners).await,
            false => (self.client.get::<Value>(&object.path(&self.plan.namespace)).await)
                .map(drop)
                .map_err(|fault| refused(object, fault)),
        };
        match found {
            // It is missing, or may only be created.
            Err(Cause::Refused { fault, .. }) if fault.is_verdict() => {
                let created = self.post(object, "ownerReferences", owners).await;
                created.map(drop).map_err(|fault| refused(object, fault))
            }
            found => found,
        }
    }

    /// Forgets the objects that were plainly turned down, and gives the first fault.
    fn settle<T>(
        &mut self,
        objects: &[&Object],
        results: Vec<Result<T, Fault>>,
    ) -> Result<Vec<T>, Cause> {
        for (object, result) in objects.iter().zip(&results) {
            if result.as_ref().is_err_and(Fault::is_verdict) {
                self.sent.retain(|sent| !std::ptr::eq(*sent, *object));
            }
        }
        objects
            .iter()
            .zip(results)
            .map(|(object, result)| result.map_err(|fault| refused(object, fault)))
            .collect()
    }

    /// Creates an object with more metadata. Gives `None` for a claim that was there before, which
    /// is used as it is and outlives the job.
    async fn post(
        &self,
        object: &Object,
        field: &str,
        more: &Value,
    ) -> Result<Option<Value>, Fault> {
        let mut body = object.body.clone();
        match (&mut body["metadata"][field], more) {
            (Value::Object(given), Value::Object(more)) => given.extend(more.clone()),
            (slot, _) => *slot = more.clone(),
        }
        let namespace = &self.plan.namespace;
        let (path, in_doubt) = (object.kind.path(namespace), AtomicBool::new(false));
        let attempt = || async {
            let result = self.client.try_once::<Value>(Method::POST, &path, &body).await;
            in_doubt.fetch_or(result.as_ref().is_err_and(Fault::leaves_doubt), Relaxed);
            result
        };
        // Permissions, webhooks and quota are checked before the name, so after a lost reply no
        // refusal proves that the object is absent.
        let refusal = match retrying(attempt).await {
            Err(fault) if fault.is_verdict() => fault,
            result => return result.map(Some),
        };
        let (exists, in_doubt) = (refusal.has_reason("AlreadyExists"), in_doubt.into_inner());
        if !exists && !in_doubt && !is_over_quota(&refusal) {
            return Err(refusal);
        }
        let is_ours = exists && self.plan.has_named(object);
        if is_ours && object.kind != Kind::Pod {
            return Ok(Some(body));
        }
        match self.client.find::<Value>(&object.path(namespace)).await {
            Ok(Some(found)) if self.is_ours(&found) => Ok(Some(found)),
            Ok(Some(_)) if object.kind == Kind::PersistentVolumeClaim => Ok(None),
            Err(fault) if is_ours || in_doubt || fault.is_transient() => {
                let fault = if exists { fault } else { refusal };
                Err(Fault::NoAnswer(format!("a reply was lost, and then: {fault}")))
            }
            _ => Err(refusal),
        }
    }

    fn is_ours(&self, found: &Value) -> bool {
        let metadata = &found["metadata"];
        metadata["labels"][APP_ID_LABEL] == *self.plan.app_id
            || metadata["labels"][MARK] == *self.plan.app_id
    }

    async fn adopt(&self, mount: &Object, owners: &Value) -> Result<(), Cause> {
        let patch = adoption(owners);
        let reply = self
            .client
            .call::<Value>(Method::PATCH, &mount.path(&self.plan.namespace), &patch)
            .await;
        reply.map(drop).map_err(|fault| refused(mount, fault))
    }

    async fn undo(&self) -> Left {
        let results = join_all(self.sent.iter().map(|object| self.remove(object))).await;
        let mut left = Left::default();
        for (object, result) in self.sent.iter().zip(results) {
            match result {
                Ok(false) if self.under_way.iter().any(|it| std::ptr::eq(*it, *object)) => {
                    left.objects.push(format!("{object}: its request may yet be carried out"))
                }
                Ok(_) => {}
                Err(fault) => {
                    left.objects.push(format!("{object}: {fault}"));
                    left.has_driver |= object.kind == Kind::Pod;
                }
            }
        }
        left
    }

    /// Gives whether it was there.
    async fn remove(&self, object: &Object) -> Result<bool, Fault> {
        let path = object.path(&self.plan.namespace);
        let mut options = json!({"propagationPolicy": "Background"});
        if !self.plan.has_named(object) {
            match self.client.find::<Value>(&path).await? {
                Some(found) if self.is_ours(&found) => {
                    options["preconditions"] = json!({"uid": found["metadata"]["uid"]})
                }
                _ => return Ok(false),
            }
        }
        self.client.delete(&path, &options).await
    }
}

pub fn adoption(owners: &Value) -> Value {
    json!({"metadata": {"ownerReferences": owners, "labels": {MARK: null}}})
}

pub fn is_over_quota(fault: &Fault) -> bool {
    fault.says("exceeded quota")
}

fn refused(object: &Object, fault: Fault) -> Cause {
    Cause::Refused { object: Box::new(object.clone()), fault }
}
