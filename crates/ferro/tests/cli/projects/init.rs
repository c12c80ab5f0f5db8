//! What `ferro init` writes, and where it will not.

use std::fs;

use crate::context::{Context, SPARK_3, SPARK_4};

#[test]
fn versions_follow_the_spark_in_use() {
    for (spark, scala, java) in [(SPARK_4, "2.13", 17), (SPARK_3, "2.12", 8)] {
        let context = Context::on(spark);
        let read = |name| fs::read_to_string(context.path(name)).unwrap();
        for language in ["scala", "java", "python"] {
            let outcome = context.run(&format!("init {language} 'a/{language} Job'")).succeeded();
            assert_eq!(outcome.says(spark).stdout, "");
        }
        let sbt = read("a/scala Job/build.sbt");
        let version = sbt.split_once("scalaVersion := \"").unwrap().1.split('"').next().unwrap();
        assert!(context.spark_home.join(format!("jars/scala-library-{version}.jar")).exists());
        assert!(sbt.contains(&format!("\"{spark}\"")) && sbt.contains(&format!("\"{java}\"")));
        let pom = read("a/java Job/pom.xml");
        assert!(
            [spark, scala, &java.to_string()].iter().all(|at| pom.contains(&format!(">{at}<")))
        );
        assert!(read("a/python Job/pyproject.toml").contains(&format!("pyspark=={spark}")));
        assert!(read("a/python Job/src/python_job/__main__.py").contains("from python_job.words"));
    }
}

#[test]
fn nothing_is_overwritten_or_half_written() {
    let context = Context::new();
    let count = |folder| walkdir::WalkDir::new(context.path(folder)).into_iter().count();
    context.write("a/src/main/java/a/WordCount.java", "mine");
    context.write("b/pom.xml", "mine");
    context.write("c/tests", "a file where a folder belongs");
    for (line, folder, cause) in
        [("java", "a", "WordCount.java"), ("scala", "b", "pom.xml"), ("python", "c", "c/tests")]
    {
        let before = count(folder);
        context.run(&format!("init {line} {folder}")).exited(1).says(cause);
        assert_eq!(count(folder), before);
    }
    let ignored = context.write("d/.gitignore", "mine");
    context.run("init java d").succeeded();
    assert_eq!(fs::read_to_string(ignored).unwrap(), "mine");
}
