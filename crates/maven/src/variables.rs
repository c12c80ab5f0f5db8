//! `${name}` in POMs and settings files.

use crate::Error;

const MAX_DEPTH: usize = 32;
/// Of all the text that is read, which bounds the work as well as the result.
const MAX_BYTES: usize = 16 << 10;

/// Expands variables, and those in their values. An unknown one stays as it is.
pub(crate) fn expand<'a>(
    text: &str,
    lookup: impl Fn(&str) -> Option<&'a str>,
) -> Result<String, Error> {
    let mut expansion = Expansion { lookup: &lookup, result: String::new(), read: 0 };
    expansion.append(text, 0)?;
    Ok(expansion.result)
}

struct Expansion<'l, 'a> {
    lookup: &'l dyn Fn(&str) -> Option<&'a str>,
    result: String,
    read: usize,
}

impl Expansion<'_, '_> {
    fn append(&mut self, mut text: &str, depth: usize) -> Result<(), Error> {
        self.read += text.len();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((name, after)) = rest.split_once('}')
        {
            let value = (self.lookup)(name);
            if depth == MAX_DEPTH || self.read + value.map_or(0, str::len) > MAX_BYTES {
                let limit = MAX_BYTES >> 10;
                let message =
                    format!("the property {name:.80} expands without end, or past {limit} KiB");
                return Err(Error::invalid(message));
            }
            self.result.push_str(before);
            match value {
                Some(value) => self.append(value, depth + 1)?,
                None => self.result.extend(["${", name, "}"]),
            }
            text = after;
        }
        self.result.push_str(text);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_nest_and_unknown_names_stay() {
        let lookup =
            |name: &str| [("a", "${b}.${b}"), ("b", "1")].iter().find(|p| p.0 == name).map(|p| p.1);
        assert_eq!(expand("${a}-${c}-${", lookup).unwrap(), "1.1-${c}-${");
    }

    #[test]
    fn cycles_and_explosions_are_refused() {
        assert!(expand("${a}", |_| Some("${a}")).is_err());
        let long = "a".repeat(MAX_BYTES);
        assert!(expand("${a}", |_| Some(&long)).is_err());
        let levels: Vec<_> = (1..30).map(|next| format!("${{{next}}}").repeat(9)).collect();
        let lookup =
            |name: &str| levels.get(name.parse::<usize>().ok()?).map(String::as_str).or(Some(""));
        assert!(expand("${0}", lookup).is_err());
    }
}
