//! What is missing, and the package that brings it to the job's Spark.

use super::advice::Clue;
use crate::Release;

struct Package {
    /// `{scala}`, `{spark}`, `{line}` and `{hadoop}` stand for the job's versions.
    coordinate: &'static str,
    /// Its data sources and URL schemes, and the starts of its class names.
    provides: &'static [&'static str],
}

const PACKAGES: &[Package] = &[
    Package {
        coordinate: "org.apache.spark:spark-sql-kafka-0-10_{scala}:{spark}",
        provides: &[
            "kafka",
            "org.apache.kafka.",
            "org.apache.spark.sql.kafka010.",
            "org.apache.spark.kafka010.",
        ],
    },
    Package {
        coordinate: "org.apache.spark:spark-avro_{scala}:{spark}",
        provides: &["avro", "com.databricks.spark.avro", "org.apache.spark.sql.avro."],
    },
    Package {
        coordinate: "org.apache.spark:spark-protobuf_{scala}:{spark}",
        provides: &["org.apache.spark.sql.protobuf."],
    },
    Package {
        coordinate: "org.apache.spark:spark-hadoop-cloud_{scala}:{spark}",
        provides: &["org.apache.spark.internal.io.cloud."],
    },
    Package {
        coordinate: "org.apache.hadoop:hadoop-aws:{hadoop}",
        provides: &[
            "s3",
            "s3a",
            "s3n",
            "org.apache.hadoop.fs.s3a.",
            "com.amazonaws.",
            "software.amazon.awssdk.",
        ],
    },
    Package {
        coordinate: "org.apache.hadoop:hadoop-azure:{hadoop}",
        provides: &[
            "abfs",
            "abfss",
            "wasb",
            "wasbs",
            "org.apache.hadoop.fs.azure.",
            "org.apache.hadoop.fs.azurebfs.",
        ],
    },
    Package {
        coordinate: "org.apache.hadoop:hadoop-aliyun:{hadoop}",
        provides: &["oss", "org.apache.hadoop.fs.aliyun."],
    },
    Package {
        coordinate: "org.apache.hadoop:hadoop-gcp:{hadoop}",
        provides: &["org.apache.hadoop.fs.gs."],
    },
    Package {
        coordinate: "com.google.cloud.bigdataoss:gcs-connector:VERSION:shaded",
        provides: &["gs", "com.google.cloud.hadoop."],
    },
    Package {
        coordinate: "io.delta:delta-spark_{scala}:VERSION",
        provides: &["delta", "io.delta.", "org.apache.spark.sql.delta."],
    },
    Package {
        coordinate: "org.apache.iceberg:iceberg-spark-runtime-{line}_{scala}:VERSION",
        provides: &["iceberg", "org.apache.iceberg."],
    },
    Package {
        coordinate: "org.apache.hudi:hudi-spark{line}-bundle_{scala}:VERSION",
        provides: &["hudi", "org.apache.hudi", "org.apache.hudi."],
    },
    Package { coordinate: "org.postgresql:postgresql:VERSION", provides: &["org.postgresql."] },
    Package { coordinate: "com.mysql:mysql-connector-j:VERSION", provides: &["com.mysql."] },
];

/// Puts in the versions of the Spark that the log names, or else of the installed one.
fn fill(clue: &Clue, text: &str) -> String {
    let logged = clue.facts.version.as_ref();
    let installed = clue.case.spark.filter(|spark| logged.is_none_or(|it| *it == spark.version));
    let version = logged.or(installed.map(|spark| &spark.version));
    let build = version.map(Release::of).filter(|release| release.native);
    let scala = installed.map(|spark| &*spark.scala).or(build.map(|build| build.package_scala));
    let hadoop = installed.and_then(|spark| spark.version_of("hadoop-client-api"));
    let spark = version.map(ToString::to_string);
    // A vendor's suffix is in no public repository.
    let numbers = |count| {
        let parts = spark.as_ref().map(|it| Vec::from_iter(it.split(['.', '-']).take(count)));
        parts.map_or("SPARK_VERSION".into(), |parts| parts.join("."))
    };
    text.replace("{scala}", scala.unwrap_or("SCALA_VERSION"))
        .replace("{hadoop}", hadoop.or(build.map(|it| it.hadoop)).unwrap_or("HADOOP_VERSION"))
        .replace("{spark}", &numbers(3))
        .replace("{line}", &numbers(2))
}

fn add(clue: &Clue, name: &str) -> Option<String> {
    let fits =
        |it: &&str| name.eq_ignore_ascii_case(it) || (it.ends_with('.') && name.starts_with(it));
    let coordinate = PACKAGES.iter().find(|package| package.provides.iter().any(fits))?.coordinate;
    let choose =
        if coordinate.contains("VERSION") { ", in a version for Spark {line}" } else { "" };
    Some(fill(clue, &format!("add --packages {coordinate}{choose}")))
}

fn class_name(clue: &Clue) -> Option<String> {
    let name = clue.find(
        r"(?:FoundException:|FoundError:|load class|main class) (?:Class )?([\w/$]+(?:\.[\w$]+)*)",
    );
    name.map(|name| name.replace('/', "."))
}

pub fn class(clue: &Clue) -> (String, String) {
    let name = class_name(clue).unwrap_or_default();
    let otherwise = match clue.text.contains(" load ") {
        true => "check --class, package included",
        false => "build it into the job's jar, or add its jar with --jars or --packages",
    };
    (format!("{{who}} cannot find the class {name}"), add(clue, &name).unwrap_or(otherwise.into()))
}

pub fn data_source(clue: &Clue) -> (String, String) {
    let name = clue.find(r"data source: ([\w-]+(?:\.[\w-]+)*)").unwrap_or_default();
    let otherwise = "check its spelling, or add its connector with --packages";
    (format!("Spark has no data source named {name}"), add(clue, name).unwrap_or(otherwise.into()))
}

pub fn file_system(clue: &Clue) -> (String, String) {
    let scheme = clue.find(r#"for scheme:? \\?"?(\w+)"#);
    let name = scheme.map(String::from).or_else(|| class_name(clue)).unwrap_or_default();
    let fix =
        add(clue, &name).unwrap_or("check the URL, or add its connector with --packages".into());
    let rename =
        if matches!(scheme, Some("s3" | "s3n")) { "write the URL as s3a://, and " } else { "" };
    (format!("the file system {name} is not on the class path"), format!("{rename}{fix}"))
}

pub fn scala_version(clue: &Clue) -> (String, String) {
    (
        "the job or one of its libraries was built for another Scala than Spark's".into(),
        fill(clue, "build with Scala {scala}, and use only libraries whose names end in _{scala}"),
    )
}

pub fn python_module(clue: &Clue) -> (String, String) {
    let name = clue.find(r"No module named '?([\w.]+)").unwrap_or_default();
    (
        format!("the Python of {{who}} has no module {name}"),
        "send your own code with --py-files; install a library on every node or in the image, or \
         send an environment that has it with --archives"
            .into(),
    )
}
