//! A kubeconfig's `oidc` auth provider. `kube` can refresh its token, but does not save the new
//! refresh token; where an issuer takes each only once, that would sign kubectl out.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kube::config::AuthInfo;
use reqwest::Certificate;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::sign_in::read_kubeconfig;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token with fewer seconds left is refreshed.
const MARGIN: i64 = 10;

type Settings = HashMap<String, String>;

pub fn settings(user: &AuthInfo) -> Option<&Settings> {
    user.auth_provider.as_ref().filter(|it| it.name == "oidc").map(|it| &it.config)
}

/// A valid ID token for a user of this kubeconfig.
pub fn token(kubeconfig: &Path, user: &str) -> Result<String> {
    let path = fs::canonicalize(kubeconfig)?;
    let folder = path.parent().unwrap_or(&path);
    // Submits at the same moment refresh once. The lock is on the folder, as the file is replaced.
    let _lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let users = read_kubeconfig(&path)?.auth_infos;
    let found = users.iter().find(|it| it.name == user);
    let old = found.and_then(|it| settings(it.auth_info.as_ref()?)).context("the user is gone")?;
    if let Some(token) = old.get(ID_TOKEN).filter(|token| !has_expired(token)) {
        return Ok(token.clone());
    }
    let reply = refresh(old).context("cannot refresh the OIDC token")?;
    let token = reply["id_token"].as_str().context("the OIDC issuer sent no ID token")?;
    let new = [(ID_TOKEN, Some(token)), (REFRESH_TOKEN, reply["refresh_token"].as_str())];
    let changes = new.into_iter().filter_map(|(name, new)| Some((old.get(name)?.as_str(), new?)));
    // A kubeconfig may be mounted read-only; the token is good all the same.
    let _ = replace(&path, folder, changes);
    Ok(token.to_owned())
}

fn has_expired(token: &str) -> bool {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    };
    expiry().is_none_or(|expiry| (expiry as i64) < jiff::Timestamp::now().as_second() + MARGIN)
}

fn refresh(settings: &Settings) -> Result<Value> {
    let get = |name: &str| settings.get(name).map(String::as_str).filter(|it| !it.is_empty());
    let need = |name: &str| get(name).with_context(|| format!("the kubeconfig has no {name}"));
    let authority = match (get("idp-certificate-authority-data"), get("idp-certificate-authority"))
    {
        (Some(data), _) => Some(BASE64_STANDARD.decode(data)?),
        (_, Some(path)) => Some(fs_err::read(path)?),
        _ => None,
    };
    let mut http = Client::builder();
    if let Some(pem) = authority {
        http = http.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
    }
    let (http, issuer) = (http.build()?, need("idp-issuer-url")?.trim_end_matches('/'));
    let discovery = ask(http.get(format!("{issuer}/.well-known/openid-configuration")))?;
    let endpoint = discovery["token_endpoint"].as_str().context("the issuer names no endpoint")?;

    let (id, secret) = (need("client-id")?, get("client-secret"));
    let grant = [("grant_type", "refresh_token"), ("refresh_token", need(REFRESH_TOKEN)?)];
    let post = |more: &[(&str, &str)]| {
        let form = Serializer::new(String::new()).extend_pairs(grant).extend_pairs(more).finish();
        http.post(endpoint).header("content-type", "application/x-www-form-urlencoded").body(form)
    };
    match secret {
        // Issuers differ in where they take the secret, so kubectl tries both too.
        Some(secret) => ask(post(&[]).basic_auth(id, Some(secret)))
            .or_else(|_| ask(post(&[("client_id", id), ("client_secret", secret)]))),
        None => ask(post(&[("client_id", id)])),
    }
}

fn ask(request: RequestBuilder) -> Result<Value> {
    let response = request.send()?;
    let status = response.status();
    let reply: Value = serde_json::from_reader(response).unwrap_or_default();
    if !status.is_success() {
        bail!("the issuer answered {status} {}", reply["error"].as_str().unwrap_or_default());
    }
    Ok(reply)
}

/// Swaps the tokens in the text, which keeps the user's comments and layout.
fn replace<'a>(
    path: &Path,
    folder: &Path,
    changes: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<()> {
    let mut text = jvm::decode(&fs::read(path)?).0.into_owned();
    for (old, new) in changes.filter(|(old, _)| !old.is_empty()) {
        text = text.replace(old, new);
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(fs::metadata(path)?.permissions())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}
