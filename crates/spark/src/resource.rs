//! The files of a job, spelled as stock spells them (`Utils.resolveURI`).

use std::fmt;
use std::path::PathBuf;

use percent_encoding::{percent_decode_str, percent_encode_byte};

/// The little that spelling a path needs from the file system.
pub trait Disk {
    /// `path` from the root, ending in a slash if it is a folder. With `follow`, links and `..`
    /// are resolved as far as the path exists.
    fn absolute(&self, path: &str, follow: bool) -> String;
    fn exists(&self, path: &str) -> bool;
}

/// A URI and its `#alias`. It prints whole, login and all: show it through `Redactor::urls`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// Encoded, and without the alias.
    pub uri: String,
    /// Encoded.
    pub alias: Option<String>,
}

/// A file of this machine, and where a cluster is to find it.
#[derive(Clone, Debug)]
pub struct Upload {
    /// A `file:` URI.
    pub source: Resource,
    /// In a folder of its own.
    pub target: Resource,
    /// Other submits use the same copy, so it may be there already, and must stay.
    pub is_reused: bool,
}

impl Resource {
    /// Reads a path or a URI as a user typed it.
    pub fn resolve(text: &str, disk: &dyn Disk) -> Self {
        if has_scheme(text) {
            return Self::from_uri(text);
        }
        let is_uri = encode(text, Escapes::Keep, "?#") == text;
        match text.split_once('#') {
            Some((path, alias)) if is_uri => Self {
                alias: Some(alias.to_owned()),
                ..Self::from_path(&disk.absolute(&decode(path), false))
            },
            // Stock takes the `#` for a part of the name here, and then misses the file.
            Some((path, alias)) if !disk.exists(text) => Self {
                alias: Some(encode(alias, Escapes::Encode, "?")),
                ..Self::from_path(&disk.absolute(path, false))
            },
            _ => Self::from_path(&disk.absolute(text, true)),
        }
    }

    /// Takes a URI, encoding what is not valid in one.
    pub fn from_uri(text: &str) -> Self {
        let (uri, alias) = text.split_once('#').map_or((text, None), |(uri, at)| (uri, Some(at)));
        let encoded = |part| encode(part, Escapes::Keep, "?[]");
        Self { uri: encoded(uri), alias: alias.map(encoded) }
    }

    /// An absolute path, as `file:/path`.
    pub fn from_path(path: &str) -> Self {
        Self { uri: format!("file:{}", encode(path, Escapes::Encode, "")), alias: None }
    }

    pub fn scheme(&self) -> &str {
        self.uri.split_once(':').map_or("", |(scheme, _)| scheme)
    }

    /// The decoded path, without host or query.
    pub fn path(&self) -> String {
        let rest = self.uri.split_once(':').map_or("", |(_, rest)| rest);
        let rest = rest.split_once('?').map_or(rest, |(rest, _)| rest);
        let after_host =
            rest.strip_prefix("//").map(|rest| &rest[rest.find('/').unwrap_or(rest.len())..]);
        decode(after_host.unwrap_or(rest))
    }

    /// The path on this machine, for a `file:` URI.
    pub fn local_path(&self) -> Option<PathBuf> {
        (self.scheme() == "file").then(|| self.path().into())
    }

    /// The decoded last part of the path.
    pub fn file_name(&self) -> String {
        self.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// Whether Hadoop would read the path as a pattern.
    pub fn is_glob(&self) -> bool {
        self.path().contains(['*', '?', '[', '{'])
    }

    pub fn join<'a>(resources: impl IntoIterator<Item = &'a Self>) -> String {
        resources.into_iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.uri)?;
        self.alias.iter().try_for_each(|alias| write!(f, "#{alias}"))
    }
}

/// A name such as `run-10:30.jar` has a colon, but no slash after it.
fn has_scheme(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, rest)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
            && (rest.starts_with('/') || matches!(scheme, "file" | "local"))
    })
}

#[derive(PartialEq)]
enum Escapes {
    Keep,
    Encode,
}

/// Encodes as `java.net.URI` does, which leaves most of what is not ASCII alone.
fn encode(text: &str, escapes: Escapes, also_plain: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let digits = text.as_bytes().get(at + 1..at + 3);
        let is_escape = c == '%' && digits.is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
        let plain = c.is_ascii_alphanumeric()
            || "_-!.~'()*:@&=+$,;/".contains(c)
            || also_plain.contains(c)
            || (is_escape && escapes == Escapes::Keep)
            || !(c.is_ascii() || c.is_whitespace() || c.is_control());
        if plain {
            encoded.push(c);
        } else {
            encoded.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        }
    }
    encoded
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// An empty disk whose working directory is `/w`.
    pub(crate) struct EmptyDisk;

    impl Disk for EmptyDisk {
        fn absolute(&self, path: &str, _: bool) -> String {
            std::path::Path::new("/w").join(path).display().to_string()
        }

        fn exists(&self, _: &str) -> bool {
            false
        }
    }

    #[test]
    fn paths_are_encoded_exactly_once() {
        for (typed, spelled) in [
            ("my dir/c.jar", "file:/w/my%20dir/c.jar"),
            ("file:///my%20dir/c.jar", "file:///my%20dir/c.jar"),
            ("file:///my dir/c.jar", "file:///my%20dir/c.jar"),
            ("50%/é.jar", "file:/w/50%25/é.jar"),
            ("q-1.sql#q.sql", "file:/w/q-1.sql#q.sql"),
            ("my dir/q.sql#q", "file:/w/my%20dir/q.sql#q"),
            ("run-10:30.jar", "file:/w/run-10:30.jar"),
            ("https://[::1]:8/a.jar?v=1#b", "https://[::1]:8/a.jar?v=1#b"),
        ] {
            assert_eq!(Resource::resolve(typed, &EmptyDisk).to_string(), spelled);
        }
    }

    #[test]
    fn any_path_survives_its_uri() {
        let mut random = fastrand::Rng::with_seed(2);
        let alphabet: Vec<char> = "ab2 %#?[]{}*é测\u{a0}\t:+&\\".chars().collect();
        for _ in 0..2000 {
            let name: String =
                (0..random.usize(1..9)).flat_map(|_| random.choice(&alphabet)).collect();
            let resource = Resource::from_path(&format!("/{name}"));
            assert_eq!(resource.file_name(), name);
            assert_eq!(Resource::resolve(&resource.to_string(), &EmptyDisk), resource);
        }
    }
}
