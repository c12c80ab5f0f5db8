//! The user's sign-in to Hadoop's file systems.

use std::path::Path;

use anyhow::{Result, bail};
use hadoop::{Files, Keytab, Location, Login};
use spark::yarn::{KEYTAB_KEY, PRINCIPAL_KEY};
use spark::{Conf, Env, Problem, Resource};
use tokio::runtime::Runtime;

use super::configuration::system_user;
use crate::site::LocalDisk;
use crate::{output, runtime};

/// Making one contacts nobody.
pub struct Storage {
    pub files: Files,
    /// The root of `fs.defaultFS`.
    pub root: Location,
    /// Last, since what holds its tasks must go first.
    pub runtime: Runtime,
}

impl Storage {
    pub fn new(
        site: hadoop::Site,
        env: &Env,
        conf: &Conf,
        proxy_user: Option<&str>,
    ) -> Result<Self> {
        let user = env.get("HADOOP_USER_NAME").map_or_else(|| system_user(env), String::from);
        let proxy_user = proxy_user.or(env.get("HADOOP_PROXY_USER")).map(String::from);
        let login = Login::new(&site, &user, keytab(conf)?, proxy_user).map_err(|error| {
            let source = site.source("hadoop.security.authentication").unwrap_or_default();
            Problem::new(error.to_string())
                .evidence(format!("hadoop.security.authentication = kerberos  (from {source})"))
                .all_evidence(env.setting("KRB5CCNAME", "the ticket cache"))
                .hint(match error {
                    hadoop::Error::NoKerberos => {
                        "install libgssapi-krb5-2 (Debian), krb5-libs (Red Hat) or MIT Kerberos"
                    }
                    _ => "run kinit, or give --principal and --keytab",
                })
        })?;
        let runtime = runtime::new()?;
        Ok(Self {
            root: Location::default_file_system(&site)?,
            files: Files::new(site, login),
            runtime,
        })
    }

    pub fn locate(&self, resource: &Resource) -> Result<Location> {
        Ok(Location::from_uri(&resource.uri, &self.root)?)
    }

    /// The files on HDFS that a path or a pattern stands for. As in stock, folders are dropped.
    pub fn matching(&self, file: &Resource) -> Result<Vec<Resource>> {
        let location = self.locate(file)?;
        let found = self.runtime.block_on(output::when_slow("HDFS", async {
            match file.is_glob() {
                true => self.files.glob(&location).await,
                false => self.files.status(&location).await.map(|status| vec![status]),
            }
        }))?;
        if file.alias.is_some() && found.len() > 1 {
            bail!("{location} has an alias, but matches {} files", found.len());
        }
        let found = found.iter().filter(|status| !status.is_folder);
        Ok(found
            .map(|it| Resource { uri: it.location.to_uri(), alias: file.alias.clone() })
            .collect())
    }
}

pub fn keytab(conf: &Conf) -> Result<Option<Keytab>> {
    let Some(setting) = conf.setting(KEYTAB_KEY) else { return Ok(None) };
    let Some(principal) = conf.get(PRINCIPAL_KEY) else {
        bail!(
            Problem::new("a keytab needs a principal")
                .evidence(setting)
                .hint("add --principal; `klist -k KEYTAB` lists them")
        );
    };
    let file = Resource::resolve(setting.value.trim(), &LocalDisk);
    // That one is on the nodes, for the driver. Here the ticket cache serves.
    if file.scheme() == "local" {
        return Ok(None);
    }
    let path = file.path();
    if let Some(cause) = std::fs::File::open(&path)
        .err()
        .map(|it| it.to_string())
        .or_else(|| Path::new(&path).is_dir().then(|| "it is a folder".into()))
    {
        bail!(
            Problem::new(format!("cannot read the keytab {path}: {cause}"))
                .evidence(setting)
                .hint("name a keytab on this machine")
        );
    }
    Ok(Some(Keytab { principal: principal.trim().to_owned(), path }))
}

/// Adds what to try to the errors that any call to Hadoop may end in.
pub fn advise(error: anyhow::Error) -> anyhow::Error {
    let hint = match error.downcast_ref() {
        Some(hadoop::Error::SignIn(_)) => {
            "check the ticket with klist, or the principal and keytab with `kinit -kt`"
        }
        Some(hadoop::Error::Unreachable(_)) => {
            "check that the cluster is up, and that HADOOP_CONF_DIR holds its site files"
        }
        _ => return error,
    };
    Problem::new(format!("{error:#}")).hint(hint).into()
}
