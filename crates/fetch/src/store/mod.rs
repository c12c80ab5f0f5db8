//! S3, Google Cloud Storage and Azure storage, set up from Hadoop's settings for them.
//!
//! Every call blocks, and any number of threads may share one `Stores`.

mod aws_credentials;
mod azure;
mod browse;
mod google;
mod pattern;
mod s3;
mod transfer;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use tokio::runtime::Runtime;

use crate::error::root_cause;
use crate::http::CONNECT_TIMEOUT;
use crate::{Error, Fault, install_crypto};
pub use browse::Object;

/// Hadoop's own limit. It also covers sending one part on a slow line.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(200);
const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'?').add(b' ');

/// Where endpoints and credentials are looked up. It has no way to be printed.
#[derive(Clone, Default)]
pub struct Access {
    /// Hadoop's settings, without the `spark.hadoop.` prefix.
    pub settings: BTreeMap<String, String>,
    pub environment: BTreeMap<String, String>,
}

#[derive(Clone, Copy)]
enum Service {
    S3,
    Google,
    Azure,
}

struct Address<'a> {
    service: Service,
    /// The bucket, or for Azure `container@host`.
    authority: &'a str,
    path: &'a str,
}

/// Settings of the `object_store` crate, by the names that it parses.
type Options = Vec<(String, String)>;

pub struct Stores {
    access: Access,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    uploads: transfer::Uploads,
    open: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

/// Whether `scheme` names an object store.
pub fn handles(scheme: &str) -> bool {
    service(scheme).is_some()
}

fn service(scheme: &str) -> Option<Service> {
    match scheme {
        "s3a" | "s3" => Some(Service::S3),
        "gs" => Some(Service::Google),
        "abfs" | "abfss" => Some(Service::Azure),
        _ => None,
    }
}

impl<'a> Address<'a> {
    fn parse(uri: &'a str) -> Result<Self, Fault> {
        let parts = || {
            let (scheme, rest) = uri.split_once("://")?;
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            Some(Self { service: service(scheme)?, authority, path })
        };
        let plain = |c: char| c.is_ascii_alphanumeric() || ".-_@$".contains(c);
        let valid = |at: &Self| !at.authority.is_empty() && at.authority.chars().all(plain);
        let expected = "expected SCHEME://BUCKET/PATH, without a login or a port";
        parts().filter(valid).ok_or_else(|| Fault::Invalid(expected.into()))
    }

    fn key(&self) -> Result<Key, Fault> {
        let path = percent_decode_str(self.path).decode_utf8_lossy();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        Key::parse(segments.join("/")).map_err(|cause| Fault::Invalid(cause.to_string()))
    }
}

impl Access {
    /// The setting for `uri`'s store that only Hadoop's Java code can honour, if there is one.
    pub fn needs_hadoop(&self, uri: &str) -> Option<String> {
        let Address { service, authority, .. } = Address::parse(uri).ok()?;
        let key_store = "hadoop.security.credential.provider.path";
        self.setting(key_store).map(|_| key_store.to_owned()).or_else(|| match service {
            Service::S3 => s3::Bucket { access: self, name: authority }.needs_hadoop(),
            Service::Google => google::needs_hadoop(self),
            Service::Azure => azure::needs_hadoop(self, authority),
        })
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The variables with `prefix`, as options.
    fn variables(&self, prefix: &str) -> Options {
        let given = self
            .environment
            .iter()
            .filter(|(name, value)| name.starts_with(prefix) && !value.is_empty());
        given.map(|(name, value)| (name.to_lowercase(), value.clone())).collect()
    }
}

/// The options that have a value.
fn options<const N: usize>(pairs: [(&str, Option<&str>); N]) -> Options {
    pairs.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
}

/// The last part of a Java class's name.
fn simple_name(class: &str) -> &str {
    class.trim().rsplit('.').next().unwrap_or_default()
}

fn client_options() -> ClientOptions {
    ClientOptions::new()
        .with_allow_http(true)
        .with_timeout_disabled()
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_read_timeout(ANSWER_TIMEOUT)
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: 3, ..RetryConfig::default() }
}

/// Builds a store. The three builders have the same methods, but no trait in common.
macro_rules! build {
    ($builder:ty, $options:expr) => {{
        let known =
            $options.into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
        let builder = <$builder>::new().with_client_options(client_options()).with_retry(retries());
        Arc::new(
            known.fold(builder, |builder, (key, value)| builder.with_config(key, value)).build()?,
        )
    }};
}

impl Stores {
    pub fn new(access: Access) -> std::io::Result<Self> {
        install_crypto();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build()?;

        Ok(Self {
            access,
            runtime: Some(runtime),
            uploads: transfer::Uploads::new(),
            open: Mutex::default(),
        })
    }

    /// Streams an object to `path`, as `Http::download` does.
    pub fn download(
        &self,
        uri: &str,
        path: &Path,
        progress: impl FnMut(u64, Option<u64>),
    ) -> Result<u64, Error> {
        self.with(uri, async |store, key| transfer::download(store, key, path, progress).await)
    }

    /// Streams a file to an object, in parallel parts. A failed upload leaves nothing behind.
    pub fn upload(
        &self,
        path: &Path,
        uri: &str,
        progress: impl FnMut(u64, Option<u64>),
    ) -> Result<(), Error> {
        self.with(uri, async |store, key| self.uploads.send(store, key, path, progress).await)
    }

    pub fn delete(&self, uri: &str) -> Result<(), Error> {
        self.with(uri, async |store, key| Ok(store.delete(key).await?))
    }

    /// The objects that a pattern such as `s3a://jobs/*/lib-*.jar` matches, in order.
    pub fn matching(&self, uri: &str) -> Result<Vec<String>, Error> {
        let root = uri.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        let spell =
            |key: Key| format!("{root}/{}", utf8_percent_encode(key.as_ref(), NOT_IN_PATHS));
        let keys =
            self.with(uri, async |store, pattern| pattern::matching(store, pattern).await)?;
        Ok(keys.into_iter().map(spell).collect())
    }

    /// Makes every upload fail, those under way included.
    pub fn cancel_uploads(&self) {
        self.uploads.cancel.cancel();
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it has not been dropped")
    }

    fn with<T>(
        &self,
        uri: &str,
        action: impl AsyncFnOnce(&dyn ObjectStore, &Key) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        // What cannot be parsed may hold a login, so it is shown from its last `@` on.
        let public = uri.rsplit('@').next().unwrap_or_default();
        let address = Address::parse(uri).map_err(|fault| Error::new(public, fault))?;
        let run = || {
            if let Some(setting) = self.access.needs_hadoop(uri) {
                return Err(Fault::Invalid(format!(
                    "only Hadoop's Java code can honour {setting}"
                )));
            }
            let store = self.store(&uri[..uri.len() - address.path.len()], &address)?;
            self.runtime().block_on(action(&*store, &address.key()?))
        };
        run().map_err(|fault| Error::new(uri, fault))
    }

    fn store(&self, root: &str, address: &Address) -> Result<Arc<dyn ObjectStore>, Fault> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = open.get(root) {
            return Ok(store.clone());
        }
        let (access, name) = (&self.access, address.authority);
        let store: Arc<dyn ObjectStore> = match address.service {
            Service::S3 => {
                let options = s3::Bucket { access, name }.options(self.runtime())?;
                build!(object_store::aws::AmazonS3Builder, options)
            }
            Service::Google => {
                build!(object_store::gcp::GoogleCloudStorageBuilder, google::options(access, name))
            }
            Service::Azure => {
                build!(object_store::azure::MicrosoftAzureBuilder, azure::options(access, name)?)
            }
        };
        Ok(open.entry(root.to_owned()).or_insert(store).clone())
    }
}

impl Drop for Stores {
    /// A runtime's own drop waits, which panics in asynchronous code.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl From<object_store::Error> for Fault {
    /// A refusal may quote the whole signed request, token and all, so only its code is kept.
    fn from(error: object_store::Error) -> Self {
        let cause = root_cause(&error);
        let code = cause.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
        match (code, error) {
            (Some((code, _)), _) => Self::Refused(format!("the store answered {code}")),
            (None, object_store::Error::NotFound { .. }) => Self::Status(404),
            (None, _) => {
                Self::Refused(cause.split(['<', '\n']).next().unwrap_or_default().to_owned())
            }
        }
    }
}
