//! Whether a namespace's quotas leave room for the executors. The driver's own pod needs no check,
//! as the API server refuses it at once; refused executors show only in the driver's log.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Plan, memory};
use crate::{Job, Problem, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Quota {
    metadata: super::pod::Named,
    spec: Value,
    status: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    hard: BTreeMap<String, String>,
    used: BTreeMap<String, String>,
}

/// `quotas` are as they stood before the driver was created.
pub fn check(quotas: &[Quota], job: &Job, plan: &Plan) -> Result<Option<Problem>> {
    let conf = &job.conf;
    let wanted: u32 = match conf.boolean("spark.dynamicAllocation.enabled", false)? {
        true => conf.number("spark.dynamicAllocation.minExecutors")?.unwrap_or(1).max(1),
        false => conf.number("spark.executor.instances")?.unwrap_or(2),
    };
    let cores =
        conf.get("spark.kubernetes.executor.request.cores").or(conf.get("spark.executor.cores"));
    let executor_memory = (memory::executor_mib(job)? << 20) as f64;
    let driver = plan.pod.body["spec"]["containers"]
        .as_array()
        .and_then(|all| all.last())
        .unwrap_or(&Value::Null);
    let requested =
        |resource: &str| driver["resources"]["requests"][resource].as_str().and_then(quantity);
    let demand = |resource: &str| match resource {
        "pods" | "count/pods" => Some((1.0, 1.0)),
        "cpu" | "requests.cpu" => requested("cpu").zip(quantity(cores.unwrap_or("1"))),
        "memory" | "requests.memory" | "limits.memory" => {
            requested("memory").zip(Some(executor_memory))
        }
        _ => None,
    };
    let unscoped = quotas
        .iter()
        .filter(|quota| quota.spec["scopes"].is_null() && quota.spec["scopeSelector"].is_null());
    let limits = unscoped.flat_map(|quota| {
        quota.status.hard.iter().map(move |(resource, hard)| (quota, resource, hard))
    });
    let room = limits.filter_map(|(quota, resource, hard)| {
        let (used, (driver, executor)) = (quota.status.used.get(resource)?, demand(resource)?);
        let fitting = ((quantity(hard)? - quantity(used)? - driver) / executor + 1e-9) as u32;
        Some((
            fitting,
            format!("{}: {resource} is limited to {hard}, with {used} in use", quota.metadata.name),
        ))
    });
    Ok(room.min().filter(|(fitting, _)| *fitting < wanted).map(|(fitting, evidence)| {
        Problem::new(format!(
            "the quota of {} has room for {fitting} of the {wanted} executors",
            plan.namespace
        ))
        .evidence(evidence)
        .hint("ask for fewer or smaller executors, or have the quota raised")
    }))
}

/// The value of a Kubernetes quantity, such as `500m` or `2Gi`.
pub(super) fn quantity(text: &str) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |units: [&str; 6]| {
        units.iter().position(|known| *known == unit).map(|index| index as i32 + 1)
    };
    let scale = match unit {
        "" => 1.0,
        "m" => 1e-3,
        _ => match power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
            Some(power) => 1024_f64.powi(power),
            None => 1000_f64.powi(power(["k", "M", "G", "T", "P", "E"])?),
        },
    };
    Some(number.parse::<f64>().ok()? * scale)
}
