//! Logs that are still on a NodeManager, through its web service.

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop::Login;
use hadoop::records::ApplicationId;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header};
use serde_json::Value;

use super::connection::Connection;

/// How much a log may grow between learning its length and reading it.
const SLACK: u64 = 16 << 10;

pub struct Nodes<'a> {
    client: Client,
    login: &'a Login,
    scheme: &'static str,
}

impl<'a> Nodes<'a> {
    pub fn new(site: &hadoop::Site, login: &'a Login) -> Result<Self> {
        let is_tls = site
            .get("yarn.http.policy")
            .is_some_and(|policy| policy.eq_ignore_ascii_case("HTTPS_ONLY"));
        // A redirect means that the node has the log no more.
        let builder = fetch::direct_client(is_tls).redirect(reqwest::redirect::Policy::none());
        let client = builder.connect_timeout(Duration::from_secs(5)).build()?;
        Ok(Self { client, login, scheme: if is_tls { "https" } else { "http" } })
    }

    /// A log from `offset` on, or `None` if the node does not have it. `node` is `host:port`.
    pub fn read(
        &self,
        node: &str,
        container: &str,
        file: &str,
        offset: u64,
    ) -> Result<Option<impl Read + use<>>> {
        let mut url = Url::parse(&format!("{}://{node}/ws/v1/node/containers", self.scheme))?;
        url.path_segments_mut().expect("the URL has a host").extend([container, "logs", file]);
        // The service counts only from the end of a log, and tells its length with each answer.
        let mut tail = if offset == 0 { u64::MAX >> 1 } else { 1 };
        loop {
            url.set_query(Some(&format!("size=-{tail}")));
            let Some(mut body) = self.get(url.clone())?.map(BufReader::new) else {
                return Ok(None);
            };
            let Some(length) = local_length(&mut body)? else { return Ok(None) };
            let wanted = length.saturating_sub(offset);
            if wanted <= tail {
                io::copy(&mut body.by_ref().take(tail.min(length) - wanted), &mut io::sink())?;
                return Ok(Some(body.take(wanted)));
            }
            tail = 2 * wanted + SLACK;
        }
    }

    /// The container and the node of each attempt's driver, which only the web service tells once it has ended.
    pub fn drivers(
        &self,
        Connection { manager, storage }: &Connection,
        id: ApplicationId,
    ) -> Result<Vec<(String, String)>> {
        let (service, port) = if self.scheme == "https" {
            ("webapp.https.address", 8090)
        } else {
            ("webapp.address", 8088)
        };
        let mut servers = hadoop::resource_manager_addresses(storage.files.site(), service, port);
        let active = manager.active().min(servers.len());
        servers.rotate_left(active);
        for server in servers {
            let url = Url::parse(&format!(
                "{}://{server}/ws/v1/cluster/apps/{id}/appattempts",
                self.scheme
            ))?;
            let Some(response) = self.get(url)? else { continue };
            let reply: Value = serde_json::from_reader(BufReader::new(response))?;
            let place = |it: &Value| {
                Some((it["containerId"].as_str()?.into(), it["nodeHttpAddress"].as_str()?.into()))
            };
            let attempts = reply["appAttempts"]["appAttempt"].as_array().into_iter().flatten();
            return Ok(attempts.filter_map(place).collect());
        }
        Ok(Vec::new())
    }

    fn get(&self, mut url: Url) -> Result<Option<Response>> {
        url.query_pairs_mut().append_pair("user.name", &self.login.user);
        let host = url.host_str().unwrap_or_default();
        let send = |request: reqwest::blocking::RequestBuilder| {
            request
                .send()
                .map_err(reqwest::Error::without_url)
                .with_context(|| format!("cannot reach YARN's web service on {host}"))
        };
        let mut response = send(self.client.get(url.clone()))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let token = BASE64_STANDARD.encode(self.login.negotiate(host)?);
            response = send(
                self.client
                    .get(url.clone())
                    .header(header::AUTHORIZATION, format!("Negotiate {token}")),
            )?;
        }
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!("YARN's web service on {host} does not let {} read this log", self.login.user)
            }
            _ => Ok(None),
        }
    }
}

/// Reads the lines that come before a log's content.
fn local_length(body: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut length = None;
    for line in body.take(4096).lines() {
        match line?.split_once(':').map(|(name, value)| (name, value.trim())) {
            Some(("LogAggregationType", kind)) if kind != "LOCAL" => break,
            Some(("LogLength", number)) => length = number.parse().ok(),
            Some(("LogContents", _)) => return Ok(length),
            _ => {}
        }
    }
    Ok(None)
}
