//! The packages as `ferro explain` shows them.

use std::collections::{BTreeSet, HashMap};

use jvm::jar::Jar;
use maven::{Resolution, Resolved};
use serde_json::json;
use spark::Installation;

use crate::section::Section;
use crate::submission::Submission;

pub fn section(Submission { site, job, .. }: &Submission, resolution: &Resolution) -> Section {
    let modules = &resolution.modules;
    let overlaps = overlaps(modules, &site.spark);
    let user_first = job.conf.boolean("spark.driver.userClassPathFirst", false).unwrap_or(false);
    let line = |(at, depth): (usize, usize)| {
        let (module, shared) =
            (&modules[at], Vec::from_iter(overlaps[at].iter().copied()).join(", "));
        let remark = match &module.replaced_by {
            Some(version) if module.evicted => format!("  (evicted by {version})"),
            None if module.evicted => "  (evicted with what needed it)".to_owned(),
            _ if shared.is_empty() => String::new(),
            _ if user_first => format!("  (shadows Spark's {shared})"),
            _ => format!("  (shadowed by Spark's {shared})"),
        };
        format!("{}{module}{remark}", "  ".repeat(depth))
    };
    let entry = |(module, shared): (&Resolved, _)| {
        json!({
            "coordinate": module.to_string(),
            "needed_by": module.needed_by.map(|at| modules[at].to_string()),
            "evicted": module.evicted,
            "replaced_by": module.replaced_by,
            "jars": module.jars.iter().map(|jar| jar.to_string_lossy()).collect::<Vec<_>>(),
            "shares_classes_with": shared,
        })
    };
    Section {
        name: "packages",
        json: modules.iter().zip(&overlaps).map(entry).collect(),
        text: outline(modules).into_iter().map(line).collect::<Vec<_>>().join("\n"),
    }
}

/// Each module's position and depth, below the one that needs it.
fn outline(modules: &[Resolved]) -> Vec<(usize, usize)> {
    let below = |parent| (0..modules.len()).filter(move |&at| modules[at].needed_by == parent);
    let (mut lines, mut shown) = (Vec::new(), vec![false; modules.len()]);
    // Modules that need one another in a circle hang from no root, and come last.
    for root in below(None).chain(0..modules.len()) {
        let mut open = vec![(root, 0)];
        while let Some((at, depth)) = open.pop() {
            if !std::mem::replace(&mut shown[at], true) {
                lines.push((at, depth));
                open.extend(below(Some(at)).rev().map(|child| (child, depth + 1)));
            }
        }
    }
    lines
}

/// For each module, the jars of Spark that hold one of its classes.
fn overlaps<'a>(modules: &[Resolved], spark: &'a Installation) -> Vec<BTreeSet<&'a str>> {
    let mut owners: HashMap<String, Vec<usize>> = HashMap::new();
    for (at, module) in modules.iter().enumerate() {
        for jar in &module.jars {
            for_each_class(jar, |class| owners.entry(class.to_owned()).or_default().push(at));
        }
    }
    let mut overlaps = vec![BTreeSet::new(); modules.len()];
    for name in spark.jars.iter().filter(|_| !owners.is_empty()) {
        for_each_class(spark.in_jars(name), |class| {
            for &at in owners.get(class).into_iter().flatten() {
                overlaps[at].insert(name.as_str());
            }
        });
    }
    overlaps
}

fn for_each_class(jar: impl AsRef<std::path::Path>, mut visit: impl FnMut(&str)) {
    // Many unrelated jars hold these.
    let common = ["-info.class", "/UnusedStubClass.class"];
    let visit = |name: &str| {
        if name.ends_with(".class")
            && !name.contains('$')
            && !common.iter().any(|end| name.ends_with(end))
        {
            visit(name);
        }
    };
    // A jar that cannot be read shadows nothing.
    let _ = Jar::open(jar).and_then(|jar| jar.for_each_name(visit));
}
