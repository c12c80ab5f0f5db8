//! Values that Spark cannot read as their setting's type (`ConfigHelpers`).

use std::time::Duration;

use super::known::Kind;
use super::{Finding, Subject, slips};
use crate::units::{self, Unit};
use crate::{Problem, Setting};

const CHECK: &str = "bad-value";

pub(super) fn mistyped(subject: &Subject) -> Vec<Finding> {
    let finding = |setting: &Setting| {
        let kind = subject.known.kinds.get(&setting.key)?;
        // Spark fills in `${…}` before it reads a value; and a slip has its own finding.
        if setting.value.contains("${") || slips::in_value(setting).is_some() {
            return None;
        }
        let (expected, hint) = fault(kind, &setting.key, setting.value.trim())?;
        let problem = Problem::new(format!("{} must be {expected}", setting.key));
        Some(Finding::warning(CHECK, Problem { hint, ..problem.evidence(subject.show(setting)) }))
    };
    subject.written().filter_map(finding).collect()
}

/// What the value must be, and a hint, if it is not that.
fn fault(kind: &Kind, key: &str, value: &str) -> Option<(String, Option<String>)> {
    let unsigned = value.strip_prefix('-').unwrap_or(value);
    let attempt = |text: Option<String>| text.map(|text| format!("try {text}"));
    let (expected, hint) = match kind {
        Kind::Boolean => match value.to_lowercase().as_str() {
            "true" | "false" => return None,
            "1" | "yes" | "on" | "enabled" => ("true or false", attempt(Some("true".into()))),
            "0" | "no" | "off" | "disabled" => ("true or false", attempt(Some("false".into()))),
            _ => ("true or false", None),
        },
        Kind::Int if value.parse::<i32>().is_ok() => return None,
        Kind::Int if value.parse::<i64>().is_ok() => ("at most 2147483647", None),
        Kind::Long if value.parse::<i64>().is_ok() => return None,
        Kind::Int | Kind::Long => ("a whole number, with no unit", None),
        Kind::Double if value.trim_end_matches(['d', 'D', 'f', 'F']).parse::<f64>().is_ok() => {
            return None;
        }
        Kind::Double => ("a number, such as 0.5", None),
        Kind::Size if units::bytes(unsigned, Unit::BYTE).is_some() => return None,
        Kind::Size
            if key.ends_with(".memoryOverhead")
                && value.starts_with("0.")
                && value.parse::<f64>().is_ok() =>
        {
            ("a size", Some(format!("a share of the heap goes in {key}Factor")))
        }
        Kind::Size => {
            ("a whole number with a unit: k, m, g or t", attempt(units::nearest_size(value)))
        }
        Kind::Time if is_time(unsigned) => return None,
        Kind::Time => {
            ("a whole number with a unit: ms, s, m, h or d", attempt(nearest_time(value)))
        }
        Kind::OneOf(choices)
            if !choices.iter().any(|choice| choice.eq_ignore_ascii_case(value)) =>
        {
            return Some((format!("one of {}", choices.join(", ")), None));
        }
        Kind::OneOf(_) | Kind::Text => return None,
    };
    Some((expected.to_owned(), hint))
}

/// Unlike `units::duration`, this takes a count too large to hold, which people write for "never".
fn is_time(value: &str) -> bool {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit());
    unit.len() < value.len() && units::duration(&format!("1{unit}"), Duration::ZERO).is_some()
}

/// A valid spelling of a time such as `1.5h` or `10 minutes`.
fn nearest_time(value: &str) -> Option<String> {
    let (number, unit) = value.split_at(value.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let unit = unit.trim().to_lowercase();
    let unit =
        if unit.starts_with("mil") || unit.starts_with("ms") { "ms" } else { unit.get(..1)? };
    let unit = units::duration(&format!("1{unit}"), Duration::ZERO)?;
    let millis = (number.parse::<f64>().ok()? * unit.as_millis() as f64).round() as u64;
    Some(if millis.is_multiple_of(1000) {
        format!("{}s", millis / 1000)
    } else {
        format!("{millis}ms")
    })
}

/// A size without its unit counts MiB, so `4` is far too little.
pub(super) fn too_little_memory(subject: &Subject) -> Vec<Finding> {
    // A heap's floor is `UnifiedMemoryManager`'s.
    let floors = [("memory", 450), ("memoryOverhead", 32)];
    let finding = |role: &str, (name, floor): (&str, u64)| {
        let setting = subject.job.conf.setting(&format!("spark.{role}.{name}"))?;
        let mib = setting.mib().ok().filter(|mib| (1..floor).contains(mib))?;
        let hint = match setting.value.trim().parse::<u64>() {
            Ok(bare) if bare <= 128 => format!("a bare number counts MiB; did you mean {bare}g?"),
            _ if name == "memory" => format!("Spark needs a heap of at least {floor}m"),
            _ => return None,
        };
        let problem = Problem::new(format!("{} is only {mib} MiB", setting.key));
        Some(Finding::warning(CHECK, problem.evidence(subject.show(setting)).hint(hint)))
    };
    let both = ["driver", "executor"].into_iter();
    both.flat_map(|role| floors.map(|floor| finding(role, floor))).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_spark_reads_passes() {
        for (kind, values) in [
            (Kind::Boolean, &["TRUE", "false"][..]),
            (Kind::Int, &["-1", "+7"]),
            (Kind::Double, &["1", ".5", "1e-3", "0.5f"]),
            (Kind::Size, &["-1", "0", "10MB", "9223372036854775807"]),
            (Kind::Time, &["-1", "5min", "10S", "9223372036854775807ms"]),
        ] {
            values.iter().for_each(|value| assert_eq!(fault(&kind, "k", value), None, "{value}"));
        }
    }

    #[test]
    fn a_refused_time_gets_a_valid_neighbour() {
        for (typed, valid) in
            [("1.5h", "5400s"), ("10 minutes", "600s"), ("30sec", "30s"), ("0.5s", "500ms")]
        {
            assert_eq!(fault(&Kind::Time, "k", typed).unwrap().1, Some(format!("try {valid}")));
        }
    }
}
