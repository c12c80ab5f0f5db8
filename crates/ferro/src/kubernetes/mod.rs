//! Talks to the Kubernetes API server. `spark::kubernetes` decides what to send.

mod account;
mod checks;
mod client;
mod create;
mod display;
mod explain;
mod handover;
pub mod inputs;
pub mod leftovers;
mod logs;
mod manage;
mod oidc;
mod plugin;
mod recent;
mod sign_in;
mod submit;
mod wait;
mod watch;

use spark::checks::Finding;
use spark::kubernetes::Pod;
use tokio_util::sync::CancellationToken as Cancel;

pub use self::client::{Client, Fault};
pub use self::create::{Cause, complete, is_over_quota};
pub use self::explain::explain;
pub use self::handover::needs_stock;
pub use self::manage::Kubernetes;
pub use self::sign_in::Login;
pub use self::submit::{Stop, Submit, run};

/// What happens on the way, for the caller to show or to drop.
pub enum Event<'a> {
    Finding(&'a Finding),
    Changed(&'a Pod),
    /// Why the driver is not starting.
    Obstacle(&'a str),
    Outage(&'a client::Fault),
}

pub type Report<'a> = &'a (dyn Fn(Event) + Sync);
