//! All that the server reads from its machine, before it takes a request.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};
use spark::args::{Arguments, Flag};
use spark::kubernetes::request::{Base, Shared, is_sign_in};
use spark::sources::Sources;
use spark::{Master, Origin, Redactor, Setting};

use super::submitter::Submitter;
use super::{Settings, log};
use crate::kubernetes::{Client, Login, inputs};
use crate::site::{Site, files};
use crate::{checks, output, toolchain};

pub async fn submitter(
    site: &Site,
    arguments: &Arguments,
    settings: &Settings,
) -> Result<Submitter> {
    let sources = files::sources(arguments, Some(&site.conf_dir()))?;
    let conf = sources.layer(arguments);
    toolchain::check_pin(&site.spark, conf.setting(toolchain::PIN_KEY))?;
    let api_server = |setting: &Setting| match Master::parse(setting, site.spark.release) {
        Ok(Master::Kubernetes(server)) => Ok(server),
        _ => Err(setting.must_be("a Kubernetes master").hint("use k8s://https://HOST:PORT")),
    };
    // A master of another kind in spark-defaults.conf is for other commands.
    let given = conf.setting(Flag::Master.key()).filter(|it| matches!(it.origin, Origin::Flag(_)));
    given.map(api_server).transpose()?;

    let login = Login::load(&conf, &site.env)?;
    let mut servers = vec![Redactor::urls(&login.server).into_owned()];
    for alias in &settings.aliases {
        servers.push(api_server(&Setting::new("an alias", alias, Origin::Flag("--master-alias")))?);
    }
    let base = Base {
        spark: site.spark.clone(),
        known: checks::known_settings(site),
        servers,
        user: inputs::user(&site.env),
        shared: shared(site, sources, settings.shares_conf)?,
    };

    // This also opens the connection that the submits then share.
    let client = Client::connect(login).await?;
    let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let review: Value = (client.call(Method::POST, path, &json!({})).await)
        .map_err(|fault| client.problem("cannot reach the cluster", &fault))?;
    let user = review["status"]["userInfo"]["username"].as_str().unwrap_or("an unknown user");
    log(format_args!("Spark {} on {}, as {user}", site.spark.version, base.servers[0]));
    Ok(Submitter::new(base, client))
}

fn shared(site: &Site, mut defaults: Sources, is_wanted: bool) -> Result<Shared> {
    if !is_wanted {
        if let Some(file) = defaults.files.first() {
            output::note(format_args!("jobs get {} only with --share-conf", file.path));
        }
        return Ok(Shared::default());
    }
    let places = [Flag::Master.key(), Flag::DeployMode.key()];
    for file in &mut defaults.files {
        file.properties.retain(|it| !is_sign_in(&it.key) && !places.contains(&&*it.key));
    }
    Ok(Shared {
        defaults,
        conf_files: inputs::conf_files(site)?,
        hadoop_files: inputs::hadoop_files(&site.env)?,
    })
}
