//! What a real master does not do on demand, and what is settled without one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::context::{Context, SPARK_3, run};
use crate::kubernetes::Running;

const SUBMIT: &str = "submit --deploy-mode cluster -c spark.master.rest.enabled=true --class A";

/// A REST server whose `answer` gets the last part of each path. `None` hangs up.
struct Server {
    address: String,
    bodies: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn new(answer: fn(&str) -> Option<(u16, Value)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), bodies: Arc::default() };
        let bodies = server.bodies.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let lines = reader.by_ref().lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let length =
                    head.iter().find_map(|at| at.strip_prefix("content-length: ")?.parse().ok());
                let mut body = String::new();
                reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
                bodies.lock().unwrap().extend((!body.is_empty()).then_some(body));
                let Some(path) = head.first().and_then(|at| at.split(' ').nth(1)) else { continue };
                if let Some((status, json)) = answer(path.rsplit('/').next().unwrap()) {
                    write!(&stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{json}")
                        .unwrap();
                }
            }
        });
        server
    }

    fn submits(&self) -> Vec<String> {
        self.bodies.lock().unwrap().clone()
    }
}

fn status(state: &str, message: &str) -> Option<(u16, Value)> {
    let reply = json!({ "action": "A", "success": true, "submissionId": "driver-1-0",
        "driverState": state, "message": message, "serverSparkVersion": SPARK_3 });
    Some((200, reply))
}

#[test]
fn a_submit_whose_answer_is_lost_is_not_sent_again() {
    let hangs_up = |path: &str| if path == "create" { None } else { status("RUNNING", "") };
    let fails =
        |path: &str| if path == "create" { Some((502, json!(""))) } else { status("RUNNING", "") };
    let garbles =
        |path: &str| if path == "create" { Some((200, json!(""))) } else { status("RUNNING", "") };
    let omits_the_id = |path: &str| match path {
        "create" => Some((200, json!({ "action": "A", "success": true }))),
        _ => status("RUNNING", ""),
    };
    for answer in [hangs_up, fails, garbles, omits_the_id] {
        let [a, b] = [Server::new(answer), Server::new(answer)];
        let line = format!("{SUBMIT} --master spark://{},{} /a.jar", a.address, b.address);
        Context::new().run(&line).exited(1).says("not known whether the job was submitted");
        assert_eq!(a.submits().len() + b.submits().len(), 1);
    }
}

#[test]
fn a_driver_that_outruns_its_kill_is_not_called_withdrawn() {
    static HELD: Barrier = Barrier::new(2);
    let server = Server::new(|path| {
        if path == "create" {
            HELD.wait();
            HELD.wait();
        }
        status("FINISHED", "")
    });
    let context = Context::new();
    let line = format!("{SUBMIT} --master spark://{} /a.jar", server.address);
    let mut ferro = Running::start(&mut context.ferro(&line));
    HELD.wait();
    ferro.signal(Signal::TERM);
    // Nothing shows that the signal was heard. If the answer is first, there is no kill.
    thread::sleep(Duration::from_millis(300));
    HELD.wait();
    ferro.finish().says("submitted as driver-1-0").lacks("withdrawn");
}

#[test]
fn a_wait_outlasts_a_busy_gateway() {
    static POLLS: AtomicUsize = AtomicUsize::new(0);
    let server = Server::new(|_| match POLLS.fetch_add(1, Ordering::Relaxed) {
        0 => status("RUNNING", ""),
        1..4 => Some((429, json!(""))),
        _ => status("FINISHED", ""),
    });
    Context::new().run(&format!("wait --master spark://{} driver-1-0", server.address)).succeeded();
}

#[test]
fn a_wait_that_loses_the_master_says_that_the_driver_may_live() {
    let server = Server::new(|path| match path {
        "driver-1-0" => Some((503, json!(""))),
        _ => status("RUNNING", ""),
    });
    let waits = "-c spark.standalone.submit.waitAppCompletion=true";
    let short = "-c spark.ferro.standalone.leaderTimeout=0s";
    let line = format!("{SUBMIT} {waits} {short} --master spark://{} /a.jar", server.address);
    Context::new().run(&line).exited(1).says("driver-1-0 may still be running");
}

#[test]
fn a_password_in_the_masters_message_is_not_printed() {
    let server = Server::new(|_| status("ERROR", "cannot run java -Ddb.password=hunter2"));
    for command in ["wait", "submit --status"] {
        let line = format!("{command} driver-1-0 --master spark://{}", server.address);
        Context::new().run(&line).says("-Ddb.password=***").lacks("hunter2");
    }
}

#[test]
fn a_refused_submit_exits_with_the_masters_reason() {
    let server = Server::new(|path| match path {
        "create" => {
            Some((400, json!({ "action": "ErrorResponse", "message": "Malformed\n\tat a" })))
        }
        _ => status("RUNNING", ""),
    });
    let outcome =
        Context::new().run(&format!("{SUBMIT} --master spark://{} /a.jar", server.address));
    outcome.exited(1).says("Malformed").lacks("\tat ");
}

#[test]
fn a_local_jar_draws_a_warning_after_the_id_and_text_survives_any_locale_and_proxy() {
    let (context, server) = (Context::new(), Server::new(|_| status("RUNNING", "")));
    context.write("driver-2.jar", "");
    let mut submit =
        context.ferro(&format!("{SUBMIT} --master spark://{} driver-2.jar é😀", server.address));
    let outcome = run(submit.env("http_proxy", "http://127.0.0.1:1")).succeeded();
    assert_eq!(super::lab::driver_id(&outcome), "driver-1-0");
    outcome.says("every worker must see").says("/driver-2.jar");
    assert!(server.submits()[0].contains(r#"["\u00e9\ud83d\ude00"]"#));
    let remote = format!("{SUBMIT} --master spark://{} hdfs:///a.jar", server.address);
    context.run(&remote).succeeded().lacks("warning");
}

#[test]
fn without_its_log_a_failure_on_spark_3_still_names_the_option() {
    let server = Server::new(|_| status("FAILED", ""));
    let outcome =
        Context::on(SPARK_3).run(&format!("{SUBMIT} --master spark://{} /a.jar", server.address));
    outcome.exited(1).says("--add-opens=java.base/sun.nio.ch=ALL-UNNAMED");
}

#[test]
fn a_failed_task_on_mesos_fails_the_wait() {
    let server = Server::new(|_| status("FINISHED", "state: TASK_FAILED\nmessage: \"exited 7\""));
    let outcome =
        Context::new().run(&format!("wait --master mesos://{} driver-1-0", server.address));
    outcome.exited(1).says("exited 7");
}

#[test]
fn a_lone_standby_or_a_dead_master_fails_at_once() {
    let standby = Server::new(|_| {
        Some((200, json!({ "action": "A", "message": "Current state is not alive: STANDBY. Can" })))
    });
    let submit =
        |master: &str| Context::new().run(&format!("{SUBMIT} --master spark://{master} /a.jar"));
    submit(&standby.address).exited(1).says("it is STANDBY").says("name every master");
    submit("127.0.0.1:1").exited(1).says("127.0.0.1:1: Connection refused");
    let short =
        format!("127.0.0.1:1,{} -c spark.ferro.standalone.leaderTimeout=1s", standby.address);
    submit(&short).exited(1).says("leaderTimeout");
    assert!(standby.submits().is_empty());
}

#[test]
fn a_submit_that_reaches_no_master_still_warns() {
    let options = "--master spark://127.0.0.1:1 -c spark.executor.memroy=1g";
    let run = Context::new().run(&format!("{SUBMIT} {options} /a.jar"));
    run.exited(1).says("[unknown-key]").says("Connection refused");
}

#[test]
fn an_rpc_answer_that_is_too_large_or_not_sparks_is_refused() {
    let frame = |length: u64, body: &[u8]| {
        [&length.to_be_bytes()[..], &[4], &1u64.to_be_bytes(), &[0; 4], body].concat()
    };
    let nested = [&b"\xac\xed\x00\x05"[..], &[0x73; 9000]].concat();
    for (answer, fault) in [
        (frame(1 << 40, b""), "over 64 MiB"),
        (frame(21 + nested.len() as u64, &nested), "nests too deeply"),
        (b"SSH-2.0-Example a long greeting\r\n".to_vec(), "not Spark's RPC"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let master = format!("--master spark://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            stream.write_all(&answer).and_then(|()| stream.read_to_end(&mut Vec::new()))
        });
        let line = format!("submit --deploy-mode cluster {master} --class A /a.jar");
        Context::new().run(&line).exited(1).says(fault);
    }
}

#[test]
fn explain_names_the_protocol_and_what_is_withheld() {
    let context = Context::new();
    let line = "explain --master spark://127.0.0.1:1 --deploy-mode cluster --class A";
    let outcome = run(context.ferro(&format!("{line} /a.jar")).env("DB_PASSWORD", "hunter2"));
    outcome.succeeded().prints("RPC").prints("DB_PASSWORD").prints("--add-opens").lacks("hunter2");
    let outcome = context.run(&format!("{line} -c spark.authenticate=true /a.jar"));
    outcome.exited(1).says("needs Spark's own spark-submit, because spark.authenticate");
    context.run(&format!("{line} a.py")).exited(1).says("use --deploy-mode client");
}
