//! The `ferro` command: everything that reads, writes, prints or starts something.

// These macros panic on a closed pipe. `output` does not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod application;
mod cache;
mod checks;
mod cluster;
mod commands;
mod dependencies;
mod globs;
mod history;
mod kubernetes;
mod launcher;
mod local;
mod marker;
mod output;
mod process;
mod project;
mod runtime;
mod section;
mod serve;
mod shim;
mod signals;
mod site;
mod standalone;
mod stock;
mod storage;
mod submission;
mod submits;
mod toolchain;
mod tuning;
mod why;
mod yarn;

use std::process::ExitCode;

fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| output::failure(&error))
}
