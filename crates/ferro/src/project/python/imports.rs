//! Which of a project's modules its code imports, as far as its statements tell.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

const STATEMENT: &str = r"^(?:from\s+\S+\s+import\s*(?:\([^)]*|(?:\\\s+|[^#\n])*)|import\s[^#\n]*)";

/// Places on Python's path, without endings.
pub struct Imports(HashSet<PathBuf>);

impl Imports {
    /// Each file comes as its place on Python's path, and its place here.
    pub fn of(files: &[(PathBuf, PathBuf)]) -> Self {
        let pattern = Regex::new(STATEMENT).expect("the pattern is valid");
        let mut imports = Self(HashSet::new());
        for (place, file) in files.iter().filter(|it| it.1.extension().is_some_and(|it| it == "py"))
        {
            let bytes = std::fs::read(file).unwrap_or_default();
            let text = jvm::decode(&bytes).0;
            // The pattern is slow, so it is tried only where a statement may start.
            let starts = ["from ", "import "].into_iter().flat_map(|word| text.match_indices(word));
            let is_first = |(at, _): &(usize, _)| {
                let before = text[..*at].trim_end_matches([' ', '\t']);
                before.is_empty() || before.ends_with(['\n', ':', ';'])
            };
            for found in starts.filter(is_first).filter_map(|(at, _)| pattern.find(&text[at..])) {
                let (first, rest) = found.as_str().split_once(' ').unwrap_or_default();
                match rest.trim_start().split_once(char::is_whitespace).filter(|_| first == "from")
                {
                    Some((from, rest)) => {
                        let list = rest.trim_start().trim_start_matches("import");
                        imports.add(&package(from, place), list);
                    }
                    None => imports.add(Path::new(""), rest),
                }
            }
        }
        imports
    }

    /// `list` is what follows `import`. Each name in it may be a module of `package`.
    fn add(&mut self, package: &Path, list: &str) {
        let lines = list.lines().flat_map(|line| line.split('#').next());
        let items = lines.flat_map(|line| line.split([',', '(', ';']));
        for name in
            items.flat_map(|item| item.trim_start_matches([' ', '\\']).split_whitespace().next())
        {
            self.0.extend(package.join(name.replace('.', "/")).ancestors().map(Path::to_owned));
        }
    }

    /// `module` is a file or a folder, by its place on Python's path.
    pub fn has(&self, module: &Path) -> bool {
        module.file_prefix().is_some_and(|name| self.0.contains(&module.with_file_name(name)))
    }
}

/// What follows `from` in the file at `place`.
fn package(name: &str, place: &Path) -> PathBuf {
    let rest = name.trim_start_matches('.');
    let start = place.ancestors().nth(name.len() - rest.len()).filter(|_| rest != name);
    start.unwrap_or(Path::new("")).join(rest.replace('.', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_counts_only_in_the_package_that_a_statement_names() {
        let file = tempfile::Builder::new().suffix(".py").tempfile().unwrap();
        let text = "import a.b as keys, c\nfrom .util import credentials as secret\n\
            from .. import (  # d\n    up,\n    over)\nif x: from gen.v1 import \\\n  e_pb2\nfrom . import *";
        std::fs::write(&file, text).unwrap();
        let imports = Imports::of(&[("job/sub/main.py".into(), file.path().into())]);
        for module in [
            "a",
            "a/b.py",
            "c.abi3.so",
            "job/sub/util.py",
            "job/up.py",
            "job/over",
            "gen/v1/e_pb2.py",
        ] {
            assert!(imports.has(Path::new(module)), "{module}");
        }
        for module in [
            "keys.py",
            "a/c.py",
            "job/sub/credentials.py",
            "job/sub/secret.py",
            "job/d.py",
            "up.py",
        ] {
            assert!(!imports.has(Path::new(module)), "{module}");
        }
    }
}
