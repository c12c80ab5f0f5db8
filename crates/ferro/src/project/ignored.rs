//! What Git would ignore. The rules are read from its files, so they hold with no Git or repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::process;

const FILE: &str = ".gitignore";

pub struct Ignored {
    /// The highest folder whose rules count.
    top: PathBuf,
    any_case: bool,
    /// By the folder that they are relative to.
    rules: HashMap<PathBuf, Rules>,
}

impl Ignored {
    pub fn new(project: &Path) -> Self {
        let top = project.ancestors().find(|it| it.join(".git").exists()).unwrap_or(project);
        let (users, any_case) = settings(top);
        let under = |top: &Path| {
            let own = [git_folder(top).join("info/exclude"), top.join(FILE)];
            let rules = Rules::new(&lines(users.iter().cloned().chain(own)), any_case);
            Self { top: top.to_owned(), any_case, rules: HashMap::from([(top.to_owned(), rules)]) }
        };
        let mut ignored = under(top);
        // A repository that ignores the whole project, as one of a home folder may, is not its own.
        if project.ancestors().any(|folder| ignored.has(folder, true)) {
            ignored = under(project);
        }
        ignored
    }

    /// Whether a rule names the path itself. The caller has asked about the folders above it.
    pub fn has(&mut self, path: &Path, is_folder: bool) -> bool {
        let Self { top, any_case, rules } = self;
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(&*top));
        let verdict = folders.find_map(|folder| {
            let read = || Rules::new(&lines([folder.join(FILE)]), *any_case);
            let rules = rules.entry(folder.into()).or_insert_with(read);
            rules.verdict(path.strip_prefix(folder).ok()?, is_folder)
        });
        verdict.unwrap_or(false)
    }
}

/// The rules of one folder, in their order.
pub struct Rules(Vec<Gitignore>);

impl Rules {
    /// What a folder's own file ignores by name, for a caller that must rather ignore too little.
    pub fn without_patterns(folder: &Path) -> Self {
        let mut lines = lines([folder.join(FILE)]);
        lines.retain(|line| line.starts_with('!') || !line.contains(['*', '?', '[']));
        Self::new(&lines, false)
    }

    /// A line that is no pattern holds no rule, and costs no other line its own.
    fn new(lines: &[String], any_case: bool) -> Self {
        let mut builder = GitignoreBuilder::new("");
        let _ = builder.case_insensitive(any_case);
        for line in lines {
            let _ = builder.add_line(None, &as_glob(line));
        }
        Self(match builder.build() {
            Ok(matcher) => vec![matcher],
            Err(_) if lines.len() < 2 => Vec::new(),
            // The error names no line, and may be about the size of them all.
            Err(_) => {
                let halves = lines.chunks(lines.len().div_ceil(2));
                halves.flat_map(|it| Self::new(it, any_case).0).collect()
            }
        })
    }

    /// Whether the last rule that names a path in the folder ignores it.
    pub fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let mut matches = self.0.iter().rev().map(|matcher| matcher.matched(path, is_folder));
        matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
    }
}

/// A file that is missing has none.
fn lines(files: impl IntoIterator<Item = PathBuf>) -> Vec<String> {
    let lines = |bytes: Vec<u8>| Vec::from_iter(jvm::decode(&bytes).0.lines().map(String::from));
    files.into_iter().flat_map(std::fs::read).flat_map(lines).collect()
}

fn as_glob(line: &str) -> String {
    let (mut glob, mut is_escaped) = (String::new(), false);
    for c in line.chars() {
        // To Git, braces are plain text.
        glob.extend((matches!(c, '{' | '}') && !is_escaped).then_some('\\'));
        glob.push(c);
        is_escaped = c == '\\' && !is_escaped;
    }
    glob
}

/// The user's own file of rules, and whether letter case is ignored, as it is on macOS. Only Git
/// reads its settings in full, with their quotes, includes and the repository's own.
fn settings(top: &Path) -> (Option<PathBuf>, bool) {
    let ask =
        |kind, key| process::ask(Command::new("git").args(["config", kind, key]).current_dir(top));
    thread::scope(|scope| {
        let case = scope.spawn(|| ask("--bool", "core.ignoreCase"));
        let file = ask("--path", "core.excludesFile").map(|path| top.join(path));
        let any_case = case.join().is_ok_and(|answer| answer.as_deref() == Some("true"));
        (file.or_else(gitconfig_excludes_path), any_case)
    })
}

/// In a submodule or a linked work tree, `.git` is a file that names the folder.
fn git_folder(top: &Path) -> PathBuf {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let own = top.join(read(&top.join(".git")).strip_prefix("gitdir: ").unwrap_or(".git").trim());
    own.join(read(&own.join("commondir")).trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(folder: &Path, words: &[&str]) -> String {
        process::ask(Command::new("git").args(words).current_dir(folder)).unwrap()
    }

    #[test]
    fn the_rules_are_gits() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        let rules = "\u{feff}*.pem\r\n!open.pem\n# note\n/top\nout/\na/**/deep\n**/x/y\nlogs/**\n\
            \\#hash\n\\!bang\nn[0-9]\nm[^a]\nk**k\nq?\nspace  \nedge\\ \n{b,c}\n\
            \\{d\\}\nr[[:digit:]]\n[z-a]x\n";
        let files = "a.pem,p/b.pem,p/open.pem,p/c.pem,# note,top,p/top,out/f,p/out,a/deep,a/b/c/deep,\
            p/a/deep,p/x/y,x/y,logs/a/b,p/logs/a,#hash,!bang,n1,nn,ma,mb,kook,q1,q12,space,edge ,edge,b,\
            p/own,own,A.PEM,{d},r1,rr";
        let files: Vec<_> = files.split(',').collect();
        let written = [(".gitignore", rules), ("p/.gitignore", "/own\n!c.pem")];
        for (name, text) in files.iter().map(|name| (*name, "")).chain(written) {
            std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            std::fs::write(top.join(name), text).unwrap();
        }
        git(top, &["init"]);
        let by_git = git(top, &[&["check-ignore"], &files[..]].concat());
        let mut ignored = Ignored::new(&top.join("p"));
        let has = |name: &&str| top.join(name).ancestors().any(|it| ignored.has(it, it.is_dir()));
        assert_eq!(Vec::from_iter(files.into_iter().filter(has)), Vec::from_iter(by_git.lines()));
        assert!(!Ignored::new(&top.join("out")).has(&top.join("out/a.pem"), false));
    }

    #[test]
    fn the_users_rules_are_found_where_git_finds_them() {
        let scratch = tempfile::tempdir().unwrap();
        let (top, linked) = (&scratch.path().join("top"), &scratch.path().join("linked"));
        let rules = scratch.path().join("my #1 rules");
        std::fs::write(&rules, "*.pem").unwrap();
        git(scratch.path(), &["init", "top"]);
        git(top, &["config", "include.path", "more"]);
        git(top, &["config", "--file", ".git/more", "core.excludesFile", rules.to_str().unwrap()]);
        std::fs::write(top.join(".git/info/exclude"), "*.key").unwrap();
        git(top, &["-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-ma"]);
        git(top, &["config", "core.ignoreCase", "yes"]);
        git(top, &["worktree", "add", "../linked"]);
        for project in [top, linked] {
            let mut ignored = Ignored::new(project);
            let has = |name| ignored.has(&project.join(name), false);
            assert_eq!(["a.PEM", "a.key", "a.py"].map(has), [true, true, false]);
        }
    }

    #[test]
    fn a_rule_that_cannot_be_compiled_leaves_the_others() {
        let vast = "?".repeat(200_000);
        assert!(Rules::new(std::slice::from_ref(&vast), false).0.is_empty());
        let rules = Rules::new(&["*.pem".into(), vast, "!open.pem".into()], false);
        let verdicts = ["a.pem", "open.pem", "a.py"].map(|it| rules.verdict(it.as_ref(), false));
        assert_eq!(verdicts, [Some(true), Some(false), None]);
    }
}
