//! What runs: the primary resource, its main class and its arguments.

use std::fmt;

use crate::args::{Arguments, Flag, INTERNAL};
use crate::{Disk, Problem, Resource, Result};

const SHELLS: [&str; 4] = ["spark-shell", "pyspark-shell", "sparkr-shell", "connect-shell"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Java, Scala or anything else in a jar.
    Jvm,
    Python,
    R,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Primary {
    File(Resource),
    /// `spark-internal`: the main class is on the class path already.
    Internal,
    Shell(&'static str),
}

impl fmt::Display for Primary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(resource) => resource.fmt(f),
            Self::Internal => f.write_str(INTERNAL),
            Self::Shell(name) => f.write_str(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Application {
    pub primary: Primary,
    pub language: Language,
    /// From `--class`. Reading the manifest is I/O, so the caller fills that in.
    pub main_class: Option<String>,
    pub arguments: Vec<String>,
}

impl Application {
    pub fn new(arguments: &Arguments, disk: &dyn Disk) -> Result<Self> {
        let typed = arguments.resource.as_deref().filter(|typed| !typed.trim().is_empty());
        let typed = typed.ok_or_else(|| match arguments.resource {
            Some(_) => Problem::new("an empty argument stands where the application belongs")
                .hint("a quoted variable that is empty, such as \"$OPTS\", does this"),
            None => Problem::new("no application was given")
                .hint("name a jar, a Python file or an R file after the options"),
        })?;
        let primary = match SHELLS.into_iter().find(|shell| *shell == typed) {
            Some(shell) => Primary::Shell(shell),
            None if typed == INTERNAL => Primary::Internal,
            None => Primary::File(Resource::resolve(typed, disk)),
        };
        let language = match typed {
            "pyspark-shell" => Language::Python,
            "sparkr-shell" => Language::R,
            _ if typed.ends_with(".py") => Language::Python,
            _ if typed.ends_with(".R") || typed.ends_with(".r") => Language::R,
            _ => Language::Jvm,
        };
        Ok(Self {
            primary,
            language,
            main_class: arguments.get(Flag::Class).map(String::from),
            arguments: arguments.application_arguments.clone(),
        })
    }

    pub fn file(&self) -> Option<&Resource> {
        match &self.primary {
            Primary::File(resource) => Some(resource),
            _ => None,
        }
    }

    pub fn jar(&self) -> Option<&Resource> {
        self.file().filter(|_| self.language == Language::Jvm)
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.main_class.as_deref() == Some(class)
    }
}
