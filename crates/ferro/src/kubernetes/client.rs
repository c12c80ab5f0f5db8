//! Requests to the API server: deadlines, retries, throttling, and signing in again.

use std::time::Duration;

use anyhow::Result;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use spark::kubernetes::Kind;
use spark::kubernetes::names::{APP_ID_LABEL, ROLE_LABEL};
use spark::{Problem, Redactor};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::recent::Recent;
use super::sign_in::Login;

/// How often a request is sent when the server or the network fails.
const ATTEMPTS: u32 = 5;
/// How long a request keeps yielding to a server that is busy.
const BUSY_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The operator looks for `code=409` to learn that the driver exists.
    #[error("{message} (code={})", code.as_u16())]
    Refused { code: StatusCode, reason: String, message: String, retry_after: Option<Duration> },
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The request may have been carried out.
    #[error("no answer: {0}")]
    NoAnswer(String),
    #[error("{0:#}")]
    SignIn(anyhow::Error),
}

impl Fault {
    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted)
    }

    pub fn has_reason(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { reason, .. } if reason == wanted)
    }

    pub fn says(&self, text: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(text))
    }

    /// A bare 404 may also come from a gateway that has lost its API server.
    pub fn is_missing_object(&self) -> bool {
        self.has_reason("NotFound")
    }

    /// Throttled, or outrun by other creations in counting against a quota. The latter is a 409 too.
    pub fn is_busy(&self) -> bool {
        self.is(StatusCode::TOO_MANY_REQUESTS)
            || (self.has_reason("Conflict") && self.says("resourcequotas"))
    }

    /// Whether it is the server's or the network's trouble, and may pass.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused { code, .. } => code.is_server_error() || self.is_busy(),
            Self::Unreachable(_) | Self::NoAnswer(_) => true,
            Self::SignIn(_) => false,
        }
    }

    /// Whether the API server is out of reach, as against turning this user down.
    pub fn is_outage(&self) -> bool {
        self.is_transient() || (self.is(StatusCode::NOT_FOUND) && !self.is_missing_object())
    }

    /// Whether the request may have been carried out all the same.
    pub fn leaves_doubt(&self) -> bool {
        self.is_transient() && !self.is_busy() && !matches!(self, Self::Unreachable(_))
    }

    /// Whether the server understood the request, and certainly did not carry it out.
    pub fn is_verdict(&self) -> bool {
        matches!(self, Self::Refused { .. }) && !self.is_transient()
    }

    fn lost(error: impl Into<anyhow::Error>) -> Self {
        let error = error.into();
        let cause = error.root_cause().to_string();
        let connecting = |it: &(dyn std::error::Error + 'static)| {
            it.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|it| it.is_connect())
        };
        match error.downcast_ref() {
            Some(kube::Error::Service(inner)) if inner.is::<kube::client::AuthError>() => {
                Self::SignIn(error)
            }
            _ if error.chain().any(connecting) => Self::Unreachable(cause),
            _ => Self::NoAnswer(cause),
        }
    }
}

/// One for each API server. It may be shared, and its requests run side by side on one connection.
pub struct Client {
    login: Login,
    /// With the number of sign-ins so far: requests that are refused together renew it once.
    session: Mutex<(u32, kube::Client)>,
    pub(super) recent: Recent,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: Value,
    items: Option<Vec<T>>,
}

impl Client {
    pub async fn connect(login: Login) -> Result<Self> {
        let session = Mutex::new((0, login.session().await?));
        Ok(Self { login, session, recent: Recent::default() })
    }

    pub fn login(&self) -> &Login {
        &self.login
    }

    /// A fault, with what the user needs to know of the server and the credentials.
    pub fn problem(&self, what: &str, fault: &Fault) -> Problem {
        let Login { server, source, other_server, .. } = &self.login;
        let problem = Problem::new(format!("{what}: {fault}"));
        let is_unknown =
            fault.is(StatusCode::UNAUTHORIZED) || fault.to_string().contains("system:anonymous");
        if matches!(fault, Fault::Refused { .. }) && !is_unknown {
            return problem;
        }
        let problem = problem
            .evidence(format!("the API server is {}", Redactor::urls(server)))
            .evidence(format!("signing in with {source}"));
        match other_server {
            Some(other) => {
                problem.evidence(format!("that context is for {}", Redactor::urls(other))).hint(
                    "check --master, or choose the cluster's context with spark.kubernetes.context",
                )
            }
            None => problem.hint("check that `kubectl auth whoami` works"),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        self.call(Method::GET, path, &Value::Null).await
    }

    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Fault> {
        match self.get(path).await {
            Err(fault) if fault.is_missing_object() => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        filter: &[(&str, &str)],
    ) -> Result<Vec<T>, Fault> {
        self.list_as(path, filter, |item| item).await
    }

    /// An application's pods in one role, from the API server's cache, which may lag. A fresh answer
    /// would have the server read every pod of the namespace from etcd.
    pub async fn cached_pods<T: DeserializeOwned>(
        &self,
        namespace: &str,
        app_id: &str,
        role: &str,
    ) -> Result<Vec<T>, Fault> {
        let selector = format!("{APP_ID_LABEL}={app_id},{ROLE_LABEL}={role}");
        let filter = [("labelSelector", selector.as_str()), ("resourceVersion", "0")];
        self.list(&Kind::Pod.path(namespace), &filter).await
    }

    /// Keeps only what `keep` makes of each item, so that one page is in memory at a time.
    pub async fn list_as<T: DeserializeOwned, U>(
        &self,
        path: &str,
        filter: &[(&str, &str)],
        keep: impl Fn(T) -> U,
    ) -> Result<Vec<U>, Fault> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let paging = [("limit", "250"), ("continue", token.as_str())];
            let page: Page<T> = self.get(&with_query(path, &[filter, &paging].concat())).await?;
            items.extend(page.items.into_iter().flatten().map(&keep));
            match page.metadata["continue"].as_str() {
                None | Some("") => return Ok(items),
                Some(next) => token = next.to_owned(),
            }
        }
    }

    /// Gives whether the object was there.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<bool, Fault> {
        match self.call::<serde::de::IgnoredAny>(Method::DELETE, path, options).await {
            Err(fault) if !fault.is_missing_object() => Err(fault),
            reply => Ok(reply.is_ok()),
        }
    }

    /// Sends a request until it is answered. A repeated POST may meet its own first attempt as a 409.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, Fault> {
        retrying(|| self.try_once(method.clone(), path, body)).await
    }

    pub async fn try_once<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, Fault> {
        let response = self.open(method, path, body).await?;
        let bytes = self.in_time(response.into_body().collect_bytes()).await?;
        serde_json::from_slice(&bytes)
            .map_err(|error| Fault::NoAnswer(format!("the reply is not Kubernetes': {error}")))
    }

    /// A reply that goes on for long: a watch or a log.
    pub async fn lines(&self, path: &str) -> Result<Lines, Fault> {
        let body = self.open(Method::GET, path, &Value::Null).await?.into_body();
        Ok(Lines { body, buffer: Vec::new(), start: 0 })
    }

    async fn open(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Response<Body>, Fault> {
        let (age, session) = self.session.lock().await.clone();
        let mut response = self.in_time(session.send(request(&method, path, body)?)).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let session = self.renew(age).await?;
            response = self.in_time(session.send(request(&method, path, body)?)).await?;
        }
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(response).await)
        }
    }

    async fn renew(&self, refused_age: u32) -> Result<kube::Client, Fault> {
        let mut session = self.session.lock().await;
        if session.0 == refused_age {
            *session = (refused_age + 1, self.login.session().await.map_err(Fault::SignIn)?);
        }
        Ok(session.1.clone())
    }

    async fn in_time<T>(&self, step: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
        let limit = self.login.request_timeout;
        let late = |_| Fault::NoAnswer(format!("waited {limit:?}"));
        timeout(limit, step).await.map_err(late)?.map_err(Fault::lost)
    }

    async fn refusal(&self, response: Response<Body>) -> Fault {
        let code = response.status();
        let seconds = response
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|it| it.to_str().ok()?.parse::<u32>().ok());
        let bytes = self.in_time(response.into_body().collect_bytes()).await.unwrap_or_default();
        let status: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let message = status["message"].as_str().or(code.canonical_reason()).unwrap_or("refused");
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let reason = status["reason"].as_str().unwrap_or_default().to_owned();
        Fault::Refused { code, reason, message: message.to_owned(), retry_after }
    }
}

/// Repeats an attempt while its fault may pass.
pub async fn retrying<T, F>(attempt: impl Fn() -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    let (start, mut failures) = (Instant::now(), 0);
    loop {
        let fault = match attempt().await {
            Err(fault) if fault.is_transient() => fault,
            result => return result,
        };
        failures += 1;
        let pause = match fault {
            Fault::Refused { retry_after: Some(asked), .. } => asked.max(backoff(1)),
            _ => backoff(failures),
        };
        if start.elapsed() + pause > BUSY_PATIENCE || (!fault.is_busy() && failures >= ATTEMPTS) {
            return Err(fault);
        }
        sleep(pause).await;
    }
}

fn request(method: &Method, path: &str, body: &Value) -> Result<Request<Body>, Fault> {
    let format =
        if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    (Request::builder().method(method).uri(path))
        .header(header::CONTENT_TYPE, format)
        .header(header::USER_AGENT, concat!("ferro/", env!("CARGO_PKG_VERSION")))
        .body(bytes.into())
        .map_err(Fault::lost)
}

/// The pause after so many failures in a row, spread so that many submitters do not return at once.
pub fn backoff(failures: u32) -> Duration {
    let full = Duration::from_millis(100 << failures.min(6));
    full.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Leaves out the pairs that have no value.
pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
    )
}

pub struct Lines {
    body: Body,
    buffer: Vec<u8>,
    start: usize,
}

impl Lines {
    /// The next line with its line break, which only the last may lack.
    pub async fn next(&mut self) -> Result<Option<&[u8]>, Fault> {
        self.up_to(|new| memchr::memchr(b'\n', new)).await
    }

    /// All the whole lines that have come.
    pub async fn next_lines(&mut self) -> Result<Option<&[u8]>, Fault> {
        self.up_to(|new| memchr::memrchr(b'\n', new)).await
    }

    /// All that has come, wherever it ends.
    pub async fn next_piece(&mut self) -> Result<Option<&[u8]>, Fault> {
        self.up_to(|new| new.len().checked_sub(1)).await
    }

    async fn up_to(&mut self, last: fn(&[u8]) -> Option<usize>) -> Result<Option<&[u8]>, Fault> {
        let mut searched = self.start;
        let end = loop {
            if let Some(at) = last(&self.buffer[searched..]) {
                break searched + at + 1;
            }
            self.buffer.drain(..self.start);
            (self.start, searched) = (0, self.buffer.len());
            match self.body.frame().await.transpose().map_err(Fault::lost)? {
                Some(frame) => {
                    self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default())
                }
                None if self.buffer.is_empty() => return Ok(None),
                None => break self.buffer.len(),
            }
        };
        Ok(Some(&self.buffer[std::mem::replace(&mut self.start, end)..end]))
    }
}
