//! Gradle. An init script adds one task, so the project's own files stay as they are.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spark::Env;

use super::Build;
use super::module::Module;

pub fn root(folder: &Path) -> PathBuf {
    let is_top = |at: &&Path| {
        ["settings.gradle", "settings.gradle.kts"].iter().any(|name| at.join(name).is_file())
    };
    folder.ancestors().find(is_top).unwrap_or(folder).to_owned()
}

/// The user's own properties and init scripts.
pub fn settings(env: &Env) -> Vec<PathBuf> {
    let usual = || dirs::home_dir().unwrap_or_default().join(".gradle");
    let home = env.get("GRADLE_USER_HOME").map_or_else(usual, Into::into);
    ["gradle.properties", "init.gradle", "init.gradle.kts", "init.d"]
        .map(|name| home.join(name))
        .into()
}

pub(super) fn build(build: &Build, scratch: &Path) -> Result<Vec<Module>> {
    let script = scratch.join("report.gradle");
    fs_err::write(&script, include_str!("report.gradle"))?;
    let mut gradle = build.tool("gradle", &["gradlew"])?;
    gradle.current_dir(build.folder).arg("--init-script").arg(script);
    // The task reads the project as it runs, which a cached configuration does not allow.
    gradle.args([
        "-Dorg.gradle.configuration-cache=false",
        "-Dorg.gradle.unsafe.configuration-cache=false",
    ]);
    build.report(gradle.arg("ferroReport"), scratch)
}
