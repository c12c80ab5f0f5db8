//! One part of what `ferro explain` prints.

use serde_json::{Value, json};

use crate::output;

/// In both forms. Neither may hold a secret.
pub struct Section {
    /// Its key in the JSON, and its heading.
    pub name: &'static str,
    pub json: Value,
    pub text: String,
}

/// A section of named facts.
pub fn facts(name: &'static str, facts: Vec<(&str, String)>) -> Section {
    let rows: Vec<_> =
        facts.iter().map(|(name, value)| [name.replace('_', " "), value.clone()]).collect();
    let json = facts.into_iter().map(|(name, value)| (name.to_owned(), json!(value))).collect();
    Section { name, json: Value::Object(json), text: output::table(&rows) }
}
