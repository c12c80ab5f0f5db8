//! `ferro history --serve`: ferro becomes Spark's own History Server.

use std::convert::Infallible;

use anyhow::Result;
use spark::{Conf, Origin};

use super::settings::{FOLDER_KEY, is_flag};
use crate::site::Site;
use crate::toolchain::java;
use crate::{output, process};

const CLASS: &str = "org.apache.spark.deploy.history.HistoryServer";
pub const PORT_KEY: &str = "spark.history.ui.port";
/// They make the site's own server delete or rewrite logs. A look at the logs must not.
const DESTRUCTIVE_KEYS: [&str; 3] = [
    "spark.history.fs.cleaner.enabled",
    "spark.history.fs.driverlog.cleaner.enabled",
    "spark.history.fs.eventLog.rolling.maxFilesToRetain",
];

/// `page` is the path that the printed URL leads to.
pub fn serve(site: &Site, mut conf: Conf, folders: &[&str], page: &str) -> Result<Infallible> {
    let mut env = site.env.clone();
    java::select(site, &conf, &mut env)?;
    // With no scheme the server would look on Hadoop's default file system.
    let uri =
        |folder: &&str| format!("{}{folder}", if folder.starts_with('/') { "file:" } else { "" });
    let folders = Vec::from_iter(folders.iter().map(uri)).join(",");
    conf.set(FOLDER_KEY, &folders, Origin::Derived("the logs"));
    for key in DESTRUCTIVE_KEYS {
        if !conf.setting(key).is_some_and(is_flag) {
            conf.remove(key);
        }
    }
    // The server has no sign-in, and would listen on every interface.
    let host = env.get("SPARK_LOCAL_IP").unwrap_or("127.0.0.1").to_owned();
    env.set("SPARK_LOCAL_IP", &host);
    let port: u16 = conf.number(PORT_KEY)?.unwrap_or(18080);
    // On a busy port it would move to the next, and the URL would lead to another server.
    conf.set("spark.port.maxRetries", "0", Origin::Derived("--serve"));
    output::note(format_args!("serving {folders} at http://{host}:{port}/{page}; Ctrl-C stops it"));

    // On the command line, the secrets among the settings would show in `ps`.
    let properties = jvm::properties::write(conf.iter().map(|it| (&*it.key, &*it.value)));
    let mut command = process::command(format!("{}/bin/spark-class", site.spark.home), &env);
    command.args([CLASS, "--properties-file", &process::inherited_file(&properties)?]);
    Err(process::exec(&mut command).into())
}
