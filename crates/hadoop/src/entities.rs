//! Bounds what a site file's XML entities expand to. The parser limits how they nest, but not how
//! often a long one is used.

use std::borrow::Cow;
use std::collections::HashMap;

/// The parser searches them one by one at each use.
const MAX_ENTITIES: usize = 256;
const MAX_BYTES: usize = 32 << 20;
/// The parser reports a loop beyond this.
const MAX_DEPTH: usize = 10;

/// A name can have several values, since a declaration in a comment counts too.
type Entities<'a> = HashMap<&'a str, Vec<Cow<'a, str>>>;

/// `read` gives the text of an external entity. Faults of other kinds are left to the parser.
pub(crate) fn check(xml: &str, read: impl Fn(&str) -> Option<String>) -> Result<(), String> {
    let too_large = || format!("its entities expand to more than {} MiB", MAX_BYTES >> 20);
    let (mut entities, mut left) = (Entities::new(), MAX_BYTES);
    for (count, (at, keyword)) in xml.match_indices("<!ENTITY").enumerate() {
        if count == MAX_ENTITIES {
            return Err(format!("it declares more than {MAX_ENTITIES} entities"));
        }
        if let Some((name, value)) = declaration(&xml[at + keyword.len()..], &read) {
            left = left.checked_sub(value.len()).ok_or_else(too_large)?;
            entities.entry(name).or_default().push(value);
        }
    }
    left_after(xml, &entities, left, 0).map(drop).ok_or_else(too_large)
}

fn left_after(text: &str, entities: &Entities, left: usize, depth: usize) -> Option<usize> {
    if depth > MAX_DEPTH {
        return Some(left);
    }
    let uses = text.split('&').skip(1).filter_map(|rest| entities.get(rest.split_once(';')?.0));
    uses.flatten().try_fold(left, |left, value| {
        left_after(value, entities, left.checked_sub(value.len().max(1))?, depth + 1)
    })
}

/// Reads `name "value"`, `name SYSTEM "file"` or `name PUBLIC "id" "file"`.
fn declaration(text: &str, read: impl Fn(&str) -> Option<String>) -> Option<(&str, Cow<'_, str>)> {
    let text = text.trim_ascii_start().trim_start_matches('%').trim_ascii_start();
    let (name, rest) = text.split_once(|it: char| it.is_ascii_whitespace())?;
    let (first, after) = quoted(rest)?;
    let value = match rest.trim_ascii_start().get(..6) {
        Some("SYSTEM") => read(first)?.into(),
        Some("PUBLIC") => read(quoted(after)?.0)?.into(),
        _ => first.into(),
    };
    Some((name, value))
}

/// The first text in quotes, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let (quote, rest) = text[text.find(['"', '\''])?..].split_at(1);
    rest.split_once(quote)
}
