//! Which of the submitter's variables go to the driver.

use crate::{Conf, Env, Redactor, Release, Result};

pub const SEND_KEY: &str = "spark.ferro.standalone.sendEnv";
const FILTER_KEY: &str = "spark.standalone.submit.filterEnvironment";

pub type Variables = Vec<(String, String)>;

/// Spark's own variables, as stock picks them (`RestSubmissionClient.filterSystemEnvironment`).
pub fn for_rest(env: &Env, conf: &Conf, release: &Release) -> (Variables, Vec<String>) {
    let is_sent = |name: &str| {
        let is_dropped = release.filters_driver_environment && is_local(name);
        (is_sparks(name) && !is_dropped) || (release.has_mesos && name.starts_with("MESOS_"))
    };
    without_credentials(env, conf, is_sent)
}

pub fn for_rpc(env: &Env, conf: &Conf, release: &Release) -> Result<(Variables, Vec<String>)> {
    let only_sparks = release.filters_driver_environment && conf.boolean(FILTER_KEY, true)?;
    let is_sent = |name: &str| !is_local(name) && (is_sparks(name) || !only_sparks);
    Ok(without_credentials(env, conf, |name| is_listed(conf, name) || is_sent(name)))
}

fn is_sparks(name: &str) -> bool {
    name.strip_prefix("SPARK_")
        .is_some_and(|rest| !matches!(rest, "ENV_LOADED" | "HOME" | "CONF_DIR"))
}

/// With these, a driver on another machine would try to bind this machine's address.
fn is_local(name: &str) -> bool {
    matches!(name, "SPARK_LOCAL_IP" | "SPARK_LOCAL_HOSTNAME")
}

/// What is sent, and the names of what is withheld.
fn without_credentials(
    env: &Env,
    conf: &Conf,
    is_wanted: impl Fn(&str) -> bool,
) -> (Variables, Vec<String>) {
    let redactor = Redactor::new(conf);
    let (sent, withheld): (Vec<_>, Vec<_>) = (env.iter())
        .filter(|(name, _)| is_wanted(name))
        .partition(|(name, value)| is_listed(conf, name) || !is_credential(name, value, &redactor));
    let withheld = withheld.into_iter().map(|(name, _)| name.to_owned());
    (sent.into_iter().map(owned).collect(), withheld.collect())
}

fn is_listed(conf: &Conf, name: &str) -> bool {
    conf.list(SEND_KEY).any(|entry| match entry.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == entry,
    })
}

fn is_credential(name: &str, value: &str, redactor: &Redactor) -> bool {
    const LAST_WORDS: [&str; 8] = ["KEY", "PASS", "PW", "PAT", "AUTH", "JWT", "CREDS", "COOKIE"];
    let last_word = name.rsplit('_').next().unwrap_or_default();
    // A path that merely speaks of a secret, as `PATH` may, holds none.
    let assigns_secret = |word: &str| {
        word.split_once(['=', ':'])
            .is_some_and(|(key, _)| !key.contains('/') && redactor.is_secret(&format!(";{key}")))
    };
    let by_name = redactor.is_secret(name)
        || LAST_WORDS.iter().any(|word| word.eq_ignore_ascii_case(last_word))
        || name
            .split('_')
            .any(|word| matches!(&*word.to_uppercase(), "PASS" | "SSHPASS" | "PGPASS"));
    let by_value = || {
        Redactor::urls(value) != value
            || value.contains("PRIVATE KEY-----")
            || value.split([' ', ';', '&', ',', '\n']).any(assigns_secret)
    };
    !value.is_empty() && (by_name || by_value())
}

fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    const SECRETS: [(&str, &str); 10] = [
        ("AIRFLOW__CORE__FERNET_KEY", "x"),
        ("AWS_SECRET_ACCESS_KEY", "x"),
        ("CONN", r#"{"login": "me", "password": "x"}"#),
        ("DATABASE_URL", "postgres://me:x@db.invalid/a"),
        ("DSN", "server=a;pwd=x"),
        ("GH_TOKEN", "x"),
        ("MYSQL_PWD", "x"),
        ("OPTS", "-Da=1 -Ddb.password=x"),
        ("PG_PASS_PROD", "x"),
        ("SSHPASS", "x"),
    ];
    const PLAIN: [(&str, &str); 4] = [
        ("OLDPWD", "/home/me"),
        ("PATH", "/opt/tokenizers/bin:/usr/bin"),
        ("PWD", "/home/me/secrets"),
        ("SSH_AUTH_SOCK", "/run/agent"),
    ];

    #[test]
    fn spark_4_3_sends_only_its_own_variables() {
        let env = Env::new([("A", "1"), ("SPARK_A", "1"), ("SPARK_LOCAL_IP", "1")].map(owned));
        let (mut conf, release) = (Conf::default(), Release::named("4.3").unwrap());
        let sparks = [owned(("SPARK_A", "1"))];
        assert_eq!(for_rest(&env, &conf, release).0, sparks);
        assert_eq!(for_rpc(&env, &conf, release).unwrap().0, sparks);
        conf.set(FILTER_KEY, "false", Origin::Default);
        assert_eq!(
            for_rpc(&env, &conf, release).unwrap().0,
            [("A", "1"), ("SPARK_A", "1")].map(owned)
        );
    }

    #[test]
    fn credentials_are_withheld_unless_listed() {
        let local = [("SPARK_LOCAL_IP", "10.0.0.1")];
        let env = Env::new(SECRETS.into_iter().chain(PLAIN).chain(local).map(owned));
        let mut conf = Conf::default();
        let (sent, withheld) = for_rpc(&env, &conf, Release::DEFAULT).unwrap();
        assert_eq!(sent, PLAIN.map(owned));
        assert_eq!(withheld, SECRETS.map(|(name, _)| name));
        conf.set(SEND_KEY, "AWS_*, DSN,GH", Origin::Default);
        let (sent, _) = for_rpc(&env, &conf, Release::DEFAULT).unwrap();
        assert_eq!(sent[..2], [SECRETS[1], SECRETS[4]].map(owned));
        assert_eq!(sent.len(), PLAIN.len() + 2);
    }

    #[test]
    fn rest_withholds_credentials_among_sparks_variables() {
        let all = [("DB_TOKEN", "x"), ("SPARK_DB_TOKEN", "x"), ("SPARK_USER", "me")];
        let sent = for_rest(&Env::new(all.map(owned)), &Conf::default(), Release::DEFAULT);
        assert_eq!(sent, (vec![owned(all[2])], vec!["SPARK_DB_TOKEN".to_owned()]));
    }
}
