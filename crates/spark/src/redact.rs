//! Keeps secrets out of what ferro prints.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Regex, RegexBuilder};

use crate::{Conf, pattern};

pub const REDACTED: &str = "*********(redacted)";
pub(crate) const PATTERN_KEY: &str = "spark.redaction.regex";

/// Each speaks of a secret wherever it stands.
const SECRET_WORDS: [&str; 8] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "token",
    "credential",
    "authorization",
    "jaas.config",
];
/// Each does so before "key".
const KEY_KINDS: [&str; 6] = ["access", "account", "api", "private", "encryption", "signing"];
/// The `thin:user/` before the password in Oracle's URLs.
static ORACLE_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\w+:[^@/\s]+/"));
/// `key=value` in free text.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w.-]+)=("[^"]*"|'[^']*'|\{[^}]*\}|[^\s;&]+)"#));
/// A login in a URL. Passwords are often typed with a raw `@` or `/`, so it ends at the last `@`.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://)(?:[^\s/@,]*:[^\s,]*|[^\s/,]*)@"));
/// The query of a signed URL is a credential.
static QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(://[^\s?,]*\?)[^\s,#]+"));

/// Wider than any release's own default for `spark.redaction.regex`. One pattern could say the
/// same, but is far slower.
fn speaks_of_secret(text: &str) -> bool {
    const JOINTS: [char; 3] = ['.', '_', '-'];
    let lower = text.to_ascii_lowercase();
    // In a short text, to find where a word is takes far longer than to see whether it is there.
    let has = |word: &str, fits: fn(&str, &str) -> bool| {
        let fits = |(at, _)| fits(&lower[..at], &lower[at + word.len()..]);
        lower.contains(word) && lower.match_indices(word).any(fits)
    };
    SECRET_WORDS.iter().any(|word| lower.contains(word))
        || has("key", |before, _| {
            let before = before.strip_suffix(JOINTS).unwrap_or(before);
            KEY_KINDS.iter().any(|kind| before.ends_with(kind))
        })
        || has("sas", |before, after| before.ends_with(['.', '_']) && after.starts_with(['.', '_']))
        || has("pwd", |before, after| {
            before.ends_with(['.', '_', '-', ';', '?', '&'])
                && !after.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '_')
        })
        || has("pass", |before, after| {
            before.ends_with(JOINTS) && (after.is_empty() || after.starts_with('='))
        })
        || (lower.contains(':')
            && lower.split("jdbc:oracle:").skip(1).any(|rest| ORACLE_LOGIN.is_match(rest)))
}

/// Whether a user's pattern could take long over so many bytes. The time is at most in proportion
/// to those times the pattern's compiled size.
pub(crate) fn is_costly(pattern: &str, bytes: usize) -> bool {
    const LENGTH: usize = 1000;
    const SIZE: usize = 64 << 10;
    const WORK: usize = 4_000_000_000;
    let compile = || RegexBuilder::new(pattern).size_limit(SIZE.min(WORK / bytes.max(1))).build();
    // Other errors mean a pattern that only Java reads, which costs nothing here.
    pattern.len() > LENGTH || compile().is_err_and(|error| error.to_string().contains("size limit"))
}

#[derive(Clone, Debug, Default)]
pub struct Redactor {
    extra: Option<Regex>,
}

impl Redactor {
    /// Also hides what the user's `spark.redaction.regex` matches.
    pub fn new(conf: &Conf) -> Self {
        // A pattern that only Java can read hides everything rather than nothing.
        let compile = |text| Regex::new(text).unwrap_or_else(|_| pattern(""));
        Self { extra: conf.get(PATTERN_KEY).map(compile) }
    }

    /// Whether a key, a variable's name or a value speaks of a secret.
    pub fn is_secret(&self, text: &str) -> bool {
        speaks_of_secret(text) || self.is_users_secret(text)
    }

    pub(crate) fn is_users_secret(&self, text: &str) -> bool {
        self.extra.as_ref().is_some_and(|extra| extra.is_match(text))
    }

    /// `--conf 'a.password SECRET=='` makes the secret a part of the key.
    pub fn key(&self, key: &str) -> String {
        match key.trim().split_once(char::is_whitespace) {
            Some((name, _)) if self.is_secret(name) => format!("{name} {REDACTED}"),
            _ => key.to_owned(),
        }
    }

    /// As in Spark, a match in the key or in the value hides the whole value.
    pub fn value(&self, key: &str, value: &str) -> String {
        if self.is_secret(key) || self.is_secret(value) {
            REDACTED.to_owned()
        } else {
            Self::urls(value).into_owned()
        }
    }

    /// Hides the login and the query of each URL in `text`.
    pub fn urls(text: &str) -> Cow<'_, str> {
        if !text.contains("://") {
            return text.into();
        }
        QUERY.replace_all(&LOGIN.replace_all(text, "${1}***@"), "${1}***").into_owned().into()
    }

    /// An exception's message, without the secrets in `key=value` and in URLs.
    pub fn message(text: &str) -> String {
        let hide = |found: &regex_lite::Captures| {
            let (key, value) = (&found[1], &found[2]);
            let redactor = Self::default();
            let is_secret = redactor.is_secret(&format!(";{key}"))
                || (value.contains('=') && redactor.is_secret(value));
            format!("{key}={}", if is_secret { "***" } else { value })
        };
        ASSIGNMENT.replace_all(&Self::urls(text), hide).into_owned()
    }

    /// A command line, without the secrets in `key=value`, in `--password value` and in URLs.
    pub fn words<'a>(&self, words: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let mut hide_next = false;
        let shown = words.into_iter().map(|word| {
            let announces = word.starts_with('-') && !word.contains('=') && self.is_secret(word);
            if std::mem::replace(&mut hide_next, announces) {
                return REDACTED.to_owned();
            }
            match word.split_once('=') {
                Some((key, value)) if !key.contains([' ', ':']) => {
                    format!("{key}={}", self.value(key, value))
                }
                // Free text such as JSON or SQL may hold a secret anywhere. A plain path does not.
                _ if word.contains([' ', '"', '=', '@']) => self.value("", word),
                _ => Self::urls(word).into_owned(),
            }
        });
        shown.collect()
    }

    /// `words`, quoted for a shell.
    pub fn command<'a>(&self, words: impl IntoIterator<Item = &'a String>) -> String {
        let words = self.words(words);
        let quoter = shlex::Quoter::new().allow_nul(true);
        quoter.join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    #[test]
    fn secrets_are_hidden_wherever_they_stand() {
        let words = [
            "spark.hadoop.fs.s3a.secret.key=hunter2",
            "spark.hadoop.fs.azure.account.key.acme.dfs.core.windows.net=hunter2",
            "spark.driver.extraJavaOptions=-Da=1 -Ddb.password=hunter2",
            "https://me:hunter2@repo.invalid/maven",
            "https://me:a@b/hunter2@repo.invalid/maven",
            "https://hunter2@repo.invalid/maven",
            "https://store.invalid/a.jar?sig=hunter2",
            "jdbc:sqlserver://db.invalid;user=me;pwd=hunter2",
            r#"{"api_key": "hunter2"}"#,
            "spark.executorEnv.DB_PASS=hunter2",
            "spark.x.url=jdbc:oracle:thin:scott/hunter2@db",
            "--db-pass",
            "hunter2",
            "--password",
            "hunter2",
        ]
        .map(String::from);
        for shown in Redactor::default().words(&words) {
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }

    #[test]
    fn each_kind_of_secret_is_told_from_its_near_misses() {
        let kinds = "SECRET passwd Password passphrase token credential Authorization jaas.config \
            accessKey account.key API_KEY private-key encryptionKey signing.key a.sas.b a_PWD \
            a.pass jdbc:oracle:thin:me/x";
        for kind in kinds.split(' ') {
            assert!(Redactor::default().is_secret(kind), "{kind}");
        }
        let misses =
            "spark.x.key1 api..key a.sasl.b PWD a.pwd_b a.passes bypass jdbc:oracle:thin:@db/x";
        for miss in misses.split(' ') {
            assert!(!Redactor::default().is_secret(miss), "{miss}");
        }
    }

    #[test]
    fn a_message_loses_only_its_secrets() {
        let shown = Redactor::message("no driver for db;user=me;PWD={a;b};x=1 password='a b' end");
        assert_eq!(shown, "no driver for db;user=me;PWD=***;x=1 password=*** end");
        assert_eq!(Redactor::message("opts=a=1,password=b token lost"), "opts=*** token lost");
    }

    #[test]
    fn plain_words_stay() {
        let words = ["--day", "1", "a=b", "s3a://bucket/a@b.jar", "tokenize.py"].map(String::from);
        assert_eq!(Redactor::default().words(&words), words);
    }

    #[test]
    fn the_users_pattern_adds_to_the_default() {
        let mut conf = Conf::default();
        conf.set("spark.redaction.regex", "(?i)pin", Origin::Default);
        let redactor = Redactor::new(&conf);
        assert_eq!(redactor.value("spark.x.PIN", "1"), REDACTED);
        assert_eq!(redactor.value("spark.x.token", "1"), REDACTED);
        assert_eq!(redactor.value("spark.x.a", "1"), "1");
    }
}
