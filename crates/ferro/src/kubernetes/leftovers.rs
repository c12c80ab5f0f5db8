//! What a killed submit leaves: objects that await their driver, a driver without its Service, and
//! uploads.
//!
//! The objects bear a label. An upload cannot, so a note in the cache names it while its submit runs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use fetch::cache::Cache;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spark::app::Manager;
use spark::kubernetes::names::{APP_ID_LABEL, ROLE_LABEL};
use spark::kubernetes::pod::Metadata;
use spark::kubernetes::uploads::Upload;
use spark::kubernetes::{Kind, NAMESPACE, Pod};
use spark::{Env, Job, Origin, Problem, Redactor, Resource};

use super::client::{Client, Fault};
use super::create::{MARK, SERVICE_MARK, adoption, owners};
use super::sign_in::Login;
use super::upload::{self, own_targets};
use super::wait::is_past_start;
use crate::cluster::Context;
use crate::{cache, output, runtime};

/// Words in the `spark.hadoop.` keys that say where a file system is.
const LEADING: [&str; 4] = ["endpoint", "path.style", "fs.default", "dfs."];
const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Driver {
    server: String,
    namespace: String,
    app_id: String,
}

impl Driver {
    pub fn of(client: &Client, namespace: &str, app_id: &str) -> Self {
        let server = Redactor::urls(client.login().server.trim_end_matches('/')).into();
        Self { server, namespace: namespace.to_owned(), app_id: app_id.to_owned() }
    }
}

#[derive(Serialize, Deserialize)]
struct Note {
    /// The pod that may have the uploads. A standalone submit has none.
    driver: Option<Driver>,
    targets: Vec<String>,
    settings: BTreeMap<String, String>,
    proxy_user: Option<String>,
}

/// The note is locked, and so left alone, while the file is open. A submit goes on without one.
pub fn note_uploads(
    uploads: &[Upload],
    job: &Job,
    env: &Env,
    driver: Option<Driver>,
) -> Option<File> {
    let (path, redactor) = (note_path(uploads, env)?, Redactor::new(&job.conf));
    let leading = job.conf.with_prefix("spark.hadoop.").filter(|(key, setting)| {
        LEADING.iter().any(|word| key.contains(word))
            && redactor.value(key, &setting.value) == setting.value
    });
    let note = Note {
        driver,
        targets: own_targets(uploads).map(|it| Redactor::urls(&it.uri).into()).collect(),
        settings: leading.map(|(_, it)| (it.key.clone(), it.value.clone())).collect(),
        proxy_user: job.proxy_user.clone(),
    };
    fs::create_dir_all(path.parent()?).ok()?;
    let mut file = File::create_new(path).ok()?;
    file.lock().ok()?;
    file.write_all(&serde_json::to_vec(&note).ok()?).ok().map(|()| file)
}

/// For uploads that are gone, or that a driver has.
pub fn forget_uploads(uploads: &[Upload], env: &Env) {
    let _ = note_path(uploads, env).map(fs::remove_file);
}

fn notes(env: &Env) -> PathBuf {
    cache::open(env).root().join("submits-v1/uploads")
}

fn note_path(uploads: &[Upload], env: &Env) -> Option<PathBuf> {
    own_targets(uploads).next().map(|first| notes(env).join(Cache::name([&first.uri])))
}

/// A note whose submit has ended, locked against another pruning.
struct Abandoned {
    path: PathBuf,
    note: Note,
    _lock: File,
}

impl Abandoned {
    fn all(env: &Env, age: Duration) -> impl Iterator<Item = Self> {
        notes(env).read_dir().into_iter().flatten().flatten().filter_map(move |entry| {
            let path = entry.path();
            let file = File::open(&path).ok().filter(|file| file.try_lock().is_ok())?;
            let written = file.metadata().ok()?.modified().ok()?.try_into().ok()?;
            let note = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            is_older(written, age).then_some(Self { path, note, _lock: file })
        })
    }

    async fn remove(self, Context { conf, env, .. }: &Context) {
        let (Note { targets, settings, proxy_user, .. }, mut conf) = (self.note, conf.clone());
        for (key, value) in settings {
            conf.set(key, value, Origin::Derived("an earlier submit"));
        }
        let what = format!("the uploads of a killed submit ({})", targets.join(", "));
        let targets = targets.iter().map(|uri| Resource::from_uri(uri)).collect();
        match upload::remove(targets, &conf, proxy_user.as_deref(), env).await {
            Ok(()) => {
                output::note(format_args!("removed {what}"));
                let _ = fs::remove_file(self.path);
            }
            Err(error) => output::warning(format_args!("cannot remove {what}: {error:#}")),
        }
    }
}

fn is_older(time: Timestamp, age: Duration) -> bool {
    Duration::try_from(Timestamp::now().duration_since(time)).unwrap_or_default() >= age
}

/// Clears standalone's uploads, and the namespace that the settings name, or else that of the latest submit to Kubernetes.
/// A failure there only warns.
pub fn prune(context: impl FnOnce() -> Result<Context>, age: Duration) {
    // The rest of the command reports settings that cannot be read.
    let Ok(mut context) = context() else { return };
    let pruning = async {
        for uploads in Abandoned::all(&context.env, age).filter(|it| it.note.driver.is_none()) {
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
            let is_here =
                |it: &&Driver| **it == Driver::of(self.client, self.namespace, &it.app_id);
            let Some(driver) = uploads.note.driver.as_ref().filter(is_here) else { continue };
            match self.driver(&driver.app_id).await? {
                Some(_) => fs::remove_file(uploads.path)?,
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
