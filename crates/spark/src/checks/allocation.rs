//! Settings about executors that contradict each other. These only warn: the job's own code may
//! still change them.

use std::time::Duration;

use super::{Finding, Subject};
use crate::{Master, Problem};

const DYNAMIC: &str = "spark.dynamicAllocation.enabled";
const MIN: &str = "spark.dynamicAllocation.minExecutors";
const MAX: &str = "spark.dynamicAllocation.maxExecutors";
const TRACKING: &str = "spark.dynamicAllocation.shuffleTracking.enabled";
const CORES: &str = "spark.executor.cores";
const DECOMMISSION: &str = "spark.decommission.enabled";
const MIGRATION: &str = "spark.storage.decommission.enabled";
const SHUFFLE_MIGRATION: &str = "spark.storage.decommission.shuffleBlocks.enabled";
const GRACE: &str = "spark.kubernetes.executor.terminationGracePeriodSeconds";
const FORCE_KILL: &str = "spark.executor.decommission.forceKillTimeout";
const SECOND: Duration = Duration::from_secs(1);

impl Subject<'_> {
    fn switch(&self, key: &str) -> Option<bool> {
        self.job.conf.setting(key)?.boolean().ok()
    }

    fn is_on(&self, key: &str) -> bool {
        self.has_executors() && self.switch(key) == Some(true)
    }

    fn count(&self, key: &str) -> Option<i64> {
        self.job.conf.number(key).ok()?
    }

    fn time(&self, key: &str, unit: Duration) -> Option<Duration> {
        self.job.conf.duration(key, unit).ok()?
    }

    fn has_executors(&self) -> bool {
        !matches!(self.job.master, Master::Local | Master::Connect)
    }

    fn conflict(&self, check: &'static str, message: &str, keys: &[&str], hint: &str) -> Finding {
        let evidence =
            keys.iter().flat_map(|key| self.job.conf.setting(key)).map(|at| self.show(at));
        Finding::warning(check, Problem::new(message).all_evidence(evidence).hint(hint))
    }
}

pub(super) fn bounds(subject: &Subject) -> Vec<Finding> {
    let dynamic = subject.is_on(DYNAMIC);
    let standalone = matches!(subject.job.master, Master::Standalone(_));
    let above = "the job starts with more executors than its maximum";
    let pairs = [
        (dynamic, MIN, MAX, "the minimum of executors is above the maximum"),
        (dynamic, "spark.dynamicAllocation.initialExecutors", MAX, above),
        (dynamic, "spark.executor.instances", MAX, above),
        (
            subject.has_executors(),
            "spark.task.cpus",
            CORES,
            "a task needs more cores than an executor has",
        ),
        (
            standalone,
            CORES,
            "spark.cores.max",
            "one executor needs more cores than the whole job may use",
        ),
    ];
    let crossed = |(applies, low, high, message): (bool, &str, &str, &str)| {
        let (needed, _) = subject
            .count(low)
            .zip(subject.count(high))
            .filter(|(low, high)| applies && low > high)?;
        let hint = format!("raise {high} to {needed}, or lower {low}");
        Some(subject.conflict("executor-bounds", message, &[low, high], &hint))
    };
    let mut findings: Vec<_> = pairs.into_iter().filter_map(crossed).collect();
    if dynamic && subject.count(MAX) == Some(0) && findings.is_empty() {
        findings.push(subject.conflict(
            "executor-bounds",
            "the job may have no executor",
            &[MAX],
            "use 1 or more",
        ));
    }
    findings
}

/// As `ExecutorAllocationManager.validateSettings`.
pub(super) fn shuffle_data(subject: &Subject) -> Vec<Finding> {
    let is_kept = subject.switch(TRACKING) != Some(false)
        || subject.is_on("spark.shuffle.service.enabled")
        || (subject.is_on(DECOMMISSION) && subject.switch(SHUFFLE_MIGRATION) != Some(false))
        || subject.job.conf.get("spark.shuffle.sort.io.plugin.class").is_some();
    Vec::from_iter((subject.is_on(DYNAMIC) && !is_kept).then(|| {
        subject.conflict(
            "dynamic-allocation",
            "dynamic allocation has nothing to keep shuffle data, so Spark will not start",
            &[DYNAMIC, TRACKING],
            "leave shuffle tracking on, or enable spark.shuffle.service.enabled or decommissioning",
        )
    }))
}

/// A half that is switched off in so many words is taken as meant.
pub(super) fn half_decommissioning(subject: &Subject) -> Vec<Finding> {
    let parts = [
        DECOMMISSION,
        MIGRATION,
        SHUFFLE_MIGRATION,
        "spark.storage.decommission.rddBlocks.enabled",
    ];
    let unset = [DECOMMISSION, MIGRATION].into_iter().filter(|key| subject.switch(key).is_none());
    let unset: Vec<_> = unset.map(|key| format!("--conf {key}=true")).collect();
    let is_off = [DECOMMISSION, MIGRATION].iter().any(|key| subject.switch(key) == Some(false));
    let is_half = parts.iter().any(|key| subject.is_on(key)) && !unset.is_empty() && !is_off;
    Vec::from_iter(is_half.then(|| {
        let message = "decommissioning is half enabled, so an executor's blocks are lost with it";
        subject.conflict("decommissioning", message, &parts, &format!("add {}", unset.join(" ")))
    }))
}

/// Blocks are moved in rounds. An executor that is killed within the first has no second try.
pub(super) fn grace_period(subject @ Subject { job, known, .. }: &Subject) -> Vec<Finding> {
    const ROUND: &str = "spark.storage.decommission.replicationReattemptInterval";
    const TEMPLATE: &str = "spark.kubernetes.executor.podTemplateFile";
    if !subject.is_on(DECOMMISSION) || !subject.is_on(MIGRATION) {
        return Vec::new();
    }
    let round = subject.time(ROUND, Duration::from_millis(1)).unwrap_or(SECOND * 30);
    let enough = round.as_secs().saturating_mul(4).max(120);
    // Where Spark has the setting, it overrides the template's value.
    let of_pod = match job.master {
        Master::Kubernetes(_) if known.kinds.contains_key(GRACE) => Some((
            subject.time(GRACE, SECOND).unwrap_or(SECOND * 30),
            format!("set {GRACE}={enough}s"),
        )),
        Master::Kubernetes(_) if job.conf.get(TEMPLATE).is_none() => Some((
            SECOND * 30,
            format!("set terminationGracePeriodSeconds: {enough} in a {TEMPLATE}"),
        )),
        _ => None,
    };
    let forced =
        subject.time(FORCE_KILL, SECOND).map(|time| (time, format!("set {FORCE_KILL}={enough}s")));
    let short = of_pod.into_iter().chain(forced).filter(|(time, _)| *time <= round);
    let finding = |(time, hint): (Duration, String)| {
        let message =
            format!("a decommissioned executor has only {} s to move its blocks", time.as_secs());
        subject.conflict("decommissioning", &message, &[MIGRATION, GRACE, FORCE_KILL, ROUND], &hint)
    };
    short.map(finding).collect()
}
