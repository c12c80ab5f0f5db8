//! What a submit means, decided on plain values. Nothing in this crate reads or writes anything.

pub mod app;
pub mod args;
pub mod checks;
mod conf;
pub mod diagnosis;
mod env;
pub mod handover;
mod installation;
mod job;
pub mod kubernetes;
pub mod launch;
mod master;
pub mod option_string;
mod problem;
mod redact;
mod release;
mod resource;
pub mod sources;
pub mod standalone;
pub mod units;
pub mod yarn;

pub use conf::{Conf, Origin, Setting};
pub use env::Env;
pub use installation::Installation;
pub use job::{Application, DeployMode, Job, Language, Packages, Primary};
pub use master::{HostPort, Master};
pub use problem::{Problem, Result};
pub use redact::{REDACTED, Redactor};
pub use release::{Release, Version};
pub use resource::{Disk, Resource, Upload};

fn pattern(text: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(text).expect("the pattern is a constant")
}
