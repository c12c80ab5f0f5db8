//! The chain of places where S3 credentials are looked for.

use std::collections::HashMap;
use std::process::{Command, Stdio};

use super::s3::Bucket;
use super::{Access, Options, options, simple_name};
use crate::error::root_cause;
use crate::http::CONNECT_TIMEOUT;
use crate::{Fault, Link};

#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Settings,
    Environment,
    WebIdentity,
    Profile,
    Container,
    Instance,
    Anonymous,
}

/// The sources that `fs.s3a.aws.credentials.provider` names, or `None` if one is unknown.
pub(super) fn sources(bucket: &Bucket) -> Option<Vec<Source>> {
    use Source::*;
    const USUAL: &[Source] = &[Settings, Environment, WebIdentity, Profile, Container, Instance];
    let Some(classes) = bucket.setting("aws.credentials.provider") else {
        return Some(USUAL.to_vec());
    };
    let of_class = |class| match simple_name(class) {
        "" => Some(&[][..]),
        "SimpleAWSCredentialsProvider" | "TemporaryAWSCredentialsProvider" => Some(&[Settings][..]),
        "EnvironmentVariableCredentialsProvider" => Some(&[Environment][..]),
        "WebIdentityTokenCredentialsProvider" | "WebIdentityTokenFileCredentialsProvider" => {
            Some(&[WebIdentity][..])
        }
        "ProfileCredentialsProvider" | "ProfileAWSCredentialsProvider" => Some(&[Profile][..]),
        "ContainerCredentialsProvider" => Some(&[Container][..]),
        "IAMInstanceCredentialsProvider" | "EC2ContainerCredentialsProviderWrapper" => {
            Some(&[Container, Instance][..])
        }
        "InstanceProfileCredentialsProvider" => Some(&[Instance][..]),
        "AnonymousAWSCredentialsProvider" | "AnonymousCredentialsProvider" => {
            Some(&[Anonymous][..])
        }
        "DefaultAWSCredentialsProviderChain" | "DefaultCredentialsProvider" => Some(&USUAL[1..]),
        _ => None,
    };
    Some(classes.split(',').map(of_class).collect::<Option<Vec<_>>>()?.concat())
}

/// The options of the first source that has credentials.
pub(super) fn find(bucket: &Bucket, profile: &Profile) -> Result<Options, Fault> {
    let sources = sources(bucket).unwrap_or_default();
    let found = sources.iter().find_map(|source| source.read(bucket, profile).transpose());
    found.unwrap_or_else(|| {
        let advice = "set spark.hadoop.fs.s3a.access.key and .secret.key, or AWS_PROFILE";
        Err(Fault::Invalid(format!("no credentials in {sources:?}: {advice}")))
    })
}

impl Source {
    fn read(self, bucket: &Bucket, profile: &Profile) -> Result<Option<Options>, Fault> {
        let variable = |name| bucket.access.variable(name);
        Ok(match self {
            Self::Settings => {
                keys(["access.key", "secret.key", "session.token"].map(|name| bucket.setting(name)))
            }
            Self::Environment => keys(
                ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable),
            ),
            Self::WebIdentity => {
                let identity = [variable("AWS_WEB_IDENTITY_TOKEN_FILE"), variable("AWS_ROLE_ARN")];
                identity.iter().all(Option::is_some).then(|| {
                    options([
                        ("web_identity_token_file", identity[0]),
                        ("role_arn", identity[1]),
                        ("role_session_name", variable("AWS_ROLE_SESSION_NAME")),
                        ("endpoint_url_sts", variable("AWS_ENDPOINT_URL_STS")),
                    ])
                })
            }
            Self::Profile => profile.credentials(bucket.access)?,
            Self::Container => container(bucket.access)?,
            Self::Instance => {
                let is_off = variable("AWS_EC2_METADATA_DISABLED")
                    .is_some_and(|off| off.eq_ignore_ascii_case("true"));
                let endpoint = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
                (!is_off).then(|| options([("metadata_endpoint", endpoint)]))
            }
            Self::Anonymous => Some(options([("skip_signature", Some("true"))])),
        })
    }
}

fn keys([id, secret, token]: [Option<&str>; 3]) -> Option<Options> {
    Some(options([
        ("access_key_id", Some(id?)),
        ("secret_access_key", Some(secret?)),
        ("token", token),
    ]))
}

/// Reads the JSON of a credential process or of a container's agent.
fn keys_in_json(json: &[u8], origin: &str) -> Result<Option<Options>, Fault> {
    let json: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    let text = |name: &str| json[name].as_str();
    let found = keys([
        text("AccessKeyId"),
        text("SecretAccessKey"),
        text("SessionToken").or(text("Token")),
    ]);
    found.map(Some).ok_or_else(|| Fault::Invalid(format!("{origin} gave no credentials")))
}

fn container(access: &Access) -> Result<Option<Options>, Fault> {
    if let Some(path) = access.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") {
        return Ok(Some(options([("container_credentials_relative_uri", Some(path))])));
    }
    let origin = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    let Some(uri) = access.variable(origin) else { return Ok(None) };
    if let Some(file) = access.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        let agent = ("container_credentials_full_uri", Some(uri));
        return Ok(Some(options([agent, ("container_authorization_token_file", Some(file))])));
    }
    // The library knows a token only from a file.
    let link =
        Link::parse(uri).map_err(|error| Fault::Invalid(format!("{origin}: {}", error.fault)))?;
    let ask = || {
        let client =
            reqwest::blocking::Client::builder().no_proxy().timeout(CONNECT_TIMEOUT).build()?;
        let token = access.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").into_iter();
        let request = token
            .fold(client.get(link.url().clone()), |get, token| get.header("Authorization", token));
        request.send()?.error_for_status()?.bytes()
    };
    let json = ask().map_err(|cause| {
        Fault::Refused(format!("{origin}: {}", root_cause(&cause.without_url())))
    })?;
    keys_in_json(&json, origin)
}

/// One profile of `~/.aws/config` and `~/.aws/credentials`.
pub(super) struct Profile {
    name: String,
    values: HashMap<String, String>,
}

impl Profile {
    pub fn read(access: &Access) -> Self {
        let name = access.variable("AWS_PROFILE").unwrap_or("default").to_owned();
        let mut profile = Self { name, values: HashMap::new() };
        for (variable, file) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let usual = access.variable("HOME").map(|home| format!("{home}/.aws/{file}"));
            let path = access.variable(variable).map(str::to_owned).or(usual);
            let bytes = path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
            profile.add(&encoding_rs::UTF_8.decode(&bytes).0);
        }
        profile
    }

    fn add(&mut self, file: &str) {
        let mut is_ours = false;
        for line in file.lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                is_ours = section.trim().trim_start_matches("profile ").trim() == self.name;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| is_ours) {
                self.values.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn credentials(&self, access: &Access) -> Result<Option<Options>, Fault> {
        // Single sign-on and assumed roles keep their state in Amazon's own tool.
        if ["role_arn", "sso_session", "sso_start_url"].iter().any(|key| self.get(key).is_some()) {
            return self
                .run(access, &["aws", "configure", "export-credentials", "--profile", &self.name]);
        }
        let stored = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        match (keys(stored.map(|key| self.get(key))), self.get("credential_process")) {
            (None, Some(command)) => self.run(access, &["/bin/sh", "-c", command]),
            (None, None) if self.values.is_empty() && self.name != "default" => Err(
                Fault::Invalid(format!("AWS_PROFILE names {:?}, which does not exist", self.name)),
            ),
            (found, _) => Ok(found),
        }
    }

    fn run(&self, access: &Access, words: &[&str]) -> Result<Option<Options>, Fault> {
        let origin = format!("the command for the AWS profile {:?}", self.name);
        let mut command = Command::new(words[0]);
        let output =
            command.args(&words[1..]).envs(&access.environment).stderr(Stdio::inherit()).output();
        let output =
            output.map_err(|cause| Fault::Invalid(format!("{origin}, {}: {cause}", words[0])))?;
        keys_in_json(&output.stdout, &origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_read_however_it_was_saved() {
        let text = "\u{feff}[default]\r\nRegion = north \r\n";
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), utf16, [b"# caf\xe9\n", &text.as_bytes()[3..]].concat()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let environment = [("AWS_CONFIG_FILE".into(), file.path().display().to_string())];
            let access = Access { settings: [].into(), environment: environment.into() };
            assert_eq!(Profile::read(&access).get("region"), Some("north"));
        }
    }
}
