//! Projects, built by the real sbt, Maven and Gradle as this machine has them configured.

mod changes;
mod init;
mod real;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::context::{Context, Outcome, lasting_cache, project, run};

/// A package of conda-forge, installed once.
fn conda(package: &str) -> PathBuf {
    let name = format!("conda-{}", package.replace('=', "-"));
    let cache = fetch::cache::Cache::new(lasting_cache());
    let entry = cache.get_or_build("tools-v1", &name, package, |folder| {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "-qy", "--no-deps", "-c", "conda-forge", package, "-p"]);
        run(micromamba.arg(folder.join("env"))).succeeded();
        std::io::Result::Ok(())
    });
    entry.unwrap().keep().join("env")
}

/// Any program, with the build tools on `PATH` and the caller's settings for them.
fn with_tools(mut command: Command) -> Command {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let [sbt, gradle] = ["sbt=1.12.6", "gradle=9.3.1"].map(|name| conda(name).join("bin"));
        format!("{}:{}:{}", sbt.display(), gradle.display(), std::env::var("PATH").unwrap())
    });
    let is_kept = |name: &str| {
        ["HOME", "SSL_", "PIP_", "SBT_", "MAVEN_", "COURSIER_", "GRADLE_USER", "PYENV_"]
            .iter()
            .any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
    };
    command.envs(std::env::vars().filter(|(name, _)| is_kept(name))).env("PATH", &*PATH);
    // No daemon may outlive its test, and short runs gain nothing from the last compiler.
    command.env("GRADLE_OPTS", "-Dorg.gradle.daemon=false");
    command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    command
}

fn ferro(context: &Context, line: &str) -> Outcome {
    run(&mut with_tools(context.ferro(line)))
}

/// Copies a folder of this one, without the files whose paths hold one of `without`.
fn copy(context: &Context, from: &str, to: &str, without: &[&str]) {
    let from = project("crates/ferro/tests/cli/projects").join(from);
    for file in walkdir::WalkDir::new(&from).into_iter().flatten() {
        let name = file.path().strip_prefix(&from).unwrap().to_str().unwrap();
        if file.file_type().is_file() && !without.iter().any(|part| name.contains(part)) {
            context.write(&format!("{to}/{name}"), fs::read(file.path()).unwrap());
        }
    }
}

#[track_caller]
fn edit(path: impl AsRef<Path>, old: &str, new: &str) {
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(old), "no {old:?} in:\n{text}");
    fs::write(path, text.replacen(old, new, 1)).unwrap();
}

/// The names of the jars that `explain --json` lists, the job's own last.
#[track_caller]
fn jars(explained: Outcome) -> Vec<String> {
    let json = explained.succeeded().json();
    let settings = json["settings"].as_array().unwrap();
    let setting = settings.iter().find(|setting| setting["key"] == "spark.jars").unwrap();
    let uris = setting["value"].as_str().unwrap().split(',');
    uris.map(|uri| uri.rsplit('/').next().unwrap().to_owned()).collect()
}
