//! What an installed binary needs and brings: libraries, completions, man pages, and good manners
//! on pipes and terminals.

use std::fs;
use std::path::PathBuf;

use spark::args::FLAGS;

use crate::context::{Context, FERRO, run};

/// A folder for `LD_LIBRARY_PATH`, with which the GSSAPI library cannot be loaded.
pub fn broken_kerberos(context: &Context) -> PathBuf {
    context.write("libraries/libgssapi_krb5.so.2", "");
    context.path("libraries")
}

/// Every command that help lists, as its words.
fn commands(context: &Context, parent: &str) -> Vec<String> {
    let help = context.run(&format!("{parent} --help")).succeeded().stdout;
    let table = help.split("Commands:\n").nth(1).unwrap_or_default();
    let rows = table.lines().take_while(|row| !row.is_empty());
    let names = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !matches!(*name, "" | "help"));
    let paths = names.map(|name| format!("{parent} {name}").trim().to_owned());
    paths.flat_map(|path| [commands(context, &path), vec![path]].concat()).collect()
}

#[test]
fn only_the_c_library_is_needed_until_a_cluster_asks_for_kerberos() {
    let context = Context::new();
    let libraries = run(context.command("ldd").arg(FERRO)).succeeded().prints("libc.so").stdout;
    let usual = ["linux-vdso", "ld-linux", "libc.", "libm.", "libgcc_s.", "libdl.", "libpthread."];
    assert!(libraries.lines().all(|it| usual.iter().any(|name| it.contains(name))), "{libraries}");

    let site = "<configuration><property name='hadoop.security.authentication' value='kerberos'/>\
        <property name='yarn.resourcemanager.address' value='127.0.0.1:1'/></configuration>";
    context.write("hadoop/yarn-site.xml", site);
    context.write("job.py", "");
    let mut submit = context.ferro("submit --master yarn --deploy-mode cluster job.py");
    submit.env("HADOOP_CONF_DIR", "hadoop").env("LD_LIBRARY_PATH", broken_kerberos(&context));
    run(&mut submit).exited(1).says("no GSSAPI library").says("libgssapi-krb5-2");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let context = Context::new();
    context.write("ferro.bash", context.run("completions bash").succeeded().stdout);
    let complete = |line: &str| {
        let script = r#". ./ferro.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _ferro ferro "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
        run(context.command("bash").args(["-c", script, "bash"]).args(line.split(' '))).stdout
    };
    assert_eq!(complete("ferro subm"), "submit");
    assert_eq!(complete("ferro submit --executor-"), "--executor-memory --executor-cores");
    assert_eq!(complete("ferro cache warm --driver-m"), "--driver-memory");
    assert_eq!(complete("ferro explain --json --deploy-mode clu"), "cluster");
    assert_eq!(complete("ferro logs --fol"), "--follow");
    for shell in ["zsh", "fish"] {
        context.run(&format!("completions {shell}")).succeeded().prints("total-executor-cores");
    }
}

#[test]
fn every_command_has_a_man_page_and_every_flag_a_paragraph() {
    let context = Context::new();
    context.run("man man1").succeeded();
    let page = |name: &str| {
        fs::read_to_string(context.path(&format!("man1/{name}.1"))).unwrap().replace("\\-", "-")
    };
    let all = commands(&context, "");
    assert!(all.contains(&"cache warm".to_owned()), "{all:?}");
    for command in all {
        let name = format!("ferro-{}", command.replace(' ', "-"));
        assert!(page(&name).contains(".SH SYNOPSIS"));
        assert!(page(name.rsplit_once('-').unwrap().0).contains(&format!("{name}(1)")));
    }
    let submit = page("ferro-submit");
    for flag in FLAGS {
        assert_eq!(submit.contains(&format!("\\fB{}\\fR", flag.name)), !flag.help.is_empty());
    }
}

#[test]
fn a_reader_that_has_left_is_no_error() {
    let context = Context::new().with_app();
    let answers = [
        "--version",
        "submit --version",
        "explain app.jar",
        "explain --json app.jar",
        "cache list",
        "cache prune",
        "spark list",
        "shim shim",
        "completions bash",
    ];
    let helps = commands(&context, "").into_iter().map(|command| command + " --help");
    let fine = helps.chain(answers.map(String::from)).map(|line| (line, 0));
    for (line, code) in fine.chain([("status last".into(), 1), ("no-command".into(), 2)]) {
        let (_, writer) = std::io::pipe().unwrap();
        let mut ferro = context.ferro(&line);
        ferro.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(ferro.status().unwrap().code(), Some(code), "{line}");
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let context = Context::new();
    for line in ["--help", "no-command", "status last"] {
        let is_coloured = |variables: &str| {
            let mut terminal = context.command("script");
            terminal.args(["-qc", &format!("{variables} {FERRO} {line}"), "/dev/null"]);
            run(terminal.env("TERM", "xterm")).stdout.contains('\x1b')
        };
        let seen = ["", "NO_COLOR=", "NO_COLOR=1", "TERM=dumb"].map(is_coloured);
        assert_eq!(seen, [true, true, false, false], "{line}");
        run(context.ferro(line).env("TERM", "xterm")).lacks("\x1b");
    }
}
