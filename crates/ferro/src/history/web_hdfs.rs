//! Reads a file that is still being written. The NameNode's length leaves out the open block,
//! which is all of most logs, and the native client stops there. WebHDFS does not.

use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop::{Location, Site};
use reqwest::blocking::Response;
use reqwest::{Url, header};

use crate::storage::Storage;

pub fn open(storage: &Storage, file: &Location) -> Result<Response> {
    let (site, login) = (storage.files.site(), storage.files.login());
    let client =
        fetch::direct_client(uses_tls(site)).connect_timeout(Duration::from_secs(5)).build()?;
    let ask = |server: &str| -> Result<Response> {
        let mut url = Url::parse(&format!("{server}/webhdfs/v1{}", Location::escape(&file.path)))?;
        url.query_pairs_mut().append_pair("op", "OPEN");
        let request = if site.uses_kerberos() {
            let token =
                BASE64_STANDARD.encode(login.negotiate(url.host_str().unwrap_or_default())?);
            client.get(url).header(header::AUTHORIZATION, format!("Negotiate {token}"))
        } else {
            url.query_pairs_mut().append_pair("user.name", &login.user);
            client.get(url)
        };
        // The redirect to a DataNode carries a delegation token in its URL.
        let response = request.send().and_then(Response::error_for_status);
        Ok(response.map_err(reqwest::Error::without_url)?)
    };
    // A standby NameNode refuses.
    let mut outcome = Err(anyhow!("only hdfs: has a WebHDFS address"));
    for server in servers(site, file, &storage.root) {
        outcome = outcome
            .or_else(|_| ask(&server).map_err(|it| it.context(format!("WebHDFS at {server}"))));
    }
    outcome
}

fn uses_tls(site: &Site) -> bool {
    site.get("dfs.http.policy").is_some_and(|policy| policy.eq_ignore_ascii_case("HTTPS_ONLY"))
}

fn servers(site: &Site, file: &Location, default: &Location) -> Vec<String> {
    if file.scheme != "hdfs" {
        return Vec::new();
    }
    let (scheme, port) = if uses_tls(site) { ("https", 9871) } else { ("http", 9870) };
    let (key, host) = (format!("dfs.namenode.{scheme}-address"), file.host_and_port().0);
    let ids = site.list(&format!("dfs.ha.namenodes.{host}"));
    let mut addresses: Vec<_> =
        ids.iter().filter_map(|id| site.get(&format!("{key}.{host}.{id}"))).collect();
    if ids.is_empty() {
        let named = site.get(&key).filter(|_| default.host_and_port().0 == host);
        addresses.push(named.map_or(format!("{host}:{port}"), |it| it.replace("0.0.0.0", host)));
    }
    addresses.iter().map(|address| format!("{scheme}://{address}")).collect()
}
