//! What Git would ignore. The rules are read from its files, so they hold with no Git or repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

pub struct Ignored {
    /// The highest folder whose rules count.
    top: PathBuf,
    /// By the folder that they are relative to.
    rules: HashMap<PathBuf, Gitignore>,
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
        let rules = read(top, gitconfig_excludes_path().into_iter().chain(own));
        Self { top: top.to_owned(), rules: HashMap::from([(top.to_owned(), rules)]) }
    }

    /// Whether a rule names the path itself. The caller has asked about the folders above it.
    pub fn has(&mut self, path: &Path, is_folder: bool) -> bool {
        let Self { top, rules } = self;
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(&*top));
        let verdict = folders.find_map(|folder| {
            let rules = rules
                .entry(folder.into())
                .or_insert_with(|| read(folder, [folder.join(".gitignore")]));
            let found = rules.matched(path.strip_prefix(folder).ok()?, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdict.unwrap_or(false)
    }
}

/// A file that is missing, or a line that is no pattern, holds no rule.
fn read(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    for bytes in files.into_iter().flat_map(std::fs::read) {
        for line in jvm::decode(&bytes).0.lines() {
            // To Git, braces are plain text.
            let _ = rules.add_line(None, &line.replace('{', r"\{").replace('}', r"\}"));
        }
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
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
