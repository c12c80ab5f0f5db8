//! `ferro init`: a new project, matched to the Spark in use.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use spark::args::Arguments;
use spark::{Installation, Origin, Problem, Setting};

use crate::project::Kind;
use crate::project::template::{Platform, Template};
use crate::site::{self, files};
use crate::{cache, local, output, toolchain};

#[derive(clap::Args)]
pub struct Options {
    language: Template,
    /// The project's folder, which is made if need be
    folder: PathBuf,
    /// The release to match, such as 4.2.1 or 3.5, in place of the Spark in use
    #[arg(long, value_name = "VERSION")]
    spark: Option<String>,
}

pub fn run(Options { language, folder, spark }: Options) -> Result<ExitCode> {
    let folder = std::path::absolute(&folder)?;
    if let Some(marker) = Kind::ALL.iter().find_map(|kind| kind.marker(&folder)) {
        bail!(taken(&folder, [folder.join(marker)]));
    }
    let spark = find_spark(spark)?;
    // Releases before 3.3 have no such options.
    let platform = Platform::of(&spark, local::module_options(&spark).unwrap_or_default());
    let real = folder.canonicalize().unwrap_or_else(|_| folder.clone());
    let files = language.files(&real.file_name().unwrap_or_default().to_string_lossy(), &platform);
    let mut files: Vec<_> = files.into_iter().map(|(at, text)| (folder.join(at), text)).collect();
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    // A fresh clone often has its own.
    files.retain(|(path, _)| !(path.ends_with(".gitignore") && exists(path)));
    let present: Vec<_> = files.iter().map(|at| at.0.clone()).filter(|at| exists(at)).collect();
    if !present.is_empty() {
        bail!(taken(&folder, present));
    }
    write_all(&files)?;
    let versions = match language {
        Template::Python => format!("Python {} or later", spark.release.oldest_python),
        _ => format!("Scala {} and Java {}", platform.scala, platform.java()),
    };
    let shown = folder.to_string_lossy();
    let quoted = shlex::try_quote(&shown)?;
    output::line(format_args!(
        "Made {shown}, for Spark {} with {versions}.\n  Run it:   ferro submit {quoted}\n  \
         Test it:  cd {quoted} && {}",
        platform.spark,
        language.test_command()
    ));
    Ok(ExitCode::SUCCESS)
}

/// What a submit would use, installed if there is none.
fn find_spark(version: Option<String>) -> Result<Installation> {
    let mut env = site::environment();
    let pin = match version {
        Some(version) => {
            env.remove("SPARK_HOME");
            Some(Setting::new("the release", version, Origin::Flag("--spark")))
        }
        None => files::pin(&Arguments::default(), &env)?,
    };
    toolchain::find_or_install(&env, &cache::open(&env), pin.as_ref())
}

fn taken(folder: &Path, files: impl IntoIterator<Item = PathBuf>) -> Problem {
    Problem::new(format!(
        "{} holds a project's files already; nothing was written",
        folder.display()
    ))
    .all_evidence(files.into_iter().map(|file| file.display().to_string()))
    .hint("name a new or an empty folder")
}

/// Writes all of the files or none.
fn write_all(files: &[(PathBuf, String)]) -> std::io::Result<()> {
    let mut made = Vec::new();
    let written = files.iter().try_for_each(|(path, text)| {
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|at| !at.exists()).collect();
        made.extend(missing.into_iter().rev());
        path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        let mut file = fs_err::File::create_new(path)?;
        made.push(path);
        file.write_all(text.as_bytes())
    });
    written.inspect_err(|_| {
        for path in made.iter().rev() {
            let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir(path));
        }
    })
}
