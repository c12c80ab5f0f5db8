//! What an archive holds, and when it is made again.

use std::fs;
use std::path::PathBuf;

use super::{Desk, INSTALLERS, PYTHON, path};
use crate::context::{Context, Outcome, run};
use crate::packages::repository::Server;

const INSTALLING: &str = "installing the dependencies";

impl Desk<'_> {
    /// Unpacks `env.tar.gz` as a node does, and lists it.
    fn unpack(&self) -> Outcome {
        let folder = self.0.path("a node/env");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        run(self.0.command("tar").args(["xzvvf", "env.tar.gz", "-C"]).arg(folder)).succeeded()
    }

    fn on_node(&self, program: &str, words: &[&str]) -> Outcome {
        let mut command = self.0.command("sh");
        command.args(["-c", &format!("./env/bin/{program} \"$@\""), "sh"]).args(words);
        run(command.current_dir(self.0.path("a node")).env("PATH", path()))
    }

    fn files_with(&self, text: &str, folders: &[&str]) -> String {
        run(self.0.command("grep").args(["-rlF", text]).args(folders)).stdout
    }
}

fn packages(desk: &Desk) -> Vec<String> {
    desk.unpack();
    let paths = desk.0.path("a node/env/packages").read_dir().unwrap().map(|it| it.unwrap().path());
    let records = paths.filter(|it| it.extension().is_some_and(|end| end == "dist-info"));
    let mut names: Vec<_> =
        records.map(|it: PathBuf| it.file_stem().unwrap().display().to_string()).collect();
    names.sort();
    names
}

#[test]
fn an_archive_works_elsewhere_and_holds_no_spark() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        desk.wheel("lake-3-py3-none-any", &["pyspark>=3.5,<3.6", "py4j", "alpha"]);
        desk.wheel("lake-4-py3-none-any", &["pyspark>=4"]);
        desk.wheel("alpha-1-py3-none-any", &[]);
        desk.wheel("py4j-1-py3-none-any", &[]);
        context.write("wheels/pyspark-3.5.1.tar.gz", "taking this would fail");
        desk.project("'lake']\n[dependency-groups]\ndev = ['pyspark==3.5.1', 'absent'", "");
        for secret in [".env", "prod.env", "etl.keytab"] {
            context.write(&format!("my job/src/my_job/{secret}"), "a secret");
        }
        desk.run(&format!("pack 'my job' --installer {installer}"))
            .succeeded()
            .says(&format!("with {installer}"));

        assert_eq!(packages(&desk), ["alpha-1", "lake-3"], "{installer}");
        desk.unpack().lacks(" -> ").lacks(" link to ").lacks("pyspark").lacks("py4j").lacks(".env");
        assert_eq!(desk.files_with(context.path("").to_str().unwrap(), &["a node"]), "");
        assert_eq!(desk.files_with("a secret", &["a node"]), "");
        fs::remove_dir_all(context.path("cache")).unwrap();
        let script = "import sys, lake, my_job; print(lake.WHEEL, sys.alpha_pth)";
        desk.on_node("python", &["-c", script]).succeeded().prints("lake-3-py3-none-any True");
        desk.on_node("alpha", &[]).succeeded().prints("alpha-1");

        context.write("job.py", "");
        let flags = "--master spark://127.0.0.1:1 -c spark.pyspark.python=./env/bin/python";
        let explained =
            desk.run(&format!("explain --json {flags} --archives env.tar.gz#env job.py"));
        assert_eq!(explained.succeeded().json()["findings"], serde_json::json!([]));
    }
}

#[test]
fn what_git_ignores_stays_here_unless_the_code_imports_it() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.project(
        "",
        "from . import (\n    _version,\n)\nif True:\n  import keys, my_job.made.a_pb2 # local\nfrom os import local",
    );
    context.write(
        "my job/.gitignore",
        "*.json\r\nlocal.py\r\n_*n.py\r\nmade/\r\nkeys\r\n*_pb2.py\r\n",
    );
    for secret in ["account.json", "local.py", "made/account.yaml", "keys/a.py"] {
        context.write(&format!("my job/src/my_job/{secret}"), "a secret");
    }
    let needed = ["_version.py", "made/a_pb2.py", "b_pb2.py"];
    for name in needed {
        context.write(&format!("my job/src/my_job/{name}"), "from my_job import os, \\\n  b_pb2");
    }
    desk.run("pack 'my job'").succeeded().says("my_job/account.json and 2 more, which Git ignores");
    needed.into_iter().fold(desk.unpack().prints("factor.txt"), Outcome::prints);
    assert_eq!(desk.files_with("a secret", &["a node", "cache"]), "");
}

#[test]
fn wheels_and_markers_are_those_of_the_cluster() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        for tag in [
            "cp39-cp39-manylinux2014_aarch64",
            "cp39-cp39-manylinux_2_34_aarch64",
            "cp39-cp39-manylinux2014_x86_64",
        ] {
            desk.wheel(
                &format!("fast-1-{tag}"),
                &["old; python_version < '3.10' and platform_machine == 'aarch64'"],
            );
        }
        desk.wheel("old-1-py3-none-any", &[]);
        context.write("requirements.txt", "fast\nabsent; python_version > '3.9'");
        let pack = format!("pack --installer {installer} --platform arm64 --python-version");
        desk.run(&format!("{pack} 3.9")).succeeded().says("Python 3.9 on aarch64-manylinux_2_28");
        assert_eq!(packages(&desk), ["fast-1", "old-1"], "{installer}");
        assert!(desk.files_with("manylinux2014_aarch64", &["a node"]).contains("fast/__init__.py"));

        let on_wrong_python =
            format!("FERRO_PYTHON='{}' 'a node/env/bin/python' -c 'print(1)'", PYTHON.0);
        let hint = format!("spark.ferro.python.version={}", PYTHON.1);
        run(context.command("sh").args(["-c", &on_wrong_python]))
            .exited(1)
            .says("packed for Python 3.9")
            .says(&hint);
        desk.run(&format!("{pack} 3.8"))
            .exited(1)
            .says(&format!("{installer} could not install"))
            .says("fast");
    }
}

#[test]
fn only_a_change_to_the_dependencies_installs_again() {
    let context = Context::new();
    let desk = Desk(&context);
    let pack = |flags: &str| desk.run(&format!("pack 'my job' {flags}")).succeeded();
    let bytes = || fs::read(context.path("env.tar.gz")).unwrap();
    desk.wheel("alpha-1-py3-none-any", &[]);
    desk.project("'alpha'", "");
    pack("").says(INSTALLING);
    let first = bytes();
    pack("").lacks(INSTALLING);
    desk.run("cache list")
        .prints("the dependencies of my-job for Python")
        .prints("the environment of my-job");
    desk.run("cache prune").succeeded();
    desk.run("cache list").lacks("my-job");
    fs::remove_file(context.path("env.tar.gz")).unwrap();
    pack("").says(INSTALLING);
    assert!(bytes() == first, "the same packages give the same archive");

    context.write("my job/src/my_job/factor.txt", "8");
    pack("").lacks(INSTALLING);
    assert!(bytes() != first);
    pack("--no-code");
    desk.unpack().lacks("factor.txt");

    desk.wheel("alpha-2-py3-none-any", &[]);
    pack("").lacks(INSTALLING);
    pack("--refresh");
    assert_eq!(packages(&desk), ["alpha-2"]);
    context.write("my job/requirements.txt", "\u{feff}-c more/pins.txt\r\n-e .\r\n");
    for version in [1, 2] {
        context.write("my job/more/pins.txt", format!("Alpha == {version} # why\r\n"));
        pack("").says(INSTALLING);
        assert_eq!(packages(&desk), [format!("alpha-{version}")]);
    }
}

#[test]
fn constraints_that_a_variable_names_are_watched() {
    for (installer, variable) in [("uv", "UV_CONSTRAINT"), ("pip", "PIP_CONSTRAINT")] {
        let context = Context::new();
        let desk = Desk(&context);
        desk.project("'alpha'", "");
        for version in [1, 2] {
            desk.wheel(&format!("alpha-{version}-py3-none-any"), &[]);
            let pins = context.write("pins.txt", format!("alpha=={version}"));
            let mut pack = context.ferro(&format!("pack 'my job' --installer {installer}"));
            run(desk.set_up(&mut pack).env(variable, pins)).succeeded();
            assert_eq!(packages(&desk), [format!("alpha-{version}")]);
        }
    }
}

/// A build backend that needs nothing from an index.
fn source_package(context: &Context, folder: &str, name: &str, needs: &str) {
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let declared = format!("[project]\nname = '{name}'\nversion = '1'\n{needs}\n");
    context.write(&format!("{folder}/pyproject.toml"), format!("{system}{declared}"));
    context.write(
        &format!("{folder}/backend.py"),
        include_str!("backend.py").replace("NAME_HERE", name),
    );
    context.write(&format!("{folder}/{name}.py"), "print('first')");
}

#[test]
fn a_dependency_on_this_machine_is_copied_and_watched() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        desk.wheel("alpha-1-py3-none-any", &[]);
        source_package(&context, "common", "common", "");
        context.write("job/requirements.txt", "-e ../common");
        for text in ["first", "second"] {
            context.write("common/common.py", format!("print('{text}')"));
            desk.run(&format!("pack job --installer {installer}")).succeeded().says(INSTALLING);
            desk.unpack();
            desk.on_node("python", &["-c", "import common"]).succeeded().prints(text);
        }
        desk.run(&format!("pack job --installer {installer}")).succeeded().lacks(INSTALLING);

        // Only its backend knows what this project needs.
        source_package(&context, "opaque", "opaque", "dynamic = ['dependencies']");
        desk.run(&format!("pack opaque --no-code --installer {installer}")).succeeded();
        assert_eq!(packages(&desk), ["alpha-1"], "{installer}");
        desk.unpack().lacks("opaque");
    }
}

#[test]
fn a_lock_decides_the_versions() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.wheel("alpha-1-py3-none-any", &["pyspark"]);
    desk.wheel("pyspark-4.0.1-py3-none-any", &[]);
    source_package(&context, "common", "common", "");
    let sources = "[tool.uv]\nsources = { common = { path = '../common', editable = true } }\nenvironments = [";
    desk.project(&format!("'alpha', 'common']\n{sources}"), "");
    let mut lock = context.command("sh");
    run(desk.set_up(&mut lock).args(["-c", "cd 'my job' && uv lock"])).succeeded();
    desk.wheel("alpha-2-py3-none-any", &[]);
    desk.run("pack 'my job'").succeeded();
    assert_eq!(packages(&desk), ["alpha-1", "common-1"]);
    desk.run("pack 'my job' --installer pip").exited(1).says("sources that pip cannot read");

    desk.project(&format!("'alpha>1', 'common']\n{sources}"), "");
    desk.run("pack 'my job'").exited(1).says("uv could not read").says("uv lock");
    fs::remove_file(context.path("my job/uv.lock")).unwrap();
    desk.run("pack 'my job'").succeeded();
    assert_eq!(packages(&desk), ["alpha-2", "common-1"]);
    desk.on_node("python", &["-c", "import common"]).succeeded().prints("first");
}

#[test]
fn a_dependency_of_a_dependency_is_watched() {
    let context = Context::new();
    let desk = Desk(&context);
    source_package(&context, "base", "base", "");
    let needs = "dependencies = ['base']\n[tool.uv.sources]\nbase = { path = '../base' }";
    source_package(&context, "common", "common", needs);
    context.write("job/requirements.txt", "../common");
    for text in ["first", "second"] {
        context.write("base/base.py", format!("print('{text}')"));
        desk.run("pack job").succeeded();
        desk.unpack();
        desk.on_node("python", &["-c", "import base"]).succeeded().prints(text);
    }
}

#[test]
fn a_workspaces_member_follows_the_root_that_it_requires() {
    let context = Context::new();
    let desk = Desk(&context);
    let root = "[tool.uv]\nworkspace.members = ['jobs/*']\nsources.common.workspace = true";
    source_package(&context, "all", "common", root);
    source_package(&context, "all/jobs/daily", "daily", "dependencies = ['common']");
    desk.wheel("common-9-py3-none-any", &[]);
    desk.run("pack all/jobs/daily").exited(1).says("has no uv.lock");
    run(desk.set_up(&mut context.command("sh")).args(["-c", "cd all && uv lock"])).succeeded();
    for text in ["first", "second"] {
        context.write("all/common.py", format!("print('{text}')"));
        desk.run("pack all/jobs/daily").succeeded();
        desk.unpack();
        desk.on_node("python", &["-c", "import common"]).succeeded().prints(text);
    }
    context.write("all/jobs/daily/daily.py", "");
    desk.run("pack all/jobs/daily").succeeded().lacks(INSTALLING);
}

#[test]
fn what_a_backend_reads_is_watched_and_extras_are_installed() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        desk.wheel("alpha-1-py3-none-any", &[]);
        desk.wheel("beta-1-py3-none-any", &[]);
        let pack = |job| desk.run(&format!("pack {job} --installer {installer}")).succeeded();
        source_package(&context, "job", "job", "dynamic = ['dependencies']");
        for name in ["alpha", "beta"] {
            context.write("job/requirements/base.txt", name);
            pack("job");
            assert_eq!(packages(&desk), [format!("{name}-1")], "{installer}");
        }
        source_package(&context, "other", "other", "optional-dependencies.more = ['beta']");
        context.write("other/requirements.txt", "-e .[more]");
        pack("other");
        assert_eq!(packages(&desk), ["beta-1"], "{installer}");
    }
}

#[test]
fn what_only_poetry_can_find_needs_its_export() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.wheel("alpha-1-py3-none-any", &[]);
    let in_folder = "[project]\nname = 'job'\ndependencies = ['alpha']\n\
        [tool.poetry.dependencies]\nalpha.path = '../alpha'";
    let unbuilt = "[tool.poetry]\npackage-mode = false\ndependencies.alpha = '^1'\n\
        packages = [{include = 'one'}, {include = 'two', from = 'lib'}]";
    for declared in [in_folder, unbuilt] {
        context.write("job/pyproject.toml", declared);
        desk.run("pack job").exited(1).says("poetry export");
    }
    for (name, text) in [("requirements.txt", "alpha"), ("one/a.py", ""), ("lib/two/b.py", "")] {
        context.write(&format!("job/{name}"), text);
    }
    desk.run("pack job").succeeded();
    desk.unpack().prints("alpha-1").prints("code/one/a.py").prints("code/two/b.py");
}

#[test]
fn a_pip_whose_markers_cannot_be_replaced_installs_nothing() {
    let deaf =
        "default_environment = dict\nclass Marker(str):\n    def evaluate(self): return False";
    for markers in ["", deaf] {
        let context = Context::new();
        run(context.command(&PYTHON.0).args(["-m", "venv", "--without-pip", "own"])).succeeded();
        let pip = format!("own/lib/python{}/site-packages/pip", PYTHON.1);
        context.write(&format!("{pip}/__init__.py"), "__version__ = '99'");
        context.write(&format!("{pip}/__main__.py"), "");
        context.write(&format!("{pip}/_vendor/packaging/markers.py"), markers);
        context.write("requirements.txt", "alpha");
        let python = context.path("own/bin/python");
        let line = format!("pack --installer pip -c spark.pyspark.python={}", python.display());
        Desk(&context).run(&line).exited(1).says("pip 99 cannot choose packages").says("use uv");
    }
}

#[test]
fn hashes_are_checked_and_pyspark_is_left_out_of_them() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        let wheel = desk.wheel("alpha-1-py3-none-any", &["pyspark"]);
        let right = run(context.command("sha256sum").arg(wheel)).stdout[..64].to_owned();
        for (hash, code) in [(right, 0), ("0".repeat(64), 1)] {
            let lines = ["alpha==1", "pyspark==4.0.1"]
                .map(|it| format!("{it} \\\n  --hash=sha256:{hash}\n"));
            context.write("requirements.txt", lines.concat());
            desk.run(&format!("pack --installer {installer}")).exited(code);
        }
        assert_eq!(packages(&desk), ["alpha-1"]);
    }
}

#[test]
fn an_indexes_password_goes_only_to_the_index() {
    for installer in INSTALLERS {
        let context = Context::new();
        let desk = Desk(&context);
        desk.wheel("alpha-1-py3-none-any", &[]);
        let server = Server::start(&context.path("wheels"));
        server.state().login = Some("Basic bWU6aHVudGVyMg==");
        let require = |password: &str, wheel: &str| {
            let url = format!(
                "http://me:{password}@{}/{wheel}-py3-none-any.whl?sig={password}",
                server.address
            );
            context.write("requirements.txt", format!("alpha @ {url}"));
            desk.run(&format!("pack --installer {installer}")).lacks("hunter")
        };
        require("hunter3", "alpha-1").exited(1).says("401");
        require("hunter2", "alpha-2").exited(1).says("404");
        require("hunter2", "alpha-1").succeeded();
        require("hunter4", "alpha-1").succeeded().lacks(INSTALLING);
        desk.unpack();
        assert_eq!(desk.files_with("hunter", &["a node", "cache"]), "");
    }
}

#[test]
fn pip_is_chosen_if_only_it_knows_the_index() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.wheel("alpha-1-py3-none-any", &[]);
    context.write("requirements.txt", "alpha");
    let settings =
        format!("[global]\nno-index = true\nfind-links = {}", context.path("wheels").display());
    context.write("home/.config/pip/pip.conf", settings);
    run(context.ferro("pack").env("PATH", path()).env("UV_OFFLINE", "1"))
        .succeeded()
        .says("with pip");
    desk.run("pack").succeeded().says("with uv");
}

#[test]
fn a_bundled_python_keeps_only_its_inner_links() {
    let context = Context::new();
    let desk = Desk(&context);
    context.write("requirements.txt", "");
    context.write("own/lib/python3.13/os.py", "");
    context.write_script("own/bin/python3.13", "#!/bin/sh\necho bundled");
    let link = |to: PathBuf, at| std::os::unix::fs::symlink(to, context.path(at)).unwrap();
    link("python3.13".into(), "own/bin/python3");
    link(context.write("outside", "copied"), "own/lib/absolute");
    link("../../outside".into(), "own/lib/relative");
    context.write("own/conda-meta/history", "a channel's token");
    desk.run("pack --bundle own").succeeded().says("Python 3.13");
    desk.unpack().lacks("conda-meta");
    assert_eq!(desk.unpack().prints("python3 -> python3.13").stdout.matches(" -> ").count(), 1);
    assert_eq!(desk.files_with("copied", &["a node"]).lines().count(), 2);
    desk.on_node("python", &[]).succeeded().prints("bundled");
    desk.run("pack --bundle own/lib").exited(1).says("a Python that can be moved");
}

#[test]
fn bad_input_is_named_and_leaves_nothing() {
    let context = Context::new();
    let desk = Desk(&context);
    desk.run("pack").exited(1).says("has no pyproject.toml or requirements.txt");
    context.write("requirements.txt", "-r gone.txt");
    desk.run("pack").exited(1).says("gone.txt");
    context.write("requirements.txt", "absent");
    desk.run("pack").exited(1).says("absent");
    desk.run("cache list").lacks("dependencies").lacks("unfinished");
    desk.run("pack -o env.zip").exited(1).says(".tar.gz");
    desk.run("pack --platform windows").exited(1).says("(from --platform)");
    desk.run("pack --python-version 2.7").exited(1).says("Python 3");
    context.write("pyproject.toml", "[project]\nrequires-python = '<3.1'");
    desk.run("pack").exited(1).says("requires Python <3.1");
    context.write("pyproject.toml", "[tool.uv]\nindex-url = https://me:hunter2");
    desk.run("pack").exited(1).says("pyproject.toml:2: ").lacks("hunter2");
    assert!(!context.path("env.tar.gz").exists());
}
