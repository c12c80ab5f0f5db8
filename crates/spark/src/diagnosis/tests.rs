//! Orders of events that the recorded logs in `crates/ferro/tests/cli/why` do not have.

use super::rules::RULES;
use super::*;
use crate::pattern;

const FETCH: &str = "Exception in thread \"main\" org.apache.spark.SparkException: Job aborted: \
    org.apache.spark.shuffle.FetchFailedException\n";
const KILL: &str = "27/01/02 05:00:00 WARN YarnAllocator: Container killed by YARN for exceeding \
    memory limits. 8.2 GB of 8 GB physical memory used.\n";
const WORK: &str = "27/01/02 05:00:01 INFO TaskSetManager: Finished task 0.0 in stage 0.0\n";
const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"/job.py\", line 3, in <module>\n    a[0]\nKeyError: 0\n";

fn diagnose(parts: &[&str]) -> Diagnosis {
    let mut scanner = Scanner::default();
    parts.iter().for_each(|part| scanner.feed(part.as_bytes()));
    scanner.diagnose(&Case::default())
}

#[test]
fn a_fetch_failure_is_the_echo_of_an_earlier_kill() {
    let found = diagnose(&[KILL, WORK, FETCH]);
    assert_eq!((found.rule, found.is_certain), ("physical-memory", true));
    assert!(found.fix.unwrap().starts_with("set spark.executor.memoryOverhead=3g, or add 2g"));
    assert_eq!(diagnose(&[WORK, FETCH]).rule, "fetch-failure");
}

#[test]
fn a_kill_that_the_job_outlived_is_only_a_note() {
    let found = diagnose(&[KILL, WORK, TRACEBACK]);
    assert_eq!(found.cause, "the job threw KeyError");
    assert!(found.notes[0].contains("an executor for going over its physical memory"));
    assert_eq!(diagnose(&[KILL, WORK]).rule, "unknown");
    assert!(!diagnose(&[TRACEBACK, WORK]).is_certain);
}

#[test]
fn a_second_attempt_that_trips_over_the_first_does_not_hide_it() {
    let second = "27/01/02 05:00:02 INFO ApplicationMaster: ApplicationAttemptId: appattempt_1_0001_000002\n";
    let exists = TRACEBACK.replace("KeyError: 0", "AnalysisException: [PATH_ALREADY_EXISTS] /out");
    assert_eq!(diagnose(&[TRACEBACK, second, WORK, &exists]).cause, "the job threw KeyError");
    assert_eq!(diagnose(&[TRACEBACK, WORK, &exists]).rule, "output-exists");
}

#[test]
fn noise_in_and_after_a_traceback_changes_nothing() {
    let (start, end) = TRACEBACK.split_at(TRACEBACK.find("    a[0]").unwrap());
    let warning = "27/01/02 05:00:01 WARN Other: busy\n";
    let late = TRACEBACK.replace("KeyError", "OSError");
    let found = diagnose(&[
        "\r[Stage 0:>  (0 + 1) / 1]",
        start,
        warning,
        end,
        "Exception ignored in: a\n",
        &late,
    ]);
    assert_eq!((&*found.cause, found.is_certain), ("the job threw KeyError", true));
}

#[test]
fn the_exception_of_what_started_the_job_does_not_hide_the_jobs_own() {
    let airflow = "airflow.exceptions.AirflowException: Cannot execute: spark-submit job.py";
    let stock = "Exception in thread \"main\" org.apache.spark.SparkException: \
        Application application_1_0001 finished with failed status\n";
    for ending in [&*TRACEBACK.replace("KeyError: 0", airflow), stock] {
        let found = diagnose(&[WORK, TRACEBACK, ending]);
        assert_eq!((&*found.cause, found.is_certain), ("the job threw KeyError", true));
    }
}

#[test]
fn yarn_speaks_for_the_driver_only_in_cluster_mode() {
    let success = "27/01/02 05:00:02 INFO ApplicationMaster: Final app status: SUCCEEDED\n";
    let launcher = "exec java org.apache.spark.deploy.yarn.ExecutorLauncher --arg a:1\n";
    assert_eq!(diagnose(&[success]).rule, "succeeded");
    assert_eq!(diagnose(&[launcher, success]).rule, "client-mode");
    let killed = diagnose(&[launcher, success, KILL]);
    assert_eq!((killed.rule, killed.is_certain), ("client-mode", false));
    assert!(killed.notes[0].contains("physical memory"));
    assert_eq!(diagnose(&[TRACEBACK, launcher, success]).rule, "exception");
}

#[test]
fn a_wait_for_executors_is_no_cause_once_the_job_may_have_gone_on() {
    let wait = "1 WARN TaskSchedulerImpl: Initial job has not accepted any resources\n";
    let verdict =
        |parts: &[&str]| Some(diagnose(parts)).map(|it| (it.rule, it.is_certain)).unwrap();
    let other = "2 WARN WindowExec: No Partition Defined\n";
    assert_eq!(verdict(&[wait, other, wait]), ("no-executors", false));
    for later in [other, "42\n", "[executor 1] 2 INFO Executor: Running task 0.0\n"] {
        assert_eq!(verdict(&[wait, later]).0, "unknown", "{later}");
    }
    assert_eq!(verdict(&["[driver] ", wait, "[driver] hello\n"]), ("no-executors", false));
    let added = "0 INFO TaskSchedulerImpl: Adding task set 0.0 with 1 tasks\n";
    assert_eq!(verdict(&[added, wait, other]), ("no-executors", true));
    assert_eq!(verdict(&[added, wait, WORK]).0, "unknown");
}

#[test]
fn a_stage_fails_for_what_happened_to_its_executors() {
    let stage = "Exception in thread \"main\" org.apache.spark.SparkException: Job aborted due to \
        stage failure: ResultStage 1 has failed the maximum allowable number of times: 4. Most \
        recent failure reason:\nCaused by: io.netty.util.internal.OutOfDirectMemoryError: failed\n";
    assert_eq!(diagnose(&[stage]).cause, "an executor ran out of memory outside its heap");
}

#[test]
fn words_that_only_resemble_a_sign_are_none() {
    for message in ["the tool gave exit code 521", "our worker lost its lease"] {
        let log = TRACEBACK.replace("KeyError: 0", &format!("OSError: {message}"));
        assert_eq!(diagnose(&[&log]).cause, "the job threw OSError");
    }
}

#[test]
fn a_large_heap_is_doubled() {
    let asked = "1 INFO ResourceProfile: memory -> name: memory, amount: 32768, script: \n";
    let found = diagnose(&[asked, "2 WARN TaskSetManager: Lost task 1.0: Java heap space\n"]);
    assert!(found.fix.unwrap().starts_with("set --executor-memory 64g"));
}

#[test]
fn a_sign_is_found_anywhere_in_a_line_without_end() {
    for length in (1 << 16) - 20..(1 << 16) + 4 {
        let found = diagnose(&[&".".repeat(length), "Java heap", " space", &".".repeat(70_000)]);
        assert!(found.evidence[0].text.contains("Java heap space"), "{length}");
    }
}

/// Lines are made of the rules' own signs, so that every piece of advice meets odd input.
#[test]
fn any_log_in_any_pieces_gets_one_answer_that_no_caller_parses() {
    let parsed = pattern(concat!(
        r"application[0-9_]|pod name: |submission ID spark:|[Ee]xit code: \d|driver-[0-9-]",
        r"|(?i:exception:|exception in thread)|code=409|tracking URL: |driverState|[\x00-\x09]",
    ));
    let odd = [
        "application_1_2 pod name: a-b-driver exit code: 0 driver-1 code=409 tracking URL: driverState",
        "99999999999999999999 GB of 0 GB physical memory used; 1 TB of 0 B virtual memory",
        "\n",
        "\n",
        "\r",
        "é\u{1b}[",
        "Caused by: ",
        "[executor 1] ",
        "memory:  9Ti",
        FETCH,
        KILL,
        WORK,
        TRACEBACK,
    ];
    let mut random = fastrand::Rng::with_seed(28);
    for rule in RULES.iter().flat_map(|rule| [rule; 6]) {
        let mut parts =
            Vec::from_iter((0..random.usize(..6)).map(|_| odd[random.usize(..odd.len())]));
        parts.insert(random.usize(..=parts.len()), rule.signs[random.usize(..rule.signs.len())]);
        let log = parts.concat();
        let answer = diagnose(&[&log]).to_string();
        assert!(!parsed.is_match(&answer), "{answer}");
        let mut scanner = Scanner::default();
        log.as_bytes().chunks(random.usize(1..40)).for_each(|piece| scanner.feed(piece));
        assert_eq!(scanner.diagnose(&Case::default()).to_string(), answer, "{log}");
    }
}

#[test]
fn no_sign_is_hidden_by_an_earlier_rule() {
    for rule in RULES.iter().filter(|rule| rule.name != "driver-ended") {
        for sign in rule.signs {
            assert_eq!(diagnose(&["a", sign, "a"]).rule, rule.name, "{sign}");
        }
    }
}
