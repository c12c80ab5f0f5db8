//! Which of a project's modules its code imports, as far as the statements' words tell.

use std::collections::HashSet;
use std::path::Path;

use regex_lite::Regex;

const STATEMENT: &str = r"^(?:from\s+\S+\s+import\s*(?:\([^)]*|(?:\\\s+|[^#\n])*)|import\s[^#\n]*)";

/// Each word of each statement, after the top-level package that it is about. That is empty for a
/// relative import.
pub struct Imports(HashSet<(String, String)>);

impl Imports {
    pub fn of<'a>(files: impl Iterator<Item = &'a Path>) -> Self {
        let pattern = Regex::new(STATEMENT).expect("the pattern is valid");
        let mut imports = Self(HashSet::new());
        for file in files.filter(|it| it.extension().is_some_and(|it| it == "py")) {
            let bytes = std::fs::read(file).unwrap_or_default();
            let text = jvm::decode(&bytes).0;
            // The pattern is slow, so it is tried only where a statement may start.
            let starts = ["from ", "import "].into_iter().flat_map(|word| text.match_indices(word));
            let is_first = |(at, _): &(usize, _)| {
                let before = text[..*at].trim_end_matches([' ', '\t']);
                before.is_empty() || before.ends_with(['\n', ':', ';'])
            };
            for found in starts.filter(is_first).filter_map(|(at, _)| pattern.find(&text[at..])) {
                match found.as_str().split_once(' ').unwrap_or_default() {
                    ("from", rest) => imports.add(rest),
                    (_, list) => list.split(',').for_each(|module| imports.add(module)),
                }
            }
        }
        imports
    }

    fn add(&mut self, text: &str) {
        let words = || text.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_');
        let package = words().next().unwrap_or_default();
        self.0.extend(words().map(|word| (package.to_owned(), word.to_owned())));
    }

    /// `module` is a file or a folder, by its place on Python's path.
    pub fn has(&self, module: &Path) -> bool {
        let word =
            |part| Path::new(part).file_prefix().unwrap_or(part).to_string_lossy().into_owned();
        let (Some(top), Some(name)) = (module.iter().next(), module.file_name()) else {
            return false;
        };
        [word(top), String::new()]
            .into_iter()
            .any(|package| self.0.contains(&(package, word(name))))
    }
}
