//! Talks to YARN and HDFS. `spark::yarn` decides what to send.

mod conf_archive;
mod connection;
mod display;
mod explain;
mod handover;
mod inputs;
mod jar_cache;
mod leftovers;
mod logs;
mod manage;
mod node;
mod printer;
mod report;
mod scheduler;
mod shared_jars;
mod staging;
mod submit;
mod wait;

pub use self::explain::explain;
pub use self::handover::needs_stock;
pub use self::jar_cache::{JarCache, share_with_client};
pub use self::logs::LogChoice;
pub use self::manage::Yarn;
pub use self::submit::run;
