//! The error that users read: what failed, the evidence with its origin, and what to try.

use std::fmt;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub message: String,
    pub evidence: Vec<String>,
    pub hint: Option<String>,
    #[serde(skip)]
    pub exit_code: u8,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), evidence: Vec::new(), hint: None, exit_code: 1 }
    }

    /// Adds a line of evidence. A `Setting` prints with its origin, and without its secrets.
    pub fn evidence(mut self, line: impl fmt::Display) -> Self {
        self.evidence.push(line.to_string());
        self
    }

    pub fn all_evidence(self, lines: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        lines.into_iter().fold(self, Self::evidence)
    }

    /// The first `shown` lines, and how many more there are.
    pub fn some_evidence(
        self,
        shown: usize,
        lines: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Self {
        let mut lines = lines.into_iter();
        let problem = self.all_evidence(lines.by_ref().take(shown));
        match lines.count() {
            0 => problem,
            more => problem.evidence(format!("and {more} more")),
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn exit_code(self, exit_code: u8) -> Self {
        Self { exit_code, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.evidence.iter().try_for_each(|line| write!(f, "\n  {line}"))?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Problem {}
