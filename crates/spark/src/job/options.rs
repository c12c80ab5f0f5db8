//! Which value a flag ends up with, and on which masters it becomes a setting (`OptionAssigner`).

use crate::args::{Arguments, FLAGS, Flag, Lead};
use crate::{Conf, DeployMode, Env, Master, Origin, Problem, Release, Result, Setting};

/// The variables that stand in for a flag.
const VARIABLES: &[(Flag, &str)] = &[
    (Flag::Master, "MASTER"),
    (Flag::Remote, "SPARK_REMOTE"),
    (Flag::DeployMode, "DEPLOY_MODE"),
    (Flag::DriverMemory, "SPARK_DRIVER_MEMORY"),
    (Flag::ExecutorMemory, "SPARK_EXECUTOR_MEMORY"),
    (Flag::ExecutorCores, "SPARK_EXECUTOR_CORES"),
];
const OLD_KEYS: &[(Flag, &str)] =
    &[(Flag::Keytab, "spark.yarn.keytab"), (Flag::Principal, "spark.yarn.principal")];

pub(super) struct Given<'a> {
    pub arguments: &'a Arguments,
    pub conf: &'a Conf,
    pub env: &'a Env,
}

impl Given<'_> {
    /// The flag, else its setting, else its variable; the losers are kept as overridden.
    pub fn get(&self, flag: Flag) -> Option<Setting> {
        let key = flag.key();
        let lookup = |table: &[(Flag, &'static str)]| {
            table.iter().find(|(known, _)| *known == flag).map(|(_, name)| *name)
        };
        let weakest_first = [
            lookup(VARIABLES).and_then(|name| self.env.setting(name, key)),
            lookup(OLD_KEYS).and_then(|old| self.conf.setting(old).cloned()),
            self.conf.setting(key).cloned(),
            self.arguments.setting(flag).filter(|_| !flag.is_conf()),
        ];
        let winner = weakest_first.into_iter().flatten().reduce(|weaker, mut stronger| {
            let losers = weaker.overrode.into_iter().chain([(weaker.value, weaker.origin)]);
            stronger.overrode.splice(..0, losers);
            stronger
        });
        winner.map(|setting| Setting { key: key.to_owned(), ..setting })
    }

    pub fn master(&self, release: &Release) -> Result<Master> {
        let Some(remote) = self.get(Flag::Remote) else {
            return self
                .get(Flag::Master)
                .map_or(Ok(Master::Local), |at| Master::parse(&at, release));
        };
        // The Python shell starts no JVM for a remote, so nothing would read the site's master.
        let counts = |setting: &Setting| {
            self.arguments.lead != Some(Lead::PythonShell)
                || matches!(setting.origin, Origin::Flag(_))
        };
        match [Flag::Master, Flag::DeployMode].into_iter().flat_map(|at| self.get(at)).find(counts)
        {
            Some(other) => {
                Err(Problem::new("a remote cannot be used with a master or a deploy mode")
                    .all_evidence([remote, other])
                    .hint("remove one of them: the Spark Connect server has a master of its own"))
            }
            None => Ok(Master::Connect),
        }
    }

    pub fn deploy_mode(&self) -> Result<DeployMode> {
        let Some(setting) = self.get(Flag::DeployMode) else { return Ok(DeployMode::Client) };
        match setting.value.trim() {
            "client" => Ok(DeployMode::Client),
            "cluster" => Ok(DeployMode::Cluster),
            _ => Err(setting
                .must_be("client or cluster")
                .hint("use --deploy-mode client or cluster")),
        }
    }

    /// The job's settings, and the flags that this master ignores.
    pub fn fold(&self, master: &Master, mode: DeployMode) -> (Conf, Vec<Setting>) {
        let (mut conf, mut ignored) = (self.conf.clone(), Vec::new());
        conf.retain(|setting| setting.key.starts_with("spark."));
        for flag in FLAGS.iter().filter(|spec| spec.key.is_some()).map(|spec| spec.flag) {
            if applies(flag, master, mode) {
                let setting = self.get(flag);
                conf.remove(flag.key());
                setting.into_iter().for_each(|setting| conf.insert(setting));
            } else if !flag.takes_list() {
                ignored.extend(self.arguments.setting(flag));
            }
        }
        self.normalise(&mut conf, master, mode);
        (conf, ignored)
    }

    fn normalise(&self, conf: &mut Conf, master: &Master, mode: DeployMode) {
        let mut put = |flag: Flag, value: &str| {
            let old = conf.remove(flag.key());
            let old = old.unwrap_or_else(|| Setting::new(flag.key(), "", Origin::Default));
            conf.insert(Setting { value: value.to_owned(), ..old });
        };
        put(Flag::DeployMode, mode.name());
        match (master, self.get(Flag::Master)) {
            (Master::Connect, _) => {}
            (Master::Kubernetes(server), _) => put(Flag::Master, &format!("k8s://{server}")),
            (_, given) => {
                put(Flag::Master, given.as_ref().map_or("local[*]", |at| at.value.trim()))
            }
        }
        if applies(Flag::Supervise, master, mode) {
            // Stock goes by the flag alone, even against `spark.driver.supervise=true`.
            put(Flag::Supervise, &self.arguments.has(Flag::Supervise).to_string());
        }
        if mode == DeployMode::Cluster {
            conf.remove("spark.driver.host");
        }
    }
}

fn applies(flag: Flag, master: &Master, mode: DeployMode) -> bool {
    use Master::{Kubernetes, Mesos, Standalone, Yarn};
    let cluster = mode == DeployMode::Cluster;
    match flag {
        Flag::Queue => *master == Yarn,
        Flag::NumExecutors => matches!(master, Yarn | Kubernetes(_)),
        Flag::ExecutorCores => matches!(master, Standalone(_) | Yarn | Kubernetes(_)),
        Flag::ExecutorMemory => matches!(master, Standalone(_) | Mesos(_) | Yarn | Kubernetes(_)),
        Flag::TotalExecutorCores => matches!(master, Standalone(_) | Mesos(_)),
        Flag::DriverCores => cluster,
        Flag::Supervise => cluster && matches!(master, Standalone(_) | Mesos(_)),
        Flag::Packages | Flag::ExcludePackages | Flag::Repositories => cluster && *master != Yarn,
        // On YARN these go to `spark.yarn.dist.*` instead.
        Flag::Jars | Flag::Files | Flag::Archives => *master != Yarn,
        _ => true,
    }
}
