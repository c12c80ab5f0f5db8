//! Logins from `~/.netrc`.

use std::path::{Path, PathBuf};

use fetch::Login;

use crate::Platform;

pub(super) fn read(home: &Path, platform: &Platform) -> Vec<(String, Login)> {
    let path = platform.environment.get("NETRC").map_or(home.join(".netrc"), PathBuf::from);
    parse(&jvm::decode(&std::fs::read(path).unwrap_or_default()).0)
}

/// The `default` entry is left out: a login goes to its own host only.
fn parse(text: &str) -> Vec<(String, Login)> {
    let mut words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(words);
    let mut entries: Vec<(String, Login)> = Vec::new();
    while let Some(word) = words.next().filter(|&word| word != "default") {
        let mut value = || words.next().unwrap_or_default().to_owned();
        match (word, entries.last_mut()) {
            ("machine", _) => entries.push((value(), Login::default())),
            ("login", Some((_, login))) => login.user = value(),
            ("password", Some((_, login))) => login.password = value(),
            _ => {}
        }
    }
    entries
}

fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = Some(line.trim_start()).filter(|rest| !rest.is_empty())?;
        let quoted = rest.strip_prefix('"').and_then(|inner| inner.split_once('"'));
        let (word, after) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        line = after;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_machines_and_no_default_however_the_file_was_saved() {
        let text = "\u{feff}# machine x\r\nmachine a login u\r\n password \"p q\"\ndefault login d";
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), utf16, [b"# caf\xe9\n", &text.as_bytes()[3..]].concat()] {
            let home = tempfile::tempdir().unwrap();
            std::fs::write(home.path().join(".netrc"), bytes).unwrap();
            let login = Login { user: "u".into(), password: "p q".into() };
            assert_eq!(read(home.path(), &Platform::default()), [("a".into(), login)]);
        }
    }
}
