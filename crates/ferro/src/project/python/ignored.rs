//! What Git would ignore. The rules are read from its files, so they hold with no Git or repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

pub struct Ignored {
    /// The highest folder whose rules count.
    top: PathBuf,
    /// By the folder that they are relative to. A later rule beats an earlier one.
    rules: HashMap<PathBuf, Vec<Rule>>,
}

impl Ignored {
    pub fn new(project: &Path) -> Self {
        let repository = project.ancestors().find(|it| it.join(".git").exists());
        let mut ignored = Self::under(repository.unwrap_or(project));
        // A repository that ignores the whole project, as one of a home folder may, is not its own.
        if project.ancestors().any(|folder| ignored.has(folder, true)) {
            ignored = Self::under(project);
        }
        ignored
    }

    fn under(top: &Path) -> Self {
        let own = [".git/info/exclude", ".gitignore"].map(|name| top.join(name));
        let rules = users_file().into_iter().chain(own).flat_map(|file| read(&file)).collect();
        Self { top: top.to_owned(), rules: HashMap::from([(top.to_owned(), rules)]) }
    }

    /// Whether a rule names the path itself. The caller has asked about the folders above it.
    pub fn has(&mut self, path: &Path, is_folder: bool) -> bool {
        let Self { top, rules } = self;
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(&*top));
        let verdict = folders.find_map(|folder| {
            let rules =
                rules.entry(folder.into()).or_insert_with(|| read(&folder.join(".gitignore")));
            let within = path.strip_prefix(folder).ok()?.to_string_lossy();
            rules.iter().rfind(|rule| rule.names(&within, is_folder)).map(|rule| !rule.is_exception)
        });
        verdict.unwrap_or(false)
    }
}

struct Rule {
    pattern: Pattern,
    is_exception: bool,
    is_for_folders: bool,
    /// Otherwise it is for a name at any depth.
    is_for_paths: bool,
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim_end()).filter(|it| !it.is_empty() && !it.starts_with('#'))?;
        let (is_exception, is_for_folders) = (line.starts_with('!'), line.ends_with('/'));
        let line = line[usize::from(is_exception)..].trim_end_matches('/');
        let parts: Vec<_> = line.trim_start_matches('/').split('/').map(as_glob).collect();
        let pattern = Pattern::new(&parts.join("/")).ok()?;
        Some(Self { pattern, is_exception, is_for_folders, is_for_paths: line.contains('/') })
    }

    fn names(&self, path: &str, is_folder: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let name = path.rsplit('/').next().filter(|_| !self.is_for_paths);
        (is_folder || !self.is_for_folders)
            && self.pattern.matches_with(name.unwrap_or(path), options)
    }
}

/// One part of a path in `glob`'s spelling, which has no backslash, `[^` or `**` within a name.
fn as_glob(part: &str) -> String {
    let (mut glob, mut characters) = (String::new(), part.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => glob += &Pattern::escape(&characters.next().unwrap_or(' ').to_string()),
            '^' if glob.ends_with('[') => glob.push('!'),
            '*' if glob.ends_with('*') && part != "**" => {}
            _ => glob.push(character),
        }
    }
    glob
}

fn text(file: &Path) -> String {
    jvm::decode(&std::fs::read(file).unwrap_or_default()).0.into_owned()
}

fn read(file: &Path) -> Vec<Rule> {
    text(file).lines().filter_map(Rule::parse).collect()
}

/// `core.excludesFile`.
fn users_file() -> Option<PathBuf> {
    let home = dirs::home_dir()?;
    let named = text(&home.join(".gitconfig")).lines().rev().find_map(|line| {
        let (key, value) = line.split_once('=')?;
        let value = value.trim().trim_matches('"').trim_start_matches("~/");
        key.trim().eq_ignore_ascii_case("excludesfile").then(|| home.join(value))
    });
    let settings = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    named.or(Some(settings.join("git/ignore")))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_rules_are_gits() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        let rules = "\u{feff}*.pem\r\n!open.pem\n# note\n/top\nout/\na/**/deep\n**/x/y\nlogs/**\n\
            \\#hash\n\\!bang\nn[0-9]\nm[^a]\nk**k\nq?\nspace  \nedge\\ \n{b,c}\n";
        let files = "a.pem,p/b.pem,p/open.pem,p/c.pem,# note,top,p/top,out/f,p/out,a/deep,a/b/c/deep,\
            p/a/deep,p/x/y,x/y,logs/a/b,p/logs/a,#hash,!bang,n1,nn,ma,mb,kook,q1,q12,space,edge ,edge,b,\
            p/own,own,A.PEM";
        let files: Vec<_> = files.split(',').collect();
        let written = [(".gitignore", rules), ("p/.gitignore", "/own\n!c.pem")];
        for (name, text) in files.iter().map(|name| (*name, "")).chain(written) {
            std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            std::fs::write(top.join(name), text).unwrap();
        }
        let git =
            |words: &[&str]| Command::new("git").args(words).current_dir(top).output().unwrap();
        git(&["init"]);
        let by_git =
            String::from_utf8(git(&[&["check-ignore"], &files[..]].concat()).stdout).unwrap();
        let mut ignored = Ignored::new(&top.join("p"));
        let has = |name: &&str| top.join(name).ancestors().any(|it| ignored.has(it, it.is_dir()));
        assert_eq!(Vec::from_iter(files.into_iter().filter(has)), Vec::from_iter(by_git.lines()));
        assert!(!Ignored::new(&top.join("out")).has(&top.join("out/a.pem"), false));
    }
}
