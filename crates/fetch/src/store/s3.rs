//! The `fs.s3a.*` settings.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::Runtime;
use url::{Host, Url};

use super::aws_credentials::{self, Profile};
use super::{Access, Options, client_options, options};
use crate::Fault;

/// Settings that change what is sent in ways that are not native.
const JAVA_ONLY: &[&str] = &[
    "acl.default",
    "accesspoint.arn",
    "custom.signers",
    "delegation.token.binding",
    "security.credential.provider.path",
    "signing-algorithm",
];

pub(super) struct Bucket<'a> {
    pub access: &'a Access,
    pub name: &'a str,
}

impl Bucket<'_> {
    /// `fs.s3a.NAME`, which `fs.s3a.bucket.BUCKET.NAME` overrides.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let own = self.access.setting(&format!("fs.s3a.bucket.{}.{name}", self.name));
        own.or_else(|| self.access.setting(&format!("fs.s3a.{name}")))
    }

    fn is(&self, name: &str, value: &str) -> bool {
        self.setting(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    pub fn needs_hadoop(&self) -> Option<String> {
        let name = JAVA_ONLY.iter().copied().find(|name| self.setting(name).is_some());
        let name = name.or(self.encryption().is_none().then_some("encryption.algorithm"));
        let name =
            name.or(aws_credentials::sources(self).is_none().then_some("aws.credentials.provider"));
        name.map(|name| format!("fs.s3a.{name}"))
    }

    pub fn options(&self, runtime: &Runtime) -> Result<Options, Fault> {
        let profile = Profile::read(self.access);
        let mut all = aws_credentials::find(self, &profile)?;
        let endpoint = self.endpoint(&profile)?;
        let region = self.region(endpoint.as_ref(), &profile).map(str::to_owned).or_else(|| {
            let ask = object_store::aws::resolve_bucket_region;
            endpoint.is_none().then(|| runtime.block_on(ask(self.name, &client_options())).ok())?
        });
        let in_host = self.is_in_host(endpoint.as_ref());
        let endpoint = endpoint.map(|url| match in_host {
            true => url.as_str().replacen("://", &format!("://{}.", self.name), 1),
            false => url.into(),
        });
        let proxy = self.proxy();
        all.extend(self.encryption().unwrap_or_default());
        all.extend(options([
            ("bucket", Some(self.name)),
            ("region", region.as_deref()),
            ("endpoint", endpoint.as_deref().map(|url| url.trim_end_matches('/'))),
            ("virtual_hosted_style_request", in_host.then_some("true")),
            ("request_payer", self.is("requester.pays.enabled", "true").then_some("true")),
            ("proxy_url", proxy.as_deref()),
            // Not every S3 server has the call that deletes many objects.
            ("disable_bulk_delete", Some("true")),
        ]));
        Ok(all)
    }

    fn proxy(&self) -> Option<String> {
        let (host, port) =
            (self.setting("proxy.host")?, self.setting("proxy.port").unwrap_or("80"));
        let encoded = |name| Some(utf8_percent_encode(self.setting(name)?, NON_ALPHANUMERIC));
        let login = encoded("proxy.username").zip(encoded("proxy.password"));
        let login = login.map(|(user, password)| format!("{user}:{password}@"));
        Some(format!("http://{}{host}:{port}", login.unwrap_or_default()))
    }

    fn endpoint(&self, profile: &Profile) -> Result<Option<Url>, Fault> {
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
        let given = self
            .setting("endpoint")
            .or(variables.iter().find_map(|name| self.access.variable(name)));
        // Amazon's global endpoint serves one region only, and Hadoop looks past it too.
        let given =
            given.or(profile.get("endpoint_url")).filter(|at| !at.ends_with("s3.amazonaws.com"));
        let scheme = if self.is("connection.ssl.enabled", "false") { "http" } else { "https" };
        let url = given.map(|at| {
            if at.contains("://") {
                Url::parse(at)
            } else {
                Url::parse(&format!("{scheme}://{at}"))
            }
        });
        url.transpose().map_err(|cause| Fault::Invalid(format!("bad fs.s3a.endpoint: {cause}")))
    }

    fn region<'a>(&'a self, endpoint: Option<&'a Url>, profile: &'a Profile) -> Option<&'a str> {
        let of_endpoint = || {
            let host =
                endpoint?.host_str()?.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?;
            Some(host.trim_end_matches(".vpce").rsplit('.').next()?.trim_start_matches("s3-"))
        };
        let variables = ["AWS_REGION", "AWS_DEFAULT_REGION"];
        let variable = variables.iter().find_map(|name| self.access.variable(name));
        self.setting("endpoint.region").or_else(of_endpoint).or(variable).or(profile.get("region"))
    }

    /// Whether the bucket is named in the host rather than in the path.
    fn is_in_host(&self, endpoint: Option<&Url>) -> bool {
        let takes_it = |url: &Url| {
            self.setting("endpoint").is_some()
                && matches!(url.host(), Some(Host::Domain(name)) if name.contains('.'))
        };
        !self.is("path.style.access", "true")
            && !self.name.contains(['.', '_'])
            && endpoint.is_none_or(takes_it)
    }

    /// `None` for encryption on the client.
    fn encryption(&self) -> Option<Options> {
        let either = |new, old| self.setting(new).or(self.setting(old));
        let key = either("encryption.key", "server-side-encryption.key");
        let (kind, key) = match either("encryption.algorithm", "server-side-encryption-algorithm") {
            None => return Some(Vec::new()),
            Some("AES256") => ("AES256", ("", None)),
            Some("SSE-KMS") => ("aws:kms", ("sse_kms_key_id", key)),
            Some("DSSE-KMS") => ("aws:kms:dsse", ("sse_kms_key_id", key)),
            Some("SSE-C") => ("sse-c", ("sse_customer_key_base64", key)),
            Some(_) => return None,
        };
        Some(options([("server_side_encryption", Some(kind)), key]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The endpoint and the region for the bucket `b`.
    fn target(settings: &[(&str, &str)]) -> String {
        let keys = [("access.key", "k"), ("secret.key", "s")];
        let settings = keys
            .iter()
            .chain(settings)
            .map(|(key, value)| (format!("fs.s3a.{key}"), value.to_string()));
        let access = Access { settings: settings.collect(), ..Access::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let options = Bucket { access: &access, name: "b" }.options(&runtime).unwrap();
        let wanted = options.into_iter().filter(|(name, _)| name == "endpoint" || name == "region");
        wanted.map(|(_, value)| value).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn endpoints_follow_hadoop() {
        assert_eq!(target(&[("endpoint", "s3.invalid")]), "https://b.s3.invalid");
        assert_eq!(target(&[("endpoint", "http://127.0.0.1:9/")]), "http://127.0.0.1:9");
        assert_eq!(target(&[("endpoint.region", "eu-west-1")]), "eu-west-1");
        let settings = [
            ("endpoint", "other.invalid"),
            ("bucket.b.endpoint", "s3.invalid:9"),
            ("path.style.access", "TRUE"),
            ("connection.ssl.enabled", "false"),
        ];
        assert_eq!(target(&settings), "http://s3.invalid:9");
        assert_eq!(
            target(&[("endpoint", "s3.eu-west-2.amazonaws.com")]),
            "eu-west-2 https://b.s3.eu-west-2.amazonaws.com"
        );
    }
}
