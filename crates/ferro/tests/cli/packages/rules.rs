//! What coordinates mean, and what the driver and `explain` make of them.

use std::fs;

use super::repository::{jar, needs, pom, stem, tag};
use super::{Lab, jars, paths};
use crate::context::run;

#[test]
fn a_classifier_names_another_jar_of_the_module() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "").put("t/a/1/a-1-tests.jar", jar("tests"));
    assert_eq!(jars(lab.submit("--packages t:a:1:jar:tests")), "t_a-1-tests");
    assert_eq!(jars(lab.submit("--packages t:a:1:tests,t:a:1")), "t_a-1-tests t_a-1");
    lab.submit("--packages t:a:1:none").exited(1).says("t_a-1-none.jar was not found");
}

#[test]
fn each_classifier_that_a_pom_needs_gets_a_file_of_its_own() {
    let lab = Lab::new();
    lab.central
        .add("t:a:1", &needs(&["t:jffi:1", "t:jffi:1 classifier=native"]))
        .add("t:jffi:1", "");
    lab.central.put("t/jffi/1/jffi-1-native.jar", jar("native"));
    let found = paths(&lab.submit("--packages t:a:1"), "--jars");
    let contents: Vec<_> = found.iter().map(|path| fs::read(path).unwrap()).collect();
    assert_eq!(contents, ["t:a:1", "native", "t:jffi:1"].map(jar));
}

#[test]
fn a_repeated_submit_of_fixed_versions_makes_no_request() {
    let lab = Lab::new();
    lab.central.add("t:a:1", &needs(&["t:b:1"])).add("t:b:1", "");
    let first = jars(lab.submit("--packages t:a:1"));
    lab.server.state().requests.clear();
    assert_eq!(jars(lab.submit("--packages t:a:1").lacks("Downloading")), first);
    assert_eq!(jars(lab.submit("--packages t:b:1,t:a:1")), "t_b-1 t_a-1");
    assert_eq!(lab.server.state().requests, [""; 0]);
    lab.context.run("cache list").succeeded().prints("4 POMs and jars").lacks(".pom");
}

#[test]
fn ranges_and_snapshots_follow_the_repository_and_outlast_it() {
    let lab = Lab::new();
    let publish = |build: u32| {
        let versions: String =
            (1..=build).map(|minor| tag("version", format!("1.{minor}"))).collect();
        let metadata = |body| tag("metadata", tag("versioning", body));
        lab.central.add(&format!("t:a:1.{build}"), "");
        lab.central.put("t/a/maven-metadata.xml", metadata(tag("versions", versions)));
        let snapshot = tag("timestamp", "20260102.030405") + &tag("buildNumber", build.to_string());
        lab.central.put("t/s/1-SNAPSHOT/maven-metadata.xml", metadata(tag("snapshot", snapshot)));
        let stem = format!("t/s/1-SNAPSHOT/s-1-20260102.030405-{build}");
        lab.central.put(&format!("{stem}.pom"), pom("t:s:1-SNAPSHOT", ""));
        lab.central.put(&format!("{stem}.jar"), jar(&build.to_string()));
    };
    let submit = || lab.submit("--packages t:a:[1,2),t:s:1-SNAPSHOT");
    for build in [1, 2] {
        publish(build);
        assert_eq!(fs::read(&paths(&submit(), "--jars")[1]).unwrap(), jar(&build.to_string()));
    }
    lab.server.state().is_down = true;
    assert_eq!(jars(submit().says("using the last resolution")), "t_a-1.2 t_s-1-SNAPSHOT");
}

#[test]
fn profiles_follow_the_drivers_java_and_its_properties() {
    let lab = Lab::new();
    let profile =
        |condition: String, id| tag("profile", tag("activation", condition) + &needs(&[id]));
    let profiles = [
        profile(tag("jdk", "[11,)"), "t:new:1"),
        profile(tag("jdk", "1.8"), "t:old:1"),
        profile(tag("property", tag("name", "extra")), "t:extra:1"),
    ];
    lab.central
        .add("t:a:1", &tag("profiles", profiles.concat()))
        .add("t:new:1", "")
        .add("t:extra:1", "");
    assert_eq!(jars(lab.submit("--packages t:a:1")), "t_a-1 t_new-1");
    let with_property = lab.submit("--packages t:a:1 --driver-java-options -Dextra=1");
    assert_eq!(jars(with_property), "t_a-1 t_new-1 t_extra-1");
}

#[test]
fn copies_are_left_in_the_ivy_home() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "");
    run(&mut lab.ferro("explain --packages t:a:1 app.py")).succeeded();
    assert!(!lab.context.path("home").exists());
    lab.submit("--packages t:a:1").succeeded();
    assert_eq!(fs::read(lab.context.path("home/.ivy2.5.2/jars/t_a-1.jar")).unwrap(), jar("t:a:1"));
    let named = paths(&lab.submit("--packages t:a:1 -c spark.jars.ivy=ivy"), "--py-files");
    assert_eq!(named, [lab.context.path("ivy/jars/t_a-1.jar").to_str().unwrap()]);
}

#[test]
fn explain_shows_evictions_and_what_spark_has_too() {
    let lab = Lab::new();
    lab.central
        .add("t:a:1", &needs(&["t:b:1", "t:c:1"]))
        .add("t:b:1", &needs(&["t:c:2"]))
        .add("t:c:1", "");
    let own =
        fs::read_dir(lab.context.spark_home.join("jars")).unwrap().map(|jar| jar.unwrap().path());
    let own = own.into_iter().find(|jar| jar.to_string_lossy().contains("/slf4j-api-")).unwrap();
    lab.central.put(&format!("{}.jar", stem("t:c:1")), fs::read(own).unwrap());
    run(&mut lab.ferro("explain --packages t:a:1 app.py")).succeeded().prints(
        "PACKAGES\n  t:a:1\n    t:b:1\n      t:c:2  (evicted by 1)\n    t:c:1  (shadowed by Spark's slf4j-api-",
    );
}

#[test]
fn a_pod_resolves_for_itself_after_a_check_here() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "").put("t/a/1/a-1-tests.jar", jar("tests"));
    let explain = |packages: &str| {
        run(&mut lab.ferro(&format!(
            "explain --master k8s://http://127.0.0.1:1 --deploy-mode cluster --packages {packages} \
             -c spark.kubernetes.container.image=i -c spark.kubernetes.file.upload.path=/up local:///a.py"
        )))
    };
    explain("t:a:1").succeeded().prints("spark.jars.packages = t:a:1");
    assert!(!lab.server.state().requests.concat().contains(".jar"));
    explain("t:a:2").exited(1).prints("t:a:2 was not found");
    explain("t:a:1:tests").succeeded().prints("t_a-1-tests.jar").lacks("spark.jars.packages");
    lab.server.state().login = Some("the pod's");
    explain("t:b:1").succeeded().prints("the driver will try from its pod");
}
