//! A master's answer. It has the shape of the REST protocol's, whichever protocol carried it.

use serde::{Deserialize, Serialize};

use crate::Redactor;
use crate::app::State;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub action: String,
    pub driver_state: Option<String>,
    pub message: Option<String>,
    pub server_spark_version: Option<String>,
    pub submission_id: Option<String>,
    /// For a status, whether the master knows the driver.
    #[serde(default)]
    pub success: bool,
    pub worker_host_port: Option<String>,
    pub worker_id: Option<String>,
}

impl Reply {
    /// The state of a master that does not lead, such as `STANDBY`. It has done nothing.
    pub fn standby(&self) -> Option<&str> {
        let message = self.message.as_deref().filter(|_| !self.success)?;
        if message == "Scheduler is not ready to take requests" {
            return Some("RECOVERING");
        }
        message.split_once("Current state is not alive: ")?.1.split('.').next()
    }

    /// The driver's state in the master's word, if it knows the driver.
    pub fn state_name(&self) -> Option<&str> {
        self.driver_state.as_deref().filter(|state| self.success && *state != "NOT_FOUND")
    }

    pub fn state(&self) -> State {
        // The Mesos dispatcher calls every end FINISHED, and quotes the task's last status.
        let task = self.message.as_deref().and_then(|text| text.split_once("state: TASK_"));
        match (self.state_name(), task.and_then(|(_, rest)| rest.split_whitespace().next())) {
            (Some("FINISHED"), Some("KILLED")) => State::Killed,
            (Some("FINISHED"), Some(task)) if task != "FINISHED" => State::Failed,
            (name, _) => super::overview::state(name.unwrap_or_default()),
        }
    }

    /// The message on one line, without its stack trace.
    pub fn cause(&self) -> Option<String> {
        let message = self.message.as_deref()?;
        let lines = message.strip_prefix("Exception from the cluster:").unwrap_or(message).lines();
        let lines: Vec<_> = lines.filter(|at| !at.is_empty() && !at.starts_with('\t')).collect();
        Some(Redactor::message(&lines.join(" ")))
    }

    /// As stock logs it. Airflow splits the lines at " : ".
    pub fn to_stock_text(&self) -> String {
        let message = self.message.as_deref().map(Redactor::message);
        let json = serde_json::to_value(Self { message, ..self.clone() }).unwrap_or_default();
        let fields = json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let lines: Vec<_> = fields.map(|(key, value)| format!("  \"{key}\" : {value}")).collect();
        format!("Server responded with {}:\n{{\n{}\n}}", self.action, lines.join(",\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(state: &str, message: &str) -> Reply {
        let (driver_state, message) = (Some(state.to_owned()), Some(message.to_owned()));
        Reply { driver_state, message, success: true, ..Reply::default() }
    }

    #[test]
    fn a_finished_driver_on_mesos_may_have_failed() {
        let state = |task| status("FINISHED", &format!("task_id {{}}\nstate: {task}\n")).state();
        assert_eq!(state("TASK_FINISHED"), State::Succeeded);
        assert_eq!(state("TASK_FAILED"), State::Failed);
        assert_eq!(state("TASK_KILLED"), State::Killed);
        assert_eq!(status("NOT_FOUND", "").state_name(), None);
    }

    #[test]
    fn a_drivers_own_exception_does_not_make_its_master_a_standby() {
        let reply = status("ERROR", "Current state is not alive: STANDBY. Can only");
        assert_eq!(reply.standby(), None);
        assert_eq!(Reply { success: false, ..reply }.standby(), Some("STANDBY"));
    }
}
