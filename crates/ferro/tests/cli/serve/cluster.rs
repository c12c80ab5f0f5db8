//! `deploy/serve.yaml` on the real API server, and a real job.

use std::thread;

use serde_json::{Value, json};

use super::{Answer, SUBMIT, Server, claim, make_certificates, of_operator};
use crate::context::{Context, FERRO, SPARK_4, project, run};
use crate::kubernetes::lab::{FLAGS, Lab};

const API: &str = "https://127.0.0.1:6443";

/// The manifest's server, as its service account and with no other credential.
struct Replica<'a> {
    lab: &'a Lab,
    server: Server,
}

fn deploy(lab: &Lab) {
    let manifest = project("deploy/serve.yaml");
    lab.kubectl(&format!("apply --warnings-as-errors -f {}", manifest.display()));
    lab.context.write("ferro-token", lab.kubectl("create token -n ferro ferro").stdout);
    make_certificates(&lab.context, "tls");
    for ending in ["crt", "key"] {
        let path = |name| lab.context.path(&format!("tls/{name}.{ending}"));
        std::fs::rename(path("server"), path("tls")).unwrap();
    }
}

impl<'a> Replica<'a> {
    fn start(lab: &'a Lab) -> Self {
        let pod = &lab.get("deployments -n ferro")[0]["spec"]["template"]["spec"];
        let arguments = pod["containers"][0]["args"].as_array().unwrap().iter();
        let arguments = Vec::from_iter(arguments.map(|it| it.as_str().unwrap())).join(" ");
        let arguments = ["0.0.0.0:8080", "0.0.0.0:8081"]
            .iter()
            .fold(arguments.replace("=/tls/", "=tls/"), |all, it| all.replace(it, "127.0.0.1:0"));
        let key = "-c spark.kubernetes.authenticate.submission";
        let line = format!(
            "KUBECONFIG=none {FERRO} serve {arguments} --master k8s://{API} \
             {key}.oauthTokenFile=ferro-token {key}.caCertFile={}",
            lab.path("pki/ca.crt").display()
        );
        let mut server = Server::of(&mut lab.command(&line));
        server.process.shows("as system:serviceaccount:ferro:ferro");
        Self { lab, server }
    }

    fn post(&self, request: &Value) -> Answer {
        let port = self.server.address.rsplit(':').next().unwrap();
        let mut curl = self.lab.command(&format!(
            "curl -isS --cacert tls/ca.crt --cert tls/client.crt --key tls/client.key \
             --resolve ferro.ferro.svc:{port}:127.0.0.1 https://ferro.ferro.svc:{port}{SUBMIT}"
        ));
        Answer::parse(&run(curl.args(["--json", &request.to_string()])).succeeded().stdout)
    }
}

#[test]
#[ignore = "needs root, to start Kubernetes' API server"]
fn the_manifests_account_can_submit_and_little_else() {
    let lab = Lab { context: Context::new() };
    lab.control(&["up", "--api-only"]).succeeded();
    deploy(&lab);
    let replicas = [(); 2].map(|()| Replica::start(&lab));
    let everything = format!("{} -c spark.a.password=hunter2 local:///job.jar", claim("OnDemand"));
    let request = |id: &str, name: &str, more: &str| {
        of_operator(id, name, API, &format!("{more} {everything}"))
    };

    let etl = request("1", "etl", "");
    let mut statuses = thread::scope(|scope| {
        let (replicas, etl) = (&replicas, &etl);
        let attempts = [0, 1, 0, 1, 0, 1].map(|at| scope.spawn(move || replicas[at].post(etl)));
        attempts.map(|attempt| attempt.join().unwrap().status)
    });
    statuses.sort();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 201]);

    let [first, second] = replicas;
    first.server.stop().succeeded().lacks("hunter2");
    lab.kubectl("delete services,secrets -l !provider");
    let uid = Replica::start(&lab).post(&etl).is(200).json["driver_pod_uid"].take();
    second.post(&request("2", "etl", "")).refuses(409, "DRIVER_POD_ALREADY_EXISTS", "etl-driver");

    for (spec, text) in
        [(json!({"dnsPolicy": "Any"}), "dnsPolicy"), (json!({"priority": "a"}), "priority")]
    {
        let mut invalid = request("3", "invalid", "");
        invalid["driver_pod_template"]["spec"] = spec;
        second.post(&invalid).refuses(422, "INVALID_POD_TEMPLATE", text);
    }
    for (setting, text) in [
        ("namespace=ferro", "ferro:ferro is forbidden to create"),
        ("authenticate.driver.serviceAccountName=nobody", "nobody"),
        ("driver.service.label.a=!", "cannot create Service"),
    ] {
        let refused = request("4", "refused", &format!("-c spark.kubernetes.{setting}"));
        second.post(&refused).refuses(400, "INVALID_SPARK_SUBMIT_ARGS", text);
    }

    // No controller is here to release a deleted claim.
    let mut objects = lab.get("pods,configmaps,secrets,services,networkpolicies,pvc -l !provider");
    objects.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
    let kinds = Vec::from_iter(objects.iter().map(|object| object["kind"].as_str().unwrap()));
    assert_eq!(
        kinds,
        ["Pod", "ConfigMap", "Secret", "Service", "NetworkPolicy", "PersistentVolumeClaim"]
    );
    assert_eq!(objects[0]["metadata"]["uid"], uid);
    assert!(objects[1..].iter().all(|it| it["metadata"]["ownerReferences"][0]["uid"] == uid));
    for action in ["get secrets", "list pods", "patch pods", "create pods --subresource exec"] {
        let line = format!("kubectl auth can-i {action} --as system:serviceaccount:ferro:ferro");
        run(&mut lab.command(&line)).exited(1).prints("no");
    }
}

/// A part of the test of real jobs, whose cluster and image it uses.
pub fn a_served_job_runs(lab: &Lab) {
    deploy(lab);
    // The settings for short jobs, without the token of the other submits.
    let defaults = std::fs::read_to_string(lab.context.path("conf/spark-defaults.conf")).unwrap();
    let settings = defaults.lines().filter(|line| !line.contains("submission"));
    let settings = settings.map(|line| format!("-c '{}' ", line.trim().replacen(' ', "=", 1)));
    let line = format!(
        "{FLAGS} {} -c spark.kubernetes.container.image=spark:{SPARK_4} \
         -c spark.kubernetes.executor.deleteOnTermination=false local:///opt/jobs/job.jar",
        String::from_iter(settings)
    );
    let mut request = of_operator("1", "served", API, &line);
    request["executor_pod_template"]["metadata"]["labels"] = json!({"from": "template"});
    let replica = Replica::start(lab);
    replica.post(&request).is(201);
    lab.ferro("logs -f default:served-driver").succeeded().prints("RESULT 333833500");
    assert_eq!(lab.get("pods -l from=template,spark-role=executor").len(), 1);
    replica.post(&request).is(200);
}
