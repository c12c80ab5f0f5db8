//! Signals, stalls and leftovers. `faults/README.md` describes the campaign on real clusters.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::context::{Context, FERRO, project, run};
use crate::kubernetes::scripted::{Api, Reply};
use crate::kubernetes::{NO_WAIT, Running, eventually};

/// The quick campaign and the search for secrets, on the lab that is up in the context's `lab`.
pub fn campaign(context: &Context, manager: &str) {
    let lab = if manager == "kubernetes" { "kube" } else { manager };
    for (script, options) in [("campaign", &["--quick", "--runs", "30"][..]), ("sweep", &[])] {
        let mut command = context.command(project(&format!("lab/{lab}")));
        command.env(format!("{}_LAB_STATE", lab.to_uppercase()), context.path("lab"));
        command.args(["exec", "python3"]).arg(project(&format!("faults/{script}.py")));
        print!("{}", run(command.args([manager, FERRO]).args(options)).succeeded().stdout);
    }
}

/// An API server that holds the pod's creation between two waits on the barrier.
fn holding_the_pod() -> (Arc<Api>, Arc<Barrier>) {
    let barrier = Arc::new(Barrier::new(2));
    let held = barrier.clone();
    let api = Api::start(move |_, request| {
        if request.action() == "POST pods" && request.repeats == 0 {
            held.wait();
            held.wait();
        }
        (request.method == "GET" && request.query.contains("labelSelector"))
            .then(|| Reply::Json(json!({"items": []})))
    });
    (api, barrier)
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    for (name, signal) in [("HUP", Signal::HUP), ("INT", Signal::INT)] {
        let (context, (api, barrier)) = (Context::new(), holding_the_pod());
        let line = format!("trap '' {name}; exec {FERRO} submit {} local:///a.jar", api.flags());
        let mut ferro = Running::start(context.command("sh").args(["-c", &line]));
        barrier.wait();
        ferro.signal(signal);
        barrier.wait();
        ferro.shows("pod name:").signal(Signal::TERM).finish().exited(143).says("the job goes on");
    }
}

#[test]
fn uploads_are_pruned_once_their_submit_is_dead_and_not_before() {
    let (context, (api, barrier)) = (Context::new(), holding_the_pod());
    context.write("a.txt", "");
    let files = format!(
        "--files a.txt -c spark.kubernetes.file.upload.path={} {NO_WAIT} local:///a.jar",
        context.path("up").display()
    );
    let after_prune = || {
        let line = format!("cache prune --master k8s://{} --older-than 0s", api.url);
        context.run(&line).succeeded().lacks("warning");
        context.path("up").read_dir().unwrap().count()
    };
    let submit = format!("submit {} {files}", api.flags());
    let mut ferro = Running::start(&mut context.ferro(&submit));
    barrier.wait();
    assert_eq!(after_prune(), 1);
    ferro.signal(Signal::KILL).finish();
    assert_eq!(after_prune(), 0);
    context.run(&submit).succeeded();
    assert_eq!(after_prune(), 1, "those of a submit that went through stay");
}

#[test]
fn pruning_spares_a_claim_that_a_later_job_may_have_used() {
    let claim = |name: &str, phase: &str| {
        let (labels, long_ago) = (json!({"ferro/awaits-driver": "a"}), "2020-01-01T00:00:00Z");
        let metadata = json!({"name": name, "labels": labels, "creationTimestamp": long_ago});
        json!({"metadata": metadata, "status": {"phase": phase}})
    };
    let api = Api::start(move |_, request| {
        let items: Value = match &*request.action() {
            "GET persistentvolumeclaims" => {
                json!([
                    claim("bound", "Bound"),
                    claim("named", "Pending"),
                    claim("idle", "Pending")
                ])
            }
            "GET pods" if !request.query.contains("labelSelector") => {
                json!([{"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "named"}}]}}])
            }
            "GET secrets" => return Some(Reply::Refuse(403, "Forbidden", "no")),
            _ => json!([]),
        };
        Some(Reply::Json(json!({"items": items})))
    });
    let outcome = Context::new().run(&format!("cache prune --master k8s://{}", api.url));
    outcome.succeeded().says("left out secrets").says("left PersistentVolumeClaim bound");
    let deletions = api.requests().into_iter().filter(|request| request.method == "DELETE");
    let names = Vec::from_iter(deletions.map(|it| it.path.rsplit('/').next().unwrap().to_owned()));
    assert_eq!(names, ["idle"]);
}

#[test]
fn pruning_removes_a_driver_without_its_service_unless_it_has_started() {
    let driver = |name: &str, phase: &str| {
        let labels = json!({"spark-role": "driver", "ferro/service": name});
        let metadata = json!({"name": name, "namespace": "default", "labels": labels,
            "creationTimestamp": "2020-01-01T00:00:00Z"});
        let status = json!({"name": "", "state": {phase: {}}});
        json!({"metadata": metadata, "status": {"containerStatuses": [status]}})
    };
    let api = Api::start(move |_, request| match &*request.action() {
        "GET pods" => {
            let pods = [("whole", "waiting"), ("cut", "waiting"), ("busy", "running")];
            Some(Reply::Json(json!({"items": pods.map(|(name, phase)| driver(name, phase))})))
        }
        "GET services" if !request.path.ends_with("/whole") => None,
        _ => Some(Reply::Json(json!({}))),
    });
    let outcome = Context::new().run(&format!("cache prune --master k8s://{}", api.url));
    outcome.succeeded().says("removed the driver default:cut").says("`ferro kill default:busy`");
    assert_eq!(api.actions().iter().filter(|action| action.starts_with("DELETE")).count(), 1);
}

#[test]
fn a_request_that_a_signal_cuts_off_is_named_with_the_way_to_undo_it() {
    let (context, (api, barrier)) = (Context::new(), holding_the_pod());
    let line = format!("submit {} local:///a.jar", api.flags());
    let mut ferro = Running::start(&mut context.ferro(&line));
    barrier.wait();
    let outcome = ferro.signal(Signal::TERM).finish().exited(143).says("may yet be carried out");
    outcome.says(&format!("`ferro cache prune --master k8s://{} -n default`", api.url));
    barrier.wait();
    let pod = eventually("the late pod", || api.objects().pop().filter(|it| it["kind"] == "Pod"));
    assert!(pod["metadata"]["labels"]["ferro/service"].is_string());
}

/// Answers each connection with `head`, and then with a byte at a time for as long as it is open.
fn dripping(head: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let master = format!("--master spark://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(&head));
            while stream.write_all(b" ").is_ok() {
                thread::sleep(Duration::from_millis(20));
            }
        }
    });
    master
}

#[test]
fn a_masters_answer_that_drips_has_a_deadline() {
    let rpc = [&(1u64 << 20).to_be_bytes()[..], &[4], &1u64.to_be_bytes(), &[0; 4]].concat();
    let rest = b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n".to_vec();
    for (head, is_rest) in [(rpc, false), (rest, true)] {
        let options =
            format!("-c spark.rpc.askTimeout=300ms -c spark.master.rest.enabled={is_rest}");
        let line =
            format!("submit --deploy-mode cluster {} {options} --class A /a.jar", dripping(head));
        let outcome = Running::start(&mut Context::new().ferro(&line)).finish();
        outcome.exited(1).says("cannot reach a leading master");
    }
}

#[test]
fn a_standalone_upload_that_is_cut_off_is_removed_or_pruned() {
    // Any JSON will do for the status that the submit asks for first.
    let master = Api::start(|_, _| Some(Reply::Json(json!({"action": "A"}))));
    let context = Context::new();
    File::create(context.path("large")).unwrap().set_len(16 << 30).unwrap();
    let line = format!(
        "submit --deploy-mode cluster --master {} -c spark.master.rest.enabled=true \
         -c spark.ferro.standalone.uploadPath={} --files large --class A /a.jar",
        master.url.replace("http:", "spark:"),
        context.path("up").display()
    );
    let uploads = || context.path("up").read_dir().into_iter().flatten().flatten();
    let interrupt = |signal| {
        let mut ferro = Running::start(&mut context.ferro(&line));
        eventually("the copy", || uploads().find(|it| it.path().join("large").exists()));
        ferro.signal(signal).finish()
    };
    interrupt(Signal::TERM).exited(143).says("withdrawn");
    assert_eq!(uploads().count(), 0);
    interrupt(Signal::KILL);
    context.run("cache prune --older-than 0s").succeeded().says("removed the uploads");
    assert_eq!(uploads().count(), 0);
}
