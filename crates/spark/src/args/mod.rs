//! Stock's command line, as typed (`SparkSubmitOptionParser`, `SparkSubmitCommandBuilder`).

mod flags;

pub use flags::{FLAGS, Flag, Spec, help};

use crate::{Origin, Problem, Redactor, Release, Result, Setting};

pub const SCALA_SHELL_CLASS: &str = "org.apache.spark.repl.Main";
pub const CONNECT_SHELL_CLASS: &str = "org.apache.spark.sql.application.ConnectRepl";
pub const SQL_SHELL_CLASS: &str = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver";
pub const THRIFT_SERVER_CLASS: &str = "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2";
pub const CONNECT_SERVER_CLASS: &str = "org.apache.spark.sql.connect.service.SparkConnectServer";
pub const INTERNAL: &str = "spark-internal";

/// Spark's own programs need no jar, and take their arguments anywhere among the flags.
const BUILT_IN: &[(&str, &str)] = &[
    (SCALA_SHELL_CLASS, "spark-shell"),
    (CONNECT_SHELL_CLASS, "connect-shell"),
    (SQL_SHELL_CLASS, INTERNAL),
    (THRIFT_SERVER_CLASS, INTERNAL),
    (CONNECT_SERVER_CLASS, INTERNAL),
];
const EXAMPLES_PACKAGE: &str = "org.apache.spark.examples.";

/// A first word that changes what the rest means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    PythonShell,
    RShell,
    Example,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Submit,
    Help,
    Version,
    Status(String),
    Kill(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    pub lead: Option<Lead>,
    /// In the order given. A switch has an empty value.
    pub options: Vec<(Flag, String)>,
    pub resource: Option<String>,
    pub application_arguments: Vec<String>,
    /// The options that ferro added, with what they come from.
    pub derived: Vec<(Flag, String, &'static str)>,
}

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Self> {
        // Stock's script deletes them, so a job script saved on Windows works.
        let mut words = words.iter().map(|word| word.replace('\r', "")).peekable();
        let (lead, resource) = match words.peek().map(String::as_str) {
            Some("pyspark-shell-main") => (Some(Lead::PythonShell), Some("pyspark-shell")),
            Some("sparkr-shell-main") => (Some(Lead::RShell), Some("sparkr-shell")),
            Some("run-example") => (Some(Lead::Example), None),
            _ => (None, None),
        };
        words.next_if(|_| lead.is_some());
        let mut parsed = Self { lead, resource: resource.map(String::from), ..Self::default() };
        while let Some(word) = words.next() {
            if let Some((flag, value)) = option(&word, &mut words)? {
                parsed.add(flag, value);
            } else if parsed.resource.is_some() {
                parsed.application_arguments.push(word);
            } else if word.starts_with('-') {
                return Err(unknown_option(&word));
            } else if lead == Some(Lead::Example) {
                let name = word.trim_start_matches(EXAMPLES_PACKAGE);
                parsed.set(Flag::Class, format!("{EXAMPLES_PACKAGE}{name}"));
                break;
            } else {
                parsed.resource = Some(word);
                break;
            }
        }
        parsed.application_arguments.extend(words);
        Ok(parsed)
    }

    fn add(&mut self, flag: Flag, value: String) {
        let built_in = BUILT_IN.iter().find(|(class, _)| flag == Flag::Class && value == *class);
        if let Some((_, resource)) = built_in {
            self.resource = Some((*resource).to_owned());
        }
        self.options.push((flag, value));
    }

    /// A repeated flag replaces the earlier one.
    pub fn get(&self, flag: Flag) -> Option<&str> {
        self.all(flag).last()
    }

    pub fn all(&self, flag: Flag) -> impl Iterator<Item = &str> {
        self.options
            .iter()
            .filter(move |(given, _)| *given == flag)
            .map(|(_, value)| value.as_str())
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.get(flag).is_some()
    }

    /// The flag's last value, with the earlier ones as overridden.
    pub fn setting(&self, flag: Flag) -> Option<Setting> {
        let mut values: Vec<_> =
            self.all(flag).map(|value| (value.into(), self.origin(flag, value))).collect();
        let (value, origin) = values.pop()?;
        Some(Setting { overrode: values, ..Setting::new(flag.key(), value, origin) })
    }

    /// Adds an option that the user did not type, and that overrides theirs.
    pub fn derive(&mut self, flag: Flag, value: &str, origin: &'static str) {
        self.options.push((flag, value.to_owned()));
        self.derived.push((flag, value.to_owned(), origin));
    }

    pub fn origin(&self, flag: Flag, value: &str) -> Origin {
        let derived = self.derived.iter().find(|at| at.0 == flag && at.1 == value);
        derived.map_or(Origin::Flag(flag.name()), |at| Origin::Derived(at.2))
    }

    pub fn set(&mut self, flag: Flag, value: impl Into<String>) {
        self.remove(flag);
        self.options.push((flag, value.into()));
    }

    pub fn remove(&mut self, flag: Flag) {
        self.options.retain(|(given, _)| *given != flag);
    }

    pub fn action(&self) -> Result<Action> {
        Ok(match (self.get(Flag::Status), self.get(Flag::Kill)) {
            _ if self.has(Flag::Help) || self.has(Flag::UsageError) => Action::Help,
            _ if self.has(Flag::Version) => Action::Version,
            (Some(_), Some(_)) => {
                return Err(Problem::new("--status and --kill cannot be used together")
                    .hint("run one, then the other"));
            }
            (Some(id), None) => Action::Status(id.to_owned()),
            (None, Some(id)) => Action::Kill(id.to_owned()),
            (None, None) => Action::Submit,
        })
    }

    /// Refuses the flags that this release's own `spark-submit` would not know.
    pub fn check_release(&self, release: &Release) -> Result<()> {
        match release.missing_flags.iter().find(|flag| self.has(**flag)) {
            Some(flag) => {
                Err(Problem::new(format!("Spark {} has no {}", release.line, flag.name()))
                    .hint("remove the option, or use a newer Spark"))
            }
            None => Ok(()),
        }
    }

    /// The command line for Spark's `SparkSubmit` class.
    pub fn to_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for (flag, value) in &self.options {
            match flag.spec() {
                Spec { key: Some(key), .. } if flag.is_conf() => {
                    words.extend([Flag::Conf.name().to_owned(), format!("{key}={value}")]);
                }
                Spec { name, value: Some(_), .. } => {
                    words.extend([name.to_string(), value.clone()])
                }
                Spec { name, .. } => words.push(name.to_string()),
            }
        }
        words.extend(self.resource.iter().chain(&self.application_arguments).cloned());
        words
    }
}

/// Reads `--flag value`, `--flag=value` or a switch. A value may itself look like a flag.
fn option(word: &str, rest: &mut impl Iterator<Item = String>) -> Result<Option<(Flag, String)>> {
    let (name, attached) = match word.split_once('=') {
        Some((name, value)) if name.starts_with("--") => (name, Some(value.to_owned())),
        _ => (word, None),
    };
    let Some(flag) = Flag::find(name) else { return Ok(None) };
    let Some(placeholder) = flag.spec().value else { return Ok(Some((flag, String::new()))) };
    let missing =
        || Problem::new(format!("{name} has no value")).hint(format!("write {name} {placeholder}"));
    let value = match attached {
        Some(value) if value.is_empty() => return Err(missing()),
        attached => attached.or_else(|| rest.next()).ok_or_else(missing)?,
    };
    if flag == Flag::Conf && !value.contains('=') {
        // What follows a space or a colon was meant as the value, and may be a secret.
        let key = value.split([' ', ':']).next().unwrap_or_default();
        return Err(Problem::new(format!("--conf {key} has no `=`"))
            .hint(format!("write --conf {key}=VALUE, with no space around the `=`")));
    }
    Ok(Some((flag, value)))
}

fn unknown_option(word: &str) -> Problem {
    let name = Redactor::urls(word.split(['=', ' ']).next().unwrap_or(word));
    let typed = format!("--{}", name.trim_start_matches('-').to_lowercase());
    let likeness = |spec: &Spec| strsim::normalized_damerau_levenshtein(spec.name, &typed);
    let closest = FLAGS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match closest.filter(|spec| likeness(spec) > 0.7) {
        _ if Flag::find(&name).is_some() => format!("give {name} and its value as two words"),
        _ if typed.starts_with("--spark.") => format!("write --conf {}=VALUE", &typed[2..]),
        Some(spec) => format!("did you mean {}?", spec.name),
        None => "the job's own options go after its file; --help lists Spark's".to_owned(),
    };
    Problem::new(format!("unrecognized option {name}")).hint(hint)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn parse(line: &str) -> Result<Arguments> {
        Arguments::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn everything_after_the_resource_is_the_applications() {
        let parsed = parse("--name --help -c a=b --class=A\r app.jar --master x").unwrap();
        assert_eq!(parsed.action(), Ok(Action::Submit));
        assert_eq!((parsed.get(Flag::Name), parsed.get(Flag::Class)), (Some("--help"), Some("A")));
        assert_eq!(parsed.application_arguments, ["--master", "x"]);
    }

    #[test]
    fn sparks_own_programs_take_arguments_among_the_flags() {
        let parsed = parse(&format!("--class {SQL_SHELL_CLASS} -e q --master local -S")).unwrap();
        assert_eq!(parsed.resource.as_deref(), Some(INTERNAL));
        assert_eq!(parsed.get(Flag::Master), Some("local"));
        assert_eq!(parsed.application_arguments, ["-e", "q", "-S"]);
    }

    #[test]
    fn a_mistyped_flag_gets_a_suggestion() {
        for typed in ["--executor-memroy", "-executor-memory", "--Executor_Memory=2g"] {
            let hint = parse(typed).unwrap_err().hint.unwrap();
            assert_eq!(hint, "did you mean --executor-memory?");
        }
    }

    #[test]
    fn written_words_parse_to_the_same_words() {
        let mut random = fastrand::Rng::with_seed(4);
        let others =
            ["a=b", "app.jar", "", "-", "--", "--conf=a=", "--name=", "é", SQL_SHELL_CLASS];
        let vocabulary: Vec<_> = FLAGS.iter().map(|spec| spec.name).chain(others).collect();
        let mut accepted = 0;
        for _ in 0..5000 {
            let words = (0..random.usize(..8)).flat_map(|_| random.choice(&vocabulary));
            let words: Vec<_> = words.map(|word| word.to_string()).collect();
            let Ok(parsed) = Arguments::parse(&words) else { continue };
            if parsed.resource.as_deref() != Some(INTERNAL) {
                let written = parsed.to_words();
                assert_eq!(Arguments::parse(&written).unwrap().to_words(), written);
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}
