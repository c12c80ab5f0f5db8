use fastrand::Rng;

use super::*;
use crate::Exclusion;
use crate::descriptor::Configuration;

/// Makes each descriptor up from its coordinate.
struct Invented<F> {
    invent: F,
    choices: usize,
}

impl<F: Fn(&Coordinate) -> Descriptor> Source for Invented<F> {
    fn choose(&mut self, wanted: &Coordinate) -> Lookup<Coordinate> {
        self.choices += 1;
        Ok(wanted.module.at("2"))
    }

    fn descriptor(&mut self, id: &Coordinate, _: &Artifact) -> Lookup<Rc<Descriptor>> {
        Ok(Rc::new((self.invent)(id)))
    }
}

fn module(number: usize) -> Module {
    Module::new("g", &number.to_string())
}

fn number(id: &Coordinate) -> usize {
    id.module.name.parse().unwrap()
}

fn needs(id: Coordinate, pairs: &[(&'static str, &'static str)]) -> Dependency {
    let mapping = pairs.iter().map(|&(own, wanted)| (own.into(), wanted.into())).collect();
    Dependency { mapping, ..Dependency::new(id, true) }
}

fn package(id: Coordinate) -> Dependency {
    Dependency { forced: false, ..needs(id, &[("default", "default(runtime)")]) }
}

fn pom(dependencies: impl Iterator<Item = Dependency>) -> Descriptor {
    let configurations = vec![
        Configuration::new("default", &["runtime", "master"]),
        Configuration::new("master", &[]),
        Configuration::new("compile", &[]),
        Configuration::new("runtime", &["compile"]),
    ];
    let dependencies = dependencies.map(Rc::new).collect();
    Descriptor { configurations, dependencies, ..Descriptor::bare() }
}

const COMPILE: [(&str, &str); 3] =
    [("compile", "compile(*)"), ("compile", "master(*)"), ("runtime", "runtime(*)")];
const RUNTIME: [(&str, &str); 3] =
    [("runtime", "compile(*)"), ("runtime", "runtime(*)"), ("runtime", "master(*)")];

/// With conflicts, ranges, managed versions, exclusions, repeats and a few cycles.
fn tangled(seed: u64, size: usize, id: &Coordinate) -> Descriptor {
    let own = number(id);
    let rng =
        &mut Rng::with_seed(seed << 20 | (own as u64) << 8 | u64::from(id.version.as_bytes()[0]));
    let version = |rng: &mut Rng| ["1", "2", "2", "3", "[1,2]"][rng.usize(..5)];
    let managed = (0..rng.usize(..3)).map(|_| (module(rng.usize(..size)), version(rng).into()));
    let managed = managed.collect();
    let count = if rng.u8(..5) == 0 { rng.usize(..size - own) } else { rng.usize(..3) };
    let dependency = |_| {
        let lowest = if rng.u8(..20) == 0 { 0 } else { own };
        let id = module(rng.usize(lowest..size)).at(version(rng));
        let unwanted = (0..rng.usize(..4) / 2 * 3).map(|_| module(rng.usize(own..size)));
        let exclusions = unwanted.map(|it| Exclusion::exact(&it.group, &it.name)).collect();
        let (forced, transitive) = (rng.u8(..4) > 0, rng.u8(..10) > 0);
        let mapping = if rng.u8(..4) == 0 { &RUNTIME } else { &COMPILE };
        Dependency { exclusions, forced, transitive, ..needs(id, mapping) }
    };
    Descriptor { managed, ..pom((0..count).map(dependency)) }
}

#[test]
fn kept_listings_change_no_outcome() {
    let mut evictions = 0;
    for seed in 0..300 {
        let size = 5 + seed as usize % 30;
        let [kept, fresh] = [true, false].map(|keeps_listings| {
            let packages = (0..=seed as usize % 4).map(|it| package(module(it).at("1"))).collect();
            let mut source = Invented { invent: |id: &_| tangled(seed, size, id), choices: 0 };
            build(packages, &mut source, keeps_listings).ok()
        });
        assert_eq!(kept, fresh, "seed {seed}");
        evictions += kept.iter().flatten().filter(|member| member.evicted).count();
    }
    assert!(evictions > 300, "{evictions}");
}

#[test]
fn a_long_list_of_dependencies_is_not_gone_through_for_each_module() {
    // A range is chosen whenever its declaration is listed, which makes the listings countable.
    let choices = |width: usize| {
        let invent = |id: &Coordinate| {
            let needed = match number(id) {
                0 => Vec::from_iter(1..=width),
                own if own <= width => vec![own + width, 2 * width + 1],
                _ => Vec::new(),
            };
            pom(needed.into_iter().map(|it| needs(module(it).at("[1,2]"), &COMPILE)))
        };
        let mut source = Invented { invent, choices: 0 };
        let members = resolve(vec![package(module(0).at("1"))], &mut source).ok().unwrap();
        assert_eq!(members.len(), 2 * width + 2);
        source.choices
    };
    assert!(choices(200) <= 11 * choices(20));
}
