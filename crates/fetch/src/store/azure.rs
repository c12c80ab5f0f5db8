//! The `fs.azure.*` settings.

use super::{Access, Options, simple_name};
use crate::Fault;

/// `fs.azure.NAME`, which `fs.azure.NAME.HOST` overrides.
fn setting<'a>(access: &'a Access, authority: &str, name: &str) -> Option<&'a str> {
    let host = authority.rsplit('@').next()?;
    access
        .setting(&format!("fs.azure.{name}.{host}"))
        .or_else(|| access.setting(&format!("fs.azure.{name}")))
}

pub(super) fn needs_hadoop(access: &Access, authority: &str) -> Option<String> {
    let native: [(_, &[_]); 4] = [
        ("account.auth.type", &["SharedKey", "OAuth", "SAS"]),
        ("account.keyprovider", &["SimpleKeyProvider"]),
        ("sas.token.provider.type", &["FixedSASTokenProvider"]),
        (
            "account.oauth.provider.type",
            &["ClientCredsTokenProvider", "MsiTokenProvider", "WorkloadIdentityTokenProvider"],
        ),
    ];
    let is_other = |(name, known): &(&str, &[&str])| {
        setting(access, authority, name).is_some_and(|value| !known.contains(&simple_name(value)))
    };
    native.into_iter().find(is_other).map(|(name, _)| format!("fs.azure.{name}"))
}

pub(super) fn options(access: &Access, authority: &str) -> Result<Options, Fault> {
    let expected = || Fault::Invalid("expected abfss://CONTAINER@ACCOUNT.dfs.DOMAIN/PATH".into());
    let (container, host) = authority.split_once('@').ok_or_else(expected)?;
    let (account, _) = host.split_once('.').ok_or_else(expected)?;
    // The library speaks to the account's blob service, which holds the same files.
    let mut all =
        vec![("endpoint".into(), format!("https://{}", host.replacen(".dfs.", ".blob.", 1)))];
    let credentials = credentials(|name| setting(access, authority, name));
    // The library prefers some kinds of credentials, so a variable could otherwise beat a setting.
    let is_secret =
        |name: &str| ["_key", "_token", "_secret"].iter().any(|end| name.ends_with(end));
    all.extend(
        access
            .variables("AZURE_")
            .into_iter()
            .filter(|(name, _)| credentials.is_empty() || !is_secret(name)),
    );
    all.extend(credentials);
    all.extend(super::options([
        ("container_name", Some(container)),
        ("account_name", Some(account)),
    ]));
    Ok(all)
}

fn credentials<'a>(setting: impl Fn(&'static str) -> Option<&'a str>) -> Options {
    match setting("account.auth.type") {
        Some("SAS") => super::options([("sas_token", setting("sas.fixed.token"))]),
        Some("OAuth") => {
            // The endpoint is AUTHORITY/TENANT/oauth2/….
            let endpoint = setting("account.oauth2.client.endpoint");
            let issuer = endpoint.and_then(|url| url.split_once("/oauth2/")?.0.rsplit_once('/'));
            super::options([
                ("client_id", setting("account.oauth2.client.id")),
                ("client_secret", setting("account.oauth2.client.secret")),
                ("authority_host", issuer.map(|(authority, _)| authority)),
                (
                    "tenant_id",
                    issuer.map(|(_, tenant)| tenant).or(setting("account.oauth2.msi.tenant")),
                ),
                ("msi_endpoint", setting("account.oauth2.msi.endpoint")),
                ("federated_token_file", setting("account.oauth2.token.file")),
            ])
        }
        _ => super::options([("account_key", setting("account.key"))]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accounts_own_settings_beat_general_ones_and_variables() {
        let settings = [
            ("auth.type", "SharedKey"),
            ("auth.type.a.dfs.invalid", "OAuth"),
            ("oauth2.client.secret", "s"),
            ("oauth2.client.endpoint", "https://login.invalid/t/oauth2/token"),
        ];
        let access = Access {
            settings: settings
                .map(|(key, value)| (format!("fs.azure.account.{key}"), value.into()))
                .into(),
            environment: [("AZURE_STORAGE_ACCOUNT_KEY".into(), "other".into())].into(),
        };
        let options = options(&access, "c@a.dfs.invalid").unwrap();
        assert!(
            options
                .iter()
                .all(|(name, _)| name.parse::<object_store::azure::AzureConfigKey>().is_ok())
        );
        let values: Vec<_> = options.iter().map(|(_, value)| value.as_str()).collect();
        assert_eq!(values, ["https://a.blob.invalid", "s", "https://login.invalid", "t", "c", "a"]);
    }
}
