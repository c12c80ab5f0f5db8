//! Follows one driver: its state, why it does not start, and why it died.

use std::thread;
use std::time::{Duration, Instant};

use spark::app::{AppStatus, State};
use spark::standalone::log::{self, Runs};
use spark::standalone::{Demand, MAX_RESTARTS_KEY, Reply, overview};
use spark::{Problem, Release, Result, Version};

use super::Standalone;
use super::logs::Cursor;
use super::web::LogFile;
use crate::{launcher, output};

/// How far back a log is searched for restarts and for the cause of a crash.
const HISTORY: u64 = 4 << 20;
/// A web UI behind a firewall takes seconds to fail, which must not slow each poll.
const LOOK_AGAIN: Duration = Duration::from_mins(1);

/// A driver's stderr, as far as it has been read.
struct Watch {
    cursor: Cursor,
    runs: Runs,
}

impl Standalone {
    /// The master's word on a driver. If a new driver took its place, `id` becomes that one's.
    pub(super) fn current(&self, id: &mut String) -> Result<Reply> {
        let reply = self.answer(id)?;
        match reply.state_name() {
            Some("RELAUNCHING") => Err(moved(id)),
            Some(_) => Ok(reply),
            None => Err(unknown(id)),
        }
    }

    /// As `current`, but any answer will do.
    pub(super) fn answer(&self, id: &mut String) -> Result<Reply> {
        loop {
            let reply = self.masters.borrow_mut().status(id)?;
            let has_moved = reply.state_name() == Some("RELAUNCHING");
            let Some(successor) = has_moved.then(|| self.successor(id)).flatten() else {
                return Ok(reply);
            };
            output::note(format_args!("{id} lost its worker, and goes on as {successor}"));
            *id = successor;
        }
    }

    fn successor(&self, id: &str) -> Option<String> {
        let drivers = self.drivers().ok()?;
        let own = drivers.iter().find(|driver| driver.id == id)?;
        Some(drivers.iter().rfind(|driver| driver.succeeds(own))?.id.clone())
    }

    pub(super) fn driver_log(&self, reply: &Reply, name: &str) -> Result<LogFile> {
        let (id, overview) = (reply.submission_id.as_deref().unwrap_or_default(), self.overview()?);
        let worker =
            overview.workers.iter().find(|worker| Some(&worker.id) == reply.worker_id.as_ref());
        let worker = worker.ok_or_else(|| {
            Problem::new(format!("the worker that ran {id} has left the cluster"))
                .all_evidence(&reply.worker_id)
                .hint(format!("its logs are in the folder work/{id} on that machine"))
        })?;
        LogFile::new(worker, &[("driverId", id)], name)
    }

    /// The web UIs add to what the master said. Without them, the status is only barer.
    pub(super) fn describe(&self, id: &str, reply: &Reply) -> AppStatus {
        let listed = self.overview().ok().and_then(|all| all.statuses().find(|at| at.id == id));
        let bare = overview::bare_status(id, reply.state_name().unwrap_or_default());
        let mut status = AppStatus { state: reply.state(), ..listed.unwrap_or(bare.clone()) };
        status.details.extend(bare.details);
        status.details.extend(reply.worker_id.clone().map(|id| ("worker".to_owned(), id)));
        let runs = || self.watch(reply).ok().map(|watch| watch.runs);
        status.reason = match reply.state_name() {
            _ if self.is_mesos => reply.cause(),
            Some("SUBMITTED") => self
                .obstacle(id, None)
                .map(|at| [vec![at.message], at.evidence].concat().join("; ")),
            Some("RUNNING" | "KILLED") => runs().and_then(|runs| runs.crash_loop()),
            Some("FAILED") => runs().map_or_else(|| blind_advice(reply), |runs| runs.cause()),
            Some("ERROR") => Some(error_reason(reply)),
            _ => None,
        };
        status
    }

    /// Why a driver that no worker has taken is waiting.
    pub(super) fn obstacle(&self, id: &str, demand: Option<&Demand>) -> Option<Problem> {
        let overview = self.overview().ok()?;
        overview.obstacle("the driver", &demand.cloned().or_else(|| overview.demand_of(id))?)
    }

    /// Reports each change until the driver ends. `shown` is a state that was reported already.
    pub(super) fn follow(
        &self,
        id: &str,
        may_restart: bool,
        shown: Option<&Reply>,
    ) -> Result<AppStatus> {
        let (began, mut id) = (Instant::now(), id.to_owned());
        let place = |reply: &Reply| (reply.submission_id.clone(), reply.driver_state.clone());
        let (mut last, mut watch) = (shown.map(place), None);
        let (mut reported, mut restarts, mut next_look) = (0, 0, began);
        loop {
            let reply = self.answer(&mut id).map_err(|problem| match last {
                Some(_) => problem.evidence(format!(
                    "{id} may still be running: see `ferro status {id}` before you submit it again"
                )),
                None => problem,
            })?;
            match reply.state_name() {
                None if last.is_some() => return Err(forgotten(&id)),
                None => return Err(unknown(&id)),
                Some("RELAUNCHING") => return Err(moved(&id)),
                Some(_) => {}
            }
            if last.replace(place(&reply)) != Some(place(&reply)) {
                (watch, reported, next_look) = (None, 0, began);
                report(&reply);
                let is_waiting = reply.state_name() == Some("SUBMITTED");
                is_waiting
                    .then(|| self.obstacle(&id, None))
                    .flatten()
                    .into_iter()
                    .for_each(output::warning);
            }
            if reply.state().is_final() {
                return Ok(self.describe(&id, &reply));
            }
            if let Some(watch) = &mut watch {
                // What cannot be read now is read the next time.
                let _ = self.read_on(watch);
            } else if may_restart && reply.state() == State::Running && Instant::now() >= next_look
            {
                next_look = Instant::now() + LOOK_AGAIN;
                match self.watch(&reply) {
                    Ok(started) => watch = Some(started),
                    Err(problem) if self.patience.max_restarts.is_some() => {
                        output::warning(format_args!("restarts cannot be counted: {problem}"));
                    }
                    Err(_) => {}
                }
            }
            if let Some(Watch { runs, .. }) =
                watch.as_ref().filter(|at| at.runs.restarts() > reported)
            {
                restarts += runs.restarts() - std::mem::replace(&mut reported, runs.restarts());
                let crash_loop = runs.crash_loop().unwrap_or_default();
                if self.patience.max_restarts.is_some_and(|limit| restarts > limit) {
                    self.stop(&id)?;
                    let reason =
                        format!("{crash_loop}; it is past {MAX_RESTARTS_KEY}, so it was stopped");
                    return Ok(AppStatus {
                        state: State::Failed,
                        reason: Some(reason),
                        ..self.describe(&id, &reply)
                    });
                }
                output::warning(crash_loop);
            }
            pause(began);
        }
    }

    /// Waits until the worker has fetched the jar and started the JVM, or has failed to.
    pub(super) fn await_start(&self, id: &str, mut reply: Reply, limit: Duration) -> Result<Reply> {
        let (began, log) = (Instant::now(), self.driver_log(&reply, "stderr").ok());
        while !reply.state().is_final() {
            let size = log.as_ref().and_then(|log| log.size(&self.dialer.http).ok());
            // Without the log there is no sign of success, and a missing file shows sooner.
            let limit =
                if size.is_none() && self.patience.for_start.is_none() { limit / 5 } else { limit };
            if size.is_some_and(|size| size > 0) || began.elapsed() >= limit {
                break;
            }
            pause(began);
            reply = self.masters.borrow_mut().status(id)?;
        }
        Ok(reply)
    }

    /// A master accepts a kill before the worker hears of it, and the driver may end first.
    pub(super) fn await_kill(&self, id: &str) -> Result<()> {
        let began = Instant::now();
        loop {
            let reply = self.masters.borrow_mut().status(id)?;
            if reply.state() == State::Killed {
                return Ok(());
            }
            if reply.state().is_final() || began.elapsed() >= self.patience.for_reply {
                let state = reply.state_name().unwrap_or("unknown");
                return Err(Problem::new(format!("after the kill, {id} is {state}")));
            }
            pause(began);
        }
    }

    fn watch(&self, reply: &Reply) -> Result<Watch> {
        let file = self.driver_log(reply, "stderr")?;
        let start = file.size(&self.dialer.http)?.saturating_sub(HISTORY);
        let mut watch = Watch { cursor: Cursor::at(file, start), runs: Runs::default() };
        self.read_on(&mut watch).map(|()| watch)
    }

    fn read_on(&self, Watch { cursor, runs }: &mut Watch) -> Result<()> {
        cursor.read(&self.dialer.http, |lines| {
            runs.read(lines);
            Ok(())
        })
    }
}

/// Short jobs end without delay, and long ones cost the master one request a second.
pub fn pause(began: Instant) {
    thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_secs(1)));
}

/// In stock's words.
pub fn report(reply: &Reply) {
    let (Some(id), Some(state)) = (&reply.submission_id, reply.state_name()) else { return };
    output::line(format_args!("State of {id} is {state}"));
    launcher::saw(reply.state());
    if let ("RUNNING", Some(address), Some(worker)) =
        (state, &reply.worker_host_port, &reply.worker_id)
    {
        output::line(format_args!("Driver running on {address} ({worker})"));
    }
}

pub fn unknown(id: &str) -> Problem {
    Problem::new(format!("the master does not know {id}"))
        .evidence("it keeps the last 200 that ended, and none from before a restart or a failover")
        .hint("`ferro list` shows those that it knows")
}

fn moved(id: &str) -> Problem {
    Problem::new(format!("{id} lost its worker and goes on under a new id, which is not known"))
        .hint("find it with `ferro list` on the master's RPC port; do not submit the job again")
}

fn forgotten(id: &str) -> Problem {
    Problem::new(format!("the master has forgotten {id}, so its result is not known"))
        .evidence("a master that restarts or takes over knows nothing of drivers that ended before")
        .hint(format!("read the folder work/{id} on its worker before you submit the job again"))
}

fn error_reason(reply: &Reply) -> String {
    match reply.cause() {
        Some(cause)
            if cause.contains("NoSuchFileException") || cause.contains("FileNotFoundException") =>
        {
            format!(
                "the worker cannot find the jar: {cause}; nothing is uploaded, so every worker must see that path"
            )
        }
        Some(cause) => format!("the worker could not start it: {cause}"),
        None => "the master lost track of it: its worker was lost, or it ended during a failover"
            .to_owned(),
    }
}

/// For a failed driver whose log is out of reach. Only a REST reply names the master's version.
fn blind_advice(reply: &Reply) -> Option<String> {
    let version = Version::parse(reply.server_spark_version.as_deref()?)?;
    (!Release::of(&version).rest_adds_module_options).then(|| {
        let advice = log::module_advice("java.base/sun.nio.ch");
        format!("if its log shows an IllegalAccessError, {advice}")
    })
}
