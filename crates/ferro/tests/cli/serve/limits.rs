//! Too many, too large, too slow, and the end.

use std::io::Read;
use std::net::TcpStream;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Answer, Gate, HEAD, Server, assert_one_whole_driver, await_action, request, simple};
use crate::context::Context;
use crate::kubernetes::eventually;
use crate::kubernetes::scripted::Api;

const OVERLOADED: &str = "SUBMITTER_OVERLOADED";

fn holding(action: &'static str) -> (Arc<Api>, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let api = Api::start(move |_, request| {
        (request.action() == action).then(|| held.wait());
        None
    });
    (api, gate)
}

#[test]
fn a_full_queue_answers_503_and_sigterm_drains_it() {
    let (context, (api, gate)) = (Context::new(), holding("POST pods"));
    let flags = "--concurrency 1 --queue 1 --drain-timeout 5m --status-listen 127.0.0.1:0 \
        -c spark.kubernetes.submission.requestTimeout=0";
    let mut server = Server::start(&context, &api, flags);
    let taken = ["1", "2"].map(|id| server.begin(&simple(id)));
    server.await_metric("ferro_submits_waiting 1");
    let answer = server.post(&simple("3")).refuses(503, OVERLOADED, "the queue is full");
    assert!(answer.head.contains("retry-after: 2"));
    let _idle = server.open("");

    let log = server.process.signal(Signal::TERM).shows("draining").read("err");
    eventually("the port to close", || TcpStream::connect(&server.address).err());
    let mut lines = log.lines().filter_map(|line| line.split_once("metrics at http://"));
    server.address = lines.next().unwrap().1.to_owned();
    server.get("/readyz").is(503);
    server.get("/healthz").is(200);
    server.post(&simple("4")).refuses(404, "BAD_REQUEST", "no such path");

    gate.open();
    assert_eq!(taken.map(|stream| Answer::read(stream).status), [201, 201]);
    server.process.finish().succeeded().says("stopped");
    assert_eq!(api.objects().len(), 8);
}

#[test]
fn a_submit_that_outlasts_the_drain_is_withdrawn() {
    let (context, (api, gate)) = (Context::new(), holding("POST configmaps"));
    let flags =
        "--concurrency 1 --drain-timeout 1ms -c spark.kubernetes.submission.requestTimeout=0";
    let mut server = Server::start(&context, &api, flags);
    let running = server.begin(&simple("1"));
    await_action(&api, "POST configmaps", 1);
    let waiting = server.begin(&simple("2"));
    server.await_metric("ferro_submits_waiting 1");
    server.process.signal(Signal::TERM);
    Answer::read(waiting).refuses(503, OVERLOADED, "stopping");
    Answer::read(running).refuses(503, OVERLOADED, "withdrawn");
    server.process.finish().exited(1).says("1 running and 1 waiting");
    assert!(api.actions().contains(&"DELETE configmaps".to_owned()));
    assert_eq!(api.objects(), [] as [Value; 0]);
    gate.open();
}

#[test]
fn a_caller_that_hangs_up_leaves_a_whole_driver() {
    let (context, (api, gate)) = (Context::new(), holding("POST pods"));
    let flags = "--drain-timeout 5m -c spark.kubernetes.submission.requestTimeout=0";
    let mut server = Server::start(&context, &api, flags);
    let attempt = server.begin(&simple("1"));
    await_action(&api, "POST pods", 1);
    drop(attempt);
    server.process.signal(Signal::TERM).shows("draining");
    gate.open();
    server.process.finish().succeeded();
    assert_one_whole_driver(&api);
}

#[test]
fn a_large_body_is_refused_however_it_is_sent() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "");
    let large = " ".repeat((2 << 20) + 1);
    let chunks = format!("{:x}\r\n{large}\r\n0\r\n\r\n", large.len());
    for stream in [
        server.open(&format!("{HEAD}Content-Length: 99000000000\r\n\r\n")),
        server.send(HEAD, &large),
        server.open(&format!("{HEAD}Transfer-Encoding: chunked\r\n\r\n{chunks}")),
    ] {
        Answer::read(stream).refuses(413, "BAD_REQUEST", "2 MiB");
    }
    let mut dense = simple("1");
    dense["driver_pod_template"]["spec"]["a"] = json!(vec![json!({"a": 0}); 40_000]);
    server.post(&dense).refuses(413, "BAD_REQUEST", "too many objects");
    let mut deep = simple("1");
    deep["driver_pod_template"]["spec"]["a"] = (0..120).fold(Value::Null, |it, _| json!({"a": it}));
    server.post(&deep).refuses(422, "INVALID_POD_TEMPLATE", "driver_pod_template");
    // The operator reads 1 MiB of an answer.
    let long = request("1", &format!("--{} local:///a.jar", "\u{1}".repeat(20_000)));
    assert!(server.post(&long).is(400).text.len() < 60_000);
}

#[test]
fn a_costly_redaction_pattern_is_refused() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "");
    let post = |id: &str, pattern: &str, bytes: usize| {
        let text = "a".repeat(bytes);
        let line = format!("-c 'spark.redaction.regex={pattern}' -c spark.a={text} local:///a.jar");
        server.post(&request(id, &line))
    };
    let long = "(?i)".repeat(300);
    for (pattern, bytes) in
        [("(a?){9000}b", 1), ("((a{999}){999}){999}", 1), (&long, 1), ("(a?){90}b", 900_000)]
    {
        post("1", pattern, bytes).refuses(400, "INVALID_SPARK_SUBMIT_ARGS", "too costly");
    }
    post("1", "(?i)secret|password|token|access[.]?key|pin", 200_000).is(201);
    post("2", "(?<!only)java", 1).is(201);
}

#[test]
fn slow_clients_are_let_go() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "--client-timeout 2s");
    let silent = [server.open(""), server.open(HEAD)];
    let slow = server.open(&format!("{HEAD}Content-Length: 100\r\n\r\n{{"));
    Answer::read(slow).refuses(408, "BAD_REQUEST", "too slowly");
    for mut stream in silent {
        assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
}
