//! POMs, and the files that name repositories. Nothing here connects to one.

use std::path::Path;

use fetch::Http;
use fetch::cache::Cache;
use maven::{Chain, Package, Platform, Request, Resolver, Settings};

use crate::{Scratch, parts};

/// Up to four descriptors in `~/.m2`, which may be each other's parents, imports and dependencies.
pub fn pom(input: &[u8]) -> Option<()> {
    let home = Scratch::new();
    let names = ["a/1/a-1", "b/1/b-1", "b/2/b-2", "c/1/c-1"];
    for (name, content) in names.into_iter().zip(parts(input)) {
        home.write(&format!(".m2/repository/g/{name}.pom"), content);
    }
    let (chain, cache) = (chain(home.path(), None)?, Cache::new(home.path().join("cache")));
    let resolver =
        Resolver { chain: &chain, platform: &platform(), http: &Http::new(), cache: &cache };
    let packages = Package::parse_list("g:a:1").ok()?;
    resolver.resolve(&Request { packages, exclusions: Vec::new(), with_jars: false }).ok().map(drop)
}

pub fn repositories(input: &[u8]) -> Option<()> {
    let home = Scratch::new();
    for (name, content) in ["ivy.xml", ".m2/settings.xml", ".netrc"].into_iter().zip(parts(input)) {
        home.write(name, content);
    }
    chain(home.path(), Some(&home.path().join("ivy.xml"))).map(drop)
}

fn chain(home: &Path, ivy_settings: Option<&Path>) -> Option<Chain> {
    let platform = &platform();
    Settings { home, ivy_home: home, defaults: &[], extra: &[], ivy_settings, platform }
        .chain()
        .ok()
}

fn platform() -> Platform {
    let properties = [("java.specification.version", "17"), ("os.name", "Linux")];
    Platform {
        properties: properties.map(|(name, value)| (name.into(), value.into())).into(),
        environment: [("A".into(), "a".into())].into(),
    }
}
