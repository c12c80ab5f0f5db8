//! Which repositories are asked, in which order and with which logins.

mod ivy;
mod maven;
mod netrc;

use std::path::Path;

use fetch::Login;

use crate::repository::{Layout, Repository, Root};
use crate::{Error, ErrorKind, Platform};

/// The names that stock gives its default repositories, which a mirror may refer to.
const DEFAULT_NAMES: [&str; 2] = ["central", "spark-packages"];

/// All that a submit says about repositories.
pub struct Settings<'a> {
    pub home: &'a Path,
    /// `spark.jars.ivy`, or the release's default.
    pub ivy_home: &'a Path,
    /// The repositories compiled into Spark.
    pub defaults: &'a [String],
    /// `--repositories`
    pub extra: &'a [String],
    /// `spark.jars.ivySettings`
    pub ivy_settings: Option<&'a Path>,
    pub platform: &'a Platform,
}

#[derive(Clone, Debug, Default)]
pub struct Chain {
    pub(crate) repositories: Vec<Repository>,
    /// Whether a range takes the first repository's best version rather than the best of all.
    pub(crate) first_match: bool,
    pub(crate) warnings: Vec<String>,
    /// Why a login that the user has set up is not sent. It matters only if one is asked for.
    pub(crate) unused_logins: Vec<String>,
}

impl Settings<'_> {
    /// Reads the settings files. The error is `Unsupported` if they need Ivy itself.
    pub fn chain(&self) -> Result<Chain, Error> {
        let mut chain = Chain::default();
        let path = self.home.join(".m2/settings.xml");
        // Stock never reads this file, so a broken one must not stop a submit.
        let maven = maven::Settings::read(&path, self.platform).unwrap_or_else(|error| {
            chain.warnings.push(format!("ignoring {}: {error}", path.display()));
            maven::Settings::default()
        });
        let ivy = match self.ivy_settings {
            Some(path) => ivy::Settings::read(path, self).map_err(|e| e.within(path.display()))?,
            None => ivy::Settings { resolvers: self.default_resolvers()?, ..Default::default() },
        };
        let mut resolvers = ivy.resolvers;
        resolvers.extend(self.extra_resolvers(&mut chain.warnings)?);
        let netrc = netrc::read(self.home, self.platform);
        for (name, repository) in resolvers {
            // The mirrored repository stays behind its mirror, so what stock finds is found.
            for mut repository in maven.mirror(&name, &repository).into_iter().chain([repository]) {
                if let Root::Remote(link) = &mut repository.root {
                    let by_host =
                        |logins: &[(String, Login)]| login_for(logins, link.url().host_str()?);
                    let login = by_host(&ivy.logins).or(maven.login(link)).or(by_host(&netrc));
                    *link = link.clone().or_login(login);
                }
                if !chain.repositories.contains(&repository) {
                    chain.repositories.push(repository);
                }
            }
        }
        chain.repositories.push(Repository::folder(self.ivy_home.join("cache"), Layout::IvyCache));
        let unused_logins = maven.encrypted.iter().map(|id| {
            format!("{}: the password of {id:?} is encrypted, so it is not read", path.display())
        });
        Ok(Chain { first_match: ivy.first_match, unused_logins: unused_logins.collect(), ..chain })
    }

    fn extra_resolvers(
        &self,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(String, Repository)>, Error> {
        let mut resolvers = Vec::new();
        for (number, url) in (1..).zip(self.extra) {
            match Repository::maven(url) {
                Ok(repository) => resolvers.push((format!("repo-{number}"), repository)),
                // Stock gets by as long as the other repositories have everything.
                Err(error) if error.kind == ErrorKind::Invalid => {
                    warnings.push(format!("ignoring entry {number} of --repositories: {error}"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(resolvers)
    }

    fn default_resolvers(&self) -> Result<Vec<(String, Repository)>, Error> {
        let mut resolvers = vec![
            (String::new(), Repository::folder(self.home.join(".m2/repository"), Layout::Maven)),
            (String::new(), Repository::folder(self.ivy_home.join("local"), Layout::IvyLocal)),
        ];
        let replacement = self.platform.environment.get("DEFAULT_ARTIFACT_REPOSITORY");
        for (name, url) in DEFAULT_NAMES.into_iter().zip(self.defaults) {
            resolvers.push((name.into(), Repository::maven(replacement.unwrap_or(url))?));
        }
        Ok(resolvers)
    }
}

fn login_for(logins: &[(String, Login)], host: &str) -> Option<Login> {
    logins.iter().find(|(own, _)| own.eq_ignore_ascii_case(host)).map(|(_, login)| login.clone())
}
