//! Blocking HTTP downloads on kept connections. One `Http` serves any number of threads.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::header::LOCATION;

use crate::error::{retry, root_cause};
use crate::{Error, Fault, Link};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;

/// A proxy for the URLs of one scheme, used in place of the proxy variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub for_https: bool,
    pub link: Link,
    /// Hosts that are reached directly, spelled as in `NO_PROXY`.
    pub bypass: String,
}

/// Creating one costs nothing: the thread and the trusted roots wait for the first request.
#[derive(Default)]
pub struct Http {
    proxies: Vec<Proxy>,
    idle_timeout: Option<Duration>,
    client: OnceLock<Result<Client, String>>,
}

impl Http {
    /// A client that follows `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_proxies(self, proxies: Vec<Proxy>) -> Self {
        Self { proxies, ..self }
    }

    /// Sets how long a server may stay silent. A transfer as a whole has no limit.
    pub fn with_idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Reads a body of at most `limit` bytes.
    pub fn read(&self, link: &Link, limit: u64) -> Result<Vec<u8>, Error> {
        retry(link, || {
            let mut body = Vec::new();
            copy(self.get(link)?.take(limit + 1), &mut body, |_| ())?;
            if body.len() as u64 > limit { Err(Fault::TooLarge(limit)) } else { Ok(body) }
        })
    }

    /// Streams a body to `path`, telling `progress` the bytes so far and the total, if known.
    /// After an error the file is partial, so give a temporary path.
    pub fn download(
        &self,
        link: &Link,
        path: &Path,
        mut progress: impl FnMut(u64, Option<u64>),
    ) -> Result<u64, Error> {
        retry(link, || {
            let response = self.get(link)?;
            let total = response.content_length();
            let file = File::create(path).map_err(Fault::Write)?;
            copy(response, file, |done| progress(done, total))
        })
    }

    /// Redirects are followed here, so that the login goes to its own origin and no other.
    fn get(&self, link: &Link) -> Result<Response, Fault> {
        let client = self.client()?;
        let mut url = link.url().clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = client.get(url.clone());
            if let Some(login) = link.login().filter(|_| url.origin() == link.url().origin()) {
                request = request.basic_auth(&login.user, Some(&login.password));
            }
            let response = request.send().map_err(|error| self.fault(error))?;
            let status = response.status();
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            match location {
                _ if status == 200 => return Ok(response),
                Some(location) if status.is_redirection() => url = redirected(&url, location)?,
                _ => {
                    // A connection is kept only once its body has been read.
                    let _ = copy(response.take(1 << 16), std::io::sink(), |_| ());
                    return Err(Fault::Status(status.as_u16()));
                }
            }
        }
        Err(Fault::Invalid(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn fault(&self, error: reqwest::Error) -> Fault {
        let error = error.without_url();
        match (error.is_timeout(), error.is_connect()) {
            (true, true) => Fault::Timeout(CONNECT_TIMEOUT),
            (true, false) => Fault::Timeout(self.idle_timeout.unwrap_or(IDLE_TIMEOUT)),
            _ if error.is_builder() => Fault::Invalid(root_cause(&error)),
            _ => match error.proxy_url().and_then(|proxy| proxy.host_str()) {
                Some(proxy) => Fault::Network(format!("{} (proxy {proxy})", root_cause(&error))),
                None => Fault::Network(root_cause(&error)),
            },
        }
    }

    fn client(&self) -> Result<&Client, Fault> {
        let built = self.client.get_or_init(|| self.build().map_err(|error| root_cause(&error)));
        built.as_ref().map_err(|cause| Fault::Invalid(format!("cannot set up HTTP: {cause}")))
    }

    fn build(&self) -> reqwest::Result<Client> {
        install_crypto();
        let mut builder = Client::builder()
            .user_agent(concat!("ferro/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            // The blocking client applies this to each read, not to the whole body.
            .timeout(self.idle_timeout.unwrap_or(IDLE_TIMEOUT))
            .http2_initial_stream_window_size(8 << 20)
            .http2_initial_connection_window_size(32 << 20);
        for Proxy { for_https, link, bypass } in &self.proxies {
            let url = link.url().clone();
            let mut proxy =
                if *for_https { reqwest::Proxy::https(url) } else { reqwest::Proxy::http(url) }?;
            if let Some(login) = link.login() {
                proxy = proxy.basic_auth(&login.user, &login.password);
            }
            builder = builder.proxy(proxy.no_proxy(reqwest::NoProxy::from_string(bypass)));
        }
        builder.build()
    }
}

/// For a cluster's own web servers. Hadoop's and Spark's clients read no proxy variables, so hosts
/// that set them reach those directly. Loading the trusted roots takes longer than a submit.
pub fn direct_client(with_tls: bool) -> reqwest::blocking::ClientBuilder {
    install_crypto();
    let builder = Client::builder().no_proxy();
    if with_tls { builder } else { builder.tls_certs_only([]) }
}

/// Makes ring the process's TLS provider. Call it before building any TLS client.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and portable")]
pub fn install_crypto() {
    let mut provider = rustls::crypto::ring::default_provider();
    // The first group's key is made for each connection, and P-384's takes milliseconds.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // An error means that a provider is in place already.
    let _ = provider.install_default();
}

fn redirected(from: &url::Url, location: &str) -> Result<url::Url, Fault> {
    let to = from.join(location).map_err(|cause| Fault::Invalid(format!("redirect: {cause}")))?;
    match (from.scheme(), to.scheme()) {
        (_, "https") | ("http", "http") => Ok(to),
        (from, to) => Err(Fault::Invalid(format!("refused a redirect from {from} to {to}"))),
    }
}

/// Unlike `io::copy`, tells a broken connection from a full disk.
pub(crate) fn copy(
    mut from: impl Read,
    mut to: impl Write,
    mut progress: impl FnMut(u64),
) -> Result<u64, Fault> {
    let mut buffer = vec![0; 128 << 10];
    let mut done = 0;
    loop {
        let count = from.read(&mut buffer).map_err(|error| Fault::CutOff(root_cause(&error)))?;
        if count == 0 {
            return Ok(done);
        }
        to.write_all(&buffer[..count]).map_err(Fault::Write)?;
        done += count as u64;
        progress(done);
    }
}
