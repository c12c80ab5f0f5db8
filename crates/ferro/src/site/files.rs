//! Reads the properties files that a command line selects.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use spark::args::{Arguments, Flag};
use spark::sources::{PropertiesFile, Sources};
use spark::{Conf, Env, Problem, Result, Setting};

use crate::toolchain;

/// For any one file of settings. Five thousand settings take about 300 KB.
const SIZE_LIMIT: u64 = 16 << 20;

/// Reads a file of settings, up to the limit.
pub fn read(path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes));
    match read {
        Ok(count) if count as u64 <= SIZE_LIMIT => Ok(bytes),
        Ok(_) => Err(Problem::new(format!("{path} is over the limit of {} MiB", SIZE_LIMIT >> 20))
            .hint("check that it is the file of settings that you meant")),
        Err(error) => Err(Problem::new(format!("cannot read {path}: {error}"))
            .hint("check the path and its permissions")),
    }
}

pub fn sources(arguments: &Arguments, conf_dir: Option<&str>) -> Result<Sources> {
    let defaults = conf_dir.map(|folder| format!("{folder}/spark-defaults.conf"));
    let defaults = defaults.filter(|path| Path::new(path).is_file()).map(|path| parse(&path));
    let mut sources = Sources::default();
    if arguments.has(Flag::PropertiesFile) && !arguments.has(Flag::LoadSparkDefaults) {
        // It is not in use, so its faults do not matter.
        sources.skipped_defaults = defaults.and_then(Result::ok);
    } else {
        sources.files.extend(defaults.transpose()?);
    }
    let main = arguments.get(Flag::PropertiesFile).map(|path| (Flag::PropertiesFile, path));
    let extra = arguments.all(Flag::ExtraPropertiesFile).map(|at| (Flag::ExtraPropertiesFile, at));
    for (flag, path) in main.into_iter().chain(extra) {
        let file =
            parse(path).map_err(|problem| problem.evidence(format!("named by {}", flag.name())));
        sources.files.push(file?);
    }
    Ok(sources)
}

/// The pinned Spark version, from what can be read before Spark is found.
pub fn pin(arguments: &Arguments, env: &Env) -> Result<Option<Setting>> {
    if env.get("SPARK_HOME").is_some() {
        // There is nothing to choose. The submission compares the two.
        return Ok(None);
    }
    Ok(before_spark(arguments, env)?.setting(toolchain::PIN_KEY).cloned())
}

/// The settings that can be read before Spark is found.
pub fn before_spark(arguments: &Arguments, env: &Env) -> Result<Conf> {
    let of_home = env.get("SPARK_HOME").map(|home| format!("{home}/conf"));
    Ok(sources(arguments, env.get("SPARK_CONF_DIR").or(of_home.as_deref()))?.layer(arguments))
}

fn parse(path: &str) -> Result<PropertiesFile> {
    // A pipe could not be read again by the JVM.
    if Path::new(path).metadata().is_ok_and(|file| !file.is_file()) {
        return Err(Problem::new(format!("{path} is not a regular file"))
            .hint("name a file with one `key value` on each line"));
    }
    PropertiesFile::parse(path, &read(path)?)
}
