//! Bytes from elsewhere: HTTP, FTP, object stores, and the cache that keeps them.

pub mod cache;
mod error;
pub mod ftp;
mod hadoop_glob;
mod http;
mod link;
mod parallel;
mod progress;
pub mod store;

pub use error::{Error, Fault};
pub use hadoop_glob::from_hadoop_glob;
pub use http::{Http, Proxy, direct_client, install_crypto};
pub use link::{Link, Login};
pub use parallel::in_parallel;
pub use progress::Progress;
