//! `ferro completions` and `ferro man`, made from the command table and the table of stock's flags.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, CommandFactory, Subcommand, ValueHint};
use clap_complete::Shell;
use spark::args::{FLAGS, Flag, Spec};

use crate::output;

/// The one argument of `StockWords`.
const WORDS: &str = "words";

#[derive(Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Write the man pages: ferro.1, and one for each command
    Man {
        /// Such as ~/.local/share/man/man1
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let mut table = with_stock_flags(super::Command::command()).disable_help_subcommand(true);
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut table, "ferro", &mut script);
            output::answer(String::from_utf8(script)?.trim_end())?;
        }
        Command::Man { folder } => {
            fs_err::create_dir_all(&folder)?;
            clap_mangen::generate_to(table, &folder)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Spells out the flags of the commands whose words clap passes on unread.
fn with_stock_flags(command: clap::Command) -> clap::Command {
    let command = command.mut_subcommands(with_stock_flags);
    if !command.get_arguments().any(|argument| argument.get_id() == WORDS) {
        return command;
    }
    let words = |words: Arg| {
        let words = words.value_name("ARGUMENTS").value_hint(ValueHint::AnyPath);
        words.help("The application, if the command takes one, and its own arguments")
    };
    command.mut_arg(WORDS, words).args(FLAGS.iter().filter(|spec| !spec.help.is_empty()).map(flag))
}

fn flag(spec: &Spec) -> Arg {
    let name = spec.name.trim_start_matches('-');
    let short = spec.short.and_then(|short| short.chars().last());
    let flag = Arg::new(name).long(name).short(short).help(spec.help);
    let Some(value) = spec.value else { return flag.action(ArgAction::SetTrue) };
    let flag = flag.value_name(value).action(ArgAction::Append);
    match spec.flag {
        Flag::DeployMode => flag.value_parser(["client", "cluster"]).hide_possible_values(true),
        Flag::Jars | Flag::PyFiles | Flag::Files | Flag::Archives => {
            flag.value_hint(ValueHint::FilePath)
        }
        _ if matches!(value, "FILE" | "PATH") => flag.value_hint(ValueHint::AnyPath),
        _ => flag.value_hint(ValueHint::Other),
    }
}
