//! Ivy's order of versions, and the versions that stand for a choice among several.

use std::cmp::Ordering;
use std::ops::Bound;

/// A dynamic version.
#[derive(Debug, PartialEq)]
pub(crate) enum Choice<'a> {
    /// `latest.release` or `latest.integration`.
    Latest {
        snapshots: bool,
    },
    /// `1.2.+`
    Prefix(&'a str),
    Range(Bound<&'a str>, Bound<&'a str>),
}

/// One piece of a version, in rising order. Ivy ranks a version that ends here above one that
/// goes on with a word and below one that goes on with a number: 1.0-rc1 < 1.0 < 1.0.0.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Dev,
    Word(&'a str),
    Candidate,
    Final,
    End,
    /// By length first, so that no number is too big.
    Number(usize, &'a str),
}

pub(crate) fn compare(left: &str, right: &str) -> Ordering {
    pieces(left).cmp(&pieces(right))
}

fn pieces(version: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for mut part in version.split(['.', '_', '-', '+']) {
        while let Some(first) = part.chars().next() {
            let end = part.find(|c: char| c.is_ascii_digit() != first.is_ascii_digit());
            let (run, rest) = part.split_at(end.unwrap_or(part.len()));
            let digits = run.trim_start_matches('0');
            pieces.push(match run {
                _ if first.is_ascii_digit() => Piece::Number(digits.len(), digits),
                _ if run.eq_ignore_ascii_case("dev") => Piece::Dev,
                _ if run.eq_ignore_ascii_case("rc") => Piece::Candidate,
                _ if run.eq_ignore_ascii_case("final") => Piece::Final,
                _ => Piece::Word(run),
            });
            part = rest;
        }
    }
    pieces.push(Piece::End);
    pieces
}

impl<'a> Choice<'a> {
    /// `None` for a fixed version.
    pub fn parse(version: &'a str) -> Option<Self> {
        if let Some(status) = version.strip_prefix("latest.") {
            return Some(Self::Latest { snapshots: status == "integration" });
        }
        if let Some(prefix) = version.strip_suffix('+') {
            return Some(Self::Prefix(prefix));
        }
        let inner = version.strip_prefix(['[', ']', '('])?.strip_suffix(['[', ']', ')'])?;
        let (lower, upper) = inner.split_once(',').filter(|(_, upper)| !upper.contains(','))?;
        let bound = |text: &'a str, included| match (text.trim(), included) {
            ("", _) => Bound::Unbounded,
            (text, true) => Bound::Included(text),
            (text, false) => Bound::Excluded(text),
        };
        Some(Self::Range(
            bound(lower, version.starts_with('[')),
            bound(upper, version.ends_with(']')),
        ))
    }

    pub fn accepts(&self, version: &str) -> bool {
        let within = |bound: &Bound<&str>, side| match bound {
            Bound::Unbounded => true,
            Bound::Included(limit) => version == *limit || compare(version, limit) == side,
            Bound::Excluded(limit) => compare(version, limit) == side,
        };
        match self {
            Self::Latest { snapshots } => *snapshots || !version.ends_with("SNAPSHOT"),
            Self::Prefix(prefix) => version.starts_with(prefix),
            Self::Range(lower, upper) => {
                within(lower, Ordering::Greater) && within(upper, Ordering::Less)
            }
        }
    }
}

/// The folder of a version: `1.0-20240102.030405-6` is kept in `1.0-SNAPSHOT`.
pub(crate) fn folder(version: &str) -> String {
    let digits =
        |text: &str, count| text.len() == count && text.bytes().all(|b| b.is_ascii_digit());
    let base = || {
        let (rest, build) = version.rsplit_once('-')?;
        let (base, stamp) = rest.rsplit_once('-')?;
        let (day, time) = stamp.split_once('.')?;
        (digits(day, 8) && digits(time, 6) && build.parse::<u32>().is_ok()).then_some(base)
    };
    base().map_or_else(|| version.to_owned(), |base| format!("{base}-SNAPSHOT"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_rise_in_ivys_order() {
        let rising = "1.0-dev 1.0-SNAPSHOT 1.0-beta 1.0-jre 1.0-sp1 1.0-rc1 1.0-rc2 1.0.Final 1.0 \
                      1.0.0 1.9 1.10 1.99999999999999999999999";
        let rising: Vec<_> = rising.split(' ').collect();
        let mut shuffled = rising.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        shuffled.sort_by(|left, right| compare(left, right));
        assert_eq!(shuffled, rising);
    }

    #[test]
    fn choices_accept_what_lies_within_them() {
        let accepted = |choice| {
            let choice = Choice::parse(choice).unwrap();
            let all = ["1.0", "1.5", "2.0", "3-SNAPSHOT"];
            all.into_iter().filter(|version| choice.accepts(version)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(accepted("[1.0,2.0)"), "1.0 1.5");
        assert_eq!(accepted("]1.0, 2.0]"), "1.5 2.0");
        assert_eq!(accepted("(,1.5]"), "1.0 1.5");
        assert_eq!(accepted("[2.0,)"), "2.0 3-SNAPSHOT");
        assert_eq!(accepted("1.+"), "1.0 1.5");
        assert_eq!(accepted("latest.release"), "1.0 1.5 2.0");
        assert_eq!(Choice::parse("1.0"), None);
    }

    #[test]
    fn a_timestamped_snapshot_lives_in_the_snapshot_folder() {
        assert_eq!(folder("1-a-20240102.030405-6"), "1-a-SNAPSHOT");
        assert_eq!(folder("1-2.3-4"), "1-2.3-4");
    }
}
