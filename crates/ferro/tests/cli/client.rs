//! Real jobs in local and client mode.

use crate::context::{Context, SPARK_3, SPARK_4, project, run};

#[test]
fn the_readmes_job_prints_pi_and_draws_no_remark() {
    for version in [SPARK_4, SPARK_3] {
        let outcome = run(Context::on(version).ferro("submit").arg(project("examples/pi.py")));
        outcome.succeeded().prints("Pi is roughly 3.14159").lacks("warning:").lacks("note:");
    }
}

#[test]
fn options_after_the_jar_go_to_the_job_with_a_warning() {
    let outcome = Context::new().with_app().run("submit app.jar --master yarn --packages a:b:1 x");
    outcome
        .succeeded()
        .prints("args=[--master, yarn, --packages, a:b:1, x]")
        .prints("spark.master=local[*]")
        .says("warning: --master, --packages after")
        .says("ferro submit --master yarn --packages a:b:1 app.jar x");
}

#[test]
fn a_repeated_list_keeps_its_last_value_with_a_warning() {
    let key = "spark.driver.extraJavaOptions";
    let line = format!("explain -c {key}=-Da=1 -c {key}=-Db=2 app.jar");
    let outcome = Context::new().with_app().run(&line).succeeded();
    outcome.prints(&format!("{key} = -Db=2")).prints("overrides -Da=1").prints("[repeated-value]");
}

#[test]
fn a_space_after_a_comma_is_named_as_the_cause() {
    let context = Context::new().with_app();
    context.write("lib/b.jar", "");
    let outcome = context.run("submit --class demo.P --jars lib/a.jar, lib/b.jar app.jar");
    outcome.exited(101).says("comma").says("lib/b.jar").lacks("\tat ");
}

#[test]
fn awkward_paths_sizes_and_text_reach_the_driver_as_meant() {
    let context = Context::new().with_app();
    context.write("my dir/c.jar", std::fs::read(context.path("app.jar")).unwrap());
    context.write("my dir/d.txt", "");
    let line = "submit --jars 'my dir/c.jar' --files 'my dir/d.txt#e' -c spark.x.a=测试 \
        -c 'spark.driver.memory= 1GB ' app.jar 测试";
    let outcome = run(context.ferro(line).env("LC_ALL", "C")).succeeded();
    let outcome = outcome.prints("/my%20dir/c.jar").prints("/my%20dir/d.txt#e").lacks("%25");
    outcome.prints("args=[测试]").prints("spark.x.a=测试").prints("-Xmx1g");
}

#[test]
fn a_size_that_spark_refuses_gets_its_origin_and_a_valid_value() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "spark.driver.memory 1.5g");
    context.run("submit app.jar").exited(1).says("spark-defaults.conf:1").says("try 1536m");
}

#[test]
fn defaults_that_a_properties_file_hides_are_named() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "spark.x.def 1");
    context.write("p.conf", "spark.x.own 1");
    let outcome = context.run("explain --properties-file p.conf app.jar").succeeded();
    outcome.lacks("spark.x.def = 1").prints("spark.x.def").prints("--load-spark-defaults");
}

#[test]
fn bad_command_lines_get_a_short_error_with_a_hint() {
    let context = Context::new().with_app();
    for (words, cause) in [
        ("--mastr local app.jar", "--master"),
        ("--master", "--master"),
        ("--master 'local[x]' app.jar", "local[x]"),
        ("--master spark://host app.jar", "spark://host"),
        ("--conf spark.a app.jar", "spark.a"),
        ("--deploy-mode cluster app.jar", "cluster"),
        ("--properties-file nothing app.jar", "nothing"),
        ("-c spark.ferro.tuning=fast app.jar", "on, off or no-build"),
        ("--class A '' app.jar", "an empty argument"),
        ("run-example SparkPi", "spark-examples"),
    ] {
        let outcome = context.run(&format!("submit {words}")).exited(1).says(cause);
        assert!(outcome.stderr.lines().count() < 6 && outcome.stdout.is_empty(), "{outcome:?}");
    }
}

#[test]
fn explain_shows_no_secret() {
    let context = Context::new().with_app();
    context.write(
        "conf/spark-defaults.conf",
        "spark.x.password hunter1\nspark.x.url jdbc:x://u:hunter2@h/",
    );
    let words = "-c spark.x.password=hunter3 --driver-java-options '-Dmy.token=hunter4' \
        -c spark.executorEnv.AWS_SECRET_ACCESS_KEY=hunter5 -c 'spark.y.token hunter7==' app.jar --password hunter6";
    for form in ["", "--json"] {
        let outcome = context.run(&format!("explain {form} {words}")).succeeded();
        outcome.prints("spark.x.password").lacks("hunter");
    }
    let refused =
        "-c spark.redaction.regex=pin --driver-java-options '-Dpin=hunter -Xmx1g' app.jar";
    context.run(&format!("submit {refused}")).exited(1).says("Xmx").lacks("hunter");
    let outcome = context.run(&format!("explain --json {refused}")).exited(1).lacks("hunter");
    assert_eq!(outcome.json()["findings"][0]["stops"], true);
}

#[test]
fn the_python_shell_takes_a_remote_despite_the_sites_master() {
    let context = Context::new();
    context.write("conf/spark-defaults.conf", "spark.master local[2]");
    let python = context.write_script("python", "#!/bin/sh\necho $SPARK_REMOTE");
    let mut ferro = context.ferro("pyspark --remote sc://127.0.0.1:1");
    run(ferro.env("PYSPARK_DRIVER_PYTHON", python)).succeeded().prints("sc://127.0.0.1:1");
}

#[test]
fn sparks_own_examples_print_what_they_print_under_stock() {
    for (version, example) in [(SPARK_4, "wordcount.py"), (SPARK_3, "sort.py")] {
        let context = Context::on(version);
        context.write("numbers.txt", "3 1 4 1 5\n9 2 6");
        let script = context.spark_home.join("examples/src/main/python").join(example);
        let print = |engine| {
            let mut ferro = context.ferro("submit");
            run(ferro.arg(&script).arg("numbers.txt").env("FERRO_ENGINE", engine))
                .succeeded()
                .stdout
        };
        let stock = print("stock");
        assert!(stock.contains('9'), "{stock}");
        assert_eq!(print("native"), stock);
    }
}

#[test]
fn settings_in_files_from_windows_reach_the_driver() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "\u{feff}spark.x.a 1\r\nspark.x.b é \r\n");
    context.write_script("conf/spark-env.sh", "\u{feff}MASTER=local[3]\r\n\r\n");
    let outcome = context.run("submit app.jar").succeeded();
    outcome.prints("spark.x.a=1\n").prints("spark.x.b=é\n").prints("spark.master=local[3]\n");
}

#[test]
fn an_unknown_class_exits_101_and_names_the_likely_one() {
    let outcome = Context::new().with_app().run("submit --class P app.jar");
    outcome.exited(101).says("did you mean --class demo.P?").lacks("\tat ");
}

#[test]
fn a_manifest_is_read_as_the_jvm_reads_it() {
    let context = Context::new().with_app();
    context.write("my lib.jar", std::fs::read(context.path("app.jar")).unwrap());
    context.write("META-INF/MANIFEST.MF", "Main-Class: demo.P\nClass-Path: my%20lib.jar\n");
    context.write("meta-inf/manifest.mf", "Main-Class: demo.P\n");
    run(context.command("jar").args(["cfM", "links.jar", "META-INF"])).succeeded();
    run(context.command("jar").args(["cfM", "lower.jar", "meta-inf"])).succeeded();
    context.run("explain links.jar").succeeded();
    context.run("explain --jars app.jar lower.jar").succeeded().prints("demo.P");
}

#[test]
fn explain_gives_each_origin() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "\nspark.x.a 1");
    let json = context.run("explain --json -c spark.x.a=2 app.jar").succeeded().json();
    let setting = json["settings"].as_array().unwrap().iter().find(|at| at["key"] == "spark.x.a");
    let overrode = &setting.unwrap()["overrode"][0];
    assert!(overrode["origin"].as_str().unwrap().ends_with("conf/spark-defaults.conf:2"));
}
