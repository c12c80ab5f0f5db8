//! What is settled with no cluster to ask.

use crate::context::{Context, Outcome, run};

const DEAD: (&str, &str) = ("yarn.resourcemanager.address", "127.0.0.1:1");
const KERBEROS: (&str, &str) = ("hadoop.security.authentication", "kerberos");

fn ferro(site: &[(&str, &str)], command: &str, line: &str) -> Outcome {
    let context = Context::new();
    let properties =
        site.iter().map(|(key, value)| format!("<property name='{key}' value='{value}'/>"));
    context.write(
        "hadoop/yarn-site.xml",
        format!("<configuration>{}</configuration>", String::from_iter(properties)),
    );
    context.write("job.py", "");
    let line = format!("{command} --master yarn --deploy-mode cluster {line}");
    let mut ferro = context.ferro(&line);
    ferro.env("HADOOP_CONF_DIR", context.path("hadoop")).env("KRB5CCNAME", context.path("ticket"));
    run(ferro.env("KRB5_CONFIG", context.write("krb5.conf", "")))
}

#[test]
fn with_no_address_it_stops_and_names_the_files_read() {
    let default = ("yarn.resourcemanager.hostname", "0.0.0.0");
    let outcome = ferro(&[default], "explain", "job.py").exited(1);
    outcome
        .says("names no ResourceManager")
        .says("hadoop/yarn-site.xml")
        .says("no yarn-site.xml in");
}

#[test]
fn a_dead_resource_manager_is_named_when_patience_ends() {
    let outcome =
        ferro(&[DEAD, ("yarn.resourcemanager.connect.max-wait.ms", "100")], "submit", "job.py");
    let outcome = outcome.exited(1).says("no ResourceManager answers: 127.0.0.1:1");
    assert!(outcome.stderr.matches("waiting for an active").count() <= 1, "{}", outcome.stderr);
}

#[test]
fn no_ticket_and_an_unreadable_keytab_are_found_first() {
    ferro(&[DEAD, KERBEROS], "submit", "job.py")
        .exited(1)
        .says("no Kerberos ticket")
        .says("run kinit");
    let outcome = ferro(&[DEAD, KERBEROS], "submit", "--principal a@B --keytab gone job.py");
    outcome.exited(1).says("cannot read the keytab").says("from --keytab");
}

#[test]
fn a_proxy_user_and_a_principal_conflict_with_both_origins() {
    let outcome =
        ferro(&[DEAD], "submit", "--proxy-user u -c spark.yarn.principal=p --keytab k job.py");
    outcome.exited(1).says("from --proxy-user").says("from --conf");
}

#[test]
fn staging_on_the_local_disk_warns_unless_a_folder_was_named() {
    ferro(&[DEAD], "explain", "job.py").succeeded().prints("[yarn-staging]");
    let named = ferro(&[DEAD], "explain", "-c spark.yarn.stagingDir=/shared job.py");
    named.succeeded().lacks("[yarn-staging]");
}

#[test]
fn explain_rounds_containers_and_hides_secrets_without_a_cluster() {
    let line = "-c spark.yarn.appMasterEnv.DB_PASSWORD=hunter2 --driver-java-options -Dsecret=hunter2 job.py --password hunter2";
    let outcome = ferro(&[DEAD], "explain", line).succeeded().lacks("hunter2");
    outcome.prints("1408 MiB, for which YARN grants 2048 MiB").prints("[yarn-unreachable]");
}

#[test]
fn staging_on_a_file_system_that_ferro_lacks_needs_stock() {
    let outcome = ferro(&[DEAD], "submit", "-c spark.yarn.stagingDir=ofs://127.0.0.1:1/a job.py");
    outcome.exited(1).says("because ferro cannot stage files on ofs:");
}
