//! Follows a driver by asking for its state, since a master has nothing to subscribe to.

use std::thread;
use std::time::{Duration, Instant};

use spark::app::{AppStatus, State};
use spark::standalone::{MAX_RESTARTS_KEY, Reply};
use spark::{Problem, Result};

use super::Standalone;
use super::driver::{Watch, moved, unknown};
use crate::{launcher, output};

/// A web UI behind a firewall takes seconds to fail, which must not slow each poll.
const LOOK_AGAIN: Duration = Duration::from_mins(1);

impl Standalone {
    /// Reports each change until the driver ends. `shown` is a state that was reported already.
    pub(super) fn follow(
        &self,
        id: &str,
        may_restart: bool,
        shown: Option<&Reply>,
    ) -> Result<AppStatus> {
        let (began, mut id) = (Instant::now(), id.to_owned());
        let place = |reply: &Reply| (reply.submission_id.clone(), reply.driver_state.clone());
        let (mut last, mut restarts) = (shown.map(place), Restarts::default());
        loop {
            let reply = self.poll(&mut id, last.is_some())?;
            if last.replace(place(&reply)) != Some(place(&reply)) {
                restarts = Restarts { total: restarts.total, ..Restarts::default() };
                report(&reply);
                if reply.state_name() == Some("SUBMITTED") {
                    self.obstacle(&id, None).into_iter().for_each(output::warning);
                }
            }
            if reply.state().is_final() {
                return Ok(self.describe(&id, &reply));
            }
            if may_restart && let Some(crash_loop) = restarts.news(self, &reply) {
                if self.patience.max_restarts.is_some_and(|limit| restarts.total > limit) {
                    self.stop(&id)?;
                    let why =
                        format!("{crash_loop}; it is past {MAX_RESTARTS_KEY}, so it was stopped");
                    let status = self.describe(&id, &reply);
                    return Ok(AppStatus { state: State::Failed, reason: Some(why), ..status });
                }
                output::warning(crash_loop);
            }
            pause(began);
        }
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

    /// As `current`, with the errors of a driver that may have been seen to exist.
    fn poll(&self, id: &mut String, was_seen: bool) -> Result<Reply> {
        let reply = self.answer(id).map_err(|problem| match was_seen {
            true => problem.evidence(format!(
                "{id} may still be running: see `ferro status {id}` before you submit it again"
            )),
            false => problem,
        })?;
        match reply.state_name() {
            None if was_seen => Err(forgotten(id)),
            None => Err(unknown(id)),
            Some("RELAUNCHING") => Err(moved(id)),
            Some(_) => Ok(reply),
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
}

/// Counts a supervised driver's restarts in its log.
#[derive(Default)]
struct Restarts {
    /// On all workers so far.
    total: usize,
    /// Those in the watched log that `total` has.
    counted: usize,
    watch: Option<Watch>,
    last_look: Option<Instant>,
}

impl Restarts {
    /// Describes the crash loop, if the driver was restarted since the last call.
    fn news(&mut self, cluster: &Standalone, reply: &Reply) -> Option<String> {
        match &mut self.watch {
            // What cannot be read now is read the next time.
            Some(watch) => drop(cluster.read_on(watch)),
            None if reply.state() == State::Running => self.look(cluster, reply),
            None => {}
        }
        let runs = &self.watch.as_ref().filter(|it| it.runs.restarts() > self.counted)?.runs;
        self.total += runs.restarts() - self.counted;
        self.counted = runs.restarts();
        runs.crash_loop()
    }

    fn look(&mut self, cluster: &Standalone, reply: &Reply) {
        if self.last_look.is_some_and(|last| last.elapsed() < LOOK_AGAIN) {
            return;
        }
        self.last_look = Some(Instant::now());
        match cluster.watch(reply) {
            Ok(watch) => self.watch = Some(watch),
            Err(problem) if cluster.patience.max_restarts.is_some() => {
                output::warning(format_args!("restarts cannot be counted: {problem}"));
            }
            Err(_) => {}
        }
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

fn forgotten(id: &str) -> Problem {
    Problem::new(format!("the master has forgotten {id}, so its result is not known"))
        .evidence("a master that restarts or takes over knows nothing of drivers that ended before")
        .hint(format!("read the folder work/{id} on its worker before you submit the job again"))
}
