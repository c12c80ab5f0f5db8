//! Standalone and Mesos cluster mode: on real masters, and on a stand-in for their faults.

mod failover;
mod faults;
pub mod lab;
mod real;
