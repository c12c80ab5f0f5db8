//! What a killed submit leaves: objects that await their driver, a driver without its Service, and
//! uploads.

use std::time::Duration;

use anyhow::Result;
use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use spark::app::Manager;
use spark::kubernetes::names::{APP_ID_LABEL, ROLE_LABEL};
use spark::kubernetes::pod::Metadata;
use spark::kubernetes::{Kind, NAMESPACE, Pod};
use spark::{Origin, Problem, Redactor};

use super::client::{Client, Fault};
use super::create::{MARK, SERVICE_MARK, adoption, owners};
use super::sign_in::Login;
use super::wait::is_past_start;
use crate::cluster::Context;
use crate::storage::notes::{Abandoned, Driver, is_older};
use crate::{output, runtime};

const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// Clears standalone's uploads, and the namespace that the settings name, or else that of the latest submit to Kubernetes.
/// A failure there only warns.
pub fn prune(context: impl FnOnce() -> Result<Context>, age: Duration) {
    // The rest of the command reports settings that cannot be read.
    let Ok(mut context) = context() else { return };
    let pruning = async {
        for uploads in Abandoned::all(&context.env, age).filter(|it| it.driver().is_none()) {
            uploads.remove(&context).await;
        }
        if context.manager() != Some(Manager::Kubernetes)
            && context.recall(|app| app.manager == Manager::Kubernetes).is_none()
            && !context
                .conf
                .setting(NAMESPACE)
                .is_some_and(|it| matches!(it.origin, Origin::Flag(_)))
        {
            return Ok(());
        }
        let client = &Client::connect(Login::load(&context.conf, &context.env)?).await?;
        // As for a submit, whatever the kubeconfig's context says.
        let namespace = spark::kubernetes::namespace(&context.conf)?.unwrap_or("default");
        Sweep { client, context: &context, namespace, age }.run().await
    };
    if let Err(error) = runtime::run(output::when_slow("the API server", pruning)) {
        output::warning(format_args!("left out Kubernetes: {error:#}"));
    }
}

pub fn driver_of(client: &Client, namespace: &str, app_id: &str) -> Driver {
    let server = Redactor::urls(client.login().server.trim_end_matches('/')).into();
    Driver { server, namespace: namespace.to_owned(), app_id: app_id.to_owned() }
}

struct Sweep<'a> {
    client: &'a Client,
    context: &'a Context,
    namespace: &'a str,
    age: Duration,
}

impl Sweep<'_> {
    async fn run(&self) -> Result<()> {
        for kind in [Kind::Pod, Kind::ConfigMap, Kind::Secret, Kind::PersistentVolumeClaim] {
            let swept = match kind {
                Kind::Pod => self.drivers().await,
                _ => self.objects(kind).await,
            };
            match swept {
                // The other kinds may be open to this user.
                Err(fault) if fault.is(StatusCode::FORBIDDEN) => {
                    output::warning(format_args!("left out {}: {fault}", kind.plural()))
                }
                swept => swept?,
            }
        }
        for uploads in Abandoned::all(&self.context.env, self.age) {
            let is_here = |it: &&Driver| **it == driver_of(self.client, self.namespace, &it.app_id);
            let Some(driver) = uploads.driver().filter(is_here) else { continue };
            match self.driver(&driver.app_id).await? {
                Some(_) => uploads.forget()?,
                None => uploads.remove(self.context).await,
            }
        }
        Ok(())
    }

    /// Removes drivers that lack their Service and have not started. To add the Service would start
    /// a job that its caller has long since given up, or submitted again.
    async fn drivers(&self) -> Result<(), Fault> {
        let (pods, services) = (Kind::Pod.path(self.namespace), Kind::Service.path(self.namespace));
        let selector = format!("{SERVICE_MARK},{ROLE_LABEL}=driver");
        let filter = [("labelSelector", &*selector), ("fieldSelector", UNFINISHED)];
        for pod in self.client.list::<Pod>(&pods, &filter).await? {
            let is_due = self.is_old(&pod.metadata) && !pod.state().is_final();
            let Some(service) = pod.label(SERVICE_MARK).filter(|_| is_due) else { continue };
            if self.client.find::<Value>(&format!("{services}/{service}")).await?.is_some() {
                continue;
            }
            let id = pod.submission_id();
            if is_past_start(&pod) {
                // A driver deletes its own Service when its code stops Spark, and may then work on.
                let problem = Problem::new(format!("left {id}, which runs without its Service"));
                output::warning(problem.hint(format!(
                    "it can get no executors; if it waits for some, stop it with `ferro kill {id}`"
                )));
            } else if self.delete_unchanged(&pods, &pod.metadata).await? {
                output::note(format_args!("removed the driver {id}, whose submit was cut off"));
            }
        }
        Ok(())
    }

    fn is_old(&self, metadata: &Metadata) -> bool {
        metadata.creation_timestamp.is_some_and(|time| is_older(time, self.age))
            && metadata.deletion_timestamp.is_none()
    }

    /// What has since got an owner, or has started, stays.
    async fn delete_unchanged(&self, all: &str, metadata: &Metadata) -> Result<bool, Fault> {
        let seen = json!({"uid": metadata.uid, "resourceVersion": metadata.resource_version});
        let path = format!("{all}/{}", metadata.name);
        match self.client.delete(&path, &json!({"preconditions": seen})).await {
            Err(fault) if fault.is(StatusCode::CONFLICT) => Ok(false),
            deleted => deleted,
        }
    }

    async fn objects(&self, kind: Kind) -> Result<(), Fault> {
        let path = kind.path(self.namespace);
        for object in self.client.list::<Value>(&path, &[("labelSelector", MARK)]).await? {
            let metadata = Metadata::deserialize(&object["metadata"]).unwrap_or_default();
            let is_stranded =
                self.is_old(&metadata) && object["metadata"]["ownerReferences"][0].is_null();
            let Some(app_id) = metadata.labels.get(MARK).filter(|_| is_stranded) else { continue };
            let name = &metadata.name;
            if let Some(pod) = self.driver(app_id).await? {
                let path = format!("{path}/{name}");
                self.client.call::<Value>(Method::PATCH, &path, &adoption(&owners(&pod))).await?;
                let id = pod.submission_id();
                output::note(format_args!(
                    "{kind:?} {name} now goes with {id}, whose submit was cut off"
                ));
            } else if kind == Kind::PersistentVolumeClaim && self.may_be_used(&object).await? {
                output::warning(format_args!("left {kind:?} {name}: a later job may have used it"));
            } else if self.delete_unchanged(&path, &metadata).await? {
                output::note(format_args!("removed {kind:?} {name}, whose driver does not exist"));
            }
        }
        Ok(())
    }

    /// A later submit that names the same claim takes it as it is.
    async fn may_be_used(&self, claim: &Value) -> Result<bool, Fault> {
        if claim["status"]["phase"] != "Pending" {
            return Ok(true);
        }
        let pods: Vec<Value> = self.client.list(&Kind::Pod.path(self.namespace), &[]).await?;
        let mut volumes = pods.iter().filter_map(|pod| pod["spec"]["volumes"].as_array()).flatten();
        Ok(volumes.any(|it| it["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]))
    }

    /// One that is being deleted before it has started needs nothing.
    async fn driver(&self, app_id: &str) -> Result<Option<Pod>, Fault> {
        let selector = format!("{APP_ID_LABEL}={app_id},{ROLE_LABEL}=driver");
        let path = Kind::Pod.path(self.namespace);
        let pod: Option<Pod> =
            self.client.list(&path, &[("labelSelector", &selector)]).await?.pop();
        Ok(pod.filter(|pod| pod.metadata.deletion_timestamp.is_none() || pod.has_started()))
    }
}
