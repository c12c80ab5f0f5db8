//! `--packages` and remote files. `ferro explain` resolves as a submit does, so most tests start no JVM.

mod faults;
mod ivy;
pub mod real;
mod remote;
pub mod repository;
mod rules;
mod sources;
pub mod stores;

use std::process::Command;

use crate::context::{Context, Outcome, run};
use repository::{Repository, Server};

/// A context whose default repository is `central`, on a server of its own.
struct Lab {
    context: Context,
    central: Repository,
    server: Server,
}

impl Lab {
    fn new() -> Self {
        let context = Context::new();
        context.write("app.py", "");
        // A driver that only shows its arguments.
        context.write("java/release", "JAVA_VERSION=\"17.0.1\"");
        context.write_script("java/bin/java", "#!/bin/sh\nprintf '%s\\n' \"$@\"");
        let central = Repository(context.path("central"));
        Self { server: Server::start(&central.0), central, context }
    }

    fn ferro(&self, line: &str) -> Command {
        let mut command = self.context.ferro(line);
        command.env("DEFAULT_ARTIFACT_REPOSITORY", self.server.url());
        command.env("JAVA_HOME", self.context.path("java"));
        command
    }

    fn submit(&self, options: &str) -> Outcome {
        run(&mut self.ferro(&format!("submit {options} app.py")))
    }

    /// Another repository, and its server.
    fn other(&self, folder: &str) -> (Repository, Server) {
        (Repository(self.context.path(folder)), Server::start(&self.context.path(folder)))
    }
}

/// The paths that the driver got after `flag`.
#[track_caller]
fn paths(outcome: &Outcome, flag: &str) -> Vec<String> {
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    let list = outcome.stdout.lines().skip_while(|word| *word != flag).nth(1).unwrap_or_default();
    list.split_terminator(',')
        .map(|uri| uri.trim_start_matches("file:").replace("%20", " "))
        .collect()
}

/// The names of the driver's jars, in order.
#[track_caller]
fn jars(outcome: Outcome) -> String {
    let name = |path: &String| path.rsplit('/').next().unwrap().trim_end_matches(".jar").to_owned();
    paths(&outcome, "--jars").iter().map(name).collect::<Vec<_>>().join(" ")
}
