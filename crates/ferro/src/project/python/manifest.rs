//! What a project's files declare: its dependencies, its Python and its Spark.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use glob::{MatchOptions, Pattern};
use serde_json::Value;
use spark::{Problem, Release};

use super::requirements::{Requirements, read_text};
use super::specifier::{self, Requirement, normal_name};
use crate::project::Kind;

pub const PYPROJECT: &str = "pyproject.toml";
pub const REQUIREMENTS: &str = "requirements.txt";
const LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];

pub struct Project {
    /// With links resolved.
    pub folder: PathBuf,
    /// `Null` if there is none.
    pub pyproject: Value,
    pub requirements: Requirements,
    /// Only its build backend knows what it needs, so the installer is given the folder.
    pub is_opaque: bool,
    pub lock: Option<Lock>,
    /// The root of the uv workspace that it is in, which may be its own folder.
    pub workspace: Option<PathBuf>,
}

pub struct Lock {
    pub path: PathBuf,
    pub text: String,
}

impl Project {
    /// `path` is a project's folder, or a requirements file that stands alone.
    pub fn read(path: &Path) -> Result<Self> {
        let path = fs_err::canonicalize(path)?;
        if path.is_dir() {
            return Self::in_folder(path);
        }
        let folder = path.parent().unwrap_or(&path).to_owned();
        if path.ends_with(PYPROJECT) {
            return Self::in_folder(folder);
        }
        let mut requirements = Requirements::default();
        requirements.read(&path, &folder)?;
        if let Some(extras) = &requirements.own_extras {
            requirements.lines.push(format!(".{extras}"));
            requirements.local.push(folder.clone());
        }
        let (pyproject, lock, workspace) = (Value::Null, None, None);
        Ok(Self { folder, pyproject, requirements, is_opaque: false, lock, workspace })
    }

    fn in_folder(folder: PathBuf) -> Result<Self> {
        let has = |name: &str| folder.join(name).is_file();
        if Kind::Python.marker(&folder).is_none() {
            bail!(
                Problem::new(format!("{} has no {PYPROJECT} or {REQUIREMENTS}", folder.display()))
                    .hint("name a Python project's folder, or a requirements file")
            );
        }
        let pyproject = read_toml(&folder.join(PYPROJECT))?;
        let workspace = workspace_root(&folder).filter(|_| has(PYPROJECT));
        let lock = Lock::find(workspace.as_ref().unwrap_or(&folder))?;
        let mut requirements = Requirements::default();
        // Beside a lock, such a file is an export of it.
        let has_file = has(REQUIREMENTS) && !lock.as_ref().is_some_and(Lock::is_uvs);
        if has_file {
            requirements.read(&folder.join(REQUIREMENTS), &folder)?;
        }
        let is_dynamic = texts(&pyproject["project"]["dynamic"]).any(|it| it == "dependencies");
        let files = &pyproject["tool"]["setuptools"]["dynamic"]["dependencies"]["file"];
        let is_declared = (pyproject["project"].is_object() && !is_dynamic) || !files.is_null();
        let in_poetrys_table = pyproject["tool"]["poetry"]["dependencies"].is_object()
            && pyproject["project"]["dependencies"].is_null();
        let can_build = has("setup.py") || pyproject["build-system"].is_object();
        let own_extras = requirements.own_extras.as_deref();
        let is_opaque = own_extras.is_some_and(|extras| !extras.is_empty())
            || ((!is_declared || in_poetrys_table)
                && can_build
                && (!has_file || own_extras.is_some()));
        if !requirements.has_hashes() {
            for line in texts(&pyproject["project"]["dependencies"]) {
                requirements.add(line, &folder);
            }
            for file in texts(files).filter(|file| !(has_file && *file == REQUIREMENTS)) {
                requirements.read(&folder.join(file), &folder)?;
            }
        }
        Ok(Self { folder, pyproject, requirements, is_opaque, lock, workspace })
    }

    pub fn name(&self) -> String {
        let poetrys = &self.pyproject["tool"]["poetry"]["name"];
        let declared = self.pyproject["project"]["name"].as_str().or(poetrys.as_str());
        let of_folder = || self.folder.file_name().unwrap_or_default().to_string_lossy().into();
        declared.map_or_else(of_folder, String::from)
    }

    pub fn version(&self) -> Option<&str> {
        let poetrys = &self.pyproject["tool"]["poetry"]["version"];
        self.pyproject["project"]["version"].as_str().or(poetrys.as_str())
    }

    /// Whether it is a package that could be installed, rather than a folder of scripts.
    pub fn is_package(&self) -> bool {
        let tables = [&self.pyproject["project"], &self.pyproject["tool"]["poetry"]];
        tables.into_iter().any(Value::is_object) || self.is_opaque
    }

    pub fn requires_python(&self) -> &str {
        let poetrys = &self.pyproject["tool"]["poetry"]["dependencies"]["python"];
        self.pyproject["project"]["requires-python"].as_str().or(poetrys.as_str()).unwrap_or("")
    }

    /// The versions of PySpark that it accepts, wherever it says so.
    pub fn pyspark(&self) -> Option<String> {
        let locked = self.lock.iter().flat_map(Lock::pins).find(|(name, _)| name == "pyspark");
        let poetry = &self.pyproject["tool"]["poetry"];
        let groups = [
            &self.pyproject["dependency-groups"],
            &self.pyproject["project"]["optional-dependencies"],
        ];
        let lists = groups
            .into_iter()
            .flat_map(values)
            .chain([&self.pyproject["tool"]["uv"]["dev-dependencies"]]);
        let for_development = lists.flat_map(texts).flat_map(Requirement::parse);
        let mut declared = (self.requirements.named("pyspark").into_iter().chain(for_development))
            .filter(|it| it.name == "pyspark" && it.url().is_none() && !it.versions.is_empty());
        let mut poetrys = [poetry].into_iter().chain(values(&poetry["group"])).flat_map(|table| {
            let entry = &table["dependencies"]["pyspark"];
            entry.as_str().or(entry["version"].as_str())
        });
        let declared = declared.next().map(|it| it.versions).or(poetrys.next()).map(String::from);
        // A lock that was not renewed after an edit does not count.
        let is_current = |(_, version): &(String, &str)| {
            declared.as_ref().is_none_or(|it| specifier::allows(it, &specifier::numbers(version)))
        };
        locked.filter(is_current).map(|(_, version)| format!("=={version}")).or(declared)
    }

    /// The release or line of Spark that it asks for. `None` if any will do.
    pub fn spark_version(&self) -> Option<String> {
        release_for(&self.pyspark()?)
    }

    fn has_requirements_file(&self) -> bool {
        self.folder.join(REQUIREMENTS).is_file()
    }

    /// Whether only uv can tell where its packages come from.
    pub fn has_uv_sources(&self) -> bool {
        let uv = &self.pyproject["tool"]["uv"];
        let mut keys =
            [uv, &uv["pip"]].into_iter().flat_map(Value::as_object).flat_map(|it| it.keys());
        // A workspace's sources are named above its members.
        self.workspace.as_ref().is_some_and(|root| *root != self.folder)
            || keys.any(|key| ["sources", "index", "find-links"].iter().any(|it| key.contains(it)))
    }

    /// The tool, if any, without which some of its dependencies would be missed, or be looked for
    /// on the wrong index.
    pub fn needs_export(&self) -> Option<&'static str> {
        let tool = &self.pyproject["tool"];
        let poetry = &tool["poetry"];
        let is_built = self.is_opaque && poetry["package-mode"] != false;
        let mut table = poetry["dependencies"].as_object().into_iter().flatten();
        // Beside `[project] dependencies`, Poetry's table only says where they come from.
        let is_only_list = self.pyproject["project"]["dependencies"].is_null();
        let is_missed = table.any(|(name, entry)| match is_only_list {
            true => !is_built && name != "python" && normal_name(name) != "pyspark",
            false => ["path", "git", "url"].iter().any(|key| entry[key].is_string()),
        });
        let with_indexes = ["poetry", "pdm"].into_iter().find(|it| tool[it]["source"].is_array());
        with_indexes.or(is_missed.then_some("poetry")).filter(|_| !self.has_requirements_file())
    }
}

impl Lock {
    fn find(folder: &Path) -> Result<Option<Self>> {
        let path = LOCKS.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        path.map(|path| Ok(Self { text: read_text(&path)?, path })).transpose()
    }

    pub fn is_uvs(&self) -> bool {
        self.path.ends_with(LOCKS[0])
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Each package that has one version. Tools write these files, in one layout, and parsing a
    /// large one as TOML would take much of a submit's time.
    pub fn pins(&self) -> Vec<(String, &str)> {
        let all = self.text.split("[[package]]").skip(1).flat_map(|package| {
            let text = |start| field(package, start, "\"");
            Some((normal_name(text("name = \"")?), text("version = \"")?))
        });
        let all: Vec<_> = all.collect();
        let alone = all.chunk_by(|a, b| a.0 == b.0).filter(|versions| versions.len() == 1);
        alone.flatten().cloned().collect()
    }

    /// Those that some package requires: a workspace's other jobs are no dependencies.
    pub fn local_sources(&self) -> impl Iterator<Item = PathBuf> {
        self.text.split("[[package]]").filter_map(|package| {
            let (kind, rest) = field(package, "source = { ", " }")?.split_once(" = \"")?;
            let path = rest.split('"').next().filter(|path| !path.contains("://"))?;
            let mention = format!("{{ name = \"{}\"", field(package, "name = \"", "\"")?);
            (kind != "virtual" && self.text.contains(&mention)).then(|| self.folder().join(path))
        })
    }
}

fn field<'a>(package: &'a str, start: &str, end: &str) -> Option<&'a str> {
    package.lines().find_map(|line| line.strip_prefix(start)?.strip_suffix(end))
}

fn workspace_root(folder: &Path) -> Option<PathBuf> {
    let (root, workspace) = folder.ancestors().find_map(|above| {
        let pyproject = read_toml(&above.join(PYPROJECT)).ok()?;
        Some((above, pyproject.pointer("/tool/uv/workspace")?.clone()))
    })?;
    let inside = folder.strip_prefix(root).ok()?;
    let is_in = |key: &str| {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let patterns = texts(&workspace[key]).map(|it| it.trim_start_matches("./"));
        let mut patterns = patterns.flat_map(|it| Pattern::new(it.trim_end_matches('/')));
        patterns.any(|it| it.matches_path_with(inside, options))
    };
    (root == folder || (is_in("members") && !is_in("exclude"))).then(|| root.to_owned())
}

/// `Null` if there is no such file.
pub fn read_toml(path: &Path) -> Result<Value> {
    if !path.is_file() {
        return Ok(Value::Null);
    }
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        // The error's own form quotes the line, which may hold an index's password.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        Problem::new(format!("{}:{line}: {}", path.display(), error.message())).into()
    })
}

/// The strings of a list, or the one string.
pub fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
}

pub fn values(table: &Value) -> impl Iterator<Item = &Value> {
    table.as_object().into_iter().flat_map(|table| table.values())
}

fn release_for(clauses: &str) -> Option<String> {
    let allows = |version: &str| specifier::allows(clauses, &specifier::numbers(version));
    let exact = clauses.trim_start_matches(['=', ' ']);
    if exact.starts_with(|c: char| c.is_ascii_digit()) && !exact.contains(['*', ',']) {
        // To pip, `==4.1` is 4.1.0.
        let is_line = exact.split('.').count() == 2;
        return Some(if is_line { format!("{exact}.0") } else { exact.to_owned() });
    }
    if Release::ALL.iter().filter(|it| it.native).all(|it| allows(it.install)) {
        return None;
    }
    [Release::DEFAULT].into_iter().chain(Release::ALL.iter().rev()).find_map(|release| {
        let patches = (0..=*specifier::numbers(release.install).last()?).rev();
        let mut versions = patches.map(|patch| format!("{}.{patch}", release.line));
        match versions.clone().all(|it| allows(&it)) {
            true => Some(release.line.to_owned()),
            false => versions.find(|it| allows(it)),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_accepted_versions_choose_a_release() {
        for (clauses, release) in [
            ("==4.0.1", Some("4.0.1")),
            ("== 4.1", Some("4.1.0")),
            ("==3.5.*", Some("3.5")),
            (">=3.4,<4", Some("3.5")),
            (">=3.5.1,<3.5.4", Some("3.5.3")),
            (">=4", Some(Release::DEFAULT.line)),
            (">=3.3", None),
        ] {
            assert_eq!(release_for(clauses).as_deref(), release, "{clauses}");
        }
    }

    #[test]
    fn pyspark_is_found_wherever_it_is_declared() {
        let lock = "[[package]]\r\nname = \"pyspark\"\r\nversion = \"4.0.1\"\r\n";
        let group = "[dependency-groups]\ndev = [{include-group = 'a'}, 'pyspark>=4']";
        for (files, versions) in [
            (&[(PYPROJECT, group)][..], ">=4"),
            (&[(PYPROJECT, group), ("uv.lock", lock)], "==4.0.1"),
            (&[(REQUIREMENTS, "pyspark[sql]<4"), ("poetry.lock", lock)], "<4"),
            (&[(PYPROJECT, "[tool.poetry.group.dev.dependencies]\npyspark = '^3.5'")], "^3.5"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                std::fs::write(folder.path().join(name), text).unwrap();
            }
            assert_eq!(Project::read(folder.path()).unwrap().pyspark().unwrap(), versions);
        }
    }
}
