//! `ferro pack` and submits of Python projects, with real uv and pip on wheels that the tests make.

pub mod clusters;
mod pack;
mod submit;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::context::{Context, Outcome, lasting_cache, run};

pub const UV_RELEASE: &str = "uv==0.14.0";
const INSTALLERS: [&str; 2] = ["uv", "pip"];

/// Has the caller's pip fill a folder, once for all runs. It may use the caller's index.
fn fetched(name: &str, words: &[&str]) -> PathBuf {
    let (parent, folder) =
        (lasting_cache().join("tools"), lasting_cache().join("tools").join(name));
    if !folder.exists() {
        std::fs::create_dir_all(&parent).unwrap();
        let scratch = tempfile::tempdir_in(parent).unwrap();
        run(Command::new("python3").args(["-m", "pip"]).args(words).arg(scratch.path()))
            .succeeded();
        // Another test may have been quicker.
        let _ = std::fs::rename(scratch.path(), &folder);
    }
    folder
}

/// The real path of `python3`, which may be a slow shim, and its version.
static PYTHON: LazyLock<(String, String)> = LazyLock::new(|| describe("python3"));

fn describe(python: &str) -> (String, String) {
    let ask = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)";
    let answer = run(Command::new(python).args(["-c", ask])).succeeded().stdout;
    answer.trim().split_once(' ').map(|(version, path)| (path.into(), version.into())).unwrap()
}

/// A `PATH` with uv, and with Python ahead of any shim.
fn path() -> String {
    static UV: LazyLock<PathBuf> = LazyLock::new(|| {
        fetched(&UV_RELEASE.replace("==", "-"), &["install", UV_RELEASE, "--target"])
    });
    let python = Path::new(&PYTHON.0).parent().unwrap().display();
    format!("{}/bin:{python}:{}", UV.display(), std::env::var("PATH").unwrap())
}

/// A user's folder, whose installers know no packages but those in `wheels`.
pub struct Desk<'a>(pub &'a Context);

impl Desk<'_> {
    /// Both installers get the same settings, so ferro is left to choose.
    pub fn set_up<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        let wheels = self.0.path("wheels");
        std::fs::create_dir_all(&wheels).unwrap();
        let settings = self.0.write("uv-settings.toml", "no-index = true\n");
        command.env("PATH", path()).env("UV_CONFIG_FILE", settings).env("UV_FIND_LINKS", &wheels);
        command.env("UV_PYTHON_DOWNLOADS", "never");
        command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", wheels)
    }

    pub fn run(&self, line: &str) -> Outcome {
        run(self.set_up(&mut self.0.ferro(line)))
    }

    /// Adds `NAME-VERSION-TAG.whl`, with a module that holds that text as `WHEEL`, and a program.
    pub fn wheel(&self, id: &str, needs: &[&str]) -> PathBuf {
        let [name, version, tag] = id.splitn(3, '-').collect::<Vec<_>>()[..] else { panic!() };
        let needs: String = needs.iter().map(|it| format!("Requires-Dist: {it}\n")).collect();
        let record = |file| format!("{name}-{version}.dist-info/{file}");
        let mut files = vec![
            (format!("{name}/__init__.py"), format!("WHEEL = '{id}'\ndef main(): print(WHEEL)\n")),
            (format!("{name}.pth"), format!("import sys; sys.{name}_pth = True\n")),
            (
                record("METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
            ),
            (record("WHEEL"), format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")),
            (record("entry_points.txt"), format!("[console_scripts]\n{name} = {name}:main\n")),
        ];
        let listed: String = files.iter().map(|(name, _)| format!("{name},,\n")).collect();
        files.push((record("RECORD"), listed + &record("RECORD") + ",,\n"));
        let files: Vec<_> = files.into_iter().map(|(name, text)| (name, text.into())).collect();
        self.0.write(&format!("wheels/{id}.whl"), jvm::jar::pack(&files).unwrap())
    }

    /// Writes `env.tar.gz`, large enough to be uploaded only once, and `job.py`.
    pub fn large_archive(&self) {
        self.project("", "");
        let noise: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(2 << 20).collect();
        self.0.write("my job/src/my_job/model.bin", noise);
        self.run("pack 'my job'").succeeded();
        self.0.write("job.py", "");
    }

    /// Writes `my job/`, whose UDF uses `import_line`, a module of its own and a data file.
    pub fn project(&self, dependencies: &str, import_line: &str) {
        let declared = format!(
            "[project]\nname = 'my-job'\nversion = '1.2'\ndependencies = [{dependencies}]\n"
        );
        self.0.write("my job/pyproject.toml", declared);
        self.0.write("my job/src/my_job/__init__.py", "");
        self.0.write("my job/src/my_job/factor.txt", "7");
        self.0.write("my job/src/my_job/library.py", import_line);
        self.0.write("my job/src/my_job/job.py", include_str!("job.py"));
    }
}
