//! Where a project's job starts, and the script that Spark is given to start it.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::json;
use spark::Problem;

use super::code::Code;
use super::manifest::Project;

const SHOWN: usize = 20;

/// A test of a module's name and file.
type Sign<'a> = &'a dyn Fn(&str, &Path) -> bool;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    module: String,
    /// Without one, the module runs as `__main__`.
    function: Option<String>,
}

impl EntryPoint {
    /// `chosen` is the value of `--class`.
    pub fn find(project: &Project, code: &Code, chosen: Option<&str>) -> Result<Self> {
        let tables = [&project.pyproject["project"], &project.pyproject["tool"]["poetry"]];
        let scripts = tables.into_iter().flat_map(|table| table["scripts"].as_object()).flatten();
        let scripts: Vec<_> = scripts
            .flat_map(|(name, it)| Some((name.clone(), Self::parse(it.as_str()?))))
            .collect();
        let choices = || if scripts.is_empty() { in_code(code) } else { scripts.clone() };
        let name = project.name();
        let problem = match chosen.map(str::trim) {
            Some(chosen) => {
                let script = scripts.iter().find(|(name, _)| name == chosen).map(|it| it.1.clone());
                let module = || Some(Self::parse(chosen)).filter(|it| it.is_in(code));
                match script.or_else(module) {
                    Some(found) => return Ok(found),
                    None => format!("{name} has no script or module {chosen}"),
                }
            }
            None => match &choices()[..] {
                [(_, only)] => return Ok(only.clone()),
                [] => format!("{name} has no entry point"),
                _ => format!("{name} has several entry points"),
            },
        };
        let choices = choices();
        let hint = match choices.is_empty() {
            true => "name one with --class MODULE[:FUNCTION], or add it to [project.scripts]",
            false => "choose with --class",
        };
        bail!(
            Problem::new(problem)
                .some_evidence(SHOWN, choices.iter().map(|(name, _)| format!("--class {name}")))
                .hint(hint)
        )
    }

    /// Reads `package.module`, `package.module:function` or `package/module.py`.
    fn parse(text: &str) -> Self {
        let (module, function) = text.split_once(':').unzip();
        let module = module.unwrap_or(text).trim().trim_start_matches("./");
        let module = match module.strip_suffix(".py") {
            Some(path) => path.trim_start_matches("src/"),
            None => module,
        };
        let function = function.and_then(|it| it.split('[').next()).map(|it| it.trim().to_owned());
        Self { module: module.replace('/', "."), function }
    }

    fn is_in(&self, code: &Code) -> bool {
        let inner = if self.function.is_some() { "__init__" } else { "__main__" };
        let names = [self.module.clone(), format!("{}.{inner}", self.module)];
        code.files.iter().flat_map(|(name, _)| module_name(name)).any(|it| names.contains(&it))
    }

    pub fn script(&self) -> String {
        // A JSON string is a Python string too.
        let module = json!(self.module);
        match &self.function {
            // The script has this name itself, so the module cannot be imported.
            None if self.module == "__main__" => "import os\nimport runpy\n\n\
                runpy.run_path(os.environ[\"_FERRO_PYTHON_CODE\"], run_name=\"__main__\")\n"
                .into(),
            None => format!(
                "import runpy\n\nrunpy.run_module({module}, run_name=\"__main__\", alter_sys=True)\n"
            ),
            Some(function) => format!(
                "import importlib\nimport operator\nimport sys\n\nif __name__ == \"__main__\":\n    \
                 sys.exit(operator.attrgetter({})(importlib.import_module({module}))())\n",
                json!(function)
            ),
        }
    }
}

/// The modules that look meant to be run, by the strongest sign that any of them has.
fn in_code(code: &Code) -> Vec<(String, EntryPoint)> {
    let modules = code.files.iter().flat_map(|(name, path)| Some((module_name(name)?, path)));
    let mut modules: Vec<_> = modules.filter(|(name, _)| !name.ends_with("__init__")).collect();
    // What lies in `src` may have a second name that begins with that.
    modules.sort_by_key(|(name, path)| (*path, name.len()));
    modules.dedup_by_key(|(_, path)| *path);
    let has_guard = |path: &Path| {
        let is_guard = |line: &str| {
            line.starts_with("if") && line.contains("__name__") && line.contains("__main__")
        };
        std::fs::read(path).is_ok_and(|bytes| jvm::decode(&bytes).0.lines().any(is_guard))
    };
    let signs: [Sign; 3] = [
        &|name, _| name.rsplit('.').next() == Some("__main__"),
        &|name, path| name == "main" || has_guard(path),
        &|name, _| modules.len() == 1 || !name.contains('.'),
    ];
    let with = |sign: Sign| {
        let names = modules.iter().filter(|(name, path)| sign(name, path));
        let names =
            names.map(|(name, _)| name.strip_suffix(".__main__").unwrap_or(name).to_owned());
        Vec::from_iter(names.map(|module| (module.clone(), EntryPoint { module, function: None })))
    };
    signs.into_iter().map(with).find(|found| !found.is_empty()).unwrap_or_default()
}

fn module_name(file: &Path) -> Option<String> {
    Some(file.to_str()?.strip_suffix(".py")?.replace('/', "."))
}
