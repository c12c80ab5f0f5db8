//! `ferro cache warm|list|prune`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Subcommand;
use fetch::cache::Listed;
use spark::args::{Arguments, Flag, INTERNAL};
use spark::handover::{self, Engine};
use spark::launch::MAIN_CLASS;
use spark::units::Unit;
use spark::{Origin, Setting};

use super::StockWords;
use super::manage::Place;
use crate::cluster::Context;
use crate::site::{self, Site};
use crate::submission::Submission;
use crate::tuning::{Archive, builder};
use crate::yarn::JarCache;
use crate::{cache, kubernetes, local, output};

#[derive(Subcommand)]
pub enum Command {
    /// Build the start-up archive now, for the Spark, Java and submit options given
    Warm(StockWords),
    /// The builder that a submit leaves behind
    #[command(hide = true)]
    Build { job: u32 },
    /// List what the cache holds, the least recently used first
    List,
    /// Remove what no running job uses, but keep installed Sparks and Javas
    Prune {
        /// Keep the most recently used entries, up to this size
        #[arg(long, value_name = "SIZE", default_value = "0")]
        keep: String,
        /// Remove what killed submits left on the cluster, once it is this old
        #[arg(long, value_name = "TIME", default_value = "1h")]
        older_than: String,
        #[command(flatten)]
        place: Place,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let cache = cache::open(&site::environment());
    match command {
        Command::Warm(stock) => warm(&stock.words)?,
        Command::Build { job } => builder::run(job)?,
        Command::List => {
            let on_hdfs = JarCache::visit(|| Context::load(&Arguments::default()), JarCache::list);
            let entries = fold_maven_files(cache.list(|_| true));
            let mut rows = vec![["KIND", "SIZE", "LAST USED", "WHAT"].map(String::from)];
            rows.extend(entries.iter().chain(&on_hdfs).map(row));
            output::answer(output::table(&rows))?;
            output::answer(format_args!("{} in {}", total(&entries), cache.root().display()))?;
        }
        Command::Prune { keep, older_than, place } => {
            let limit = Setting::new("the size", keep, Origin::Flag("--keep")).bytes(Unit::MIB)?;
            let age = Setting::new("the age", older_than, Origin::Flag("--older-than"))
                .duration(Duration::from_secs(1))?;
            kubernetes::leftovers::prune(|| place.clone().context(), age);
            let mut removed = JarCache::visit(|| place.context(), |jars| jars.prune(limit, age));
            removed.extend(cache::prune(&cache, limit)?);
            output::answer(format_args!("Removed {} entries, {}", removed.len(), total(&removed)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn warm(words: &[String]) -> Result<()> {
    let mut arguments = Arguments::parse(words)?;
    if arguments.has(Flag::Help) {
        return Ok(output::answer("Usage: ferro cache warm [OPTIONS OF ferro submit]")?);
    }
    if arguments.resource.is_none() {
        arguments.set(Flag::Class, MAIN_CLASS);
        arguments.resource = Some(INTERNAL.to_owned());
    }
    let site = Site::load(&arguments)?;
    if let Engine::Stock(reason) = handover::decide(&site.env, &site.spark, None)? {
        bail!("no start-up archive would be used, because {reason}");
    }
    match local::plan(&mut Submission::read(site, arguments)?)?.archive {
        Archive::Used => {}
        Archive::Unusable(reason) => bail!("no start-up archive would be used, because {reason}"),
        Archive::Missing { recipe, .. } => {
            output::note(format_args!("building the start-up archive for {}", recipe.label));
            builder::build_now(&recipe)?;
        }
    }
    Ok(output::answer("The start-up archive is ready")?)
}

/// One resolution brings hundreds of them, so they share a row.
fn fold_maven_files(entries: Vec<Listed>) -> Vec<Listed> {
    let (mut files, mut entries): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.kind == maven::FILE_KIND);
    let label = Some(format!("{} POMs and jars", files.len()));
    let bytes = files.iter().map(|file| file.bytes).sum();
    entries.extend(files.pop().map(|latest| Listed { label, bytes, ..latest }));
    entries.sort_by_key(|entry| entry.used);
    entries
}

fn row(entry: &Listed) -> [String; 4] {
    let hours = entry.used.elapsed().unwrap_or_default().as_secs() / 3600;
    let (used, label) = match &entry.label {
        Some(label) if hours < 48 => (format!("{hours} h ago"), label.as_str()),
        Some(label) => (format!("{} days ago", hours / 24), label.as_str()),
        None => ("never".to_owned(), "unfinished: being built, or cut off"),
    };
    [entry.kind.clone(), total(std::slice::from_ref(entry)), used, label.to_owned()]
}

fn total(entries: &[Listed]) -> String {
    format!("{:.1} MiB", entries.iter().map(|entry| entry.bytes).sum::<u64>() as f64 / 1048576.0)
}
