//! The `fs.gs.*` settings.

use super::{Access, Options};

/// The connector reads each setting under two prefixes.
fn setting<'a>(access: &'a Access, name: &str) -> Option<&'a str> {
    ["fs.gs", "google.cloud"].iter().find_map(|prefix| access.setting(&format!("{prefix}.{name}")))
}

pub(super) fn needs_hadoop(access: &Access) -> Option<String> {
    let native = [
        "APPLICATION_DEFAULT",
        "COMPUTE_ENGINE",
        "SERVICE_ACCOUNT_JSON_KEYFILE",
        "UNAUTHENTICATED",
    ];
    let java_only = [
        "auth.access.token.provider",
        "auth.access.token.provider.impl",
        "auth.impersonation.service.account",
        "auth.service.account.keyfile",
        "auth.service.account.private.key",
        "encryption.key",
    ];
    let other_type = setting(access, "auth.type").filter(|kind| !native.contains(kind));
    let name = java_only.into_iter().find(|name| setting(access, name).is_some());
    name.or(other_type.map(|_| "auth.type")).map(|name| format!("fs.gs.{name}"))
}

pub(super) fn options(access: &Access, bucket: &str) -> Options {
    let is_anonymous = setting(access, "auth.type") == Some("UNAUTHENTICATED")
        || setting(access, "auth.null.enable") == Some("true");
    let mut all = access.variables("GOOGLE_");
    all.extend(super::options([
        ("bucket", Some(bucket)),
        ("service_account_path", setting(access, "auth.service.account.json.keyfile")),
        ("base_url", setting(access, "storage.root.url").map(|url| url.trim_end_matches('/'))),
        ("skip_signature", is_anonymous.then_some("true")),
        ("disable_bulk_delete", Some("true")),
    ]));
    all
}
