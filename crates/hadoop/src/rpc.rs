//! Calls to a service that may have several servers, of which one is active.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcCallError, RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::{Error, Login, Result, Site};

/// How long one server has to accept before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The library reads site files from a folder. Ours are read already, so it gets one without any.
pub(crate) const NO_FOLDER: &str = "/dev/null";

pub(crate) struct Service {
    protocol: &'static str,
    pub(crate) addresses: Vec<String>,
    principal: KerberosServerPrincipal,
    settings: Configuration,
    login: Login,
    /// The server that is connected, or the one to try first.
    current: AtomicUsize,
    connection: Mutex<Option<Arc<RpcConnection<()>>>>,
}

impl Service {
    pub(crate) fn new(
        protocol: &'static str,
        addresses: Vec<String>,
        principal_key: &str,
        site: &Site,
        login: &Login,
    ) -> Result<Self> {
        let principal =
            match (site.get(&format!("{principal_key}.pattern")), site.get(principal_key)) {
                (None, Some(name)) => KerberosServerPrincipal::Configured(name),
                (pattern, _) => {
                    KerberosServerPrincipal::Pattern(pattern.unwrap_or_else(|| "*".into()))
                }
            };
        let settings = Configuration::new(Some(NO_FOLDER.into()), Some(site.client_settings()))?;
        let (current, connection) = Default::default();
        Ok(Self {
            protocol,
            addresses,
            principal,
            settings,
            login: login.clone(),
            current,
            connection,
        })
    }

    pub(crate) fn current(&self) -> usize {
        self.current.load(Ordering::Relaxed)
    }

    /// Sends the request until an active server answers, so it must be safe to repeat. Every server
    /// is tried before each pause. `waiting` hears of the first pause.
    pub(crate) async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
        patience: Duration,
        waiting: impl Fn(&str),
    ) -> Result<Reply> {
        let (request, started) = (request.encode_length_delimited_to_vec(), Instant::now());
        for round in 0.. {
            match self.round(method, &request).await {
                Err(Error::Unreachable(cause)) if started.elapsed() < patience => {
                    if round == 0 {
                        waiting(&cause);
                    }
                    sleep((Duration::from_millis(50) * (1 << round.min(8))).min(LONGEST_PAUSE))
                        .await;
                }
                reply => {
                    let malformed = |cause| {
                        Error::Invalid(format!("the reply to {method} is malformed: {cause}"))
                    };
                    return Reply::decode_length_delimited(reply?).map_err(malformed);
                }
            }
        }
        unreachable!("the rounds have no end")
    }

    /// One try more than there are servers, since the first may find only that a kept connection is dead.
    async fn round(&self, method: &str, request: &[u8]) -> Result<bytes::Bytes> {
        let mut cause = String::new();
        for _ in 0..=self.addresses.len() {
            let connection = self.connection().await?;
            let reply = connection.call(method, request).await.map_err(RpcCallError::into_error);
            match reply.map_err(Error::from) {
                Err(error) if is_elsewhere(&error) => {
                    cause = format!("{}: {error}", self.addresses[self.current()])
                }
                reply => return reply,
            }
            // Calls that ran side by side move on only once.
            if self.connection.lock().await.take_if(|kept| Arc::ptr_eq(kept, &connection)).is_some()
            {
                self.current.store((self.current() + 1) % self.addresses.len(), Ordering::Relaxed);
            }
        }
        Err(Error::Unreachable(cause))
    }

    async fn connection(&self) -> Result<Arc<RpcConnection<()>>> {
        let mut kept = self.connection.lock().await;
        if let Some(connection) = kept.as_ref().filter(|connection| connection.is_alive()) {
            return Ok(connection.clone());
        }
        let (index, connection) = self.connect_to_any().await?;
        self.current.store(index, Ordering::Relaxed);
        Ok(kept.insert(Arc::new(connection)).clone())
    }

    /// A host that is down never refuses, so the next does not wait for its time-out.
    async fn connect_to_any(&self) -> Result<(usize, RpcConnection<()>)> {
        let count = self.addresses.len();
        let mut untried = (0..count).map(|step| (self.current() + step) % count);
        let (mut pending, mut causes) = (FuturesUnordered::new(), Vec::new());
        while causes.len() < count {
            pending.extend(
                untried.next().map(|index| async move { (index, self.connect(index).await) }),
            );
            match tokio::time::timeout(HEAD_START, pending.next()).await {
                Ok(Some((index, Ok(connection)))) => return Ok((index, connection)),
                Ok(Some((_, Err(error)))) if !is_elsewhere(&error) => return Err(error),
                Ok(Some((index, Err(error)))) => {
                    causes.push(format!("{}: {error}", self.addresses[index]))
                }
                Ok(None) | Err(_) => {}
            }
        }
        Err(Error::Unreachable(causes.join("; ")))
    }

    async fn connect(&self, index: usize) -> Result<RpcConnection<()>> {
        let settings = RpcConnectionSettings {
            protocol: self.protocol,
            token_kind: "",
            token_service: "",
            token_service_aliases: &[],
            token: None,
            effective_user: self.login.claimed.clone(),
            auth: self.login.auth(),
            server_principal: Some(self.principal.clone()),
        };
        Ok(RpcConnection::connect(
            &self.addresses[index],
            settings,
            None,
            &self.settings,
            &Handle::current(),
        )
        .await?)
    }
}

fn is_elsewhere(error: &Error) -> bool {
    const NOT_NOW: [&str; 3] =
        ["StandbyException", "RetriableException", "RMNotYetActiveException"];
    matches!(error, Error::Unreachable(_)) || NOT_NOW.iter().any(|class| error.is_remote(class))
}
