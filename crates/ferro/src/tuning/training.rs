//! Learns which classes jobs load, by running ferro's own small jobs. They see none of the user's
//! settings, variables or jars, and stay on loopback.

use std::collections::HashSet;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fetch::cache::{Cache, Entry};
use spark::Installation;
use spark::args::{SCALA_SHELL_CLASS, SQL_SHELL_CLASS};
use spark::launch::MAIN_CLASS;

use super::archive::{Recipe, stamp, unsigned_copies};
use super::python;
use crate::{local, toolchain};

const KIND: &str = "classes-v1";
pub const LIST: &str = "classes.txt";
/// Thirty times what a step takes on two idle cores.
const DEADLINE: Duration = Duration::from_mins(15);

struct Lesson {
    file: &'static str,
    text: &'static str,
    /// What goes before the file's name.
    words: &'static [&'static str],
}

const LESSONS: [Lesson; 3] = [
    Lesson {
        file: "job.scala",
        text: include_str!("training/job.scala"),
        words: &[
            "-c",
            "spark.sql.catalogImplementation=in-memory",
            "--class",
            SCALA_SHELL_CLASS,
            "spark-shell",
            "-I",
        ],
    },
    Lesson { file: "job.py", text: include_str!("training/job.py"), words: &[] },
    Lesson {
        file: "job.sql",
        text: include_str!("training/job.sql"),
        words: &["--class", SQL_SHELL_CLASS, "spark-internal", "-f"],
    },
];

const SETTINGS: [&str; 5] = [
    "-Dspark.master=local[2]",
    "-Dspark.ui.port=0",
    "-Dspark.driver.host=127.0.0.1",
    "-Dspark.sql.shuffle.partitions=2",
    "-Dscala.usejavacp=true",
];

/// The entry whose `LIST` names the classes. One serves every class path of a Spark and a JDK.
pub fn class_list(recipe: &Recipe) -> Result<Entry> {
    let spark = toolchain::read_home(Path::new(&recipe.spark_home)).context("Spark is gone")?;
    let core = stamp(spark.jar("spark-core_").unwrap_or_default());
    let texts = LESSONS.iter().map(|lesson| lesson.text.to_owned());
    let name = Cache::name([core, recipe.java_stamp()].into_iter().chain(texts));
    let cache = Cache::new(&recipe.cache);
    if cache.get(KIND, &name).is_some_and(|entry| !entry.path().join(LIST).exists()) {
        cache.remove(KIND, &name)?;
    }
    cache.get_or_build(KIND, &name, &recipe.label, |folder| {
        let [first, others @ ..] = &LESSONS;
        let learn = |lesson| learn(recipe, &spark, lesson, folder);
        let mut lists = vec![learn(first).context("the training job failed")?];
        // There may be no Python, or no Hive.
        lists.extend(others.iter().flat_map(learn));
        Ok(fs_err::write(folder.join(LIST), merge(&lists))?)
    })
}

fn learn(recipe: &Recipe, spark: &Installation, lesson: &Lesson, folder: &Path) -> Result<String> {
    let work = tempfile::tempdir_in(folder)?;
    fs_err::write(work.path().join(lesson.file), lesson.text)?;
    let mut java = java(recipe, work.path());
    java.env("SPARK_HOME", &spark.home).env("SPARK_CONF_DIR", work.path());
    java.env("SPARK_SCALA_VERSION", &spark.scala).env("SPARK_LOCAL_IP", "127.0.0.1");
    java.env("PYSPARK_PYTHON", &recipe.python).env("PYTHONHASHSEED", "0");
    // This fills the store of bytecode too, for a cache that is read-only later.
    java.envs(python::hook_folder(&Cache::new(&recipe.cache)).map(|at| ("PYTHONPATH", at)));
    // The JVM lists no class of a signed jar either.
    let copies = unsigned_copies(spark.jars.iter().map(|at| spark.in_jars(at)), work.path())?;
    let own = spark.jar("slf4j-api-").into_iter().chain([spark.in_jars("*")]);
    let class_path: Vec<_> =
        copies.into_iter().chain(own).chain(recipe.later_jars.clone()).collect();
    java.arg("-cp").arg(class_path.join(":")).args(local::module_options(spark)?);
    java.args(["-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:DumpLoadedClassList=loaded"]);
    for property in ["java.io.tmpdir", "user.home"] {
        java.arg(format!("-D{property}={}", work.path().display()));
    }
    java.args(SETTINGS).arg(MAIN_CLASS).args(lesson.words).arg(lesson.file);
    finish(java)?;
    Ok(fs_err::read_to_string(work.path().join("loaded"))?)
}

/// Joins lists. The ids that newer JVMs give classes would clash, and only the classes of custom
/// loaders need them.
fn merge(lists: &[String]) -> String {
    let lines = lists.iter().flat_map(|list| list.lines()).filter(|at| !at.contains(" source: "));
    let lines = lines.map(|line| line.split_once(" id: ").map_or(line, |(class, _)| class));
    let mut seen = HashSet::new();
    lines.filter(|line| seen.insert(*line)).flat_map(|line| [line, "\n"]).collect()
}

/// The recipe's JVM, working in `folder`, with nothing of the user's environment but the `PATH`.
pub fn java(recipe: &Recipe, folder: &Path) -> Command {
    let mut java = Command::new(recipe.java_home.join("bin/java"));
    java.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    java.env("HOME", folder).env("TMPDIR", folder).env("LANG", "C.UTF-8").current_dir(folder);
    java
}

/// Runs a step to its end, or to the deadline.
pub fn finish(mut command: Command) -> Result<()> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let (mut child, start) = (command.spawn()?, Instant::now());
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if start.elapsed() > DEADLINE => child.kill()?,
            None => {}
        }
        std::thread::sleep(Duration::from_millis(50));
    };
    if status.success() {
        return Ok(());
    }
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    let output = String::from_utf8_lossy(&output);
    let last = output.lines().rfind(|line| !line.is_empty() && !line.starts_with('\t'));
    bail!("{status}: {}", last.unwrap_or("no output"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn merged_lists_have_each_class_once_and_no_ids() {
        let lists = [
            "a/A id: 0\n@lambda-proxy a/A run\nc/C id: 1 super: 0 source: x.jar\n",
            "b/B id: 0\na/A id: 1",
        ];
        assert_eq!(super::merge(&lists.map(String::from)), "a/A\n@lambda-proxy a/A run\nb/B\n");
    }
}
