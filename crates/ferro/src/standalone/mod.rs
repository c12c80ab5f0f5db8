//! Talks to standalone masters and to Mesos dispatchers. `spark::standalone` decides what to send.
//!
//! `rpc` and `http` carry one request, `masters` finds the leader, and the rest are the commands.

mod driver;
mod explain;
mod handover;
mod http;
mod inputs;
mod local_paths;
mod logs;
mod manage;
mod masters;
mod rpc;
mod submit;
pub mod upload;
mod wait;
mod web;

pub use explain::explain;
pub use handover::needs_stock;
pub use manage::Standalone;
pub use submit::{report_or_hold, run};

use std::io::{self, Read};
use std::time::{Duration, Instant};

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

/// An answer that comes drop by drop passes each read's own time limit. This one is for the whole.
struct Deadline<R> {
    source: R,
    end: Instant,
}

impl<R> Deadline<R> {
    /// A large answer over a slow link may take several times what one read is given.
    fn new(source: R, for_read: Duration) -> Self {
        Self { source, end: Instant::now() + for_read * 6 }
    }
}

impl<R: Read> Read for Deadline<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.end {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.source.read(buffer)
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
