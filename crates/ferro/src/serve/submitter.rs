//! One request, from its plan to its driver. Attempts at the same request, here or on another
//! replica, race for the pod's name, and the losers finish the winner's work.

use std::sync::{Arc, Mutex};

use spark::checks::Finding;
use spark::kubernetes::names::{APP_ID_LABEL, APP_NAME_LABEL, Seed, app_name_label};
use spark::kubernetes::request::{self, Base, Request};
use spark::kubernetes::{Plan, Pod};
use spark::{Env, Job, Problem};
use tokio::task::spawn_blocking;

use super::Cancel;
use super::reply::{Accepted, Code, Rejection};
use crate::kubernetes::{self, Cause, Client, Event, Stop, Submit, inputs};
use crate::toolchain;

/// It has no `Site`, and its client is bound to one API server.
pub struct Submitter {
    base: Arc<Base>,
    client: Client,
}

impl Submitter {
    pub fn new(base: Base, client: Client) -> Self {
        Self { base: Arc::new(base), client }
    }

    pub async fn submit(&self, request: Request, cancel: &Cancel) -> Result<Accepted, Rejection> {
        let request = Arc::new(request);
        let seed = inputs::seed().map_err(|_| Rejection::bug())?;
        let (job, mut plan) = self.plan(&request, seed).await?;
        let warnings = Mutex::new(std::mem::take(&mut plan.findings));
        let pod = self.create(&job, &plan, cancel, &warnings).await?;
        let is_repeat = pod.label(APP_ID_LABEL) != Some(&plan.app_id);
        if is_repeat {
            self.repeat(&request, &job, &pod).await?;
        }
        let warnings = warnings.into_inner().unwrap_or_default();
        Ok(Accepted { app_name: plan.app_name, pod, is_repeat, warnings })
    }

    async fn plan(&self, request: &Arc<Request>, seed: Seed) -> Result<(Job, Plan), Rejection> {
        let (request, base) = (request.clone(), self.base.clone());
        let planning = spawn_blocking(move || {
            let (job, plan) = request.plan(&base, &seed)?;
            toolchain::check_pin(&base.spark, job.conf.setting(toolchain::PIN_KEY))?;
            Ok::<_, request::Refusal>((job, plan))
        });
        Ok(planning.await.map_err(|_| Rejection::bug())??)
    }

    async fn create(
        &self,
        job: &Job,
        plan: &Plan,
        cancel: &Cancel,
        warnings: &Mutex<Vec<Finding>>,
    ) -> Result<Pod, Rejection> {
        let report = &|event: Event| {
            if let (Event::Finding(finding), Ok(mut warnings)) = (event, warnings.lock()) {
                warnings.push(finding.clone());
            }
        };
        let (client, env) = (&self.client, &Env::default());
        // A repeat reads the pod, which takes the same permission as waiting.
        let submit = Submit { client, job, env, plan, waits: true, cancel, report };
        submit.attempt().await.map_err(|stop| match stop.fault {
            None if cancel.is_cancelled() => Rejection::new(Code::Overloaded, stop.error),
            _ => stop.into(),
        })
    }

    /// The pod was there, and the attempt that made it may have died before it made the rest.
    async fn repeat(&self, request: &Arc<Request>, job: &Job, pod: &Pod) -> Result<(), Rejection> {
        let name = pod.submission_id();
        if !request.has_made(pod) {
            let problem = Problem::new(format!("the pod {name} exists, from another submission"))
                .hint("choose another name, or delete the earlier pod");
            return Err(Rejection::new(Code::Exists, problem));
        }
        if pod.metadata.deletion_timestamp.is_some() {
            // The first attempt may be withdrawing it, so it is no driver to promise.
            let why = format!("this submission's driver, {name}, is being deleted");
            return Err(Rejection::new(Code::Internal, why));
        }
        // Under another name, the plan would not be of this pod's objects.
        let is_same = pod.label(APP_NAME_LABEL) == Some(&app_name_label(job.name()));
        let Some(seed) = request::seed_of(pod).filter(|_| is_same && !pod.state().is_final())
        else {
            return Ok(());
        };
        let (_, plan) = self.plan(request, seed).await?;
        kubernetes::complete(&self.client, &plan, pod).await.map_err(|cause| match cause {
            Cause::Refused { object, fault } => {
                let what = format!("the driver {name} exists, but may lack {object}");
                Stop::at(self.client.problem(&what, &fault), fault, None).into()
            }
            Cause::Cancelled => Rejection::bug(),
        })
    }
}
