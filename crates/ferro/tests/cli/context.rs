//! What the tests share: installed Sparks, a scratch folder for each test, and a probe jar.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;

pub const FERRO: &str = env!("CARGO_BIN_EXE_ferro");
pub const SPARK_4: &str = "4.2.1";
pub const SPARK_3: &str = "3.5.10";

/// A path in the repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// The cache that outlives a test run, and holds the Sparks.
pub fn lasting_cache() -> PathBuf {
    let default = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    std::env::var_os("FERRO_TEST_CACHE_DIR").map_or_else(default, Into::into)
}

/// The home of a release, installed by ferro on first use.
pub fn spark_home(version: &str) -> PathBuf {
    static HOMES: LazyLock<Mutex<HashMap<String, PathBuf>>> = LazyLock::new(Mutex::default);
    let install = || {
        let mut ferro = Command::new(FERRO);
        ferro.args(["spark", "install", version]).env("FERRO_CACHE_DIR", lasting_cache());
        run(&mut ferro).succeeded().stdout.trim().into()
    };
    HOMES.lock().unwrap().entry(version.to_owned()).or_insert_with(install).clone()
}

/// A working directory with its own home, cache and `conf/`, and nothing of the caller's Spark.
pub struct Context {
    folder: TempDir,
    pub spark_home: PathBuf,
}

impl Context {
    pub fn new() -> Self {
        Self::on(SPARK_4)
    }

    pub fn on(version: &str) -> Self {
        let parent = fs::canonicalize(std::env::temp_dir()).unwrap();
        let folder = tempfile::Builder::new().prefix("ferro-").tempdir_in(parent).unwrap();
        Self { folder, spark_home: spark_home(version) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Another process makes the file. One that is open here stays open in whatever another test
    /// forks at that moment, and cannot be run meanwhile.
    pub fn write_script(&self, name: &str, text: &str) -> PathBuf {
        let (draft, path) = (self.write(&format!("{name}.draft"), text), self.path(name));
        run(Command::new("install").args([&draft, &path])).succeeded();
        fs::remove_file(draft).unwrap();
        path
    }

    /// Writes `app.jar`, whose `demo.P` prints its arguments and Spark's properties.
    pub fn with_app(self) -> Self {
        static JAR: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let context = Context::new();
            fs::read(context.compile("app.jar", "demo.P", include_str!("P.java"))).unwrap()
        });
        self.write("app.jar", &*JAR);
        self
    }

    /// Compiles one class against Spark into a jar that has it as `Main-Class`.
    pub fn compile(&self, jar: &str, class: &str, source: &str) -> PathBuf {
        let source = self.write(&format!("src/{}.java", class.replace('.', "/")), source);
        let classes = format!("classes-{class}");
        let mut javac = self.command("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "--release", "17", "-d", &classes]);
        run(javac.arg("-cp").arg(self.spark_home.join("jars/*")).arg(source)).succeeded();
        run(self.command("jar").args(["cfe", jar, class, "-C", &classes, "."])).succeeded();
        self.path(jar)
    }

    /// Any program, in this context's folder and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let kept = ["PATH", "JAVA_HOME", "PYENV_ROOT", "PYENV_VERSION"];
        command.env_clear().envs(std::env::vars().filter(|(name, _)| kept.contains(&&**name)));
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("HOME", self.path("home")).env("LANG", "C.UTF-8");
        command.env("SPARK_HOME", &self.spark_home).env("SPARK_CONF_DIR", self.path("conf"));
        command.env("SPARK_LOCAL_IP", "127.0.0.1").env("KUBECONFIG", self.path("kubeconfig"));
        command.env("DEFAULT_ARTIFACT_REPOSITORY", "http://127.0.0.1:1/");
        command.env("FERRO_JAVA_DOWNLOAD_URL", "http://127.0.0.1:1");
        command.env("FERRO_CACHE_DIR", self.path("cache")).env("FERRO_ENGINE", "native");
        // No builder may outlive its test.
        command.env("FERRO_TUNING", "no-build");
        command
    }

    /// `ferro`, with `line` split as a shell would.
    pub fn ferro(&self, line: &str) -> Command {
        let mut command = self.command(FERRO);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        run(&mut self.ferro(line))
    }

    /// Submits an empty file, the last word of `line`, to a Java that does nothing.
    pub fn submit_to_idle_java(&self, line: &str) -> Outcome {
        self.write(line.rsplit(' ').next().unwrap(), "");
        self.write("idle/release", "JAVA_VERSION=\"17.0.1\"");
        fs::create_dir_all(self.path("idle/bin")).unwrap();
        let _ = std::os::unix::fs::symlink("/bin/true", self.path("idle/bin/java"));
        run(self.ferro(&format!("submit {line}")).env("JAVA_HOME", self.path("idle"))).succeeded()
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Checks both streams.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        let both = format!("{}\n{}", self.stdout, self.stderr);
        assert!(!both.contains(text), "{text:?} in:\n{both}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
