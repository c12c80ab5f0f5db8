//! Hadoop without a JVM: site files, HDFS, the ResourceManager and aggregated logs.

mod entities;
mod error;
mod files;
mod location;
mod login;
pub mod logs;
pub mod records;
mod resource_manager;
mod rpc;
mod short_name;
mod site;
mod tokens;
mod writer;

pub use error::{Error, Result};
pub use files::{Files, Status};
pub use location::Location;
pub use login::{Keytab, Login};
pub use resource_manager::{ResourceManager, resource_manager_addresses};
pub use site::{Layer, Site};
pub use tokens::Tokens;
pub use writer::Writer;
