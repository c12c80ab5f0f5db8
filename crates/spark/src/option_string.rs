//! Splits a string of JVM options into words, as the launcher does (`CommandBuilderUtils`).

use crate::{Result, Setting};

pub fn split(setting: &Setting) -> Result<Vec<String>> {
    words(&setting.value).ok_or_else(|| {
        setting
            .must_be("words with matching quotes")
            .hint("close each quote, and write a backslash or a lone quote with a \\ before it")
    })
}

/// As Spark's core splits them (`Utils.splitCommandString`): a backslash outside quotes stays, and
/// a quote may be left open.
pub fn split_command(text: &str) -> Vec<String> {
    scan(text, false).0
}

fn words(text: &str) -> Option<Vec<String>> {
    let (words, is_complete) = scan(text, true);
    is_complete.then_some(words)
}

fn scan(text: &str, bare_escapes: bool) -> (Vec<String>, bool) {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            (None, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') if bare_escapes || quote.is_some() => match chars.next() {
                Some(escaped) => word.get_or_insert_default().push(escaped),
                None => quote = Some(c),
            },
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    (words, quote.is_none())
}

/// The reverse of `split`, in the form that PySpark and SparkR read from their variables.
pub fn join(words: &[String]) -> String {
    let quote = |word: &String| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""));
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_work_as_in_the_launcher() {
        let split = words(r#" -Da="x y"  -Db=x\ y '-Dc=\n' "" "#).unwrap();
        assert_eq!(split, ["-Da=x y", "-Db=x y", r"-Dc=\n", ""]);
        assert_eq!((words("-Da='x"), words(r"-Da=\")), (None, None));
        assert_eq!(split_command(r#"-Da=\d "b\"" 'c"#), [r"-Da=\d", "b\"", "c"]);
    }

    #[test]
    fn joined_words_split_back() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet: Vec<char> = "a \"'\\\né".chars().collect();
        for _ in 0..2000 {
            let mut word =
                || (0..random.usize(..6)).flat_map(|_| random.choice(&alphabet)).collect();
            let given: Vec<String> = vec![word(), word(), word()];
            assert_eq!(words(&join(&given)), Some(given));
        }
    }
}
