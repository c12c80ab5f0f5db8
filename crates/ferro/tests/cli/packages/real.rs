//! Real packages, from the first of Spark's own default repositories.

use std::fs;

use super::{Lab, paths};
use crate::context::{Context, SPARK_3, SPARK_4, run};

pub fn default_repository(context: &Context) -> String {
    let jars =
        fs::read_dir(context.spark_home.join("jars")).unwrap().map(|jar| jar.unwrap().path());
    let jar = jars
        .into_iter()
        .find(|jar| jar.to_string_lossy().contains("/spark-common-utils_"))
        .unwrap();
    let class = jvm::jar::Jar::open(jar).unwrap().class("org.apache.spark.util.MavenUtils$");
    class.unwrap().unwrap().strings.into_iter().find(|text| text.starts_with("https://")).unwrap()
}

/// What this machine needs to reach the outside.
pub fn network() -> impl Iterator<Item = (String, String)> {
    std::env::vars().filter(|(name, _)| {
        name.starts_with("SSL_CERT_") || name.to_lowercase().ends_with("_proxy")
    })
}

/// `record.py` writes the lists.
#[test]
fn jar_lists_equal_stocks() {
    let lab = Lab::new();
    let repository = default_repository(&lab.context);
    let blocks: Vec<_> = include_str!("stock.txt").split("\n\n").collect();
    assert!(blocks.len() >= 25);
    for block in blocks {
        let mut expected = block.lines().map(str::trim);
        // Some of the requests are for the other Scala, which is rightly pointed out.
        let any_scala = "submit -c spark.ferro.checks.skip=scala-version";
        let mut submit =
            lab.ferro(&format!("{any_scala} --packages {} app.py", expected.next().unwrap()));
        let outcome = run(submit.envs(network()).env("DEFAULT_ARTIFACT_REPOSITORY", &repository));
        let found = paths(&outcome.lacks("warning:"), "--jars");
        let names: Vec<_> = found.iter().map(|path| path.rsplit('/').next().unwrap()).collect();
        assert_eq!(names, expected.collect::<Vec<_>>(), "{}", block.lines().next().unwrap());
    }
}

#[test]
fn a_job_writes_and_reads_avro() {
    const JOB: &str = "from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.range(100).write.format('avro').save('numbers')
print('sum', sum(row.id for row in spark.read.format('avro').load('numbers').collect()))
print('asked for', spark.conf.get('spark.jars.packages'))";
    let repository = default_repository(&Context::new());
    for (version, scala) in [(SPARK_4, "2.13"), (SPARK_3, "2.12")] {
        let context = Context::on(version);
        context.write("job.py", JOB);
        let package = format!("org.apache.spark:spark-avro_{scala}:{version}");
        let mut submit = context
            .ferro(&format!("submit --master local -c spark.jars.packages={package} job.py"));
        let outcome = run(submit.envs(network()).env("DEFAULT_ARTIFACT_REPOSITORY", &repository));
        outcome
            .succeeded()
            .prints("sum 4950")
            .prints(&format!("asked for {package}"))
            .lacks(":: resolving");
    }
}
