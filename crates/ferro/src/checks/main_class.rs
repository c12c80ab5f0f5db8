//! A main class that is not there, or that cannot be started.

use std::cmp::Reverse;
use std::path::Path;

use jvm::class::Body;
use jvm::jar::Jar;
use spark::Problem;

use super::survey::Survey;
use crate::application;

pub const CHECK: &str = "main-class";
/// Stock's exit code for a main class that cannot be loaded.
const CLASS_NOT_FOUND: u8 = 101;
/// How many classes are searched for a `main`, and how many of those found are shown.
const SEARCHED: usize = 1500;
const SHOWN: usize = 5;

pub fn absent(path: &Path, class: &str) -> Problem {
    let problem = match Jar::open(path) {
        _ if !path.exists() => {
            application::missing(path).evidence(format!("so class {class} cannot be loaded"))
        }
        Err(error) => application::not_a_jar(path, &error),
        Ok(jar) => Problem::new(format!("class {class} is not in {}", path.display()))
            .all_evidence(main_classes(path, class))
            .hint(match namesake(&jar, class) {
                Some(name) if name.starts_with("BOOT-INF.") => {
                    "Spark cannot load from Spring Boot's nested layout; build a shaded jar".into()
                }
                Some(name) => format!("did you mean --class {name}?"),
                None => "check --class, package included".into(),
            }),
    };
    problem.exit_code(CLASS_NOT_FOUND)
}

/// `None` if the class has a `main`, or may get one from a class that was not read.
pub fn without_main(survey: &Survey, main: &str) -> Option<Problem> {
    let (class, mut name) = (main.replace('/', "."), main.to_owned());
    let problem = |fault: &str, hint: &str| {
        let problem = Problem::new(format!("class {class} in {} {fault}", survey.path.display()));
        Some(problem.all_evidence(main_classes(&survey.path, &class)).hint(hint))
    };
    if survey.has_other_main {
        return None;
    }
    // A damaged jar may make a class its own parent.
    for _ in 0..32 {
        let bytes = survey.class(&name)?;
        let body = Body::parse(&bytes).ok()?;
        // Any other interface may be a `SparkApplication`, which needs no `main`.
        if body.interfaces.iter().any(|at| !at.starts_with("java/") && !at.starts_with("scala/")) {
            return None;
        }
        match (body.methods.iter().find(|method| method.is_main()), body.parent?) {
            (Some(method), _) if method.is_static() => return None,
            (Some(_), _) => {
                let hint = match class.strip_suffix('$') {
                    Some(object) => format!("did you mean --class {object}?"),
                    None => "make it static; in Scala, declare an object and not a class".into(),
                };
                return problem("has a main method that is not static", &hint);
            }
            (None, "java/lang/Object") => {
                return problem(
                    "has no main method",
                    "name a class with `public static void main(String[])`",
                );
            }
            (None, parent) => name = parent.to_owned(),
        }
    }
    None
}

/// A line of evidence with the jar's classes that can be started, the closest to `wanted` first.
pub fn main_classes(path: &Path, wanted: &str) -> Option<String> {
    let (jar, mut classes) = (Jar::open(path).ok()?, Vec::new());
    let (wanted, simple) = (wanted.replace('.', "/"), simple_name(wanted));
    jar.for_each_entry(|name, place| {
        let class = name.strip_suffix(".class").filter(|at| !at.contains(['$', '-']));
        classes.extend(class.map(|class| {
            let shared = class.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
            (Reverse((class.ends_with(simple), shared)), class.to_owned(), place)
        }));
    })
    .ok()?;
    classes.sort_by_key(|(rank, ..)| *rank);
    let starts = |bytes: Vec<u8>| {
        Body::parse(&bytes)
            .is_ok_and(|body| body.methods.iter().any(|at| at.is_main() && at.is_static()))
    };
    let found =
        classes.iter().take(SEARCHED).filter(|(.., place)| jar.read_at(*place).is_ok_and(starts));
    let mut found: Vec<_> =
        found.take(SHOWN + 1).map(|(_, name, _)| name.replace('/', ".")).collect();
    if let Some(one_more) = found.get_mut(SHOWN) {
        *one_more = "and more".into();
    }
    (!found.is_empty()).then(|| format!("its main classes: {}", found.join(", ")))
}

/// The jar's class of the same simple name, or else its `Main-Class`.
fn namesake(jar: &Jar, class: &str) -> Option<String> {
    let simple = simple_name(class);
    let found = jar.find_name(|name| {
        let name = name.strip_suffix(".class")?;
        name.rsplit('/').next()?.eq_ignore_ascii_case(simple).then(|| name.replace('/', "."))
    });
    found.ok()?.or_else(|| jar.attribute("Main-Class").ok()?).filter(|name| name != class)
}

/// Without the package, and without the ending of a file's name.
fn simple_name(class: &str) -> &str {
    let class = class.trim_matches(|c: char| !c.is_alphanumeric());
    let bare = [".class", ".java", ".scala", ".kt"].iter().find_map(|end| class.strip_suffix(end));
    bare.unwrap_or(class).rsplit(['.', '/']).next().unwrap_or_default()
}
