//! Tells credentials from settings that only speak of them. Printing hides both; only a credential
//! is worth a Secret, which takes a permission that stock does not need.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::{Kind, Object};
use crate::{REDACTED, Redactor, pattern};

/// How the keys end that say where a secret is, or how it is used.
const REFERENCES: [&str; 24] = [
    "class",
    "classes",
    "dir",
    "duration",
    "enabled",
    "endpoint",
    "file",
    "filesystems",
    "impl",
    "interval",
    "lifetime",
    "location",
    "mode",
    "name",
    "path",
    "provider",
    "providers",
    "ratio",
    "regex",
    "timeout",
    "type",
    "uri",
    "url",
    "wait",
];

static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)://[^\s/@,]*:[^\s,]*@|https?://[^\s/@,]+@|[?&](sig|signature)=")
});
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([;&]?[\w.-]+)"?\s*(?:=|":)\s*["']?([^\s;&,"']+)"#));
static IN_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"([\w.-]*(?:password|secret|key|token))";
    pattern(&format!(
        r#"(?im)<name>{name}</name>\s*<value>([^<]*)|^\s*(?:export\s+)?{name}\s*=\s*["']?([^\s"']*)"#
    ))
});

pub(super) fn is_credential(redactor: &Redactor, key: &str, value: &str) -> bool {
    // Spark's own keys for Kubernetes speak of Secrets, but few can hold one.
    let may_hold = !key.starts_with("spark.kubernetes.")
        || key.starts_with("spark.kubernetes.driverEnv.")
        || key.ends_with("oauthToken");
    let inner = |found: regex_lite::Captures| names_credential(redactor, &found[1], &found[2]);
    (may_hold && names_credential(redactor, key, value))
        || (value.contains("://") && URL_LOGIN.is_match(value))
        || (value.contains(['=', '"']) && ASSIGNMENT.captures_iter(value).any(inner))
}

fn names_credential(redactor: &Redactor, key: &str, value: &str) -> bool {
    let lower = key.to_lowercase();
    let is_placeholder = ["", "true", "false", "<present_but_redacted>"].contains(&value.trim())
        || (value.starts_with("${") && value.ends_with('}'));
    !is_placeholder
        && !REFERENCES.iter().any(|ending| lower.ends_with(ending))
        && redactor.is_secret(key)
}

/// The first key in a site file, a script or a properties file that plainly holds a credential.
pub(super) fn credential_in_file(text: &str) -> Option<&str> {
    let lower = text.to_lowercase();
    if !["password", "secret", "key", "token"].iter().any(|word| lower.contains(word)) {
        return None;
    }
    IN_FILE.captures_iter(text).find_map(|found| {
        let (key, value) =
            (found.get(1).or(found.get(3))?.as_str(), found.get(2).or(found.get(4))?.as_str());
        (!value.starts_with('$') && names_credential(&Redactor::default(), key, value))
            .then_some(key)
    })
}

impl Object {
    /// The body as it may be shown: files by their size, and no secret in a variable or an argument.
    pub fn redacted(&self, redactor: &Redactor) -> Value {
        let mut body = self.body.clone();
        for file in body
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|data| data.values_mut())
        {
            let size = file.as_str().map_or(0, str::len);
            *file = if self.kind == Kind::Secret {
                json!(REDACTED)
            } else {
                json!(format!("({size} bytes)"))
            };
        }
        redact(&mut body, "", redactor);
        body
    }
}

fn redact(value: &mut Value, field: &str, redactor: &Redactor) {
    match value {
        Value::Array(words) if ["args", "command"].contains(&field) => {
            let texts: Vec<_> =
                words.iter().map(|word| word.as_str().unwrap_or_default().to_owned()).collect();
            *value = json!(redactor.words(&texts));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, field, redactor)),
        Value::Object(map) => {
            let name = map.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
            for (key, item) in map {
                match item {
                    Value::String(text) if field == "annotations" => {
                        *text = redactor.value(key, text)
                    }
                    Value::String(text) if key == "value" => *text = redactor.value(&name, text),
                    _ => redact(item, key, redactor),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(line: &str) -> bool {
        let (key, value) = line.split_once(' ').unwrap();
        is_credential(&Redactor::default(), key, value)
    }

    #[test]
    fn credentials_are_found_in_keys_options_and_urls() {
        for line in [
            "spark.hadoop.fs.s3a.secret.key x",
            "spark.hadoop.fs.azure.account.key.acct.dfs.core.windows.net x",
            "spark.sql.catalog.lake.credential id:x",
            "spark.ssl.keyStorePassword 123456",
            "spark.kubernetes.driverEnv.AWS_SECRET_ACCESS_KEY x",
            "spark.kubernetes.authenticate.submission.oauthToken x",
            "spark.kubernetes.file.upload.path ftp://me:x@store.example/up",
            "spark.driver.extraJavaOptions -Da=1 -Ddb.password=x",
            "spark.app.db jdbc:sqlserver://db;user=a;pwd=x",
            "spark.jars.repositories https://me:x@repo.example/m2",
            "spark.files https://store.example/a?sv=1&sig=x",
            r#"spark.app.settings {"apiKey": "x"}"#,
        ] {
            assert!(judge(line), "{line}");
        }
    }

    #[test]
    fn references_are_not_credentials() {
        for line in [
            "spark.kubernetes.driver.secretKeyRef.DB_PASSWORD db:password",
            "spark.kubernetes.container.image.pullSecrets registry",
            "spark.hadoop.fs.s3a.aws.credentials.provider com.example.WebIdentityTokenCredentialsProvider",
            "spark.security.credentials.hive.enabled false",
            "spark.authenticate.secret.file /mnt/key",
            "spark.executorEnv.AWS_WEB_IDENTITY_TOKEN_FILE /var/run/token",
            "spark.hadoop.fs.s3a.secret.key ${env.KEY}",
            "spark.eventLog.dir abfss://logs@acct.dfs.core.windows.net/tokens",
            "spark.app.name count-tokens",
        ] {
            assert!(!judge(line), "{line}");
        }
    }

    #[test]
    fn a_file_is_suspect_only_with_a_literal_value() {
        assert_eq!(
            credential_in_file("<name>fs.s3a.secret.key</name>\n <value>x</value>"),
            Some("fs.s3a.secret.key")
        );
        assert_eq!(credential_in_file("A=1\r\nexport DB_PASSWORD='x'\r\n"), Some("DB_PASSWORD"));
        assert_eq!(
            credential_in_file(
                "# TOKEN=x\nTOKEN=\"$(cat t)\"\n<name>a.password</name><value></value>"
            ),
            None
        );
    }
}
