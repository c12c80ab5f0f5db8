//! What a real API server will not do on demand.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::scripted::{Api, Reply, Request};
use super::{NO_WAIT, Running, eventually};
use crate::context::{Context, FERRO, Outcome, run};

const WRITES: [&str; 5] =
    ["POST configmaps", "POST pods", "POST services", "POST networkpolicies", "PATCH configmaps"];

fn submit(api: &Api, more: &str) -> Outcome {
    Context::new().run(&format!("submit {} {more} local:///a.jar", api.flags()))
}

#[test]
fn a_refusal_at_any_step_leaves_nothing() {
    for write in WRITES {
        let refusal = || Reply::Refuse(403, "Forbidden", "a webhook said no");
        let api = Api::start(move |_, request| (request.action() == write).then(refusal));
        let context = Context::new();
        context.write("a.txt", "");
        let upload =
            format!("-c spark.kubernetes.file.upload.path={}", context.path("up").display());
        let line = format!("submit {} {upload} --files a.txt local:///a.jar", api.flags());
        context.run(&line).exited(1).says("a webhook said no").lacks("may be left");
        assert!(api.objects().is_empty(), "{write}");
        assert_eq!(context.path("up").read_dir().unwrap().count(), 0, "{write}");
    }
}

#[test]
fn a_heap_in_the_java_options_is_refused_before_anything_is_created() {
    let api = Api::sound();
    submit(&api, &format!("{NO_WAIT} --driver-java-options -Xmx2g")).exited(1).says("Xmx");
    assert!(api.objects().is_empty());
}

#[test]
fn a_quota_is_read_beside_the_mounts_and_before_the_pod() {
    let meeting = Barrier::new(2);
    let api = Api::start(move |api, request| match &*request.action() {
        "POST configmaps" => {
            meeting.wait();
            None
        }
        "GET resourcequotas" => {
            meeting.wait();
            // Nothing shows that a pod is held back. One that is not arrives in this time.
            std::thread::sleep(Duration::from_millis(200));
            let used = api.objects().iter().filter(|object| object["kind"] == "Pod").count();
            let status = json!({"hard": {"pods": "3"}, "used": {"pods": used.to_string()}});
            Some(Reply::Json(json!({"items": [{"status": status}]})))
        }
        _ => None,
    });
    let outcome = submit(&api, &format!("{NO_WAIT} --num-executors 3")).succeeded();
    outcome.says("has room for 2 of the 3 executors");
}

#[test]
fn what_cannot_be_removed_is_named() {
    let api = Api::start(|_, request| {
        let refused = ["POST pods", "DELETE configmaps"].contains(&&*request.action());
        refused.then_some(Reply::Refuse(403, "Forbidden", "no"))
    });
    submit(&api, NO_WAIT)
        .exited(1)
        .says("may be left in the namespace default: ConfigMap spark-drv-");
}

#[test]
fn a_signal_during_creation_leaves_nothing() {
    let cases = [
        (WRITES[0], Signal::INT, true),
        (WRITES[1], Signal::TERM, true),
        (WRITES[1], Signal::INT, false),
    ];
    for (write, signal, answers) in cases {
        let barrier = Arc::new(Barrier::new(2));
        let held = barrier.clone();
        let api = Api::start(move |api, request| {
            let reply = api.behave(request);
            if request.action() == write {
                held.wait();
            }
            Some(reply)
        });
        let context = Context::new();
        let line = format!("submit {} local:///a.jar", api.flags());
        let mut ferro = Running::start(&mut context.ferro(&line));
        eventually(write, || api.actions().iter().any(|action| action == write).then_some(()));
        ferro.signal(signal);
        if answers {
            barrier.wait();
        }
        ferro.finish().exited(128 + signal.as_raw()).says("withdrawn");
        assert!(api.objects().is_empty(), "{write}");
    }
}

#[test]
fn lost_replies_make_one_driver() {
    for name in ["", "-c spark.kubernetes.driver.pod.name=fixed"] {
        let api = Api::start(|api, request| {
            let reply = api.behave(request);
            Some(if request.repeats == 0 { Reply::HangUp } else { reply })
        });
        submit(&api, &format!("{NO_WAIT} {name}")).succeeded();
        for kind in ["ConfigMap", "Service", "NetworkPolicy"] {
            let owner = &api.only(kind)["metadata"]["ownerReferences"][0];
            assert_eq!(owner["uid"], api.only("Pod")["metadata"]["uid"]);
        }
    }
}

#[test]
fn a_driver_whose_reply_is_lost_for_good_is_removed() {
    let api = Api::start(|api, request| match (&*request.action(), api.behave(request)) {
        ("POST pods", Reply::Json(_)) => Some(Reply::HangUp),
        ("GET pods", _) => Some(Reply::Refuse(403, "Forbidden", "no")),
        (_, reply) => Some(reply),
    });
    submit(&api, NO_WAIT).exited(1).says("a reply was lost");
    assert!(api.objects().is_empty());
}

#[test]
fn a_refusal_after_a_lost_reply_does_not_orphan_the_driver() {
    for may_look in [true, false] {
        let refusal = || Reply::Refuse(403, "Forbidden", "the server is starting");
        let api = Api::start(move |api, request| match (&*request.action(), request.repeats) {
            ("POST pods", 0) => {
                api.behave(request);
                Some(Reply::HangUp)
            }
            ("POST pods", _) => Some(refusal()),
            ("GET pods", _) if !may_look => Some(refusal()),
            _ => None,
        });
        submit(&api, NO_WAIT).exited(if may_look { 0 } else { 1 });
        assert_eq!(api.objects().len(), if may_look { 4 } else { 0 });
    }
}

#[test]
fn an_evicted_driver_fails_even_if_it_exits_with_0() {
    let api = Api::start(|api, request| {
        (request.action() == "GET pods").then(|| {
            let mut pod = api.ended(0);
            (pod["status"]["phase"], pod["status"]["reason"]) = (json!("Failed"), json!("Evicted"));
            Reply::Json(pod)
        })
    });
    submit(&api, "").exited(1).says("Evicted");
}

#[test]
fn an_outage_at_the_start_timeout_does_not_end_the_wait() {
    let api = Api::start(|api, request| match (&*request.action(), request.repeats) {
        ("GET pods", ..6) => Some(Reply::Refuse(503, "", "down")),
        ("GET pods", 6) => Some(Reply::Refuse(404, "", "a gateway has lost its server")),
        ("GET pods", _) => Some(Reply::Json(api.ended(7))),
        _ => None,
    });
    submit(&api, "-c spark.ferro.startTimeout=1s").exited(7);
}

#[test]
fn a_name_does_not_lead_to_a_later_job_in_a_pod_of_the_same_name() {
    let (context, api) = (Context::new(), Api::sound());
    let flags = format!("{} {NO_WAIT} -c spark.kubernetes.driver.pod.name=x", api.flags());
    context.run(&format!("submit {flags} --name first local:///a.jar")).succeeded();
    let id = api.only("Pod")["metadata"]["labels"]["spark-app-selector"].take();
    context.run("kill first").succeeded();
    // Someone else's submit, which is not on this record.
    Context::new().run(&format!("submit {flags} local:///a.jar")).succeeded();
    for word in ["first", "last", id.as_str().unwrap()] {
        context.run(&format!("kill {word}")).exited(1).says("name it as default:x");
    }
    api.only("Pod");
    context.run("kill default:x").succeeded();
}

#[test]
fn an_application_id_gets_the_present_state_though_the_servers_cache_lags() {
    let pod = |uid: &str, phase: &str| {
        let labels = json!({"spark-role": "driver"});
        let metadata = json!({"namespace": "default", "name": "d", "uid": uid, "labels": labels});
        json!({"metadata": metadata, "status": {"phase": phase}})
    };
    // The cache has an earlier state, or nothing yet, or an earlier pod of the same name.
    for cached in [vec![pod("new", "Running")], vec![], vec![pod("old", "Running")]] {
        let is_known = cached.iter().any(|pod| pod["metadata"]["uid"] == "new");
        let api = Api::start(move |_, request| {
            Some(Reply::Json(match request.path.ends_with("/d") {
                true => pod("new", "Succeeded"),
                _ if request.query.contains("resourceVersion=0") => json!({"items": cached}),
                _ => json!({"items": [pod("new", "Succeeded")]}),
            }))
        });
        let status = format!("status --master k8s://{} spark-{:032}", api.url, 0);
        Context::new().run(&status).succeeded().prints("succeeded");
        let is_scan = |it: &Request| it.query.contains("label") && !it.query.contains("Version=0");
        assert_eq!(api.requests().iter().any(is_scan), !is_known);
    }
}

#[test]
fn a_log_out_of_reach_is_named_and_costs_no_other() {
    let api = Api::start(|_, request| {
        let pod = |name: &str, role: &str| {
            let labels = json!({"spark-role": role, "spark-app-selector": "a"});
            let status = json!({"name": "", "state": {"terminated": {}}});
            json!({
                "metadata": {"namespace": "default", "name": name, "labels": labels},
                "status": {"containerStatuses": [status]},
            })
        };
        Some(match (request.path.split("/pods").nth(1)?, request.repeats) {
            ("", _) => Reply::Json(json!({"items": [pod("a", "executor"), pod("b", "executor")]})),
            ("/d", _) => Reply::Json(pod("d", "driver")),
            ("/d/log", 0) => Reply::Refuse(500, "", "the node is silent"),
            ("/a/log", _) => Reply::Refuse(400, "BadRequest", "the container is lost"),
            _ => Reply::Lines(vec![json!(1)]),
        })
    });
    let logs = Context::new().run(&format!("logs -f --executors --master k8s://{} d", api.url));
    let logs = logs.succeeded().says("the node is silent").says("the container is lost");
    assert_eq!(logs.stdout, "[driver] 1\n[executor b] 1\n");
}

#[test]
fn a_followed_log_ends_with_its_container_though_the_pod_lingers() {
    for (code, reason) in [(404, "NotFound"), (400, "BadRequest")] {
        let api = Api::start(move |_, request| {
            let pod = json!({
                "metadata": {"namespace": "default", "name": "d", "labels": {"spark-role": "driver"}},
                "status": {"containerStatuses": [{"name": "", "state": {"running": {}}}]},
            });
            Some(match (request.path.split("/pods").nth(1)?, request.repeats) {
                ("/d", _) => Reply::Json(pod),
                (_, 0) => Reply::Lines(vec![json!(1)]),
                _ => Reply::Refuse(code, reason, "the container is gone"),
            })
        });
        let logs = Context::new().run(&format!("logs -f --master k8s://{} d", api.url));
        assert_eq!(logs.succeeded().stdout, "1\n");
    }
}

#[test]
fn a_pod_that_outstays_its_deletion_is_named() {
    let api = Api::start(|api, request| {
        (request.action() == "WATCH pods").then(|| {
            let mut stuck = api.only("Pod");
            stuck["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
            let changes = [("MODIFIED", &stuck), ("DELETED", &stuck)];
            Reply::Lines(changes.map(|(kind, pod)| json!({"type": kind, "object": pod})).into())
        })
    });
    submit(&api, "").exited(1).says("was deleted, but has not stopped").says("was killed");
}

#[test]
fn a_busy_server_is_given_time() {
    let api = Api::start(|_, request| match (&*request.action(), request.repeats) {
        ("POST pods", 0) => Some(Reply::Refuse(429, "TooManyRequests", "later")),
        ("POST services", 0) => {
            Some(Reply::Refuse(409, "Conflict", "Operation cannot be fulfilled on resourcequotas"))
        }
        _ => None,
    });
    submit(&api, NO_WAIT).succeeded();
    api.only("Service");
    let posts: Vec<_> =
        api.requests().into_iter().filter(|it| it.action() == "POST pods").collect();
    assert!(posts[1].time - posts[0].time >= Duration::from_secs(1));
}

#[test]
fn a_review_that_fails_blocks_nothing() {
    for code in [403, 500] {
        let refusal = move || Reply::Refuse(code, "", "no");
        let api = Api::start(move |_, request| request.path.ends_with("reviews").then(refusal));
        submit(&api, NO_WAIT).succeeded().lacks("warning");
        api.only("Pod");
    }
}

#[test]
fn a_server_out_of_reach_is_named_and_nothing_is_said_to_be_left() {
    let flags =
        "--master k8s://127.0.0.1:1 --deploy-mode cluster -c spark.kubernetes.container.image=i";
    let context = Context::new();
    let outcome = context.run(&format!("submit {flags} local:///a.py")).exited(1);
    outcome.says("cannot connect").says("https://127.0.0.1:1").lacks("may be left");
    context.run(&format!("explain {flags} local:///a.py")).succeeded().prints("[cluster]");
}

#[test]
fn the_result_outlives_expired_and_dropped_watches() {
    let api = Api::start(|api, request| {
        let change =
            |kind: &str, object| Reply::Lines(vec![json!({"type": kind, "object": object})]);
        let mark = json!({"metadata": {"resourceVersion": "77"}, "spec": {"containers": null}});
        Some(match (&*request.action(), request.repeats) {
            ("WATCH pods", 0) => Reply::Refuse(410, "Expired", "too old"),
            ("WATCH pods", 1) => change("ERROR", json!({"kind": "Status", "code": 410})),
            ("WATCH pods", 2) => change("BOOKMARK", mark),
            ("WATCH pods", _) => Reply::HangUp,
            ("GET pods", 1) => Reply::Refuse(404, "", "a gateway has lost its server"),
            ("GET pods", 3) => Reply::Json(api.ended(7)),
            _ => return None,
        })
    });
    submit(&api, "").exited(7).says("exit code: 7").says("lost sight of the driver");
    assert!(api.requests().iter().any(|request| request.query.contains("resourceVersion=77")));
}

#[test]
fn a_driver_that_vanishes_unseen_is_a_failure() {
    let gone = || Reply::Refuse(404, "NotFound", "not found");
    let api = Api::start(move |_, request| (request.action() == "GET pods").then(gone));
    submit(&api, "").exited(1).says("its pod was deleted").lacks("exit code: 0");
}

#[test]
fn a_terminal_gets_one_live_line_in_place_of_stocks() {
    let api = Api::start(|api, it| (it.action() == "GET pods").then(|| Reply::Json(api.ended(0))));
    let line = format!("{FERRO} submit {} local:///a.jar", api.flags());
    let context = Context::new();
    let mut script = context.command("script");
    let outcome = run(script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm")).succeeded();
    outcome.prints("-driver: pending").prints("-driver succeeded").lacks("State changed");
}

#[test]
fn a_list_takes_every_page() {
    let api = Api::start(|_, request| {
        let pod =
            json!({"metadata": {"namespace": "default", "name": format!("p{}", request.repeats)}});
        let next = (!request.query.contains("continue=a%2Bb")).then_some("a+b");
        Some(Reply::Json(json!({"metadata": {"continue": next}, "items": [pod]})))
    });
    let listed = Context::new().run(&format!("list --master k8s://{}", api.url));
    listed.succeeded().prints("default:p0").prints("default:p1");
}
