//! Files on web servers and in object stores.

use std::fs;

use super::repository::Server;
use super::{Lab, paths};
use crate::context::run;

const FORCE: &str = "-c spark.ferro.forceDownloadSchemes=*";

#[test]
fn a_uri_that_the_driver_can_read_stays_unless_it_is_forced() {
    let lab = Lab::new();
    lab.context.write("central/a/my data.txt", "a");
    lab.context.write("central/b/my data.txt", "b");
    let url = lab.server.url();
    let files = format!("{url}a/my%20data.txt?v=1,local:/c.txt,{url}b/my%20data.txt#b");
    assert_eq!(
        paths(&lab.submit(&format!("--files {files}")), "--files").join(","),
        files.replace("%20", " ")
    );
    assert!(lab.server.state().requests.is_empty());
    for text in ["a", "changed"] {
        lab.context.write("central/a/my data.txt", text);
        let found = paths(&lab.submit(&format!("{FORCE} --files {files}")), "--files");
        assert_eq!(
            (fs::read_to_string(&found[0]).unwrap().as_str(), found[1].as_str()),
            (text, "local:/c.txt")
        );
        assert_eq!(fs::read_to_string(&found[2]).unwrap(), "b");
    }
    assert_eq!(
        fs::read_dir(lab.context.path("cache/downloads-v1")).unwrap().count(),
        2,
        "an entry and its lock"
    );
}

#[test]
fn a_context_starts_with_a_downloaded_file_that_has_an_alias() {
    let lab = Lab::new();
    lab.context.write("central/a.txt", "fetched");
    let job = "from pyspark import *\nSparkContext()\nprint(open(SparkFiles.get('a.txt')).read())";
    lab.context.write("job.py", job);
    let submit = |file: &str| lab.context.run(&format!("submit --files {file}#b job.py"));
    let remote = submit(&format!("http://me:pw@{}/a.txt", lab.server.address));
    remote.succeeded().prints("fetched").lacks("file-alias");
    submit("central/a.txt").exited(1).says("[file-alias]").prints("URI has a fragment");
}

#[test]
fn in_a_drivers_pod_a_download_keeps_its_alias() {
    let lab = Lab::new();
    lab.context.write("central/a.txt", "a");
    let files = format!("--files {}a.txt#b,central/a.txt#c", lab.server.url());
    let outcome = lab.submit(&format!("{FORCE} -c spark.kubernetes.submitInDriver=true {files}"));
    assert!(paths(&outcome.lacks("file-alias"), "--files")[0].ends_with("/0/a.txt#b"));
}

#[test]
fn a_failed_download_names_the_file_and_leaves_nothing() {
    let lab = Lab::new();
    lab.context.write("central/a.jar", "whole");
    lab.server.state().cuts_jars = true;
    let url = format!("http://me:hunter2@{}", lab.server.address);
    for (path, cause) in
        [("none.jar", "none.jar: HTTP 404"), ("a.jar", "cut off"), ("a/..%2F..", "names no file")]
    {
        lab.submit(&format!("--jars {url}/{path}")).exited(1).says(cause).lacks("hunter2");
    }
    assert_eq!(fs::read_dir(lab.context.path("cache/downloads-v1")).unwrap().count(), 0);
}

#[test]
fn a_pod_gets_the_main_class_of_a_remote_jar_and_its_uri() {
    let mut lab = Lab::new();
    lab.context = lab.context.with_app();
    lab.context.write("central/app.jar", fs::read(lab.context.path("app.jar")).unwrap());
    let jar = format!("{}app.jar", lab.server.url());
    let cluster = "--master k8s://http://127.0.0.1:1 --deploy-mode cluster -c spark.kubernetes.container.image=i";
    let explain = format!("explain --json {cluster} --jars {jar} {jar}");
    let json = run(&mut lab.ferro(&explain)).succeeded().lacks("downloads-v1").json();
    assert_eq!([&json["job"]["main_class"], &json["job"]["file"]], ["demo.P", &jar]);
}

#[test]
fn a_stores_proxy_gets_its_login() {
    let lab = Lab::new();
    let proxy = Server::start(&lab.central.0);
    let port = proxy.address.rsplit(':').next().unwrap();
    let settings = format!(
        "endpoint={} access.key=k secret.key=s proxy.host=127.0.0.1 proxy.port={port} \
         proxy.username=me proxy.password=hunter/2",
        lab.server.url()
    );
    let options: String =
        settings.split(' ').map(|it| format!("-c spark.hadoop.fs.s3a.{it} ")).collect();
    lab.submit(&format!("{options} --files s3a://jobs/none")).exited(1).says("404").lacks("hunter");
    assert!(proxy.state().requests[0].contains("proxy-authorization: basic bwu6ahvudgvylzi="));
}
