//! Where the objects differ from stock's on purpose. The parity cases cover the rest.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::NO_WAIT;
use super::scripted::Api;
use crate::context::{Context, Outcome, run};

fn submit(context: &Context, api: &Api, more: &str) -> Outcome {
    context.run(&format!("submit {} {NO_WAIT} {more}", api.flags()))
}

fn properties(api: &Api) -> String {
    api.only("ConfigMap")["data"]["spark.properties"].as_str().unwrap().replace('\\', "")
}

#[test]
fn what_the_pod_mounts_comes_first_and_callers_get_their_lines() {
    let api = Api::sound();
    let outcome = submit(&Context::new(), &api, "--name etl local:///a.jar").succeeded();
    let place = |action: &str| api.actions().iter().position(|it| it == action).unwrap();
    assert!(place("POST configmaps") < place("POST pods"));
    let metadata = &api.only("Pod")["metadata"];
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let (pod, id) = (text(&metadata["name"]), text(&metadata["labels"]["spark-app-selector"]));
    outcome
        .says(&format!("\t pod name: {pod}\n"))
        .says(&format!("spark-app-selector -> {id}, "))
        .says(&format!(
            "application etl with application ID {id} and submission ID default:{pod} into"
        ))
        .lacks("warning");
}

#[test]
fn an_upload_keeps_its_alias_its_place_in_the_list_and_its_name() {
    let (context, api) = (Context::new(), Api::sound());
    for name in ["q-1.sql", "my dir/b é.txt", "lib/1.jar", "lib/2.jar"] {
        context.write(name, name);
    }
    let path =
        format!("-c spark.kubernetes.file.upload.path=file://{}", context.path("up").display());
    let line =
        format!("{path} --files 'q-1.sql#q.sql,my dir/b é.txt' --jars 'lib/*.jar' local:///a.jar");
    submit(&context, &api, &line).succeeded().says("[local-upload-path]");
    let properties = properties(&api);
    let list = |key: &str| -> Vec<_> {
        properties.lines().find_map(|line| line.strip_prefix(key)).unwrap().split(',').collect()
    };
    let (files, jars) = (list("spark.files="), list("spark.jars="));
    assert!(files[0].ends_with("/q-1.sql#q.sql") && files[1].ends_with("/b%20é.txt"), "{files:?}");
    let copy = files[1].trim_start_matches("file://").replace("%20", " ");
    assert_eq!(std::fs::read_to_string(copy).unwrap(), "my dir/b é.txt");
    assert!(
        jars[0].ends_with("/1.jar") && jars[1].ends_with("/2.jar") && jars.len() == 3,
        "{jars:?}"
    );
}

#[test]
fn a_long_name_is_shortened() {
    let api = Api::sound();
    submit(&Context::new(), &api, &format!("--name {} local:///a.jar", "a".repeat(300)))
        .succeeded();
    let pod = api.only("Pod");
    let name = pod["metadata"]["name"].as_str().unwrap();
    let parts: Vec<_> = name.split('-').collect();
    assert!(name.len() <= 253 && parts[1].len() == 16 && parts[2] == "driver", "{name}");
}

#[test]
fn bad_input_is_named_before_anything_is_sent() {
    let (context, api) = (Context::new(), Api::sound());
    context.write("app.jar", "");
    context.write("pod.yaml", "spec:\n  containers: {name: a}\n");
    let outcome = submit(&context, &api, "app.jar").exited(1);
    outcome.says("app.jar is on this machine").says("local:///PATH").says("file.upload.path");
    for (setting, says) in [
        ("driver.pod.name=My_Pod", "a pod's name"),
        ("namespace=a/b", "a namespace has"),
        ("driver.label.team=a,b", "at most 63"),
        ("driver.label.spark-role=x", "reserves"),
        ("driver.request.cores=half", "500m"),
        ("driver.secretKeyRef.A=b", "SECRET-NAME:KEY"),
        ("driver.podTemplateFile=none.yaml", "none.yaml"),
        ("driver.podTemplateFile=pod.yaml", "`spec.containers` must be a list"),
        ("container.image.pullPolicy=Often", "IfNotPresent"),
        ("submission.waitAppCompletion=no", "true or false"),
        ("context=none", "no such context"),
    ] {
        let outcome =
            submit(&context, &api, &format!("-c spark.kubernetes.{setting} local:///a.jar"));
        outcome.exited(1).says(says).says("(from --conf)");
    }
    assert_eq!(api.actions(), [""; 0]);
}

const CREDENTIALS: &str = "-c spark.hadoop.fs.s3a.secret.key=hunter2 \
    -c spark.kubernetes.driverEnv.DB_PASSWORD=hunter2 -c spark.executorEnv.API_TOKEN=hunter2 \
    -c spark.kubernetes.authenticate.submission.oauthToken=hunter2";

#[test]
fn credentials_go_in_a_secret_and_nowhere_else() {
    let (context, api) = (Context::new(), Api::sound());
    for command in ["explain", "explain --json", "submit --verbose"] {
        let line = format!("{command} {} {NO_WAIT} {CREDENTIALS} local:///a.jar", api.flags());
        context.run(&line).succeeded().lacks("hunter2");
    }
    let secret = api.only("Secret");
    let held =
        BASE64_STANDARD.decode(secret["data"]["spark.properties"].as_str().unwrap()).unwrap();
    assert!(String::from_utf8(held).unwrap().contains("fs.s3a.secret.key=hunter2\n"));
    assert!(api.objects().iter().all(|object| !object.to_string().contains("hunter2")));
    run(context.command("grep").args(["-r", "hunter2", "cache"])).exited(1);
}

#[test]
fn credentials_stay_in_the_config_map_on_request() {
    let api = Api::sound();
    let line =
        format!("{CREDENTIALS} -c spark.ferro.kubernetes.secretsInConfigMap=true local:///a.jar");
    submit(&Context::new(), &api, &line).succeeded();
    assert!(properties(&api).contains("fs.s3a.secret.key=hunter2\n"));
}

#[test]
fn explain_shows_the_objects_and_creates_none() {
    let (context, api) = (Context::new(), Api::sound());
    let json =
        context.run(&format!("explain --json {} local:///a.jar", api.flags())).succeeded().json();
    let kinds: Vec<_> = json["objects"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
    assert_eq!(kinds, ["ConfigMap", "Pod", "Service", "NetworkPolicy"]);
    assert!(api.objects().is_empty());
}

#[test]
fn custom_steps_and_delegation_tokens_go_to_stock() {
    let (context, api) = (Context::new(), Api::sound());
    for (setting, reason) in [
        ("spark.kubernetes.driver.pod.featureSteps=x.Step", "x.Step"),
        ("spark.hadoop.hadoop.security.authentication=Kerberos", "delegation tokens"),
    ] {
        let outcome = submit(&context, &api, &format!("-c {setting} local:///a.jar"));
        outcome.exited(1).says("Spark's own spark-submit").says(reason);
    }
    assert_eq!(api.actions(), [""; 0]);
}
