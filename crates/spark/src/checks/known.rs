//! The settings that a Spark knows, read from the code of the classes that declare them.
//!
//! A declaration is a chain of calls, such as `ConfigBuilder(KEY).doc(TEXT).intConf.createOptional`.
//! Following its strings from call to call is enough to read it.

use std::collections::{BTreeMap, HashMap};

use jvm::class::{Body, Member, Step};
use serde::{Deserialize, Serialize};

/// The start of each jar's name, and its classes to read, under `org/apache/spark/`. A class comes
/// after those whose constants it uses. A folder stands for the Scala objects in it.
pub const SOURCES: &[(&str, &[&str])] = &[
    (
        "spark-core_",
        &[
            "internal/config/package$",
            "internal/config/",
            "SparkConf$",
            "SparkConf",
            "SparkContext",
            "util/Utils$",
        ],
    ),
    ("spark-network-common_", &["network/util/TransportConf"]),
    ("spark-sql-api_", &["sql/internal/SqlApiConfHelper$"]),
    ("spark-catalyst_", &["sql/internal/StaticSQLConf$", "sql/internal/SQLConf$"]),
    ("spark-hive_", &["sql/hive/HiveUtils$"]),
    ("spark-streaming_", &["streaming/StreamingConf$"]),
    ("spark-connect_", &["sql/connect/config/Connect$"]),
    ("spark-kubernetes_", &["deploy/k8s/Config$"]),
    ("spark-yarn_", &["deploy/yarn/config/package$", "deploy/yarn/config$"]),
    ("spark-mesos_", &["deploy/mesos/config/package$"]),
];

/// Stands for a part of a string that is worked out at run time.
const UNKNOWN: &str = "\u{fffd}";
const STRING: &str = "Ljava/lang/String;";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Text,
    Boolean,
    Int,
    Long,
    Double,
    Size,
    Time,
    OneOf(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retired {
    Renamed {
        to: String,
    },
    Deprecated {
        since: String,
        advice: Option<String>,
    },
    /// Spark refuses any value but `default`.
    Removed {
        since: String,
        default: String,
        advice: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    pub kinds: Kinds,
    pub retired: BTreeMap<String, Retired>,
}

/// The kind of each key. A key that ends in a dot is the start of a family of keys.
///
/// Nearly every submit loads these thousands to look up a few, so the keys share one string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kinds {
    text: String,
    /// Where each key starts and ends, in the order of the keys.
    entries: Vec<(usize, usize, Kind)>,
}

impl Kinds {
    fn new(kinds: BTreeMap<String, Kind>) -> Self {
        let mut text = String::new();
        let add = |(key, kind): (String, Kind)| {
            text.push_str(&key);
            (text.len() - key.len(), text.len(), kind)
        };
        Self { entries: kinds.into_iter().map(add).collect(), text }
    }

    pub fn get(&self, key: &str) -> Option<&Kind> {
        let at = self.entries.binary_search_by_key(&key, |entry| self.key(entry)).ok()?;
        Some(&self.entries[at].2)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| self.key(entry))
    }

    fn key(&self, (start, end, _): &(usize, usize, Kind)) -> &str {
        self.text.get(*start..*end).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Reader {
    kinds: BTreeMap<String, Kind>,
    retired: BTreeMap<String, Retired>,
    /// By class and field: a constant's text, or a declared setting's key.
    fields: HashMap<(String, String), String>,
    /// The strings that the code has made and not yet used.
    strings: Vec<String>,
    /// How many strings there were when each open `StringBuilder` was made.
    builders: Vec<usize>,
    /// The setting being declared, under each of its keys.
    keys: Vec<String>,
    kind: Kind,
    /// The key of the setting that the code last fetched.
    fetched: Option<String>,
    /// The left side of the last `KEY -> VALUE`.
    paired: String,
}

impl Reader {
    pub fn read(&mut self, class: &Body) {
        for key in class.literals().filter(|text| is_key(text)) {
            self.kinds.entry(key.to_owned()).or_default();
        }
        for method in class.methods.iter().filter(|method| method.name.ends_with("init>")) {
            class.steps(method).for_each(|step| self.step(step));
        }
    }

    pub fn finish(mut self) -> Known {
        // Spark 3.5 reads this one without declaring it.
        self.kinds.insert("spark.default.parallelism".into(), Kind::Int);
        Known { kinds: Kinds::new(self.kinds), retired: self.retired }
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Literal(text) => self.strings.push(text.to_owned()),
            Step::New("java/lang/StringBuilder") => self.builders.push(self.strings.len()),
            Step::New(_) => {}
            Step::Get(field) => self.fetch(field),
            Step::Put(field) => self.store(field),
            Step::Call(call) if call.class == "java/lang/StringBuilder" => self.build(call),
            Step::Call(call) => self.call(call),
            Step::Join { recipe, descriptor } => {
                let count = arguments(descriptor).matches(STRING).count();
                let values = self.take(count);
                let is_whole = recipe.matches('\u{1}').count() == values.len();
                let ends = values.iter().map(String::as_str).chain([""]);
                let parts = recipe.split('\u{1}').zip(ends).flat_map(|(text, end)| [text, end]);
                self.strings.push(if is_whole { parts.collect() } else { UNKNOWN.into() });
            }
        }
    }

    fn fetch(&mut self, field: Member) {
        let held = || self.fields.get(&(field.class.into(), field.name.into())).cloned();
        if field.descriptor.ends_with(STRING) {
            self.strings.push(held().unwrap_or(UNKNOWN.into()));
        } else if field.descriptor.ends_with("ConfigEntry;") {
            self.fetched = held();
        }
    }

    fn store(&mut self, field: Member) {
        let held = match field.descriptor {
            STRING => self.strings.pop(),
            _ => self.keys.first().cloned(),
        };
        self.fields.extend(held.map(|text| ((field.class.into(), field.name.into()), text)));
        let kind = std::mem::take(&mut self.kind);
        let keys = self.keys.drain(..).filter(|key| is_key(key));
        self.kinds.extend(keys.map(|key| (key, kind.clone())));
        self.strings.clear();
    }

    fn build(&mut self, call: Member) {
        match call.name {
            "append" if arguments(call.descriptor) != STRING => self.strings.push(UNKNOWN.into()),
            "toString" => {
                let start = self.builders.pop().unwrap_or_default();
                let text = self.take(self.strings.len().saturating_sub(start)).concat();
                self.strings.push(text);
            }
            _ => {}
        }
    }

    fn call(&mut self, call: Member) {
        let class = call.class.rsplit(['/', '$']).next().unwrap_or_default();
        let mut given = self.take(arguments(call.descriptor).matches(STRING).count());
        match (class, call.name) {
            ("ConfigBuilder", "<init>") | (_, "buildConf" | "buildStaticConf") => {
                (self.keys, self.kind) = (given, Kind::Text);
            }
            ("ConfigBuilder", "withAlternative") => self.keys.append(&mut given),
            ("ConfigBuilder", "fallbackConf") => {
                let kind = self.fetched.as_ref().and_then(|key| self.kinds.get(key));
                self.kind = kind.cloned().unwrap_or_default();
            }
            ("ConfigBuilder", name) if name.ends_with("Conf") => {
                self.kind = kind(name);
                self.strings.clear();
            }
            ("TypedConfigBuilder", "toSequence") => self.kind = Kind::Text,
            ("TypedConfigBuilder", "checkValues") => {
                let choices = std::mem::take(&mut self.strings);
                let are_known = choices.len() > 1 && !choices.concat().contains(UNKNOWN);
                if are_known && self.kind == Kind::Text {
                    self.kind = Kind::OneOf(choices);
                }
            }
            ("DeprecatedConfig" | "RemovedConfig" | "AlternateConfig", "<init>" | "apply") => {
                self.retire(class, &given);
            }
            (_, "key") => self.strings.push(self.fetched.take().unwrap_or(UNKNOWN.into())),
            (_, "ArrowAssoc") => self.paired = self.strings.pop().unwrap_or_default(),
            // Scala reads a field through a method of the same name.
            _ => self.fetch(call),
        }
    }

    fn retire(&mut self, class: &str, given: &[String]) {
        let advice = |text: &String| Some(text.clone()).filter(|text| !text.contains(UNKNOWN));
        let retired = match (class, given) {
            ("AlternateConfig", [_, _]) if is_key(&self.paired) => {
                Retired::Renamed { to: self.paired.clone() }
            }
            ("DeprecatedConfig", [_, since, text]) => {
                Retired::Deprecated { since: since.clone(), advice: advice(text) }
            }
            ("RemovedConfig", [_, since, default, text]) => Retired::Removed {
                since: since.clone(),
                default: default.clone(),
                advice: advice(text),
            },
            _ => return,
        };
        if is_key(&given[0]) {
            self.retired.insert(given[0].clone(), retired);
        }
    }

    fn take(&mut self, count: usize) -> Vec<String> {
        self.strings.split_off(self.strings.len().saturating_sub(count))
    }
}

fn arguments(descriptor: &str) -> &str {
    descriptor.split(['(', ')']).nth(1).unwrap_or_default()
}

fn kind(builder: &str) -> Kind {
    match builder {
        "booleanConf" => Kind::Boolean,
        "intConf" => Kind::Int,
        "longConf" => Kind::Long,
        "doubleConf" => Kind::Double,
        "bytesConf" => Kind::Size,
        "timeConf" => Kind::Time,
        _ => Kind::Text,
    }
}

fn is_key(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    text.strip_prefix("spark.").is_some_and(|rest| !rest.is_empty() && rest.bytes().all(is_plain))
}
