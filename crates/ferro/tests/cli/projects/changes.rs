//! When a build runs. A scripted wrapper stands in for Gradle, since these need dozens of builds.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::jars;
use crate::context::{Context, SPARK_3, SPARK_4, lasting_cache, run, spark_home};
use crate::python_projects::Desk;

const WRAPPER: &str = r#"#!/bin/sh
echo run >> ../runs
echo 'Downloading mongodb-driver-3.jar from https://me:hunter2@127.0.0.1/'
echo 'Picked up JAVA_TOOL_OPTIONS: -Dhttps.proxyPassword=hunter2' >&2
[ -e ../during ] && . ../during
mkdir -p build && cp ../app.jar build/job.jar
printf 'module\t%s\noutput\t%s/build\njar\t%s/build/job.jar\n' "$PWD" "$PWD" "$PWD" > "$FERRO_REPORT/all"
printf 'source\t%s\n' "$PWD/src/main" "${PWD%/*}/shared" >> "$FERRO_REPORT/all"
[ -e ../more ] && cat ../more >> "$FERRO_REPORT/all"
exit 0
"#;

fn scripted() -> Context {
    let context = Context::new().with_app();
    context.write_script("p/gradlew", WRAPPER);
    context.write("p/build.gradle", "version = System.getenv('STAGE')");
    context.write("p/.gitignore", "/data/\r\n");
    context.write("p/src/main/A.java", "one");
    context.write("shared/B.java", "one");
    context
}

fn runs(context: &Context) -> usize {
    fs::read_to_string(context.path("runs")).unwrap().lines().count()
}

#[test]
fn each_kind_of_change_is_noticed_once() {
    let context = scripted();
    let notices = |reason: &str| {
        context.run("explain p").succeeded().says(reason);
        context.run("explain p").succeeded().lacks("building");
    };
    notices("note: building with Gradle\n");
    let source = context.path("p/src/main/A.java");
    let time = source.metadata().unwrap().modified().unwrap();
    fs::write(&source, "two").unwrap();
    File::open(&source).unwrap().set_modified(time).unwrap();
    notices("because src/main/A.java has changed");
    fs::rename(&source, source.with_file_name("C.java")).unwrap();
    notices("src/main/C.java was added");
    fs::remove_file(source.with_file_name("C.java")).unwrap();
    notices("src/main/C.java was removed");
    for name in [
        "p/src/main/build/.a.log",
        "p/src/main/sample.git/a.swp",
        "p/scripts/a.gradle",
        "shared/D.java",
        "home/.gradle/init.gradle",
    ] {
        context.write(name, "");
        notices(&format!("{} was added", name.trim_start_matches("p/")));
    }
    context.write("p/src/main/driver-1.txt", "");
    notices("because a file was added");
    fs::remove_dir_all(context.path("p/build")).unwrap();
    notices("build/job.jar was removed");
    run(context.ferro("explain p").env("STAGE", "test")).succeeded().says("a variable");
    notices("a variable");
    context.run("explain -c spark.ferro.project.build=always p").succeeded().says("is always");

    let before = runs(&context);
    for name in
        ["data/a", "out/_SUCCESS", "out/a", ".idea/a", "derby.log", "spark-warehouse/a", "build/a"]
    {
        context.write(&format!("p/{name}"), "");
    }
    run(context.ferro("explain p").env("OTHER", "1")).succeeded();
    assert_eq!(runs(&context), before);
}

#[test]
fn a_source_or_resource_that_git_ignores_is_an_input() {
    let context = scripted();
    context.write("p/.gitignore", "data\nconf\nlocal.properties\ngen-*\nkept\n!k*t\n");
    context.write("more", format!("source\t{}\n", context.path("p/conf/prod").display()));
    let inputs =
        ["src/main/data/a", "conf/prod/data/a", "local.properties", "gen-1/a.proto", "kept/a"];
    let write = |name: &str, text| context.write(&format!("p/{name}"), text);
    inputs.iter().for_each(|name| drop(write(name, "one")));
    context.run("explain p").succeeded();
    for name in inputs {
        write(name, "another");
        context.run("explain p").succeeded().says(&format!("{name} has changed"));
    }
    write("scripts/data/a", "one");
    context.run("explain p").succeeded().lacks("building");
}

#[test]
fn a_source_that_holds_the_module_does_not_count_what_builds_and_jobs_leave() {
    let context = scripted();
    let sources = ["p", "LICENSE*"].map(|it| format!("source\t{}\n", context.path(it).display()));
    context.write("more", sources.concat());
    context.run("explain p").succeeded();
    for left in ["p/dependency-reduced-pom.xml", "p/spark-warehouse/a", "other/LICENSE", "NOTES"] {
        context.write(left, "one");
    }
    context.run("explain p").succeeded().lacks("building");
    for (folder, input) in [("", "LICENSE.txt"), ("p/", ".hidden/a.yaml")] {
        context.write(&format!("{folder}{input}"), "one");
        context.run("explain p").succeeded().says(&format!("{input} was added"));
    }
}

#[test]
fn a_change_during_a_build_is_built_next_time() {
    let context = scripted();
    context.run("explain p").succeeded();
    for change in ["echo more >> src/main/A.java", "rm src/main/A.java"] {
        let during = context.write("during", change);
        context.run("explain -c spark.ferro.project.build=always p").succeeded();
        fs::remove_file(during).unwrap();
        context.run("explain p").succeeded().says("src/main/A.java");
    }
}

#[test]
fn a_change_outside_the_project_during_the_first_build_is_built_next_time() {
    let context = scripted();
    // A file's time may lag the clock by a tick.
    let during = context.write("during", "sleep 0.05; echo more >> ../shared/B.java");
    context.run("explain p").succeeded();
    fs::remove_file(during).unwrap();
    context.run("explain p").succeeded().says("shared/B.java has changed");
}

#[test]
fn a_link_that_leads_to_another_folder_is_noticed() {
    let context = scripted();
    context.write("prod/B.java", "two");
    let link = context.path("p/conf");
    symlink("../shared", &link).unwrap();
    context.run("explain p").succeeded();
    fs::remove_file(&link).unwrap();
    symlink("../prod", &link).unwrap();
    context.run("explain p").succeeded().says("conf has changed");
    context.run("explain p").succeeded().lacks("building");
}

#[test]
fn a_new_global_file_of_sbt_is_noticed() {
    let context = scripted();
    fs::rename(context.path("p/gradlew"), context.path("p/sbt")).unwrap();
    fs::rename(context.path("p/build.gradle"), context.path("p/build.sbt")).unwrap();
    context.run("explain p").succeeded().says("building with sbt");
    context.write("home/.sbt/1.0/server/a.json", "");
    context.run("explain p").succeeded().lacks("building");
    context.write("home/.sbt/1.0/plugins/a.sbt", "");
    context.run("explain p").succeeded().says("a.sbt was added");
}

#[test]
fn the_tool_is_heard_only_on_stderr_and_a_failure_leaves_no_jar_to_submit() {
    let context = scripted();
    context.run("explain --json p").succeeded().lacks("mongodb").json();
    let always = "-c spark.ferro.project.build=always";
    let verbose = context.run(&format!("explain --json -v {always} p")).succeeded();
    verbose.says("mongodb").lacks("hunter2").json();
    context.write("during", "exit 3");
    for flags in [always, ""] {
        let outcome = context.run(&format!("submit {flags} p")).exited(1).says("mongodb");
        assert_eq!(outcome.says("nothing was submitted").lacks("hunter2").stdout, "");
    }
}

#[test]
fn submits_at_once_share_one_build_even_inside_spark_env() {
    let context = scripted();
    context.write("conf/spark-env.sh", "STAGE=other");
    context.write("during", "sleep 1");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| context.run("explain p").succeeded());
        }
    });
    assert_eq!(runs(&context), 1);
}

#[test]
fn a_wrapper_from_windows_runs_and_a_missing_tool_is_named() {
    let context = scripted();
    fs::remove_file(context.path("p/gradlew")).unwrap();
    run(context.ferro("submit p").env("PATH", "/nowhere")).exited(127).says("needs gradle");
    context.write("p/gradlew", format!("\u{feff}{}", WRAPPER.replace('\n', "\r\n")));
    context.run("explain p/").succeeded().prints("demo.P");
    context.write("p/pom.xml", "");
    context.run("explain p").exited(1).says("Maven: pom.xml\n  Gradle: build.gradle");
    context.run("explain -c spark.ferro.project.kind=Gradle p").succeeded();
    context.run("submit shared").exited(1).says("is a folder, but no project");
}

#[test]
fn libraries_follow_the_users_jars_under_names_of_their_own() {
    let context = scripted();
    let jar = fs::read(context.path("app.jar")).unwrap();
    let names =
        ["a/core.jar", "b/core.jar", "c,d/e.jar", "f[1]/g.jar", "spark-core_2.13-4.2.0.jar"];
    let mut paths = Vec::from(names.map(|name| context.write(name, &jar)));
    paths.push(context.path("shared"));
    context.write(
        "more",
        paths.iter().map(|at| format!("library\t{}\n", at.display())).collect::<String>(),
    );
    context.write("conf/spark-defaults.conf", "spark.jars app.jar");
    let expected = ["app.jar", "core.jar", "2-core.jar", "e.jar", "g.jar", "shared.jar", "job.jar"];
    assert_eq!(jars(context.run("explain --json p")), expected);
    context.run("submit p").succeeded().prints("2-core.jar").lacks("Exception").lacks("skipping");

    // A standalone cluster may share the project's folder, but hardly a repository.
    let cluster = "explain --json --master spark://127.0.0.1:1 --deploy-mode cluster p";
    context.run(cluster).succeeded().prints("/p/build/ferro/").lacks("/a/core.jar");
    let path = "-c spark.ferro.standalone.uploadPath=/a,b p";
    context.run(&cluster.replace(" p", &format!(" {path}"))).exited(1).prints("without a comma");

    fs::rename(context.path("p"), context.path("p, [2]")).unwrap();
    let mut submit = context.ferro("submit 'p, [2]'");
    submit.env("FERRO_CACHE_DIR", context.path("a,cache")).env("TMPDIR", context.path(""));
    run(&mut submit).succeeded().prints("/job.jar").lacks("skipping");
}

#[test]
fn a_module_that_is_named_like_a_part_of_spark_is_shipped() {
    let context = scripted();
    let jar = context
        .write("p/base/build/spark-core_2.13-1.0.jar", fs::read(context.path("app.jar")).unwrap());
    let (jar, base) = (jar.display(), context.path("p/base"));
    let module = format!("module\t{0}\noutput\t{0}/build\n", base.display());
    context.write("more", format!("library\t{jar}\ncompile\t{jar}\n{module}"));
    let explained = context.run("explain --json p").lacks("Spark 1.0");
    assert_eq!(jars(explained), ["spark-core_2.13-1.0.jar", "job.jar"]);
}

#[test]
fn a_provided_jar_is_watched_and_a_moving_dependency_is_left_to_the_tool() {
    let context = scripted();
    let report = |line: String| {
        context.write("more", line);
        context.run("explain -c spark.ferro.project.build=always p").succeeded();
        context.run("explain p").succeeded()
    };
    let compile = |name| format!("compile\t{}\n", context.write(name, "one").display());
    report(compile("p/lib/a-1-SNAPSHOT.jar") + "requires\ta:b:1.0\n").lacks("building");
    report(compile("r/a/1/a-1.jar")).lacks("building");
    context.write("r/a/1/a-1.jar", "another");
    context.run("explain p").succeeded().says("a-1.jar has changed");
    report(compile("r/a/1-SNAPSHOT/a-1-2027.jar")).says("a-1-2027.jar may have a newer build");
    for version in ["1.+", "latest.release", "[1,2)", "1-SNAPSHOT"] {
        report(format!("requires\ta:b:{version}\n")).says(&format!("a:b:{version} may have"));
    }
}

#[test]
fn a_python_project_is_not_run_from_a_cache_whose_path_spark_would_split() {
    let context = Context::new();
    context.run("init python words").succeeded();
    let mut submit = context.ferro("submit --master local[1] words");
    submit.env("FERRO_CACHE_DIR", context.path("a,b")).env("TMPDIR", context.path(""));
    run(Desk(&context).set_up(&mut submit)).succeeded().prints("|  be|    2|");
}

#[test]
fn the_projects_spark_counts_only_if_none_is_named() {
    let context = scripted();
    spark_home(SPARK_3);
    // The shared cache has the releases, and must not get this test's records.
    fs::create_dir(context.path("cache")).unwrap();
    symlink(lasting_cache().join("spark-v1"), context.path("cache/spark-v1")).unwrap();
    let explain = |flags: &str| {
        let mut ferro = context.ferro(&format!("explain --json {flags} p"));
        run(ferro.env_remove("SPARK_HOME").env("PATH", "/usr/bin:/bin"))
    };
    context.write("more", format!("compile\t/r/spark-sql_2.12-{SPARK_3}-vendor-1.jar"));
    assert_eq!(explain("").json()["job"]["spark"], SPARK_3);
    let pinned = explain(&format!("-c spark.ferro.sparkVersion={SPARK_4}"));
    assert_eq!(pinned.json()["job"]["spark"], SPARK_4);
    assert_eq!(context.run("explain --json p").json()["job"]["spark"], SPARK_4);
    context.write("more", "compile\t/r/spark-sql_2.13-3.4.1.jar");
    explain("-c spark.ferro.project.build=always").exited(1).prints("only a tarball has");
}
