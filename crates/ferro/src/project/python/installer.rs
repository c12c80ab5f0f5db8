//! Has the user's own uv or pip install a project's dependencies, so that their indexes apply.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::json;
use spark::{Env, Problem, Redactor, Setting};

use super::credentials::Credentials;
use super::interpreter::Interpreter;
use super::manifest::{Lock, PYPROJECT, Project};
use super::provided;
use super::requirements::{file_url, read_text};
use super::specifier::{Requirement, normal_name};
use super::target::Target;
use crate::process;
use crate::project::Kind;

const PIP_FOR_TARGET: &str = include_str!("pip_for_target.py");
/// The parts of variables' and settings' names that decide which packages are found.
const CHOICES: [&str; 8] = [
    "index",
    "find-links",
    "constraint",
    "override",
    "exclude",
    "binary",
    "prerelease",
    "resolution",
];
/// Each names files of requirements, with spaces between.
const LIST_VARIABLES: [&str; 4] = ["PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"];
const SHOWN_LINES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Uv,
    Pip,
}

pub struct Installer<'a> {
    pub tool: Tool,
    project: &'a Project,
    env: &'a Env,
    python: &'a Interpreter,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Pip => "pip",
        }
    }

    /// Its variables and the lines of its files that bear on which packages it finds.
    fn choices(self, project: &Project, env: &Env, python: &Interpreter) -> Vec<String> {
        let prefix = format!("{}_", self.name().to_uppercase());
        let variables =
            env.iter().filter(|(name, value)| name.starts_with(&prefix) && !value.is_empty());
        let variables = variables.map(|(name, value)| format!("{name}={value}"));
        let texts = self.files(project, env, python).into_iter().flat_map(|it| read_text(&it));
        let lines = texts.flat_map(|text| Vec::from_iter(text.lines().map(String::from)));
        let chooses = |line: &String| {
            let name = line.split('=').next().unwrap_or_default().to_lowercase().replace('_', "-");
            !name.trim_start().starts_with(['#', ';'])
                && !name.contains("proxy")
                && (CHOICES.iter().any(|word| name.contains(word)) || line.contains("://"))
        };
        variables.chain(lines).filter(chooses).collect()
    }

    fn files(self, project: &Project, env: &Env, python: &Interpreter) -> Vec<PathBuf> {
        let home = PathBuf::from(env.get("HOME").unwrap_or("/"));
        let config = env.get("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let shared = env.get("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':').map(PathBuf::from);
        let folders = shared.chain([config]);
        let named = |variable| env.get(variable).map(PathBuf::from);
        match self {
            Self::Uv => (folders.chain(["/etc".into()]).map(|it| it.join("uv/uv.toml")))
                .chain(project.folder.ancestors().map(|it| it.join("uv.toml")))
                .chain(named("UV_CONFIG_FILE"))
                .collect(),
            Self::Pip => (folders.chain([home.join("Library/Application Support")]))
                .map(|it| it.join("pip/pip.conf"))
                .chain(["/etc/pip.conf".into(), home.join(".pip/pip.conf")])
                .chain(python.path.parent().map(|bin| bin.with_file_name("pip.conf")))
                .chain(named("PIP_CONFIG_FILE"))
                .collect(),
        }
    }
}

impl<'a> Installer<'a> {
    /// uv is faster, but does not read pip's settings: it would ask the public index for a
    /// private package's name.
    pub fn choose(
        setting: Option<&Setting>,
        project: &'a Project,
        env: &'a Env,
        python: &'a Interpreter,
    ) -> Result<Self> {
        let is_set_up = |tool: Tool| !tool.choices(project, env, python).is_empty();
        let uses_uv = project.has_uv_sources() || project.lock.as_ref().is_some_and(Lock::is_uvs);
        let tool = match setting.map(|it| (it, it.value.trim().to_lowercase())) {
            Some((_, name)) if name == "uv" => Tool::Uv,
            Some((_, name)) if name == "pip" => Tool::Pip,
            Some((setting, _)) => bail!(setting.must_be("uv or pip")),
            None if which::which("uv").is_err() => Tool::Pip,
            None if uses_uv || is_set_up(Tool::Uv) || !is_set_up(Tool::Pip) => Tool::Uv,
            None => Tool::Pip,
        };
        let file = project.folder.join(PYPROJECT);
        if tool == Tool::Pip && project.has_uv_sources() {
            bail!(
                Problem::new(format!("{} names sources that pip cannot read", file.display()))
                    .all_evidence(setting)
                    .hint("use uv, on PATH")
            );
        }
        if let Some(other) = project.needs_export() {
            bail!(
                Problem::new(format!("only {other} can find what {} requires", file.display()))
                    .hint(format!("run `{other} export --output requirements.txt` there"))
            );
        }
        // Otherwise a member's name could be looked for on the public index.
        if let Some(root) = project.workspace.as_ref().filter(|_| project.lock.is_none()) {
            bail!(
                Problem::new(format!("the uv workspace {} has no uv.lock", root.display()))
                    .hint("run `uv lock` there")
            );
        }
        Ok(Self { tool, project, env, python })
    }

    /// All that decides what it installs, but for credentials: a new token needs no new archive.
    pub fn inputs(&self) -> Vec<String> {
        let Project { requirements, pyproject, lock, is_opaque, .. } = self.project;
        let mut inputs = self.tool.choices(self.project, self.env, self.python);
        let lists = LIST_VARIABLES.iter().flat_map(|name| self.env.get(name));
        let lists = lists.flat_map(str::split_whitespace).map(|it| self.project.folder.join(it));
        inputs.extend(lists.flat_map(|path| read_text(&path)));
        inputs.extend(requirements.lines.iter().cloned());
        inputs.extend(requirements.constraints.iter().map(|line| format!("-c {line}")));
        inputs.extend([self.tool.name().to_owned(), pyproject["tool"]["uv"].to_string()]);
        inputs.extend(self.project.pyspark());
        if *is_opaque {
            inputs.extend(self.project.build_texts());
        }
        let credentials = self.credentials();
        let inputs = inputs.iter().map(|text| credentials.remove(&expand(text, self.env)));
        // A lock holds no credentials, and is long.
        inputs.chain(lock.as_ref().map(|lock| lock.text.clone())).collect()
    }

    fn credentials(&self) -> Credentials {
        let mut texts = self.tool.choices(self.project, self.env, self.python);
        texts.extend(self.project.requirements.lines.iter().cloned());
        texts.push(self.project.pyproject["tool"]["uv"].to_string());
        Credentials::find(texts.iter().map(|text| expand(text, self.env)), self.env)
    }

    pub fn install(&self, target: Target, packages: &Path) -> Result<()> {
        // The lines may hold credentials, so they stay out of the cache, and private.
        let scratch = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let mut command = match self.tool {
            Tool::Uv => self.uv(target),
            Tool::Pip => self.pip(target),
        };
        match self.project.lock.as_ref().filter(|it| it.is_uvs() && self.tool == Tool::Uv) {
            Some(lock) => self.add_locked(&mut command, lock, scratch.path())?,
            None => self.add_requirements(&mut command, scratch.path())?,
        }
        let what = format!("install the dependencies of {} for {target}", self.project.name());
        self.run(command.arg("--target").arg(packages), &what).map(drop)
    }

    fn uv(&self, Target { python, platform }: Target) -> Command {
        let mut uv = process::command("uv", self.env);
        // The user's own mode may be links into uv's cache.
        uv.args(["pip", "install", "--link-mode", "hardlink", "--python"]).arg(&self.python.path);
        uv.env_remove("UV_COMPILE_BYTECODE");
        let is_source = |path: &PathBuf| Kind::Python.marker(path).is_some();
        if self.project.is_opaque || self.project.local_dependencies().iter().any(is_source) {
            // uv keeps a folder's wheel until its pyproject.toml changes, whatever else does.
            uv.arg("--reinstall");
        }
        if python != self.python.version {
            uv.args(["--python-version", &python.to_string()]);
        }
        uv.args(platform.iter().flat_map(|it| ["--python-platform".into(), it.for_uv()]));
        uv
    }

    fn pip(&self, Target { python, platform }: Target) -> Command {
        let (mut markers, mut words) = (json!({}), Vec::new());
        if let Some(platform) = platform {
            markers = json!({"sys_platform": "linux", "platform_system": "Linux", "platform_machine": platform.machine});
            words.extend(platform.tags().iter().map(|tag| format!("--platform={tag}")));
        }
        if python != self.python.version {
            markers["python_version"] = json!(python.to_string());
            markers["python_full_version"] = json!(format!("{python}.0"));
            markers["implementation_version"] = markers["python_full_version"].clone();
            words.push(format!("--python-version={python}"));
        }
        let mut pip = process::command(&self.python.path, self.env);
        pip.args(["-c", PIP_FOR_TARGET, &markers.to_string(), "install", "--no-compile"]);
        pip.args(["--no-input", "--disable-pip-version-check", "--no-warn-conflicts"]).args(words);
        pip.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
        pip
    }

    /// Exactly what uv's lock says, from the places and with the hashes that it gives.
    fn add_locked(&self, install: &mut Command, lock: &Lock, scratch: &Path) -> Result<()> {
        let mut export = process::command("uv", self.env);
        export.args(["export", "--locked", "--format", "pylock.toml", "--no-default-groups"]);
        // Its paths start from where it runs.
        export.arg("--directory").arg(lock.folder()).arg("--project").arg(&self.project.folder);
        export.args(["--no-editable", "--no-emit-project"]).env_remove("UV_FROZEN");
        export.args(provided::NAMES.iter().flat_map(|name| ["--no-emit-package", name]));
        let text = self.run(&mut export, &format!("read {}", lock.path.display()))?;
        // The installer starts them from the file's own folder, so they are made absolute.
        let root = json!(format!("{}/", lock.folder().display())).to_string();
        let start = root.trim_end_matches('"');
        let text = text.replace("path = \"", &format!("path = {start}"));
        let file = scratch.join("pylock.toml");
        fs::write(&file, text.replace(&format!("path = {start}/"), "path = \"/"))?;
        install.arg("-r").arg(file);
        Ok(())
    }

    fn add_requirements(&self, install: &mut Command, scratch: &Path) -> Result<()> {
        let project = self.project;
        let mut lines = project.requirements.lines.clone();
        let mut constraints = project.requirements.constraints.clone();
        constraints.retain(|line| !provided::is_named_in(line));
        if project.requirements.has_hashes() {
            lines.retain(|line| !provided::is_named_in(line));
            install.arg("--no-deps");
        } else {
            let is_direct =
                |line: &str| Requirement::parse(line).is_some_and(|it| it.url().is_some());
            lines.retain(|line| {
                !provided::is_named_in(line) || (provided::has_extras(line) && !is_direct(line))
            });
            // It decides between the releases of a package such as delta-spark.
            let pyspark = project
                .pyspark()
                .filter(|it| it.starts_with(['=', '<', '>', '!']) || it.starts_with("~="));
            let pyspark = pyspark.map(|it| it.split('+').next().unwrap_or_default().to_owned());
            let stand_ins = scratch.join("provided");
            fs::create_dir(&stand_ins)?;
            provided::write_stand_ins(&stand_ins, pyspark.as_deref().unwrap_or_default())?;
            lines.push(format!("--find-links {}\n--only-binary pyspark", file_url(&stand_ins)));
            constraints.extend(pyspark.map(|clauses| format!("pyspark{clauses}")));
            let own = normal_name(&project.name());
            let pins = project.lock.iter().flat_map(Lock::pins);
            let pins = pins.filter(|(name, _)| *name != own && name != "pyspark");
            constraints.extend(pins.map(|(name, version)| format!("{name}=={version}")));
        }
        let extras = project.requirements.own_extras.as_deref().unwrap_or_default();
        lines.extend(project.is_opaque.then(|| format!(".{extras}")));
        if project.pyproject["tool"]["uv"]["sources"].is_object() && !project.is_opaque {
            install.args(["--no-editable", "-r", PYPROJECT]);
        }
        for (flag, name, lines) in
            [("-r", "requirements.txt", lines), ("-c", "constraints.txt", constraints)]
        {
            if !lines.is_empty() {
                fs::write(scratch.join(name), lines.join("\n") + "\n")?;
                install.arg(flag).arg(scratch.join(name));
            }
        }
        Ok(())
    }

    /// Its output shows only if it fails, and then without credentials. `what` follows "could not".
    fn run(&self, command: &mut Command, what: &str) -> Result<String> {
        let name = self.tool.name();
        command.current_dir(&self.project.folder).stdin(Stdio::null());
        let output = command.env("NO_COLOR", "1").env_remove("PYTHONPATH").output();
        let output = output.with_context(|| format!("cannot run {name}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let text = self.credentials().hide(&String::from_utf8_lossy(&output.stderr));
        if text.contains("No module named 'pip'") {
            let python = self.python.path.display();
            bail!(
                Problem::new(format!("{python} has no pip"))
                    .hint("install uv, or pip for that Python")
            );
        }
        // A list of every version on the index fills pages.
        let shortened = |line: &str| Redactor::message(&line.chars().take(400).collect::<String>());
        let lines: Vec<_> =
            text.lines().filter(|it| !it.trim().is_empty()).map(shortened).collect();
        bail!(
            Problem::new(format!("{name} could not {what}"))
                .all_evidence(&lines[lines.len().saturating_sub(SHOWN_LINES)..])
        )
    }
}

/// Fills in `${NAME}`, as both installers do.
fn expand(text: &str, env: &Env) -> String {
    let mut parts = text.split("${");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let filled =
            part.split_once('}').and_then(|(name, rest)| Some([env.get(name)?, rest].concat()));
        done + &filled.unwrap_or_else(|| format!("${{{part}"))
    })
}
