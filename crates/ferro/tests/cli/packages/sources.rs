//! Repositories, logins and proxies.

use std::fs;

use super::repository::{Repository, Server, jar, needs, pom, tag};
use super::{Lab, jars, paths};
use crate::context::run;

/// `me:hunter2`
const LOGIN: &str = "Basic bWU6aHVudGVyMg==";

#[test]
fn a_pom_without_its_jar_in_m2_falls_through() {
    let lab = Lab::new();
    lab.context.write("home/.m2/repository/t/a/1/a-1.pom", pom("t:a:1", ""));
    lab.central.add("t:a:1", "");
    assert_eq!(jars(lab.submit("--packages t:a:1")), "t_a-1");
}

#[test]
fn what_is_installed_locally_wins_at_once() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "").add("t:b:1", "");
    let content = || fs::read(&paths(&lab.submit("--packages t:a:1"), "--jars")[0]).unwrap();
    assert_eq!(content(), jar("t:a:1"));
    for build in ["first", "second"] {
        Repository(lab.context.path("home/.m2/repository"))
            .add("t:a:1", "")
            .put("t/a/1/a-1.jar", jar(build));
        assert_eq!(content(), jar(build));
    }
    lab.context.write("home/.ivy2.5.2/local/t/sbt/1/jars/sbt.jar", jar("sbt"));
    lab.context.write(
        "home/.ivy2.5.2/local/t/sbt/1/ivys/ivy.xml",
        r#"<ivy-module version="2.0"><info organisation="t" module="sbt" revision="1"/>
        <configurations><conf name="compile"/><conf name="runtime" extends="compile"/><conf name="test"/></configurations>
        <publications><artifact name="sbt" type="jar" ext="jar" conf="compile"/></publications>
        <dependencies><dependency org="t" name="b" rev="1" conf="compile->default(compile)"/>
        <dependency org="t" name="unit" rev="1" conf="test->default(compile)"/></dependencies></ivy-module>"#,
    );
    assert_eq!(jars(lab.submit("--packages t:sbt:1")), "t_sbt-1 t_b-1");
}

#[test]
fn a_login_comes_from_any_usual_place_and_goes_nowhere_else() {
    let settings = "\u{feff}<settings>\r\n<servers><server><id>corp</id><username> me </username>\
        <password>${env.PASSWORD}</password></server></servers>\r\n\
        <mirrors><mirror><id>corp</id><url>http://HOST</url><mirrorOf>central</mirrorOf></mirror></mirrors></settings>";
    let ivy = r#"<ivysettings><settings defaultResolver="all"/>
        <credentials host="127.0.0.1" realm="r" username="me" passwd="hunter2"/>
        <resolvers><chain name="all"><ibiblio name="corp" m2compatible="true" root="http://HOST"/></chain></resolvers>
        </ivysettings>"#;
    for (options, file, text) in [
        ("--repositories http://me:hunter2@HOST", "none", ""),
        (
            "--repositories http://HOST",
            "home/.netrc",
            "machine 127.0.0.1\r\nlogin me password hunter2",
        ),
        ("", "home/.m2/settings.xml", settings),
        ("-c spark.jars.ivySettings=ivy.xml", "ivy.xml", ivy),
    ] {
        let lab = Lab::new();
        let (private, server) = lab.other("private");
        private.add("t:a:1", "");
        server.state().login = Some(LOGIN);
        lab.context.write(file, text.replace("HOST", &server.address));
        let options = options.replace("HOST", &server.address);
        let mut submit = lab.ferro(&format!("submit {options} --packages t:a:1 app.py"));
        let central = lab.server.url().replace("127.0.0.1", "localhost");
        submit.env("PASSWORD", "hunter2").env("DEFAULT_ARTIFACT_REPOSITORY", central);
        assert_eq!(jars(run(&mut submit).lacks("hunter2")), "t_a-1");
        assert!(!lab.server.state().requests.concat().contains("authorization"), "{file}");
        run(lab.context.command("grep").args(["-r", "hunter2", "cache"])).exited(1);
    }
}

#[test]
fn a_failure_shows_the_chain_and_each_answer() {
    let lab = Lab::new();
    lab.central.add("t:a:1", &needs(&["t:b:1"])).add("t:b:1", &needs(&["t:ghost:1"]));
    let (_, server) = lab.other("private");
    server.state().login = Some(LOGIN);
    let options = format!("--packages t:a:1 --repositories http://me:wr0ng@{}", server.address);
    let outcome = lab.submit(&options).exited(1).lacks("wr0ng").says("needed by t:a:1 -> t:b:1");
    outcome
        .says(&format!("{}t/ghost/1/ghost-1.pom: HTTP 404", lab.server.url()))
        .says(&format!("{}t/ghost/1/ghost-1.pom: HTTP 401", server.url()))
        .says("hint: give a login")
        // The variable replaces both of Spark's defaults, which keeps all these tests off them.
        .lacks("https://");
}

#[test]
fn proxies_come_from_variables_and_from_java_options() {
    let by_java = "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=PORT -Dhttp.nonProxyHosts=";
    for (variables, is_proxied) in [
        (&[("HTTP_PROXY", "http://127.0.0.1:PORT")][..], true),
        (&[("http_proxy", "http://127.0.0.1:PORT"), ("NO_PROXY", "127.0.0.1")], false),
        (&[("SPARK_SUBMIT_OPTS", by_java)], true),
        (&[("SPARK_SUBMIT_OPTS", &format!("{by_java}127.*"))], false),
    ] {
        let lab = Lab::new();
        lab.central.add("t:a:1", "");
        let proxy = Server::start(&lab.central.0);
        let port = proxy.address.rsplit(':').next().unwrap();
        let variables = variables.iter().map(|(name, value)| (name, value.replace("PORT", port)));
        assert_eq!(jars(run(lab.ferro("submit --packages t:a:1 app.py").envs(variables))), "t_a-1");
        assert_eq!(lab.server.state().requests.is_empty(), is_proxied);
        assert_ne!(proxy.state().requests.is_empty(), is_proxied);
    }
}

#[test]
fn a_dead_proxy_is_a_network_error() {
    let lab = Lab::new();
    lab.server.state().is_down = true;
    let mut submit = lab.ferro("submit --packages t:a:1 app.py");
    submit.env("DEFAULT_ARTIFACT_REPOSITORY", format!("https://{}", lab.server.address));
    run(submit.env("HTTPS_PROXY", lab.server.url()))
        .exited(1)
        .says("network error")
        .says("HTTPS_PROXY");
}

#[test]
fn what_only_java_understands_hands_over() {
    let lab = Lab::new();
    lab.context
        .write("ivy.xml", r#"<ivysettings><resolvers><ssh name="a"/></resolvers></ivysettings>"#);
    for (option, reason) in [
        ("-c spark.jars.ivySettings=ivy.xml", "only Ivy itself reads <ssh>"),
        ("--driver-java-options -Djavax.net.ssl.trustStore=a.jks", "-Djavax.net.ssl.trustStore"),
    ] {
        lab.submit(&format!("--packages t:a:1 {option}"))
            .exited(1)
            .says("Spark's own spark-submit")
            .says(reason);
    }
    lab.submit("--packages t:a:1 -c spark.jars.ivySettings=none.xml")
        .exited(1)
        .says("none.xml: No such file");
}

#[test]
fn a_mistyped_repository_is_passed_over_and_its_password_is_not_shown() {
    let lab = Lab::new();
    lab.central.add("t:a:1", "");
    for (url, cause) in [
        ("me:hunter2@127.0.0.1:1/maven", "no scheme"),
        ("http://me:hunter2,x@127.0.0.1:1", "not percent-encoded"),
    ] {
        for (package, code) in [("t:a:1", 0), ("t:ghost:1", 1)] {
            let outcome = lab.submit(&format!("--packages {package} --repositories {url}"));
            outcome.exited(code).says("entry 1 of --repositories").says(cause).lacks("hunter2");
        }
    }
}

#[test]
fn a_refusal_says_why_mavens_login_was_not_sent() {
    let lab = Lab::new();
    lab.server.state().login = Some(LOGIN);
    let server = "<id>corp</id><username>me</username><password>{hunter2=}</password>";
    let mirror = format!("<id>corp</id><url>{}</url><mirrorOf>*</mirrorOf>", lab.server.url());
    let whole = tag("servers", tag("server", server)) + &tag("mirrors", tag("mirror", mirror));
    for (settings, cause) in [(&*whole, "\"corp\" is encrypted"), ("<servers>", "bad XML")] {
        lab.context.write("home/.m2/settings.xml", tag("settings", settings));
        lab.submit("--packages t:a:1").exited(1).says("HTTP 401").says(cause).lacks("hunter2");
    }
}

#[test]
fn a_repository_that_fails_is_never_passed_over_in_silence() {
    let lab = Lab::new();
    let (private, server) = lab.other("private");
    for (repository, version) in [(&lab.central, "1"), (&private, "2")] {
        let versions = tag("versioning", tag("versions", tag("version", version)));
        repository.add(&format!("t:a:{version}"), "").add("t:b:1", "");
        repository.put("t/a/maven-metadata.xml", tag("metadata", versions));
    }
    let submit = |id| lab.submit(&format!("--repositories {} --packages {id}", server.url()));
    assert_eq!(jars(submit("t:a:latest.release").lacks("warning")), "t_a-2");
    lab.context.write("central/t/b/1/b-1.jar", jar("tampered"));
    assert_eq!(jars(submit("t:b:1").says("checksum mismatch")), "t_b-1");
    server.state().login = Some(LOGIN);
    assert_eq!(jars(submit("t:a:latest.release").says("metadata.xml: HTTP 401")), "t_a-1");
}

#[test]
fn a_repository_may_answer_403_for_the_jar_that_a_pom_module_lacks() {
    let lab = Lab::new();
    let all = pom("t:all:1", &(tag("packaging", "pom") + &needs(&["t:a:1"])));
    lab.central.add("t:a:1", "").put("t/all/1/all-1.pom", all);
    lab.server.state().if_absent = Some(403);
    assert_eq!(jars(lab.submit("--packages t:all:1").lacks("warning")), "t_a-1");
}
