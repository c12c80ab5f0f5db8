//! Mirrors and logins from Maven's `settings.xml`.

use std::collections::HashMap;
use std::path::Path;

use fetch::{Link, Login};

use crate::repository::{Repository, Root};
use crate::variables::expand;
use crate::xml::Element;
use crate::{Error, Platform};

#[derive(Default)]
pub(super) struct Settings {
    /// Each mirror, after its `mirrorOf`.
    mirrors: Vec<(String, Repository)>,
    /// The mirrors and the profiles' repositories that have a `<server>`.
    logins: Vec<(Link, Login)>,
    /// The ids of the servers whose passwords only Maven can read.
    pub encrypted: Vec<String>,
}

impl Settings {
    pub fn read(path: &Path, platform: &Platform) -> Result<Self, Error> {
        if path.exists() {
            Self::from_xml(&Element::read(path)?, platform)
        } else {
            Ok(Self::default())
        }
    }

    fn from_xml(file: &Element, platform: &Platform) -> Result<Self, Error> {
        let value = |element: &Element, name| {
            expand(element.value(name).unwrap_or_default(), |name| platform.setting(name))
        };
        let mirrors = file.all("mirrors/mirror").filter(|m| m.value("blocked") != Some("true"));
        let declared = file.all("profiles/profile").flat_map(|p| p.all("repositories/repository"));
        let mut servers = HashMap::new();
        for server in file.all("servers/server") {
            servers.entry(server.value("id")).or_insert(server);
        }
        let mut settings = Self::default();
        for element in mirrors.chain(declared) {
            // Maven's extensions read kinds of URL that neither stock nor ferro does.
            let Ok(repository) = Repository::maven(&value(element, "url")?) else { continue };
            let server = servers.get(&element.value("id"));
            if let (Root::Remote(link), Some(server)) = (&repository.root, server) {
                let login = Login {
                    user: value(server, "username")?,
                    password: value(server, "password")?,
                };
                if login.password.starts_with('{') && login.password.ends_with('}') {
                    settings.encrypted.push(value(server, "id")?);
                } else if !login.user.is_empty() {
                    settings.logins.push((link.clone(), login));
                }
            }
            if element.name == "mirror" {
                settings.mirrors.push((value(element, "mirrorOf")?, repository));
            }
        }
        Ok(settings)
    }

    /// As in Maven, a mirror of just this name comes before one with a pattern.
    pub fn mirror(&self, name: &str, repository: &Repository) -> Option<Repository> {
        let Root::Remote(link) = &repository.root else { return None };
        let exact = self.mirrors.iter().find(|(of, _)| of == name);
        let found = exact.or_else(|| self.mirrors.iter().find(|(of, _)| covers(of, name, link)));
        found.map(|(_, mirror)| mirror.clone())
    }

    /// The login of the same repository, or else of one on the same server.
    pub fn login(&self, link: &Link) -> Option<Login> {
        let same_server =
            self.logins.iter().filter(|(own, _)| own.url().origin() == link.url().origin());
        same_server.min_by_key(|(own, _)| own.url() != link.url()).map(|(_, login)| login.clone())
    }
}

fn covers(mirror_of: &str, name: &str, link: &Link) -> bool {
    let is_external = !matches!(link.url().host_str(), Some("localhost" | "127.0.0.1"));
    let mut patterns = mirror_of.split(',').map(str::trim);
    patterns.clone().all(|pattern| pattern.strip_prefix('!') != Some(name))
        && patterns.any(|pattern| match pattern {
            "*" => true,
            "external:*" => is_external,
            "external:http:*" => is_external && link.url().scheme() == "http",
            _ => pattern == name,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirror_patterns_follow_maven() {
        let [outside, local] =
            ["https://a.invalid/", "http://localhost/"].map(|url| Link::parse(url).unwrap());
        for (pattern, expected) in [
            ("*", [true, true]),
            ("x, central", [true, true]),
            ("*,!central", [false, false]),
            ("external:*", [true, false]),
            ("external:http:*", [false, false]),
        ] {
            assert_eq!([&outside, &local].map(|link| covers(pattern, "central", link)), expected);
        }
    }
}
