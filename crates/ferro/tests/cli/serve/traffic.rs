//! What a submit asks of the API server, and what it takes from earlier submits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::{Server, of_operator, simple};
use crate::context::Context;
use crate::kubernetes::scripted::{Api, Reply};

#[test]
fn a_later_submit_repeats_no_check() {
    let api = Api::start(|_, request| {
        (request.action() == "GET resourcequotas").then(|| Reply::Json(json!({"items": []})))
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    // Any one of them may find that the answers to its checks have expired.
    let submits = ["a", "b", "c", "d"].map(|name| {
        let before = api.actions().len();
        server.post(&of_operator(name, name, &api.url, "local:///job.jar")).is(201);
        api.actions().split_off(before)
    });
    let mut actions = submits.into_iter().min_by_key(Vec::len).unwrap();
    actions.retain(|action| !action.ends_with("configmaps"));
    actions[2..].sort();
    assert_eq!(actions, ["GET pods", "POST pods", "POST networkpolicies", "POST services"]);
}

#[test]
fn a_permission_that_is_revoked_or_granted_counts_at_once() {
    let is_revoked = Arc::new(AtomicBool::new(false));
    let state = is_revoked.clone();
    let api = Api::start(move |_, request| match &*request.action() {
        _ if !state.load(SeqCst) => None,
        "POST pods" => Some(Reply::Refuse(403, "Forbidden", "no")),
        action if action.ends_with("reviews") => {
            Some(Reply::Json(json!({"status": {"allowed": !request.body.contains("pods")}})))
        }
        "GET default" => Some(Reply::Json(json!({}))),
        _ => None,
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    server.post(&simple("1")).is(201);
    is_revoked.store(true, SeqCst);
    for _ in 0..2 {
        let text = "forbidden to create, get pods";
        server.post(&simple("2")).refuses(400, "INVALID_SPARK_SUBMIT_ARGS", text);
    }
    is_revoked.store(false, SeqCst);
    server.post(&simple("2")).is(201);
}

#[test]
fn each_submit_is_warned_until_the_drivers_account_is_repaired() {
    let is_repaired = Arc::new(AtomicBool::new(false));
    let state = is_repaired.clone();
    let api = Api::start(move |_, request| {
        (request.action() == "POST localsubjectaccessreviews")
            .then(|| Reply::Json(json!({"status": {"allowed": state.load(SeqCst)}})))
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    // Advice that comes late is dropped, so a busy machine may need more than one submit.
    let mut ids = (0..).map(|id: u32| id.to_string());
    let mut is_warned = || {
        let answer = server.post(&simple(&ids.next().unwrap())).is(201);
        answer.text.contains("may not start executors")
    };
    assert_eq!((0..20).filter(|_| is_warned()).take(2).count(), 2);
    is_repaired.store(true, SeqCst);
    assert!(!is_warned());
}
