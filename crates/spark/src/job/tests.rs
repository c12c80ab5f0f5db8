use crate::args::tests::parse;
use crate::resource::tests::EmptyDisk;
use crate::sources::{PropertiesFile, Sources};
use crate::{Env, Job, Origin, Release, Result, Setting};

/// A job on the default release, from a command line, a `spark-defaults.conf` and variables.
pub(crate) fn job(line: &str, defaults: &str, variables: &[(&str, &str)]) -> Result<Job> {
    let arguments = parse(line)?;
    let files = vec![PropertiesFile::parse("defaults.conf", defaults.as_bytes())?];
    let layered = Sources { files, skipped_defaults: None }.layer(&arguments);
    let env = Env::new(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    Job::new(&arguments, &layered, &env, Release::DEFAULT, &EmptyDisk)
}

#[test]
fn a_flag_beats_conf_which_beats_the_file_which_beats_the_variable() {
    let line = "--master local[1] --conf spark.master=local[2] a.jar";
    let job = job(line, "\nspark.master local[3]", &[("MASTER", "local[4]")]).unwrap();
    let master = job.conf.setting("spark.master").unwrap();
    assert_eq!(master.to_string(), "spark.master = local[1]  (from --master)");
    let losers: Vec<_> =
        master.overrode.iter().map(|(value, at)| format!("{value} {at}")).collect();
    assert_eq!(losers, ["local[4] $MASTER", "local[3] defaults.conf:2", "local[2] --conf"]);
}

#[test]
fn the_later_of_a_driver_flag_and_its_conf_wins() {
    let job = job("--driver-memory 2g --conf spark.driver.memory=3g a.jar", "", &[]).unwrap();
    assert_eq!(job.conf.get("spark.driver.memory"), Some("3g"));
}

#[test]
fn flags_that_the_master_ignores_set_nothing() {
    let job =
        job("--master spark://a:1 --num-executors 2 --executor-cores 3 a.jar", "", &[]).unwrap();
    assert_eq!(job.conf.get("spark.executor.instances"), None);
    assert_eq!(job.conf.get("spark.executor.cores"), Some("3"));
    assert_eq!(job.ignored[0].key, "spark.executor.instances");
}

#[test]
fn lists_go_to_the_keys_of_their_master() {
    let line = "--deploy-mode cluster --jars b.jar --class A a.jar";
    let on = |master| {
        let variables = [("MASTER", master), ("HADOOP_CONF_DIR", "/etc")];
        job(line, "spark.yarn.dist.jars c.jar", &variables).unwrap().driver_conf(&EmptyDisk)
    };
    assert_eq!(on("k8s://a").get("spark.jars"), Some("file:/w/b.jar,file:/w/a.jar"));
    assert_eq!(on("yarn").get("spark.jars"), None);
    assert_eq!(on("yarn").get("spark.yarn.dist.jars"), Some("file:/w/c.jar,file:/w/b.jar"));
}

#[test]
fn a_system_property_counts_only_where_nothing_else_speaks() {
    let line = "--master spark://a:1 --deploy-mode cluster --class A a.jar";
    let mut job = job(line, "spark.a file", &[]).unwrap();
    let properties =
        [("spark.a", "1"), ("spark.b", "1"), ("spark.b", "2"), ("c", "1"), ("spark.jars", "b.jar")];
    job.inherit(
        properties.map(|(key, it)| Setting::new(key, it, Origin::Default)).into(),
        &EmptyDisk,
    );
    let conf = job.driver_conf(&EmptyDisk);
    assert_eq!(
        ["spark.a", "spark.b", "c"].map(|key| conf.get(key)),
        [Some("file"), Some("2"), None]
    );
    assert_eq!(conf.get("spark.jars"), Some("file:/w/b.jar,file:/w/a.jar"));
}

#[test]
fn refusals_name_the_origin() {
    for (line, defaults, origin) in [
        ("a.jar", "spark.driver.memory 1.5g", "defaults.conf:1"),
        ("--executor-cores 0 a.jar", "", "--executor-cores"),
        ("--proxy-user u a.jar", "\nspark.yarn.principal p", "defaults.conf:2"),
        ("--remote sc://a a.py", "spark.master local", "defaults.conf:1"),
        ("--master spark://a:1 --deploy-mode cluster a.py", "", "--deploy-mode"),
        ("--master yarn a.jar", "", "--master"),
        (
            "--master k8s://a --deploy-mode cluster a.py",
            "spark.driver.extraJavaOptions -Xmx2g",
            "defaults.conf:1",
        ),
    ] {
        let problem = job(line, defaults, &[]).unwrap_err();
        assert!(problem.to_string().contains(&format!("(from {origin})")), "{problem}");
        assert!(problem.hint.is_some(), "{problem}");
    }
}
