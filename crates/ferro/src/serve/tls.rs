//! Mutual TLS, from files that may be renewed while the server runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use super::log;
use crate::site::files;

#[derive(Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Of the clients.
    pub authority: PathBuf,
}

/// The files' texts, in the order of their fields.
type Texts = [String; 3];

pub struct Tls {
    files: TlsFiles,
    texts: Texts,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn load(files: TlsFiles) -> Result<Self> {
        let texts = files.read()?;
        Ok(Self { acceptor: files.acceptor(&texts)?, files, texts })
    }

    /// Files that are half renewed, or broken, leave the earlier ones in use.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        if let Some(texts) = self.files.read().ok().filter(|texts| *texts != self.texts) {
            match self.files.acceptor(&texts) {
                Ok(acceptor) => {
                    self.acceptor = acceptor;
                    log("using the new TLS files");
                }
                Err(error) => log(format_args!("keeping the earlier TLS files: {error:#}")),
            }
            self.texts = texts;
        }
        self.acceptor.clone()
    }
}

impl TlsFiles {
    fn read(&self) -> Result<Texts> {
        let read = |path: &Path| {
            files::read(&path.to_string_lossy()).map(|bytes| jvm::decode(&bytes).0.to_string())
        };
        Ok([read(&self.certificate)?, read(&self.key)?, read(&self.authority)?])
    }

    fn acceptor(&self, [chain, key, authority]: &Texts) -> Result<TlsAcceptor> {
        let mut roots = RootCertStore::empty();
        for root in certificates(authority, &self.authority)? {
            roots.add(root).with_context(|| format!("cannot use {}", self.authority.display()))?;
        }
        let (name, owner) = (self.key.display(), self.certificate.display());
        // The parser's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
        let key = key.with_context(|| format!("{name} holds no unencrypted key in PEM"))?;
        fetch::install_crypto();
        let ring = CryptoProvider::get_default().context("TLS is not set up")?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone());
        let mut config = ServerConfig::builder_with_provider(ring.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(certificates(chain, &self.certificate)?, key)
            .with_context(|| format!("cannot use {name} as the key of {owner}"))?;
        // A resumed session would outlast its client's certificate.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}

fn certificates(text: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let all = all.unwrap_or_default();
    ensure!(!all.is_empty(), "{} holds no certificate in PEM", path.display());
    Ok(all)
}
