//! Hands a command over to Spark's own script.

use std::process::ExitCode;

use anyhow::{Result, bail};
use spark::Problem;
use spark::args::Arguments;

use crate::site::{Site, files};
use crate::{output, process, toolchain};

/// The ids of the processes that handed over, the latest first. An id survives each exec on the way.
const HANDED_OVER: &str = "FERRO_HANDED_OVER";
/// A job may submit jobs. A longer chain comes from a script that runs ferro as its child.
const MAX_CHAIN: usize = 8;

/// Becomes `bin/SCRIPT`. Returns only if that fails.
pub fn exec(site: &Site, script: &str, words: &[String], reason: &str) -> Result<ExitCode> {
    let (mut env, id) = (site.env.clone(), std::process::id().to_string());
    let path = format!("{}/bin/{script}", site.spark.home);
    let earlier = site.env.get(HANDED_OVER).unwrap_or_default();
    let mut chain = Vec::from_iter(earlier.split_whitespace());
    if chain.first() == Some(&id.as_str()) || chain.len() >= MAX_CHAIN {
        bail!(
            Problem::new(format!("{path} runs ferro, so ferro cannot hand over to it"))
                .evidence(format!("the handover is because {reason}"))
                .hint("put Spark's own script back")
        );
    }
    chain.insert(0, &id);
    env.set(HANDED_OVER, chain.join(" "));
    // Stock judges the words and the files. ferro only looks in them for its settings on Java.
    let arguments = Arguments::parse(words).unwrap_or_default();
    let sources = files::sources(&arguments, Some(&site.conf_dir())).unwrap_or_default();
    toolchain::java::select(site, &sources.layer(&arguments), &mut env)?;
    output::note(format_args!("handing over to Spark's {script}, because {reason}"));
    Err(process::exec(process::command(path, &env).args(words)).into())
}
