//! Follows an application by asking for its report, since YARN has nothing to subscribe to.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hadoop::Location;
use hadoop::records::{ApplicationId, Report, State};
use spark::Problem;
use spark::yarn::{Options, waiting};
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::display::Display;
use crate::cluster::{Goal, way_back};
use crate::output;
use crate::signals::{GRACE, Signals, stopped_waiting};

const SECOND: Duration = Duration::from_secs(1);
pub const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(20);
pub const UNANSWERED: &str = "a request to make it got no answer, and may yet be carried out";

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
        let id = first.id;
        let code = match signals.race(self.reach(first, goal)).await {
            Ok(result) => return result,
            Err(code) => code,
        };
        // The job may have ended since the last report, or the signal may have cut off the clean-up.
        let problem = match signals.race(timeout(GRACE, self.connection.manager.report(id))).await {
            Ok(Ok(Ok(Some(report)))) if report.state().is_final() => {
                if signals.race(self.clean_up()).await.is_err() {
                    self.warn_of_folder("interrupted again");
                }
                Problem::new(format!("interrupted after the end of {id}"))
                    .hint(format!("`ferro status {id}` tells how it ended"))
            }
            _ => stopped_waiting(id).all_evidence(self.files_left()),
        };
        bail!(problem.exit_code(code))
    }

    pub async fn clean_up(&self) {
        let Some(folder) = self.staging else { return };
        let files = &self.connection.storage.files;
        // A request that is still on its way would make the folder again.
        let doubt =
            files.unanswered_folder().and_then(|given_up| GRACE.checked_sub(given_up.elapsed()));
        if let Some(rest) = doubt {
            sleep(rest).await;
        }
        match timeout(CLEAN_UP_PATIENCE, bearing_errors(|| files.delete(folder))).await {
            Ok(Ok(_)) if doubt.is_some() => self.warn_of_folder(UNANSWERED),
            // What could not be made need not be deleted.
            Ok(Ok(_) | Err(hadoop::Error::Denied(_))) => {}
            Ok(Err(error)) => self.warn_of_folder(&error.to_string()),
            Err(_) => self.warn_of_folder("the NameNode does not answer"),
        }
    }

    pub fn warn_of_folder(&self, cause: &str) {
        let Some(folder) = self.staging else { return };
        let hint = "delete it, or after an hour run `ferro cache prune` with the submit's settings";
        output::warning(Problem::new(format!("{folder} may be left: {cause}")).hint(hint));
    }

    /// For an error after which the job goes on unwatched.
    fn files_left(&self) -> Option<String> {
        let folder = self.staging?;
        Some(format!("if the job ends and leaves {folder}, `ferro cache prune` removes it"))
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
            let is_long = changed.elapsed() >= waiting::usual_wait(&report.diagnostics);
            if let Some(obstacle) = obstacle.clone().filter(|_| is_long)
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
                let problem = Problem::new(format!("cannot follow the job: {error}"));
                bail!(problem.all_evidence(self.files_left()).hint(way_back(id)))
            }
        }
    }

    async fn give_up(&self, id: ApplicationId, obstacle: Option<Problem>) -> anyhow::Error {
        if let Err(error) = self.connection.manager.kill(id).await {
            return Problem::new(format!("the driver is late, and cannot be killed: {error}"))
                .all_evidence(self.files_left())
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
