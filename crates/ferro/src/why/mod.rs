//! Gathers what `spark::diagnosis` judges: a saved log, or all that a cluster has of an application.

pub mod file;
mod inquiry;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use spark::app::{AppStatus, State};
use spark::diagnosis::{Case, Diagnosis, defuse};
use spark::{Conf, Installation, Problem};
use tokio::sync::oneshot;
use tokio::time::timeout;

use self::inquiry::Inquiry;
use crate::cluster::{Cluster, Context, Failure};
use crate::runtime;
use crate::signals::Signals;

const TIMEOUT_KEY: &str = "spark.ferro.why.timeout";
const TIMEOUT: Duration = Duration::from_secs(20);
/// A submit reads only this many lines of each log, since its caller is waiting.
const TAIL: u32 = 20_000;
/// A cluster that takes longer to fail is out of reach, and is not asked again.
const PROMPT: Duration = Duration::from_secs(2);

/// Events and aggregated logs outlast the application, so one that is forgotten may still be judged.
pub fn application(
    cluster: &dyn Cluster,
    id: &str,
    spark: Option<&Installation>,
) -> Result<Diagnosis> {
    let began = Instant::now();
    let (status, refusal) = match cluster.status(id) {
        Ok(status) => (status, None),
        Err(error) if began.elapsed() < PROMPT => (forgotten(id), Some(error)),
        Err(error) => return Err(error),
    };
    let inquiry = Inquiry::default();
    inquiry.gather(cluster, &status, None);
    match refusal {
        Some(error) if inquiry.is_empty() => Err(error),
        _ => Ok(inquiry.diagnose(&Case { status: Some(&status), conf: None, spark })),
    }
}

fn forgotten(id: &str) -> AppStatus {
    let (name, exit_code, reason, submitted, finished, details) = Default::default();
    let (id, state) = (id.to_owned(), State::Unknown);
    AppStatus { id, name, state, exit_code, reason, submitted, finished, details }
}

/// Adds the cause to the error of a job that was waited for. The exit code stays, whatever
/// happens here. `conf` holds the submit's own settings, if this is the submit.
pub fn explain_failure(
    error: anyhow::Error,
    context: impl FnOnce() -> Result<Context>,
    conf: Option<&Conf>,
) -> anyhow::Error {
    let Failure { status, problem } = match error.downcast::<Failure>() {
        Ok(failure) => failure,
        Err(other) => return other,
    };
    match context().and_then(|context| within_time(context, &status, conf)) {
        Ok(Some(diagnosis)) if diagnosis.rule != "stopped" => with_diagnosis(*problem, &diagnosis),
        Ok(_) => *problem,
        Err(error) => problem.evidence(defuse(&format!("cannot look for the cause: {error:#}"))),
    }
    .into()
}

/// When the time is up or a signal comes, what has been read so far is judged.
fn within_time(
    mut context: Context,
    status: &AppStatus,
    conf: Option<&Conf>,
) -> Result<Option<Diagnosis>> {
    let limit = context.conf.duration(TIMEOUT_KEY, Duration::from_secs(1))?.unwrap_or(TIMEOUT);
    if limit.is_zero() {
        return Ok(None);
    }
    let runtime = runtime::new()?;
    let mut signals = runtime.block_on(async { Signals::catch() })?;
    let (inquiry, spark) = (Arc::new(Inquiry::default()), context.spark.clone());
    let (shared, subject, (sender, done)) = (inquiry.clone(), status.clone(), oneshot::channel());
    thread::spawn(move || {
        let cluster = context.resolve(&subject.id).and_then(|app| context.connect(app.manager));
        let _ = sender.send(cluster.map(|cluster| shared.gather(&*cluster, &subject, Some(TAIL))));
    });
    match runtime.block_on(signals.race(async { timeout(limit, done).await })) {
        Ok(Ok(outcome)) => outcome??,
        Ok(Err(_)) => {
            inquiry.note(format!("the logs took over {limit:?} to read; `ferro why` waits longer"))
        }
        Err(_) => inquiry.note("a signal cut the reading of the logs short".into()),
    }
    Ok(Some(inquiry.diagnose(&Case { status: Some(status), conf, spark: spark.as_ref() })))
}

fn with_diagnosis(problem: Problem, diagnosis: &Diagnosis) -> Problem {
    let ending = Problem { hint: None, ..problem.clone() };
    Problem { message: format!("{ending}\n{diagnosis}"), evidence: Vec::new(), ..problem }
}
