//! The names and labels that Spark gives its objects (`KubernetesConf`, `Constants`).

pub const APP_ID_LABEL: &str = "spark-app-selector";
pub const APP_NAME_LABEL: &str = "spark-app-name";
pub const ROLE_LABEL: &str = "spark-role";
pub const EXECUTOR_ID_LABEL: &str = "spark-exec-id";
pub(super) const BIND_ADDRESS_VARIABLE: &str = "SPARK_DRIVER_BIND_ADDRESS";

pub(super) const LABEL_LIMIT: usize = 63;
const NAME_LIMIT: usize = 253;

/// What is random in a submit. The same job and seed give the same objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    pub random: [u128; 2],
    /// The time of the submit.
    pub millis: i64,
}

#[derive(Clone, Debug)]
pub struct Ids {
    /// `spark-` and 32 hex digits.
    pub app: String,
    /// 16 hex digits, which make the names of the objects unique.
    pub unique: String,
    /// A UUID, for the names of folders.
    pub uuid: String,
}

impl Ids {
    pub fn new(seed: &Seed) -> Self {
        let [app, other] = seed.random;
        let hex = format!("{other:032x}");
        Self {
            app: format!("spark-{app:032x}"),
            unique: format!("{}{:010x}", &hex[..6], seed.millis & 0xff_ffff_ffff),
            uuid: [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"),
        }
    }
}

/// Lower case, with one dash for each run of anything but letters and digits.
fn dashed(text: &str) -> String {
    let mut result = String::new();
    for c in text.trim().to_lowercase().chars() {
        if c.is_ascii_alphanumeric() {
            result.push(c);
        } else if !result.ends_with('-') {
            result.push('-');
        }
    }
    result
}

/// The start of most objects' names. Unlike stock's, it leaves room for the longest ending.
pub(super) fn prefix(app_name: &str, unique: &str) -> String {
    let mut name = dashed(app_name);
    name.truncate(NAME_LIMIT - "-driver-podspec-conf-map".len() - unique.len() - 1);
    let mut prefix = dashed(&format!("{name}-{unique}")).trim_start_matches('-').to_owned();
    if prefix.starts_with(|c: char| c.is_ascii_digit()) {
        prefix.replace_range(..1, "x");
    }
    prefix
}

pub fn app_name_label(app_name: &str) -> String {
    let mut label = dashed(app_name);
    label.truncate(LABEL_LIMIT);
    label.trim_matches('-').to_owned()
}

fn is_dns_part(part: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !part.is_empty() && part.chars().all(allowed) && part.trim_matches('-') == part
}

/// Whether a namespace or a volume may have this name.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= LABEL_LIMIT && is_dns_part(name)
}

/// Whether a pod, or most any other object, may have this name.
pub fn is_object_name(name: &str) -> bool {
    name.len() <= NAME_LIMIT && name.split('.').all(is_dns_part)
}

/// Whether a file in a ConfigMap or a Secret may have this name.
pub(super) fn is_data_key(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=NAME_LIMIT).contains(&name.len()) && name.chars().all(allowed) && !name.starts_with("..")
}

pub(super) fn is_label_value(value: &str) -> bool {
    let inner = value.trim_matches(['-', '_', '.']);
    value.is_empty() || (value.len() <= LABEL_LIMIT && is_data_key(value) && inner == value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_application_name_gives_valid_names() {
        let alphabet: Vec<char> = "aZ9 -_./é測İ\t".chars().collect();
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let length = [0, 1, 5, 64, 300, 900][random.usize(..6)];
            let name: String =
                (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let prefix = prefix(&name, "0123456789abcdef");
            assert!(is_object_name(&format!("{prefix}-driver-podspec-conf-map")), "{name:?}");
            assert!(prefix.ends_with("123456789abcdef"), "{name:?}");
            assert!(is_label_value(&app_name_label(&name)), "{name:?}");
        }
    }
}
