//! Which module and which main class are meant.

use std::path::Path;

use spark::{Problem, Result};

use super::module::Module;

/// `class` is from `--class`.
pub fn choose<'a>(
    modules: &'a [Module],
    folder: &Path,
    class: Option<&str>,
) -> Result<(&'a Module, String)> {
    let packaged: Vec<_> = modules.iter().filter(|module| module.is_packaged()).collect();
    let all: Vec<_> = packaged.iter().flat_map(|module| offers(module, class)).collect();
    let mut fit: Vec<_> = all.iter().filter(|at| class.is_none_or(|it| it == at.1)).collect();
    if fit.iter().all(|at| at.1 == fit[0].1) {
        // A module that only assembles another offers the same class.
        let rank = |module: &Module| (module.assembly.is_some(), module.folder == folder);
        let best = fit.iter().map(|at| rank(at.0)).max();
        fit.retain(|at| Some(rank(at.0)) == best);
    }
    let shown = folder.display();
    let problem = match (&fit[..], &packaged[..], class) {
        ([(module, main)], ..) => return Ok((module, (*main).to_owned())),
        // It may be inherited, or in a dependency. If not, the checks will say so.
        ([], [module], Some(class)) => return Ok((module, class.to_owned())),
        (_, [], _) => {
            return Err(Problem::new(format!("the build makes no jar in {shown}"))
                .all_evidence(
                    modules.iter().map(|at| format!("its module: {}", at.folder.display())),
                )
                .hint("name the folder of a module that has a job"));
        }
        _ if all.is_empty() && class.is_none() => {
            return Err(Problem::new(format!("no class in {shown} has a main method"))
                .hint("add one, or name a class of a dependency with --class"));
        }
        ([], _, Some(class)) => format!("no module of {shown} has the main class {class}"),
        (_, _, Some(class)) => format!("several modules of {shown} have the main class {class}"),
        (_, _, None) => format!("{shown} has several main classes"),
    };
    let choices: Vec<_> = match (fit.is_empty(), class) {
        (true, Some(class)) if all.is_empty() => {
            packaged.iter().map(|at| as_arguments(at, class)).collect()
        }
        (true, _) => all.iter().map(|at| as_arguments(at.0, at.1)).collect(),
        (false, _) => fit.iter().map(|at| as_arguments(at.0, at.1)).collect(),
    };
    Err(Problem::new(problem)
        .all_evidence(choices)
        .hint("choose with --class, or name a module's folder"))
}

/// What the build names settles it, unless the user names another.
fn offers<'a>(module: &'a Module, class: Option<&str>) -> Vec<(&'a Module, &'a str)> {
    let own = module.mains.iter().filter(|_| module.declared.is_none() || class.is_some());
    let others = own.filter(|main| Some(*main) != module.declared.as_ref());
    module.declared.iter().chain(others).map(|main| (module, main.as_str())).collect()
}

fn as_arguments(module: &Module, main: &str) -> String {
    let folder = module.folder.to_string_lossy();
    format!("--class {main} {}", shlex::try_quote(&folder).unwrap_or_default())
}
#[cfg(test)]
mod tests {
    use super::*;

    /// Each module is its folder, then its main classes. `!` marks the declared one, and `+` an assembly.
    fn chosen(modules: &[&str], class: Option<&str>) -> std::result::Result<String, String> {
        let module = |text: &&str| {
            let mut words = text.split(' ');
            let folder = Path::new("/p").join(words.next().unwrap());
            let mut module = Module { thin: Some(folder.clone()), folder, ..Module::default() };
            for word in words {
                match word.strip_prefix('!') {
                    _ if word == "+" => module.assembly = module.thin.clone(),
                    Some(declared) => module.declared = Some(declared.into()),
                    None => module.mains.push(word.into()),
                }
            }
            module
        };
        let modules: Vec<_> = modules.iter().map(module).collect();
        let choice = choose(&modules, Path::new("/p"), class).map_err(|at| at.to_string());
        choice.map(|(module, class)| format!("{} {class}", module.folder.display()))
    }

    #[test]
    fn one_job_needs_no_flag() {
        assert_eq!(chosen(&["core", "app A"], None).unwrap(), "/p/app A");
        assert_eq!(chosen(&["app A B !B"], None).unwrap(), "/p/app B");
        assert_eq!(chosen(&["app A", "dist + !A"], None).unwrap(), "/p/dist A");
    }

    #[test]
    fn a_class_picks_its_module() {
        assert_eq!(chosen(&["a A", "b B C !B"], Some("C")).unwrap(), "/p/b C");
        assert_eq!(chosen(&["a A"], Some("Library")).unwrap(), "/p/a Library");
    }

    #[test]
    fn doubt_lists_the_choices() {
        let lists = |modules, class, text| {
            let message = chosen(modules, class).unwrap_err();
            assert!(message.contains(text), "{message}");
        };
        lists(&["a A B"], None, "--class A /p/a\n  --class B /p/a");
        lists(&["a A !A", "b B"], None, "--class A /p/a\n  --class B /p/b");
        lists(&["a A", "b A"], Some("A"), "several modules");
        lists(&["a A", "b B"], Some("C"), "has the main class C\n  --class A /p/a");
        lists(&["a", "b"], Some("C"), "--class C /p/a\n  --class C /p/b");
        lists(&["a"], None, "no class in /p has a main method");
        lists(&[], None, "makes no jar");
    }
}
