//! Java's modified UTF-8: each UTF-16 unit is encoded on its own, and zero takes two bytes.

pub fn encode(text: &str) -> Vec<u8> {
    if text.is_ascii() && !text.contains('\0') {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        let low = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, low(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, low(6), low(0)]),
        }
    }
    bytes
}

/// What cannot be read becomes U+FFFD.
pub fn decode(mut bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut units = Vec::with_capacity(bytes.len());
    let low = |byte: u8| u16::from(byte & 0x3f);
    loop {
        let (unit, width) = match *bytes {
            [] => return String::from_utf16_lossy(&units),
            [a @ ..0x80, ..] => (a.into(), 1),
            [a @ 0xc0..0xe0, b, ..] => (low(a) << 6 | low(b), 2),
            [a @ 0xe0..0xf0, b, c, ..] => (low(a) << 12 | low(b) << 6 | low(c), 3),
            _ => (0xfffd, 1),
        };
        units.push(unit);
        bytes = &bytes[width..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_and_emoji_are_spelled_as_java_spells_them() {
        assert_eq!(encode("\0😀"), b"\xc0\x80\xed\xa0\xbd\xed\xb8\x80");
    }

    #[test]
    fn any_text_reads_back() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let last = random.choice(['\u{1}', '\u{900}', char::MAX]).unwrap();
            let text: String = (0..random.usize(..6)).map(|_| random.char(..=last)).collect();
            assert_eq!(decode(&encode(&text)), text);
        }
    }
}
