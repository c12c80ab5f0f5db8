//! The events that the figures need, with the field names of Spark's `JsonProtocol`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::{from_slice, from_str};

use crate::{Metrics, Peaks};

macro_rules! events {
    ($($name:ident($body:ty),)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($name,)* }

        pub enum Event { $($name($body),)* }

        impl Kind {
            pub fn of(name: &[u8]) -> Option<Self> {
                let name = name.strip_prefix(b"SparkListener")?;
                $(if name == stringify!($name).as_bytes() { return Some(Self::$name); })*
                None
            }

            fn parse(self, json: &[u8]) -> serde_json::Result<Event> {
                // One check of the whole line spares the parser one for each key.
                let json = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::from);
                match self { $(Self::$name => from_str(&json).map(Event::$name),)* }
            }
        }
    };
}

events! {
    TaskStart(TaskStart),
    TaskEnd(Box<TaskEnd>),
    StageSubmitted(StageEvent),
    StageCompleted(StageEvent),
    JobStart(JobStart),
    JobEnd(JobEnd),
    ExecutorAdded(ExecutorAdded),
    ExecutorRemoved(ExecutorRemoved),
    BlockManagerAdded(BlockManagerAdded),
    StageExecutorMetrics(StageExecutorMetrics),
    ExecutorMetricsUpdate(ExecutorMetricsUpdate),
    EnvironmentUpdate(EnvironmentUpdate),
    LogStart(LogStart),
    ApplicationStart(ApplicationStart),
    ApplicationEnd(ApplicationEnd),
}

/// The event's name, if the line starts with it as Spark's own lines do.
pub fn leading_name(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(br#"{"Event":""#)?;
    Some(&rest[..memchr::memchr(b'"', rest)?])
}

pub fn parse(json: &[u8]) -> serde_json::Result<Option<Event>> {
    #[derive(Deserialize)]
    struct Named {
        #[serde(rename = "Event")]
        name: String,
    }
    let kind = match leading_name(json) {
        Some(name) => Kind::of(name),
        None => Kind::of(from_slice::<Named>(json)?.name.as_bytes()),
    };
    match kind {
        Some(kind @ Kind::TaskEnd) => kind.parse(&without_accumulables(json)).map(Some),
        kind => kind.map(|kind| kind.parse(json)).transpose(),
    }
}

/// A task's accumulables are most of a log, and searching is far quicker than parsing. Neither
/// mark can lie inside a string, where quotes are escaped.
fn without_accumulables(json: &[u8]) -> Cow<'_, [u8]> {
    static MARKS: LazyLock<[Finder; 2]> = LazyLock::new(|| {
        [r#","Accumulables":["#, r#"]},"Task Executor Metrics":{"#].map(Finder::new)
    });
    let cut = || {
        let start = MARKS[0].find(json)?;
        let length = MARKS[1].find(&json[start..])?;
        Some([&json[..start], &json[start + length + 1..]].concat())
    };
    cut().map_or(json.into(), Cow::Owned)
}

/// A string of the user's, secrets included. Java's may be null or broken Unicode.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub String);

impl Text {
    pub fn non_empty(self) -> Option<String> {
        Some(self.0).filter(|text| !text.is_empty())
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_option(Self::default())
    }
}

impl<'de> Visitor<'de> for Text {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_none<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<Self, D::Error> {
        json.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes).into_owned()))
    }
}

/// Declares structs whose fields are read from the given keys.
macro_rules! records {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty = $key:literal,)* })*) => {$(
        #[derive(Deserialize)]
        $(#[$attribute])*
        pub struct $name { $(#[serde(rename = $key)] pub $field: $type,)* }
    )*};
}

// A missing `Text` or `Option` is empty.
records! {
    LogStart {
        version: Text = "Spark Version",
    }
    ApplicationStart {
        name: Text = "App Name",
        id: Text = "App ID",
        attempt: Text = "App Attempt ID",
        user: Text = "User",
        time: i64 = "Timestamp",
    }
    ApplicationEnd {
        time: i64 = "Timestamp",
        exit_code: Option<i32> = "ExitCode",
    }
    EnvironmentUpdate {
        settings: BTreeMap<Text, Text> = "Spark Properties",
        system: Option<SystemProperties> = "System Properties",
    }
    SystemProperties {
        working_folder: Text = "user.dir",
        submit_tag: Text = "ferro.submit",
    }
    JobStart {
        id: u32 = "Job ID",
        time: Option<i64> = "Submission Time",
        stages: Vec<StageInfo> = "Stage Infos",
        properties: Option<Properties> = "Properties",
    }
    JobEnd {
        id: u32 = "Job ID",
        time: Option<i64> = "Completion Time",
        result: JobResult = "Job Result",
    }
    JobResult {
        result: String = "Result",
        exception: Option<Exception> = "Exception",
    }
    Exception {
        message: Text = "Message",
    }
    Properties {
        description: Text = "spark.job.description",
    }
    StageEvent {
        info: StageInfo = "Stage Info",
        properties: Option<Properties> = "Properties",
    }
    StageInfo {
        id: u32 = "Stage ID",
        attempt: u32 = "Stage Attempt ID",
        name: Text = "Stage Name",
        tasks: u32 = "Number of Tasks",
        submitted: Option<i64> = "Submission Time",
        completed: Option<i64> = "Completion Time",
        failure: Option<Text> = "Failure Reason",
    }
    TaskStart {
        stage: u32 = "Stage ID",
        attempt: i32 = "Stage Attempt ID",
        info: TaskInfo = "Task Info",
    }
    TaskEnd {
        stage: u32 = "Stage ID",
        attempt: i32 = "Stage Attempt ID",
        reason: TaskEndReason = "Task End Reason",
        info: TaskInfo = "Task Info",
        peaks: Option<Peaks> = "Task Executor Metrics",
        metrics: Option<TaskMetrics> = "Task Metrics",
    }
    TaskInfo {
        id: i64 = "Task ID",
        executor: String = "Executor ID",
        launched: i64 = "Launch Time",
        finished: i64 = "Finish Time",
    }
    TaskEndReason {
        reason: String = "Reason",
        class: Text = "Class Name",
        description: Text = "Description",
        message: Text = "Message",
        loss: Text = "Loss Reason",
    }
    #[derive(Default)]
    #[serde(default)]
    TaskMetrics {
        run_time: i64 = "Executor Run Time",
        cpu_time: i64 = "Executor CPU Time",
        gc_time: i64 = "JVM GC Time",
        result_size: i64 = "Result Size",
        peak_execution_memory: i64 = "Peak Execution Memory",
        memory_spilled: i64 = "Memory Bytes Spilled",
        disk_spilled: i64 = "Disk Bytes Spilled",
        input: Input = "Input Metrics",
        output: Output = "Output Metrics",
        shuffle_read: ShuffleRead = "Shuffle Read Metrics",
        shuffle_write: ShuffleWrite = "Shuffle Write Metrics",
    }
    #[derive(Default)]
    #[serde(default)]
    Input {
        bytes: i64 = "Bytes Read",
        records: i64 = "Records Read",
    }
    #[derive(Default)]
    #[serde(default)]
    Output {
        bytes: i64 = "Bytes Written",
        records: i64 = "Records Written",
    }
    #[derive(Default)]
    #[serde(default)]
    ShuffleRead {
        remote_bytes: i64 = "Remote Bytes Read",
        local_bytes: i64 = "Local Bytes Read",
        records: i64 = "Total Records Read",
        wait_time: i64 = "Fetch Wait Time",
    }
    #[derive(Default)]
    #[serde(default)]
    ShuffleWrite {
        bytes: i64 = "Shuffle Bytes Written",
        records: i64 = "Shuffle Records Written",
    }
    ExecutorAdded {
        time: i64 = "Timestamp",
        id: String = "Executor ID",
        info: ExecutorInfo = "Executor Info",
    }
    ExecutorInfo {
        host: Text = "Host",
        cores: u32 = "Total Cores",
        profile: Option<u32> = "Resource Profile Id",
    }
    ExecutorRemoved {
        time: i64 = "Timestamp",
        id: String = "Executor ID",
        reason: Text = "Removed Reason",
    }
    BlockManagerAdded {
        time: i64 = "Timestamp",
        id: BlockManagerId = "Block Manager ID",
        max_memory: i64 = "Maximum Memory",
    }
    BlockManagerId {
        executor: String = "Executor ID",
        host: Text = "Host",
    }
    StageExecutorMetrics {
        executor: String = "Executor ID",
        peaks: Peaks = "Executor Metrics",
    }
    ExecutorMetricsUpdate {
        executor: String = "Executor ID",
        updates: Option<Vec<PeaksUpdate>> = "Executor Metrics Updated",
    }
    PeaksUpdate {
        peaks: Peaks = "Executor Metrics",
    }
}

impl From<TaskMetrics> for Metrics {
    fn from(task: TaskMetrics) -> Self {
        let read = task.shuffle_read;
        Self {
            executor_run_time: task.run_time,
            executor_cpu_time: task.cpu_time,
            jvm_gc_time: task.gc_time,
            result_size: task.result_size,
            peak_execution_memory: task.peak_execution_memory,
            memory_bytes_spilled: task.memory_spilled,
            disk_bytes_spilled: task.disk_spilled,
            input_bytes: task.input.bytes,
            input_records: task.input.records,
            output_bytes: task.output.bytes,
            output_records: task.output.records,
            shuffle_read_bytes: read.remote_bytes.saturating_add(read.local_bytes),
            shuffle_read_records: read.records,
            shuffle_fetch_wait_time: read.wait_time,
            shuffle_write_bytes: task.shuffle_write.bytes,
            shuffle_write_records: task.shuffle_write.records,
        }
    }
}
