//! `spark-env.sh`. Bash sources it and then execs ferro again, so that its `ulimit`, `umask` and
//! `cd` hold as well as its variables.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::Result;
use spark::Env;

use super::files;
use crate::process;

/// The script's path, then a fingerprint of each variable as it was before the script.
const BEFORE: &str = "FERRO_BEFORE_SPARK_ENV";
/// The script sees no arguments, so it cannot shift ferro's.
const SOURCE: &str =
    r#"ferro_command=("$@"); set -a --; . "$0"; set +a; exec "${ferro_command[@]}""#;

/// Returns only if there is no script.
pub fn restart_inside(env: &Env) -> Result<()> {
    let script = format!("{}/spark-env.sh", env.get("SPARK_CONF_DIR").unwrap_or_default());
    if !Path::new(&script).is_file() {
        return Ok(());
    }
    let bytes = files::read(&script)?;
    let (text, has_mark) = jvm::decode(&bytes);
    // Bash would put each carriage return into a value, and try to run the mark.
    let ending = if text.contains('\n') { "\r\n" } else { "\r" };
    let source = match has_mark || text.contains(ending) {
        true => process::inherited_file(&text.replace(ending, "\n"))?,
        false => script.clone(),
    };
    let before: Vec<_> = env.iter().map(fingerprint).collect();
    let mut bash = process::command("bash", env);
    bash.env(BEFORE, format!("{script}\n{}", before.join(" ")));
    bash.args(["-c", SOURCE, &source])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1));
    Err(process::exec(&mut bash).evidence(format!("{script} needs it")).into())
}

pub fn has_run(env: &Env) -> bool {
    env.get(BEFORE).is_some()
}

/// After the restart, gives the variables that the script changed their origin.
pub fn credit(env: &mut Env) {
    let Some(record) = env.remove(BEFORE) else { return };
    let (script, before) = record.rsplit_once('\n').unwrap_or_default();
    let before: HashSet<_> = before.split(' ').collect();
    let changed = env.iter().filter(|&variable| !before.contains(fingerprint(variable).as_str()));
    env.credit(script, changed.map(|(name, _)| name.to_owned()).collect());
}

fn fingerprint(variable: (&str, &str)) -> String {
    format!("{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(variable) as u32)
}
