//! Lets the driver's and the workers' Python keep PySpark's bytecode; see `sitecustomize.py`.

use std::fs;
use std::path::Path;

use fetch::cache::Cache;
use spark::launch::tuning::Mode;
use spark::{Conf, Env, Result};

const KIND: &str = "python-v1";
const FILE: &str = "sitecustomize.py";
const HOOK: &str = include_str!("sitecustomize.py");

pub fn apply(conf: &Conf, cache: &Cache, env: &mut Env) -> Result<()> {
    if Mode::of(conf, env)? == Mode::Off {
        return Ok(());
    }
    if let Some(folder) = hook_folder(cache) {
        let path: Vec<_> = [folder.as_str()].into_iter().chain(env.get("PYTHONPATH")).collect();
        env.set("PYTHONPATH", path.join(":"));
    }
    Ok(())
}

pub(super) fn hook_folder(cache: &Cache) -> Option<String> {
    let name = Cache::name([HOOK]);
    let write = |folder: &Path| fs::write(folder.join(FILE), HOOK);
    let entry = cache.get_or_build(KIND, &name, "PySpark's bytecode", write).ok()?;
    let is_whole = fs::read_to_string(entry.path().join(FILE)).is_ok_and(|text| text == HOOK);
    (is_whole || write(entry.path()).is_ok()).then(|| entry.keep().to_string_lossy().into_owned())
}
