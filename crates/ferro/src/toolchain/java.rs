//! Chooses a Java on which the Spark in use runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use spark::{Conf, Env, Problem};

use super::temurin;
use crate::output;
use crate::site::Site;

/// Lists folders of Java homes to search, in place of the usual ones.
const SEARCH_KEY: &str = "spark.ferro.java.searchPath";
const USUAL_FOLDERS: [&str; 3] = ["/usr/lib/jvm", "/usr/java", "/Library/Java/JavaVirtualMachines"];

#[derive(Clone, Debug)]
pub struct Java {
    pub home: PathBuf,
    /// Such as `17.0.15` or `1.8.0_452`.
    pub version: String,
    pub major: u32,
}

impl Java {
    pub fn program(&self) -> String {
        self.home.join("bin/java").to_string_lossy().into_owned()
    }

    /// Reads a home's `release` file, which takes no JVM. On macOS the home lies in a bundle.
    pub(super) fn read(home: &Path) -> Option<Self> {
        let homes = [home.to_owned(), home.join("Contents/Home")];
        let home = homes.into_iter().find(|home| home.join("bin/java").is_file())?;
        let release = std::fs::read_to_string(home.join("release")).ok()?;
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="))?;
        Self::new(home, version.trim_matches('"'))
    }

    /// The home behind a `java` command. Only a wrapper, such as asdf's, has to be run.
    fn behind(program: &Path) -> Option<Self> {
        Self::read(program.canonicalize().ok()?.parent()?.parent()?).or_else(|| {
            let mut java = Command::new(program);
            let output =
                java.args(["-XshowSettings:properties", "-version"]).stdin(Stdio::null()).output();
            let text = String::from_utf8_lossy(&output.ok()?.stderr).into_owned();
            let property = |key| text.lines().find_map(|line| line.trim().strip_prefix(key));
            Self::new(property("java.home = ")?.into(), property("java.version = ")?)
        })
    }

    fn new(home: PathBuf, version: &str) -> Option<Self> {
        let major = version.trim_start_matches("1.").split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self { home, version: version.to_owned(), major: major.parse().ok()? })
    }
}

/// The Java that stock would take, if there is one.
pub fn of_stock(env: &Env) -> Result<Option<Java>> {
    let Some(named) = env.setting("JAVA_HOME", "the Java home") else {
        return Ok(which::which("java").ok().and_then(|program| Java::behind(&program)));
    };
    let home = std::path::absolute(named.value.trim())?;
    match Java::read(&home).or_else(|| Java::behind(&home.join("bin/java"))) {
        None => bail!(
            Problem::new("JAVA_HOME holds no bin/java that runs")
                .evidence(named)
                .hint("set it to the folder that holds bin/java, or unset it")
        ),
        java => Ok(java),
    }
}

/// Stock's choice, unless Spark cannot run on it. Any other goes into `env` as `JAVA_HOME`, for
/// the JVMs that Spark itself starts.
pub fn select(site: &Site, conf: &Conf, env: &mut Env) -> Result<Java> {
    let (release, version) = (site.spark.release, &site.spark.version);
    let unfit = match of_stock(env)? {
        Some(java) if release.working_java.contains(&java.major) => return Ok(java),
        unfit => unfit,
    };
    let mut folders: Vec<PathBuf> = conf.list(SEARCH_KEY).map(Into::into).collect();
    if folders.is_empty() {
        folders.extend(USUAL_FOLDERS.map(Into::into));
        folders.extend(dirs::home_dir().map(|home| home.join(".sdkman/candidates/java")));
    }
    let mut found: Vec<_> = folders.iter().flat_map(|folder| within(folder)).collect();
    found.sort_by(|a, b| a.home.cmp(&b.home));
    let of_major = |major: &u32| found.iter().rfind(|java| java.major == *major).cloned();
    let java = match release.supported_java.iter().find_map(of_major) {
        Some(java) => java,
        None => temurin::get(&site.cache, conf, env, release.supported_java)?,
    };
    if let Some(Java { major, home, .. }) = unfit {
        let (unfit, chosen) = (home.display(), java.home.display());
        output::note(format_args!(
            "Spark {version} does not run on Java {major} ({unfit}); using {chosen}"
        ));
    }
    env.set("JAVA_HOME", java.home.to_string_lossy());
    Ok(java)
}

/// The Java homes directly inside `folder`.
pub(super) fn within(folder: &Path) -> impl Iterator<Item = Java> + use<> {
    let homes = folder.read_dir().into_iter().flatten().flatten().map(|child| child.path());
    // conda's have no `release` file.
    homes.flat_map(|home| Java::read(&home).or_else(|| Java::behind(&home.join("bin/java"))))
}
