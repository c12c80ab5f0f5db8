//! What each HTTP request gets.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::uri::Authority;
use http::{HeaderMap, Method, StatusCode, header};
use hyper::body::Incoming;
use spark::kubernetes::request::Request;
use tokio::sync::OwnedSemaphorePermit as Permit;
use tokio::time::timeout;

use super::intake::overloaded;
use super::listener::Port;
use super::reply::{Accepted, Code, JSON, Rejection, Response, response};
use super::{Server, log};

pub const SUBMIT: &str = "/api/v1/spark-submit";
const TEXT: &str = "text/plain";

pub async fn answer(server: Arc<Server>, port: Port, http: http::Request<Incoming>) -> Response {
    let takes_submits = port == Port::Submits;
    match (http.method(), http.uri().path()) {
        (&Method::POST, SUBMIT) if takes_submits => submit(server, http).await,
        // This is also how the operator learns that the server is up.
        (_, SUBMIT) if takes_submits => Rejection::new(Code::Method, "use POST").response(""),
        (&Method::GET | &Method::HEAD, "/readyz") if server.draining.is_cancelled() => {
            response(StatusCode::SERVICE_UNAVAILABLE, TEXT, "draining")
        }
        (&Method::GET | &Method::HEAD, "/healthz" | "/readyz") => {
            response(StatusCode::OK, TEXT, "ok")
        }
        (&Method::GET, "/metrics") => {
            let text = server.metrics.text(server.intake.load());
            response(StatusCode::OK, "text/plain; version=0.0.4", text)
        }
        _ => {
            let submit = if takes_submits { format!("POST {SUBMIT}, or ") } else { String::new() };
            let why = format!("no such path; {submit}GET /healthz, /readyz or /metrics");
            Rejection::bad(StatusCode::NOT_FOUND, why).response("")
        }
    }
}

async fn submit(server: Arc<Server>, http: http::Request<Incoming>) -> Response {
    let start = Instant::now();
    let (request, bytes) = match receive(&server, http).await {
        Ok(received) => received,
        Err(rejection) => return conclude(&server, "", start, Err(rejection)),
    };
    let id = request.submission_id.clone();
    let turn = server.overdue.run_until_cancelled(server.intake.turn()).await;
    let turn = match turn.unwrap_or_else(|| Err(overloaded("the server is stopping"))) {
        Ok(turn) => turn,
        Err(rejection) => return conclude(&server, &id, start, Err(rejection)),
    };
    // A caller that hangs up drops this future, and must not cut a submit in half.
    let (owner, own_id) = (server.clone(), id.clone());
    let task = tokio::spawn(async move {
        let _held = (bytes, turn);
        let outcome = owner.submitter.submit(request, &owner.overdue).await;
        conclude(&owner, &own_id, start, outcome)
    });
    task.await.unwrap_or_else(|_| conclude(&server, &id, start, Err(Rejection::bug())))
}

async fn receive(
    server: &Server,
    http: http::Request<Incoming>,
) -> Result<(Request, Permit), Rejection> {
    let headers = http.headers();
    // With mutual TLS, the handshake has checked the name.
    if headers.contains_key(header::ORIGIN) || !(server.settings.tls.is_some() || is_local(headers))
    {
        let why = "a web page may not submit: send no Origin, and localhost or 127.0.0.1 as Host";
        return Err(Rejection::bad(StatusCode::FORBIDDEN, why));
    }
    let format = text(headers, header::CONTENT_TYPE).split(';').next().unwrap_or_default();
    if !format.trim().eq_ignore_ascii_case(JSON) {
        return Err(Rejection::new(Code::MediaType, format!("the Content-Type must be {JSON}")));
    }
    let reading = timeout(server.settings.client_timeout, server.intake.read(http.into_body()));
    let late = |_| Rejection::bad(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    let (body, bytes) = reading.await.map_err(late)??;
    let request = Request::parse(&body).map_err(|why| Rejection::new(Code::BadRequest, why))?;
    Ok((request, bytes))
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A web page can point its own host name at loopback, but then `Host` still has that name.
fn is_local(headers: &HeaderMap) -> bool {
    text(headers, header::HOST).parse::<Authority>().is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

fn conclude(
    server: &Server,
    id: &str,
    start: Instant,
    outcome: Result<Accepted, Rejection>,
) -> Response {
    let time = start.elapsed();
    server.metrics.count(&outcome, time);
    let (response, details) = match outcome {
        Ok(accepted) => {
            let mut checks = Vec::from_iter(accepted.warnings.iter().map(|finding| finding.check));
            checks.dedup();
            let warned = if checks.is_empty() { "" } else { " warnings=" };
            let details = format!("driver={}{warned}", accepted.pod.submission_id());
            (accepted.response(id), details + &checks.join(","))
        }
        Err(rejection) => {
            let cause = rejection.cause.as_ref().map(|cause| format!(" cause={cause:?}"));
            let details = format!("error={}{}", rejection.name(), cause.unwrap_or_default());
            (rejection.response(id), details)
        }
    };
    let (status, millis) = (response.status().as_u16(), time.as_millis());
    log(format_args!("submit id={id:?} status={status} ms={millis} {details}"));
    response
}
