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
fn explain_gives_each_origin() {
    let context = Context::new().with_app();
    context.write("conf/spark-defaults.conf", "\nspark.x.a 1");
    let json = context.run("explain --json -c spark.x.a=2 app.jar").succeeded().json();
    let setting = json["settings"].as_array().unwrap().iter().find(|at| at["key"] == "spark.x.a");
    let overrode = &setting.unwrap()["overrode"][0];
    assert!(overrode["origin"].as_str().unwrap().ends_with("conf/spark-defaults.conf:2"));
}
