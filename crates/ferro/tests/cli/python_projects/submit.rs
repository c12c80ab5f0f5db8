//! A project in the place of the application.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{Desk, fetched, path};
use crate::context::{Context, Outcome, SPARK_3, lasting_cache, run, spark_home};
use crate::kubernetes::NO_WAIT;
use crate::kubernetes::scripted::Api;

fn settings(explained: Outcome) -> HashMap<String, String> {
    let all = explained.succeeded().json()["settings"].take();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    all.as_array().unwrap().iter().map(|it| (text(&it["key"]), text(&it["value"]))).collect()
}

#[test]
fn a_project_runs_here_from_a_path_with_spaces() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.wheel("alpha-1-py3-none-any", &[]);
    desk.project("'alpha'", "import alpha\ntotal = sum");
    let mut submit =
        context.ferro("submit --master local[1] --class my_job.job 'my job' 'a b' --x");
    let outcome = run(desk.set_up(&mut submit).env("FERRO_CACHE_DIR", context.path("my cache")));
    outcome.succeeded().prints("RESULT 42 42 1.2 ['a b', '--x']").lacks("warning:");
    assert_eq!(context.path("my job").read_dir().unwrap().count(), 2, "nothing is added to it");
}

#[test]
fn the_template_runs_and_passes_its_own_test() {
    let context = Context::new();
    context.run("init python 'my words'").succeeded();
    let submitted = Desk(&context).run("submit --master local[1] 'my words'").succeeded();
    submitted.prints("|  be|    2|").lacks("warning:").lacks("installing");

    // As if its dev group were installed.
    let zips = glob::glob(&format!("{}/python/lib/*.zip", context.spark_home.display())).unwrap();
    let packages =
        zips.flatten().chain([fetched("pytest-9.2.0", &["install", "pytest==9.2.0", "--target"])]);
    let mut pytest = context.command("python3");
    pytest.env("PATH", path()).env("PYTHONPATH", std::env::join_paths(packages).unwrap());
    run(pytest.args(["-m", "pytest"]).current_dir(context.path("my words")))
        .succeeded()
        .prints("1 passed");
}

/// Runs what the driver would, without the JVM.
fn start(desk: &Desk, flags: &str) -> Outcome {
    let explained = desk.run(&format!("explain --json {flags} job")).succeeded().json();
    let variables = explained["launch"]["environment"].as_object().unwrap();
    let script = spark::Resource::from_uri(explained["job"]["file"].as_str().unwrap()).path();
    let mut python = desk.0.command(variables["PYSPARK_DRIVER_PYTHON"].as_str().unwrap());
    run(python.arg(script).envs(variables.iter().map(|(name, it)| (name, it.as_str().unwrap()))))
}

#[test]
fn the_entry_point_is_found_or_the_choices_are_listed() {
    let context = Context::new();
    let desk = Desk(&context);
    let guarded = |text| format!("if __name__ == '__main__':\r\n    print('{text}')");
    context.write("job/requirements.txt", "pyspark");
    context.write("job/tests/helper.py", guarded("tests"));
    context.write("job/env/pyvenv.cfg", "");
    context.write("job/env/tool.py", guarded("a virtual environment"));
    desk.run("submit job").exited(1).says("job has no entry point");
    context.write("job/my-report.py", "print('alone')");
    start(&desk, "").succeeded().prints("alone");
    context.write("job/etl/daily.py", guarded("daily"));
    start(&desk, "").succeeded().prints("daily");
    context.write("job/etl/weekly.py", guarded("weekly") + "\ndef go(): return 7");
    desk.run("submit job").exited(1).says("--class etl.daily\n  --class etl.weekly\n");
    start(&desk, "--class etl/weekly.py").succeeded().prints("weekly");
    start(&desk, "--class etl.weekly:go").exited(7);
    desk.run("submit --class etl.hourly job").exited(1).says("no script or module etl.hourly");
    context.write("job/__main__.py", "print('top')");
    start(&desk, "").succeeded().prints("top");
    context.write("job/etl/__main__.py", "print('package')");
    start(&desk, "--class etl").succeeded().prints("package");

    let scripts = "[project]\nname = 'etl'\n[project.scripts]\nweek = 'etl.weekly:go'\n";
    context.write("job/pyproject.toml", scripts);
    start(&desk, "").exited(7);
    context.write("job/pyproject.toml", format!("{scripts}other = 'etl.daily:go'"));
    desk.run("submit job").exited(1).says("several entry points").says("--class week");
    start(&desk, "--class week").exited(7);
}

#[test]
fn each_master_gets_its_interpreter() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.project("", "");
    context.write("data.zip", jvm::jar::pack(&[]).unwrap());
    let api = Api::sound();
    let on_pods = format!(
        "{} -c spark.kubernetes.file.upload.path=/up",
        api.flags().replace("--class Job", "")
    );
    let explain = |flags: &str| desk.run(&format!("explain --json {flags} 'my job'"));
    let (shipped, cache) = ("./ferro_env/bin/python", context.path("cache").display().to_string());

    let local = settings(explain(""));
    assert!(
        local["spark.pyspark.python"].starts_with(&cache) && !local.contains_key("spark.archives")
    );
    let client = settings(explain("--master spark://127.0.0.1:1 --archives data.zip"));
    assert_eq!(client["spark.pyspark.python"], shipped);
    assert!(client["spark.pyspark.driver.python"].starts_with(&cache));
    let names: Vec<_> =
        client["spark.archives"].split(',').flat_map(|it| it.rsplit('/').next()).collect();
    assert_eq!(names, ["data.zip", "ferro_env.tar.gz#ferro_env", "ferro_code.tar.gz#ferro_code"]);

    let own = "-c spark.pyspark.python=/opt/python3.19";
    let pods = settings(explain(&format!("{on_pods} {own}")));
    assert_eq!([&pods["spark.pyspark.python"], &pods["spark.pyspark.driver.python"]], [shipped; 2]);
    for prefix in ["spark.executorEnv", "spark.kubernetes.driverEnv"] {
        assert_eq!(pods[&format!("{prefix}.FERRO_PYTHON")], "/opt/python3.19");
    }
    explain(&format!("--master spark://127.0.0.1:1 {own}"))
        .exited(1)
        .prints("the driver needs Python 3.19");
    desk.project("'absent'", "");
    let refused = desk.run("submit --master spark://127.0.0.1:1 --deploy-mode cluster 'my job'");
    refused.exited(1).says("Python on a standalone cluster").lacks("installing");
}

#[test]
fn an_environment_is_uploaded_once_for_kubernetes() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.large_archive();
    let copies = |flags: &str| {
        let (api, up) = (Api::sound(), context.path("up").display().to_string());
        let line = format!(
            "{NO_WAIT} -c spark.kubernetes.file.upload.path={up} --archives env.tar.gz#env"
        );
        desk.run(&format!("submit {} {line} {flags} job.py", api.flags())).succeeded();
        let found = glob::glob(&format!("{up}/*/*"))
            .unwrap()
            .flatten()
            .filter(|it| !it.ends_with("job.py"));
        let found: Vec<_> = found.map(|it| (it.metadata().unwrap().ino(), it)).collect();
        let sent = api.only("ConfigMap").to_string();
        assert!(
            found.iter().any(|(_, it)| sent.contains(&format!(r"{}\\#env", it.display()))),
            "{sent}"
        );
        found
    };
    let first = copies("");
    assert_eq!((first.len(), copies("")), (1, first.clone()));
    fs::write(&first[0].1, "cut off").unwrap();
    assert!(fs::read(&copies("")[0].1).unwrap() == fs::read(context.path("env.tar.gz")).unwrap());
    assert_eq!(copies("-c spark.ferro.python.uploadOnce=false").len(), 2);
}

#[test]
#[ignore = "needs root"]
fn an_upload_in_another_users_folder_is_refused() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.large_archive();
    let up = context.path("up").display().to_string();
    let submit = || {
        let api = Api::sound();
        let flags = format!("{} {NO_WAIT} -c spark.kubernetes.file.upload.path={up}", api.flags());
        desk.run(&format!("submit {flags} --archives env.tar.gz#env job.py"))
    };
    submit().succeeded();
    let folder = glob::glob(&format!("{up}/ferro-env-*")).unwrap().flatten().next().unwrap();
    std::os::unix::fs::chown(&folder, Some(12345), None).unwrap();
    submit().exited(1).says("another user owns the folder");
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}

#[test]
fn the_projects_pyspark_picks_the_release() {
    let context = Context::new();
    let desk = Desk(&context);
    spark_home(SPARK_3);
    desk.project(&format!("]\n[dependency-groups]\ndev = ['pyspark=={SPARK_3}'"), "");
    let mut explain = context.ferro("explain --json 'my job'");
    desk.set_up(&mut explain).env_remove("SPARK_HOME").env("FERRO_CACHE_DIR", lasting_cache());
    assert_eq!(run(&mut explain).succeeded().json()["job"]["spark"], SPARK_3);
}
