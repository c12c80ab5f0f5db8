//! Bytes from elsewhere: HTTP, FTP, object stores, and the cache that keeps them.

pub mod cache;
mod error;
mod http;
mod link;
mod progress;

pub use error::{Error, Fault};
pub use http::{Http, Proxy, install_crypto};
pub use link::{Link, Login};
pub use progress::Progress;
