//! A resolution from start to end: the memo, the graph, then the jars.

use std::collections::HashMap;
use std::thread;

use fetch::cache::Cache;
use fetch::{Http, Progress};

use crate::catalog::Catalog;
use crate::descriptor::{Artifact, Dependency};
use crate::error::{Lookup, Miss};
use crate::files::Files;
use crate::graph::{self, Member};
use crate::memo::{self, Memo};
use crate::platform::Activation;
use crate::transfer::Transfers;
use crate::{Chain, Error, ErrorKind, Exclusion, Package, Platform, Resolution, Resolved};

/// The modules that come with Spark, as `spark-NAME_SCALA`. Stock never resolves them.
const SPARK_MODULES: &[&str] = &[
    "catalyst",
    "core",
    "graphx",
    "kvstore",
    "launcher",
    "mllib",
    "mllib-local",
    "network-common",
    "network-shuffle",
    "repl",
    "sketch",
    "sql",
    "streaming",
    "tags",
    "unsafe",
];

pub struct Request {
    pub packages: Vec<Package>,
    pub exclusions: Vec<Exclusion>,
    /// Without this, only the graph is resolved.
    pub with_jars: bool,
}

pub struct Resolver<'a> {
    pub chain: &'a Chain,
    pub platform: &'a Platform,
    pub http: &'a Http,
    pub cache: &'a Cache,
}

impl Resolver<'_> {
    pub fn resolve(&self, request: &Request) -> Result<Resolution, Error> {
        let name = Cache::name([self.key(request)]);
        let mut resolution = match Memo::read(self.cache, &name, self.platform) {
            Some(memo) if !memo.may_change => memo.resolution,
            known => match (self.resolve_afresh(request, &name), known) {
                (Ok(resolution), _) => resolution,
                (Err(error), Some(Memo { mut resolution, .. }))
                    if matches!(error.kind, ErrorKind::Busy | ErrorKind::Network) =>
                {
                    resolution.warnings.push(format!(
                        "using the last resolution, for the network failed: {error}"
                    ));
                    resolution
                }
                (Err(mut error), _) => {
                    let is_denied = error.kind == ErrorKind::Denied;
                    let logins = self.chain.unused_logins.iter().filter(|_| is_denied);
                    error.answers.extend(self.chain.warnings.iter().chain(logins).cloned());
                    return Err(error);
                }
            },
        };
        resolution.warnings.extend(self.chain.warnings.iter().cloned());
        Ok(resolution)
    }

    /// All that decides the outcome and is known beforehand. A link prints without its login.
    fn key(&self, Request { packages, exclusions, with_jars }: &Request) -> String {
        let Chain { repositories, first_match, .. } = self.chain;
        let inputs = (packages, exclusions, with_jars, repositories, first_match);
        format!("{} {inputs:?}", env!("CARGO_PKG_VERSION"))
    }

    fn resolve_afresh(&self, request: &Request, name: &str) -> Result<Resolution, Error> {
        let progress = Progress::new("Downloading packages");
        let transfers = Transfers { http: self.http, cache: self.cache, progress };
        let activation = Activation::new(self.platform);
        let roots = roots(request);
        thread::scope(|scope| {
            let files = Files::new(scope, &self.chain.repositories, &transfers);
            let mut catalog = Catalog::new(self.chain, files, &activation);
            let members =
                until_done(&mut catalog, |catalog| graph::resolve(roots.clone(), catalog))?;
            let mut modules: Vec<_> = members.iter().map(resolved).collect();
            if request.with_jars {
                until_done(&mut catalog, |catalog| add_jars(catalog, &members, &mut modules))?;
            }
            let skipped = catalog.skipped.values();
            let warnings = skipped.map(|error| format!("skipped a repository: {error}")).collect();
            let settings = activation.settings_read.take();
            let mut memo = Memo {
                resolution: Resolution { modules, warnings, is_new: true, jar_set: None },
                may_change: catalog.may_change,
                stamps: std::mem::take(&mut catalog.files.stamps),
                answers: memo::answers(self.platform, &settings),
                settings,
                ..Memo::default()
            };
            let label: Vec<_> = request.packages.iter().map(Package::to_string).collect();
            memo.write(self.cache, name, &label.join(","))?;
            Ok(memo.resolution)
        })
    }
}

fn until_done<'scope, 'env, T>(
    catalog: &mut Catalog<'scope, 'env>,
    mut attempt: impl FnMut(&mut Catalog<'scope, 'env>) -> Lookup<T>,
) -> Result<T, Error> {
    loop {
        match attempt(catalog) {
            Ok(value) => return Ok(value),
            Err(Miss::Failed(error)) => return Err(error),
            Err(Miss::Pending) => catalog.files.wait(),
        }
    }
}

/// The packages as dependencies of an unnamed module. They are not forced: a later version wins.
fn roots(request: &Request) -> Vec<Dependency> {
    let own = SPARK_MODULES
        .iter()
        .map(|name| Exclusion::glob("org.apache.spark", &format!("spark-{name}_*")));
    let mut exclusions: Vec<_> = own.chain([Exclusion::glob("*", "scala-library")]).collect();
    exclusions.extend(request.exclusions.iter().cloned());
    let is_kept =
        |package: &&Package| !exclusions.iter().any(|rule| rule.matches(&package.id.module));
    let mut jars = HashMap::<_, Vec<_>>::new();
    for Package { id, classifier } in &request.packages {
        jars.entry(id).or_default().push(("default".into(), Artifact::jar(classifier.clone())));
    }
    let root = |package: &Package| {
        let mut artifacts = jars[&package.id].clone();
        if artifacts.iter().all(|(_, jar)| jar.classifier.is_none()) {
            artifacts.clear();
        }
        Dependency {
            mapping: vec![("default".into(), "default(runtime)".into())],
            artifacts,
            exclusions: exclusions.clone(),
            ..Dependency::new(package.id.clone(), false)
        }
    };
    request.packages.iter().filter(is_kept).map(root).collect()
}

fn resolved(member: &Member) -> Resolved {
    Resolved {
        group: member.id.module.group.to_string(),
        artifact: member.id.module.name.to_string(),
        version: member.id.version.to_string(),
        needed_by: member.needed_by,
        evicted: member.evicted,
        replaced_by: member.replacement.as_ref().map(|id| id.version.to_string()),
        jars: Vec::new(),
    }
}

fn add_jars(catalog: &mut Catalog, members: &[Member], modules: &mut [Resolved]) -> Lookup<()> {
    let mut outcome = Ok(());
    for (member, module) in members.iter().zip(modules) {
        module.jars.clear();
        for artifact in &member.artifacts {
            match catalog.jar(&member.id, artifact) {
                Ok(jar) => module.jars.extend(jar),
                Err(Miss::Pending) => outcome = Err(Miss::Pending),
                Err(Miss::Failed(error)) => {
                    return Err(Error { chain: member.chain.clone(), ..error }.into());
                }
            }
        }
    }
    outcome
}
