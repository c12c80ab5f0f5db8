//! The REST submitter of kubeflow's spark-operator. `spark::kubernetes::request` plans each request.
//!
//! The server keeps no record of submits: the driver's pod is the record.

mod intake;
mod listener;
mod metrics;
mod reply;
mod routes;
mod start;
mod submitter;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use spark::args::Arguments;
use tokio::runtime::Builder;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken as Cancel;

use self::intake::Intake;
use self::listener::{Listener, Port};
use self::metrics::Metrics;
use self::submitter::Submitter;
use self::tls::Tls;
pub use self::tls::TlsFiles;
use crate::output;
use crate::signals::Signals;
use crate::site::Site;

/// Plans are made on these, so that a large one holds up no other request.
const THREADS: usize = 4;
/// How long submits that are cut short get to remove their objects.
const WITHDRAWAL: Duration = Duration::from_secs(10);

pub struct Settings {
    pub listen: SocketAddr,
    pub status_listen: Option<SocketAddr>,
    pub tls: Option<TlsFiles>,
    pub aliases: Vec<String>,
    pub shares_conf: bool,
    pub concurrency: usize,
    pub queue: usize,
    pub client_timeout: Duration,
    pub drain_timeout: Duration,
}

struct Server {
    settings: Settings,
    submitter: Submitter,
    intake: Intake,
    metrics: Metrics,
    /// No more submits are taken.
    draining: Cancel,
    /// Those that are left are withdrawn.
    overdue: Cancel,
}

pub fn run(site: &Site, arguments: &Arguments, settings: Settings) -> Result<()> {
    // A panic's message may quote a request.
    std::panic::set_hook(Box::new(|panic| {
        log(format_args!(
            "a bug at {}",
            panic.location().map_or(String::new(), |at| at.to_string())
        ))
    }));
    let runtime =
        Builder::new_current_thread().max_blocking_threads(THREADS).enable_all().build()?;
    let result = runtime.block_on(serve(site, arguments, settings));
    runtime.shutdown_background();
    result
}

async fn serve(site: &Site, arguments: &Arguments, settings: Settings) -> Result<()> {
    let tls = settings.tls.clone().map(Tls::load).transpose()?;
    let server = Arc::new(Server {
        submitter: start::submitter(site, arguments, &settings).await?,
        intake: Intake::new(settings.concurrency, settings.queue),
        metrics: Metrics::default(),
        draining: Cancel::new(),
        overdue: Cancel::new(),
        settings,
    });
    let mut signals = Signals::catch()?;
    let submits = Listener::bind(&server, server.settings.listen, Port::Submits, tls).await?;
    if let Some(address) = server.settings.status_listen {
        let status = Listener::bind(&server, address, Port::Status, None).await?;
        log(format_args!("health and metrics at {}", status.url()?));
        tokio::spawn(status.run(Cancel::new()));
    }
    log(format_args!("listening at {}{}", submits.url()?, routes::SUBMIT));
    let connections = tokio::spawn(submits.run(server.draining.clone()));

    signals.next().await;
    server.draining.cancel();
    log("draining");
    let mut drained = std::pin::pin!(async {
        let _ = connections.await;
        // A submit outlives a caller that has hung up.
        server.intake.emptied().await;
    });
    tokio::select! {
        _ = timeout(server.settings.drain_timeout, &mut drained) => {}
        _ = signals.next() => {}
    }
    let (running, waiting) = server.intake.load();
    if running + waiting > 0 {
        server.overdue.cancel();
        let _ = timeout(WITHDRAWAL, drained).await;
        bail!("submits were cut short: {running} running and {waiting} waiting");
    }
    log("stopped");
    Ok(())
}

/// Of a request, only its id and the names of its driver may be passed here.
fn log(text: impl std::fmt::Display) {
    output::line(format_args!("{:.3} {text}", jiff::Timestamp::now()));
}
