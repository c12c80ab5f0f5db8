//! Runs a build tool, or the project's wrapper of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use spark::{Problem, Redactor};

use super::Build;
use crate::{output, process};

impl Build<'_> {
    /// The first of `wrappers` in the named folder or above it in the build, or else `program`.
    pub(super) fn tool(&self, program: &str, wrappers: &[&str]) -> Result<Command> {
        let folders = self.folder.ancestors().take_while(|at| at.starts_with(&self.root));
        let mut paths = folders.flat_map(|folder| wrappers.iter().map(|name| folder.join(name)));
        let mut command = match paths.find(|path| path.is_file()) {
            Some(wrapper) => self.wrapper(&wrapper)?,
            None if which::which(program).is_ok() => process::command(program, self.env),
            None => bail!(
                Problem::new(format!(
                    "{} needs {program}, which is not on PATH",
                    self.folder.display()
                ))
                .hint(format!(
                    "install {}, or add its wrapper {} to the project",
                    self.kind.name(),
                    wrappers[0]
                ))
                .exit_code(127)
            ),
        };
        command.current_dir(&self.root);
        let mut env = self.env.clone();
        // A JVM under the C locale cannot open such a folder.
        if !self.folder.as_os_str().is_ascii() {
            crate::local::locale::leave_ascii(&mut env);
            command.envs(env.get("LC_ALL").map(|locale| ("LC_ALL", locale)));
        }
        Ok(command)
    }

    /// A checkout from Windows or a zip loses the script's mode, or has carriage returns in it.
    fn wrapper(&self, path: &Path) -> Result<Command> {
        let bytes = fs_err::read(path)?;
        let (text, has_mark) = jvm::decode(&bytes);
        let is_executable = rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
        if !text.starts_with("#!") || (is_executable && !has_mark && !text.contains("\r\n")) {
            return Ok(process::command(path, self.env));
        }
        let mut bash = process::command("bash", self.env);
        bash.arg("-c").arg(text.replace("\r\n", "\n")).arg(path);
        Ok(bash)
    }

    /// Tells `report.sbt` or `report.gradle` what to build and where to answer, and runs it.
    pub(super) fn report(
        &self,
        command: &mut Command,
        scratch: &Path,
    ) -> Result<Vec<super::Module>> {
        let reports = scratch.join("reports");
        fs_err::create_dir(&reports)?;
        self.run(command.env("FERRO_PROJECT", self.folder).env("FERRO_REPORT", &reports), scratch)?;
        super::module::read_reports(&reports)
    }

    /// The tool's words go to stderr. A program that reads them gets them without secrets, and
    /// only on a failure or request: a download of `mongodb-driver-3.jar` would give Airflow a
    /// driver's id.
    pub(super) fn run(&self, command: &mut Command, scratch: &Path) -> Result<()> {
        let log = scratch.join("log");
        if io::stderr().is_terminal() {
            command.stdout(io::stderr());
        } else {
            let file = File::create(&log)?;
            command.stdout(file.try_clone()?).stderr(file);
        }
        let tool = self.kind.name();
        // Standard input is the job's.
        let status = command.stdin(Stdio::null()).status().map_err(|error| {
            Problem::new(format!("cannot run {}: {error}", command.get_program().display()))
        })?;
        if self.is_verbose || !status.success() {
            show(&log);
        }
        if status.success() {
            return Ok(());
        }
        bail!(
            Problem::new(format!(
                "{tool} could not build {}; nothing was submitted",
                self.folder.display()
            ))
            .hint(format!("{tool}'s own message is above"))
        )
    }
}

/// A JVM repeats `JAVA_TOOL_OPTIONS`, which is where a proxy's password goes.
fn show(log: &Path) {
    let lines = File::open(log).into_iter().flat_map(|log| BufReader::new(log).split(b'\n'));
    for line in lines.map_while(Result::ok) {
        output::line(Redactor::message(&String::from_utf8_lossy(&line)));
    }
}
