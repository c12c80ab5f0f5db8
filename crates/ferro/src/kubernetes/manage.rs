//! Finds, shows and stops drivers, whoever submitted them.

use std::cell::RefCell;
use std::convert::identity;
use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use serde_json::json;
use spark::app::{AppStatus, State, is_kubernetes_app_id};
use spark::kubernetes::names::{APP_ID_LABEL, ROLE_LABEL, is_dns_label, is_object_name};
use spark::kubernetes::{Kind, Pod, lines};
use spark::{Conf, Problem, Redactor};
use tokio::runtime::Runtime;

use super::client::Client;
use super::logs::Logs;
use super::sign_in::Login;
use super::wait::{self, Watcher};
use super::watch::Seen;
use crate::cluster::{Cluster, Context, Goal, LogOptions, MEANT_APP};
use crate::signals::Signals;
use crate::{output, runtime};

const NO_LIST: &str = "cannot list the drivers";

pub struct Kubernetes {
    client: Client,
    conf: Conf,
    runtime: Runtime,
}

impl Kubernetes {
    pub fn connect(Context { conf, env, .. }: &Context) -> Result<Self> {
        let runtime = runtime::new()?;
        let client = runtime.block_on(Client::connect(Login::load(conf, env)?))?;
        Ok(Self { client, conf: conf.clone(), runtime })
    }

    /// The namespace of the kubeconfig's context, which stock goes by when an id names none.
    fn home(&self) -> &str {
        self.client.login().namespace.as_deref().unwrap_or("default")
    }

    fn namespace(&self) -> Result<&str> {
        Ok(spark::kubernetes::namespace(&self.conf)?.unwrap_or(self.home()))
    }

    async fn drivers<T>(
        &self,
        namespace: Option<&str>,
        also: &str,
        keep: fn(Pod) -> T,
    ) -> Result<Vec<T>> {
        let path =
            namespace.map_or("/api/v1/pods".to_owned(), |namespace| Kind::Pod.path(namespace));
        let found = self
            .client
            .list_as(&path, &[("labelSelector", &format!("{ROLE_LABEL}=driver{also}"))], keep)
            .await;
        Ok(found.map_err(|fault| self.client.problem(NO_LIST, &fault))?)
    }

    async fn pod(&self, namespace: &str, name: &str) -> Result<Option<Pod>> {
        if !is_object_name(name) {
            return Ok(None);
        }
        let found = self.client.find(&format!("{}/{name}", Kind::Pod.path(namespace))).await;
        Ok(found
            .map_err(|fault| self.client.problem(&format!("cannot read the pod {name}"), &fault))?)
    }

    /// The API server's cache only suggests the pod's name. What is returned is fresh.
    async fn driver_of(&self, namespace: &str, app_id: &str) -> Result<Option<Pod>> {
        let cached = self.client.cached_pods::<Pod>(namespace, app_id, "driver").await;
        let cached = cached.map_err(|fault| self.client.problem(NO_LIST, &fault))?;
        if let Some(cached) = cached.last()
            && let Ok(Some(pod)) = self.pod(namespace, &cached.metadata.name).await
            && pod.metadata.uid == cached.metadata.uid
        {
            return Ok(Some(pod));
        }
        let with_id = format!(",{APP_ID_LABEL}={app_id}");
        Ok(self.drivers(Some(namespace), &with_id, identity).await?.pop())
    }

    /// By `namespace:pod`, by the pod's name or by Spark's application id.
    async fn driver(&self, id: &str) -> Result<Pod> {
        let (namespace, name) = split(id, self.namespace()?)?;
        let found = match is_kubernetes_app_id(name) {
            true => self.driver_of(namespace, name).await?,
            false => self.pod(namespace, name).await?,
        };
        if let Some((pod, meant)) = found.as_ref().zip(self.conf.get(MEANT_APP))
            && pod.label(APP_ID_LABEL) != Some(meant)
        {
            bail!(
                Problem::new(format!("{meant} is gone, and another job now has its pod's name"))
                    .hint(format!("to reach that job, name it as {}", pod.submission_id()))
            );
        }
        let missing = || {
            Problem::new(format!("there is no Spark driver {name} in the namespace {namespace}"))
                .evidence(format!(
                    "the API server is {}",
                    Redactor::urls(&self.client.login().server)
                ))
                .hint("`ferro list --all` shows the drivers there are")
        };
        Ok(found.filter(|pod| pod.label(ROLE_LABEL) == Some("driver")).ok_or_else(missing)?)
    }

    /// What stock's `--status` and `--kill` mean by an id: one pod, or the drivers before a final `*`.
    async fn stock_pods(&self, id: &str) -> Result<Vec<Pod>> {
        let (namespace, name) = split(id, self.home())?;
        let Some(start) = name.strip_suffix('*') else {
            return Ok(vec![
                self.pod(namespace, name)
                    .await?
                    .ok_or_else(|| Problem::new("Application not found."))?,
            ]);
        };
        let mut pods = self.drivers(Some(namespace), "", identity).await?;
        pods.retain(|pod| pod.metadata.name.starts_with(start));
        if pods.is_empty() { bail!("No applications found.") } else { Ok(pods) }
    }

    fn grace_seconds(&self) -> Result<Option<u64>> {
        let grace = self
            .conf
            .duration("spark.kubernetes.appKillPodDeletionGracePeriod", Duration::from_secs(1))?;
        Ok(grace.map(|grace| grace.as_secs()))
    }

    /// Its executors and other objects go with it, since it owns them.
    async fn delete(&self, pod: &Pod) -> Result<()> {
        let path = format!("{}/{}", Kind::Pod.path(&pod.metadata.namespace), pod.metadata.name);
        let options = json!({"gracePeriodSeconds": self.grace_seconds()?, "preconditions": {"uid": pod.metadata.uid}});
        let result = self.client.delete(&path, &options).await;
        Ok(result.map(drop).map_err(|fault| {
            self.client.problem(&format!("cannot delete {}", pod.submission_id()), &fault)
        })?)
    }

    fn master(&self) -> String {
        format!("k8s://{}", Redactor::urls(&self.client.login().server))
    }
}

fn split<'a>(id: &'a str, default_namespace: &'a str) -> Result<(&'a str, &'a str)> {
    let (namespace, name) = id.split_once(':').unwrap_or((default_namespace, id));
    if !is_dns_label(namespace) {
        bail!(
            Problem::new(format!("`{namespace}` cannot be a namespace"))
                .hint("an id has the form NAMESPACE:POD")
        );
    }
    Ok((namespace, name))
}

impl Cluster for Kubernetes {
    fn list(&self, everywhere: bool) -> Result<Vec<AppStatus>> {
        let namespace = Some(self.namespace()?).filter(|_| !everywhere);
        self.runtime.block_on(self.drivers(namespace, "", |pod| pod.app_status()))
    }

    fn status(&self, id: &str) -> Result<AppStatus> {
        self.runtime.block_on(async {
            let pod = self.driver(id).await?;
            let mut status = pod.app_status();
            if status.state == State::Pending && status.reason.is_none() {
                status.reason =
                    wait::warnings(&self.client, &pod.metadata.namespace, &pod.metadata.uid)
                        .await
                        .pop();
            }
            Ok(status)
        })
    }

    fn logs(&self, id: &str, options: &LogOptions, out: &mut dyn Write) -> Result<()> {
        self.runtime.block_on(async {
            let mut pod = self.driver(id).await?;
            if options.follow && !pod.has_started() {
                output::note(format_args!("waiting for {} to start", pod.submission_id()));
                let (Seen::Reached(last) | Seen::Deleted(last)) =
                    wait::until_started(&self.client, pod, &|_| {}).await?;
                pod = last;
            }
            if !pod.has_started() {
                let problem = Problem::new(format!(
                    "{} has no log, as the driver has not started",
                    pod.submission_id()
                ));
                bail!(problem.all_evidence(pod.app_status().reason));
            }
            Logs { client: &self.client, options, out: RefCell::new(out) }.print(&pod).await
        })
    }

    fn wait(&self, id: &str) -> Result<AppStatus> {
        self.runtime.block_on(async {
            let pod = self.driver(id).await?;
            let (watcher, name) = (Watcher::new(&self.client, &self.conf)?, lines::name_of(&pod));
            watcher.display.show(super::Event::Changed(&pod));
            Signals::catch()?
                .detaching(pod.submission_id(), watcher.follow(name, pod.clone(), Goal::End, None))
                .await
        })
    }

    fn kill(&self, id: &str) -> Result<()> {
        self.runtime.block_on(async { self.delete(&self.driver(id).await?).await })
    }

    fn account(&self, id: &str) -> Result<String> {
        let (namespace, name) = split(id, self.namespace()?)?;
        Ok(self.runtime.block_on(super::account::of(&self.client, namespace, name)))
    }

    fn stock_status(&self, id: &str) -> Result<()> {
        output::line(format_args!(
            "Submitting a request for the status of submission {id} in {}.",
            self.master()
        ));
        self.runtime
            .block_on(self.stock_pods(id))?
            .iter()
            .map(lines::status)
            .for_each(output::line);
        Ok(())
    }

    fn stock_kill(&self, id: &str) -> Result<()> {
        let grace =
            self.grace_seconds()?.map_or("not set.".to_owned(), |seconds| seconds.to_string());
        output::line(format_args!(
            "Submitting a request to kill submission {id} in {}. Grace period in secs: {grace}",
            self.master()
        ));
        self.runtime.block_on(async {
            let pods = self.stock_pods(id).await?;
            let deletions = stream::iter(&pods).map(|pod| {
                output::line(format_args!("Deleting driver pod: {}.", pod.metadata.name));
                self.delete(pod)
            });
            deletions.buffer_unordered(8).try_collect().await
        })
    }
}
