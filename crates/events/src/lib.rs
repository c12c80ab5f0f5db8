//! Reads Spark's event logs and sums them as the History Server does. The caller opens the files.

pub mod advice;
mod application;
mod codec;
mod event;
pub mod figures;
pub mod layout;
mod lines;
pub mod memory;
mod outline;
mod replay;
mod secrets;

pub use application::{
    Application, Executor, Job, JobStatus, Metrics, Peaks, Spread, Stage, StageStatus, TaskError,
};
pub use outline::Outline;
pub use replay::Replay;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a Spark event log")]
    NotALog,
    #[error("line {line} is damaged: {cause}")]
    Damaged { line: u64, cause: String },
    #[error("line {0} is longer than the limit of {limit} MiB", limit = lines::LINE_LIMIT >> 20)]
    TooLong(u64),
    #[error("its part {0} is missing")]
    MissingPart(u64),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;
