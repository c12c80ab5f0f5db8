//! Connections: how many, how slow, and how they end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{self, AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::tls::Tls;
use super::{Cancel, Server, log, routes};

/// Beyond those whose submit has a place: idle ones, probes, and those that are told to come back.
const SPARE_CONNECTIONS: usize = 256;
/// For the headers of a request.
const BUFFER: usize = 64 << 10;
/// Then a connection takes no new request, so renewed certificates and new replicas come into use.
const LIFETIME: Duration = Duration::from_mins(10);
/// And after this much more it is cut, even if its client is not reading.
const LAST_REQUEST: Duration = Duration::from_mins(5);
const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Port {
    Submits,
    Status,
}

pub struct Listener {
    socket: TcpListener,
    server: Arc<Server>,
    port: Port,
    tls: Option<Tls>,
}

impl Listener {
    pub async fn bind(
        server: &Arc<Server>,
        address: SocketAddr,
        port: Port,
        tls: Option<Tls>,
    ) -> Result<Self> {
        let socket = TcpListener::bind(address).await;
        let socket = socket.with_context(|| format!("cannot listen at {address}"))?;
        Ok(Self { socket, server: server.clone(), port, tls })
    }

    pub fn url(&self) -> Result<String> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        Ok(format!("{scheme}://{}", self.socket.local_addr()?))
    }

    /// Ends after `stop`, once every connection has had its last answer.
    pub async fn run(self, stop: Cancel) {
        let Self { socket, server, port, mut tls } = self;
        let places = if port == Port::Submits { server.intake.capacity } else { 0 };
        let mut open = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept(), if open.len() < places + SPARE_CONNECTIONS => accepted,
                Some(_) = open.join_next() => continue,
                () = stop.cancelled() => break,
            };
            match accepted {
                Ok((stream, _)) => {
                    let connection =
                        Connection { server: server.clone(), port, stop: stop.clone() };
                    open.spawn(connection.greet(stream, tls.as_mut().map(Tls::acceptor)));
                }
                Err(error) => {
                    log(format_args!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(200)).await;
                }
            }
        }
        drop(socket);
        while open.join_next().await.is_some() {}
    }
}

struct Connection {
    server: Arc<Server>,
    port: Port,
    stop: Cancel,
}

impl Connection {
    async fn greet(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return self.serve(stream).await };
        let peer = stream.peer_addr().map_or(String::new(), |peer| peer.ip().to_string());
        let handshake = timeout(self.server.settings.client_timeout, tls.accept(stream));
        match self.stop.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => self.serve(stream).await,
            // A probe that only connects is no news.
            Some(Ok(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                log(format_args!("no TLS with {peer}: {error}"))
            }
            _ => {}
        }
    }

    async fn serve(self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| {
            routes::answer(self.server.clone(), self.port, request).map(Ok::<_, Infallible>)
        });
        let outcome = {
            // The wait for headers also ends an idle connection.
            let mut connection = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(self.server.settings.client_timeout)
                    .max_buf_size(BUFFER)
                    .serve_connection(TokioIo::new(&mut stream), service)
            );
            match self.stop.run_until_cancelled(timeout(LIFETIME, connection.as_mut())).await {
                Some(Ok(outcome)) => outcome.ok(),
                _ => {
                    connection.as_mut().graceful_shutdown();
                    timeout(LAST_REQUEST, connection).await.ok().and_then(Result::ok)
                }
            }
        };
        // Closing on a body that is unread would reset the connection, and lose the refusal.
        if outcome.is_some() {
            let _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
        }
    }
}
