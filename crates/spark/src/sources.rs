//! Properties files and `--conf`, layered in stock's order (`SparkSubmitArguments`).

use std::sync::Arc;

use jvm::properties::{self, Property};

use crate::args::{Arguments, Flag};
use crate::{Conf, Origin, Problem, Result};

#[derive(Clone, Debug)]
pub struct PropertiesFile {
    pub path: Arc<str>,
    pub properties: Vec<Property>,
    /// Whether the JVM would misread the file: it takes a byte-order mark for a part of a key.
    pub has_mark: bool,
}

impl PropertiesFile {
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        let (text, has_mark) = jvm::decode(bytes);
        let properties = properties::parse(&text).map_err(|error| {
            Problem::new(format!("{path}:{}: {error}", error.line))
                .hint(r"a backslash starts an escape; write \\ or / in a path")
        })?;
        Ok(Self { path: path.into(), properties, has_mark })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The files in use, the weakest first.
    pub files: Vec<PropertiesFile>,
    /// The `spark-defaults.conf` that `--properties-file` switched off.
    pub skipped_defaults: Option<PropertiesFile>,
}

impl Sources {
    /// Every setting from the files and from `--conf`, whatever its key.
    pub fn layer(&self, arguments: &Arguments) -> Conf {
        let mut conf = self.layer_files();
        for (flag, value) in arguments.options.iter().filter(|(flag, _)| flag.is_conf()) {
            let pair = if *flag == Flag::Conf { value.split_once('=') } else { None };
            let origin = arguments.origin(*flag, value);
            let (key, value) = pair.unwrap_or((flag.key(), value));
            conf.set(key, value, origin);
        }
        conf.mark_hidden();
        conf
    }

    pub fn layer_files(&self) -> Conf {
        let mut conf = Conf::default();
        for file in &self.files {
            for Property { key, value, line } in &file.properties {
                conf.set(key, trim(value), Origin::File { path: file.path.clone(), line: *line });
            }
        }
        conf
    }
}

/// Stock keeps line breaks, so that a value can be a line separator (`Utils.trimExceptCRLF`).
fn trim(value: &str) -> &str {
    value.trim_matches(|c: char| c <= ' ' && c != '\r' && c != '\n')
}
