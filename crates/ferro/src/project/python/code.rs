//! A project's own code: which of its files are that, and a copy of them in the cache.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fetch::cache::{Cache, Entry};
use fs_err as fs;
use serde_json::Value;
use spark::Problem;
use walkdir::WalkDir;

use super::imports::Imports;
use super::manifest::{Project, texts};
use super::packages::children;
use super::specifier::normal_name;
use crate::output;
use crate::project::ignored::Ignored;
use crate::project::inputs::Fingerprint;
use crate::project::{Kind, harmless};

const KIND: &str = "python-code-v1";
/// The folder of an entry that holds the copy.
pub const FOLDER: &str = "code";
/// At the top of a project, these are for its developers.
const NOT_CODE: [&str; 12] = [
    "build",
    "conftest.py",
    "dist",
    "doc",
    "docs",
    "examples",
    "node_modules",
    "noxfile.py",
    "setup.py",
    "target",
    "test",
    "tests",
];
const SECRETS: [&str; 5] = [".env", ".keytab", "id_rsa", "id_ecdsa", "id_ed25519"];
const FILE_LIMIT: usize = 100_000;
const SIZE_LIMIT: u64 = 1 << 30;

pub struct Code {
    /// Each file's path on Python's path, and its place here.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// Changes whenever they do.
    pub name: String,
    /// The name and content of what `importlib.metadata` reads.
    metadata: Option<(String, String)>,
    label: String,
}

impl Code {
    pub fn find(project: &Project) -> Result<Self> {
        let dependencies = project.local_dependencies();
        let (mut files, mut left, roots) = (Vec::new(), Vec::new(), roots(project));
        let mut ignored = Ignored::new(&project.folder);
        for root in &roots {
            let mut is_kept = |path: &Path, is_folder| {
                let is_ignored = ignored.has(path, is_folder);
                left.extend(is_ignored.then(|| placed(path.to_owned(), root)));
                !is_ignored
            };
            for top in children(root).filter(|it| !dependencies.contains(it)) {
                if (*root != project.folder && is_wanted(&top)) || is_code(&top, root) {
                    files.extend(
                        files_in(&top, &mut is_kept)?.into_iter().map(|it| placed(it, root)),
                    );
                }
            }
        }
        add_imported(&mut files, &mut left)?;
        announce_ignored(&left);
        files.sort();
        files.dedup_by(|a, b| a.0 == b.0);
        let metadata = project.version().map(|version| {
            let (name, version) = (normal_name(&project.name()), version.trim());
            let folder = format!("{}.dist-info", name.replace(['-', '/'], "_"));
            (folder, format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"))
        });
        let mut fingerprint = Fingerprint::default();
        files.iter().for_each(|(_, path)| fingerprint.add(path, |_| true));
        let name = Cache::name([fingerprint.digest(), format!("{roots:?} {metadata:?}")]);
        Ok(Self { files, name, metadata, label: format!("the code of {}", project.name()) })
    }

    /// A running job keeps the code that it started with, whatever is edited.
    pub fn copy(&self, cache: &Cache, written: &mut u64) -> Result<Entry> {
        cache.get_or_build(KIND, &self.name, &self.label, |entry| {
            self.check_size()?;
            let folder = entry.join(FOLDER);
            fs::create_dir(&folder)?;
            for (name, from) in &self.files {
                let to = folder.join(name);
                fs::create_dir_all(to.parent().unwrap_or(&folder))?;
                *written += fs::copy(from, to)?;
            }
            if let Some((name, text)) = &self.metadata {
                fs::create_dir_all(folder.join(name))?;
                fs::write(folder.join(name).join("METADATA"), text)?;
            }
            Ok(())
        })
    }

    fn check_size(&self) -> Result<()> {
        let sizes =
            || self.files.iter().map(|(_, it)| (it.metadata().map_or(0, |it| it.len()), it));
        if sizes().map(|(size, _)| size).sum::<u64>() > SIZE_LIMIT {
            bail!(
                Problem::new(format!(
                    "{} is over the limit of {} MiB",
                    self.label,
                    SIZE_LIMIT >> 20
                ))
                .all_evidence(sizes().max().map(|(size, it)| format!(
                    "{} has {} MiB",
                    it.display(),
                    size >> 20
                )))
                .hint("keep data outside the folders that hold code")
            );
        }
        Ok(())
    }
}

fn announce_ignored(ignored: &[(PathBuf, PathBuf)]) {
    let Some(((first, _), others)) = ignored.split_first() else { return };
    let more =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let first = first.to_string_lossy();
    output::note(format_args!("left out {}{more}, which Git ignores", harmless(&first)));
}

fn placed(path: PathBuf, root: &Path) -> (PathBuf, PathBuf) {
    (path.strip_prefix(root).unwrap_or(&path).to_owned(), path)
}

/// Moves over the ignored modules that the code imports: generated ones, such as `_version.py`,
/// without which the job would fail. Of an ignored package, only the modules go.
fn add_imported(
    files: &mut Vec<(PathBuf, PathBuf)>,
    ignored: &mut Vec<(PathBuf, PathBuf)>,
) -> Result<()> {
    let is_module = |path: &Path| path.extension().is_some_and(|it| it == "py" || it == "so");
    let can_be_imported = |path: &Path| is_module(path) || path.is_dir();
    let mut read = 0;
    while read < files.len() && ignored.iter().any(|(_, path)| can_be_imported(path)) {
        let imports = Imports::of(&files[read..]);
        read = files.len();
        let is_imported =
            |(name, path): &mut (PathBuf, PathBuf)| can_be_imported(path) && imports.has(name);
        for (name, path) in ignored.extract_if(.., is_imported) {
            let root = path.ancestors().nth(name.iter().count()).unwrap_or(&path);
            let modules = files_in(&path, &mut |it, is_folder| is_folder || is_module(it))?;
            files.extend(modules.into_iter().map(|module| placed(module, root)));
        }
    }
    Ok(())
}

/// Adds the files of its dependencies on this machine, but for what installing them writes there.
pub fn watch_dependencies(project: &Project, fingerprint: &mut Fingerprint) {
    for dependency in project.local_dependencies() {
        let is_source = Kind::Python.marker(&dependency).is_some();
        let is_built = |it: &walkdir::DirEntry| {
            let name = it.file_name().to_string_lossy();
            it.depth() == 1 && (name == "build" || (is_source && name.ends_with(".tar.gz")))
        };
        // A workspace's root may be a dependency, and holds the project.
        let is_project = |it: &walkdir::DirEntry| it.path() == project.folder;
        fingerprint.add(&dependency, |it| is_built(it) || is_project(it) || !is_wanted(it.path()));
    }
}

/// The folders that would be on Python's path, as the usual build backends are told of them.
fn roots(Project { folder, pyproject, .. }: &Project) -> Vec<PathBuf> {
    let tool = &pyproject["tool"];
    let direct = [
        &tool["setuptools"]["packages"]["find"]["where"],
        &tool["setuptools"]["package-dir"][""],
        &tool["uv"]["build-backend"]["module-root"],
        &tool["pdm"]["build"]["package-dir"],
    ];
    let poetrys = tool["poetry"]["packages"].as_array().into_iter().flatten();
    let poetrys = poetrys.map(|it| it["from"].as_str().unwrap_or("."));
    let named = direct.into_iter().flat_map(texts).chain(poetrys).map(Path::new);
    let hatchs: &Value = &tool["hatch"]["build"]["targets"]["wheel"]["packages"];
    let named = named.chain(texts(hatchs).flat_map(|package| Path::new(package).parent()));
    let mut roots: Vec<_> = named.flat_map(|root| folder.join(root).canonicalize()).collect();
    roots.dedup();
    if roots.is_empty() {
        // `src` may itself be a package, or be imported as one by scripts beside it.
        let source = folder.join("src");
        let has_scripts = children(folder).any(|it| it.is_file() && is_code(&it, folder));
        let is_root = source.is_dir() && !source.join("__init__.py").exists();
        roots.extend(is_root.then_some(source));
        roots.extend((!is_root || has_scripts).then(|| folder.clone()));
    }
    roots
}

/// Whether something at the top of the project is a module, or a folder of them.
fn is_code(top: &Path, root: &Path) -> bool {
    let is_module = |path: &Path| path.extension().is_some_and(|it| it == "py");
    let name = top.strip_prefix(root).unwrap_or(top).to_string_lossy();
    let is_test = name.starts_with("test_") || name.ends_with("_test.py");
    // A folder of data may be vast, so only its first names are looked at.
    let first = || {
        WalkDir::new(top)
            .max_depth(4)
            .into_iter()
            .filter_entry(|it| is_wanted(it.path()))
            .take(2000)
    };
    is_wanted(top)
        && !is_test
        && !NOT_CODE.contains(&&*name)
        && (top.join("__init__.py").exists() || first().flatten().any(|it| is_module(it.path())))
}

/// Hidden files stay here, as do others whose names say that they hold secrets.
fn is_wanted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_environment = || {
        ["pyvenv.cfg", "conda-meta", "start/sitecustomize.py"]
            .iter()
            .any(|it| path.join(it).exists())
    };
    let is_made = name == "__pycache__" || name.ends_with(".pyc") || name.ends_with(".egg-info");
    let is_secret = name.starts_with('.') || SECRETS.iter().any(|end| name.ends_with(end));
    !is_secret && !is_made && (name.ends_with(".py") || !is_environment())
}

/// `is_kept` is told whether the path is a folder's.
fn files_in(top: &Path, is_kept: &mut impl FnMut(&Path, bool) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let walk = WalkDir::new(top).follow_links(true).sort_by_file_name();
    let goes = |it: &walkdir::DirEntry| {
        is_wanted(it.path()) && is_kept(it.path(), it.file_type().is_dir())
    };
    for entry in walk.into_iter().filter_entry(goes) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            // A link to nothing, or to a folder above it, adds nothing.
            Err(error)
                if error.io_error().is_some_and(|it| it.kind() != std::io::ErrorKind::NotFound) =>
            {
                bail!(error)
            }
            _ => {}
        }
        if files.len() > FILE_LIMIT {
            bail!(
                Problem::new(format!("{} is over the limit of {FILE_LIMIT} files", top.display()))
                    .hint("keep data outside the folders that hold code")
            );
        }
    }
    Ok(files)
}
