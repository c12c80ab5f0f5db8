//! Who ferro is to the API server: the kubeconfig or the pod's own account, then Spark's settings on
//! top (`SparkKubernetesClientFactory`).

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client as HttpClient, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::{
    AuthInfo, Cluster, Config, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use spark::checks::slip_in_yaml;
use spark::{Conf, Env, Problem, Redactor};
use tower::{BoxError, ServiceBuilder};
use url::{Host, Url};

use super::{oidc, plugin};

const CONTEXT: &str = "spark.kubernetes.context";
const SUBMISSION: &str = "spark.kubernetes.authenticate.submission";
const TRUST_ALL: &str = "spark.kubernetes.trust.certificates";
const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, Default)]
pub struct Login {
    pub server: String,
    /// The kubeconfig's context, if one is in use.
    pub context: Option<String>,
    /// The context's own server, where the master names another.
    pub other_server: Option<String>,
    /// The context's namespace, or the pod's.
    pub namespace: Option<String>,
    /// Where the credentials come from, in words.
    pub source: String,
    pub request_timeout: Duration,
    connect_timeout: Duration,
    cluster: Cluster,
    user: AuthInfo,
    /// The kubeconfig that defines the user, and the name there.
    user_entry: (PathBuf, String),
}

/// What the kubeconfigs hold.
#[derive(Default)]
struct Found {
    login: Option<Login>,
    /// A context or a cluster that they name and lack. The submit may need neither.
    gap: Option<String>,
}

impl Login {
    /// Without a master, the server is the kubeconfig's, or the pod's own.
    pub fn load(conf: &Conf, env: &Env) -> Result<Self> {
        let Found { login, gap } = Self::from_kubeconfig(conf, env)?;
        let login = login.or_else(|| Self::in_pod(env));
        let mut login = login.unwrap_or_else(|| Self::anonymous(gap.as_deref()));
        if let Some(master) =
            conf.get("spark.master").and_then(|master| master.strip_prefix("k8s://"))
        {
            login.aim_at(master);
        }
        login.server = login.cluster.server.clone().ok_or_else(|| {
            Problem::new("no cluster is named")
                .all_evidence(gap)
                .hint("pass --master, or select a context in your kubeconfig")
        })?;
        login.apply(conf)?;
        Ok(login)
    }

    fn anonymous(cause: Option<&str>) -> Self {
        let cause = cause.map(|cause| format!(", since {cause}")).unwrap_or_default();
        Self { source: format!("no credentials{cause}"), ..Self::default() }
    }

    fn from_kubeconfig(conf: &Conf, env: &Env) -> Result<Found> {
        let (mut all, mut entries) = (Kubeconfig::default(), Vec::new());
        for path in kubeconfig_paths(env).iter().filter(|path| path.exists()) {
            let file = read_kubeconfig(path)?;
            entries.extend(file.auth_infos.iter().map(|user| (path.clone(), user.name.clone())));
            all = all.merge(file)?;
        }
        let chosen = conf.get(CONTEXT).filter(|name| !name.is_empty());
        let current = all.current_context.as_deref().filter(|name| !name.is_empty());
        let Some(name) = chosen.or(current) else { return Ok(Found::default()) };
        let Some(context) =
            all.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref())
        else {
            let names: Vec<_> = all.contexts.iter().map(|context| context.name.as_str()).collect();
            let others = format!("it has [{}]", names.join(", "));
            if chosen.is_some() {
                let why = format!("the kubeconfig has no such context; {others}");
                return Err(conf.invalid(CONTEXT, &why).into());
            }
            let gap = format!("the kubeconfig's current-context `{name}` does not exist; {others}");
            return Ok(Found { login: None, gap: Some(gap) });
        };
        let cluster = all.clusters.iter().find(|it| it.name == context.cluster);
        let user = all.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
        let entry = entries.into_iter().find(|(_, name)| Some(name) == context.user.as_ref());
        let lacks = |kind: &str, wanted: &str, names: Vec<&str>| {
            let others = names.join(", ");
            format!(
                "the kubeconfig lacks the {kind} `{wanted}` of its context `{name}`; it has [{others}]"
            )
        };
        let mut source = match context.user.as_deref().filter(|it| !it.is_empty()) {
            None => {
                format!("no credentials, since the kubeconfig's context `{name}` names no user")
            }
            Some(wanted) if user.is_none() => {
                let users = all.auth_infos.iter().map(|it| &*it.name).collect();
                format!("no credentials, since {}", lacks("user", wanted, users))
            }
            Some(wanted) => format!("the user `{wanted}` of the kubeconfig's context `{name}`"),
        };
        let clusters = || all.clusters.iter().map(|it| &*it.name).collect();
        let gap = cluster.is_none().then(|| lacks("cluster", &context.cluster, clusters()));
        // With a master, what is missed is the cluster's certificate authority.
        source.extend(gap.iter().map(|gap| format!(", and {gap}")));
        let login = Self {
            user_entry: entry.unwrap_or_default(),
            source,
            context: Some(name.to_owned()),
            namespace: context.namespace.clone(),
            cluster: cluster.and_then(|it| it.cluster.clone()).unwrap_or_default(),
            user: user.and_then(|it| it.auth_info.clone()).unwrap_or_default(),
            ..Self::default()
        };
        Ok(Found { login: Some(login), gap })
    }

    fn in_pod(env: &Env) -> Option<Self> {
        let (host, port) =
            env.get("KUBERNETES_SERVICE_HOST").zip(env.get("KUBERNETES_SERVICE_PORT"))?;
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let mut login = Self { source: "this pod's service account".into(), ..Self::default() };
        login.namespace = Some(std::fs::read_to_string(format!("{POD_ACCOUNT}/namespace")).ok()?);
        login.cluster.server = Some(format!("https://{host}:{port}"));
        login.cluster.certificate_authority = Some(format!("{POD_ACCOUNT}/ca.crt"));
        login.user.token_file = Some(format!("{POD_ACCOUNT}/token"));
        Some(login)
    }

    fn aim_at(&mut self, master: &str) {
        let server =
            if master.contains("://") { master.to_owned() } else { format!("https://{master}") };
        let own = self.cluster.server.replace(server.clone());
        self.other_server = own.filter(|own| Url::parse(own).ok() != Url::parse(&server).ok());
        // As with kubectl, credentials for one server do not travel to another in the clear.
        if self.other_server.is_some() && !server.starts_with("https:") {
            (self.user, self.source) = (AuthInfo::default(), "no credentials".into());
        }
    }

    fn apply(&mut self, conf: &Conf) -> Result<()> {
        let setting = |ending: &str| conf.get(&format!("{SUBMISSION}.{ending}")).map(str::to_owned);
        let (token, token_file) = (setting("oauthToken"), setting("oauthTokenFile"));
        if token.is_some() && token_file.is_some() {
            return Err(conf
                .invalid(&format!("{SUBMISSION}.oauthTokenFile"), "`oauthToken` is set too")
                .into());
        }
        let (certificate, key) = (setting("clientCertFile"), setting("clientKeyFile"));
        // The server would go by the kubeconfig's certificate, and not by the token that was asked for.
        if token.is_some() || token_file.is_some() || certificate.is_some() {
            self.source = format!("{SUBMISSION}.*");
            self.user = AuthInfo::default();
            (self.user.token, self.user.token_file) =
                (token.map(|token| token.trim().into()), token_file);
            (self.user.client_certificate, self.user.client_key) = (certificate, key);
        }
        if let Some(authority) = setting("caCertFile") {
            (self.cluster.certificate_authority, self.cluster.certificate_authority_data) =
                (Some(authority), None);
        }
        if conf.boolean(TRUST_ALL, false)? {
            self.cluster.insecure_skip_tls_verify = Some(true);
        }
        let millis = |key| {
            conf.number(key).map(|given| match given.unwrap_or(10_000) {
                0 => Duration::from_secs(24 * 3600),
                millis => Duration::from_millis(millis),
            })
        };
        self.request_timeout = millis("spark.kubernetes.submission.requestTimeout")?;
        self.connect_timeout = millis("spark.kubernetes.submission.connectionTimeout")?;
        Ok(())
    }

    /// The settings with which a later command reaches the same cluster: paths, never a token.
    pub fn settings(&self, conf: &Conf) -> Vec<(String, String)> {
        let mut settings =
            vec![("spark.master".to_owned(), format!("k8s://{}", Redactor::urls(&self.server)))];
        settings.extend(self.context.clone().map(|name| (CONTEXT.to_owned(), name)));
        settings.extend(conf.get(TRUST_ALL).map(|value| (TRUST_ALL.to_owned(), value.to_owned())));
        for key in ["caCertFile", "clientCertFile", "clientKeyFile", "oauthTokenFile"]
            .map(|it| format!("{SUBMISSION}.{it}"))
        {
            let path = conf.get(&key).and_then(|path| std::path::absolute(path).ok());
            settings.extend(path.map(|path| (key, path.display().to_string())));
        }
        settings
    }

    /// Gets fresh credentials: a token file is read again, and a plugin run again.
    pub async fn session(&self) -> Result<kube::Client> {
        fetch::install_crypto();
        let login = self.clone();
        let config = match self.user.exec.is_some() || self.user.auth_provider.is_some() {
            true => tokio::task::spawn_blocking(move || login.config()).await?,
            false => login.config(),
        };
        let client = config.and_then(|config| match config.proxy_url {
            Some(_) => Ok(config.try_into()?),
            None => multiplexed(&config),
        });
        client.with_context(|| format!("cannot sign in with {}", self.source))
    }

    fn config(&self) -> Result<Config> {
        let url =
            Url::parse(&self.server).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.with_context(|| {
            format!("`{}` is not an http or https URL", Redactor::urls(&self.server))
        })?;
        let mut config = Config::try_from(self.as_kubeconfig())?;
        (config.connect_timeout, config.default_retry) = (Some(self.connect_timeout), false);
        let is_plain = url.scheme() == "http";
        if is_plain || config.accept_invalid_certs {
            // Spares reading the system's roots.
            config.root_cert = Some(Vec::new());
        }
        // As in kubectl, HTTPS_PROXY is for https, and not for this machine.
        if self.cluster.proxy_url.is_none() && (is_plain || is_loopback(&url)) {
            config.proxy_url = None;
        }
        if let Some(path) = config.auth_info.token_file.take() {
            let bytes =
                std::fs::read(&path).with_context(|| format!("cannot read the token in {path}"))?;
            config.auth_info.token = Some(jvm::decode(&bytes).0.trim().into());
        }
        if oidc::settings(&config.auth_info).is_some() {
            let (path, name) = &self.user_entry;
            config.auth_info.token = Some(oidc::token(path, name)?.into());
            config.auth_info.auth_provider = None;
        }
        plugin::resolve(&mut config.auth_info)?;
        Ok(config)
    }

    fn as_kubeconfig(&self) -> Kubeconfig {
        let name = || "ferro".to_owned();
        let context =
            kube::config::Context { cluster: name(), user: Some(name()), ..Default::default() };
        Kubeconfig {
            clusters: vec![NamedCluster {
                name: name(),
                cluster: Some(self.cluster.clone()),
                ..Default::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                name: name(),
                auth_info: Some(self.user.clone()),
                ..Default::default()
            }],
            contexts: vec![NamedContext {
                name: name(),
                context: Some(context),
                ..Default::default()
            }],
            current_context: Some(name()),
            ..Default::default()
        }
    }
}

fn kubeconfig_paths(env: &Env) -> Vec<PathBuf> {
    match env.get("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(list).collect(),
        None => {
            env.get("HOME").map(|home| Path::new(home).join(".kube/config")).into_iter().collect()
        }
    }
}

pub fn read_kubeconfig(path: &Path) -> Result<Kubeconfig> {
    let unreadable =
        |why: &str| anyhow::anyhow!("cannot read the kubeconfig {}: {why}", path.display());
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error.to_string()))?;
    // The library panics on UTF-16 that ends in half a character.
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled {
        return Err(unreadable("it is not all UTF-8, or all UTF-16; save it as UTF-8"));
    }
    Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser quotes the lines around a fault, and those may hold a token.
        kube::config::KubeconfigError::Parse(error) => {
            let line = error.location().map_or(1, |place| place.line());
            let slip = slip_in_yaml(&text).map(|slip| format!("; {slip}")).unwrap_or_default();
            unreadable(&format!("it is not valid at line {line}{slip}"))
        }
        other => unreadable(&other.to_string()),
    })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// `kube`'s own client speaks HTTP/1.1, where each request in parallel costs a TLS handshake.
fn multiplexed(config: &Config) -> Result<kube::Client> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    // Without pings, a connection that died in silence would swallow every later request.
    let http = HttpClient::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(Duration::from_secs(15))
        .http2_keep_alive_timeout(Duration::from_secs(10))
        .http2_keep_alive_while_idle(true)
        .build(tls.enable_all_versions().wrap_connector(tcp));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, ""))
}
