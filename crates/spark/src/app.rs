//! An application that was submitted, in words that fit every cluster manager.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Conf, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Kubernetes,
    Yarn,
    Standalone,
}

impl Manager {
    pub fn of_master(master: &str) -> Option<Self> {
        match master.split_once("://") {
            Some(("k8s", _)) => Some(Self::Kubernetes),
            Some(("spark" | "mesos", _)) => Some(Self::Standalone),
            _ => (master == "yarn").then_some(Self::Yarn),
        }
    }

    /// The manager that gives out ids of this shape.
    pub fn of_id(id: &str) -> Option<Self> {
        let numbered = |prefix: &str, separator: char| {
            let numbers = id.strip_prefix(prefix).and_then(|rest| rest.split_once(separator));
            numbers.is_some_and(|(time, count)| {
                time.parse::<u64>().is_ok() && count.parse::<u64>().is_ok()
            })
        };
        if numbered("application_", '_') {
            Some(Self::Yarn)
        } else if numbered("driver-", '-') || numbered("app-", '-') {
            Some(Self::Standalone)
        } else {
            (id.contains(':') || is_kubernetes_app_id(id)).then_some(Self::Kubernetes)
        }
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kubernetes => "Kubernetes",
            Self::Yarn => "YARN",
            Self::Standalone => "Spark standalone",
        })
    }
}

pub const START_TIMEOUT_KEY: &str = "spark.ferro.startTimeout";

/// How long a driver may take to start, if there is a limit.
pub fn start_timeout(conf: &Conf) -> Result<Option<Duration>> {
    Ok(conf.duration(START_TIMEOUT_KEY, Duration::from_secs(1))?.filter(|limit| !limit.is_zero()))
}

/// A job's name is its file's by default, so `job.py` means the job even where that file is.
pub fn is_job_file(word: &str) -> bool {
    [".py", ".jar", ".R"].iter().any(|end| word.ends_with(end))
}

pub fn is_kubernetes_app_id(id: &str) -> bool {
    id.strip_prefix("spark-")
        .is_some_and(|hex| hex.len() == 32 && hex.chars().all(|c| c.is_ascii_hexdigit()))
}

/// All that it takes to find an application again. It is stored, so it holds no secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AppRef {
    pub manager: Manager,
    /// As the cluster prints it: `namespace:pod`, `application_…` or `driver-…`.
    pub id: String,
    /// Spark's own id for it, where that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spark_id: Option<String>,
    #[serde(default)]
    pub name: String,
    /// The Spark settings that lead to its cluster, such as `spark.master`.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

impl AppRef {
    pub fn new(manager: Manager, id: &str) -> Self {
        Self {
            manager,
            id: id.to_owned(),
            spark_id: None,
            name: String::new(),
            settings: BTreeMap::new(),
        }
    }

    /// Whether the user may mean this one by the word.
    pub fn answers_to(&self, word: &str) -> bool {
        word == "last"
            || word == self.name
            || self.has_id(word)
            || self.spark_id.as_deref() == Some(word)
    }

    /// What is somewhere in each one that answers to the word.
    pub fn text_of(word: &str) -> &str {
        if word == "last" { "" } else { word }
    }

    /// Whether the word is its id on the cluster, with or without the namespace.
    pub fn has_id(&self, word: &str) -> bool {
        word == self.id || self.id.rsplit(':').next() == Some(word)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pending,
    Running,
    Succeeded,
    Failed,
    Killed,
    Unknown,
}

impl State {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Killed)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The `reason` of a YARN application in client mode, or of a standalone `app-…`, that has ended.
pub const RESULT_UNKNOWN: &str = "its driver left; the cluster is not told with what result";

/// What `list` and `status` show. The field names are those of `--json`.
#[derive(Clone, Debug, Serialize)]
pub struct AppStatus {
    pub id: String,
    pub name: String,
    pub state: State,
    /// The driver's own, where the cluster tells it.
    pub exit_code: Option<i32>,
    /// Why it is not running yet, or why it ended badly.
    pub reason: Option<String>,
    pub submitted: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// What only this cluster manager knows, such as a node or a queue.
    pub details: BTreeMap<String, String>,
}

impl AppStatus {
    /// Whether it counts as a success only because the cluster does not learn how its driver ended.
    pub fn hides_result(&self) -> bool {
        self.state == State::Succeeded && self.reason.as_deref() == Some(RESULT_UNKNOWN)
    }

    /// The exit code of a command that waited for this result: 0 only for success.
    pub fn command_exit_code(&self) -> u8 {
        let own = self.exit_code.and_then(|code| u8::try_from(code).ok()).filter(|code| *code != 0);
        if self.state == State::Succeeded { 0 } else { own.unwrap_or(1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_tells_its_manager_and_a_name_does_not() {
        assert_eq!(Manager::of_id("application_1700000000000_0001"), Some(Manager::Yarn));
        assert_eq!(Manager::of_id("driver-20260101000000-0000"), Some(Manager::Standalone));
        assert_eq!(Manager::of_id("team:etl-driver"), Some(Manager::Kubernetes));
        assert_eq!(
            Manager::of_id(&format!("spark-{}", "0f".repeat(16))),
            Some(Manager::Kubernetes)
        );
        for name in ["spark-pi", "driver-test-job", "application_one_2", "last", ""] {
            assert_eq!(Manager::of_id(name), None, "{name}");
        }
    }
}
