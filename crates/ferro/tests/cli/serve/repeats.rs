//! One driver for each `submission_id`, whatever becomes of an attempt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Answer, Gate, Server, assert_one_whole_driver, await_action, request, simple};
use crate::context::Context;
use crate::kubernetes::scripted::{Api, Reply};

#[test]
fn attempts_that_race_on_two_replicas_make_one_driver() {
    let gate = Gate::default();
    let held = gate.clone();
    let api = Api::start(move |_, request| {
        (request.action() == "POST pods").then(|| held.wait());
        None
    });
    let context = Context::new();
    let replicas = [(); 2].map(|()| Server::start(&context, &api, ""));
    let attempts = Vec::from_iter((0..8).map(|at| replicas[at % 2].begin(&simple("1"))));
    await_action(&api, "POST pods", 8);
    gate.open();

    let mut answers = Vec::from_iter(attempts.into_iter().map(Answer::read));
    answers.sort_by_key(|answer| answer.status);
    let first = answers.pop().unwrap().is(201).json;
    for answer in answers {
        let again = answer.is(200).json;
        assert_eq!(again["duplicate_submission"], true);
        for field in ["spark_app_id", "driver_pod_name", "driver_pod_uid"] {
            assert_eq!(again[field], first[field]);
        }
    }
    assert_one_whole_driver(&api);

    let before = api.actions().len();
    replicas[0].post(&simple("1")).is(200);
    replicas[1].post(&request("1", "--name other local:///job.jar")).is(200);
    let name = format!("-c spark.kubernetes.driver.pod.name={}", first["driver_pod_name"]);
    let answer = replicas[0].post(&request("2", &format!("{name} local:///job.jar")));
    answer.refuses(409, "DRIVER_POD_ALREADY_EXISTS", "from another submission");
    let creates = |action: &String| action.starts_with("POST") && !action.ends_with("reviews");
    assert!(!api.actions()[before..].iter().any(creates));
    assert_one_whole_driver(&api);
}

#[test]
fn a_repeat_finishes_what_a_killed_or_cut_off_server_began() {
    for is_killed in [true, false] {
        let is_down = Arc::new(AtomicBool::new(true));
        let state = is_down.clone();
        let api = Api::start(move |_, request| {
            if request.action() == "GET networkpolicies" {
                return Some(Reply::Refuse(403, "Forbidden", "it may only create them"));
            }
            let is_late = ["POST services", "PATCH configmaps"].contains(&&*request.action());
            (is_late && state.load(SeqCst)).then_some(Reply::HangUp)
        });
        let context = Context::new();
        let mut first = Server::start(&context, &api, "");
        let attempt = first.begin(&simple("1"));
        if is_killed {
            await_action(&api, "POST services", 1);
        } else {
            Answer::read(attempt).refuses(500, "INTERNAL_SERVER_ERROR", "for a repeat to finish");
        }
        first.process.signal(Signal::KILL).finish();
        let pod = api.only("Pod");

        let second = Server::start(&context, &api, "");
        is_down.store(false, SeqCst);
        let answer = second.post(&simple("1")).is(200);
        assert_eq!(answer.json["driver_pod_uid"], pod["metadata"]["uid"]);
        assert_one_whole_driver(&api);
    }
}

#[test]
fn a_refused_submit_is_withdrawn_and_its_id_is_free() {
    let api = Api::start(|_, request| {
        let is_first = request.action() == "POST services" && request.repeats == 0;
        is_first.then_some(Reply::Refuse(403, "Forbidden", "no services today"))
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    server.post(&simple("1")).refuses(400, "INVALID_SPARK_SUBMIT_ARGS", "no services today");
    assert_eq!(api.objects(), [] as [Value; 0]);
    server.post(&simple("1")).is(201);
    assert_one_whole_driver(&api);
}

#[test]
fn a_driver_that_is_being_deleted_is_not_promised() {
    let api = Api::start(|api, request| {
        (request.action() == "GET pods" && request.repeats == 1).then(|| {
            let mut pod = api.only("Pod");
            pod["metadata"]["deletionTimestamp"] = json!("2027-01-01T00:00:00Z");
            Reply::Json(pod)
        })
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    server.post(&simple("1")).is(201);
    server.post(&simple("1")).refuses(500, "INTERNAL_SERVER_ERROR", "is being deleted");
}
