//! What a request cannot make the server do, and who may send one.

use std::fs;

use serde_json::{Value, json};

use super::{Answer, HEAD, SUBMIT, Server, claim, make_certificates, request, simple};
use crate::context::{Context, Outcome, run};
use crate::kubernetes::scripted::{Api, Reply};

const SUBMISSION: &str = "spark.kubernetes.authenticate.submission";

/// The server's own secrets all hold "hunter2".
fn with_secrets() -> Context {
    let context = Context::new();
    context.write("private.txt", "hunter2");
    context.write("conf/log4j2.properties", "shared.file=1");
    context.write("hadoop/core-site.xml", "<shared-site/>");
    let defaults = format!("spark.shared.setting 1\n{SUBMISSION}.oauthToken hunter2\n");
    context.write("conf/spark-defaults.conf", defaults);
    context
}

fn start(context: &Context, api: &Api, more: &str) -> Server {
    let mut command =
        context.ferro(&format!("serve --listen 127.0.0.1:0 --master k8s://{} {more}", api.url));
    command.env_remove("FERRO_ENGINE").env("HADOOP_CONF_DIR", context.path("hadoop"));
    command.env("HADOOP_TOKEN_FILE_LOCATION", context.path("private.txt"));
    Server::of(command.envs([("SPARK_USER", "hunter2"), ("PYSPARK_PYTHON", "hunter2")]))
}

#[test]
fn a_request_reaches_no_file_program_or_host_through_the_server() {
    let (context, api, other) = (with_secrets(), Api::sound(), Api::sound());
    let server = start(&context, &api, "--master-alias k8s://api.invalid");
    let (file, url) = (context.path("private.txt").display().to_string(), &other.url);
    let uploads = format!("-c spark.kubernetes.file.upload.path={}", context.path("up").display());
    let (unread, own) = ("it reads none", "its own credentials");
    for (flags, text) in [
        (format!("{uploads} --files {file}"), unread),
        (format!("{uploads} --jars private.*"), unread),
        (format!("{uploads} -c spark.archives=file://{file}#a"), unread),
        (format!("{uploads} {file}"), unread),
        (format!("--properties-file {file}"), unread),
        (format!("--extra-properties-file {file}"), unread),
        (format!("--principal me --keytab {file}"), unread),
        (format!("-c spark.kubernetes.kerberos.krb5.path=local://{file}"), unread),
        (format!("-c spark.kubernetes.authenticate.driver.caCertFile={file}"), unread),
        (format!("-c spark.kubernetes.executor.podTemplateFile={url}/a.yaml"), unread),
        (format!("-c {SUBMISSION}.oauthTokenFile={file}"), own),
        ("-c spark.kubernetes.context=other".into(), own),
        (format!("--master k8s://{url}"), "submits only to"),
        (format!("--master {}", url.replace("http", "spark")), "submits only to"),
        ("--master local --deploy-mode client".into(), "submits only to"),
        ("--deploy-mode client".into(), "would run on the server"),
        ("-c spark.kubernetes.driver.pod.featureSteps=a.Step".into(), "runs no program"),
        ("--kill default:a-driver".into(), "only submits"),
    ] {
        let answer = server.post(&request("1", &format!("{flags} local:///a.jar")));
        assert!(!answer.refuses(400, "INVALID_SPARK_SUBMIT_ARGS", text).text.contains("hunter2"));
    }
    let answer = server.post(&request("1", &(claim("../a") + " local:///a.jar")));
    answer.refuses(400, "INVALID_SPARK_SUBMIT_ARGS", "no valid name");
    assert_eq!(api.actions(), ["POST selfsubjectreviews"]);

    // The driver fetches these itself.
    let line = format!(
        "--master k8s://https://api.invalid:443 --packages a:b:1 --repositories {url} \
         --files {url}/a.txt {url}/job.py"
    );
    server.post(&request("1", &line)).is(201);
    assert_one_conf_file(&api);
    assert!(!json!(api.objects()).to_string().contains("shared"));
    assert!(api.requests().iter().all(|it| it.authorization == "Bearer hunter2"));
    assert!(api.requests().iter().all(|it| !it.body.contains("hunter2")));
    assert!(other.requests().is_empty() && !context.path("up").exists());
    server.stop().succeeded().says("only with --share-conf").lacks("hunter2");
}

#[track_caller]
fn assert_one_conf_file(api: &Api) {
    let data = api.only("ConfigMap")["data"].clone();
    let names = Vec::from_iter(data.as_object().unwrap().keys());
    assert_eq!(names, ["spark.kubernetes.namespace", "spark.properties"]);
    assert!(api.objects().iter().all(|object| object["kind"] != "Secret"));
}

#[test]
fn shared_conf_reaches_jobs_without_the_servers_sign_in() {
    let (context, api) = (with_secrets(), Api::sound());
    let server = start(&context, &api, "--share-conf");
    fs::remove_dir_all(context.path("conf")).unwrap();
    server.post(&simple("1")).is(201);
    let all = json!(api.objects()).to_string();
    for text in ["spark.shared.setting=1", "shared.file=1", "<shared-site/>"] {
        assert!(all.contains(text), "{text}");
    }
    assert!(!all.contains("hunter2") && !all.contains("oauthToken"));
}

#[test]
fn secrets_in_requests_reach_neither_the_log_nor_the_metrics() {
    let api = Api::start(|_, request| {
        let is_quoted = request.action() == "POST pods" && request.body.contains("quoted");
        is_quoted.then_some(Reply::Refuse(422, "Invalid", "Invalid value: hunter2"))
    });
    let context = Context::new();
    let server = Server::start(&context, &api, "");
    let series = server.get("/metrics").text.lines().count();
    for (line, status) in [
        (
            "-c spark.a.password=hunter2 -c spark.executor.memroy=hunter2 local:///a.jar hunter2",
            201,
        ),
        ("--driver-memory hunter2 local:///a.jar", 400),
        ("--hunter2", 400),
        ("local:///a.jar quoted", 422),
    ] {
        server.post(&request(&status.to_string(), line)).is(status);
    }
    server.post(&json!({"submission_id": "1", "spark_submit_args": "hunter2"})).is(400);
    server.get("/hunter2?token=hunter2").is(404);
    api.only("Secret");
    let metrics = server.get("/metrics").text;
    assert!(metrics.lines().count() == series && !metrics.contains("hunter2"));
    server.stop().succeeded().says("status=422").lacks("hunter2");
}

#[test]
fn a_web_page_cannot_submit() {
    let (context, api) = (Context::new(), Api::sound());
    let server = Server::start(&context, &api, "");
    let send = |head: String| Answer::read(server.send(&head, &simple("1").to_string()));
    for head in [
        format!("{HEAD}Origin: http://localhost:3000\r\n"),
        format!("{HEAD}Origin: null\r\n"),
        HEAD.replace("localhost", "rebound.invalid"),
        HEAD.replace("localhost", "127.0.0.1.rebound.invalid"),
    ] {
        send(head).refuses(403, "BAD_REQUEST", "web page");
    }
    // A form sends no JSON, and a script must first ask whether it may.
    send(HEAD.replace("application/json", "text/plain; application/json")).is(415);
    assert!(!send(HEAD.replace("POST", "OPTIONS")).is(405).head.contains("access-control"));
    assert_eq!(api.objects(), [] as [Value; 0]);
    send(HEAD.replace("localhost", "[::1]")).is(201);
}

#[test]
fn a_server_that_would_be_unsafe_or_useless_does_not_start() {
    let context = Context::new();
    let api = Api::start(|_, _| Some(Reply::Refuse(401, "Unauthorized", "Unauthorized")));
    let serve = format!("serve --master k8s://{}", api.url);
    context.write("a.pem", "hunter2");
    for (flags, code, text) in [
        ("--listen 0.0.0.0:0", 1, "--tls-client-ca"),
        ("--listen [::]:0 --tls-cert a.pem --tls-key a.pem", 2, "--tls-client-ca"),
        ("--tls-cert a.pem --tls-key a.pem --tls-client-ca a.pem", 1, "a.pem holds no certificate"),
        ("--master-alias yarn", 1, "must be a Kubernetes master"),
        ("--listen 127.0.0.1:0", 1, "cannot reach the cluster: Unauthorized"),
    ] {
        context.run(&format!("{serve} {flags}")).exited(code).says(text).lacks("hunter2");
    }
    run(context.ferro(&serve).env("FERRO_ENGINE", "stock")).exited(1).says("never hands over");
}

#[test]
fn mutual_tls_admits_the_authoritys_clients_and_follows_a_renewal() {
    let (context, api) = (Context::new(), Api::sound());
    make_certificates(&context, "old");
    make_certificates(&context, "new");
    std::os::unix::fs::symlink("old", context.path("tls")).unwrap();
    let flags = "--tls-cert tls/server.crt --tls-key tls/server.key --tls-client-ca tls/ca.crt";
    let mut server = Server::start(&context, &api, flags);
    let port = server.address.rsplit(':').next().unwrap().to_owned();
    let curl = |id: &str, client: &str| -> Outcome {
        let mut curl = context.command("curl");
        curl.args(["-fsS", "--cacert", "tls/ca.crt", "--json", &simple(id).to_string()]);
        curl.args(["--resolve", &format!("ferro.ferro.svc:{port}:127.0.0.1")]);
        if !client.is_empty() {
            curl.args(["--cert", &format!("{client}.crt"), "--key", &format!("{client}.key")]);
        }
        run(curl.arg(format!("https://ferro.ferro.svc:{port}{SUBMIT}")))
    };
    for client in ["", "new/client", "old/server"] {
        assert_ne!(curl("1", client).code, Some(0), "{client}");
    }
    server.process.shows("no TLS with 127.0.0.1");
    assert_eq!(api.objects(), [] as [Value; 0]);
    curl("1", "old/client").succeeded();

    fs::copy(context.path("new/server.key"), context.path("old/server.key")).unwrap();
    curl("2", "old/client").succeeded();
    fs::remove_file(context.path("tls")).unwrap();
    std::os::unix::fs::symlink("new", context.path("tls")).unwrap();
    curl("3", "new/client").succeeded();
    assert_ne!(curl("4", "old/client").code, Some(0));
    server.stop().succeeded().says("keeping the earlier TLS files").says("using the new TLS files");
}
