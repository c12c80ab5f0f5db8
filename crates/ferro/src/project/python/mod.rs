//! Python projects: their dependencies and their code, packed for the nodes.

mod archive;
mod code;
mod credentials;
mod entry;
mod environment;
mod gzip;
mod imports;
mod installer;
mod interpreter;
mod local;
mod manifest;
mod packages;
mod provided;
mod requirements;
mod reusable;
mod specifier;
mod submit;
mod target;

pub use code::Code;
pub use environment::{Packer, workers_python};
pub use gzip::digest;
pub use manifest::Project;
pub use reusable::Reusable;

pub const VERSION_KEY: &str = "spark.ferro.python.version";
pub const PLATFORM_KEY: &str = "spark.ferro.python.platform";
pub const INSTALLER_KEY: &str = "spark.ferro.python.installer";
pub const BUNDLE_KEY: &str = "spark.ferro.python.bundle";
