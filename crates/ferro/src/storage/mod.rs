//! HDFS and object stores, where a job of any master may keep its files.

pub mod configuration;
mod hdfs;
pub mod notes;
mod session;
pub mod stores;
pub mod upload;

pub use self::hdfs::Hdfs;
pub use self::session::{Storage, advise, keytab};
