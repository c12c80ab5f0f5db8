//! Runs a kubeconfig's credential plugin, as EKS, GKE and AKS use. `kube` can, but it runs the
//! plugin three times for one client, and a run of `aws eks get-token` takes far longer than a submit.

use std::io::{IsTerminal, stdin};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use spark::Problem;

/// Replaces the user's plugin by the credentials that it gives.
pub fn resolve(user: &mut AuthInfo) -> Result<()> {
    let Some(plugin) = user.exec.take().filter(|_| user.token.is_none()) else { return Ok(()) };
    let program =
        plugin.command.as_deref().context("the kubeconfig's `exec` entry has no command")?;
    // A parser's message could quote the credential.
    let reply: Value = serde_json::from_slice(&run(program, &plugin)?).unwrap_or_default();
    let field = |name: &str| reply["status"][name].as_str().filter(|text| !text.is_empty());
    user.token = field("token").map(Into::into);
    if let (Some(certificate), Some(key)) = (field("clientCertificateData"), field("clientKeyData"))
    {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    } else if user.token.is_none() {
        bail!(
            "the credential plugin `{program}` printed no ExecCredential with a token or a certificate"
        );
    }
    Ok(())
}

fn run(program: &str, plugin: &ExecConfig) -> Result<Vec<u8>> {
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && stdin().is_terminal();
    let mut spec = json!({"interactive": interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    let variables =
        plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let output = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        // Its prompts, such as a device code to enter, and its errors are for the user.
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint =
                plugin.install_hint.as_deref().map_or("install it, or put it on PATH", str::trim);
            Problem::new(format!("cannot run the credential plugin `{program}`: {error}"))
                .hint(hint)
        })?;
    if !output.status.success() {
        bail!("the credential plugin `{program}` failed ({})", output.status);
    }
    Ok(output.stdout)
}
