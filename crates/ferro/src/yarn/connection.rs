//! The user's session with one YARN cluster and its file systems.

use anyhow::{Result, bail};
use fetch::cache::Cache;
use hadoop::{Location, ResourceManager, Tokens};
use spark::yarn::handover::wants_tokens;
use spark::{Conf, Env, Problem};

use crate::output;
use crate::storage::Storage;
use crate::storage::configuration::{self};

const ACCESS_KEY: &str = "spark.kerberos.access.hadoopFileSystems";
pub const STAGING_KEY: &str = "spark.yarn.stagingDir";

/// Making one contacts nobody.
pub struct Connection {
    pub manager: ResourceManager,
    pub storage: Storage,
}

impl Storage {
    /// The folder that holds `.sparkStaging`.
    pub fn staging_base(&self, conf: &Conf, env: &Env, user: &str) -> Result<Location> {
        let home = match self.root.is_local() {
            true => Location::local(env.get("HOME").unwrap_or("/")),
            false => self.files.home(&self.root, user),
        };
        let Some(named) = conf.get(STAGING_KEY) else { return Ok(home) };
        Ok(Location::parse(named.trim(), &home)?.join(user))
    }

    /// The file systems for which stock fetches a token.
    pub fn token_roots(&self, conf: &Conf) -> Result<Vec<Location>> {
        if !self.files.site().uses_kerberos() || !wants_tokens(conf, "hadoopfs")? {
            return Ok(Vec::new());
        }
        let mut roots = vec![self.root.clone()];
        for text in conf.list(ACCESS_KEY).chain(conf.get(STAGING_KEY)) {
            roots.push(Location::parse(text, &self.root)?.with_path("/"));
        }
        roots.sort();
        roots.dedup();
        Ok(roots)
    }
}

impl Connection {
    /// For work other than a submit, which needs neither Spark nor Hadoop's defaults.
    pub fn open(env: &Env, conf: &Conf, proxy_user: Option<&str>) -> Result<Self> {
        Self::new(Storage::new(configuration::load(env, conf, None)?, env, conf, proxy_user)?)
    }

    /// Makes calls to the ResourceManager fail after one try at each address.
    pub fn impatient(self) -> Self {
        Self { manager: self.manager.impatient(), ..self }
    }

    pub fn new(storage: Storage) -> Result<Self> {
        let site = storage.files.site();
        let waiting = |cause: &str| {
            output::note(format_args!("waiting for an active ResourceManager ({cause})"))
        };
        match ResourceManager::new(site, storage.files.login(), waiting)? {
            Some(manager) => Ok(Self { manager, storage }),
            None => bail!(no_address(site)),
        }
    }

    pub fn site(&self) -> &hadoop::Site {
        self.storage.files.site()
    }

    /// Tells this cluster from others that share its HDFS.
    pub fn cluster_name(&self) -> String {
        let mut addresses = self.manager.addresses().to_vec();
        addresses.sort();
        Cache::name(addresses)[..12].to_owned()
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.storage.runtime.block_on(work)
    }

    /// The user's name on the cluster, and the tokens that an application of theirs starts with.
    pub async fn sign_in(&self, conf: &Conf) -> Result<(String, Tokens)> {
        let Storage { files, root: default, .. } = &self.storage;
        let (roots, mut tokens) = (self.storage.token_roots(conf)?, Tokens::default());
        let unrenewed = conf.list("spark.yarn.kerberos.renewal.excludeHadoopFileSystems");
        let unrenewed: Vec<_> =
            unrenewed.map(|text| Location::parse(text, default)).collect::<Result<_, _>>()?;
        for root in &roots {
            let renewer = if unrenewed.iter().any(|it| it.shares_file_system(root)) {
                String::new()
            } else {
                self.renewer()?
            };
            files.add_tokens(root, &renewer, &mut tokens).await?;
        }
        // The nodes write the application's logs in its name. As under stock, it runs even if they cannot.
        let aggregates = !roots.is_empty() && self.site().is_true("yarn.log-aggregation-enable");
        for logs in if aggregates { hadoop::logs::roots(self.site())? } else { Vec::new() } {
            if !roots.contains(&logs.with_path("/"))
                && let Err(error) = files.add_tokens(&logs, &self.renewer()?, &mut tokens).await
            {
                output::warning(format_args!(
                    "no token for {logs}, so the job's logs may not be kept: {error}"
                ));
            }
        }
        Ok((tokens.owner(self.site()).unwrap_or_else(|| files.login().user.clone()), tokens))
    }

    /// The user's name on the cluster. Only the site's own rules can make it other than the login's.
    pub async fn user(&self, conf: &Conf) -> Result<String> {
        let rules = self.site().get("hadoop.security.auth_to_local").unwrap_or_default();
        match rules.contains("RULE:") {
            true => Ok(self.sign_in(conf).await?.0),
            false => Ok(self.storage.files.login().user.clone()),
        }
    }

    fn renewer(&self) -> Result<String> {
        let key = "yarn.resourcemanager.principal";
        let unset = || {
            Problem::new(format!("Kerberos is on, but {key} is not set"))
                .hint("copy yarn-site.xml from the cluster")
        };
        let host = self.manager.addresses()[0].rsplit_once(':').unwrap_or_default().0;
        Ok(self.site().get(key).ok_or_else(unset)?.replace("_HOST", &host.to_lowercase()))
    }
}

pub fn no_address(site: &hadoop::Site) -> Problem {
    let read = site.files().iter().map(|file| format!("read {}", file.display()));
    let lacking = site.folders().iter().filter(|folder| !folder.join("yarn-site.xml").exists());
    Problem::new("Hadoop's configuration names no ResourceManager")
        .all_evidence(read.chain(lacking.map(|folder| format!("no yarn-site.xml in {}", folder.display()))))
        .hint("point HADOOP_CONF_DIR at the cluster's yarn-site.xml, or set spark.hadoop.yarn.resourcemanager.address")
}
