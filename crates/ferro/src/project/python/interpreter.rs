//! The Python on this machine, which runs the installer and a client-mode driver.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fetch::cache::Cache;
use spark::Env;

use super::manifest::Project;
use super::specifier::allows_line;
use super::target::Minor;
use crate::process;
use crate::project::inputs::Fingerprint;

const KIND: &str = "interpreter-v1";
const ASK: &str = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)";
/// What the shims of pyenv, asdf and mise go by.
const SHIM_VARIABLES: [&str; 3] = ["PYENV_", "ASDF_", "MISE_"];
const SHIM_FILES: [&str; 3] = [".python-version", ".tool-versions", "mise.toml"];

#[derive(Clone, Debug)]
pub struct Interpreter {
    pub path: PathBuf,
    pub version: Minor,
}

pub struct Search<'a> {
    pub project: &'a Project,
    pub env: &'a Env,
    pub cache: &'a Cache,
    /// What the user's settings name, the strongest first.
    pub named: Vec<&'a str>,
    pub wanted: Option<Minor>,
}

impl Search<'_> {
    /// The first that fits, or else any. The answer is kept, since a shim takes 100 ms to start.
    pub fn run(&self) -> Result<Interpreter> {
        let programs = self.programs();
        let name = Cache::name(self.inputs(&programs));
        let kept = || {
            let entry = self.cache.get_or_build(KIND, &name, "which Python to use", |folder| {
                anyhow::Ok(fs::write(folder.join("answer"), self.ask_each(&programs)?)?)
            })?;
            let answer = fs::read_to_string(entry.path().join("answer"));
            anyhow::Ok(answer.ok().and_then(|it| parse(&it)).filter(|it| it.path.exists()))
        };
        if let Some(found) = kept()? {
            return Ok(found);
        }
        self.cache.remove(KIND, &name)?;
        kept()?.context("this machine's Python is gone")
    }

    fn fits(&self, found: &Interpreter) -> bool {
        match self.wanted {
            Some(wanted) => found.version == wanted,
            None => allows_line(self.project.requires_python(), 3, found.version.0),
        }
    }

    fn programs(&self) -> Vec<PathBuf> {
        let allowed = (8..20).filter(|it| allows_line(self.project.requires_python(), 3, *it));
        let minors = self.wanted.map_or_else(|| allowed.collect(), |wanted| vec![wanted.0]);
        let usual = ["python3".to_owned()].into_iter();
        let usual = usual.chain(minors.into_iter().map(|minor| format!("python3.{minor}")));
        // The driver's may be Jupyter, which cannot be asked.
        let is_python = |it: &&&str| it.rsplit('/').next().is_some_and(|it| it.starts_with("py"));
        let names = self.named.iter().filter(is_python).map(|it| it.to_string()).chain(usual);
        names.flat_map(which::which).collect()
    }

    fn inputs(&self, programs: &[PathBuf]) -> Vec<String> {
        let is_shims = |name: &str| SHIM_VARIABLES.iter().any(|start| name.starts_with(start));
        let variables =
            self.env.iter().filter(|(name, _)| is_shims(name) && name.ends_with("VERSION"));
        let local =
            self.project.folder.ancestors().flat_map(|it| SHIM_FILES.map(|name| it.join(name)));
        let global =
            programs.iter().flat_map(|shim| Some(shim.parent()?.with_file_name("version")));
        let files = programs.iter().cloned().chain(local).chain(global);
        let mut fingerprint = Fingerprint::default();
        files.for_each(|file| fingerprint.add(&file, |_| true));
        ([fingerprint.digest(), format!("{programs:?}")].into_iter())
            .chain(variables.map(|(name, value)| format!("{name}={value}")))
            .chain([format!("{:?} {}", self.wanted, self.project.requires_python())])
            .collect()
    }

    fn ask_each(&self, programs: &[PathBuf]) -> Result<String> {
        let in_project = |program: &Path, words: &[&str]| {
            let mut command = process::command(program, self.env);
            process::ask(command.args(words).current_dir(&self.project.folder))
        };
        let of_uv = std::iter::once_with(|| {
            let request =
                self.wanted.map_or(self.project.requires_python().into(), |it| it.to_string());
            in_project("uv".as_ref(), &["python", "find", "--system", &request])
        });
        let programs = programs.iter().cloned().chain(of_uv.flatten().map(PathBuf::from));
        let mut first = None;
        for answer in programs.flat_map(|program| in_project(&program, &["-I", "-c", ASK])) {
            match parse(&answer) {
                Some(found) if self.fits(&found) => return Ok(answer),
                Some(_) => first = first.or(Some(answer)),
                None => {}
            }
        }
        first.context("no Python 3 runs on this machine; install one, or set PYSPARK_PYTHON")
    }
}

fn parse(answer: &str) -> Option<Interpreter> {
    let (version, path) = answer.split_once(' ')?;
    Some(Interpreter { path: path.into(), version: Minor::parse(version)? })
}
