//! One fuzz target for each kind of input that ferro parses itself. A target also runs the code
//! that uses what was parsed, since that is where an odd value does its harm.

mod formats;
mod logs;
mod packages;
mod submit;

use std::fs;
use std::path::{Path, PathBuf};

/// Gives `None` if the input was refused.
pub type Target = fn(&[u8]) -> Option<()>;

/// Each has its seeds in the folder of its name.
pub const TARGETS: &[(&str, Target)] = &[
    ("class", formats::class),
    ("events", logs::events),
    ("jar", formats::jar),
    ("job-log", logs::job),
    ("pom", packages::pom),
    ("properties", formats::properties),
    ("repositories", packages::repositories),
    ("serial", formats::serial),
    ("site", formats::site),
    ("submit", submit::command_line),
    ("template", submit::template),
    ("text", formats::text),
    ("yarn-logs", logs::aggregated),
];

/// A folder for the parsers that take a path.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().expect("the temporary folder takes files"))
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.path().join(name);
        let written = fs::create_dir_all(path.with_file_name(""));
        written.and_then(|()| fs::write(&path, content)).expect("the temporary folder takes files");
        path
    }
}

/// An input that stands for several files has a form feed between them.
fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|&byte| byte == b'\x0c')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A seed that is refused no longer leads the fuzzer past the parser's first lines.
    #[test]
    fn every_seed_is_read_to_its_end() {
        for (name, target) in TARGETS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
            for seed in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                assert!(target(&fs::read(&seed).unwrap()).is_some(), "{}", seed.display());
            }
        }
    }
}
