//! Files as editors, shells and copying really leave them.

use crate::context::{Context, run};

const ON_KUBERNETES: &str = "--master k8s://http://127.0.0.1:1 --deploy-mode cluster \
    -c spark.kubernetes.container.image=i";

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn context() -> Context {
    let context = Context::new();
    context.write("job.py", "");
    context
}

#[test]
fn settings_in_another_encoding_draw_one_warning() {
    let context = context();
    for (bytes, warning) in [
        (b"# caf\xe9\nspark.x.a 1\n".to_vec(), None),
        (b"spark.x.a caf\xe9\n".to_vec(), Some("spark.x.a holds bytes that are not UTF-8")),
        ([b"spark.x.a 1\n", &utf16("spark.x.b 2\r\nspark.x.c 3\r\n")[..]].concat(), Some("UTF-16")),
    ] {
        context.write("conf/spark-defaults.conf", bytes);
        let report = context.run("explain --json job.py").succeeded().json();
        let findings = report["findings"].as_array().unwrap();
        assert_eq!(findings.len(), warning.iter().count(), "{findings:?}");
        assert!(warning.is_none_or(|text| findings[0].to_string().contains(text)), "{findings:?}");
    }
}

#[test]
fn spark_env_may_have_any_line_ending() {
    let context = context();
    for ending in ["\n", "\r\n", "\r"] {
        let text = ["\u{feff}# note", "MASTER=local[3]", ""].join(ending);
        for bytes in [utf16(&text), text[3..].into()] {
            context.write("conf/spark-env.sh", bytes);
            context.run("explain job.py").succeeded().prints("spark.master = local[3]  (");
        }
    }
}

#[test]
fn system_properties_reach_a_driver_in_a_cluster() {
    let context = context();
    context.write("conf/java-opts", utf16("\u{feff}-Dspark.x.a=1\r\n-Dspark.x.b=1\r\n"));
    let mut explain = context.ferro(&format!("explain {ON_KUBERNETES} local:///a.py"));
    let outcome = run(explain.env("SPARK_SUBMIT_OPTS", "-Dspark.x.b=2")).succeeded();
    outcome.prints("spark.x.a = 1").prints("spark.x.b = 2  (from $SPARK_SUBMIT_OPTS)");
}

#[test]
fn a_kubeconfig_is_read_or_its_fault_is_named() {
    let context = context();
    let clean = "clusters:\n- name: c\n  cluster:\n    server: http://127.0.0.1:1\n\
        contexts: [{name: main, context: {cluster: c, user: rené}}]\ncurrent-context: main\n";
    let from_windows = utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n")));
    for (bytes, expected) in [
        (from_windows.clone(), "the user `rené`"),
        ([&from_windows[..], b"# ab\n"].concat(), "save it as UTF-8"),
        (clean.chars().map(|it| it as u8).collect(), "save it as UTF-8"),
        (clean.replace("    ", "\t").into(), "line 4 is indented with a tab"),
        (clean.replace("contexts: ", "contexts:\u{a0}").into(), "line 5 holds an invisible"),
        (format!("```yaml\n{clean}```\n").into(), "line 1 is Markdown's fence"),
    ] {
        context.write("kubeconfig", bytes);
        context.run(&format!("explain --json {ON_KUBERNETES} local:///a.py")).prints(expected);
    }
}

#[test]
fn a_pod_template_is_read_or_its_fault_is_named() {
    let context = context();
    let clean = "kind: Pod\nmetadata:\n  annotations:\n    owner: rené\n";
    let from_windows = utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n")));
    for (role, bytes, expected) in [
        ("driver", from_windows.clone(), r#""owner": "rené""#),
        ("executor", from_windows, "(56 bytes)"),
        ("driver", clean.chars().map(|it| it as u8).collect(), "save it as UTF-8"),
        ("driver", clean.replace("kind: ", "kind:\u{a0}").into(), "line 1 holds an invisible"),
    ] {
        context.write("pod.yaml", bytes);
        let template = format!("-c spark.kubernetes.{role}.podTemplateFile=pod.yaml");
        let line = format!("explain --json {ON_KUBERNETES} {template} local:///a.py");
        context.run(&line).prints(expected);
    }
}
