//! The ways to sign in that need a plugin, an issuer or a proxy. `cluster` has those over TLS.

use std::fs;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::NO_WAIT;
use super::scripted::{Api, Reply};
use crate::context::{Context, Outcome, run};

fn kubeconfig(cluster: &str, user: &str) -> String {
    format!(
        "# mine\nclusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n\
         contexts: [{{name: main, context: {{cluster: c, user: u}}}}]\ncurrent-context: main\n"
    )
}

fn signed_in(api: &Api, user: &str) -> Context {
    let context = Context::new();
    context.write("kubeconfig", kubeconfig(&format!("server: '{}'", api.url), user));
    context
}

fn submit(context: &Context, api: &Api, more: &str) -> Outcome {
    context.run(&format!("submit {} {more} local:///a.jar", api.flags()))
}

fn last_token(api: &Api) -> String {
    api.requests().pop().unwrap().authorization
}

const PLUGIN: &str = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, \
    args: [runs], env: [{name: STEM, value: t}], installHint: Get the plugin.}";

#[test]
fn a_plugin_runs_once_and_again_when_its_token_expires_during_the_wait() {
    let api = Api::start(|api, request| match (&*request.action(), &*request.authorization) {
        ("WATCH pods" | "GET pods", "Bearer t1") => Some(Reply::Refuse(401, "Unauthorized", "no")),
        ("GET pods", _) => Some(Reply::Json(api.ended(0))),
        _ => None,
    });
    let context = signed_in(&api, PLUGIN);
    let script = r#"#!/bin/sh
        echo "$KUBERNETES_EXEC_INFO" >> "$1"
        echo "{\"status\": {\"token\": \"$STEM$(wc -l < "$1")\"}}""#;
    context.write_script("plugin", script);
    submit(&context, &api, "").succeeded().lacks("warning");
    assert_eq!(last_token(&api), "Bearer t2");
    let runs = fs::read_to_string(context.path("runs")).unwrap();
    assert_eq!(runs.matches("ExecCredential").count(), 2);
}

#[test]
fn a_plugin_that_is_missing_or_fails_says_so() {
    let api = Api::sound();
    let context = signed_in(&api, PLUGIN);
    submit(&context, &api, "")
        .exited(1)
        .says("cannot run the credential plugin")
        .says("Get the plugin.");
    context.write_script("plugin", "#!/bin/sh\necho 'SSO session expired' >&2; exit 3");
    submit(&context, &api, "").exited(1).says("SSO session expired").says("the user `u`");
    context.write_script("plugin", "#!/bin/sh\necho hunter2");
    submit(&context, &api, "").exited(1).says("printed no ExecCredential").lacks("hunter2");
    assert_eq!(api.actions(), [""; 0]);
}

#[test]
fn an_oidc_token_is_refreshed_once_and_saved() {
    let token = |expiry: u64| {
        format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
    };
    let issuer = Api::start(move |issuer, request| {
        Some(match &*request.path {
            "/token" if request.body.contains("refresh_token=once-1") && request.repeats == 0 => {
                Reply::Json(json!({"id_token": token(1 << 40), "refresh_token": "once-2"}))
            }
            "/token" => Reply::Refuse(400, "", ""),
            _ => Reply::Json(json!({"token_endpoint": format!("{}/token", issuer.url)})),
        })
    });
    let user = |token: &str, refresh: &str| {
        let tokens = format!("id-token: {token}, refresh-token: {refresh}");
        let config =
            format!("idp-issuer-url: '{}', client-id: a, client-secret: b, {tokens}", issuer.url);
        format!("auth-provider: {{name: oidc, config: {{{config}}}}}")
    };
    let api = Api::sound();
    let context = signed_in(&api, &user(&token(1), "once-1"));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| submit(&context, &api, NO_WAIT).succeeded());
        }
    });
    assert_eq!(last_token(&api), format!("Bearer {}", token(1 << 40)));
    let saved = kubeconfig(&format!("server: '{}'", api.url), &user(&token(1 << 40), "once-2"));
    assert_eq!(fs::read_to_string(context.path("kubeconfig")).unwrap(), saved);
}

#[test]
fn a_kubeconfigs_proxy_carries_every_request() {
    let (context, proxy) = (Context::new(), Api::sound());
    let cluster = format!("server: 'http://127.0.0.1:1', proxy-url: '{}'", proxy.url);
    context.write("kubeconfig", kubeconfig(&cluster, "token: t"));
    submit(&context, &proxy, &format!("{NO_WAIT} --master k8s://http://127.0.0.1:1")).succeeded();
    assert_eq!(proxy.actions()[0], "CONNECT 127.0.0.1:1");
    proxy.only("Pod");
}

#[test]
fn kubeconfigs_merge_and_a_setting_picks_the_context() {
    let api = Api::sound();
    let context = signed_in(&api, "token: first");
    let second = "\u{feff}users: [{name: v, user: {tokenFile: token}}]\r\n\
                  contexts: [{name: other, context: {cluster: c, user: v}}]\r\n";
    context.write("more/config", second);
    context.write("more/token", "\u{feff}second\r\n");
    for (setting, token) in [("", "first"), ("-c spark.kubernetes.context=other", "second")] {
        let mut ferro =
            context.ferro(&format!("submit {} {NO_WAIT} {setting} local:///a.jar", api.flags()));
        run(ferro.env("KUBECONFIG", "kubeconfig:none:more/config")).succeeded();
        assert_eq!(last_token(&api), format!("Bearer {token}"));
    }
}

#[test]
fn a_current_context_that_does_not_exist_is_named() {
    let (context, open) = (Context::new(), Api::sound());
    let closed = Api::start(|_, _| Some(Reply::Refuse(401, "Unauthorized", "no")));
    let text = kubeconfig(&format!("server: '{}'", closed.url), "token: t");
    context.write("kubeconfig", text.replace("current-context: main", "current-context: gone"));
    submit(&context, &closed, NO_WAIT)
        .exited(1)
        .says("current-context `gone` does not exist; it has [main]");
    submit(&context, &open, NO_WAIT).succeeded();
}

#[test]
fn a_user_or_a_cluster_that_a_context_names_in_vain_is_named() {
    let closed = Api::start(|_, _| Some(Reply::Refuse(401, "Unauthorized", "no")));
    let (context, text) =
        (Context::new(), kubeconfig(&format!("server: '{}'", closed.url), "token: t"));
    for (old, new, cause) in [
        ("user: u", "user: gone", "lacks the user `gone` of its context `main`; it has [u]"),
        (", user: u", "", "context `main` names no user"),
        (
            "cluster: c",
            "cluster: gone",
            "lacks the cluster `gone` of its context `main`; it has [c]",
        ),
    ] {
        context.write("kubeconfig", text.replace(old, new));
        submit(&context, &closed, NO_WAIT).exited(1).says(cause);
        context.run("status default:a").exited(1).says(cause);
    }
}

#[test]
fn a_token_goes_to_no_other_plain_server_and_into_no_message() {
    let (context, api) = (Context::new(), Api::sound());
    context.write("kubeconfig", kubeconfig("server: 'https://127.0.0.1:1'", "token: hunter2"));
    submit(&context, &api, NO_WAIT).succeeded();
    assert_eq!(last_token(&api), "");
    context.write("kubeconfig", "users:\n- name: u\n  user: {token: hunter2\nclusters: []");
    submit(&context, &api, NO_WAIT).exited(1).says("cannot read the kubeconfig").lacks("hunter2");
}
