//! The YARN submits that need Java code: those with tokens other than HDFS's, mostly.

use super::KEYTAB_KEY;
use crate::{Conf, Env, Result};

const FAILOVER_PROVIDERS: [&str; 3] = ["ConfiguredRM", "RequestHedgingRM", "AutoRefreshRM"];

/// Whether the user leaves the tokens of `service` switched on.
pub fn wants_tokens(conf: &Conf, service: &str) -> Result<bool> {
    let keys = [
        "spark.security.credentials",
        "spark.yarn.security.tokens",
        "spark.yarn.security.credentials",
    ];
    let setting =
        keys.iter().find_map(|prefix| conf.setting(&format!("{prefix}.{service}.enabled")));
    setting.map_or(Ok(true), crate::Setting::boolean)
}

/// `site` looks up Hadoop's, Hive's and HBase's settings. The reason completes "because …".
pub fn reason(
    conf: &Conf,
    env: &Env,
    site: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>> {
    let is = |key, value: &str| site(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
    let kerberos = is("hadoop.security.authentication", "kerberos");
    let service = |name, needed: bool| Ok(kerberos && needed && wants_tokens(conf, name)?);
    let provider = site("yarn.client.failover-proxy-provider")
        .filter(|_| is("yarn.resourcemanager.ha.enabled", "true"));
    let is_known = |class: &str| {
        FAILOVER_PROVIDERS.iter().any(|it| class.ends_with(&format!(".{it}FailoverProxyProvider")))
    };
    let timeline = is("yarn.timeline-service.enabled", "true")
        && is("yarn.timeline-service.http-authentication.type", "kerberos");
    let reasons = [
        (
            env.get("HADOOP_TOKEN_FILE_LOCATION").is_some(),
            "HADOOP_TOKEN_FILE_LOCATION holds tokens to sign in with and pass on",
        ),
        (
            provider.is_some_and(|class| !is_known(&class)),
            "yarn.client.failover-proxy-provider names a class of its own",
        ),
        // With a keytab the driver fetches this one itself.
        (
            service(
                "hive",
                site("hive.metastore.uris").is_some() && conf.get(KEYTAB_KEY).is_none(),
            )?,
            "the job needs a Hive token",
        ),
        (
            service("hbase", is("hbase.security.authentication", "kerberos"))?,
            "the job needs an HBase token",
        ),
        (
            service("kafka", conf.with_prefix("spark.kafka.clusters.").next().is_some())?,
            "the job needs a Kafka token",
        ),
        (kerberos && timeline, "the job needs a token of YARN's timeline service"),
    ];
    Ok(reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    #[test]
    fn hive_needs_stock_only_under_kerberos_with_no_keytab_and_its_tokens_on() {
        let needs_stock = |method: &str, key: &str| {
            let mut conf = Conf::default();
            conf.set(key, "false", Origin::Default);
            let site =
                [("hadoop.security.authentication", method), ("hive.metastore.uris", "thrift://h")];
            let site = |key: &str| site.iter().find(|it| it.0 == key).map(|it| it.1.to_owned());
            reason(&conf, &Env::default(), site).unwrap().is_some()
        };
        assert!(needs_stock("KERBEROS", "spark.other"));
        assert!(!needs_stock("simple", "spark.other"));
        assert!(!needs_stock("kerberos", KEYTAB_KEY));
        assert!(!needs_stock("kerberos", "spark.security.credentials.hive.enabled"));
    }
}
