//! sbt. One command is added to the session, so that one start of sbt builds and answers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Build;
use super::module::Module;

const VERSION_FILE: &str = "project/build.properties";

/// A module may have a `build.sbt` too, but only the top names sbt's version.
pub fn root(folder: &Path) -> PathBuf {
    let with = |name| folder.ancestors().find(|at| at.join(name).is_file());
    with(VERSION_FILE).or_else(|| with("build.sbt")).unwrap_or(folder).to_owned()
}

/// Where the user's own settings and plugins are.
pub fn global_folders() -> Vec<PathBuf> {
    let global = dirs::home_dir().unwrap_or_default().join(".sbt");
    ["1.0", "1.0/plugins", "2", "2/plugins"].map(|name| global.join(name)).into()
}

pub(super) fn build(build: &Build, scratch: &Path) -> Result<Vec<Module>> {
    let mut sbt = build.tool("sbt", &["sbtx", "sbt"])?;
    // A server would not see this environment. From sbt 2 on, the script uses one by default.
    let properties = std::fs::read(build.root.join(VERSION_FILE)).unwrap_or_default();
    let properties = jvm::properties::parse(&jvm::decode(&properties).0).unwrap_or_default();
    if properties.iter().any(|at| at.key == "sbt.version" && !at.value.starts_with(['0', '1'])) {
        sbt.arg("--server");
    }
    sbt.env_remove("SBT_NATIVE_CLIENT");
    sbt.args(["-Dsbt.server.autostart=false", "-Dsbt.supershell=false"]);
    let script = include_str!("report.sbt").lines().filter(|line| !line.starts_with("//"));
    sbt.arg(format!("set {}", script.collect::<Vec<_>>().join("\n"))).arg("ferroReport");
    build.report(&mut sbt, scratch)
}
