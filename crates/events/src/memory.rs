//! The memory that an application asked for, and what it used.

use std::collections::BTreeMap;

use serde::Serialize;
use spark::units::{self, Unit};

use crate::{Application, Executor};

const GIB: i64 = 1 << 30;
const LEAST_OVERHEAD: i64 = 384 << 20;

/// All that is kept of the application's settings, since the rest may hold secrets.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub master: String,
    pub driver: Allowance,
    pub executor: Allowance,
    pub task_cores: u32,
    pub dynamic_allocation: bool,
    pub speculation: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub heap: i64,
    /// This and `container` exist only where YARN or Kubernetes holds the JVM to a limit.
    pub overhead: Option<i64>,
    pub container: Option<i64>,
}

/// The highest samples of the driver, or of any executor.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// As in the settings' keys: `driver` or `executor`.
    pub role: &'static str,
    pub asked: Allowance,
    pub peak_heap: Option<i64>,
    /// Of the JVM and its children, such as Python. Each may have peaked at another moment.
    pub peak_resident: Option<i64>,
}

impl Request {
    pub(crate) fn of(settings: &BTreeMap<String, String>) -> Self {
        let get = |key: &str| settings.get(key).map(|value| value.trim());
        let is_on = |key: &str| get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let size = |key: &str, bare| units::bytes(get(key)?, bare).map(u64::cast_signed);
        let master = get("spark.master").unwrap_or_default();
        let on_kubernetes = master.starts_with("k8s");
        let allowance = |role: &str, is_contained: bool, extra: i64| {
            let key = |name: &str| format!("spark.{role}.{name}");
            let heap = size(&key("memory"), Unit::MIB).unwrap_or(GIB);
            // A submit to Kubernetes writes its factor down, which is 0.4 for Python and R.
            let shared = get("spark.kubernetes.memoryOverheadFactor").filter(|_| on_kubernetes);
            let factor =
                get(&key("memoryOverheadFactor")).or(shared).and_then(|it| it.parse::<f64>().ok());
            let share =
                (((heap >> 20) as f64 * factor.unwrap_or(0.1)) as i64).saturating_mul(1 << 20);
            let least = size(&key("minMemoryOverhead"), Unit::MIB).unwrap_or(LEAST_OVERHEAD);
            let overhead = size(&key("memoryOverhead"), Unit::MIB).unwrap_or(share.max(least));
            let container = heap.saturating_add(overhead).saturating_add(extra);
            let [overhead, container] = [overhead, container].map(|it| is_contained.then_some(it));
            Allowance { heap, overhead, container }
        };
        let off_heap = size("spark.memory.offHeap.size", Unit::BYTE);
        let off_heap = off_heap.filter(|_| is_on("spark.memory.offHeap.enabled")).unwrap_or(0);
        let python = size("spark.executor.pyspark.memory", Unit::MIB).unwrap_or(0);
        let has_containers = on_kubernetes || master == "yarn";
        // A driver pod runs in client mode, and says so with a setting of its own.
        let on_cluster = get("spark.submit.deployMode") == Some("cluster")
            || is_on("spark.kubernetes.submitInDriver");
        Self {
            master: master.to_owned(),
            driver: allowance("driver", has_containers && on_cluster, 0),
            executor: allowance("executor", has_containers, off_heap.saturating_add(python)),
            task_cores: get("spark.task.cpus").and_then(|it| it.parse().ok()).unwrap_or(1),
            dynamic_allocation: is_on("spark.dynamicAllocation.enabled"),
            speculation: is_on("spark.speculation"),
        }
    }

    /// Whether the driver ran the tasks itself.
    pub fn is_local(&self) -> bool {
        self.master == "local" || self.master.starts_with("local[")
    }

    /// The role whose heap the tasks ran in, and what it was given.
    pub fn of_tasks(&self) -> (&'static str, Allowance) {
        if self.is_local() { ("driver", self.driver) } else { ("executor", self.executor) }
    }
}

/// The driver's, then the executors'. Those of other resource profiles asked for other sizes.
pub fn usage(application: &Application) -> Vec<Usage> {
    let of = |role: &'static str, asked| {
        let fits = |it: &&Executor| {
            (it.id == "driver") == (role == "driver") && it.resource_profile_id == 0
        };
        let peaks = || application.executors.iter().filter(fits).map(|it| it.peak_memory_metrics);
        let resident = peaks().map(|it| {
            it.jvm_resident.saturating_add(it.python_resident).saturating_add(it.other_resident)
        });
        Usage {
            role,
            asked,
            peak_heap: peaks().map(|it| it.heap).max().filter(|&peak| peak > 0),
            peak_resident: resident.max().filter(|&peak| peak > 0),
        }
    };
    let request = &application.requested;
    let executors = (!request.is_local()).then(|| of("executor", request.executor));
    [of("driver", request.driver)].into_iter().chain(executors).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(settings: &[(&str, &str)]) -> Option<i64> {
        let settings =
            settings.iter().map(|(key, value)| (format!("spark.{key}"), (*value).into()));
        Request::of(&settings.collect()).executor.container.map(|bytes| bytes >> 20)
    }

    #[test]
    fn a_container_holds_the_heap_and_all_beside_it() {
        assert_eq!(container(&[("master", "spark://a:7077")]), None);
        assert_eq!(container(&[("master", "yarn")]), Some(1024 + 384));
        let python = [
            ("master", "k8s://a"),
            ("executor.memory", "4G"),
            ("kubernetes.memoryOverheadFactor", "0.4"),
            ("executor.pyspark.memory", "512"),
            ("memory.offHeap.size", "1g"),
        ];
        assert_eq!(container(&python), Some(4096 + 1638 + 512));
    }
}
