//! Makes a log's words safe to print.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::{REDACTED, Redactor, pattern};

const WIDTH: usize = 280;
/// How much is shown before the telling part of a long line.
const LEAD: usize = 100;

/// The text without secrets, and without control characters, which a terminal would obey.
pub fn clean(bytes: &[u8], redactor: &Redactor) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern("\x1b\\[[0-9;]*m"));
    let text = String::from_utf8_lossy(bytes);
    without_secrets(&COLOUR.replace_all(&text, "").replace(char::is_control, " "), redactor)
}

/// One line without the logins in its URLs, and without the value after a secret's name.
pub fn without_secrets(line: &str, redactor: &Redactor) -> String {
    static ORACLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(jdbc:oracle:\w+:)[^@/\s]+/\S*@"));
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"([\w.-]+)(?:\\?["']?(?: *(?:=>|[=:]) *| -> )|\\?["'], *)|(--[\w-]+)(?:' --arg)? +"#,
            // As in SQL's `OPTIONS (password 'a')`.
            r#"|((?i)[\w.-]*(?:password|[._-]secret|[._-]key))["'`]? +(["'])"#,
        ))
    });
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(?:\\?"[^"]*"?|'[^']*'?|(?:Bearer |Basic |Negotiate )?\S+)"#));
    // Every submit to YARN has one, and the patterns are slow to compile.
    if line.is_empty() {
        return String::new();
    }
    let text = Redactor::urls(line);
    let text = if text.contains(":oracle:") {
        ORACLE.replace_all(&text, "${1}***@")
    } else {
        text.as_ref().into()
    };
    let (mut shown, mut rest) = (String::new(), &*text);
    while let Some(found) = KEY.captures(rest) {
        let key = (1..=3).find_map(|group| found.get(group)).map_or("", |key| key.as_str());
        let quote = found.get(4).map_or(0, |quote| quote.len());
        let (before, after) = rest.split_at(found.get(0).map_or(0, |all| all.end()) - quote);
        shown += before;
        rest = after;
        let is_code =
            ["Exception", "Error", ".java", ".scala", ".py"].iter().any(|end| key.ends_with(end));
        let is_secret = redactor.is_secret(&format!("-{key}")) || redactor.is_secret(key);
        if let Some(value) = VALUE.find(rest).filter(|_| is_secret && !is_code) {
            shown += REDACTED;
            rest = &rest[value.end()..];
        }
    }
    shown + rest
}

/// A screen line or three of the text, around the byte `at`.
pub fn clip(text: &str, at: usize) -> String {
    if text.len() <= WIDTH {
        return text.to_owned();
    }
    let start = if at < WIDTH - LEAD { 0 } else { (at - LEAD).min(text.len() - WIDTH) };
    let (start, end) = (text.floor_char_boundary(start), text.floor_char_boundary(start + WIDTH));
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), &text[start..end], dots(end < text.len()))
}

/// Rewords what Airflow, Kyuubi, Luigi and the Spark operator look for in a submit's output.
pub fn defuse(text: &str) -> String {
    static REWORDINGS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let rewordings = [
            (r"application([0-9_])", "app$1"),
            (r"driver-([0-9-])", "driver $1"),
            (r"(?i)(exit code|pod name|tracking URL):+", "$1"),
            (r"(?i)(exception):+", "$1 -"),
            (r"(?i)(exception) in thread", "$1, in thread"),
            (r"submission ID", "submission"),
            (r"(driver|submission)(State|Id)", "$1 $2"),
            (r"spark-app-selector ->", "spark-app-selector ="),
            (r"code=409", "code 409"),
            (r", and started at", " and started at"),
        ];
        rewordings.map(|(from, to)| (pattern(from), to)).into()
    });
    REWORDINGS.iter().fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, *to).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_messages_are_hidden() {
        for text in [
            "SQLException: no driver for jdbc:mysql://db.invalid/a?user=me&password=hunter2",
            "Error: jdbc:sqlserver://db.invalid;user=me;password=hunter2;a=b",
            "Error: Server=db;Uid=me;Pwd=hunter2;",
            "ValueError: {'api_key': 'a hunter2', 'day': 1}",
            r#"{"msg":"bad {\"token\": \"hunter2\"}"}"#,
            "IOException: 401 for Authorization: Bearer hunter2",
            "Map(fs.s3a.secret.key -> hunter2)",
            "cannot run load --password hunter2",
            "Killed ApplicationMaster --arg '--token' --arg 'hunter2'",
            "cannot read https://me:hunter2@files.invalid/a",
            "No suitable driver found for jdbc:oracle:thin:scott/hunter2@db:1521/a",
            r#"reader.option("password", "hunter2").load()"#,
            "[('fs.s3a.secret.key', 'hunter2')]",
            "CREATE TABLE a USING jdbc OPTIONS (user 'me', PASSWORD 'a hunter2')",
            "bad options: user=me pass=hunter2",
        ] {
            let shown = clean(text.as_bytes(), &Redactor::default());
            assert!(!shown.contains("hunter2"), "{shown}");
        }
        let plain = "TokenError: no key 'day' or day=1 in a:b at a.Tokens.b(Tokens.java:7)";
        assert_eq!(clean(plain.as_bytes(), &Redactor::default()), plain);
    }
}
