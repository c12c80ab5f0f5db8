//! Hadoop's patterns, in the syntax of the `glob` crate.

/// Commas separate a list's entries, so braces hold one choice. `**` is `*` to Hadoop.
pub fn from_hadoop_glob(pattern: &str) -> String {
    let mut text: Vec<_> = pattern.replace(['{', '}'], "").replace("[^", "[!").chars().collect();
    text.dedup_by(|next, last| (*next, *last) == ('*', '*'));
    String::from_iter(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_negation_and_runs_of_stars_are_rewritten() {
        assert_eq!(from_hadoop_glob("***/{aa}[^b]**.jar"), "*/aa[!b]*.jar");
    }
}
