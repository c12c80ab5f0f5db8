//! Why a job failed, from its logs and from what its cluster says.
//!
//! `scan` keeps the telling lines of a stream, `verdict` picks the first cause among them, and
//! `rules` is the table of known causes.

mod advice;
mod facts;
mod finder;
mod memory;
mod packages;
mod quote;
mod rules;
mod scan;
mod shapes;
mod verdict;

use std::fmt;

use serde::Serialize;

pub use self::quote::{defuse, without_secrets};
pub use self::scan::Scanner;
use crate::app::AppStatus;
use crate::{Conf, Installation};

/// What is known besides the log.
#[derive(Default)]
pub struct Case<'a> {
    pub status: Option<&'a AppStatus>,
    /// The settings of this very submit.
    pub conf: Option<&'a Conf>,
    pub spark: Option<&'a Installation>,
}

/// The field names are those of `--json`.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub rule: &'static str,
    pub cause: String,
    /// Whether the evidence is what ended or holds up the job, and not only the likeliest error.
    #[serde(rename = "certain")]
    pub is_certain: bool,
    pub evidence: Vec<Quote>,
    pub fix: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Quote {
    pub source: Option<String>,
    pub line: Option<u64>,
    pub text: String,
}

impl Scanner {
    pub fn diagnose(self, case: &Case) -> Diagnosis {
        verdict::judge(&self.finish(), case)
    }
}

impl Diagnosis {
    fn new(rule: &'static str, cause: &str) -> Self {
        let (evidence, notes) = Default::default();
        Self { rule, cause: cause.into(), is_certain: true, evidence, fix: None, notes }
    }
}

/// No caller of a submit can mistake this text for a line of stock's.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.rule {
            "unknown" | "client-mode" | "succeeded" | "running" | "pending" => "",
            _ if self.is_certain => "cause: ",
            _ => "likely cause: ",
        };
        let mut lines = vec![format!("{label}{}", self.cause)];
        lines.extend(self.evidence.iter().map(|Quote { source, line, text }| {
            let line = line.map(|number| format!("line {number}"));
            let place = Vec::from_iter(line.into_iter().chain(source.clone())).join(", ");
            format!("  {place} | {text}")
        }));
        lines.extend(self.fix.iter().map(|fix| format!("fix: {fix}")));
        lines.extend(self.notes.iter().map(|note| format!("note: {note}")));
        f.write_str(&defuse(&lines.join("\n")))
    }
}

#[cfg(test)]
mod tests;
