//! Why a resolution failed, with the evidence.

/// What the user can do about an error depends on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    NotFound,
    /// A coordinate, POM, download or settings file is wrong.
    Invalid,
    /// A repository is overloaded, or broke off an answer.
    Busy,
    Network,
    /// A repository answered 401 or 403.
    Denied,
    /// The cache cannot be written.
    Disk,
    /// The settings need Ivy itself.
    Unsupported,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The modules that led to the one at fault, starting at an entry of `--packages`.
    pub chain: Vec<String>,
    /// What each repository answered.
    pub answers: Vec<String>,
}

/// Why a lookup has no value. After `Pending`, the caller waits for a download and asks again.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    Pending,
    Failed(Error),
}

pub(crate) type Lookup<T> = Result<T, Miss>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), chain: Vec::new(), answers: Vec::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Sums up the answers of all repositories. The gravest one sets the kind.
    pub(crate) fn from_answers(wanted: impl std::fmt::Display, answers: Vec<Error>) -> Self {
        let kind = answers.iter().map(|answer| answer.kind).max().unwrap_or(ErrorKind::NotFound);
        let message = match kind {
            ErrorKind::NotFound => format!("unresolved dependency: {wanted} was not found"),
            _ => format!("unresolved dependency: {wanted} could not be downloaded"),
        };
        let answers = answers.into_iter().map(|answer| answer.message).collect();
        Self { answers, ..Self::new(kind, message) }
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::new(ErrorKind::Disk, format!("cannot store a package: {cause}"))
    }
}

impl From<fetch::Error> for Error {
    fn from(error: fetch::Error) -> Self {
        let kind = match error.fault {
            _ if error.is_not_found() => ErrorKind::NotFound,
            fetch::Fault::Status(401 | 403) => ErrorKind::Denied,
            fetch::Fault::Network(_) | fetch::Fault::Timeout(_) => ErrorKind::Network,
            fetch::Fault::Status(408 | 429 | 500..) | fetch::Fault::CutOff(_) => ErrorKind::Busy,
            fetch::Fault::Write(_) => ErrorKind::Disk,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.to_string())
    }
}
