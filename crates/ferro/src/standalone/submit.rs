//! One submit, from the plan to the exit code.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use spark::app::{AppRef, Manager};
use spark::args::Flag;
use spark::checks::Finding;
use spark::standalone::{self, Plan, Protocol, REST_KEY, Reply, TOKEN_FILE_KEY, UI_PORT_KEY};
use spark::{DeployMode, Job, Master, Problem, Upload};

use super::{Standalone, inputs, local_paths, upload, wait};
use crate::signals::Lookout;
use crate::submission::Submission;
use crate::{cluster, output};

const IN_DOUBT: &str = "it is not known whether the job was submitted, and it was not sent again";
/// As long as stock sleeps before it looks.
const START_WAIT: Duration = Duration::from_secs(5);

/// Reports the findings so far, unless they are warnings that `run` will print after the driver's
/// id. Airflow takes the first "driver-1" for that id, and a warning may quote such a path.
pub fn report_or_hold(submission: &mut Submission) -> Result<(), Problem> {
    let Submission { job, findings, .. } = &*submission;
    let waits = job.deploy_mode == DeployMode::Cluster
        && matches!(job.master, Master::Standalone(_) | Master::Mesos(_))
        && !findings.iter().any(|finding| finding.stops);
    if waits { Ok(()) } else { submission.report_findings() }
}

pub fn run(mut submission: Submission) -> Result<ExitCode> {
    let (plan, cluster, id, _lookout) =
        submit(&mut submission).inspect_err(|_| drop(submission.report_findings()))?;
    let (waits, reply) =
        (cluster.patience.for_completion, cluster.masters.borrow_mut().status(&id));
    // The driver is on its way, so to fail for want of its state would invite a second submit.
    let mut reply = reply.unwrap_or_default();
    let job = &submission.job;
    let is_doubtful = |worker: &String| local_paths::is_doubtful(job, worker).then_some(START_WAIT);
    let start_wait =
        || cluster.patience.for_start.or_else(|| is_doubtful(reply.worker_host_port.as_ref()?));
    if let Some(limit) = (!waits).then(start_wait).flatten() {
        reply = cluster.await_start(&id, reply, limit).unwrap_or_default();
    }
    wait::report(&reply);
    submission.add_findings(fit(&cluster, &plan, &id, &reply));
    submission.report_findings()?;
    if waits {
        cluster::conclude(&cluster.follow(&id, plan.supervise, Some(&reply))?)?;
    } else if reply.state().is_final() {
        cluster::conclude(&cluster.describe(&id, &reply))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives the driver's id, and the lookout for signals during the wait.
fn submit(submission: &mut Submission) -> Result<(Plan, Standalone, String, Lookout)> {
    let (mut plan, cluster, uploads) = inputs::prepare(submission)?;
    let protocol = cluster.masters.borrow_mut().protocol()?;
    if protocol != standalone::protocols(&submission.job)?[0] {
        output::note("the master's port is not a REST port, so the submit goes over RPC");
        inputs::complete_for_rpc(&mut plan, submission)?;
    }
    submission.add_findings(plan.withheld_finding());
    // Time for the answer, for a search if that is lost, and for the kill.
    let patience = cluster.patience.for_reply * 3;
    let last_words = upload::name_in(in_doubt("the submit was interrupted"), &uploads);
    let lookout = Lookout::holding(last_words, patience)?;
    upload::send(&uploads, submission)?;
    let id = create(&cluster, &plan, protocol).map_err(|mut problem| {
        match problem.message == IN_DOUBT {
            true => problem = upload::name_in(problem, &uploads),
            false => upload::discard(&uploads, submission),
        }
        Problem { exit_code: lookout.heard().unwrap_or(problem.exit_code), ..problem }
    })?;
    cluster::remember(
        &submission.site.env,
        &submission.job.conf,
        app(&submission.job, &cluster, &id, protocol),
    );
    lookout
        .detach(&id)
        .map_err(|code| withdraw(&cluster, &id, &uploads, submission).exit_code(code))?;
    Ok((plan, cluster, id, lookout))
}

/// Submits, and prints the driver's id in stock's words.
fn create(cluster: &Standalone, plan: &Plan, protocol: Protocol) -> Result<String, Problem> {
    let reply = cluster.masters.borrow_mut().submit(plan)?;
    let id = match &reply {
        Some(Reply { success: true, submission_id: Some(id), .. }) => id.clone(),
        Some(reply) if !reply.success => {
            return Err(Problem::new("the master refused the submit").all_evidence(reply.cause()));
        }
        _ => recover(cluster, plan)?,
    };
    output::line(format_args!("Driver successfully submitted as {id}"));
    reply
        .iter()
        .filter(|_| protocol == Protocol::Rest)
        .map(Reply::to_stock_text)
        .for_each(output::line);
    Ok(id)
}

/// Looks for the driver of a submit whose answer was lost. A master stores a driver before it
/// starts it, so the next leader has it too. It may have ended since, so absence proves nothing.
fn recover(cluster: &Standalone, plan: &Plan) -> Result<String, Problem> {
    let evidence = match cluster.drivers() {
        Ok(drivers) => match Vec::from_iter(drivers.iter().filter(|at| at.is_from(plan)))[..] {
            [driver] => return Ok(driver.id.clone()),
            [] => "the leader lists no such driver, so most likely it did not start".to_owned(),
            _ => "the leader lists several drivers like it".to_owned(),
        },
        Err(problem) => problem.message,
    };
    Err(in_doubt(&evidence))
}

fn in_doubt(evidence: &str) -> Problem {
    Problem::new(IN_DOUBT)
        .evidence(evidence)
        .hint("look at `ferro list` and the workers before you submit it again")
}

/// Whoever sent the signal has not seen the driver's id, and so could not stop it.
fn withdraw(
    cluster: &Standalone,
    id: &str,
    uploads: &[Upload],
    submission: &Submission,
) -> Problem {
    match cluster.stop(id).and_then(|()| cluster.await_kill(id)) {
        Ok(()) => {
            upload::discard(uploads, submission);
            Problem::new("the submit was interrupted and withdrawn")
        }
        Err(refusal) => upload::name_in(Problem::new("the submit was interrupted"), uploads)
            .all_evidence([refusal.message].into_iter().chain(refusal.evidence))
            .hint(format!("the job may have run: see `ferro status {id}` before you submit again")),
    }
}

/// Executors are looked at only by a submit that waits: to others, the UI's answer costs too much.
fn fit(cluster: &Standalone, plan: &Plan, id: &str, reply: &Reply) -> Option<Finding> {
    let problem = match reply.state_name()? {
        "SUBMITTED" => cluster.obstacle(id, Some(&plan.demand)),
        "RUNNING" if cluster.patience.for_completion => {
            cluster.overview().ok()?.too_large("an executor", &plan.executor_demand().ok()?)
        }
        _ => None,
    };
    Some(Finding::warning("no-room", problem?))
}

fn app(job: &Job, cluster: &Standalone, id: &str, protocol: Protocol) -> AppRef {
    let token_file =
        job.conf.get(TOKEN_FILE_KEY).and_then(|at| std::path::absolute(at.trim()).ok());
    let settings = [
        (Flag::Master.key(), job.conf.get(Flag::Master.key()).map(String::from)),
        (REST_KEY, Some((protocol == Protocol::Rest).to_string())),
        (UI_PORT_KEY, cluster.ui_port.map(|port| port.to_string())),
        (TOKEN_FILE_KEY, token_file.map(|path| path.display().to_string())),
    ];
    let settings = settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    AppRef {
        name: job.name().to_owned(),
        settings: settings.collect(),
        ..AppRef::new(Manager::Standalone, id)
    }
}
