//! The settings that go to the ResourceManager as they are, and those that steer the client.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Conf, Env, Origin, Result, Setting};

const RENAMED: [(&str, &str); 5] = [
    ("spark.yarn.driver.memoryOverhead", "spark.driver.memoryOverhead"),
    ("spark.yarn.executor.memoryOverhead", "spark.executor.memoryOverhead"),
    ("spark.yarn.jar", super::JARS_KEY),
    ("spark.yarn.access.namenodes", "spark.kerberos.access.hadoopFileSystems"),
    ("spark.yarn.access.hadoopFileSystems", "spark.kerberos.access.hadoopFileSystems"),
];
const MILLISECOND: Duration = Duration::from_millis(1);

pub struct Options {
    pub name: String,
    pub queue: Setting,
    pub application_type: String,
    pub tags: BTreeSet<String>,
    pub priority: Option<i32>,
    pub max_attempts: Option<i32>,
    pub failure_validity: Option<Duration>,
    pub node_label: Option<String>,
    /// The patterns of the logs to aggregate while the application runs, and of those to leave out.
    pub rolled_logs: Option<(String, Option<String>)>,
    pub token_conf_regex: Option<Setting>,
    pub replication: Option<u32>,
    pub preserve_staging: bool,
    pub wait: bool,
    pub report_interval: Option<Duration>,
    pub reports_per_line: u32,
    pub start_timeout: Option<Duration>,
    view: Acl,
    modify: Acl,
}

impl Options {
    pub fn new(conf: &Conf) -> Result<Self> {
        let text = |key| conf.get(key).map(String::from);
        let default_queue = || Setting::new("spark.yarn.queue", "default", Origin::Default);
        Ok(Self {
            name: text("spark.app.name").unwrap_or_else(|| "Spark".into()),
            queue: conf.setting("spark.yarn.queue").cloned().unwrap_or_else(default_queue),
            application_type: text("spark.yarn.applicationType").unwrap_or_else(|| "SPARK".into()),
            tags: conf.list("spark.yarn.tags").map(str::to_lowercase).collect(),
            priority: conf.number("spark.yarn.priority")?,
            max_attempts: conf.number("spark.yarn.maxAppAttempts")?,
            failure_validity: conf
                .duration("spark.yarn.am.attemptFailuresValidityInterval", MILLISECOND)?,
            node_label: text("spark.yarn.am.nodeLabelExpression"),
            rolled_logs: text("spark.yarn.rolledLog.includePattern")
                .map(|include| (include, text("spark.yarn.rolledLog.excludePattern"))),
            token_conf_regex: conf.setting("spark.yarn.am.tokenConfRegex").cloned(),
            replication: conf.number("spark.yarn.submit.file.replication")?,
            preserve_staging: conf.boolean("spark.yarn.preserve.staging.files", false)?,
            wait: conf.boolean("spark.yarn.submit.waitAppCompletion", true)?,
            report_interval: conf
                .duration("spark.yarn.report.interval", MILLISECOND)?
                .filter(|it| !it.is_zero()),
            reports_per_line: conf.number("spark.yarn.report.loggingFrequency")?.unwrap_or(30),
            start_timeout: crate::app::start_timeout(conf)?,
            view: Acl::new(conf, "spark.ui.view.acls"),
            modify: Acl::new(conf, "spark.modify.acls"),
        })
    }

    pub fn without_start_timeout(self) -> Self {
        Self { start_timeout: None, ..self }
    }

    /// Who may view and who may modify the application, beside `owners`.
    pub fn acls(&self, owners: &[&str]) -> [String; 2] {
        let spell = |names: BTreeSet<&str>| match names.contains("*") {
            true => "*".to_owned(),
            false => Vec::from_iter(names).join(","),
        };
        [&self.view, &self.modify].map(|Acl { users, groups }| {
            let users =
                spell(users.iter().map(String::as_str).chain(owners.iter().copied()).collect());
            format!("{users} {}", spell(groups.iter().map(String::as_str).collect()))
        })
    }
}

struct Acl {
    users: Vec<String>,
    groups: Vec<String>,
}

impl Acl {
    fn new(conf: &Conf, key: &str) -> Self {
        let names = |suffix| {
            let keys = [format!("spark.admin.acls{suffix}"), format!("{key}{suffix}")];
            keys.iter().flat_map(|key| conf.list(key)).map(String::from).collect()
        };
        Self { users: names(""), groups: names(".groups") }
    }
}

/// The settings as Spark's code reads them: under their new names, and with `${env:NAME}` and
/// `${spark.key}` filled in. What is sent stays as it was typed.
pub fn read_as_spark(conf: &Conf, env: &Env) -> Conf {
    let mut read = conf.clone();
    for (old, new) in RENAMED {
        if let (Some(setting), None) = (conf.setting(old), read.setting(new)) {
            read.insert(Setting { key: new.to_owned(), ..setting.clone() });
        }
    }
    // Spark passes these on without reading them, so `${…}` is left for Hadoop or the shell.
    let is_passed_on = |key: &str| {
        ["spark.hadoop.", "spark.hive.", "spark.yarn.appMasterEnv.", "spark.executorEnv."]
            .iter()
            .any(|it| key.starts_with(it))
    };
    for setting in
        conf.iter().filter(|setting| setting.value.contains("${") && !is_passed_on(&setting.key))
    {
        read.remove(&setting.key);
        read.insert(Setting { value: substitute(&setting.value, conf, env, 3), ..setting.clone() });
    }
    read
}

fn substitute(text: &str, conf: &Conf, env: &Env, depth: u8) -> String {
    let mut pieces = text.split("${");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let found = piece.split_once('}').filter(|_| depth > 0).and_then(|(name, rest)| {
            let value = match name.split_once(':') {
                Some(("env", name)) => env.get(name),
                Some(("system", "user.name")) => env.get("USER"),
                Some(("system", "user.home")) => env.get("HOME"),
                _ => conf.get(name),
            };
            Some(substitute(value?, conf, env, depth - 1) + rest)
        });
        result += &found.unwrap_or_else(|| format!("${{{piece}"));
    }
    result
}
