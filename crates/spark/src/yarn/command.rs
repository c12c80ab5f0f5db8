//! The application master's command line (`createContainerLaunchContext`).
//!
//! A NodeManager joins the words, fills in its own placeholders, and runs `bash -c "WORDS"` from a
//! script. So two shells read them: the first inside double quotes, the second as a command.

use regex_lite::Captures;

use super::shipments::link_name;
use super::{CACHE_FILE, CONF_LINK, Container, Facts, PROPERTIES_FILE, on_cluster, prefers_ipv6};
use crate::{Conf, Job, Language, Problem, Redactor, Result, pattern};

#[derive(Clone)]
pub(super) struct Command {
    before: Vec<String>,
    /// The user's, unquoted, since they may hold `{{APP_ID}}`.
    java_options: Vec<String>,
    master: Vec<String>,
    /// The application's, unquoted.
    arguments: Vec<String>,
}

impl Command {
    pub(super) fn new(job: &Job, conf: &Conf, facts: &Facts, driver: &Container) -> Result<Self> {
        let mut before = Vec::from_iter(conf.get("spark.driver.extraLibraryPath").map(|path| {
            on_cluster(
                conf,
                &format!(
                    r#"LD_LIBRARY_PATH=\"{}:$LD_LIBRARY_PATH\""#,
                    path.replace('"', r#"\\\""#)
                ),
            )
        }));
        before.extend(["{{JAVA_HOME}}/bin/java".into(), "-server".into()]);
        if job.release.limits_processor_count
            && conf.boolean("spark.driver.limitActiveProcessorCount.enabled", false)?
        {
            before.push(format!("-XX:ActiveProcessorCount={}", driver.cores));
        }
        before.extend([
            format!("-Djava.net.preferIPv6Addresses={}", prefers_ipv6(facts.env)),
            facts.module_options.join(" "),
            format!("-Xmx{}m", driver.heap_mib()),
            "-Djava.io.tmpdir={{PWD}}/tmp".into(),
        ]);
        let mut master = vec![
            "-Dspark.yarn.app.container.log.dir=<LOG_DIR>".to_owned(),
            "org.apache.spark.deploy.yarn.ApplicationMaster".into(),
        ];
        master.extend(application(job)?);
        let script = job.application.file().filter(|_| job.application.language == Language::R);
        let arguments = script.map(link_name).into_iter().chain(job.application.arguments.clone());
        let java_options = Job { conf: conf.clone(), ..job.clone() }.driver_java_options()?;
        Ok(Self { before, java_options, master, arguments: arguments.collect() })
    }

    pub(super) fn redacted(&self, redactor: &Redactor) -> Self {
        let (java_options, arguments) =
            (redactor.words(&self.java_options), redactor.words(&self.arguments));
        Self { java_options, arguments, ..self.clone() }
    }

    pub(super) fn words(&self, app_id: &str) -> Vec<String> {
        let options = self
            .java_options
            .iter()
            .map(|option| with_placeholders(&option.replace("{{APP_ID}}", app_id)));
        let mut words = self.before.clone();
        words.extend(options.chain(self.master.clone()));
        words.extend(
            self.arguments.iter().flat_map(|argument| ["--arg".into(), verbatim(argument)]),
        );
        for (flag, file) in
            [("--properties-file", PROPERTIES_FILE), ("--dist-cache-conf", CACHE_FILE)]
        {
            words.extend([flag.to_owned(), format!("{{{{PWD}}}}/{CONF_LINK}/{file}")]);
        }
        words.extend(["1>", "<LOG_DIR>/stdout", "2>", "<LOG_DIR>/stderr"].map(String::from));
        words
    }
}

fn application(job: &Job) -> Result<Vec<String>> {
    let application = &job.application;
    let no_class = || Problem::new("the job has no main class").hint("name it with --class");
    let (class, flag, file) = match (application.language, application.file()) {
        (Language::Python, file) => {
            ("org.apache.spark.deploy.PythonRunner", "--primary-py-file", file.map(link_name))
        }
        (Language::R, file) => {
            ("org.apache.spark.deploy.RRunner", "--primary-r-file", file.map(link_name))
        }
        (Language::Jvm, jar) => {
            // The command shows in YARN's logs, and the driver never opens this address.
            let jar = jar.map(|jar| Redactor::urls(&jar.to_string()).into_owned());
            (application.main_class.as_deref().ok_or_else(no_class)?, "--jar", jar)
        }
    };
    let mut words = vec!["--class".to_owned(), verbatim(class)];
    if let Some(file) = &file {
        let is_plain = file.chars().all(|c| c.is_alphanumeric() || "/:._-+%@=,#".contains(c));
        words.extend([flag.to_owned(), if is_plain { file.clone() } else { verbatim(file) }]);
    }
    Ok(words)
}

/// As `verbatim`, but whole placeholders such as `{{NAME}}` and `<LOG_DIR>` are put together again.
/// Spark documents them for Java options.
fn with_placeholders(word: &str) -> String {
    let broken = pattern(r"\{''\{\w+\}''\}|<''[A-Z_]+>");
    broken.replace_all(&verbatim(word), |found: &Captures| found[0].replace("''", "")).into_owned()
}

/// Quoting that nothing gets through. An empty pair of quotes breaks up each placeholder.
fn verbatim(word: &str) -> String {
    let escape = |text: String, special: char| text.replace(special, &format!(r"\{special}"));
    let escaped = ['\\', '`', '$', '"'].into_iter().fold(word.to_owned(), escape);
    let mut quoted = format!("'{}'", escaped.replace('\'', r"'\''"));
    for placeholder in ["{{", "}}", "<LOG_DIR>", "<CPS>", "<ADD_OPENS>"] {
        while let Some(at) = quoted.find(placeholder) {
            quoted.insert_str(at + 1, "''");
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::{verbatim, with_placeholders};

    /// What a program is given when a NodeManager runs it with these words.
    fn received(quoted: impl Iterator<Item = String>) -> Vec<String> {
        let line = Vec::from_iter(quoted)
            .join(" ")
            .replace("<LOG_DIR>", "/logs")
            .replace("<CPS>", ":")
            .replace("{{", "$")
            .replace("}}", "");
        let script = format!(r#"ON_NODE=here; exec bash -c "printf '%s\0' {line}""#);
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        str::from_utf8(&output.stdout).unwrap().split_terminator('\0').map(String::from).collect()
    }

    #[test]
    fn in_java_options_only_whole_placeholders_are_filled_in() {
        let typed = [r"-Da=`echo x` \$(echo x) \\ \", r#"-Db={"a":{"b":''}} {{(echo x)}}"#];
        assert_eq!(received(typed.into_iter().map(with_placeholders)), typed);
        let filled = with_placeholders("-Dc={{{ON_NODE}}}:<LOG_DIR>/gc");
        assert_eq!(received([filled].into_iter()), ["-Dc={here}:/logs/gc"]);
    }

    #[test]
    fn any_word_survives_the_node_managers_two_shells() {
        let pieces = [
            "'",
            "\"",
            "\\",
            "`",
            "$",
            "HOME",
            "{",
            "}",
            "{{",
            "}}",
            "<LOG_DIR>",
            "<CPS>",
            " ",
            "\n",
            "!",
            "*",
            ";",
            "(",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let words: Vec<String> = (0..500)
            .map(|count| (0..count % 9).flat_map(|_| random.choice(pieces)).collect())
            .collect();
        assert_eq!(received(words.iter().map(|word| verbatim(word))), words);
    }
}
