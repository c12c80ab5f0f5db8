//! What one line of a log is, by its shape alone.

use memchr::memchr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Quiet,
    Warning,
    Error,
}

/// Frames in these packages are not the user's.
const PLATFORM: [&str; 16] = [
    "org.apache.",
    "java.",
    "scala.",
    "jdk.",
    "sun.",
    "com.sun.",
    "javax.",
    "py4j.",
    "io.netty.",
    "io.fabric8.",
    "io.vertx.",
    "io.delta.",
    "org.sparkproject.",
    "com.google.",
    "com.fasterxml.",
    "org.codehaus.",
];
const PYTHON_PLATFORM: [&str; 5] = ["/pyspark/", "/py4j", "-packages/", "/lib/python", "\"<frozen"];

/// Splits off the mark of `ferro logs --executors`, and drops what Airflow, `kubectl --timestamps`
/// and Spark's progress bar put before a line.
pub fn unwrap(line: &[u8]) -> (&[u8], &[u8]) {
    let (mut source, mut line) = (&line[..0], line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line));
    while let Some(rest) = line.strip_prefix(b"[")
        && let Some(end) = memchr(b']', &rest[..rest.len().min(200)])
    {
        let (inside, after) = (&rest[..end], &rest[end + 1..]);
        if matches!(inside, b"driver" | b"cluster") || starts(inside, &["executor ", "container_"])
        {
            (source, line) = (inside, after.strip_prefix(b" ").unwrap_or(after));
        } else if inside.starts_with(b"Stage ") {
            line = after;
        } else if let Some(relayed) = relayed_by_airflow(after) {
            line = relayed;
        } else {
            break;
        }
    }
    if line.get(10) == Some(&b'T') && line.get(29..31) == Some(b"Z ") {
        line = &line[31..];
    }
    (source, line)
}

/// Takes what follows the time in `[TIME] {spark_submit.py:640} INFO - LINE`.
fn relayed_by_airflow(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b" {")?;
    text[memchr(b'}', text)?..].strip_prefix(b"} INFO - ")
}

/// The level of a logger's record, plain or in JSON.
pub fn level(line: &[u8]) -> Option<Level> {
    let named = |word: &[u8]| match word.first_chunk()? {
        b"INFO" | b"DEBU" | b"TRAC" => Some(Level::Quiet),
        b"WARN" => Some(Level::Warning),
        b"ERRO" | b"FATA" => Some(Level::Error),
        _ => None,
    };
    if !matches!(line.first()?, b'0'..=b'9' | b'{' | b'[') {
        return named(line);
    }
    (1..line.len().min(56))
        .filter(|at| line[*at].is_ascii_uppercase())
        .find_map(|at| matches!(line[at - 1], b' ' | b'[' | b'"').then(|| named(&line[at..]))?)
}

/// The place in `at demo.Job.main(Job.java:7)`.
pub fn java_frame(body: &[u8]) -> Option<&[u8]> {
    body.strip_prefix(b"at ").filter(|place| matches!(place.last(), Some(b')' | b']')))
}

pub fn is_users_java(place: &[u8]) -> bool {
    !starts(place.strip_prefix(b"app//").unwrap_or(place), &PLATFORM)
}

pub fn is_users_python(frame: &[u8]) -> bool {
    let frame = String::from_utf8_lossy(frame);
    !PYTHON_PLATFORM.iter().any(|part| frame.contains(part))
}

/// The name in `a.b.Name: message`, or in a line that is only a name.
pub fn leading_name(body: &[u8]) -> Option<&[u8]> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"._$<>".contains(byte);
    let (name, rest) = body.split_at(body.iter().take_while(|byte| is_part(byte)).count());
    (!name.is_empty() && matches!(rest, [] | [b':'] | [b':', b' ', ..])).then_some(name)
}

pub fn is_throwable(name: &[u8]) -> bool {
    ["Exception", "Error", "Throwable", "Interrupt"]
        .iter()
        .any(|end| name.ends_with(end.as_bytes()))
}

pub fn starts(text: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_read_in_the_usual_layouts() {
        for line in [
            "27/01/02 05:00:00 ERROR Executor: a",
            "2027-01-02 05:00:00,123 [main] ERROR a",
            "2027-01-02T05:00:00.123Z [ERROR] a",
            r#"{"ts":"2027-01-02T05:00:00.123Z","level":"ERROR","msg":"a"}"#,
            "ERROR:root:a",
        ] {
            assert_eq!(level(line.as_bytes()), Some(Level::Error), "{line}");
        }
        for line in ["", "1", "[PYTHON_ERROR] a", "Caused by: ERROR"] {
            assert_eq!(level(line.as_bytes()), None, "{line}");
        }
    }
}
