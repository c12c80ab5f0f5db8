//! Sizes, times and shares, rounded for reading.

pub fn size(bytes: i64) -> String {
    let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog2() / 10;
    let number = bytes as f64 / (1u64 << (10 * power)) as f64;
    let decimals = usize::from(power > 0 && number < 9.95);
    format!("{number:.decimals$} {}", units[power as usize])
}

pub fn time(milliseconds: i64) -> String {
    match milliseconds / 1000 {
        ..1 => format!("{milliseconds} ms"),
        1..60 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_take_the_unit_that_fits() {
        assert_eq!(
            [0, 1536, 200 << 20, i64::MAX].map(size),
            ["0 B", "1.5 KiB", "200 MiB", "8.0 EiB"]
        );
        assert_eq!([7, 1500, 61_000, 7_260_000].map(time), ["7 ms", "1.5 s", "1m 01s", "2h 01m"]);
    }
}
