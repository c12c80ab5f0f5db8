//! Whether the application is a project, and of which kind.

use std::path::{Path, PathBuf};

use spark::args::{Action, Arguments, Flag};
use spark::{Application, Conf, Problem, Result};

use crate::site::LocalDisk;

const KEY: &str = "spark.ferro.project.kind";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sbt,
    Maven,
    Gradle,
    Python,
}

/// The application's real path, if it is a folder that is to be submitted.
pub(super) fn folder(arguments: &Arguments) -> Option<PathBuf> {
    let application = Application::new(arguments, &LocalDisk).ok()?;
    let path = application.file()?.local_path()?;
    (path.is_dir() && arguments.action() == Ok(Action::Submit)).then(|| path.canonicalize().ok())?
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Sbt, Self::Maven, Self::Gradle, Self::Python];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sbt => "sbt",
            Self::Maven => "Maven",
            Self::Gradle => "Gradle",
            Self::Python => "Python",
        }
    }

    /// The files of which one marks a project.
    pub fn markers(self) -> &'static [&'static str] {
        match self {
            Self::Sbt => &["build.sbt", "project/build.properties"],
            Self::Maven => &["pom.xml"],
            Self::Gradle => {
                &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            }
            Self::Python => &["pyproject.toml", "requirements.txt", "setup.py"],
        }
    }

    pub fn marker(self, folder: &Path) -> Option<&'static str> {
        self.markers().iter().copied().find(|name| folder.join(name).is_file())
    }

    /// `None` for a folder that stock could run as it is: one of classes, or of Python.
    pub(super) fn of(folder: &Path, arguments: &Arguments, conf: &Conf) -> Result<Option<Self>> {
        let mut found: Vec<_> =
            Self::ALL.into_iter().flat_map(|kind| Some((kind, kind.marker(folder)?))).collect();
        if found.is_empty() && folder.join("src/main").is_dir() {
            // A module of sbt or Gradle needs no build file of its own.
            let above = |at| [Self::Sbt, Self::Gradle].map(|kind| Some((kind, kind.marker(at)?)));
            found.extend(folder.ancestors().flat_map(above).flatten().next());
        }
        let has_class = arguments.has(Flag::Class);
        if found.is_empty() && (has_class || folder.extension().is_some_and(|end| end == "py")) {
            return Ok(None);
        }
        if let Some(wish) = conf.setting(KEY) {
            let named = |kind: &Self| kind.name().eq_ignore_ascii_case(wish.value.trim());
            let kind = Self::ALL.into_iter().find(named);
            let kind = kind.ok_or_else(|| wish.must_be("sbt, maven, gradle or python"))?;
            found.retain(|(found, _)| *found == kind);
        } else if has_class && found.len() > 1 {
            found.retain(|(kind, _)| *kind != Self::Python);
        }
        let folder = folder.display();
        match found[..] {
            [(kind, _)] => Ok(Some(kind)),
            [] => Err(Problem::new(format!("{folder} is a folder, but no project"))
                .all_evidence(conf.setting(KEY))
                .hint(
                    "name a jar, a Python file, or the folder that holds build.sbt, pom.xml, \
                     build.gradle, pyproject.toml or requirements.txt",
                )),
            [(first, _), ..] => {
                Err(Problem::new(format!("{folder} holds several kinds of project"))
                    .all_evidence(
                        found.iter().map(|(kind, file)| format!("{}: {file}", kind.name())),
                    )
                    .hint(format!("choose with --conf {KEY}={}", first.name().to_lowercase())))
            }
        }
    }
}
