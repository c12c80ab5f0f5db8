//! `ferro shim` itself.

use std::fs;
use std::os::unix::fs::symlink;

use super::shimmed;
use crate::context::{Context, Outcome, run};

/// A home that ferro hands over to, and whose script says so.
fn old_home(context: &Context, folder: &str, version: &str) {
    context.write(&format!("{folder}/jars/spark-core_2.12-{version}.jar"), "");
    let script = format!("#!/bin/sh\necho \"stock {version} in $SPARK_HOME: $*\"");
    context.write_script(&format!("{folder}/bin/spark-submit"), &script);
    context.write(&format!("{folder}/bin/only-{version}"), "");
    context.write(&format!("{folder}/only-{version}"), "");
}

fn shim(context: &Context, home: &str, folder: &str) -> Outcome {
    run(context.ferro("shim").arg(folder).env("SPARK_HOME", context.path(home)))
}

fn listing(context: &Context, folder: &str) -> String {
    run(context.command("find").args([folder, "-printf", "%p %l %T@\\n"])).succeeded().stdout
}

#[test]
fn a_handover_reaches_the_real_script_once_whatever_the_paths_hold() {
    let (context, home, folder) = (Context::new(), "it's $a \"home\"", "the `shim` 测");
    old_home(&context, home, "3.4.4");
    let before = listing(&context, home);
    let exports = shim(&context, home, folder).succeeded().says("mirrors Spark 3.4.4").stdout;
    let expected = format!("stock 3.4.4 in {}: a.jar b  c\n", context.path(home).display());
    for then in ["", "unset SPARK_HOME"] {
        let mut shell = context.command("sh");
        shell.args(["-c", &format!("{exports}\n{then}\nspark-submit a.jar 'b  c'")]);
        let outcome = run(shell.env_remove("FERRO_ENGINE")).succeeded();
        assert_eq!(outcome.stdout, expected);
        assert_eq!(outcome.stderr.matches("handing over").count(), 1);
    }
    // A shim of a shim mirrors the real home.
    shim(&context, folder, "second").succeeded().says(home);
    assert_eq!(listing(&context, home), before);
}

#[test]
fn a_real_script_that_runs_the_shim_is_no_endless_loop() {
    let context = Context::new();
    old_home(&context, "real", "3.4.4");
    shim(&context, "real", "shim").succeeded();
    for how in ["exec", "command"] {
        let script = format!("#!/bin/sh\n{how} shim/bin/spark-submit \"$@\"\nexit $?");
        context.write_script("real/bin/spark-submit", &script);
        let mut submit = context.command("env");
        submit.args(["shim/bin/spark-submit", "a.jar"]).env_remove("FERRO_ENGINE");
        run(submit.env_remove("SPARK_HOME")).exited(1).says("ferro cannot hand over to it");
    }
}

#[test]
fn a_conf_folder_of_the_shims_own_is_used() {
    let context = Context::new();
    old_home(&context, "real", "3.4.4");
    context.write_script("real/bin/spark-submit", "#!/bin/sh\necho \"conf of $WHOSE\"");
    context.write("real/conf/spark-env.sh", "WHOSE=spark");
    context.write("named/spark-env.sh", "WHOSE=caller");
    shim(&context, "real", "shim").succeeded();
    let submit = |variables: &str| {
        let mut env = context.command("env");
        env.env_remove("FERRO_ENGINE").env_remove("SPARK_HOME").env_remove("SPARK_CONF_DIR");
        run(env.args(variables.split_whitespace()).args(["shim/bin/spark-submit", "a.jar"]))
    };
    submit("").succeeded().prints("conf of spark");
    fs::remove_file(context.path("shim/conf")).unwrap();
    context.write("shim/conf/spark-env.sh", "WHOSE=shim");
    submit("").succeeded().prints("conf of shim");
    submit("SPARK_HOME=shim").succeeded().prints("conf of shim");
    submit("SPARK_CONF_DIR=named").succeeded().prints("conf of caller");
    let mut direct = context.ferro("submit a.jar");
    direct.env_remove("FERRO_ENGINE").env_remove("SPARK_HOME").env_remove("SPARK_CONF_DIR");
    let path = format!("{}:/usr/bin:/bin", context.path("shim/bin").display());
    run(direct.env("PATH", path)).succeeded().prints("conf of shim");
}

#[test]
fn real_stock_runs_a_job_that_the_shim_hands_over() {
    let context = Context::new().with_app();
    // This file may well name the shim too.
    context.write("conf/spark-env.sh", format!("SPARK_HOME={}", context.path("shim").display()));
    let mut submit = shimmed(context.command("env"));
    submit.args(["spark-submit", "app.jar"]).env("FERRO_ENGINE", "stock");
    run(&mut submit).succeeded().prints("args=[]").says("handing over");
}

#[test]
fn a_shim_is_brought_up_to_date_and_keeps_what_others_put_there() {
    let context = Context::new();
    old_home(&context, "old", "3.3.4");
    old_home(&context, "new", "3.4.4");
    context.write("new/logs/theirs", "");
    shim(&context, "old", "a/shim/").succeeded();
    context.write("a/shim/logs/mine", "");
    context.write("new/work/theirs", "");
    symlink("logs", context.path("a/shim/work")).unwrap();
    fs::remove_dir_all(context.path("old")).unwrap();
    shim(&context, "a/shim", "a/shim").exited(1).says("old is gone").says("ferro shim");

    shim(&context, "new", "a/shim").succeeded();
    context.write("new/conf/later", "");
    symlink(context.path("new/jars"), context.path("a/shim/lib")).unwrap();
    shim(&context, "new", "a/shim").succeeded();
    let files = listing(&context, "a/shim");
    assert!(
        !files.contains("3.3.4") && !files.contains("/old") && !files.contains(".tmp"),
        "{files}"
    );
    for name in ["only-3.4.4", "bin/only-3.4.4", "logs/mine", "work/mine", "lib", "conf/later"] {
        assert!(context.path("a/shim").join(name).exists(), "{name}");
    }
}

#[test]
fn nothing_is_written_in_spark_or_among_other_files() {
    let context = Context::new();
    old_home(&context, "real", "3.4.4");
    context.write("used/notes", "");
    symlink("real", context.path("link")).unwrap();
    shim(&context, "real", "shim").succeeded();
    let before = listing(&context, "real");
    for folder in ["real", "real/new", "link", "link/a/b", "new/../real/a", "shim/jars/a"] {
        shim(&context, "real", folder).exited(1).says("is part of the Spark");
    }
    shim(&context, "real", "used").exited(1).says("files that ferro did not write");
    shim(&context, "real", "new/../used").exited(1).says("files that ferro did not write");
    shim(&context, "real", "real/new/../../beside").succeeded();
    shim(&context, "real", "a:b").exited(1).says("cannot be on PATH");
    shim(&context, "real", "used/notes").exited(1).says("is not a folder");
    fs::remove_dir_all(context.path("shim/bin")).unwrap();
    symlink(context.path("real/bin"), context.path("shim/bin")).unwrap();
    shim(&context, "real", "shim").exited(1).says("files that ferro did not write");
    assert_eq!(listing(&context, "real"), before);
}
