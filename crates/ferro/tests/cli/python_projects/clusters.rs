//! Steps for the tests that start a cluster. The nodes' Python has none of the job's packages.

use std::fs;
use std::process::Command;

use super::{Desk, PYTHON, describe, fetched};
use crate::context::{Context, FERRO, SPARK_3, SPARK_4, run};
use crate::kubernetes::NO_WAIT;
use crate::kubernetes::lab::FLAGS;
use crate::kubernetes::scripted::Api;
use crate::{kubernetes, standalone, yarn};

const RESULT: &str = "RESULT 42 42 1.2";
const UPLOADING: &str = "uploading the Python environment";

fn numpy_project<'a>(context: &'a Context, python: &str) -> Desk<'a> {
    let (desk, version) = (Desk(context), describe(python).1);
    run(Command::new(python).args(["-I", "-c", "import numpy"])).exited(1);
    let platform = format!("--platform=manylinux_2_28_{}", std::env::consts::ARCH);
    let words =
        ["download", "numpy==2.4.6", "--no-deps", &platform, "--python-version", &version, "-d"];
    for wheel in fetched(&format!("numpy-2.4.6-{version}"), &words).read_dir().unwrap().flatten() {
        context.write(
            &format!("wheels/{}", wheel.file_name().display()),
            fs::read(wheel.path()).unwrap(),
        );
    }
    desk.project("'numpy', 'pyspark'", "from numpy import sum as total");
    desk
}

pub fn numpy_runs_on_yarn(lab: &yarn::lab::Lab) {
    let desk = numpy_project(&lab.context, &PYTHON.0);
    let ferro = |line: &str| run(desk.set_up(&mut lab.ferro(SPARK_3, line))).succeeded();
    ferro(&format!("submit {} 'my job'", yarn::lab::CLUSTER)).says(UPLOADING).lacks("cannot keep");
    lab.run("logs my-job").succeeded().prints(RESULT);

    lab.context.write("my job/src/my_job/factor.txt", "8");
    let again = ferro("submit --master yarn 'my job'").prints("RESULT 48 48");
    again.lacks("installing").lacks(UPLOADING).lacks("cannot keep");
    ferro("cache list").prints("a Python environment in hdfs:");

    let upload = || {
        let (api, path) = (Api::sound(), "-c spark.kubernetes.file.upload.path=hdfs:///tmp/kept");
        ferro(&format!(
            "submit {} {NO_WAIT} {path} 'my job'",
            api.flags().replace("--class Job", "")
        ));
        lab.hdfs("-stat %n,%Y /tmp/kept/ferro-env-v1-*/*").succeeded().stdout
    };
    let first = upload();
    assert!(first.starts_with("ferro_env.tar.gz,") && first.lines().count() == 1, "{first}");
    assert_eq!(upload(), first);
}

pub fn numpy_runs_on_kubernetes(lab: &kubernetes::lab::Lab) {
    let python = "/usr/bin/python3";
    let (desk, share) = (numpy_project(&lab.context, python), lab.path("share"));
    let line = format!(
        "PYSPARK_PYTHON={python} {FERRO} submit {FLAGS} -c spark.kubernetes.container.image=spark:{SPARK_4} \
         -c spark.kubernetes.file.upload.path=file://{} 'my job'",
        share.display()
    );
    run(desk.set_up(&mut lab.command(&line))).succeeded().says("exit code: 0");
    lab.ferro("logs my-job").succeeded().prints(RESULT);
}

pub fn a_project_runs_on_standalone(lab: &standalone::lab::Lab) {
    let desk = Desk(&lab.context);
    desk.wheel("alpha-1-py3-none-any", &[]);
    desk.project("'alpha'", "import alpha\ntotal = sum");
    run(desk.set_up(&mut lab.ferro("submit --master @RPC 'my job'"))).succeeded().prints(RESULT);
}
