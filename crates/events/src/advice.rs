//! What to change, judged from one run. A rule speaks only where real time or memory is at stake,
//! so a small or healthy application draws nothing.

use std::cmp::Reverse;

use serde::Serialize;
use spark::units;

use crate::figures::{percent, size, time};
use crate::memory::{self, Usage};
use crate::{Application, Stage};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

#[derive(Debug, Serialize)]
pub struct Advice {
    pub topic: &'static str,
    pub finding: String,
    pub change: String,
}

/// What was found, and what to change.
type Rule = fn(&Application) -> Option<(String, String)>;

/// The most pressing first.
const RULES: [(&str, Rule); 9] = [
    ("heap", heap_exhausted),
    ("overhead", container_full),
    ("skew", skew),
    ("spill", spill),
    ("gc", garbage_collection),
    ("small-tasks", small_tasks),
    ("executor-memory", |application| unused_heap(application, "executor")),
    ("driver-memory", |application| unused_heap(application, "driver")),
    ("idle-cores", idle_cores),
];

pub fn advise(application: &Application) -> Vec<Advice> {
    let apply = |&(topic, rule): &(&'static str, Rule)| {
        rule(application).map(|(finding, change)| Advice { topic, finding, change })
    };
    RULES.iter().filter_map(apply).collect()
}

/// `bytes` times `factor`, as a setting's value, rounded up to 256 MiB.
fn scaled(bytes: i64, factor: f64) -> String {
    let steps = (bytes as f64 * factor / (256 * MIB) as f64).ceil().clamp(1.0, 1e9);
    units::spell(steps as u64 * (256 << 20))
}

fn more_heap(application: &Application, factor: f64) -> String {
    let (role, asked) = application.requested.of_tasks();
    format!("set spark.{role}.memory={}, or run fewer tasks at once", scaled(asked.heap, factor))
}

fn usage(application: &Application, role: &str) -> Option<Usage> {
    memory::usage(application).into_iter().find(|usage| usage.role == role)
}

fn heap_exhausted(application: &Application) -> Option<(String, String)> {
    let error = application.task_errors.iter().find(|it| it.kind.ends_with("OutOfMemoryError"))?;
    let finding = format!(
        "tasks ran out of memory, first in stage {}, with a heap of {}",
        error.first_stage_id,
        size(application.requested.of_tasks().1.heap)
    );
    Some((finding, more_heap(application, 2.0)))
}

fn container_full(application: &Application) -> Option<(String, String)> {
    let Usage { asked, peak_resident, .. } = usage(application, "executor")?;
    let (container, overhead) = (asked.container?, asked.overhead?);
    let marks = ["OOMKilled", "exceeding physical memory", "exceeding memory limits"];
    let reasons = application.executors.iter().filter_map(|it| it.remove_reason.as_deref());
    let killed = reasons.filter(|reason| marks.iter().any(|mark| reason.contains(mark))).count();
    let limit = size(container);
    let finding = match peak_resident.filter(|&peak| peak as f64 > container as f64 * 0.95) {
        _ if killed > 0 => format!("the cluster killed {killed} of the executors at their {limit}"),
        peak => format!("an executor's processes held {} of its {limit}", size(peak?)),
    };
    Some((finding, format!("set spark.executor.memoryOverhead={}", scaled(overhead, 2.0))))
}

fn skew(application: &Application) -> Option<(String, String)> {
    let wait = |stage: &Stage| stage.task_duration.map_or(0, |it| it.max.saturating_sub(it.median));
    let is_skewed = |stage: &&Stage| {
        stage.task_duration.is_some_and(|it| it.ratio() >= 4.0)
            && wait(stage) >= (30 * SECOND).max(application.elapsed() / 20)
    };
    let stage = application.stages.iter().filter(is_skewed).max_by_key(|stage| wait(stage))?;
    let (duration, read) = (stage.task_duration?, stage.task_read_bytes?);
    let finding = format!(
        "the slowest task of stage {} took {}, the median {}; the largest read {}, the median {}",
        stage.label(),
        time(duration.max),
        time(duration.median),
        size(read.max),
        size(read.median)
    );
    let change = match read.ratio() >= 3.0 {
        true if stage.metrics.shuffle_read_bytes > stage.metrics.input_bytes => {
            "a few keys hold most rows: filter or salt them, or broadcast the join's smaller side"
        }
        true => "the input is uneven: split its large files, or repartition after reading",
        false if application.requested.speculation || application.requested.is_local() => {
            "the data is even, so look for rows that are costly to process"
        }
        false => {
            "the data is even, so look for costly rows; for a slow node, spark.speculation=true"
        }
    };
    Some((finding, change.into()))
}

fn spill(application: &Application) -> Option<(String, String)> {
    let stage = application.stages.iter().max_by_key(|stage| stage.metrics.disk_bytes_spilled)?;
    let metrics = Some(stage.metrics).filter(|it| it.disk_bytes_spilled >= 256 * MIB)?;
    // The tasks held their peaks in memory, and would have needed what they spilled on top.
    let excess = metrics.memory_bytes_spilled as f64 / metrics.peak_execution_memory.max(1) as f64;
    let tasks = u64::from(stage.num_tasks) * (1.0 + excess).ceil().clamp(2.0, 16.0) as u64;
    let lever = match metrics.shuffle_read_bytes > metrics.input_bytes {
        true => "raise spark.sql.shuffle.partitions or repartition",
        false => "lower spark.sql.files.maxPartitionBytes",
    };
    let finding = format!(
        "stage {} spilled {} to disk from {} tasks",
        stage.label(),
        size(metrics.disk_bytes_spilled),
        stage.num_tasks
    );
    Some((finding, format!("give it about {tasks} tasks ({lever}), or more memory for each core")))
}

fn garbage_collection(application: &Application) -> Option<(String, String)> {
    let totals = Some(application.totals);
    let totals = totals.filter(|it| it.gc_share() >= 0.1 && it.jvm_gc_time >= 30 * SECOND)?;
    let finding = format!("tasks spent {} of their time in GC", percent(totals.gc_share()));
    Some((finding, more_heap(application, 1.5)))
}

fn small_tasks(application: &Application) -> Option<(String, String)> {
    let medians = application.stages.iter().filter_map(|it| Some((it, it.task_duration?.median)));
    let small = medians.filter(|(it, median)| it.num_complete_tasks >= 10_000 && *median < 100);
    let (stage, median) = small.min_by_key(|(stage, _)| Reverse(stage.num_complete_tasks))?;
    let (label, tasks) = (stage.label(), stage.num_complete_tasks);
    let finding = format!("stage {label} ran {tasks} tasks, with a median of {}", time(median));
    let enough = (tasks * median.max(1).cast_unsigned()).div_ceil(1000);
    Some((finding, format!("about {enough} would do: coalesce, or merge small input files")))
}

/// Samples are ten seconds apart by default, so a short or troubled run proves nothing.
fn unused_heap(application: &Application, role: &str) -> Option<(String, String)> {
    let Usage { asked, peak_heap, .. } = usage(application, role)?;
    let is_calm = application.outline.completed
        && application.elapsed() >= 2 * MINUTE
        && application.task_errors.is_empty()
        && application.totals.disk_bytes_spilled == 0
        && application.totals.gc_share() < 0.05;
    let peak =
        peak_heap.filter(|&peak| is_calm && asked.heap >= 2 * GIB && peak < asked.heap / 2)?;
    let finding = format!("the {role} heap peaked at {} of {}", size(peak), size(asked.heap));
    // The default overhead shrinks with the heap, though the need for it does not.
    let overhead = asked.overhead.map(|overhead| {
        format!(" with spark.{role}.memoryOverhead={}", units::spell(overhead.cast_unsigned()))
    });
    let heap = scaled(peak.max(GIB / 2 + 1), 1.5);
    Some((finding, format!("try spark.{role}.memory={heap}{}", overhead.unwrap_or_default())))
}

fn idle_cores(application: &Application) -> Option<(String, String)> {
    let request = &application.requested;
    let executors = application.executors.iter().filter(|it| it.id != "driver").count();
    let matters = application.outline.completed && application.elapsed() >= 5 * MINUTE;
    let share = application.core_use().filter(|&share| matters && executors > 1 && share < 0.3)?;
    let fewer = (executors as f64 * share * 2.0).ceil().max(1.0);
    let change = match request.dynamic_allocation {
        true => "lower spark.dynamicAllocation.executorAllocationRatio or minExecutors".into(),
        false => format!("cut them to {fewer}, or set spark.dynamicAllocation.enabled=true"),
    };
    Some((
        format!("the cores of {executors} executors were busy {} of the time", percent(share)),
        change,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Request;
    use crate::{Executor, Spread, TaskError};

    /// Ten minutes on four executors that are well used.
    fn healthy() -> Application {
        let mut application = Application::default();
        let settings = [("spark.master", "yarn"), ("spark.executor.memory", "8g")];
        application.requested = Request::of(&settings.map(|(a, b)| (a.into(), b.into())).into());
        application.outline.completed = true;
        application.outline.end_time_epoch = Some(10 * MINUTE);
        application.totals.executor_run_time = 32 * MINUTE;
        for id in 1..=4 {
            let mut executor =
                Executor { id: id.to_string(), total_cores: 1, ..Default::default() };
            executor.task_time = 8 * MINUTE;
            executor.peak_memory_metrics.heap = 6 * GIB;
            application.executors.push(executor);
        }
        let mut stage = Stage { num_tasks: 200, num_complete_tasks: 200, ..Stage::default() };
        stage.task_duration = Some(Spread { median: 9 * SECOND, max: 15 * SECOND });
        stage.task_read_bytes = Some(Spread { median: 90 * MIB, max: 99 * MIB });
        stage.metrics.shuffle_read_bytes = 18 * GIB;
        application.stages.push(stage);
        application
    }

    #[track_caller]
    fn draws(text: &str, change: impl FnOnce(&mut Application)) {
        let mut application = healthy();
        change(&mut application);
        let advice = advise(&application);
        assert!(matches!(&advice[..], [one] if one.change.contains(text)), "{advice:?}");
    }

    #[test]
    fn a_healthy_application_draws_nothing() {
        assert!(advise(&healthy()).is_empty());
    }

    #[test]
    fn each_trouble_draws_its_own_change() {
        let slow = Some(Spread { median: 9 * SECOND, max: 5 * MINUTE });
        draws("spark.speculation=true", |it| it.stages[0].task_duration = slow);
        draws("salt", |it| {
            it.stages[0].task_duration = slow;
            it.stages[0].task_read_bytes = Some(Spread { median: MIB, max: GIB });
        });
        draws("about 600 tasks", |it| {
            let metrics = &mut it.stages[0].metrics;
            metrics.disk_bytes_spilled = GIB;
            (metrics.memory_bytes_spilled, metrics.peak_execution_memory) = (20 * GIB, 10 * GIB);
        });
        draws("spark.executor.memory=12g", |it| it.totals.jvm_gc_time = 8 * MINUTE);
        draws("spark.executor.memory=16g", |it| {
            let kind = "java.lang.OutOfMemoryError".into();
            let first_message = String::new();
            it.task_errors.push(TaskError { kind, count: 1, first_stage_id: 0, first_message });
        });
        draws("memoryOverhead=1792m", |it| {
            it.executors[0].remove_reason = Some("OOMKilled".into())
        });
        draws("memoryOverhead=1792m", |it| {
            it.executors[0].peak_memory_metrics.jvm_resident = 9 * GIB
        });
        draws("memory=3g with spark.executor.memoryOverhead=819m", |it| {
            it.executors.iter_mut().for_each(|it| it.peak_memory_metrics.heap = 2 * GIB);
        });
        draws("cut them to 1,", |it| it.executors.iter_mut().for_each(|it| it.task_time = MINUTE));
        draws("about 1000 would do", |it| {
            it.stages[0].num_complete_tasks = 50_000;
            it.stages[0].task_duration = Some(Spread { median: 20, max: 90 });
        });
    }
}
