//! What to install, as the lines of one requirements file that includes no other.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use spark::{Problem, Resource};

use super::specifier::Requirement;
use crate::site::files;

const NESTING_LIMIT: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// They may hold credentials.
    pub lines: Vec<String>,
    pub constraints: Vec<String>,
    /// The files and folders on this machine that the lines install from.
    pub local: Vec<PathBuf>,
    /// If a line named the project itself, its extras, such as `[aws]`, or nothing.
    pub own_extras: Option<String>,
}

/// A text file in any of the encodings that editors and PowerShell save.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(jvm::decode(&files::read(&path.to_string_lossy())?).0.into())
}

impl Requirements {
    /// Paths to packages start from `project`, where the installer runs.
    pub fn read(&mut self, file: &Path, project: &Path) -> Result<()> {
        self.include(file, project, false, &mut Vec::new())
    }

    /// A file that is named twice counts once, so a cycle ends.
    fn include(
        &mut self,
        file: &Path,
        project: &Path,
        constrains: bool,
        seen: &mut Vec<(PathBuf, bool)>,
    ) -> Result<()> {
        let identity = (file.canonicalize().unwrap_or_else(|_| file.into()), constrains);
        if seen.contains(&identity) {
            return Ok(());
        }
        seen.push(identity);
        if seen.len() > NESTING_LIMIT {
            bail!(Problem::new(format!(
                "{} is past the limit of {NESTING_LIMIT} requirements files",
                file.display()
            )));
        }
        let folder = file.parent().unwrap_or(project);
        for line in logical_lines(&read_text(file)?) {
            let here = |short, long| option(&line, short, long).filter(|at| !at.contains("://"));
            if let Some(other) = here("-r", "--requirement") {
                self.include(&folder.join(other), project, constrains, seen)?;
            } else if let Some(other) = here("-c", "--constraint") {
                self.include(&folder.join(other), project, true, seen)?;
            } else if let Some(links) = here("-f", "--find-links").filter(|at| !at.contains('$')) {
                let links = Some(folder.join(links))
                    .filter(|at| at.exists())
                    .unwrap_or_else(|| project.join(links));
                self.lines.push(format!("--find-links {}", file_url(&links)));
                self.local.push(links);
            } else if constrains {
                self.constraints.push(line);
            } else {
                self.add(&line, project);
            }
        }
        Ok(())
    }

    pub fn add(&mut self, line: &str, project: &Path) {
        // An editable install only points at its source, which the nodes do not have.
        let line = option(line, "-e", "--editable").unwrap_or(line).trim();
        // PDM's and Hatch's names for the project's folder.
        let root = file_url(project);
        let line = &line.replace("file:///${PROJECT_ROOT}", &root).replace("{root:uri}", &root);
        let place = match Requirement::parse(line) {
            Some(named) => named.url(),
            None if line.starts_with('-') => None,
            None => line.split(['[', ';']).next().and_then(|place| place.split(" --").next()),
        };
        let place = place.and_then(|it| it.split("#egg=").next()).map(str::trim);
        let path = place.and_then(|place| match place.strip_prefix("file:") {
            Some(rest) if rest.starts_with('/') => Resource::from_uri(place).local_path(),
            Some(relative) => Some(relative.into()),
            None => (!place.contains("://")).then(|| place.into()),
        });
        let extras = || Some(format!("[{}]", line.split_once('[')?.1.split_once(']')?.0));
        match path.and_then(|path| project.join(path).canonicalize().ok()) {
            Some(path) if path == project => {
                return self.own_extras = Some(extras().unwrap_or_default());
            }
            path => self.local.extend(path),
        }
        self.lines.push(line.to_owned());
    }

    pub fn named(&self, name: &str) -> Option<Requirement<'_>> {
        let all = self.lines.iter().chain(&self.constraints);
        all.flat_map(|line| Requirement::parse(line)).find(|it| it.name == name)
    }

    /// A file with hashes lists every package, so nothing is left to resolve.
    pub fn has_hashes(&self) -> bool {
        self.lines.iter().any(|line| line.contains("--hash"))
    }
}

pub fn file_url(path: &Path) -> String {
    url::Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from)
}

/// Without comments and empty lines, and with continued lines joined.
fn logical_lines(text: &str) -> Vec<String> {
    let (mut lines, mut joined) = (Vec::new(), String::new());
    for line in text.replace("\r\n", "\n").split(['\n', '\r']).chain([""]) {
        let line = line.replace(['\t', '\u{a0}'], " ");
        let line = if line.starts_with('#') { "" } else { line.split(" #").next().unwrap_or("") };
        match line.trim_end().strip_suffix('\\') {
            Some(start) => joined.push_str(start),
            None => lines.push((std::mem::take(&mut joined) + line).trim().to_owned()),
        }
    }
    lines.retain(|line| !line.is_empty());
    lines
}

/// The value of `-r FILE`, `-rFILE`, `--requirement FILE` or `--requirement=FILE`.
fn option<'a>(line: &'a str, short: &str, long: &str) -> Option<&'a str> {
    let after_long = line.strip_prefix(long).and_then(|rest| rest.strip_prefix([' ', '=']));
    Some(after_long.or(line.strip_prefix(short))?.trim().trim_matches(['"', '\'']))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn files_are_flattened_as_they_are_really_saved() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().canonicalize().unwrap();
        fs::create_dir_all(project.join("more/lib")).unwrap();
        let main = "\u{feff}# top\r\na==1 \\\r\n  --hash=x # why\r\n-r more/b.txt\r\n-e .\r\n";
        fs::write(project.join("a.txt"), main).unwrap();
        let utf16 = "\u{feff}-e ./more/lib\r--constraint=c.txt\n-r ../a.txt".encode_utf16();
        fs::write(project.join("more/b.txt"), Vec::from_iter(utf16.flat_map(u16::to_le_bytes)))
            .unwrap();
        fs::write(project.join("more/c.txt"), "PySpark<4").unwrap();
        let mut read = Requirements::default();
        read.read(&project.join("a.txt"), &project).unwrap();
        assert_eq!(read.lines, ["a==1   --hash=x", "./more/lib"]);
        assert_eq!(read.named("pyspark").unwrap().versions, "<4");
        assert_eq!(read.local, [project.join("more/lib")]);
        assert_eq!(read.own_extras.unwrap(), "");
    }

    #[test]
    fn a_folder_is_recognised_in_each_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().canonicalize().unwrap();
        fs::create_dir(project.join("lib")).unwrap();
        for line in [
            "-e ./lib#egg=lib",
            "-e file:lib",
            "lib @ file:///${PROJECT_ROOT}/lib",
            "lib @ {root:uri}/lib",
        ] {
            let mut read = Requirements::default();
            read.add(line, &project);
            assert_eq!(read.local, [project.join("lib")], "{line}");
        }
    }
}
