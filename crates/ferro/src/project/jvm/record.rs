//! The last good build of a folder: what went in, and what came out.

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use fetch::cache::Cache;
use serde::{Deserialize, Serialize};
use spark::{Env, Redactor};

use super::layout::Layout;
use super::module::{Module, SNAPSHOT, foreign_files};
use super::{BUILD_KEY, Build};
use crate::project::inputs::Fingerprint;
use crate::project::{Kind, harmless};

const KIND: &str = "builds-v1";
const FILE: &str = "record.json";
/// What the tools themselves read.
const VARIABLES: &str = "JAVA_HOME JAVA_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS SBT_OPTS \
    MAVEN_ARGS MAVEN_OPTS GRADLE_OPTS GRADLE_USER_HOME";
/// A larger resource is data, and no template.
const TEMPLATE_LIMIT: u64 = 1 << 20;
const GRADLE_PROPERTIES: &str = "ORG_GRADLE_PROJECT_";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub layout: Layout,
    pub modules: Vec<Module>,
    inputs: Fingerprint,
    /// The jars, and the files that their dependencies came as.
    jars: Fingerprint,
    /// The variables that the build files name, and a digest of the environment.
    variables: BTreeSet<String>,
    environment: String,
    ended: SystemTime,
}

/// Why a build is needed.
pub enum Reason {
    First,
    Asked,
    Environment,
    /// Only the tool can tell whether a repository has a newer one.
    Moving(String),
    /// `is_plain` if sources were only added or edited, as a tool that goes by times would notice.
    File {
        path: PathBuf,
        what: &'static str,
        is_plain: bool,
    },
}

impl Reason {
    pub fn is_plain_edit(&self) -> bool {
        matches!(self, Self::File { is_plain: true, .. } | Self::Moving(_))
    }

    /// Completes "building with sbt".
    pub(super) fn words(&self, build: &Build) -> String {
        match self {
            Self::First => String::new(),
            Self::Asked => format!(", because {BUILD_KEY} is always"),
            Self::Environment => ", because Java or a variable that it reads has changed".into(),
            Self::File { path, what, .. } => {
                let path = path.strip_prefix(&build.root).unwrap_or(path).to_string_lossy();
                format!(", because {} {what}", harmless(&path))
            }
            Self::Moving(name) => format!(", because {} may have a newer build", harmless(name)),
        }
    }
}

impl Record {
    fn name(build: &Build) -> String {
        Cache::name([build.kind.name().as_bytes(), build.folder.as_os_str().as_encoded_bytes()])
    }

    pub(super) fn load(cache: &Cache, build: &Build) -> Option<Self> {
        let entry = cache.get(KIND, &Self::name(build))?;
        serde_json::from_slice(&std::fs::read(entry.path().join(FILE)).ok()?).ok()
    }

    /// Without `env`, only files count.
    pub fn staleness(&self, inputs: &Fingerprint, env: Option<&Env>) -> Option<Reason> {
        if env.is_some_and(|env| environment(&self.variables, env) != self.environment) {
            return Some(Reason::Environment);
        }
        let jars = jars(&self.modules);
        let (path, what) = inputs.change_since(&self.inputs).or(jars.change_since(&self.jars))?;
        let is_later = |path: &str| {
            let time = std::fs::metadata(path).and_then(|file| file.modified());
            time.is_ok_and(|time| time > self.ended) && self.layout.is_under_src(Path::new(path))
        };
        let mut edited = inputs.0.iter().filter(|(at, now)| self.inputs.0.get(*at) != Some(now));
        let is_plain = jars == self.jars
            && self.inputs.0.keys().all(|path| inputs.0.contains_key(path))
            && edited.all(|(path, _)| is_later(path) && !is_build_file(path));
        Some(Reason::File { path: path.to_owned(), what, is_plain })
    }

    pub(super) fn moving(&self, build: &Build) -> Option<Reason> {
        // A repository has the version in a file's name or in one of the two folders above it.
        let is_snapshot = |path: &&Path| {
            let mut parts = path.iter().rev().take(3);
            !path.starts_with(&build.root)
                && parts.any(|it| it.to_string_lossy().contains(SNAPSHOT))
        };
        let snapshot = || foreign_files(&self.modules).into_iter().find(is_snapshot)?.file_name();
        let named = self.modules.iter().find_map(|module| module.moving.clone());
        named.or_else(|| Some(snapshot()?.display().to_string())).map(Reason::Moving)
    }

    /// Whether all that these modules depend on is as it was.
    pub fn has_jars_of(&self, modules: &[Module]) -> bool {
        let mut now = Fingerprint::default();
        foreign_files(modules).into_iter().for_each(|file| now.add(file, |_| false));
        now.0.iter().all(|(path, stamp)| self.jars.0.get(path) == Some(stamp))
    }

    /// Runs a build, which gets an empty folder. The old record goes first, so that a build that
    /// fails or is cut off leaves none. `before` is the inputs as they are now.
    pub(super) fn replace(
        cache: &Cache,
        build: &Build,
        before: &Fingerprint,
        run: impl FnOnce(&Path) -> Result<Vec<Module>>,
    ) -> Result<Vec<Module>> {
        let (name, mut built) = (Self::name(build), None);
        cache.remove(KIND, &name)?;
        let label = format!("The last build of {}", build.folder.display());
        cache.get_or_build(KIND, &name, &label, |entry| -> Result<()> {
            let began = SystemTime::now();
            let scratch = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(entry)?;
            let mut modules = run(scratch.path())?;
            modules.iter_mut().filter(|at| at.is_packaged()).try_for_each(Module::read_manifest)?;
            let record = Self::new(build, modules, before, began);
            fs_err::write(entry.join(FILE), serde_json::to_vec(&record)?)?;
            built = Some(record.modules);
            Ok(())
        })?;
        built.context("another ferro is building this folder; submit again when it has finished")
    }

    fn new(build: &Build, modules: Vec<Module>, before: &Fingerprint, began: SystemTime) -> Self {
        let layout = Layout::new(build, &modules);
        let mut inputs = layout.fingerprint();
        // The tool may have missed what happened while it ran, so that must show as a change.
        let start = began.duration_since(UNIX_EPOCH).unwrap_or_default();
        let start = (start.as_secs() as i64, i64::from(start.subsec_nanos()));
        let is_new = |path: &str| {
            std::fs::metadata(path).is_ok_and(|file| (file.ctime(), file.ctime_nsec()) > start)
        };
        for (path, stamp) in &mut inputs.0 {
            match before.0.get(path) {
                Some(old) => *stamp = *old,
                None if is_new(path) => *stamp = 0,
                None => {}
            }
        }
        let is_output =
            |path: &str| modules.iter().any(|at| Path::new(path).starts_with(&at.output));
        let is_gone = |path: &str| !inputs.0.contains_key(path) && !Path::new(path).exists();
        let gone = before.0.keys().filter(|path| is_gone(path) && !is_output(path));
        let gone: Vec<_> = gone.map(|path| (path.clone(), 0)).collect();
        inputs.0.extend(gone);
        let variables = inputs.0.keys().flat_map(|path| variables_in(path, build.kind)).collect();
        let environment = environment(&variables, build.env);
        Self {
            layout,
            jars: jars(&modules),
            modules,
            inputs,
            variables,
            environment,
            ended: SystemTime::now(),
        }
    }
}

fn jars(modules: &[Module]) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    let packaged = modules.iter().filter(|module| module.is_packaged());
    let all = packaged.flat_map(|at| at.libraries.iter().map(PathBuf::as_path).chain([at.jar()]));
    let all: BTreeSet<_> = all.chain(foreign_files(modules)).collect();
    all.into_iter().for_each(|jar| fingerprint.add(jar, |_| false));
    fingerprint
}

fn is_build_file(path: &str) -> bool {
    let in_project = path.rsplit('/').nth(1) == Some("project") && path.ends_with(".scala");
    in_project
        || path.contains("/buildSrc/")
        || [".sbt", "/pom.xml", ".gradle", ".gradle.kts"].iter().any(|end| path.ends_with(end))
}

/// The variables that may reach the jar through this file. Maven also fills in `${env.STAGE}` in
/// its settings and in resources.
fn variables_in(path: &str, kind: Kind) -> Vec<String> {
    let text = || jvm::decode(&std::fs::read(path).unwrap_or_default()).0.into_owned();
    let is_source = [".java", ".scala", ".kt", ".jar"].iter().any(|end| path.ends_with(end));
    let is_small = || std::fs::metadata(path).is_ok_and(|file| file.len() <= TEMPLATE_LIMIT);
    if is_build_file(path) {
        named_variables(&text())
    } else if kind == Kind::Maven && !is_source && is_small() {
        placeholders(&text(), &["${env.", "@env."])
    } else {
        Vec::new()
    }
}

fn is_outside_name(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_'
}

/// The word after each of `starts`.
fn placeholders(text: &str, starts: &[&str]) -> Vec<String> {
    let rests = starts.iter().flat_map(|start| text.split(start).skip(1));
    rests.flat_map(|rest| rest.split(is_outside_name).next()).map(String::from).collect()
}

/// Every capitalised word, since a script may hand one to a function that reads the environment,
/// and other names where they are plainly read.
fn named_variables(text: &str) -> Vec<String> {
    let is_name = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(char::is_lowercase)
    };
    let capitalised = text.split(is_outside_name).filter(is_name).map(String::from);
    let starts = ["${env.", "env(\"", "env('", "env.get(\"", "env.getOrElse(\""];
    capitalised.chain(placeholders(text, &starts)).collect()
}

/// Secrets are left out: even a digest could give a weak one away.
fn environment(named: &BTreeSet<String>, env: &Env) -> String {
    let counts = |name: &str| {
        named.contains(name)
            || VARIABLES.split(' ').any(|known| known == name)
            || name.starts_with(GRADLE_PROPERTIES)
    };
    let redactor = &Redactor::default();
    let variables = env.iter().filter(|(name, _)| counts(name));
    let variables = variables.flat_map(|(name, value)| {
        value.split(' ').map(move |word| format!("{name}={}", redactor.value(name, word)))
    });
    let java = which::which("java").ok().and_then(|java| java.canonicalize().ok());
    Cache::name(variables.chain(java.map(|java| java.display().to_string())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_found_in_each_tools_spelling() {
        let text = "val v = sys.env.getOrElse(\n  \"SPARK_VERSION\", \"4\")\n<a>${env.stage}</a>\n\
            providers.environmentVariable('B_2')\nval other = System.getenv(\"region\")";
        assert_eq!(named_variables(text), ["SPARK_VERSION", "B_2", "stage", "region"]);
    }

    #[test]
    fn maven_reads_variables_in_resources() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "URL=${env.STAGE}.db\nb=@env.REGION@").unwrap();
        assert_eq!(variables_in(file.path().to_str().unwrap(), Kind::Maven), ["STAGE", "REGION"]);
    }
}
