//! Spark's grammar for sizes and times (`JavaUtils`).

use std::time::Duration;

/// What a bare number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit(u64);

impl Unit {
    pub const BYTE: Self = Self(1);
    pub const MIB: Self = Self(1 << 20);
}

pub fn bytes(text: &str, bare: Unit) -> Option<u64> {
    let (number, suffix) = split(text);
    let unit = if suffix.is_empty() { bare.0 } else { size_unit(&suffix)? };
    // Spark holds sizes in a signed long.
    number.parse::<u64>().ok()?.checked_mul(unit).filter(|&size| i64::try_from(size).is_ok())
}

/// A valid spelling of a size that Spark refuses, such as `1536m` for `1.5g` or `4g` for `4 Gi`.
pub fn nearest_size(text: &str) -> Option<String> {
    let (number, suffix) = split(text);
    let unit = size_unit(suffix.trim().get(..1)?)?;
    let size = number.parse::<f64>().ok()? * unit as f64;
    Some(spell(((size / Unit::MIB.0 as f64).ceil() as u64).checked_mul(Unit::MIB.0)?))
}

/// The shortest exact spelling that both Spark and the JVM read.
pub fn spell(bytes: u64) -> String {
    let units = [("t", 40), ("g", 30), ("m", 20), ("k", 10)];
    match units.into_iter().find(|&(_, shift)| bytes.trailing_zeros() >= shift) {
        Some((suffix, shift)) => format!("{}{suffix}", bytes >> shift),
        None => bytes.to_string(),
    }
}

pub fn duration(text: &str, bare: Duration) -> Option<Duration> {
    let (number, suffix) = split(text);
    let unit = match suffix.as_str() {
        "" => bare,
        "us" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" | "min" => Duration::from_mins(1),
        "h" => Duration::from_hours(1),
        "d" => Duration::from_hours(24),
        _ => return None,
    };
    let micros = number.parse::<u64>().ok()?.checked_mul(unit.as_micros().try_into().ok()?)?;
    Some(Duration::from_micros(micros))
}

fn split(text: &str) -> (&str, String) {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    (&text[..end], text[end..].to_lowercase())
}

fn size_unit(suffix: &str) -> Option<u64> {
    let power = match suffix {
        "b" => 0,
        "k" | "kb" => 1,
        "m" | "mb" => 2,
        "g" | "gb" => 3,
        "t" | "tb" => 4,
        "p" | "pb" => 5,
        _ => return None,
    };
    Some(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_sparks_grammar() {
        for text in ["4g", " 4G ", "4gb", "4096", "4194304KB"] {
            assert_eq!(bytes(text, Unit::MIB), Some(4 << 30), "{text}");
        }
        for text in ["", "g", "1.5g", "-1g", "4 g", "4gi", "8192p", "4é"] {
            assert_eq!(bytes(text, Unit::MIB), None, "{text}");
        }
    }

    #[test]
    fn a_refused_size_gets_a_valid_neighbour() {
        assert_eq!(nearest_size("1.5g").as_deref(), Some("1536m"));
        assert_eq!(nearest_size("4 Gi").as_deref(), Some("4g"));
        assert_eq!(nearest_size("lots"), None);
    }

    #[test]
    fn spelled_sizes_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let size = random.u64(1..1 << 20) << random.u32(..42);
            assert_eq!(bytes(&spell(size), Unit::BYTE), Some(size));
        }
    }

    #[test]
    fn times_follow_sparks_grammar() {
        let second = Duration::from_secs(1);
        assert_eq!(duration("2min", second), Some(second * 120));
        assert_eq!(duration(" 7 ", second), Some(second * 7));
        assert_eq!(duration("1.5s", second), None);
    }
}
