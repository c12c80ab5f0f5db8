//! Submits that read from and write to the real servers of `lab/store`.

#[path = "../../../../fetch/tests/fetch/lab.rs"]
pub mod servers;

use std::fs;
use std::process::Command;

use fetch::store::{Access, Stores};
use fetch::{Http, Link};
use rustix::process::Signal;

use super::{Lab, jars, paths};
use crate::context::run;
use crate::kubernetes::scripted::{Api, Reply};
use crate::kubernetes::{NO_WAIT, Running, eventually};
use servers::{PASSWORD, Server, USER};

struct Store {
    lab: Lab,
    endpoint: String,
}

impl Store {
    fn signed_in(&self, mut command: Command) -> Command {
        command.env("AWS_ACCESS_KEY_ID", USER).env("AWS_SECRET_ACCESS_KEY", PASSWORD);
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        // Were core-site.xml not read, requests would still stay on this machine.
        command.env("HTTPS_PROXY", self.lab.server.url());
        command
    }

    fn upload(&self, api: &Api, folder: &str, options: &str) -> Command {
        let path = format!("-c spark.kubernetes.file.upload.path=s3a://{folder}");
        self.signed_in(
            self.lab.ferro(&format!("submit {} {NO_WAIT} {path} {options}", api.flags())),
        )
    }

    fn client(&self) -> Stores {
        let access = Access {
            settings: [
                ("endpoint", &*self.endpoint),
                ("access.key", USER),
                ("secret.key", PASSWORD),
            ]
            .map(|(key, value)| (format!("fs.s3a.{key}"), value.into()))
            .into(),
            ..Access::default()
        };
        Stores::new(access).unwrap()
    }

    fn unfinished_uploads(&self) -> usize {
        let link = Link::parse(&format!("{}/public?uploads", self.endpoint)).unwrap();
        String::from_utf8(Http::new().read(&link, 1 << 20).unwrap())
            .unwrap()
            .matches("<Upload>")
            .count()
    }

    fn jars(&self, pattern: &str) -> String {
        let submit = self.lab.ferro(&format!("submit --jars s3a://{pattern} app.py"));
        jars(run(&mut self.signed_in(submit)))
    }
}

#[test]
#[ignore = "installs an S3 server"]
fn s3() {
    let lab = Lab::new();
    let server = Server::start("s3", &lab.context.path(""));
    let store = Store { lab, endpoint: format!("http://{}", server.address) };
    let property = format!("<name>fs.s3a.endpoint</name><value>{}</value>", store.endpoint);
    let site = format!("<configuration><property>{property}</property></configuration>");
    store.lab.context.write("conf/core-site.xml", site);
    store.lab.context.write("my lib.jar", "lib");
    what_is_uploaded_for_a_pod_runs_here_too(&store);
    a_pod_template_is_read_from_the_store(&store);
    yarn_stages(&store.lab, "s3a://jobs/ready", |explain| store.signed_in(explain), "ready");
    a_web_identity_signs_in(&store);
    a_packed_environment_is_uploaded_once(&store);
    a_refused_submit_leaves_no_object(&store);
    an_interrupted_upload_leaves_no_parts(&store);
}

fn what_is_uploaded_for_a_pod_runs_here_too(store: &Store) {
    let (context, api) = (&store.lab.context, Api::sound());
    context.compile("app.jar", "demo.P", include_str!("../P.java"));
    run(&mut store.upload(&api, "jobs/sound", "--jars 'my lib.jar' app.jar")).succeeded();
    let config = api.only("ConfigMap");
    let properties = config["data"]["spark.properties"].as_str().unwrap().replace("\\:", ":");
    let listed = properties.lines().find_map(|line| line.strip_prefix("spark.jars=")).unwrap();
    let uploaded = listed.rsplit(',').next().unwrap();
    assert_eq!(store.jars("jobs/sound/*/m*.jar"), "my lib");
    // This Spark has no S3 connector, so stock cannot run the job.
    let submit = context.ferro(&format!("submit {uploaded} one"));
    run(&mut store.signed_in(submit)).succeeded().prints("args=[one]").lacks(PASSWORD);
}

fn a_pod_template_is_read_from_the_store(store: &Store) {
    let file = store.lab.context.write("pod.yaml", "metadata: {labels: {from: s3}}\n");
    let uri = "s3a://jobs/pod.yaml";
    store.client().upload(&file, uri, |_, _| ()).unwrap();
    let (api, template) =
        (Api::sound(), format!("-c spark.kubernetes.driver.podTemplateFile={uri}"));
    let submit =
        |more| run(&mut store.upload(&api, "jobs", &format!("{template} {more} local:///a.jar")));
    submit("").succeeded();
    assert_eq!(api.only("Pod")["metadata"]["labels"]["from"], "s3");
    submit("-c spark.hadoop.fs.s3a.custom.signers=x").exited(1).says("Spark's own spark-submit");
}

/// Checks the file that a submit in YARN's cluster mode would stage for `uri`.
fn yarn_stages(lab: &Lab, uri: &str, sign_in: impl Fn(Command) -> Command, content: &str) {
    let yarn = "--master yarn --deploy-mode cluster -c spark.hadoop.yarn.resourcemanager.address=127.0.0.1:1";
    let mut explain = sign_in(lab.ferro(&format!("explain {yarn} --files {uri}#named app.py")));
    let outcome = run(explain.env("HADOOP_CONF_DIR", lab.context.path("conf"))).succeeded();
    let shown = outcome.lacks("s3cret").stdout;
    let row = shown.lines().find(|line| line.starts_with("  named ")).unwrap();
    assert_eq!(fs::read_to_string(row.split_once("file://").unwrap().1).unwrap(), content);
}

fn a_web_identity_signs_in(store: &Store) {
    let context = &store.lab.context;
    let sts = Server::start("sts", &context.path(""));
    let mut submit = store.signed_in(store.lab.ferro("submit --files s3a://jobs/ready app.py"));
    submit
        .env_remove("AWS_ACCESS_KEY_ID")
        .env("NO_PROXY", "127.0.0.1")
        .env("SSL_CERT_FILE", "sts.pem");
    submit
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", context.write("token", "pod"))
        .env("AWS_ROLE_ARN", "role");
    let outcome = run(submit.env("AWS_ENDPOINT_URL_STS", format!("https://{}", sts.address)));
    assert_eq!(fs::read(&paths(&outcome, "--files")[0]).unwrap(), b"ready");
}

fn a_packed_environment_is_uploaded_once(store: &Store) {
    let (context, client) = (&store.lab.context, store.client());
    crate::python_projects::Desk(context).large_archive();
    let submit = || {
        run(&mut store.upload(&Api::sound(), "jobs/once", "--archives env.tar.gz#env job.py"))
            .succeeded();
        let [copy] = client.matching("s3a://jobs/once/*/env.tar.gz").unwrap().try_into().unwrap();
        copy
    };
    let blank = vec![0; context.path("env.tar.gz").metadata().unwrap().len() as usize];
    client.upload(&context.write("blank", &blank), &submit(), |_, _| ()).unwrap();
    client.download(&submit(), &context.path("kept"), |_, _| ()).unwrap();
    assert!(fs::read(context.path("kept")).unwrap() == blank);
}

fn a_refused_submit_leaves_no_object(store: &Store) {
    let refusal = || Reply::Refuse(403, "Forbidden", "a webhook said no");
    let api = Api::start(move |_, request| (request.action() == "POST pods").then(refusal));
    run(&mut store.upload(&api, "jobs/refused", "app.jar")).exited(1).says("a webhook said no");
    assert_eq!(store.jars("jobs/refused/*/*"), "");
    let api = Api::sound();
    let mut wrong = store.upload(&api, "jobs/refused", "app.jar");
    let outcome = run(wrong.env("AWS_SECRET_ACCESS_KEY", "hunter2")).exited(1);
    outcome.says("cannot upload").says("SignatureDoesNotMatch").lacks("hunter2");
    assert!(api.objects().is_empty());
}

fn an_interrupted_upload_leaves_no_parts(store: &Store) {
    fs::File::create(store.lab.context.path("large")).unwrap().set_len(8 << 30).unwrap();
    let api = Api::sound();
    let mut submit = Running::start(&mut store.upload(&api, "public/cut", "--files large app.jar"));
    eventually("the upload to start", || (store.unfinished_uploads() > 0).then_some(()));
    submit.signal(Signal::TERM).finish().exited(143);
    assert_eq!((store.unfinished_uploads(), store.jars("public/cut/*/*")), (0, String::new()));
}

#[test]
#[ignore = "installs an FTP server"]
fn a_password_for_ftp_never_reaches_the_driver() {
    let lab = Lab::new();
    lab.context.write("served/a.txt", "text");
    let server = Server::start("ftp", &lab.context.path("served"));
    let uri = format!("ftp://{USER}:{}@{}/a.txt", PASSWORD.replace('/', "%2F"), server.address);
    let outcome = lab.submit(&format!("--files {uri}")).lacks("s3cret");
    assert_eq!(fs::read(&paths(&outcome, "--files")[0]).unwrap(), b"text");
    lab.context.write("conf/yarn-site.xml", "<configuration/>");
    yarn_stages(&lab, &uri, |explain| explain, "text");
}
