//! Finds Spark and Java, and installs them where there is none.

mod class_id;
mod facts;
mod find;
pub mod java;
pub mod managed;
mod tarball;
mod temurin;
mod wanted;

pub use class_id::{class_id, rpc_class_ids};
pub use facts::cached;
pub use find::{PIN_KEY, check_pin, find_spark, read_home};
pub use managed::find_or_install;
pub use wanted::Wanted;

/// The kinds of cache entry that hold installations.
pub const KINDS: [&str; 2] = [managed::KIND, temurin::KIND];
