//! `ferro shim`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::{cache, output, shim, site, toolchain};

#[derive(clap::Args)]
pub struct Command {
    /// A new or empty folder, or an earlier shim to bring up to date
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn run(Command { folder }: Command) -> Result<ExitCode> {
    // Not through a `Site`: `spark-env.sh` belongs to each later submit.
    let env = site::environment();
    let cache = cache::open(&env);
    let spark = toolchain::find_or_install(&env, &cache, None)?;
    let folder = shim::install(&folder, &spark)?;
    output::note(format_args!("{folder} mirrors Spark {} in {}", spark.version, spark.home));
    output::answer(format_args!(
        "export SPARK_HOME={}\nexport PATH=\"$SPARK_HOME/bin:$PATH\"",
        shlex::try_quote(&folder)?
    ))?;
    Ok(ExitCode::SUCCESS)
}
