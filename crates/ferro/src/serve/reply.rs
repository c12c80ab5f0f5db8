//! The answers of the operator's contract (`rest_submission.go`).

use std::fmt::Display;

use http::{HeaderValue, StatusCode, header};
use http_body_util::Full;
use hyper::body::Bytes;
use jiff::Timestamp;
use serde_json::json;
use spark::Redactor;
use spark::checks::Finding;
use spark::kubernetes::names::APP_ID_LABEL;
use spark::kubernetes::request::Refusal;
use spark::kubernetes::{Kind, Pod};

use crate::kubernetes::{Fault, Stop, is_over_quota};
use crate::output;

pub type Response = http::Response<Full<Bytes>>;

pub const JSON: &str = "application/json";
/// The operator reads 1 MiB of a reply, and JSON may spell a byte with six.
const TEXT_LIMIT: usize = 8 << 10;
const WARNING_LIMIT: usize = 16;

/// The operator tries again after `Internal` and `Overloaded`.
#[derive(Clone, Copy, PartialEq)]
pub enum Code {
    BadRequest,
    Arguments,
    Method,
    Exists,
    MediaType,
    Template,
    Internal,
    Overloaded,
}

/// In the order of `Code`.
pub const CODES: [(&str, StatusCode); 8] = [
    ("BAD_REQUEST", StatusCode::BAD_REQUEST),
    ("INVALID_SPARK_SUBMIT_ARGS", StatusCode::BAD_REQUEST),
    ("METHOD_NOT_ALLOWED", StatusCode::METHOD_NOT_ALLOWED),
    ("DRIVER_POD_ALREADY_EXISTS", StatusCode::CONFLICT),
    ("UNSUPPORTED_MEDIA_TYPE", StatusCode::UNSUPPORTED_MEDIA_TYPE),
    ("INVALID_POD_TEMPLATE", StatusCode::UNPROCESSABLE_ENTITY),
    ("INTERNAL_SERVER_ERROR", StatusCode::INTERNAL_SERVER_ERROR),
    ("SUBMITTER_OVERLOADED", StatusCode::SERVICE_UNAVAILABLE),
];

pub struct Accepted {
    pub app_name: String,
    pub pod: Pod,
    pub is_repeat: bool,
    pub warnings: Vec<Finding>,
}

pub struct Rejection {
    pub code: Code,
    pub status: StatusCode,
    /// For the caller alone: it may quote the request.
    message: String,
    /// For the log.
    pub cause: Option<String>,
}

pub fn response(status: StatusCode, format: &'static str, body: impl ToString) -> Response {
    let mut response = Response::new(format!("{}\n", body.to_string().trim_end()).into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(format));
    response
}

fn shown(text: &str) -> String {
    let text = Redactor::urls(text);
    text[..text.floor_char_boundary(TEXT_LIMIT)].to_owned()
}

impl Accepted {
    pub fn status(&self) -> StatusCode {
        if self.is_repeat { StatusCode::OK } else { StatusCode::CREATED }
    }

    pub fn response(&self, id: &str) -> Response {
        let pod = &self.pod.metadata;
        let warnings = self.warnings.iter().take(WARNING_LIMIT);
        let body = json!({
            "submission_id": id,
            "app_name": shown(&self.app_name),
            "message": if self.is_repeat { "the driver exists" } else { "the driver was created" },
            "submitted_at": format!("{:.0}", pod.creation_timestamp.unwrap_or_else(Timestamp::now)),
            "spark_app_id": self.pod.label(APP_ID_LABEL),
            "driver_pod_name": pod.name,
            "driver_pod_uid": pod.uid,
            "namespace": pod.namespace,
            "duplicate_submission": self.is_repeat,
            "warnings": Vec::from_iter(warnings.map(|it| shown(&output::describe(it)))),
        });
        response(self.status(), JSON, body)
    }
}

impl Rejection {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, status: CODES[code as usize].1, message: format!("{message:#}"), cause: None }
    }

    /// For a status that the contract has no code for.
    pub fn bad(status: StatusCode, message: impl Display) -> Self {
        Self { status, ..Self::new(Code::BadRequest, message) }
    }

    pub fn bug() -> Self {
        Self::new(Code::Internal, "the server failed; see its log")
    }

    pub fn name(&self) -> &'static str {
        CODES[self.code as usize].0
    }

    pub fn response(&self, id: &str) -> Response {
        let body = json!({
            "submission_id": id,
            "status": self.status.as_u16(),
            "error_code": self.name(),
            "message": shown(&self.message),
            "timestamp": format!("{:.0}", Timestamp::now()),
        });
        let mut response = response(self.status, JSON, body);
        let headers = response.headers_mut();
        match self.code {
            Code::Method => headers.insert(header::ALLOW, HeaderValue::from_static("POST")),
            Code::Overloaded => headers.insert(header::RETRY_AFTER, HeaderValue::from(2)),
            _ => None,
        };
        response
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Arguments(problem) => Self::new(Code::Arguments, problem),
            Refusal::Template(problem) => Self::new(Code::Template, problem),
        }
    }
}

impl From<Box<Stop>> for Rejection {
    fn from(stop: Box<Stop>) -> Self {
        let Some(fault) = &stop.fault else { return Self::new(Code::Arguments, stop.error) };
        let code = match fault {
            _ if fault.is_busy() || is_over_quota(fault) => Code::Overloaded,
            _ if fault.is_outage() || fault.is(StatusCode::UNAUTHORIZED) => Code::Internal,
            _ if fault.is(StatusCode::UNPROCESSABLE_ENTITY) && stop.kind == Some(Kind::Pod) => {
                Code::Template
            }
            // How the API server refuses a field of the wrong type.
            _ if fault.says("cannot be handled as a Pod") => Code::Template,
            _ => Code::Arguments,
        };
        // The API server's own words may quote an object.
        let cause = match fault {
            Fault::Refused { code, .. } => format!("the API server answered {}", code.as_u16()),
            Fault::NoAnswer(_) => "the API server did not answer".to_owned(),
            Fault::Unreachable(_) => fault.to_string(),
            // And a credential plugin's are not for the caller.
            Fault::SignIn(_) => return Self { cause: Some(fault.to_string()), ..Self::bug() },
        };
        Self { cause: Some(cause), ..Self::new(code, &stop.error) }
    }
}
