//! Random graphs, resolved by Spark's own Ivy and by ferro.

use fastrand::Rng;

use super::repository::{Repository, coordinate, needs, tag};
use super::{Lab, jars};
use crate::context::{SPARK_3, SPARK_4, run, spark_home};

const MODULES: usize = 9;
const VERSIONS: [&str; 3] = ["1.0", "1.9", "1.10"];

/// Publishes one group, in which a module needs only later ones, and returns some of its packages.
fn publish(repository: &Repository, seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let pick = |random: &mut Rng, module| {
        format!("g{seed}:m{module}:{}", random.choice(VERSIONS).unwrap())
    };
    let some = |random: &mut Rng, from: usize, most| {
        let count = random.usize(0..=most);
        let mut modules = random.choose_multiple(from..MODULES, count);
        random.shuffle(&mut modules);
        modules
    };
    for module in 0..MODULES {
        for version in VERSIONS {
            let dependency = |random: &mut Rng, other| {
                let detail = match random.u8(0..16) {
                    0..=2 => " scope=runtime".to_owned(),
                    3 => " scope=provided".to_owned(),
                    4 => " optional=true".to_owned(),
                    5 | 6 => format!(" exclude=g{seed}:m{}", random.usize(other..MODULES) + 1),
                    7 if random.bool() => " exclude=*:*".to_owned(),
                    _ => String::new(),
                };
                pick(random, other) + &detail
            };
            let own: Vec<_> = some(random, module + 1, 4)
                .into_iter()
                .map(|other| dependency(random, other))
                .collect();
            let managed: Vec<_> =
                some(random, module + 1, 1).into_iter().map(|other| pick(random, other)).collect();
            let mut xml = needs(&own) + &tag("dependencyManagement", needs(&managed));
            if random.u8(0..6) == 0 {
                let parent = format!("g{seed}:parent{module}:{version}");
                let inherited: Vec<_> = some(random, module + 1, 1)
                    .into_iter()
                    .map(|other| dependency(random, other))
                    .collect();
                repository.add(&parent, &(tag("packaging", "pom") + &needs(&inherited)));
                xml += &tag("parent", coordinate(&parent));
            }
            repository.add(&format!("g{seed}:m{module}:{version}"), &xml);
        }
    }
    let mut roots = some(random, 1, 2);
    roots.insert(random.usize(0..=roots.len()), 0);
    roots.into_iter().map(|module| pick(random, module)).collect::<Vec<_>>().join(",")
}

/// `FERRO_TEST_GRAPHS` asks for more.
#[test]
fn random_graphs_resolve_as_in_stock() {
    let count: u64 = std::env::var("FERRO_TEST_GRAPHS").map_or(25, |count| count.parse().unwrap());
    let lab = Lab::new();
    let probe = lab.context.compile("probe.jar", "Resolve", include_str!("Resolve.java"));
    let folder = format!("file://{}/", lab.central.0.display());
    let mut differences = Vec::new();
    for (version, seeds) in [(SPARK_4, 0..count), (SPARK_3, count..2 * count)] {
        let lists: Vec<_> = seeds.map(|seed| publish(&lab.central, seed)).collect();
        let mut java = lab.context.command("java");
        java.args(["-XX:TieredStopAtLevel=1", "-Duser.home=home", "-cp"]);
        java.arg(format!("{}:{}/jars/*", probe.display(), spark_home(version).display()));
        java.arg("Resolve").arg(lab.context.path("ivy")).args(&lists);
        let stock = run(java.env("DEFAULT_ARTIFACT_REPOSITORY", &folder)).succeeded().stdout;
        let stock: Vec<_> = stock.lines().filter_map(|line| line.strip_prefix("jars: ")).collect();
        assert_eq!(stock.len(), lists.len());
        for (list, expected) in lists.iter().zip(stock) {
            let mut submit = lab.ferro(&format!("submit --packages {list} app.py"));
            let found = jars(run(submit.env("DEFAULT_ARTIFACT_REPOSITORY", &folder)));
            if found != expected {
                differences
                    .push(format!("{list} on {version}\n  stock: {expected}\n  ferro: {found}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
