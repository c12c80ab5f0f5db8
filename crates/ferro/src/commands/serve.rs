//! `ferro serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use spark::args::{Arguments, Flag};
use spark::handover::{self, Engine};
use spark::{Problem, units};

use crate::serve::{self, Settings, TlsFiles};
use crate::site::Site;

#[derive(clap::Args)]
pub struct Options {
    /// Where to take submits. Any but a loopback address needs mutual TLS
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where to serve health and metrics too, without TLS
    #[arg(long, value_name = "IP:PORT")]
    status_listen: Option<SocketAddr>,
    /// The server's certificate and its chain, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_client_ca"])]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authority whose certificates may submit
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// The one cluster to submit to [default: the kubeconfig's, or the pod's own]
    #[arg(long, value_name = "k8s://URL")]
    master: Option<String>,
    /// Another name by which requests may call that cluster
    #[arg(long, value_name = "k8s://URL")]
    master_alias: Vec<String>,
    /// A Spark setting for signing in to the cluster. Jobs do not get it
    #[arg(short, long, value_name = "KEY=VALUE")]
    conf: Vec<String>,
    /// Give every job spark-defaults.conf and the files of the conf folder and of HADOOP_CONF_DIR
    #[arg(long)]
    share_conf: bool,
    /// Submits at a time
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    /// Submits that may wait for their turn; more get a 503
    #[arg(long, value_name = "N", default_value_t = 256)]
    queue: u16,
    /// How long a client may take over the handshake, the headers or the body
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = time)]
    client_timeout: Duration,
    /// How long submits may go on after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = time)]
    drain_timeout: Duration,
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_hours(1);
    let time = units::duration(text, Duration::from_secs(1));
    time.filter(|time| allowed.contains(time)).ok_or("give a time from 1ms to 1h, such as 20s")
}

pub fn run(options: Options) -> Result<ExitCode> {
    let tls = (options.tls_cert.zip(options.tls_key).zip(options.tls_client_ca))
        .map(|((certificate, key), authority)| TlsFiles { certificate, key, authority });
    ensure!(
        tls.is_some() || options.listen.ip().is_loopback(),
        Problem::new(format!(
            "whoever reaches {} could start pods with this server's credentials",
            options.listen
        ))
        .hint("listen on 127.0.0.1, or give --tls-cert, --tls-key and --tls-client-ca")
    );
    let master = options.master.iter().map(|master| format!("{}={master}", Flag::Master.key()));
    let settings = options.conf.into_iter().chain(master);
    let words = Vec::from_iter(settings.flat_map(|pair| [Flag::Conf.name().to_owned(), pair]));
    let arguments = Arguments::parse(&words)?;
    let site = Site::load(&arguments)?;
    if let Engine::Stock(reason) = handover::decide(&site.env, &site.spark, None)? {
        bail!(
            Problem::new(format!("the server cannot submit, because {reason}"))
                .hint("it never hands over to spark-submit; use the operator's own submitter")
        );
    }
    let settings = Settings {
        listen: options.listen,
        status_listen: options.status_listen,
        tls,
        aliases: options.master_alias,
        shares_conf: options.share_conf,
        concurrency: options.concurrency.into(),
        queue: options.queue.into(),
        client_timeout: options.client_timeout,
        drain_timeout: options.drain_timeout,
    };
    serve::run(&site, &arguments, settings).map(|()| ExitCode::SUCCESS)
}
