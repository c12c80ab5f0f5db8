//! Adds events up by the rules of Spark's `AppStatusListener`, and keeps nothing of a task once its
//! stage is over.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::event::{
    Event, ExecutorRemoved, JobEnd, JobStart, StageEvent, StageInfo, TaskEnd, TaskStart,
};
use crate::lines::Parsed;
use crate::memory::Request;
use crate::{
    Application, Executor, Job, JobStatus, Metrics, Peaks, Spread, Stage, StageStatus, TaskError,
    secrets,
};

/// A stage's id and attempt.
type StageKey = (u32, u32);

#[derive(Default)]
pub struct Sums {
    application: Application,
    jobs: BTreeMap<u32, Job>,
    running_jobs: BTreeSet<u32>,
    live_stages: BTreeMap<StageKey, LiveStage>,
    live_tasks: HashSet<i64>,
    executors: BTreeMap<String, Executor>,
    task_errors: BTreeMap<String, TaskError>,
}

#[derive(Default)]
struct LiveStage {
    stage: Stage,
    jobs: Vec<u32>,
    durations: Vec<i64>,
    read_bytes: Vec<i64>,
}

/// What the end of one task adds. One of the three counts is 1.
struct Ended {
    completed: u64,
    failed: u64,
    killed: u64,
    /// A task whose output was lost with its executor ends a second time.
    is_repeat: bool,
    was_live: bool,
    duration: i64,
    metrics: Metrics,
}

impl Sums {
    pub fn apply(&mut self, parsed: Parsed) {
        let event = match parsed {
            Parsed::Event(event) => event,
            Parsed::Other => return,
            Parsed::CutOff => return self.application.cut_off = true,
        };
        match event {
            Event::TaskStart(start) => self.start_task(&start),
            Event::TaskEnd(end) => self.end_task(*end),
            Event::StageSubmitted(event) => self.submit_stage(event),
            Event::StageCompleted(event) => self.complete_stage(event.info),
            Event::JobStart(start) => self.start_job(start),
            Event::JobEnd(end) => self.end_job(end),
            Event::ExecutorAdded(added) => {
                let executor = self.add_executor(added.id, added.info.host.0, added.time);
                executor.total_cores = added.info.cores;
                executor.resource_profile_id = added.info.profile.unwrap_or(0);
            }
            Event::BlockManagerAdded(added) => {
                self.add_executor(added.id.executor, added.id.host.0, added.time).max_memory =
                    added.max_memory;
            }
            Event::ExecutorRemoved(removed) => self.remove_executor(removed),
            Event::StageExecutorMetrics(sample) => self.raise(&sample.executor, &sample.peaks),
            Event::ExecutorMetricsUpdate(sample) => {
                for update in sample.updates.iter().flatten() {
                    self.raise(&sample.executor, &update.peaks);
                }
            }
            Event::EnvironmentUpdate(update) => {
                let settings = update.settings.into_iter().map(|(key, value)| (key.0, value.0));
                self.application.requested = Request::of(&settings.collect());
            }
            event => self.application.outline.apply(event),
        }
    }

    pub fn finish(mut self) -> Application {
        let outline = &self.application.outline;
        self.saw(outline.end_time_epoch.or(Some(outline.start_time_epoch)));
        let mut application = self.application;
        application.stages.extend(self.live_stages.into_values().map(LiveStage::finish));
        // A later job lists a stage that it shares, and skips it. The History Server then forgets
        // that the stage ran; here the run sorts first, and stays.
        let key = |stage: &Stage| (stage.stage_id, stage.attempt_id);
        let never_ran =
            |it: &Stage| matches!(it.status, StageStatus::Skipped | StageStatus::Pending);
        application.stages.sort_unstable_by_key(|stage| (key(stage), never_ran(stage)));
        application.stages.dedup_by_key(|stage| key(stage));
        application.stages.iter().for_each(|stage| application.totals.include(&stage.metrics));
        application.jobs = self.jobs.into_values().collect();
        application.executors = self.executors.into_values().collect();
        application.executors.sort_by_key(|executor| executor.id.parse::<u64>().ok());
        // As Spark's `AppStatusStore` answers.
        let elapsed = application.elapsed();
        for executor in &mut application.executors {
            let (is_driver, peaks) = (executor.id == "driver", executor.peak_memory_metrics);
            executor.total_duration = if is_driver { elapsed } else { executor.task_time };
            if is_driver && peaks.heap > 0 {
                executor.total_gc_time = peaks.gc_time;
            }
        }
        application.task_errors = self.task_errors.into_values().collect();
        application.task_errors.sort_by_key(|error| std::cmp::Reverse(error.count));
        secrets::hide_in(&mut application);
        application
    }

    fn saw(&mut self, time: Option<i64>) {
        let last = &mut self.application.last_event_epoch;
        *last = time.unwrap_or(0).max(*last);
    }

    fn start_job(&mut self, start: JobStart) {
        self.saw(start.time);
        let to_run = start.stages.iter().filter(|stage| stage.completed.is_none());
        let last = start.stages.iter().max_by_key(|stage| stage.id);
        let job = Job {
            job_id: start.id,
            name: last.map(|stage| stage.name.0.clone()).unwrap_or_default(),
            description: start.properties.and_then(|it| it.description.non_empty()),
            submission_time_epoch: start.time,
            stage_ids: start.stages.iter().map(|stage| stage.id).collect(),
            num_tasks: to_run.map(|stage| u64::from(stage.tasks)).sum(),
            ..Job::default()
        };
        self.jobs.insert(start.id, job);
        self.running_jobs.insert(start.id);
        for info in start.stages {
            self.live_stage(info).jobs.push(start.id);
        }
    }

    fn end_job(&mut self, end: JobEnd) {
        self.saw(end.time);
        let Some(job) = self.jobs.get_mut(&end.id) else { return };
        self.running_jobs.remove(&end.id);
        let succeeded = end.result.result == "JobSucceeded";
        job.status = if succeeded { JobStatus::Succeeded } else { JobStatus::Failed };
        job.failure_reason = end.result.exception.map(|exception| exception.message.0);
        job.completion_time_epoch = end.time;
        for &id in &job.stage_ids {
            let attempts = (id, 0)..=(id, u32::MAX);
            let is_pending = |_: &_, it: &mut LiveStage| it.stage.status == StageStatus::Pending;
            for (_, live) in self.live_stages.extract_if(attempts, is_pending) {
                job.num_skipped_tasks += u64::from(live.stage.num_tasks);
                self.application.stages.push(Stage { status: StageStatus::Skipped, ..live.stage });
            }
        }
    }

    fn live_stage(&mut self, info: StageInfo) -> &mut LiveStage {
        let live = self.live_stages.entry((info.id, info.attempt)).or_default();
        let stage = &mut live.stage;
        (stage.stage_id, stage.attempt_id, stage.name) = (info.id, info.attempt, info.name.0);
        stage.num_tasks = info.tasks;
        stage.submission_time_epoch = info.submitted;
        stage.completion_time_epoch = info.completed;
        stage.failure_reason = info.failure.map(|reason| reason.0);
        live
    }

    fn submit_stage(&mut self, StageEvent { info, properties }: StageEvent) {
        self.saw(info.submitted);
        let needs_it = |job: &u32| self.jobs[job].stage_ids.contains(&info.id);
        let jobs = self.running_jobs.iter().copied().filter(needs_it).collect();
        let live = self.live_stage(info);
        live.jobs = jobs;
        live.stage.status = StageStatus::Active;
        live.stage.description = properties.and_then(|it| it.description.non_empty());
    }

    fn complete_stage(&mut self, info: StageInfo) {
        self.saw(info.completed);
        let key = (info.id, info.attempt);
        if !self.live_stages.contains_key(&key) {
            return;
        }
        let stage = &mut self.live_stage(info).stage;
        stage.status = match (&stage.failure_reason, stage.submission_time_epoch) {
            (Some(_), _) => StageStatus::Failed,
            (None, Some(_)) => StageStatus::Complete,
            (None, None) => StageStatus::Skipped,
        };
        self.retire_if_over(key);
    }

    /// Tasks may end after their stage, and still count for it.
    fn retire_if_over(&mut self, key: StageKey) {
        let is_over = |LiveStage { stage, .. }: &LiveStage| {
            stage.num_active_tasks == 0
                && !matches!(stage.status, StageStatus::Pending | StageStatus::Active)
        };
        if self.live_stages.get(&key).is_some_and(is_over) {
            self.application.stages.extend(self.live_stages.remove(&key).map(LiveStage::finish));
        }
    }

    fn start_task(&mut self, TaskStart { stage, attempt, info }: &TaskStart) {
        self.saw(Some(info.launched));
        self.live_tasks.insert(info.id);
        if let Some(live) = self.live_stages.get_mut(&(*stage, attempt.cast_unsigned())) {
            live.stage.num_active_tasks += 1;
        }
        if let Some(executor) = self.active_executor(&info.executor) {
            executor.total_tasks += 1;
        }
    }

    fn end_task(&mut self, end: TaskEnd) {
        let TaskEnd { stage, attempt, reason, info, peaks, metrics } = end;
        self.saw(Some(info.finished));
        let (completed, failed, killed) = match reason.reason.as_str() {
            "Success" => (1, 0, 0),
            "TaskKilled" | "TaskCommitDenied" => (0, 0, 1),
            _ => (0, 1, 0),
        };
        let task = Ended {
            completed,
            failed,
            killed,
            is_repeat: reason.reason == "Resubmitted",
            was_live: self.live_tasks.remove(&info.id),
            duration: info.finished.saturating_sub(info.launched),
            metrics: metrics.map(Metrics::from).unwrap_or_default(),
        };
        self.add_to_stage((stage, attempt.cast_unsigned()), &task);
        if let Some(executor) = self.active_executor(&info.executor) {
            executor.peak_memory_metrics.raise(&peaks.unwrap_or_default());
            task.add_to(executor);
        }
        if failed == 1 {
            let kind = reason.class.non_empty().unwrap_or(reason.reason);
            let first_message = [reason.description.0, reason.message.0, reason.loss.0].concat();
            let first =
                TaskError { kind: kind.clone(), count: 0, first_stage_id: stage, first_message };
            self.task_errors.entry(kind).or_insert(first).count += 1;
        }
    }

    fn add_to_stage(&mut self, key: StageKey, task: &Ended) {
        let Some(live) = self.live_stages.get_mut(&key) else { return };
        let stage = &mut live.stage;
        stage.num_active_tasks -= i64::from(!task.is_repeat);
        stage.num_complete_tasks += task.completed;
        stage.num_failed_tasks += task.failed;
        stage.num_killed_tasks += task.killed;
        if task.was_live {
            stage.metrics.include(&task.metrics);
        }
        if task.was_live && task.completed == 1 {
            live.durations.push(task.duration);
            live.read_bytes.push(task.metrics.read_bytes());
        }
        for id in &live.jobs {
            let Some(job) = self.jobs.get_mut(id) else { continue };
            job.num_completed_tasks += task.completed;
            job.num_failed_tasks += task.failed;
            job.num_killed_tasks += task.killed;
        }
        self.retire_if_over(key);
    }

    fn remove_executor(&mut self, removed: ExecutorRemoved) {
        self.saw(Some(removed.time));
        if let Some(executor) = self.active_executor(&removed.id) {
            executor.is_active = false;
            executor.remove_time_epoch = Some(removed.time);
            executor.remove_reason = Some(removed.reason.0);
        }
    }

    fn add_executor(&mut self, id: String, host: String, time: i64) -> &mut Executor {
        self.saw(Some(time));
        let executor = self.executors.entry(id.clone()).or_default();
        if !executor.is_active {
            *executor =
                Executor { id, is_active: true, add_time_epoch: time, ..Default::default() };
        }
        executor.host = host;
        executor
    }

    fn active_executor(&mut self, id: &str) -> Option<&mut Executor> {
        self.executors.get_mut(id).filter(|executor| executor.is_active)
    }

    /// A stage's samples are written at its end, when their executor may be gone.
    fn raise(&mut self, executor: &str, peaks: &Peaks) {
        if let Some(executor) = self.executors.get_mut(executor) {
            executor.peak_memory_metrics.raise(peaks);
        }
    }
}

impl Ended {
    fn add_to(&self, executor: &mut Executor) {
        let add = |sum: &mut i64, amount: i64| *sum = sum.saturating_add(amount);
        executor.completed_tasks += self.completed;
        executor.failed_tasks += self.failed;
        add(&mut executor.task_time, self.duration);
        if !self.is_repeat {
            add(&mut executor.total_gc_time, self.metrics.jvm_gc_time);
            add(&mut executor.total_input_bytes, self.metrics.input_bytes);
            add(&mut executor.total_shuffle_read, self.metrics.shuffle_read_bytes);
            add(&mut executor.total_shuffle_write, self.metrics.shuffle_write_bytes);
        }
    }
}

impl LiveStage {
    fn finish(mut self) -> Stage {
        Stage {
            task_duration: Spread::of(&mut self.durations),
            task_read_bytes: Spread::of(&mut self.read_bytes),
            ..self.stage
        }
    }
}
