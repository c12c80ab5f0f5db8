//! YARN's report of an application, as a status.

use hadoop::records::{self, Outcome, Report};
use jiff::Timestamp;
use spark::Redactor;
use spark::app::{AppStatus, RESULT_UNKNOWN, State};
use spark::diagnosis::without_secrets;
use spark::yarn::waiting;

pub fn status(report: &Report) -> AppStatus {
    let state = state(report);
    let time = |ms| Timestamp::from_millisecond(ms).ok().filter(|_| ms > 0);
    let details = [
        ("yarn state", report.state().to_string()),
        ("final status", report.outcome().to_string()),
        ("type", report.application_type.clone()),
        ("user", report.user.clone()),
        ("queue", report.queue.clone()),
        ("tags", report.tags.join(",")),
        ("attempt", report.attempt.map(|it| it.number.to_string()).unwrap_or_default()),
        ("host", report.host.clone()),
        ("tracking url", report.tracking_url.clone()),
    ];
    let details = details.into_iter().filter(|(_, value)| !matches!(value.as_str(), "" | "N/A"));
    AppStatus {
        id: report.id.to_string(),
        name: report.name.clone(),
        state,
        exit_code: waiting::exit_code(&report.diagnostics).filter(|_| state == State::Failed),
        reason: match state {
            State::Pending => waiting::explain(&report.diagnostics).map(|cause| cause.message),
            State::Failed | State::Killed => waiting::summary(&diagnostics(report)),
            State::Succeeded if is_client_mode(report) => Some(RESULT_UNKNOWN.to_owned()),
            _ => None,
        },
        submitted: time(report.started_ms),
        finished: time(report.finished_ms),
        details: details.map(|(name, value)| (name.to_owned(), value)).collect(),
    }
}

/// Only a master that holds the driver registers with a port. A ResourceManager that restarts
/// forgets the port, and the host with it.
fn is_client_mode(report: &Report) -> bool {
    report.rpc_port < 0 && !matches!(report.host.as_str(), "" | "N/A")
}

/// They quote the job's exception, or the whole command of a container that died.
pub fn diagnostics(report: &Report) -> String {
    let lines = report.diagnostics.split('\n');
    Vec::from_iter(lines.map(|line| without_secrets(line, &Redactor::default()))).join("\n")
}

pub fn state(report: &Report) -> State {
    use records::State::{Failed, Finished, Killed, Running};
    match (report.state(), report.outcome()) {
        (Killed, _) | (Finished, Outcome::Killed) => State::Killed,
        (Finished, Outcome::Succeeded | Outcome::Ended) => State::Succeeded,
        (Finished | Failed, _) => State::Failed,
        (Running, _) => State::Running,
        _ => State::Pending,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_that_says_it_succeeded_exits_with_zero() {
        use records::State::{Failed, Finished, Killed};
        let code = |state: records::State, outcome: Outcome| {
            let report =
                Report { state: state.into(), outcome: outcome.into(), ..Report::default() };
            status(&report).command_exit_code()
        };
        assert_eq!(code(Finished, Outcome::Succeeded), 0);
        for outcome in [Outcome::Undefined, Outcome::Failed, Outcome::Killed] {
            assert_eq!([Finished, Failed, Killed].map(|state| code(state, outcome)), [1; 3]);
        }
    }
}
