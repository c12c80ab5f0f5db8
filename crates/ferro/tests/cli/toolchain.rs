//! Finding and installing Spark and Java, and handing over to releases that are not native.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::context::{Context, SPARK_3, SPARK_4, lasting_cache, run, spark_home};

/// Serves a context's folder on loopback.
struct Server {
    process: Child,
    url: String,
}

impl Server {
    fn start(context: &Context) -> Self {
        let mut python = context.command("python3");
        python.args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]);
        let mut process = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { process, url: line.split(['(', ')']).nth(1).unwrap().to_owned() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn shell(context: &Context, script: &str) -> String {
    run(context.command("sh").args(["-ec", script])).succeeded().stdout.trim().to_owned()
}

/// A home of another release, whose script prints what it was given.
fn other_home(context: &Context, folder: &str, version: &str) -> PathBuf {
    context.write(&format!("{folder}/jars/spark-core_2.12-{version}.jar"), "");
    let script = "#!/bin/sh\nprintf '[%s]' \"$@\"; exit 7";
    context.write_script(&format!("{folder}/bin/spark-submit"), script);
    context.path(folder)
}

/// `ferro` with no Spark named, and with a Python that has none.
fn searching(context: &Context, line: &str) -> Command {
    let mut ferro = context.ferro(line);
    ferro.env_remove("SPARK_HOME").env("PATH", "/usr/bin:/bin").env("PYTHONNOUSERSITE", "1");
    ferro
}

fn home_of(ferro: &mut Command) -> PathBuf {
    run(ferro).succeeded().json()["job"]["spark_home"].as_str().unwrap().into()
}

#[test]
fn spark_is_found_on_the_path_then_in_python_then_among_managed_releases() {
    let (context, old, new) = (Context::new().with_app(), spark_home(SPARK_3), spark_home(SPARK_4));
    let explain = |options| {
        let mut ferro = searching(&context, &format!("explain --json {options} app.jar"));
        ferro.env("FERRO_CACHE_DIR", lasting_cache());
        ferro
    };
    let path = format!("{}/bin:/usr/bin:/bin", old.display());
    assert_eq!(
        home_of(explain("").env("PATH", &path).env("PYTHONPATH", new.parent().unwrap())),
        old
    );
    assert_eq!(home_of(explain("").env("PYTHONPATH", old.parent().unwrap())), old);
    assert_eq!(home_of(&mut explain("-c spark.ferro.sparkVersion=3.5")), old);
    assert_eq!(home_of(explain("-c spark.ferro.sparkVersion=4.2.1").env("PATH", &path)), new);
}

#[test]
fn a_spark_that_the_user_named_is_never_replaced() {
    let context = Context::new().with_app();
    let pinned = context.run("submit -c spark.ferro.sparkVersion=3.5.10 app.jar");
    pinned.exited(1).says("holds Spark 4.2.1, not the pinned one");
    let wrong = run(context.ferro("submit app.jar").env("SPARK_HOME", context.path("nothing")));
    wrong.exited(1).says("SPARK_HOME is not a Spark home").says("nothing");
}

#[test]
fn a_tarball_installs_by_path_or_url_only_with_the_right_checksum() {
    let context = Context::new();
    other_home(&context, "spark-3.4.4-bin", "3.4.4");
    shell(&context, "tar czf spark-3.4.4-bin.tgz spark-3.4.4-bin");
    context.run("spark install ./spark-3.4.4-bin").exited(1).says("is a folder").says("SPARK_HOME");
    context
        .run("spark install spark-3.4.4-bin.tgz")
        .exited(1)
        .says("--sha512")
        .lacks("permissions");
    let wrong = format!("spark install spark-3.4.4-bin.tgz --sha512 {}", "0".repeat(128));
    context.run(&wrong).exited(1).says("does not match its checksum");
    context.run("cache list").succeeded().lacks("spark-v1");

    shell(&context, "sha512sum spark-3.4.4-bin.tgz > spark-3.4.4-bin.tgz.sha512");
    let server = Server::start(&context);
    let home = context.run(&format!("spark install {}spark-3.4.4-bin.tgz", server.url)).succeeded();
    assert_eq!(context.run("spark install spark-3.4.4-bin.tgz").succeeded().stdout, home.stdout);
    assert!(PathBuf::from(home.stdout.trim()).join("conf").is_dir());
    run(searching(&context, "submit a.jar").env_remove("FERRO_ENGINE")).exited(7).prints("[a.jar]");

    context.run("cache prune").succeeded().prints("Removed 0");
    let list = context.run("spark list").succeeded().prints(home.stdout.trim()).stdout;
    let name = list.lines().nth(1).unwrap().split(' ').next().unwrap();
    context.run(&format!("spark remove {name}")).succeeded();
    context.run("spark list").succeeded().lacks("3.4.4");
}

#[test]
fn with_no_fitting_java_a_temurin_is_fetched_and_verified() {
    let context = Context::new().with_app();
    let java =
        context.run("explain --json app.jar").succeeded().json()["launch"]["command"][0].clone();
    context.write("old/release", "JAVA_VERSION=\"1.8.0_452\"");
    context.write_script("old/bin/java", "#!/bin/sh\nexit 1");
    context.write("jre/release", "JAVA_VERSION=\"21.0.1\"");
    context.write_script("jre/bin/java", &format!("#!/bin/sh\necho fetched; exec {java} \"$@\""));
    let checksum = shell(&context, "tar czf jre.tar.gz jre; sha256sum jre.tar.gz | cut -c-64");
    let server = Server::start(&context);
    let submit = |checksum: &str| {
        let package =
            serde_json::json!({"link": format!("{}jre.tar.gz", server.url), "checksum": checksum});
        let assets = serde_json::json!([{"binary": {"package": package}}]);
        context.write("v3/assets/latest/21/hotspot", assets.to_string());
        let line = format!(
            "submit -c spark.ferro.java.searchPath=none -c spark.ferro.java.downloadUrl={} app.jar",
            server.url
        );
        run(context.ferro(&line).env("JAVA_HOME", context.path("old")))
    };
    submit("00").exited(1).says("does not match its checksum").says("set JAVA_HOME");
    submit(&checksum).succeeded().says("does not run on Java 8").prints("fetched\nargs=[]");
}

#[test]
fn other_releases_get_their_arguments_as_typed_and_one_line_says_why() {
    let context = Context::new();
    for version in ["3.4.4", "5.0.0", "3.5.1-amzn-0"] {
        let mut ferro = context.ferro("submit --new-flag -c 'a=b c' x.jar -- ''");
        ferro.env("SPARK_HOME", other_home(&context, version, version));
        run(&mut ferro).exited(1).lacks("[x.jar]");
        let outcome = run(ferro.env_remove("FERRO_ENGINE")).exited(7).says(version);
        assert_eq!(outcome.stdout, "[--new-flag][-c][a=b c][x.jar][--][]");
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
}
