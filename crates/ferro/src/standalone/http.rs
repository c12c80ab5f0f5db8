//! The REST protocol, and the pages of the web UIs.

use std::io::Read;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use spark::standalone::{Reply, Request, TOKEN_FILE_KEY};
use spark::{Conf, Problem};
use url::Url;

use super::{Deadline, Fault, cause};
use crate::site::files;

const SIZE_LIMIT: u64 = 64 << 20;

pub struct Http {
    token: Option<String>,
    timeout: Duration,
    /// Without TLS, and with it.
    clients: [OnceLock<reqwest::Result<Client>>; 2],
}

impl Http {
    pub fn new(conf: &Conf, timeout: Duration) -> Result<Self, Problem> {
        Ok(Self { token: token(conf)?, timeout, clients: Default::default() })
    }

    pub fn ask(&self, address: &str, request: Request, version: &str) -> Result<Reply, Fault> {
        let client = self.client(false)?;
        let url = |path: &[&str]| {
            let mut url = parse(&format!("http://{address}/v1/submissions"))?;
            url.path_segments_mut().map(|mut segments| _ = segments.extend(path)).ok();
            Ok::<_, Problem>(url)
        };
        let call = match request {
            Request::Submit(plan) => (client.post(url(&["create"])?))
                .header(CONTENT_TYPE, "application/json;charset=utf-8")
                .body(ascii(&plan.rest_body(version).to_string())),
            Request::Status(id) => client.get(url(&["status", id])?),
            Request::Kill(id) => client.post(url(&["kill", id])?).body(""),
        };
        let response = send(self.signed(call))?;
        let status = response.status();
        let reply = serde_json::from_slice::<Reply>(&body(response, self.timeout)?).ok();
        match reply {
            Some(reply) if status == StatusCode::OK && reply.action != "ErrorResponse" => Ok(reply),
            _ if is_denial(status) => Err(self.denial(status).into()),
            // The master, or a proxy in front of it, may have failed after the work was done.
            _ if status.is_server_error() => {
                let cause = reply.and_then(|reply| reply.cause()).map(|cause| format!(": {cause}"));
                Err(Fault::Lost(format!("HTTP {status}{}", cause.unwrap_or_default())))
            }
            // A gateway that is busy now may not be at the next poll.
            _ if matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => {
                Err(Fault::Lost(format!("HTTP {status}")))
            }
            // This port has answered a status already, so it is a master's and may have the job.
            _ if status.is_success() && matches!(request, Request::Submit(_)) => {
                Err(Fault::Lost(format!("HTTP {status} with a body that cannot be read")))
            }
            Some(reply) => Err(Problem::new("the master refused the request")
                .all_evidence(reply.cause())
                .into()),
            None => Err(Problem::new(format!("this is not a master's REST port (HTTP {status})"))
                .hint("use the RPC port (7077) or the REST port (6066), not that of the web UI")
                .into()),
        }
    }

    pub fn page(&self, url: Url) -> Result<Vec<u8>, Fault> {
        body(self.visit(Method::GET, url)?, self.timeout)
    }

    /// Presses a button of a web UI.
    pub fn post(&self, url: Url) -> Result<(), Fault> {
        self.visit(Method::POST, url).map(drop)
    }

    /// The token goes only to a UI that asks for it.
    fn visit(&self, method: Method, mut url: Url) -> Result<Response, Fault> {
        let call = |url: &Url| {
            self.client(url.scheme() == "https")
                .map(|client| client.request(method.clone(), url.clone()))
        };
        let mut response = send(call(&url)?)?;
        // A UI with TLS redirects to it.
        let location =
            response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
        if let Some(location) =
            location.filter(|to| to.host() == url.host() && to.path() == url.path())
        {
            url = location;
            response = send(call(&url)?)?;
        }
        if is_denial(response.status()) && self.token.is_some() {
            response = send(self.signed(call(&url)?))?;
        }
        match response.status() {
            status if is_denial(status) => Err(self.denial(status).into()),
            status if status.as_u16() >= 400 => Err(Fault::Lost(format!("HTTP {status}"))),
            _ => Ok(response),
        }
    }

    fn signed(&self, call: RequestBuilder) -> RequestBuilder {
        self.token.iter().fold(call, RequestBuilder::bearer_auth)
    }

    fn denial(&self, status: StatusCode) -> Problem {
        match self.token {
            Some(_) => Problem::new(format!("the cluster refused the token (HTTP {status})"))
                .hint("check that it has not expired, and is signed with the JWSFilter's key"),
            None => Problem::new(format!("the cluster wants a token (HTTP {status})"))
                .hint(format!("name a file that holds one in {TOKEN_FILE_KEY}")),
        }
    }

    fn client(&self, with_tls: bool) -> Result<&Client, Problem> {
        let built = self.clients[usize::from(with_tls)].get_or_init(|| {
            let builder = fetch::direct_client(with_tls).redirect(Policy::none());
            builder.timeout(self.timeout).connect_timeout(self.timeout / 3).build()
        });
        built
            .as_ref()
            .map_err(|error| Problem::new(format!("cannot set up HTTP: {}", cause(error))))
    }
}

pub fn parse(url: &str) -> Result<Url, Problem> {
    Url::parse(url).map_err(|error| Problem::new(format!("{url} is not a valid address: {error}")))
}

fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

fn send(call: RequestBuilder) -> Result<Response, Fault> {
    call.send().map_err(|error| match error.is_connect() {
        true => Fault::Unreachable(cause(&error)),
        false => Fault::Lost(cause(&error)),
    })
}

fn body(response: Response, for_read: Duration) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    match Deadline::new(response, for_read).take(SIZE_LIMIT + 1).read_to_end(&mut body) {
        Ok(count) if count as u64 <= SIZE_LIMIT => Ok(body),
        Ok(_) => Err(Fault::Lost(format!("its answer is over {} MiB", SIZE_LIMIT >> 20))),
        Err(error) => Err(Fault::Lost(cause(&error))),
    }
}

/// The master reads the body in its own locale's encoding, whatever the header says.
fn ascii(json: &str) -> String {
    if json.is_ascii() {
        return json.to_owned();
    }
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x80) => escaped.push(byte.into()),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    escaped
}

fn token(conf: &Conf) -> Result<Option<String>, Problem> {
    let Some(setting) = conf.setting(TOKEN_FILE_KEY) else { return Ok(None) };
    let bytes = files::read(setting.value.trim()).map_err(|problem| problem.evidence(setting))?;
    let text = jvm::decode(&bytes).0;
    let token = text.trim().trim_start_matches("Bearer ").trim();
    if token.is_empty() || token.contains(' ') || HeaderValue::from_str(token).is_err() {
        return Err(Problem::new("the token is empty, or more than one word").evidence(setting));
    }
    Ok(Some(token.to_owned()))
}
