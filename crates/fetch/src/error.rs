//! What can go wrong with a transfer, and which faults are worth another try.

use std::time::Duration;
use std::{fmt, io, thread};

/// The pause before each further try.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1500)];

/// A failed transfer. `place` is free of credentials.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct Error {
    pub place: String,
    pub fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Invalid(String),
    #[error("HTTP {}", reqwest::StatusCode::from_u16(*.0).unwrap_or_default())]
    Status(u16),
    /// The server's refusal, in a protocol other than HTTP.
    #[error("{0}")]
    Refused(String),
    #[error("network error: {0}")]
    Network(String),
    #[error("network error: no answer in {} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("the download was cut off: {0}")]
    CutOff(String),
    #[error("larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("cannot write the download: {0}")]
    Write(io::Error),
}

impl Error {
    pub fn new(place: impl fmt::Display, fault: Fault) -> Self {
        Self { place: place.to_string(), fault }
    }

    /// Whether the server said that it has no such file.
    pub fn is_not_found(&self) -> bool {
        matches!(self.fault, Fault::Status(404 | 410))
    }
}

impl Fault {
    /// A time-out is not among them: it has used up the user's patience already.
    fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Network(_) | Self::CutOff(_) | Self::Status(408 | 429 | 500 | 502 | 503 | 504)
        )
    }
}

/// Runs `attempt` until it succeeds, fails for good or has had its tries.
pub(crate) fn retry<T>(
    place: impl fmt::Display,
    mut attempt: impl FnMut() -> Result<T, Fault>,
) -> Result<T, Error> {
    let mut pauses = PAUSES.into_iter();
    loop {
        match (attempt(), pauses.next()) {
            (Err(fault), Some(pause)) if fault.may_pass() => thread::sleep(pause),
            (outcome, _) => return outcome.map_err(|fault| Error::new(place, fault)),
        }
    }
}

/// The innermost cause. The outer ones repeat the URL, query and all.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error).to_string()
}
