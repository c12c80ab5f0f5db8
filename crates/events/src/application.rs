//! What a log sums to. A figure that the History Server's REST API also has bears its name there.
//!
//! Times are in milliseconds, but `executor_cpu_time` in nanoseconds. Sizes are in bytes.

use serde::{Deserialize, Serialize};

use crate::Outline;
use crate::memory::Request;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Application {
    #[serde(flatten)]
    pub outline: Outline,
    /// The latest time in the log, which stands for the end while there is none.
    pub last_event_epoch: i64,
    /// Whether a file stops in the middle of an event.
    pub cut_off: bool,
    pub requested: Request,
    pub totals: Metrics,
    pub task_errors: Vec<TaskError>,
    pub jobs: Vec<Job>,
    pub stages: Vec<Stage>,
    pub executors: Vec<Executor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum JobStatus {
    #[default]
    Running,
    Succeeded,
    Failed,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub job_id: u32,
    pub name: String,
    pub description: Option<String>,
    pub status: JobStatus,
    pub failure_reason: Option<String>,
    pub submission_time_epoch: Option<i64>,
    pub completion_time_epoch: Option<i64>,
    pub stage_ids: Vec<u32>,
    pub num_tasks: u64,
    pub num_completed_tasks: u64,
    pub num_failed_tasks: u64,
    pub num_killed_tasks: u64,
    pub num_skipped_tasks: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum StageStatus {
    #[default]
    Pending,
    Active,
    Complete,
    Failed,
    Skipped,
}

/// One attempt at a stage.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub stage_id: u32,
    pub attempt_id: u32,
    pub name: String,
    pub description: Option<String>,
    pub status: StageStatus,
    pub failure_reason: Option<String>,
    pub submission_time_epoch: Option<i64>,
    pub completion_time_epoch: Option<i64>,
    pub num_tasks: u32,
    pub num_active_tasks: i64,
    pub num_complete_tasks: u64,
    pub num_failed_tasks: u64,
    pub num_killed_tasks: u64,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Of the tasks that succeeded.
    pub task_duration: Option<Spread>,
    /// Input and shuffle bytes, of the same tasks.
    pub task_read_bytes: Option<Spread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Spread {
    pub median: i64,
    pub max: i64,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Executor {
    pub id: String,
    pub host: String,
    pub is_active: bool,
    pub resource_profile_id: u32,
    pub total_cores: u32,
    pub max_memory: i64,
    pub add_time_epoch: i64,
    pub remove_time_epoch: Option<i64>,
    pub remove_reason: Option<String>,
    pub total_tasks: u64,
    pub completed_tasks: u64,
    pub failed_tasks: u64,
    pub task_time: i64,
    /// The same, but for the driver the application's own time. Its GC time is likewise the JVM's.
    pub total_duration: i64,
    #[serde(rename = "totalGCTime")]
    pub total_gc_time: i64,
    pub total_input_bytes: i64,
    pub total_shuffle_read: i64,
    pub total_shuffle_write: i64,
    pub peak_memory_metrics: Peaks,
}

/// The tasks that failed in one way.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskError {
    /// The exception's class, or Spark's name for the reason.
    pub kind: String,
    pub count: u64,
    pub first_stage_id: u32,
    pub first_message: String,
}

/// Declares a struct of numbers, and the method that combines two of them field by field.
macro_rules! numbers {
    ($(#[$attribute:meta])* $name:ident, $method:ident, $combine:path:
        $($field:ident $(= $key:literal)?,)*) => {
        #[derive(Clone, Copy, Debug, Default, Serialize)]
        $(#[$attribute])*
        pub struct $name { $($(#[serde(rename = $key)])? pub $field: i64,)* }

        impl $name {
            pub fn $method(&mut self, other: &Self) {
                $(self.$field = $combine(self.$field, other.$field);)*
            }
        }
    };
}

numbers! {
    /// Sums over tasks.
    #[serde(rename_all = "camelCase")]
    Metrics, include, i64::saturating_add:
    executor_run_time,
    executor_cpu_time,
    jvm_gc_time,
    result_size,
    peak_execution_memory,
    memory_bytes_spilled,
    disk_bytes_spilled,
    input_bytes,
    input_records,
    output_bytes,
    output_records,
    shuffle_read_bytes,
    shuffle_read_records,
    shuffle_fetch_wait_time,
    shuffle_write_bytes,
    shuffle_write_records,
}

numbers! {
    /// The highest samples of a JVM's memory. Zero means that there was no sample.
    #[derive(Deserialize)]
    #[serde(default)]
    Peaks, raise, i64::max:
    heap = "JVMHeapMemory",
    non_heap = "JVMOffHeapMemory",
    execution = "OnHeapExecutionMemory",
    storage = "OnHeapStorageMemory",
    jvm_resident = "ProcessTreeJVMRSSMemory",
    python_resident = "ProcessTreePythonRSSMemory",
    other_resident = "ProcessTreeOtherRSSMemory",
    gc_time = "TotalGCTime",
}

impl Application {
    /// Up to the end, or else to the last event.
    pub fn elapsed(&self) -> i64 {
        self.end().saturating_sub(self.outline.start_time_epoch).max(0)
    }

    pub fn end(&self) -> i64 {
        self.outline.end_time_epoch.unwrap_or(self.last_event_epoch)
    }

    /// The share of the executors' core time in which tasks ran.
    pub fn core_use(&self) -> Option<f64> {
        let held = |it: &Executor| {
            let end = it.remove_time_epoch.unwrap_or(self.end());
            (end as f64 - it.add_time_epoch as f64) * f64::from(it.total_cores)
        };
        let held: f64 = self.executors.iter().map(held).sum();
        let busy: f64 = self.executors.iter().map(|it| it.task_time as f64).sum();
        (held > 0.0).then(|| (busy * self.requested.task_cores as f64 / held).min(1.0))
    }
}

impl Stage {
    /// Such as `4`, or `4.1` for its second attempt.
    pub fn label(&self) -> String {
        match self.attempt_id {
            0 => self.stage_id.to_string(),
            attempt => format!("{}.{attempt}", self.stage_id),
        }
    }
}

impl Metrics {
    pub fn read_bytes(&self) -> i64 {
        self.input_bytes.saturating_add(self.shuffle_read_bytes)
    }

    pub fn gc_share(&self) -> f64 {
        self.jvm_gc_time as f64 / self.executor_run_time.max(1) as f64
    }
}

impl Spread {
    /// The median is the upper one, as in Spark's task summary.
    pub(crate) fn of(values: &mut [i64]) -> Option<Self> {
        let max = *values.iter().max()?;
        Some(Self { median: *values.select_nth_unstable(values.len() / 2).1, max })
    }

    pub fn ratio(self) -> f64 {
        self.max as f64 / self.median.max(1) as f64
    }
}
