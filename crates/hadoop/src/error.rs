//! Hadoop's failures, sorted by what a caller can do about them.

use hadoop_native::HadoopError;
use hdfs_native::HdfsError;

/// The libraries keep the cause to themselves.
const NO_MECHANISM: &str =
    "the server wants Kerberos, and there is no valid ticket or keytab for it";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, a site file or a log file makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0} does not exist")]
    NotFound(String),
    #[error("{0} exists already")]
    Exists(String),
    #[error("{0}")]
    Denied(String),
    /// Kerberos, or the exchange around it.
    #[error("cannot sign in: {0}")]
    SignIn(String),
    #[error("the cluster uses Kerberos, and this machine has no GSSAPI library that loads")]
    NoKerberos,
    /// No server answered. A request may have been carried out all the same.
    #[error("{0}")]
    Unreachable(String),
    /// An exception on the server, by the simple name of its class.
    #[error("{message}")]
    Remote { class: String, message: String },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub fn is_remote(&self, name: &str) -> bool {
        matches!(self, Self::Remote { class, .. } if class == name)
    }

    /// The server sends its whole stack trace. The lines before the first frame say it all.
    fn remote(class: &str, trace: &str) -> Self {
        let message = trace.split("\n\tat ").next().unwrap_or_default().trim().to_owned();
        match class.rsplit(['.', '$']).next().unwrap_or_default() {
            "AccessControlException" | "AuthorizationException" => Self::Denied(message),
            "SaslException" | "GSSException" => Self::SignIn(message),
            class => Self::Remote { class: class.to_owned(), message },
        }
    }

    pub(crate) fn of_hdfs(error: HdfsError, place: impl std::fmt::Display) -> Self {
        match error {
            HdfsError::FileNotFound(_) => Self::NotFound(place.to_string()),
            HdfsError::AlreadyExists(_) => Self::Exists(place.to_string()),
            HdfsError::PermissionDenied(trace) => Self::remote("AccessControlException", &trace),
            HdfsError::RPCError(class, trace) | HdfsError::FatalRPCError(class, trace) => {
                Self::remote(&class, &trace)
            }
            HdfsError::SASLError(cause) | HdfsError::GSSAPIError(_, _, cause) => {
                Self::SignIn(cause)
            }
            HdfsError::NoSASLMechanism => Self::SignIn(NO_MECHANISM.into()),
            HdfsError::IOError(cause) => Self::Unreachable(format!("{place}: {cause}")),
            other => Self::Invalid(format!("{place}: {other}")),
        }
    }

    pub(crate) fn of_local(error: std::io::Error, place: impl std::fmt::Display) -> Self {
        match error.kind() {
            std::io::ErrorKind::NotFound => Self::NotFound(place.to_string()),
            std::io::ErrorKind::AlreadyExists => Self::Exists(place.to_string()),
            std::io::ErrorKind::PermissionDenied => Self::Denied(format!("{place}: {error}")),
            kind => Self::Io(std::io::Error::new(kind, format!("{place}: {error}"))),
        }
    }
}

impl From<HadoopError> for Error {
    fn from(error: HadoopError) -> Self {
        match error {
            HadoopError::RPCError(class, trace) | HadoopError::FatalRPCError(class, trace) => {
                Self::remote(&class, &trace)
            }
            HadoopError::SASLError(cause) | HadoopError::GSSAPIError(_, _, cause) => {
                Self::SignIn(cause)
            }
            HadoopError::NoSASLMechanism => Self::SignIn(NO_MECHANISM.into()),
            HadoopError::IOError(cause) => Self::Unreachable(cause.to_string()),
            other => Self::Invalid(other.to_string()),
        }
    }
}
