//! Talks to standalone masters and to Mesos dispatchers. `spark::standalone` decides what to send.
//!
//! `rpc` and `http` carry one request, `masters` finds the leader, and the rest are the commands.

mod driver;
mod explain;
mod http;
mod local_paths;
mod logs;
mod manage;
mod masters;
mod rpc;
mod submit;
pub mod upload;
mod web;

pub use explain::explain;
pub use manage::Standalone;
pub use submit::{needs_stock, run};

use std::io;

use spark::Problem;

/// Why a request got no answer. Whether a submit may be sent again depends on the kind.
#[derive(Debug, thiserror::Error)]
enum Fault {
    /// Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The master may have acted on the request.
    #[error("{0}")]
    Lost(String),
    /// The master did not act, and would not on another try.
    #[error("{}", .0.message)]
    Refused(Problem),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

/// A failure in the words of its innermost cause.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error);
    match root.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => "no answer in time".to_owned(),
        Some(io::ErrorKind::UnexpectedEof) => "the connection was closed".to_owned(),
        _ => root.to_string(),
    }
}
