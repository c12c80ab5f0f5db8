//! The files of a new project.

use spark::{Installation, Release};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Template {
    /// sbt, with sbt-assembly
    Scala,
    /// Maven
    Java,
    /// pyproject.toml
    Python,
}

/// What a project must match.
pub struct Platform {
    pub spark: String,
    pub scala: String,
    pub release: &'static Release,
    /// The launcher's options without which Spark does not run on a modular JVM.
    pub jvm_options: Vec<String>,
}

/// Names that a package cannot have in Java, Scala or Python, or that would hide one in use.
const RESERVED: &str = "abstract and as assert async await boolean break byte case catch char \
    class code const continue def default del do double elif else email enum except export \
    extends false final finally float for from given global goto http if implements implicit \
    import in instanceof int interface io is java javax json lambda lazy logging long macro match \
    math native new nonlocal not null numpy object or org os override package pandas pass platform \
    private protected public py4j pyspark pytest queue raise random return scala sealed select \
    short site socket spark static strictfp string super switch synchronized sys test tests then \
    this throw throws time trait transient true try type types val var void volatile while with \
    yield";

macro_rules! files {
    ($folder:literal: $($source:literal => $path:literal,)*) => {
        &[$(($path, include_str!(concat!("templates/", $folder, "/", $source, ".in")))),*]
    };
}

impl Template {
    fn sources(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Scala => files! { "scala":
                "build.sbt" => "build.sbt",
                "build.properties" => "project/build.properties",
                "plugins.sbt" => "project/plugins.sbt",
                "WordCount.scala" => "src/main/scala/{{package}}/WordCount.scala",
                "WordCountSuite.scala" => "src/test/scala/{{package}}/WordCountSuite.scala",
                "gitignore" => ".gitignore",
            },
            Self::Java => files! { "java":
                "pom.xml" => "pom.xml",
                "WordCount.java" => "src/main/java/{{package}}/WordCount.java",
                "WordCountTest.java" => "src/test/java/{{package}}/WordCountTest.java",
                "gitignore" => ".gitignore",
            },
            Self::Python => files! { "python":
                "pyproject.toml" => "pyproject.toml",
                "init.py" => "src/{{package}}/__init__.py",
                "main.py" => "src/{{package}}/__main__.py",
                "words.py" => "src/{{package}}/words.py",
                "test_words.py" => "tests/test_words.py",
                "gitignore" => ".gitignore",
            },
        }
    }

    /// Each file's relative path and text, for a project in a folder of this name.
    pub fn files(self, folder: &str, platform: &Platform) -> Vec<(String, String)> {
        let (name, options) = (name(folder), || platform.jvm_options.iter());
        let lines = |lines: Vec<String>, end| lines.join(end);
        let values = [
            ("package", name.replace('-', "_")),
            ("name", name),
            ("spark", platform.spark.clone()),
            ("pyspark", platform.spark.replace("-preview", ".dev")),
            ("scala", platform.scala.clone()),
            ("scala_binary", platform.scala.split('.').take(2).collect::<Vec<_>>().join(".")),
            ("java", platform.java().to_string()),
            ("python", platform.release.oldest_python.to_owned()),
            ("sbt_options", lines(options().map(|at| format!("  {at:?}")).collect(), ",\n")),
            ("maven_options", lines(options().map(|at| format!("{:12}{at}", "")).collect(), "\n")),
        ];
        let fill = |text: &str| {
            let put = |text: String, (key, value): &(_, String)| {
                text.replace(&format!("{{{{{key}}}}}"), value)
            };
            values.iter().fold(text.to_owned(), put)
        };
        self.sources().iter().map(|(path, text)| (fill(path), fill(text))).collect()
    }

    pub fn test_command(self) -> &'static str {
        match self {
            Self::Scala => "sbt test",
            Self::Java => "mvn test",
            Self::Python => "uv run pytest",
        }
    }
}

impl Platform {
    pub fn of(spark: &Installation, mut jvm_options: Vec<String>) -> Self {
        let needed =
            ["IgnoreUnrecognized", "--add-opens", "tryReflection", "useDirectMethodHandle"];
        jvm_options.retain(|option| needed.iter().any(|part| option.contains(part)));
        let scala = spark.version_of("scala-library").map(String::from);
        let scala = scala.unwrap_or_else(|| format!("{}.18", spark.scala));
        Self { spark: spark.version.published(), scala, release: spark.release, jvm_options }
    }

    /// The oldest that this Spark supports, so that the jar runs on any of its clusters.
    pub fn java(&self) -> u32 {
        self.release.supported_java.iter().copied().min().unwrap_or_default()
    }
}

/// Lower-case words and hyphens that make a project's name and, with underscores, its package.
fn name(folder: &str) -> String {
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|at| !at.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_lowercase();
    match name.chars().next() {
        None => "job".to_owned(),
        Some('0'..='9') => format!("job-{name}"),
        Some(_) if RESERVED.split(' ').any(|word| word == name) => format!("{name}-job"),
        Some(_) => name,
    }
}

#[cfg(test)]
mod tests {
    use super::name;

    #[test]
    fn any_folder_gives_a_name_that_is_a_valid_package() {
        for (folder, expected) in [
            ("My Job", "my-job"),
            ("2024_sales", "job-2024-sales"),
            ("import", "import-job"),
            ("PySpark", "pyspark-job"),
            ("数据", "job"),
            ("a\"; b${c}<", "a-b-c"),
        ] {
            assert_eq!(name(folder), expected);
        }
    }
}
