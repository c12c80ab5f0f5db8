//! Finds, opens and shows event logs. The `events` crate sums them.

pub mod file_system;
pub mod logs;
pub mod report;
pub mod server;
pub mod settings;
pub mod submit;
mod web_hdfs;
