//! An API server on loopback that stores objects, and misbehaves as a test's script says.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub authorization: String,
    pub body: String,
    pub time: Instant,
    /// How many with this method and path came before.
    pub repeats: usize,
}

impl Request {
    /// Such as "POST pods", or "WATCH pods".
    pub fn action(&self) -> String {
        let within = self.path.split("/namespaces/").nth(1).and_then(|rest| rest.split('/').nth(1));
        let verb = if self.query.contains("watch=true") { "WATCH" } else { &self.method };
        format!("{verb} {}", within.or(self.path.rsplit('/').next()).unwrap())
    }
}

pub enum Reply {
    Json(Value),
    /// A `Status` with this code, reason and message.
    Refuse(u16, &'static str, &'static str),
    Lines(Vec<Value>),
    HangUp,
}

type Script = Box<dyn Fn(&Api, &Request) -> Option<Reply> + Send + Sync>;

pub struct Api {
    pub url: String,
    /// By their path.
    objects: Mutex<BTreeMap<String, Value>>,
    requests: Mutex<Vec<Request>>,
    script: Script,
}

impl Api {
    pub fn sound() -> Arc<Self> {
        Self::start(|_, _| None)
    }

    /// Where the script gives no reply, the server behaves.
    pub fn start(
        script: impl Fn(&Api, &Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (objects, requests) = Default::default();
        let api = Arc::new(Self { url, objects, requests, script: Box::new(script) });
        let shared = api.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let api = shared.clone();
                thread::spawn(move || api.answer(&stream));
            }
        });
        api
    }

    /// The arguments that submit to this server.
    pub fn flags(&self) -> String {
        let image = "-c spark.kubernetes.container.image=i";
        format!("--master k8s://{} --deploy-mode cluster {image} --class Job", self.url)
    }

    pub fn objects(&self) -> Vec<Value> {
        self.objects.lock().unwrap().values().cloned().collect()
    }

    #[track_caller]
    pub fn only(&self, kind: &str) -> Value {
        let mut all = self.objects();
        all.retain(|object| object["kind"] == kind);
        assert_eq!(all.len(), 1, "objects of kind {kind}");
        all.remove(0)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn actions(&self) -> Vec<String> {
        self.requests().iter().map(Request::action).collect()
    }

    /// The driver's pod, after it exited with `code`.
    pub fn ended(&self, code: i32) -> Value {
        let mut pod = self.only("Pod");
        let name = &pod["spec"]["containers"][0]["name"];
        let status = json!({"name": name, "state": {"terminated": {"exitCode": code}}});
        let phase = if code == 0 { "Succeeded" } else { "Failed" };
        pod["status"] = json!({"phase": phase, "containerStatuses": [status]});
        pod
    }

    pub fn behave(&self, request: &Request) -> Reply {
        let mut body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let mut objects = self.objects.lock().unwrap();
        let found = match request.method.as_str() {
            _ if request.path.ends_with("reviews") => {
                let all = json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]});
                Some(json!({"status": {"allowed": true, "resourceRules": [all]}}))
            }
            "POST" if request.query.contains("dryRun") => Some(body),
            "POST" => {
                let path =
                    format!("{}/{}", request.path, body["metadata"]["name"].as_str().unwrap());
                if objects.contains_key(&path) {
                    return Reply::Refuse(409, "AlreadyExists", "it already exists");
                }
                body["metadata"]["uid"] = json!(format!("uid-{}", objects.len()));
                Some(objects.entry(path).or_insert(body).clone())
            }
            "PATCH" => objects.get_mut(&request.path).map(|object| {
                object["metadata"]["ownerReferences"] = body["metadata"]["ownerReferences"].take();
                if let Some(labels) = object["metadata"]["labels"].as_object_mut() {
                    labels.retain(|key, _| body["metadata"]["labels"].get(key).is_none());
                }
                object.clone()
            }),
            "DELETE" => objects.remove(&request.path),
            _ => objects.get(&request.path).cloned(),
        };
        found.map_or(Reply::Refuse(404, "NotFound", "not found"), Reply::Json)
    }

    fn answer(&self, mut stream: &TcpStream) -> Option<()> {
        let request = self.receive(stream)?;
        if request.method == "CONNECT" {
            // It plays its own proxy.
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
            return self.answer(stream);
        }
        let (code, body) = match (self.script)(self, &request)
            .unwrap_or_else(|| self.behave(&request))
        {
            Reply::Json(body) => (200, body.to_string()),
            Reply::Refuse(code, reason, message) => {
                (code, json!({"kind": "Status", "reason": reason, "message": message}).to_string())
            }
            Reply::Lines(lines) => (200, lines.iter().map(|line| format!("{line}\n")).collect()),
            Reply::HangUp => return None,
        };
        let retry = if code == 429 { "Retry-After: 1\r\n" } else { "" };
        let head = format!("Connection: close\r\n{retry}Content-Length: {}", body.len());
        stream.write_all(format!("HTTP/1.1 {code} \r\n{head}\r\n\r\n{body}").as_bytes()).ok()
    }

    fn receive(&self, stream: &TcpStream) -> Option<Request> {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            let mut pairs = head.iter().filter_map(|line| line.split_once(": "));
            pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
        };
        let mut body = String::new();
        reader
            .take(header("content-length").parse().unwrap_or(0))
            .read_to_string(&mut body)
            .ok()?;
        let mut words = head.first()?.split(' ');
        let (method, target) = (words.next()?.to_owned(), words.next()?);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (path, query) = (path.to_owned(), query.to_owned());
        let mut requests = self.requests.lock().unwrap();
        let repeats = requests.iter().filter(|it| it.method == method && it.path == path).count();
        let (authorization, time) = (header("authorization").to_owned(), Instant::now());
        requests.push(Request { method, path, query, authorization, body, time, repeats });
        requests.last().cloned()
    }
}
