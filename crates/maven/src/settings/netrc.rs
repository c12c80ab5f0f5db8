//! Logins from `~/.netrc`.

use std::path::{Path, PathBuf};

use fetch::Login;

use crate::Platform;

pub(super) fn read(home: &Path, platform: &Platform) -> Vec<(String, Login)> {
    let path = platform.environment.get("NETRC").map_or(home.join(".netrc"), PathBuf::from);
    parse(&std::fs::read_to_string(path).unwrap_or_default())
}

/// The `default` entry is left out: a login goes to its own host only.
fn parse(text: &str) -> Vec<(String, Login)> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    let mut words = lines.filter(|line| !line.trim_start().starts_with('#')).flat_map(words);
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
    #[test]
    fn reads_machines_and_no_default() {
        let text = "\u{feff}# machine x\r\nmachine a login u\r\n password \"p q\"\ndefault login d";
        let login = fetch::Login { user: "u".into(), password: "p q".into() };
        assert_eq!(super::parse(text), [("a".into(), login)]);
    }
}
