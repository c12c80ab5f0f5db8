//! `ferro spark install|list|remove`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Subcommand;
use fetch::cache::Cache;
use spark::{Problem, Release};

use crate::toolchain::managed;
use crate::{cache, output, site};

#[derive(Subcommand)]
pub enum Command {
    /// Install a release unless it is there, and print its home
    Install {
        /// A version (through pip or uv), or the path or URL of an official tarball
        #[arg(default_value = Release::DEFAULT.install)]
        release: String,
        /// The tarball's checksum [default: from the .sha512 file beside it]
        #[arg(long)]
        sha512: Option<String>,
    },
    /// List the releases that ferro installed
    List,
    /// Remove one of them
    Remove {
        /// Its name in the list
        name: String,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let env = site::environment();
    let cache = cache::open(&env);
    match command {
        Command::Install { release, sha512 } => {
            let is_tarball = sha512.is_some() || release.contains('/') || release.ends_with("gz");
            let spark = match managed::version(&release) {
                _ if is_tarball => managed::install_tarball(&cache, &release, sha512.as_deref())?,
                Some(version) => managed::install_package(&env, &cache, &version)?,
                None => bail!(
                    Problem::new(format!("{release} is neither a version nor a tarball"))
                        .hint(format!("try {}, or a .tgz file", Release::DEFAULT.install))
                ),
            };
            output::answer(spark.home)?;
        }
        Command::List => {
            let mut rows = vec![["NAME", "SPARK", "SCALA", "HOME"].map(String::from)];
            let installed = managed::installed(&cache).into_iter();
            rows.extend(
                installed.map(|(name, at)| [name, at.version.to_string(), at.scala, at.home]),
            );
            output::answer(output::table(&rows))?;
        }
        Command::Remove { name } => remove(&cache, &name)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn remove(cache: &Cache, name: &str) -> Result<()> {
    if !cache.names(managed::KIND).iter().any(|known| known == name) {
        bail!(
            Problem::new(format!("ferro installed no release named {name}"))
                .hint("`ferro spark list` shows the names")
        );
    }
    if !cache.remove(managed::KIND, name)? {
        bail!(
            Problem::new(format!("Spark {name} is in use"))
                .hint("try again when its jobs have ended")
        );
    }
    Ok(())
}
