//! The format of `java.util.Properties`, with line numbers.

use std::fmt::Write;

const BLANK: [char; 3] = [' ', '\t', '\x0c'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub key: String,
    pub value: String,
    /// Where the key stands, counted from 1.
    pub line: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(r"\u must be followed by four hex digits")]
pub struct BadEscape {
    pub line: usize,
}

/// Every property in the order of the text, repeated keys included.
pub fn parse(text: &str) -> Result<Vec<Property>, BadEscape> {
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANK)));
    let (mut properties, mut joined) = (Vec::new(), String::new());
    while let Some((line, mut part)) = lines.next() {
        if part.is_empty() || part.starts_with(['#', '!']) {
            continue;
        }
        joined.clear();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            joined.push_str(&part[..part.len() - 1]);
            part = lines.next().map_or("", |(_, next)| next);
        }
        joined.push_str(part);
        let (key, value) = split(&joined);
        let (key, value) = unescape(key).zip(unescape(value)).ok_or(BadEscape { line })?;
        properties.push(Property { key, value, line });
    }
    Ok(properties)
}

fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.bytes().position(|byte| {
        let ends = !escaped && matches!(byte, b'=' | b':' | b' ' | b'\t' | b'\x0c');
        escaped = !escaped && byte == b'\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANK);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANK))
}

fn unescape(text: &str) -> Option<String> {
    if !text.contains('\\') {
        return Some(text.to_owned());
    }
    // Two escapes may be the halves of one character.
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match if c == '\\' { chars.next() } else { None } {
            Some('u') => {
                let mut digits = (0..4).map(|_| chars.next()?.to_digit(16));
                units.push(digits.try_fold(0, |unit, digit| Some(unit << 4 | digit? as u16))?);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            other => other.unwrap_or(c),
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}

/// Writes what `Properties.store` writes to a UTF-8 writer, without its comment.
pub fn write<'a>(properties: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::new();
    for (key, value) in properties {
        escape(key, true, &mut text);
        text.push('=');
        escape(value, false, &mut text);
        text.push('\n');
    }
    text
}

fn escape(text: &str, is_key: bool, out: &mut String) {
    if text.bytes().all(|byte| byte > b'#' && !matches!(byte, b'\\' | b'=' | b':')) {
        return out.push_str(text);
    }
    for (at, c) in text.char_indices() {
        let _ = match c {
            '\t' => out.write_str(r"\t"),
            '\n' => out.write_str(r"\n"),
            '\r' => out.write_str(r"\r"),
            '\x0c' => out.write_str(r"\f"),
            ' ' if is_key || at == 0 => out.write_str(r"\ "),
            '\\' | '=' | ':' | '#' | '!' => write!(out, r"\{c}"),
            _ => out.write_char(c),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Vec<(String, String, usize)> {
        parse(text).unwrap().into_iter().map(|at| (at.key, at.value, at.line)).collect()
    }

    #[test]
    fn separators_continuations_and_escapes() {
        let text = "# no \\\r\na=1\r b : = 2\nc\\ d x\\\n  # y\\\\\n\ne\nf \\uD83D\\uDE00\\q\\";
        let expected =
            [("a", "1", 2), ("b", "= 2", 3), ("c d", r"x# y\", 4), ("e", "", 7), ("f", "😀q", 8)];
        assert_eq!(pairs(text), expected.map(|(key, value, at)| (key.into(), value.into(), at)));
    }

    #[test]
    fn a_windows_path_can_be_a_bad_escape() {
        assert_eq!(parse("\na C:\\users"), Err(BadEscape { line: 2 }));
    }

    #[test]
    fn written_properties_read_back() {
        let mut random = fastrand::Rng::with_seed(5);
        let alphabet: Vec<char> = "au1 \t\n\r\x0c\\=:#!é😀".chars().collect();
        for _ in 0..5000 {
            let mut text =
                || (0..random.usize(..7)).flat_map(|_| random.choice(&alphabet)).collect();
            let (key, value): (String, String) = (text(), text());
            assert_eq!(pairs(&write([(&*key, &*value)])), [(key, value, 1)]);
        }
    }
}
