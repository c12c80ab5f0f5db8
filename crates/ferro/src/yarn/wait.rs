//! Follows an application by asking for its report, since YARN has nothing to subscribe to.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hadoop::Location;
use hadoop::records::{ApplicationId, Report, State};
use spark::Problem;
use spark::yarn::{Options, waiting};
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::report::Display;
use crate::cluster::way_back;
use crate::output;
use crate::signals::Signals;

const SECOND: Duration = Duration::from_secs(1);
/// Every application waits for a node's next heartbeat. That is not worth a warning.
const USUAL_WAIT: Duration = Duration::from_secs(3);
pub const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Accepted,
    Start,
    End,
}

pub struct Watcher<'a> {
    connection: &'a Connection,
    options: &'a Options,
    /// To delete once the application has ended. One that never ran, or was killed, cannot do that.
    staging: Option<&'a Location>,
    pub display: Display,
}

impl<'a> Watcher<'a> {
    pub fn new(
        connection: &'a Connection,
        options: &'a Options,
        staging: Option<&'a Location>,
    ) -> Self {
        Self { connection, options, staging, display: Display::new() }
    }

    /// A signal ends the waiting, and not the job.
    pub async fn follow(&self, first: Report, goal: Goal, signals: &mut Signals) -> Result<Report> {
        signals.detaching(first.id, self.reach(first, goal)).await
    }

    pub async fn clean_up(&self) {
        let Some(folder) = self.staging else { return };
        let deleting = bearing_errors(|| self.connection.storage.files.delete(folder));
        let cause = match timeout(CLEAN_UP_PATIENCE, deleting).await {
            // What could not be made need not be deleted.
            Ok(Ok(_) | Err(hadoop::Error::Denied(_))) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the NameNode does not answer".to_owned(),
        };
        output::warning(format_args!("cannot delete {folder}: {cause}"));
    }

    async fn reach(&self, mut report: Report, goal: Goal) -> Result<Report> {
        let started = Instant::now();
        let (mut changed, mut printed) = (started, started);
        let (mut limit, mut explained) = (self.options.start_timeout, None);
        let interval = self.options.report_interval;
        let between_lines =
            interval.unwrap_or(SECOND).saturating_mul(self.options.reports_per_line);
        self.display.changed(&report);
        loop {
            let state = report.state();
            if state.is_final() {
                self.clean_up().await;
                return Ok(report);
            }
            if goal == Goal::Accepted || (goal == Goal::Start && state == State::Running) {
                return Ok(report);
            }
            limit = limit.filter(|_| state != State::Running);
            let obstacle =
                waiting::explain(&report.diagnostics).filter(|_| state == State::Accepted);
            let is_late = limit.is_some_and(|limit| started.elapsed() >= limit);
            if let Some(obstacle) = obstacle.clone().filter(|_| changed.elapsed() >= USUAL_WAIT)
                && explained.replace(obstacle.message.clone()).as_ref() != Some(&obstacle.message)
            {
                let message = format!("the driver is not starting: {}", obstacle.message);
                output::warning(Problem { message, ..obstacle });
            }
            if is_late {
                return Err(self.give_up(report.id, obstacle).await);
            }
            // Quick at first, for short jobs, and then as seldom as stock.
            sleep(interval.unwrap_or((started.elapsed() / 50).clamp(SECOND / 10, SECOND))).await;
            report = self.report(report.id).await?;
            if report.state() != state {
                self.display.changed(&report);
                (changed, printed) = (Instant::now(), Instant::now());
            } else if printed.elapsed() >= between_lines {
                self.display.unchanged(&report);
                printed = Instant::now();
            }
        }
    }

    async fn report(&self, id: ApplicationId) -> Result<Report> {
        let ask = || output::when_slow("the ResourceManager", self.connection.manager.report(id));
        // A caller may take the end of the wait for the job's, and run that again.
        match bearing_errors(ask).await {
            Ok(Some(report)) => Ok(report),
            Ok(None) => {
                self.clean_up().await;
                bail!(
                    Problem::new(format!("the ResourceManager has forgotten {id}"))
                        .hint("it loses its jobs in a restart unless yarn.resourcemanager.recovery.enabled is true")
                )
            }
            Err(error) => {
                bail!(Problem::new(format!("cannot follow the job: {error}")).hint(way_back(id)))
            }
        }
    }

    async fn give_up(&self, id: ApplicationId, obstacle: Option<Problem>) -> anyhow::Error {
        if let Err(error) = self.connection.manager.kill(id).await {
            return Problem::new(format!("the driver is late, and cannot be killed: {error}"))
                .hint(way_back(id))
                .into();
        }
        self.clean_up().await;
        let problem = Problem::new(
            "the driver did not start within spark.ferro.startTimeout, so the job was killed",
        );
        match obstacle {
            Some(Problem { message, hint, .. }) => {
                Problem { hint, ..problem.evidence(message) }.into()
            }
            None => problem.into(),
        }
    }
}

/// Repeats a call a few times if the server or the KDC fails. The clients repeat only what got no answer.
async fn bearing_errors<T, F>(call: impl Fn() -> F) -> hadoop::Result<T>
where
    F: Future<Output = hadoop::Result<T>>,
{
    for _ in 0..3 {
        match call().await {
            Err(hadoop::Error::Remote { .. } | hadoop::Error::SignIn(_)) => sleep(SECOND).await,
            answer => return answer,
        }
    }
    call().await
}
