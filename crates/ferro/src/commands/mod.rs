//! The command table. Only this layer and `output` print or choose an exit code.

mod cache;
mod explain;
mod front_end;
mod history;
mod init;
mod manage;
mod manual;
mod pack;
mod serve;
mod shim;
mod spark;
mod submit;
mod version;
mod why;

use std::process::ExitCode;

use ::spark::{Problem, Redactor};
use anyhow::{Result, bail};
use clap::{Args, Parser};

use front_end::FrontEnd;

/// Submits and manages Apache Spark jobs.
#[derive(Parser)]
#[command(name = "ferro", version)]
enum Command {
    /// Submit a job, with the arguments of spark-submit
    Submit(StockWords),
    /// Show what a submit would do, and where each setting comes from
    Explain {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        stock: StockWords,
    },
    #[command(flatten)]
    Manage(manage::Command),
    /// List applications from their event logs, or show the stages of one, with advice
    History(history::Options),
    /// Say why an application failed or is stuck, and what to change
    Why(why::Command),
    /// Write a new Scala, Java or Python project, matched to the Spark in use
    Init(init::Options),
    /// Start the Python shell
    Pyspark(StockWords),
    /// Start the Scala shell
    Shell(StockWords),
    /// Start the SQL shell
    Sql(StockWords),
    /// Pack a Python project's environment for --archives
    Pack(pack::Options),
    /// Take submits for Kubernetes over HTTP, as the Spark operator's REST submitter
    Serve(serve::Options),
    /// Install, list and remove Spark releases
    #[command(subcommand)]
    Spark(spark::Command),
    /// Fill, list and prune ferro's cache
    #[command(subcommand)]
    Cache(cache::Command),
    /// Stand in for java in a Spark image's entrypoint, so that executors start faster
    Java(StockWords),
    /// Write a Spark home whose spark-submit runs ferro, for Airflow, PySpark and other callers
    Shim(shim::Command),
    #[command(flatten)]
    Manual(manual::Command),
}

/// Arguments in stock's or Java's grammar, which clap is to pass on as they are.
#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct StockWords {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run() -> Result<ExitCode> {
    if let Some(word) = std::env::args_os().find(|word| word.to_str().is_none()) {
        let shown = Redactor::default().command([&word.to_string_lossy().into_owned()]);
        bail!(
            Problem::new(format!("the argument {shown} is not UTF-8"))
                .hint("save the script that holds it as UTF-8")
        );
    }
    match Command::parse() {
        Command::Submit(stock) => submit::run(FrontEnd::Submit, &stock.words),
        Command::Explain { json, stock } => explain::run(&stock.words, json),
        Command::Manage(command) => manage::run(command),
        Command::History(options) => history::run(options),
        Command::Why(command) => why::run(command),
        Command::Init(options) => init::run(options),
        Command::Pyspark(stock) => submit::run(FrontEnd::Python, &stock.words),
        Command::Shell(stock) => submit::run(FrontEnd::Scala, &stock.words),
        Command::Sql(stock) => submit::run(FrontEnd::Sql, &stock.words),
        Command::Pack(options) => pack::run(options),
        Command::Serve(options) => serve::run(options),
        Command::Spark(command) => spark::run(command),
        Command::Cache(command) => cache::run(command),
        Command::Java(java) => crate::local::executor::run(&java.words),
        Command::Shim(command) => shim::run(command),
        Command::Manual(command) => manual::run(command),
    }
}
