//! One driver: its state, why it does not start, and why it died.

use spark::app::AppStatus;
use spark::standalone::log::{self, Runs};
use spark::standalone::{Demand, Reply, overview};
use spark::{Problem, Release, Result, Version};

use super::Standalone;
use super::logs::Cursor;
use super::web::LogFile;
use crate::output;

/// How far back a log is searched for restarts and for the cause of a crash.
const HISTORY: u64 = 4 << 20;

/// A driver's stderr, as far as it has been read.
pub struct Watch {
    cursor: Cursor,
    pub runs: Runs,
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

    pub(super) fn watch(&self, reply: &Reply) -> Result<Watch> {
        let file = self.driver_log(reply, "stderr")?;
        let start = file.size(&self.dialer.http)?.saturating_sub(HISTORY);
        let mut watch = Watch { cursor: Cursor::at(file, start), runs: Runs::default() };
        self.read_on(&mut watch).map(|()| watch)
    }

    pub(super) fn read_on(&self, Watch { cursor, runs }: &mut Watch) -> Result<()> {
        cursor.read(&self.dialer.http, |lines| {
            runs.read(lines);
            Ok(())
        })
    }
}

pub fn unknown(id: &str) -> Problem {
    Problem::new(format!("the master does not know {id}"))
        .evidence("it keeps the last 200 that ended, and none from before a restart or a failover")
        .hint("`ferro list` shows those that it knows")
}

pub fn moved(id: &str) -> Problem {
    Problem::new(format!("{id} lost its worker and goes on under a new id, which is not known"))
        .hint("find it with `ferro list` on the master's RPC port; do not submit the job again")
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
