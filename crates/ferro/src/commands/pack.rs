//! `ferro pack`: a Python environment as an archive for `--archives`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use spark::args::Arguments;
use spark::{Origin, Problem};

use crate::cluster::Context;
use crate::project::python::{self, Code, Packer, Project};
use crate::{cache, output};

#[derive(Args)]
pub struct Options {
    /// A project's folder, or a requirements file
    #[arg(default_value = ".")]
    project: PathBuf,
    /// The archive to write
    #[arg(short, long, value_name = "FILE", default_value = "env.tar.gz")]
    output: PathBuf,
    /// The nodes' Python, such as 3.12 [default: the project's, or this machine's]
    #[arg(long, value_name = "VERSION")]
    python_version: Option<String>,
    /// The nodes' processor and C library, such as aarch64 or x86_64-manylinux_2_17
    #[arg(long)]
    platform: Option<String>,
    /// uv or pip [default: the one that is set up here]
    #[arg(long, value_name = "TOOL")]
    installer: Option<String>,
    /// Pack the Python in this folder too, for nodes that have none
    #[arg(long, value_name = "FOLDER")]
    bundle: Option<String>,
    /// Leave out the project's own code
    #[arg(long)]
    no_code: bool,
    /// Install again, to take newer versions of what is not pinned
    #[arg(long)]
    refresh: bool,
    /// A setting, as for a submit
    #[arg(short, long, value_name = "KEY=VALUE")]
    conf: Vec<String>,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let name = options.output.to_string_lossy();
    if !name.ends_with(".tar.gz") && !name.ends_with(".tgz") {
        bail!(
            Problem::new(format!("Spark would not unpack {name} as a tar.gz"))
                .hint("give --output a name that ends in .tar.gz")
        );
    }
    let words = options.conf.iter().flat_map(|setting| ["--conf".to_owned(), setting.clone()]);
    let Context { mut conf, env, .. } = Context::load(&Arguments::parse(&Vec::from_iter(words))?)?;
    for (key, flag, value) in [
        (python::VERSION_KEY, "--python-version", options.python_version),
        (python::PLATFORM_KEY, "--platform", options.platform),
        (python::INSTALLER_KEY, "--installer", options.installer),
        (python::BUNDLE_KEY, "--bundle", options.bundle),
    ] {
        value.into_iter().for_each(|value| conf.set(key, value, Origin::Flag(flag)));
    }
    let cache = cache::for_jobs(&cache::open(&env));
    let project = Project::read(&options.project)?;
    let packer =
        Packer::new(&project, &conf, &env, &cache, python::workers_python(&conf, &env).as_ref())?;
    let code =
        (project.is_package() && !options.no_code).then(|| Code::find(&project)).transpose()?;
    let target = packer.for_cluster()?;
    let packed = packer.pack(&packer.install(target, options.refresh)?, code.as_ref())?;
    copy(&packed.path, &options.output).with_context(|| format!("cannot write {name}"))?;
    let mib = packed.path.metadata()?.len() as f64 / f64::from(1 << 20);
    output::note(format_args!("{name} has {mib:.1} MiB, for {target}"));
    let archives = shlex::try_quote(&format!("{name}#env"))?.into_owned();
    output::note(format_args!(
        "submit with --archives {archives} -c spark.pyspark.python=./env/bin/python"
    ));
    Ok(ExitCode::SUCCESS)
}

/// A submit that reads the old file meanwhile gets all of it.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if python::digest(to).is_some_and(|there| Some(there) == python::digest(from)) {
        return Ok(());
    }
    let folder = std::path::absolute(to)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    let mode = PermissionsExt::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    std::io::copy(&mut std::fs::File::open(from)?, file.as_file_mut())?;
    Ok(file.persist(to).map(drop).map_err(|failed| failed.error)?)
}
