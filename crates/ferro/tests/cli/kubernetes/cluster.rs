//! Checks, waiting and managing on a real cluster. The drivers are shell scripts, which start fast.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::lab::{FLAGS, Lab};
use super::{NO_WAIT, eventually};
use crate::callers;
use crate::context::{FERRO, run};

#[test]
#[ignore = "needs root, to start a Kubernetes cluster"]
fn a_real_cluster_is_checked_watched_and_managed() {
    let lab = Lab::up();
    missing_things_are_named_and_nothing_is_left(&lab);
    the_roles_that_ferro_prints_are_enough(&lab);
    plugins_impersonation_and_proxy_variables_work_over_tls(&lab);
    quotas_are_foreseen(&lab);
    a_driver_that_cannot_start_says_why(&lab);
    the_driver_decides_and_not_its_sidecar(&lab);
    a_pod_submits_with_its_own_account(&lab);
    a_job_is_left_found_and_killed(&lab);
    lab.assert_no_failed_mount();
    callers::kubernetes::airflow_follows_its_jobs(&lab);
    callers::kubernetes::a_launcher_hears_of_each_state(&lab);
    waiting_outlives_the_api_server(&lab);
    crate::faults::campaign(&lab.context, "kubernetes");
}

/// The arguments for a driver that runs `script`, beside a sidecar that never ends.
pub fn shell_job(lab: &Lab, name: &str, script: &str, more: &str) -> String {
    let driver = json!({"name": "main", "command": ["/usr/bin/bash", "-c", script]});
    let containers = json!([driver, {"name": "proxy", "image": "localhost/pause:1"}]);
    let template = json!({"spec": {"containers": containers, "terminationGracePeriodSeconds": 1}});
    lab.context.write(&format!("{name}.json"), template.to_string());
    format!(
        "{FLAGS} --name {name} -c spark.kubernetes.container.image=localhost/pause:1 \
         -c spark.kubernetes.driver.podTemplateFile={name}.json {more} --class Job local:///a.jar"
    )
}

fn objects(lab: &Lab) -> usize {
    lab.get("pods,services,configmaps,secrets,networkpolicies -n default").len()
}

fn missing_things_are_named_and_nothing_is_left(lab: &Lab) {
    let before = objects(lab);
    for (setting, says) in [
        ("namespace=nowhere", "the namespace nowhere does not exist"),
        ("authenticate.driver.serviceAccountName=nobody", r#"serviceaccount "nobody" not found"#),
    ] {
        let job = shell_job(lab, "missing", "", &format!("-c spark.kubernetes.{setting}"));
        lab.ferro(&format!("explain {job}")).exited(1).prints(says);
        lab.ferro(&format!("submit {job}")).exited(1).says(says).says("(from --conf)");
    }
    let job =
        shell_job(lab, "stranger", "", "-c spark.kubernetes.authenticate.submission.oauthToken=x");
    lab.ferro(&format!("submit {job}")).exited(1).says("code=401").says("signing in with spark.");
    assert_eq!(objects(lab), before);
}

fn the_roles_that_ferro_prints_are_enough(lab: &Lab) {
    let apply_hint = |text: &str| {
        let last = text.rfind("subjects: [").unwrap();
        lab.apply(
            &text[text.find("apiVersion: rbac").unwrap()..last + text[last..].find('\n').unwrap()],
        );
    };
    lab.kubectl("create serviceaccount ci");
    lab.context.write("token", lab.kubectl("create token ci").stdout);
    let as_ci =
        "-c spark.kubernetes.authenticate.submission.oauthTokenFile=token -c spark.a.password=x";
    let job = format!("submit {}", shell_job(lab, "by-ci", "", as_ci));
    let refusal =
        lab.ferro(&job).exited(1).says("system:serviceaccount:default:ci is forbidden to");
    let refusal =
        refusal.says("create, patch secrets").says("networkpolicies").says("secretsInConfigMap");
    apply_hint(&refusal.stderr);
    lab.await_right("default:ci", "create secrets");
    lab.ferro(&job).succeeded().says("exit code: 0");

    let account = "-c spark.kubernetes.authenticate.driver.serviceAccountName=default";
    let job =
        format!("submit {}", shell_job(lab, "powerless", "", &format!("{NO_WAIT} {account}")));
    apply_hint(&lab.ferro(&job).succeeded().says("`default` may not start executors").stderr);
    lab.await_right("default:default", "create pods");
    lab.ferro(&job).succeeded().lacks("warning");
}

fn plugins_impersonation_and_proxy_variables_work_over_tls(lab: &Lab) {
    let key = |name: &str| fs::read_to_string(lab.path("pki").join(name)).unwrap();
    let status =
        json!({"clientCertificateData": key("admin.crt"), "clientKeyData": key("admin.key")});
    lab.context.write("credential", json!({"status": status}).to_string());
    let user = json!({"as": "ana", "exec": {"command": "cat", "args": ["credential"]}});
    // The lab's own address, as loopback is never proxied.
    let cluster =
        json!({"server": "https://10.244.0.1:6443", "certificate-authority": "lab/pki/ca.crt"});
    let kubeconfig = json!({
        "users": [{"name": "u", "user": user}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    });
    lab.context.write("other.json", kubeconfig.to_string());
    let variables = "FERRO_CACHE_DIR=empty KUBECONFIG=other.json HTTPS_PROXY=http://127.0.0.1:1";
    let list =
        |more: &str| run(&mut lab.command(&format!("{variables} {more} {FERRO} list"))).exited(1);
    list("").says("cannot connect");
    list("NO_PROXY=10.244.0.0/24").says(r#"User "ana" cannot list"#);
}

fn quotas_are_foreseen(lab: &Lab) {
    lab.kubectl("create namespace tight");
    lab.kubectl("-n tight create serviceaccount spark");
    lab.kubectl("-n tight create quota small --hard=requests.memory=3Gi");
    // Admission goes by a cache too. Once that has the quota, it refuses a pod that names no size.
    let probe = r#"kubectl -n tight run a --image a --dry-run=server
        --overrides '{"spec": {"serviceAccountName": "spark"}}'"#;
    let is_refused = || run(&mut lab.command(probe)).stderr.contains("must specify");
    eventually("the quota", || is_refused().then_some(()));
    eventually("its use", || lab.get("quota -n tight")[0]["status"].get("used").cloned());
    let submit = |more: &str| {
        let more = format!("{NO_WAIT} -c spark.kubernetes.namespace=tight {more}");
        lab.ferro(&format!(
            "submit {}",
            shell_job(lab, "quota", "", &more).replace("quota.json", "bare.json")
        ))
    };
    lab.context.write("bare.json", r#"{"spec": {"containers": [{"command": ["/usr/bin/true"]}]}}"#);
    submit("--driver-memory 4g").exited(1).says("exceeded quota: small").says("describe quota");
    submit("--num-executors 3").succeeded().says("has room for 1 of the 3 executors");
}

fn a_driver_that_cannot_start_says_why(lab: &Lab) {
    let start =
        |name: &str, more: &str| lab.start(&format!("submit {}", shell_job(lab, name, "", more)));
    // The node's network has no way out, and nothing listens on its port 1.
    let mut image = start("no-image", "-c spark.kubernetes.driver.container.image=127.0.0.1:1/x:1");
    let mut secret = start(
        "no-secret",
        "-c spark.kubernetes.driver.secrets.absent=/a -c spark.kubernetes.driver.pod.name=x",
    );
    let mut node =
        start("no-node", "-c spark.kubernetes.node.selector.a=b -c spark.ferro.startTimeout=3s");
    image.shows("the driver is not starting: ErrImagePull");
    secret.shows(r#"secrets "absent" not found"#);
    node.finish().exited(1).says("not starting: Unschedulable").says("so it was deleted");
    lab.await_count("pods -l spark-app-name=no-node", 0);

    let clash = start("clash", "-c spark.kubernetes.driver.pod.name=x").finish();
    clash.exited(1).says("code=409").says("choose another name");
    lab.ferro("status x").succeeded().prints("no-secret").prints("pending").prints("absent");
    lab.ferro("submit --master k8s://127.0.0.1:6443 --kill 'default:no-im*'").succeeded();
    image.finish().exited(1).says("was killed");
}

fn the_driver_decides_and_not_its_sidecar(lab: &Lab) {
    let outcome =
        lab.ferro(&format!("submit {}", shell_job(lab, "seven", "echo a; echo b; exit 7", "")));
    let outcome = outcome.exited(7).says("Container final statuses:").says("phase: Running");
    assert!(outcome.stderr.rsplit("exit code: ").next().unwrap().starts_with("7\n"));
    lab.ferro("wait seven").exited(7);
    assert_eq!(lab.ferro("logs last").succeeded().stdout, "a\nb\n");
    assert_eq!(lab.ferro("logs --tail 1 last").succeeded().stdout, "b\n");
    lab.ferro("list").succeeded().prints("failed (7)").lacks("tight:");
    lab.ferro("list --all").succeeded().prints("tight:quota-");
}

fn a_pod_submits_with_its_own_account(lab: &Lab) {
    let share = lab.path("share");
    fs::copy(FERRO, share.join("ferro")).unwrap();
    let script = format!("{}/ferro list", share.display());
    lab.ferro(&format!("submit {}", shell_job(lab, "inside", &script, ""))).succeeded();
    lab.ferro("logs inside").succeeded().prints("default:seven-");
}

fn a_job_is_left_found_and_killed(lab: &Lab) {
    let before = objects(lab);
    let job = shell_job(lab, "long", "trap 'exit 0' TERM; echo up; /usr/bin/sleep 600 & wait", "");
    let mut submit = lab.start(&format!("submit {job}"));
    let left = submit.shows("phase: Running").signal(Signal::INT).finish().exited(130);
    let status = lab.ferro("status --json long").succeeded().json();
    let id = status["id"].as_str().unwrap();
    assert_eq!(status["state"], "running");
    left.says(&format!("ferro wait {id}")).says(&format!("ferro kill {id}"));

    let stock = |words: &str| lab.ferro(&format!("submit --master k8s://127.0.0.1:6443 {words}"));
    stock("--status 'default:lo*'")
        .succeeded()
        .says("Application status (driver)")
        .says("phase: Running");
    stock("--status default:none").exited(1).says("Application not found.");
    // Without the record of submits, the application's id leads to it.
    let app_id = status["details"]["application id"].as_str().unwrap();
    let mut fresh = lab.command(&format!("FERRO_CACHE_DIR=empty {FERRO} status {app_id}"));
    run(&mut fresh).succeeded().prints(id);

    let (mut wait, mut logs) = (lab.start(&format!("wait {id}")), lab.start("logs -f long"));
    wait.shows("phase: Running");
    logs.shows("up\n");
    lab.ferro("kill long").succeeded();
    wait.finish().exited(1).says("was killed");
    logs.finish().succeeded();
    eventually("its objects to go", || (objects(lab) <= before).then_some(()));
}

fn waiting_outlives_the_api_server(lab: &Lab) {
    let go = lab.path("share/go");
    let script = format!(
        "echo a; until [ -e {} ]; do /usr/bin/sleep .2; done; echo b; exit 3",
        go.display()
    );
    let mut submit = lab.start(&format!("submit {}", shell_job(lab, "patient", &script, "")));
    submit.shows("phase: Running");
    let mut logs = lab.start("logs -f patient");
    logs.shows("a\n");
    lab.control(&["restart-api"]).succeeded();
    fs::write(go, "").unwrap();
    submit.finish().exited(3).says("exit code: 3");
    assert_eq!(logs.finish().succeeded().stdout, "a\nb\n");
}
