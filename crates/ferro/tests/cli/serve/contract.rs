//! What the operator sends and reads (`rest_submission.go`).

use serde_json::{Value, json};

use super::{Answer, HEAD, SUBMIT, Server, of_operator, request, simple};
use crate::context::{Context, SPARK_3, SPARK_4};
use crate::kubernetes::NO_WAIT;
use crate::kubernetes::scripted::{Api, Reply};

const ARGUMENTS: &str = "INVALID_SPARK_SUBMIT_ARGS";

#[test]
fn the_operators_request_makes_its_driver() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "");
    let mut request = of_operator("id-1", "etl", &api.url, "local:///job.jar --day 1");
    let owner = json!([{"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "name": "etl", "uid": "u"}]);
    request["driver_pod_template"]["metadata"]["ownerReferences"] = owner.clone();
    for template in ["driver_pod_template", "executor_pod_template"] {
        let containers = request[template]["spec"]["containers"].as_array_mut().unwrap();
        containers.insert(0, json!({"name": "sidecar", "image": "proxy"}));
    }

    let mut answer = server.post(&request).is(201).json;
    let pod = api.only("Pod");
    answer["submitted_at"].take().as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let expected = json!({
        "submission_id": "id-1", "app_name": "etl", "message": "the driver was created",
        "submitted_at": null, "spark_app_id": pod["metadata"]["labels"]["spark-app-selector"],
        "driver_pod_name": "etl-driver", "driver_pod_uid": pod["metadata"]["uid"],
        "namespace": "default", "duplicate_submission": false, "warnings": [],
    });
    assert_eq!(answer, expected);
    assert_eq!(pod["metadata"]["ownerReferences"], owner);
    let containers = &pod["spec"]["containers"];
    assert_eq!(containers[0], json!({"name": "sidecar", "image": "proxy"}));
    assert_eq!(containers[1]["name"], "spark-kubernetes-driver");
    let all = json!(api.objects()).to_string();
    assert!(all.contains("executor.podTemplateContainerName=spark-kubernetes-executor"), "{all}");

    server.get(SUBMIT).refuses(405, "METHOD_NOT_ALLOWED", "POST");
    for path in ["/healthz", "/readyz"] {
        server.get(path).is(200);
    }
    server.get("/other").refuses(404, "BAD_REQUEST", SUBMIT);
    server.await_metric(r#"ferro_submits_total{result="CREATED"} 1"#);
    server.await_metric(r#"ferro_submit_seconds_bucket{le="+Inf"} 1"#);
    server.stop().succeeded().says(r#"submit id="id-1" status=201"#).says("default:etl-driver");
    assert!(!context.path("home").exists(), "the server keeps no record of submits");
}

#[test]
fn a_request_makes_the_objects_of_a_submit() {
    for version in [SPARK_4, SPARK_3] {
        let (context, apis) = (Context::on(version), [Api::sound(), Api::sound()]);
        let line = format!(
            "{NO_WAIT} --name etl -c spark.kubernetes.driver.pod.name=p --driver-memory 2g \
             --py-files s3a://bucket/lib.zip --proxy-user ann local:///job.py a"
        );
        context.run(&format!("submit {} {line}", apis[0].flags())).succeeded();
        Server::start(&context, &apis[1], "").post(&request("1", &line)).is(201);

        let [submitted, served] = apis.map(|api| {
            let mut objects = api.objects();
            objects.iter_mut().for_each(|it| it["metadata"]["annotations"] = Value::Null);
            // Ids, times and ports differ.
            let text = serde_json::to_string_pretty(&objects).unwrap();
            let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
            let is_id =
                |word: &&str| word.len() > 5 && word[..5].bytes().all(|c| c.is_ascii_hexdigit());
            let lines: String = words.filter(|word| !is_id(word)).collect();
            let has_uuid = |line: &&str| line.contains("\"uid\"") || line.contains("/var/data/");
            Vec::from_iter(lines.lines().filter(|line| !has_uuid(line)).map(str::to_owned))
        });
        assert!(served.len() > 100 && served.len() == submitted.len());
        served.iter().zip(&submitted).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
}

#[test]
fn each_mistake_gets_its_code() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "");
    for (body, text) in [
        ("", "EOF"),
        ("{", "EOF"),
        (&"[".repeat(100_000), "not a submit"),
        (r#"{"spark_submit_args": ["a"]}"#, "submission_id"),
        (r#"{"submission_id": "a\nb", "spark_submit_args": ["a"]}"#, "submission_id must be"),
        (r#"{"submission_id": "1", "spark_submit_args": []}"#, "1 to 25000 words"),
        (r#"{"submission_id": "1", "spark_submit_args": "a"}"#, "expected a sequence"),
    ] {
        Answer::read(server.send(HEAD, body)).refuses(400, "BAD_REQUEST", text);
    }
    for (line, text) in [
        ("--executor-memroy 1g local:///a.jar", "did you mean --executor-memory?"),
        ("", "no application"),
        ("--driver-memory lots local:///a.jar", "spark.driver.memory must be"),
        ("-c spark.ferro.sparkVersion=3.5 local:///a.jar", "not the pinned one"),
    ] {
        let answer = server.post(&request("7", line)).refuses(400, ARGUMENTS, text);
        assert_eq!(answer.json["submission_id"], "7");
    }
    for field in ["driver_pod_template", "executor_pod_template"] {
        let mut request = simple("1");
        request[field] = json!({"spec": {"containers": {}}});
        let text = format!("{field}: `spec.containers` must be a list");
        server.post(&request).refuses(422, "INVALID_POD_TEMPLATE", &text);
    }
    let with_type = |format: &str, body: &str| {
        Answer::read(server.send(&HEAD.replace("application/json", format), body))
    };
    with_type("text/plain", &simple("1").to_string()).refuses(
        415,
        "UNSUPPORTED_MEDIA_TYPE",
        "json",
    );
    assert_eq!(api.objects(), [] as [Value; 0]);

    let slip = request("1", "-c spark.executor.memroy=1g local:///a.jar");
    let answer = with_type("Application/JSON; charset=utf-8", &format!("\u{feff}{slip:#}\r\n"));
    assert!(answer.is(201).json["warnings"][0].to_string().contains("spark.executor.memory?"));
    server.stop().succeeded().says("warnings=unknown-key");
}

#[test]
fn a_driver_without_its_basic_step_is_refused() {
    let (context, api) = (Context::new(), Api::sound());
    let step = "org.apache.spark.deploy.k8s.features.BasicDriverFeatureStep";
    let line = format!("-c spark.kubernetes.driver.pod.excludedFeatureSteps={step} local:///a.jar");
    let mut request = of_operator("1", "etl", &api.url, &line);
    request["driver_pod_template"]["metadata"]["name"] = json!("etl-driver");
    Server::start(&context, &api, "").post(&request).refuses(400, ARGUMENTS, "its basic step");
}

#[test]
fn the_clusters_refusals_say_whether_to_try_again() {
    let api = Api::start(|_, request| {
        let has = |name: &str| request.action() == "POST pods" && request.body.contains(name);
        Some(match () {
            () if has("invalid") => Reply::Refuse(422, "Invalid", "spec is invalid"),
            () if has("denied") => Reply::Refuse(403, "Forbidden", "a webhook denied it"),
            () if has("quota") => Reply::Refuse(403, "Forbidden", "exceeded quota: cpu"),
            () if has("broken") => Reply::Refuse(500, "InternalError", "etcd is away"),
            () => return None,
        })
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    for (name, status, code, text) in [
        ("invalid", 422, "INVALID_POD_TEMPLATE", "spec is invalid"),
        ("denied", 400, ARGUMENTS, "a webhook denied it"),
        ("quota", 503, "SUBMITTER_OVERLOADED", "exceeded quota"),
        ("broken", 500, "INTERNAL_SERVER_ERROR", "etcd is away"),
    ] {
        let request = request(name, &format!("--name {name} local:///a.jar"));
        server.post(&request).refuses(status, code, text);
        assert_eq!(api.objects(), [] as [Value; 0]);
    }
    server.await_metric(r#"ferro_submits_total{result="INTERNAL_SERVER_ERROR"} 1"#);
    server.stop().succeeded().says("the API server answered 500");
}
