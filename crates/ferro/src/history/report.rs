//! The list of applications, and one application on a screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use events::advice::Advice;
use events::figures::{percent, size, time};
use events::memory::Usage;
use events::{Application, JobStatus, Outline, Stage, StageStatus};

use crate::output::table;

const TIMELINE_WIDTH: usize = 24;
const NAME_WIDTH: usize = 40;
const MESSAGE_WIDTH: usize = 300;
const FAILURES_SHOWN: usize = 5;

pub fn list<'a>(outlines: impl Iterator<Item = &'a Outline>) -> String {
    let row = |it: &Outline| {
        let (name, user) = (clip(&it.name, NAME_WIDTH), clip(&it.spark_user, NAME_WIDTH));
        let duration = it.duration.map(time).unwrap_or_default();
        [id(it), name, user, date(it.start_time_epoch), duration, state(it)]
    };
    titled(["ID", "NAME", "USER", "STARTED", "TIME", "STATE"], outlines.map(row))
}

/// Shows at most `limit` stages.
pub fn application(app: &Application, memory: &[Usage], advice: &[Advice], limit: usize) -> String {
    let advice = advice.iter().map(|it| format!("{}: {}\n  {}", it.topic, it.finding, it.change));
    let advice = Vec::from_iter(advice).join("\n");
    let sections = [summary(app), stages(app, limit), failures(app), memory_use(memory), advice];
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n\n")
}

fn summary(app: &Application) -> String {
    let (outline, totals) = (&app.outline, &app.totals);
    let count = |all: u64, failed: u64, noun: &str| {
        let failed = if failed > 0 { format!(" ({failed} failed)") } else { String::new() };
        format!("{all} {noun}{}{failed}", if all == 1 { "" } else { "s" })
    };
    let sum = |of: fn(&Stage) -> u64| app.stages.iter().map(of).sum::<u64>();
    let failed_jobs = app.jobs.iter().filter(|job| job.status == JobStatus::Failed).count();
    let tasks = sum(|it| it.num_complete_tasks + it.num_failed_tasks + it.num_killed_tasks);
    let work = [
        count(app.jobs.len() as u64, failed_jobs as u64, "job"),
        count(sum(|it| has_run(it).into()), sum(|it| has_failed(it).into()), "stage"),
        count(tasks, sum(|it| it.num_failed_tasks), "task"),
    ];
    let executors = app.executors.iter().filter(|it| it.total_cores > 0).count();
    let busy = app.core_use().map(|share| format!(", with cores {} busy", percent(share)));
    let started = date(outline.start_time_epoch);
    let [input, output, shuffled, spilled] = [
        totals.input_bytes,
        totals.output_bytes,
        totals.shuffle_write_bytes,
        totals.disk_bytes_spilled,
    ]
    .map(size);
    let rows = [
        ("id", id(outline)),
        ("name", outline.name.clone()),
        ("spark", format!("{} on {}", outline.app_spark_version, app.requested.master)),
        ("state", format!("{} after {}, started {started}", state(outline), time(app.elapsed()))),
        ("work", work.join(", ")),
        ("executors", format!("{executors}{}", busy.unwrap_or_default())),
        (
            "task time",
            format!("{}, {} in GC", time(totals.executor_run_time), percent(totals.gc_share())),
        ),
        ("data", format!("{input} read, {output} written, {shuffled} shuffled, {spilled} spilled")),
    ];
    table(&rows.map(|(name, value)| [name.to_owned(), clip(&value, MESSAGE_WIDTH)]))
}

fn has_run(stage: &Stage) -> bool {
    !matches!(stage.status, StageStatus::Pending | StageStatus::Skipped)
}

fn has_failed(stage: &Stage) -> bool {
    stage.status == StageStatus::Failed
}

fn stages(app: &Application, limit: usize) -> String {
    let span = |stage: &Stage| {
        let end = stage.completion_time_epoch.unwrap_or(app.end());
        (stage.submission_time_epoch.unwrap_or(end), end)
    };
    let length = |stage: &Stage| span(stage).1.saturating_sub(span(stage).0);
    let mut shown: Vec<_> = app.stages.iter().filter(|stage| has_run(stage)).collect();
    let hidden = shown.len().saturating_sub(limit);
    shown.sort_by_key(|stage| (!has_failed(stage), Reverse(length(stage))));
    shown.truncate(limit);
    shown.sort_by_key(|stage| (span(stage).0, stage.stage_id));
    if shown.is_empty() {
        return String::new();
    }
    let row = |stage: &Stage| {
        let (metrics, durations) = (&stage.metrics, stage.task_duration);
        let bytes = |bytes| if bytes > 0 { size(bytes) } else { "-".into() };
        let mark = match stage.status {
            StageStatus::Failed => 'x',
            StageStatus::Active => '>',
            _ => '█',
        };
        let tasks = match stage.num_complete_tasks {
            all if all == u64::from(stage.num_tasks) => all.to_string(),
            some => format!("{some}/{}", stage.num_tasks),
        };
        [
            stage.label(),
            bar(app, span(stage), mark),
            time(length(stage)),
            tasks,
            durations.map_or("-".into(), |it| time(it.median)),
            durations.map_or("-".into(), |it| time(it.max)),
            bytes(metrics.read_bytes()),
            bytes(metrics.disk_bytes_spilled),
            percent(metrics.gc_share()),
            clip(stage.description.as_ref().unwrap_or(&stage.name), NAME_WIDTH),
        ]
    };
    let heading =
        ["STAGE", "TIMELINE", "TIME", "TASKS", "MEDIAN", "SLOWEST", "READ", "SPILL", "GC", "NAME"];
    let rows = titled(heading, shown.into_iter().map(row));
    if hidden == 0 { rows } else { format!("{rows}\nand {hidden} more, which --all shows") }
}

/// The part of the application's life from `start` to `end`, one cell at least.
fn bar(app: &Application, (start, end): (i64, i64), mark: char) -> String {
    let cell = |at: i64| {
        let share = at.saturating_sub(app.outline.start_time_epoch) as f64 / app.elapsed() as f64;
        ((share * TIMELINE_WIDTH as f64) as usize).min(TIMELINE_WIDTH - 1)
    };
    let covered = cell(start)..=cell(end).max(cell(start));
    (0..TIMELINE_WIDTH).map(|at| if covered.contains(&at) { mark } else { '·' }).collect()
}

fn failures(app: &Application) -> String {
    let mut lines = Vec::new();
    // Later failures are often echoes of the first.
    if let Some(job) = app.jobs.iter().find(|job| job.status == JobStatus::Failed) {
        let reason = job.failure_reason.as_deref().unwrap_or_default();
        lines.push(format!("job {} failed: {}", job.job_id, gist(reason)));
    }
    for error in app.task_errors.iter().take(FAILURES_SHOWN) {
        let (count, kind, stage) = (error.count, clip(&error.kind, 100), error.first_stage_id);
        let message = gist(&error.first_message);
        lines.push(format!("{count} × {kind}, first in stage {stage}: {message}"));
    }
    // Reasons differ in their ids and sizes alone, so the digits do not count.
    let mut losses = BTreeMap::<String, (u64, &str)>::new();
    let reasons = app.executors.iter().filter_map(|executor| executor.remove_reason.as_deref());
    for reason in reasons.filter(|reason| !reason.contains("killed by driver")) {
        losses.entry(reason.replace(char::is_numeric, "")).or_insert((0, reason)).0 += 1;
    }
    let mut losses = Vec::from_iter(losses.into_values());
    losses.sort_by_key(|(count, _)| Reverse(*count));
    for (count, reason) in losses.into_iter().take(FAILURES_SHOWN) {
        lines.push(format!("{count} × executor lost: {}", clip(reason, MESSAGE_WIDTH)));
    }
    lines.join("\n")
}

/// A message without its stack. Python's ends in the exception, and Java's begins with it.
fn gist(message: &str) -> String {
    let mut lines = message.trim().lines();
    let first = lines.next().unwrap_or_default();
    let raised = lines.find(|line| !line.starts_with(char::is_whitespace) && !line.is_empty());
    let raised = raised.filter(|_| first.contains("Traceback (most recent call last)"));
    clip(raised.unwrap_or(first), MESSAGE_WIDTH)
}

fn memory_use(memory: &[Usage]) -> String {
    let row = |Usage { role, asked, peak_heap, peak_resident }: &Usage| {
        let peak = |peak: Option<i64>, whole: Option<i64>| match (peak, whole) {
            (None, _) => "not sampled".to_owned(),
            (Some(peak), None) => size(peak),
            (Some(peak), Some(whole)) => {
                format!("{} ({})", size(peak), percent(peak as f64 / whole.max(1) as f64))
            }
        };
        [
            (*role).to_owned(),
            size(asked.heap),
            peak(*peak_heap, Some(asked.heap)),
            asked.container.map_or("-".into(), size),
            peak(*peak_resident, asked.container),
        ]
    };
    titled(["MEMORY", "HEAP", "PEAK HEAP", "CONTAINER", "PEAK RESIDENT"], memory.iter().map(row))
}

fn titled<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    table(&Vec::from_iter([heading.map(String::from)].into_iter().chain(rows)))
}

/// With its attempt, as `ferro history` takes it.
fn id(outline: &Outline) -> String {
    let attempt = outline.attempt_id.as_ref().map(|attempt| format!("_{attempt}"));
    clip(&format!("{}{}", outline.id, attempt.unwrap_or_default()), 100)
}

fn state(outline: &Outline) -> String {
    match outline.exit_code {
        Some(code) if code != 0 => format!("failed ({code})"),
        _ if outline.completed => "ended".into(),
        _ => "unfinished".into(),
    }
}

fn date(epoch_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(epoch_ms).map_or("?".into(), |time| format!("{time:.0}"))
}

/// Text from a log on one line, with nothing that a terminal would obey.
fn clip(text: &str, width: usize) -> String {
    let words = text.split(|c: char| c.is_control() || c == ' ').filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_shrinks_to_its_exception() {
        assert_eq!(
            gist("java.io.IOException: full\n\tat A.b\nCaused by: x"),
            "java.io.IOException: full"
        );
        let python = "Traceback (most recent call last):\n  File \"a.py\"\n    1/0\nKeyError: 'k'\n\n\tat A.b";
        assert_eq!(gist(python), "KeyError: 'k'");
        assert_eq!(clip("a\x1b[2J\r\n  long", 7), "a [2J l…");
    }
}
