//! A place on a Hadoop file system.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::{Error, Result, Site};

/// What `java.net.URI` refuses in a path, and the comma that separates Spark's lists.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b',')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// It prints as Hadoop's `Path` does, with nothing escaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub scheme: String,
    pub authority: String,
    /// Absolute, and with no slash at its end unless it is the root.
    pub path: String,
}

impl Location {
    pub fn default_file_system(site: &Site) -> Result<Self> {
        let renamed = !site.is_chosen("fs.defaultFS") && site.is_chosen("fs.default.name");
        let text = site.get(if renamed { "fs.default.name" } else { "fs.defaultFS" });
        let text = text.unwrap_or_else(|| "file:///".into());
        // Hadoop still takes a bare `host:port`.
        let text = if text.contains('/') { text } else { format!("hdfs://{text}") };
        Ok(Self::parse(&text, &Self::local("/"))?.with_path("/"))
    }

    pub fn local(path: &str) -> Self {
        Self { scheme: "file".into(), authority: String::new(), path: tidy(path) }
    }

    /// Reads a path as Hadoop does. What it leaves out comes from `base`.
    pub fn parse(text: &str, base: &Self) -> Result<Self> {
        let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| !scheme.contains('/'))
        else {
            return Ok(if text.starts_with('/') { base.with_path(text) } else { base.join(text) });
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None if rest.starts_with('/') => ("", rest),
            None => {
                return Err(Error::Invalid(format!(
                    "`{text}` needs an absolute path after `{scheme}:`"
                )));
            }
        };
        let scheme = scheme.to_ascii_lowercase();
        let authority =
            if authority.is_empty() && scheme == base.scheme { &base.authority } else { authority };
        if authority.is_empty() && scheme == "hdfs" {
            return Err(Error::Invalid(format!(
                "`{text}` names no NameNode, and fs.defaultFS is {}",
                base.with_path("/")
            )));
        }
        Ok(Self { scheme, authority: authority.to_owned(), path: tidy(path) })
    }

    /// As `parse`, for a URI: escapes are decoded and the fragment is dropped.
    pub fn from_uri(uri: &str, base: &Self) -> Result<Self> {
        let mut location = Self::parse(uri.split('#').next().unwrap_or_default(), base)?;
        location.path = percent_decode_str(&location.path).decode_utf8_lossy().into_owned();
        Ok(location)
    }

    pub fn to_uri(&self) -> String {
        Self { path: Self::escape(&self.path), ..self.clone() }.to_string()
    }

    /// Makes text fit for a URI's path or fragment.
    pub fn escape(text: &str) -> String {
        utf8_percent_encode(text, UNSAFE).to_string()
    }

    pub fn join(&self, name: &str) -> Self {
        self.with_path(&format!("{}/{name}", self.path))
    }

    pub fn with_path(&self, path: &str) -> Self {
        Self { scheme: self.scheme.clone(), authority: self.authority.clone(), path: tidy(path) }
    }

    pub fn parent(&self) -> Option<Self> {
        (self.path != "/").then(|| self.join(".."))
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_local(&self) -> bool {
        self.scheme == "file"
    }

    /// Whether `Files` can work here.
    pub fn is_supported(&self) -> bool {
        matches!(self.scheme.as_str(), "file" | "hdfs" | "viewfs")
    }

    pub fn shares_file_system(&self, other: &Self) -> bool {
        self.scheme == other.scheme && self.authority.eq_ignore_ascii_case(&other.authority)
    }

    pub fn host_and_port(&self) -> (&str, Option<u16>) {
        let split = self.authority.rsplit_once(':');
        split
            .and_then(|(host, port)| Some((host, Some(port.parse().ok()?))))
            .unwrap_or((&self.authority, None))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let slashes = if self.authority.is_empty() { "" } else { "//" };
        write!(out, "{}:{slashes}{}{}", self.scheme, self.authority, self.path)
    }
}

fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::tests::site;

    #[test]
    fn what_a_path_leaves_out_comes_from_the_default_file_system() {
        let base = Location::default_file_system(&site(&[("fs.default.name", "nn:9000")])).unwrap();
        for (text, full) in [
            ("hdfs:///a//b/", "hdfs://nn:9000/a/b"),
            ("HDFS:/a/../b", "hdfs://nn:9000/b"),
            ("/a:b", "hdfs://nn:9000/a:b"),
            ("hdfs://other", "hdfs://other/"),
            ("file:///a", "file:/a"),
        ] {
            assert_eq!(Location::parse(text, &base).unwrap().to_string(), full);
        }
        assert!(Location::parse("hdfs:///a", &Location::local("/")).is_err());
    }

    #[test]
    fn a_uri_is_escaped_exactly_once() {
        let location = Location::local("/a b/100%/x,y#z/é");
        assert_eq!(location.to_uri(), "file:/a%20b/100%25/x%2Cy%23z/%C3%A9");
        assert_eq!(
            Location::from_uri(&(location.to_uri() + "#alias"), &location).unwrap(),
            location
        );
    }
}
