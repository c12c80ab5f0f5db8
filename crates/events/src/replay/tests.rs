//! What a small real job does not write on demand. The tests of the binary compare real logs.

use serde_json::{Value, json};

use super::*;
use crate::{Error, Spread, StageStatus};

const START: &str = r#"{"Event":"SparkListenerApplicationStart","App Name":"a\ud83d","App ID":"app-1","Timestamp":5,"User":null}"#;

fn replay(text: impl AsRef<[u8]>) -> Result<Option<Application>> {
    let mut replay = Replay::default();
    replay.read(&mut text.as_ref())?;
    Ok(replay.finish())
}

fn event(name: &str, body: Value) -> String {
    format!("{{\"Event\":\"SparkListener{name}\",{}\n", &body.to_string()[1..])
}

fn stage() -> Value {
    json!({"Stage ID": 0, "Stage Attempt ID": 0, "Number of Tasks": 2, "Submission Time": 6})
}

fn task(id: i64, reason: &str) -> String {
    let info = json!({"Task ID": id, "Executor ID": "1", "Launch Time": 0, "Finish Time": id});
    let body = json!({
        "Stage ID": 0, "Stage Attempt ID": 0, "Task Info": info,
        "Task End Reason": {"Reason": reason}, "Task Metrics": {"Executor Run Time": 10},
    });
    let start =
        if reason == "Resubmitted" { String::new() } else { event("TaskStart", body.clone()) };
    start + &event("TaskEnd", body)
}

fn job(id: u32, inside: &str) -> String {
    let end = json!({"Job ID": id, "Job Result": {"Result": "JobSucceeded"}});
    event("JobStart", json!({"Job ID": id, "Stage Infos": [stage()]}))
        + inside
        + &event("JobEnd", end)
}

fn log(tasks: &str) -> String {
    let mark = |name| event(name, json!({"Stage Info": stage()}));
    format!("{START}\n{}", job(0, &(mark("StageSubmitted") + tasks + &mark("StageCompleted"))))
}

#[test]
fn many_batches_are_summed_in_order() {
    let tasks: String = (1..=9999).map(|id| task(id, "Success")).collect();
    assert!(tasks.len() > 5 * BATCH_BYTES);
    let stage = replay(log(&tasks)).unwrap().unwrap().stages.remove(0);
    assert_eq!((stage.num_complete_tasks, stage.metrics.executor_run_time), (9999, 99_990));
    assert_eq!(stage.task_duration, Some(Spread { median: 5000, max: 9999 }));
}

#[test]
fn large_events_are_summed_in_their_turn() {
    let padded = |id, length: usize| {
        let usual = task(id, "Success");
        let end = usual.lines().last().unwrap().len();
        format!("{}{}\n", usual.trim_end(), " ".repeat(length - end))
    };
    // The second one's line break is the last byte that counts as small.
    let text = log(&(padded(1, 2 * LARGE) + &padded(2, LARGE + 127) + &task(3, "Success")));
    let tasks = || replay(&text).unwrap().unwrap().stages[0].num_complete_tasks;
    let counts =
        thread::scope(|scope| [0; 2].map(|_| scope.spawn(tasks)).map(|it| it.join().unwrap()));
    assert_eq!(counts, [3, 3]);
}

#[test]
fn a_resubmitted_task_fails_but_its_metrics_count_once() {
    let text = log(&(task(1, "Success") + &task(1, "Resubmitted") + &task(2, "Success")));
    let stage = replay(text).unwrap().unwrap().stages.remove(0);
    assert_eq!((stage.num_complete_tasks, stage.num_failed_tasks), (2, 1));
    assert_eq!((stage.num_active_tasks, stage.metrics.executor_run_time), (0, 20));
}

#[test]
fn a_stage_that_a_later_job_skips_keeps_its_figures() {
    let application = replay(log(&task(1, "Success")) + &job(1, "")).unwrap().unwrap();
    let [stage] = &application.stages[..] else { panic!("{application:?}") };
    assert_eq!((stage.status, stage.num_complete_tasks), (StageStatus::Complete, 1));
    assert_eq!(application.jobs[1].num_skipped_tasks, 2);
}

#[test]
fn an_editors_changes_make_no_difference() {
    let clean = log(&task(1, "Success"));
    let edited = format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n").replace("\":", "\": "));
    let figures = |text: &str| serde_json::to_value(replay(text).unwrap().unwrap()).unwrap();
    assert_eq!(figures(edited.trim_end()), figures(&clean));
}

#[test]
fn a_log_may_stop_anywhere() {
    let text = log(&task(1, "Success"));
    for end in START.len()..text.len() {
        let is_between = text[..end].ends_with('\n') || text[end..].starts_with('\n');
        assert_eq!(replay(&text[..end]).unwrap().unwrap().cut_off, !is_between, "{end}");
    }
}

#[test]
fn damage_is_named_by_its_line() {
    let text = log("{\"Event\":\"SparkListenerTaskEnd\",\"Stage\n");
    assert_eq!(replay(text).unwrap_err().to_string(), "line 4 is damaged: not JSON");
    assert!(matches!(replay("26/01/01 INFO SparkContext\n"), Err(Error::NotALog)));
    assert!(replay("").unwrap().is_none());
}

#[test]
fn extreme_numbers_and_changed_bytes_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    let text = log(&(task(i64::MAX, "Success") + &task(i64::MIN, "Success")));
    assert!(replay(&text).unwrap().is_some());
    for _ in 0..300 {
        let mut bytes = text.clone().into_bytes();
        bytes[random.usize(..text.len())] = random.choice(*b"09-\"\n{}\xff").unwrap();
        if let Ok(Some(application)) = replay(bytes) {
            assert!(application.elapsed() >= 0);
            crate::advice::advise(&application);
        }
    }
}
