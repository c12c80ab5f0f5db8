//! Where the settings say that event logs and their History Server are.

use std::path::Path;

use anyhow::Result;
use hadoop::Location;
use spark::app::AppStatus;
use spark::{Conf, Env, Origin, Redactor, Setting, option_string};

use crate::storage::configuration;

pub const FOLDER_KEY: &str = "spark.history.fs.logDirectory";
pub const OPTIONS_VARIABLE: &str = "SPARK_HISTORY_OPTS";
pub const WRITER_KEY: &str = "spark.eventLog.dir";
pub const DEFAULT_FOLDER: &str = "/tmp/spark-events";
const ADDRESS_KEYS: [&str; 2] = ["spark.ferro.history.url", "spark.yarn.historyServer.address"];

/// Moves the `-Dspark.…` options of the History Server's variable into `conf`, where they override
/// all but flags.
pub fn absorb_options(conf: &mut Conf, env: &mut Env) -> Result<()> {
    let Some(options) = env.setting(OPTIONS_VARIABLE, OPTIONS_VARIABLE) else { return Ok(()) };
    let mut others = Vec::new();
    for word in option_string::split(&options)? {
        let property = word.strip_prefix("-D").and_then(|pair| pair.split_once('='));
        match property.filter(|(key, _)| key.starts_with("spark.")) {
            Some((key, _)) if conf.setting(key).is_some_and(is_flag) => {}
            Some((key, value)) => conf.set(key, value, options.origin.clone()),
            None => others.push(format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\""))),
        }
    }
    env.set(OPTIONS_VARIABLE, others.join(" "));
    Ok(())
}

pub fn is_flag(setting: &Setting) -> bool {
    matches!(setting.origin, Origin::Flag(_))
}

/// The setting that names the log folders. One given as a flag comes first.
pub fn folder_setting(conf: &Conf) -> Setting {
    let given = [FOLDER_KEY, WRITER_KEY].into_iter().filter_map(|key| conf.setting(key));
    let first = given.filter(|it| it.list().next().is_some()).min_by_key(|it| !is_flag(it));
    first.cloned().unwrap_or_else(|| Setting::new(WRITER_KEY, DEFAULT_FOLDER, Origin::Default))
}

/// With no scheme, the History Server's folder is on Hadoop's default file system, but the
/// writer's is on this machine.
pub fn folders(setting: &Setting, conf: &Conf, env: &Env) -> Result<Vec<String>> {
    let qualify = |folder: &str| {
        if setting.key != FOLDER_KEY || !Path::new(folder).is_absolute() {
            return Ok(folder.to_owned());
        }
        let root = Location::default_file_system(&configuration::load(env, conf, None)?)?;
        Ok(root.with_path(folder).to_uri())
    };
    setting.list().map(qualify).collect()
}

/// The application's page on the History Server, once it has ended.
pub fn history_url(conf: &Conf, status: &AppStatus) -> Option<String> {
    let address = ADDRESS_KEYS.into_iter().find_map(|key| conf.get(key))?.trim();
    let id = status.details.get("application id").unwrap_or(&status.id);
    // A standalone driver's id is not that of its application, and only Hadoop expands variables.
    let is_known = !id.starts_with("driver-") && !address.is_empty() && !address.contains("${");
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}/history/{id}/", address.trim_end_matches('/'));
    (status.state.is_final() && is_known).then(|| Redactor::urls(&url).into_owned())
}

#[cfg(test)]
mod tests {
    use spark::standalone::overview::bare_status;

    use super::*;

    #[test]
    fn an_ended_application_has_a_history_url() {
        let mut conf = Conf::default();
        let url = |conf: &Conf, id, state| history_url(conf, &bare_status(id, state));
        assert_eq!(url(&conf, "app-1", "FINISHED"), None);
        conf.set(ADDRESS_KEYS[1], "logs:18080/", Origin::Default);
        assert_eq!(url(&conf, "app-1", "FAILED").unwrap(), "http://logs:18080/history/app-1/");
        assert_eq!(url(&conf, "app-1", "RUNNING"), None);
        assert_eq!(url(&conf, "driver-1", "FINISHED"), None);
    }
}
