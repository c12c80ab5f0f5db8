//! Starting other programs, and becoming them.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use spark::{Env, Problem};

pub fn command(program: impl AsRef<OsStr>, env: &Env) -> Command {
    let mut command = Command::new(program);
    for (name, value) in env.changes() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// Replaces ferro with `command`, so that callers' signals and streams reach it directly.
/// Returns only if that fails, with the exit code that a shell would give.
pub fn exec(command: &mut Command) -> Problem {
    let error = command.exec();
    let problem = Problem::new(format!("cannot run {}: {error}", command.get_program().display()));
    match error.kind() {
        io::ErrorKind::ArgumentListTooLong => problem
            .hint("move settings to a --properties-file, and name jars with a glob")
            .exit_code(126),
        io::ErrorKind::NotFound => problem.hint("install it, or correct its path").exit_code(127),
        _ => problem.hint("check that it is a program that you may run").exit_code(126),
    }
}

/// What a command prints on stdout, if it succeeds.
pub fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|at| at.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// A path from which the program that ferro execs can read `text`. The file has no name, so it is
/// private and nothing is left of it.
pub fn inherited_file(text: &str) -> io::Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
    Ok(format!("/dev/fd/{}", file.into_raw_fd()))
}
