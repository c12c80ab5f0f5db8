//! The real tools. Each start of one takes seconds, so each test is a sequence on one project.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{conda, copy, edit, ferro, jars, with_tools};
use crate::context::{Context, Outcome, SPARK_4, lasting_cache, run, spark_home};
use crate::kubernetes::{self, scripted::Api};
use crate::standalone::lab::{Lab, driver_id};

const LOCAL: &str = "submit --master local -c spark.ui.enabled=false";
const COUNTS: &str = "|  be|    2|";
const CONFIG: &str = "com.typesafe.config.ConfigFactory";

/// Two Mavens that download the same file into one repository can fail each other.
fn mavens_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
#[ignore = "downloads sbt, and Spark's dependencies"]
fn the_scala_template_runs_assembled_and_thin() {
    let context = Context::new();
    context.run("init scala 'my job'").succeeded();
    let (build, job) = ("my job/build.sbt", "my job/src/main/scala/my_job/WordCount.scala");
    let (build, job) = (context.path(build), context.path(job));
    edit(&build, "  // Provided", "  \"com.typesafe\" % \"config\" % \"1.4.3\",\n  // Provided");
    let in_task =
        format!("Seq(1).toDS().map(n => {CONFIG}.parseString(s\"a = n$n\").getString(\"a\"))");
    edit(&job, "count(lines).show()", &format!("count(lines).show(); {in_task}.show()"));
    let submit = || ferro(&context, &format!("{LOCAL} 'my job'"));
    let outcome = submit().succeeded().says("building with sbt").lacks("warning:");
    assert!(outcome.prints(COUNTS).prints("n1|").stdout.starts_with("+----+"));
    let explain = || ferro(&context, "explain --json 'my job'").lacks("building");
    assert_eq!(jars(explain()), ["my-job-assembly-0.1.0.jar"]);

    // No plugin, and a Spark that someone forgot to mark as provided.
    fs::remove_file(context.path("my job/project/plugins.sbt")).unwrap();
    let text = fs::read_to_string(&build).unwrap().replace(" % Provided", "");
    fs::write(&build, text.split_once("// The cluster has Scala").unwrap().0).unwrap();
    submit().succeeded().prints(COUNTS).prints("n1|");
    let shipped = jars(explain());
    assert!(shipped.contains(&"config-1.4.3.jar".into()), "{shipped:?}");
    assert!(!shipped.iter().any(|jar| jar.starts_with("spark-") || jar.starts_with("scala-")));
    assert_eq!(shipped.last().unwrap(), "my-job_2.13-0.1.0.jar");

    edit(&job, "count(lines)", "cuont(lines)");
    assert_eq!(submit().exited(1).says("not found: value cuont").stdout, "");
}

#[test]
#[ignore = "downloads Spark's dependencies, and starts a standalone cluster"]
fn the_java_template_runs_here_and_reaches_clusters() {
    let _turn = mavens_turn();
    let lab = Lab::up(SPARK_4, "");
    let context = &lab.context;
    context.run("init java 'my job'").succeeded();
    let config =
        "<groupId>com.typesafe</groupId><artifactId>config</artifactId><version>1.4.3</version>";
    let pom = context.path("my job/pom.xml");
    edit(&pom, "</dependencies>", &format!("<dependency>{config}</dependency></dependencies>"));
    let function = "(org.apache.spark.api.java.function.MapFunction<String, String>)";
    let in_task = format!("{function} at -> {CONFIG}.parseString(\"a = \" + at).getString(\"a\")");
    let job = context.path("my job/src/main/java/my_job/WordCount.java");
    edit(job, "count(lines)", &format!("count(lines.map({in_task}, Encoders.STRING()))"));
    context.write("words.txt", "one two two");
    let outcome = ferro(context, &format!("{LOCAL} 'my job' words.txt")).succeeded();
    outcome.prints("| two|    2|").lacks("warning:");

    let api = Api::sound();
    let flags = api.flags().replace("--class Job", kubernetes::NO_WAIT);
    let path = format!("-c spark.kubernetes.file.upload.path={}", context.path("up").display());
    ferro(context, &format!("submit {flags} {path} 'my job'")).succeeded().lacks("building");
    let uploaded = |name: &str| {
        let pattern = format!("{}/*/{name}", context.path("up").display());
        glob::glob(&pattern).unwrap().flatten().next().unwrap().display().to_string()
    };
    let sent = format!("{}{}", api.only("ConfigMap"), api.only("Pod"));
    assert!(
        ["config-1.4.3.jar", "my-job-0.1.0.jar"].iter().all(|jar| sent.contains(&uploaded(jar)))
    );

    let path = "-c spark.ferro.standalone.uploadPath=@HERE/shared";
    let submit = lab.ferro(&format!("@CLUSTER --master @RPC @WAIT {path} 'my job'"));
    let id = driver_id(&run(&mut with_tools(submit)).succeeded());
    let log = lab.run(&format!("logs --master @RPC {id}")).succeeded().prints(COUNTS);
    let log = log.stdout + &log.stderr;
    assert!(log.contains("/shared/spark-upload-") && !log.contains("my%20job/target"), "{log}");
}

/// `core` has a dependency and a resource, `app` uses it, and `tool` is a second job.
fn modules(without: &[&str]) -> Context {
    let context = Context::new();
    copy(&context, "modules", "é b", without);
    let outcome = ferro(&context, "submit 'é b'").exited(1).says("has several main classes");
    outcome.says("--class demo.App '").says("é b/app'\n  --class demo.Tool '");
    let outcome = ferro(&context, "submit --class demo.App 'é b' a 'b c'").succeeded();
    outcome.lacks("building").prints("hello a|b c from");
    let shipped = jars(ferro(&context, "explain --json --class demo.App 'é b'"));
    assert!(
        matches!(&shipped[..], [core, _, app] if core.starts_with("core") && app.starts_with("app")),
        "{shipped:?}"
    );
    context
}

fn submit_app(context: &Context) -> Outcome {
    ferro(context, "submit 'é b/app'")
}

#[test]
#[ignore = "downloads sbt"]
fn sbt_modules() {
    modules(&["pom.xml", ".gradle"]);
}

#[test]
#[ignore = "downloads Maven's plugins"]
fn maven_modules_thin_shaded_and_assembled() {
    let _turn = mavens_turn();
    let context = modules(&[".sbt", "project/", ".gradle"]);
    let pom = context.path("é b/app/pom.xml");
    let shade = "<artifactId>maven-shade-plugin</artifactId><version>3.6.1</version>\
        <executions><execution><goals><goal>shade</goal></goals></execution></executions>";
    edit(&pom, "<plugins>", &format!("<plugins><plugin>{shade}</plugin>"));
    let explain = || ferro(&context, "explain --json 'é b/app'");
    assert_eq!(jars(explain()), ["app-1.jar"]);
    // Left to itself, Maven would shade the old shaded jar, and keep a removed resource.
    let resource = context.path("é b/core/src/main/resources/reference.conf");
    edit(&resource, "hello", "goodbye");
    submit_app(&context).succeeded().prints("goodbye");
    fs::remove_file(resource).unwrap();
    let assembly = "<artifactId>maven-assembly-plugin</artifactId><version>3.7.1</version><configuration>\
        <descriptorRefs><descriptorRef>jar-with-dependencies</descriptorRef></descriptorRefs></configuration>";
    submit_app(&context).exited(1).says("No configuration setting found for key 'greeting'");
    edit(&pom, shade, assembly);
    assert_eq!(jars(explain()), ["app-1-jar-with-dependencies.jar"]);
}

#[test]
#[ignore = "downloads Maven's plugins"]
fn maven_finds_an_oddly_named_module_and_an_imported_bom() {
    let _turn = mavens_turn();
    let context = Context::new();
    copy(&context, "modules", "p", &[".sbt", "project/", ".gradle"]);
    fs::rename(context.path("p/app"), context.path("p/-app")).unwrap();
    edit(context.path("p/pom.xml"), ">app<", ">-app<");
    let bom = "<dependencyManagement><dependencies><dependency><groupId>org.junit</groupId>\
        <artifactId>junit-bom</artifactId><version>5.10.2</version><type>pom</type>\
        <scope>import</scope></dependency></dependencies></dependencyManagement><properties>";
    edit(context.path("p/pom.xml"), "<properties>", &format!("{bom}<verbose>own</verbose>"));
    // ferro passes a property of this name to Maven, which the build must not see.
    let filtered = "<build><resources><resource><directory>in</directory>\
        <filtering>true</filtering></resource></resources>";
    edit(context.path("p/-app/pom.xml"), "<build>", filtered);
    context.write("p/-app/in/a.txt", "${verbose}");
    let shipped = jars(ferro(&context, "explain --json p/-app"));
    assert_eq!(shipped, ["core-1.jar", "config-1.4.3.jar", "app-1.jar"]);
    assert_eq!(fs::read_to_string(context.path("p/-app/target/classes/a.txt")).unwrap(), "own");
    assert!(!context.path("p/tool/target").exists());
    ferro(&context, "explain p/-app").succeeded().lacks("building");
    // The local repository is the machine's, so the test leaves the BOM as it is.
    let records = format!("{}/builds-v1/*/record.json", context.path("cache").display());
    let record = glob::glob(&records).unwrap().next().unwrap().unwrap();
    let record: serde_json::Value = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
    let mut watched = record["jars"].as_object().unwrap().keys();
    assert!(watched.any(|file| file.ends_with("/junit-bom-5.10.2.pom")));
}

#[test]
#[ignore = "downloads Maven's plugins"]
fn maven_names_a_jar_by_the_poms_own_properties() {
    let _turn = mavens_turn();
    for (build, jar) in [
        ("<finalName>${verbose}</finalName>", "target/loud.jar"),
        (
            "<directory>${output}</directory><finalName>${output}-${verbose}</finalName>",
            "out/out-loud.jar",
        ),
    ] {
        let context = Context::new();
        copy(&context, "modules", "a b", &[".sbt", "project/", ".gradle"]);
        let properties = "<properties><verbose>loud</verbose><output>out</output>";
        edit(context.path("a b/pom.xml"), "<properties>", properties);
        edit(context.path("a b/app/pom.xml"), "<build>", &format!("<build>{build}"));
        ferro(&context, "explain --json 'a b/app'").succeeded().prints(&format!("/app/{jar}"));
        ferro(&context, "explain 'a b/app'").succeeded().lacks("building");
    }
}

#[test]
#[ignore = "downloads Maven's plugins"]
fn maven_builds_anew_if_a_dependency_changes_under_it_and_describes_the_build_once() {
    let _turn = mavens_turn();
    let context = Context::new().with_app();
    copy(&context, "modules", "p", &[".sbt", "project/", ".gradle"]);
    let library = format!(
        "<dependencies><dependency><groupId>a</groupId><artifactId>b</artifactId><version>1\
         </version><scope>system</scope><systemPath>{}</systemPath></dependency>",
        context.path("app.jar").display()
    );
    edit(context.path("p/app/pom.xml"), "<dependencies>", &library);
    // As if each run fetched a new snapshot.
    let wrapper = "#!/bin/sh\ntouch ../app.jar\necho \"$*\" >> ../runs\nexec mvn \"$@\"\n";
    context.write_script("p/mvnw", wrapper);
    ferro(&context, "explain p/app").succeeded();
    fs::remove_file(context.path("runs")).unwrap();
    context.write("p/app/src/main/resources/a.txt", "");
    ferro(&context, "explain p/app").succeeded().says("a.txt was added");
    let runs = fs::read_to_string(context.path("runs")).unwrap();
    let goals = [" clean package ", " package ", ":effective-pom"];
    let goal = |run: &str| goals.into_iter().find(|goal| run.contains(goal)).unwrap();
    assert_eq!(Vec::from_iter(runs.lines().map(goal)), [goals[1], goals[2], goals[0]]);
}

#[test]
#[ignore = "downloads Gradle"]
fn gradle_modules_thin_and_shadowed() {
    let context = modules(&[".sbt", "project/", "pom.xml"]);
    let settings = "pluginManagement { repositories { mavenCentral() } }\ninclude";
    edit(context.path("é b/settings.gradle"), "include", settings);
    context.write("é b/app/build.gradle", "plugins { id 'com.gradleup.shadow' version '9.3.1' }");
    submit_app(&context).succeeded().prints("hello").prints("app-all.jar");
    assert_eq!(jars(ferro(&context, "explain --json 'é b/app'")), ["app-all.jar"]);
}

#[test]
#[ignore = "downloads Spark 3.0.3 and Java 11"]
fn a_job_for_spark_3_0_is_handed_over_on_java_11() {
    let (context, old) = (Context::new(), spark_home("3.0.3"));
    let javas = conda("openjdk=11").join("lib");
    fs::create_dir(context.path("cache")).unwrap();
    std::os::unix::fs::symlink(lasting_cache().join("spark-v1"), context.path("cache/spark-v1"))
        .unwrap();
    context.write(
        "conf/spark-defaults.conf",
        format!("spark.ferro.java.searchPath {}", javas.display()),
    );
    copy(&context, "old", "old job", &[]);
    edit(context.path("old job/build.sbt"), "SPARK_JARS", old.join("jars").to_str().unwrap());
    let submit = |line: &str| {
        let mut ferro = with_tools(context.ferro(&format!("{LOCAL} {line}")));
        let outcome = run(ferro.env_remove("SPARK_HOME").env_remove("FERRO_ENGINE")).succeeded();
        outcome.says("handing over").prints("sum 5050 on Spark 3.0.3, Scala 2.12.10, Java 11");
    };
    submit("'old job'");
    submit("-c spark.ferro.sparkVersion=3.0.3 'old job/target/scala-2.12/old_2.12-1.jar'");
}
