//! The `ferro` binary, run as users run it, on real Spark.

mod context;

mod callers;
mod checks;
mod client;
mod faults;
mod history;
mod installing;
mod kubernetes;
mod packages;
mod projects;
mod python_projects;
mod saved;
mod serve;
mod shells;
mod standalone;
mod toolchain;
mod tuning;
mod why;
mod yarn;
