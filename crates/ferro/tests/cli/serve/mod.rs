//! `ferro serve`: on a scripted API server, and on the real one of `lab/kube`.

pub mod cluster;

mod contract;
mod limits;
mod repeats;
mod safety;
mod traffic;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::context::{Context, Outcome, project, run};
use crate::kubernetes::scripted::Api;
use crate::kubernetes::{Running, eventually};

const SUBMIT: &str = "/api/v1/spark-submit";
const HEAD: &str = "POST /api/v1/spark-submit HTTP/1.1\r\nHost: localhost:8080\r\n\
    Content-Type: application/json\r\nConnection: close\r\n";

struct Server {
    process: Running,
    address: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    text: String,
    json: Value,
}

impl Server {
    fn start(context: &Context, api: &Api, more: &str) -> Self {
        let line = format!("serve --listen 127.0.0.1:0 --master k8s://{} {more}", api.url);
        Self::of(&mut context.ferro(&line))
    }

    fn of(command: &mut Command) -> Self {
        let mut process = Running::start(command);
        let log = process.shows(&format!("{SUBMIT}\n")).read("err");
        let url = log.split(SUBMIT).next().unwrap();
        Self { address: url.rsplit("://").next().unwrap().to_owned(), process }
    }

    /// Sends the start of a request.
    fn open(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(5))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn send(&self, head: &str, body: &str) -> TcpStream {
        self.open(&format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()))
    }

    fn begin(&self, request: &Value) -> TcpStream {
        self.send(HEAD, &request.to_string())
    }

    fn post(&self, request: &Value) -> Answer {
        Answer::read(self.begin(request))
    }

    fn get(&self, path: &str) -> Answer {
        Answer::read(self.open(&format!("GET {path} HTTP/1.0\r\n\r\n")))
    }

    #[track_caller]
    fn await_metric(&self, line: &str) {
        eventually(line, || self.get("/metrics").text.lines().any(|it| it == line).then_some(()));
    }

    fn stop(mut self) -> Outcome {
        self.process.signal(Signal::TERM).finish()
    }
}

impl Answer {
    fn read(mut stream: TcpStream) -> Self {
        let mut all = String::new();
        stream.read_to_string(&mut all).unwrap();
        Self::parse(&all)
    }

    fn parse(all: &str) -> Self {
        let (head, text) = all.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{all:?}"));
        let json = serde_json::from_str(text).unwrap_or_default();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), text: text.into(), json }
    }

    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Checks all that the operator reads of an error.
    #[track_caller]
    fn refuses(self, status: u16, code: &str, text: &str) -> Self {
        let body = &self.json;
        assert_eq!(
            (&body["status"], &body["error_code"]),
            (&json!(status), &json!(code)),
            "{body}"
        );
        assert!(body["message"].as_str().unwrap().contains(text), "no {text:?} in {body}");
        assert!(body["submission_id"].is_string());
        body["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        self.is(status)
    }
}

/// A request with these arguments after the image.
fn request(id: &str, line: &str) -> Value {
    let line = format!("-c spark.kubernetes.container.image=i --class Job {line}");
    json!({"submission_id": id, "spark_submit_args": shlex::split(&line).unwrap()})
}

fn simple(id: &str) -> Value {
    request(id, "local:///job.jar")
}

/// The flags for a claim that the submit creates.
fn claim(name: &str) -> String {
    let name = format!("options.claimName={name}");
    ["mount.path=/a", &name, "options.storageClass=a", "options.sizeLimit=1Gi"]
        .map(|it| format!("-c spark.kubernetes.driver.volumes.persistentVolumeClaim.a.{it}"))
        .join(" ")
}

/// What the operator sends for a SparkApplication called `name`. `line` ends the arguments.
fn of_operator(id: &str, name: &str, server: &str, line: &str) -> Value {
    let labels = ["driver", "executor"].map(|role| {
        let key = format!("--conf spark.kubernetes.{role}.label.sparkoperator.k8s.io");
        format!(
            "{key}/app-name={name} {key}/launched-by-spark-operator=true {key}/submission-id={id}"
        )
    });
    let line = format!(
        "--master k8s://{server} --deploy-mode cluster --name {name} \
         --conf spark.kubernetes.namespace=default \
         --conf spark.kubernetes.submission.waitAppCompletion=false \
         --conf spark.kubernetes.driver.pod.name={name}-driver {} {line}",
        labels.join(" ")
    );
    let mut request = request(id, &line);
    for role in ["driver", "executor"] {
        let container = json!({"name": format!("spark-kubernetes-{role}"), "resources": {}});
        request[format!("{role}_pod_template")] =
            json!({"metadata": {"creationTimestamp": null}, "spec": {"containers": [container]}});
    }
    request
}

/// Checks that the objects are one driver and all that belongs to it.
#[track_caller]
fn assert_one_whole_driver(api: &Api) {
    let pod = api.only("Pod");
    let others = ["ConfigMap", "Service", "NetworkPolicy"].map(|kind| api.only(kind));
    for object in &others {
        assert_eq!(object["metadata"]["ownerReferences"][0]["uid"], pod["metadata"]["uid"]);
    }
    let [conf, service, _] = others.map(|object| (object["metadata"]["name"].clone(), object));
    assert!(pod["spec"]["volumes"].to_string().contains(&conf.0.to_string()));
    assert!(conf.1["data"].to_string().contains(service.0.as_str().unwrap()));
    let mut labels = service.1["spec"]["selector"].clone();
    labels["ferro/service"] = service.0;
    assert_eq!(labels, pod["metadata"]["labels"]);
}

/// Makes an authority, and certificates for the server and a client, by the guide's commands.
fn make_certificates(context: &Context, folder: &str) {
    let guide = std::fs::read_to_string(project("docs/serve.md")).unwrap();
    let script = guide.split("```").find_map(|block| block.strip_prefix("sh\n")).unwrap();
    std::fs::create_dir(context.path(folder)).unwrap();
    run(context.command("sh").args(["-ec", script]).current_dir(context.path(folder))).succeeded();
}

/// Makes the API server's script wait.
#[derive(Clone, Default)]
struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |is_open| !*is_open));
    }

    fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

#[track_caller]
fn await_action(api: &Api, action: &str, count: usize) {
    let seen = || api.actions().iter().filter(|it| *it == action).count();
    eventually(action, || (seen() >= count).then_some(()));
}
