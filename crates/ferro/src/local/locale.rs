//! The JVM decodes its arguments and file names in the locale's character set, and under the C
//! locale turns what is not ASCII into question marks.

use std::process::Stdio;

use spark::{Env, Job};

use crate::process;

/// Selects a UTF-8 locale, only if the job has text that the present one would garble.
pub fn carry_utf8(job: &Job, env: &mut Env) {
    let application = &job.application;
    let folder = std::env::current_dir().unwrap_or_default();
    let is_ascii = job
        .conf
        .iter()
        .all(|setting| setting.key.is_ascii() && setting.value.is_ascii())
        && application.arguments.iter().chain(&application.main_class).all(|word| word.is_ascii())
        && job.all_files().all(|file| file.to_string().is_ascii())
        && folder.as_os_str().is_ascii()
        && env.get("SPARK_HOME").is_none_or(str::is_ascii);
    if !is_ascii {
        leave_ascii(env);
    }
}

/// Selects a UTF-8 locale in place of the C locale.
pub fn leave_ascii(env: &mut Env) {
    // The variables alone do not tell: they often name a locale that is not installed.
    let charmap =
        process::ask(process::command("locale", env).arg("charmap").stderr(Stdio::null()));
    if charmap.as_deref() == Some("ANSI_X3.4-1968") {
        env.set("LC_ALL", "C.UTF-8");
    }
}
