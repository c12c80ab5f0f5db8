//! Maven. One run packages and lists each module's dependencies. Another writes the effective POMs.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use maven::Element;
use walkdir::WalkDir;

use super::Build;
use super::module::{Module, SNAPSHOT};

/// Pinned, since ferro reads their files.
const LIST: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:list";
const EFFECTIVE_POM: &str = "org.apache.maven.plugins:maven-help-plugin:3.5.1:effective-pom";
/// The values that ferro gives to `output` and `verbose` are spelled so that they show wherever a
/// POM uses a property of its own by those names.
const POMS: &str = "ferro-poms.xml";
const TRUE: &str = "tRuE";
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";
const ASSEMBLY: &str = "maven-assembly-plugin";

fn pom(folder: &Path) -> Element {
    // Maven will say what is wrong with it.
    Element::read(&folder.join("pom.xml")).unwrap_or_default()
}

/// The folders of a POM's modules, in any profile.
fn modules(folder: &Path) -> Vec<PathBuf> {
    let pom = pom(folder);
    let holders = pom.all("profiles/profile").chain([&pom]);
    let names =
        holders.flat_map(|at| at.all("modules/module").chain(at.all("subprojects/subproject")));
    names
        .flat_map(|name| folder.join(name.text.trim().trim_end_matches("/pom.xml")).canonicalize())
        .collect()
}

/// The topmost POM that has this folder among its modules, or theirs.
pub fn root(folder: &Path) -> PathBuf {
    let above = folder.ancestors().skip(1).find(|at| modules(at).iter().any(|it| it == folder));
    above.map_or_else(|| folder.to_owned(), root)
}

/// What Maven reads outside the build: settings, and each module's parent POMs.
pub fn settings(root: &Path, modules: &[Module]) -> Vec<PathBuf> {
    let home = dirs::home_dir().unwrap_or_default();
    let folders = modules.iter().map(|at| at.folder.as_path()).chain([root]);
    let mut waiting: Vec<_> = folders.map(|folder| folder.join("pom.xml")).collect();
    let mut files = BTreeSet::new();
    while let Some(file) = waiting.pop() {
        if files.insert(file.clone()) {
            waiting.extend(parent(&file));
        }
    }
    files.retain(|file| !file.starts_with(root));
    files.extend([".m2/settings.xml", ".m2/toolchains.xml", ".mavenrc"].map(|at| home.join(at)));
    // The script takes the nearest, even above the build.
    files.extend(root.ancestors().map(|at| at.join(".mvn")).find(|at| at.is_dir()));
    files.into_iter().collect()
}

/// A POM's parent, if it is on its relative path.
fn parent(file: &Path) -> Option<PathBuf> {
    let pom = Element::read(file).ok()?;
    let path = pom.child("parent")?.value("relativePath").unwrap_or("..");
    let near = file.parent()?.join(path).canonicalize().ok()?;
    Some(if near.is_dir() { near.join("pom.xml") } else { near })
}

/// A module's folder as `--projects` takes it. A list's comma and an id's colon have no escape.
fn selector(module: &Path) -> Option<String> {
    // The dot keeps a leading `-`, `!`, `+` or `?` from being an operator.
    module.to_str().filter(|path| !path.contains([',', ':'])).map(|path| format!("./{path}/"))
}

/// The parents and imported BOMs in `repository` that a verbose effective POM names as the origins
/// of its lines, in comments such as `<!-- a.b:c:1, line 7 -->`.
fn origins(text: &str, own: &BTreeSet<String>, repository: &Path) -> Vec<PathBuf> {
    let ids = text.split("<!-- ").filter_map(|rest| Some(rest.split_once(" -->")?.0));
    let ids: BTreeSet<_> = ids.filter_map(|comment| comment.split(',').next()).collect();
    let file = |id: &str| {
        let (artifact, version) = id.rsplit_once(':').filter(|(it, _)| !own.contains(*it))?;
        let (group, name) = artifact.split_once(':')?;
        let group = group.replace('.', "/");
        Some(repository.join(format!("{group}/{name}/{version}/{name}-{version}.pom")))
    };
    ids.into_iter().filter_map(file).filter(|file| file.is_file()).collect()
}

/// `GROUP:NAME` of a project or a dependency.
fn id(pom: &Element) -> String {
    let group = pom.value("groupId").or(pom.value("parent/groupId")).unwrap_or_default();
    format!("{group}:{}", pom.value("artifactId").unwrap_or_default())
}

/// Maven, for the submitted module and those that it needs.
fn command(build: &Build) -> Result<Command> {
    let mut mvn = build.tool("mvn", &["mvnw"])?;
    mvn.arg("--batch-mode");
    if build.folder != build.root && modules(build.folder).is_empty() {
        let module = selector(build.folder.strip_prefix(&build.root)?);
        mvn.args(module.iter().flat_map(|module| ["--also-make", "--projects", module]));
    }
    Ok(mvn)
}

/// `is_unchanged` tells whether the modules' dependencies are those of the last build.
pub(super) fn build(
    build: &Build,
    scratch: &Path,
    is_plain_edit: bool,
    is_unchanged: impl FnOnce(&[Module]) -> bool,
) -> Result<Vec<Module>> {
    let lists = package(build, scratch, is_plain_edit)?;
    let poms = Effective::read(build, scratch)?;
    let modules = poms.modules(build, &lists)?;
    // Maven may have fetched a new snapshot, and kept classes compiled against the old.
    if is_plain_edit && !is_unchanged(&modules) {
        return poms.modules(build, &package(build, scratch, false)?);
    }
    Ok(modules)
}

/// Gives the folder of the lists of dependencies.
fn package(build: &Build, scratch: &Path, is_plain_edit: bool) -> Result<PathBuf> {
    let mut mvn = command(build)?;
    // Otherwise an unchanged shaded jar is shaded again, and keeps its old dependencies.
    mvn.args(["-DskipTests", "-Dmaven.jar.forceCreation=true", "-Djar.forceCreation=true"]);
    // Maven goes by files' times, and keeps a removed resource in `target` for ever.
    mvn.args((!is_plain_edit).then_some("clean")).arg("package");
    let own = pom(build.folder);
    if plugin(&own, ASSEMBLY).is_some_and(|plugin| plugin.child("executions").is_none()) {
        // The goal runs in each module, and Maven's default for the others may be version 2.2.
        let ignore = ["-Dassembly.ignoreMissingDescriptor=true", "-DignoreMissingDescriptor=true"];
        mvn.arg("assembly:single").args(ignore);
    }
    let lists = scratch.join("lists");
    // The effective POM lacks a module's folder, so the list's own path carries it.
    let list = "${project.basedir}/${project.groupId}:${project.artifactId}";
    mvn.args([LIST, "-DoutputAbsoluteArtifactFilename=true", "-DoutputEncoding=UTF-8"]);
    mvn.arg(format!("-DoutputFile={}/{list}", lists.display()));
    build.run(&mut mvn, scratch)?;
    Ok(lists)
}

/// The effective POMs of the modules that are built.
struct Effective {
    poms: Vec<Element>,
    origins: Vec<PathBuf>,
}

impl Effective {
    /// A call of its own, since `-Doutput` and `-Dverbose` beat a POM's properties of those names.
    fn read(build: &Build, scratch: &Path) -> Result<Self> {
        let folder = scratch.join("poms");
        // The file's path tells the local repository, which settings may move.
        let output = format!("output={}/${{settings.localRepository}}/{POMS}", folder.display());
        let write = |mvn: &mut Command| -> Result<_> {
            build.run(mvn.arg(EFFECTIVE_POM), scratch)?;
            let file =
                WalkDir::new(&folder).into_iter().flatten().find(|at| at.file_name() == POMS);
            let file = file.context("Maven did not write the effective POM")?.into_path();
            let text = jvm::decode(&fs_err::read(&file)?).0.into_owned();
            fs_err::remove_file(&file)?;
            Ok((text, Path::new("/").join(file.with_file_name("").strip_prefix(&folder)?)))
        };
        let flags = [format!("-D{output}"), format!("-Dverbose={TRUE}")];
        let (verbose, repository) = write(command(build)?.args(&flags))?;
        let again = if verbose.contains(POMS) {
            // A property of the JVM reaches the plugin too, and in a POM loses to the POM's own.
            let given = build.env.get(JAVA_OPTIONS).unwrap_or_default();
            let options = format!("{given} -Doutput=${{ferro.output}}");
            let mut mvn = command(build)?;
            Some(write(mvn.env(JAVA_OPTIONS, options).arg(format!("-Dferro.{output}")))?.0)
        } else if verbose.contains(TRUE) {
            Some(write(command(build)?.arg(&flags[0]))?.0)
        } else {
            None
        };
        let top = Element::parse(again.as_ref().unwrap_or(&verbose))?;
        let poms = if top.name == "projects" { top.children } else { vec![top] };
        let origins = origins(&verbose, &poms.iter().map(id).collect(), &repository);
        Ok(Self { poms, origins })
    }

    fn modules(&self, build: &Build, lists: &Path) -> Result<Vec<Module>> {
        let files: Vec<_> =
            WalkDir::new(lists).into_iter().flatten().map(|at| at.into_path()).collect();
        let describe = |pom: &Element| {
            let id = id(pom);
            let list = files.iter().find(|file| file.ends_with(&id)).with_context(|| {
                format!(
                    "Maven did not list the dependencies of {id}: move `skip` and `outputFile` of \
                     maven-dependency-plugin into the execution that needs them"
                )
            })?;
            let folder = Path::new("/").join(list.with_file_name("").strip_prefix(lists)?);
            let mut module = layout(pom, folder.canonicalize()?);
            if module.folder.starts_with(build.folder) {
                add_jars(&mut module, pom);
            }
            add_dependencies(&mut module, &jvm::decode(&fs_err::read(list)?).0);
            add_ranges(&mut module, pom);
            module.consulted.extend(self.origins.iter().cloned());
            Ok(module)
        };
        self.poms.iter().map(describe).collect()
    }
}

fn plugin<'a>(pom: &'a Element, name: &str) -> Option<&'a Element> {
    pom.all("build/plugins/plugin").find(|plugin| plugin.value("artifactId") == Some(name))
}

/// Each execution's configuration, then the plugin's own. An execution inherits the latter.
fn configurations<'a>(pom: &'a Element, name: &str) -> Vec<&'a Element> {
    static NONE: Element = Element {
        name: String::new(),
        attributes: Vec::new(),
        text: String::new(),
        children: Vec::new(),
    };
    let holders =
        plugin(pom, name).into_iter().flat_map(|at| at.all("executions/execution").chain([at]));
    holders.map(|holder| holder.child("configuration").unwrap_or(&NONE)).collect()
}

fn layout(pom: &Element, folder: PathBuf) -> Module {
    let place = |path: &str| folder.join(path).canonicalize().unwrap_or_else(|_| folder.join(path));
    let picked = |resource| resource_paths(resource, &folder, place);
    let resources = pom.all("build/resources/resource").flat_map(picked);
    let helper = configurations(pom, "build-helper-maven-plugin");
    let added = helper.iter().flat_map(|at| {
        let sources = at.all("sources/source").map(|source| source.text.trim());
        sources.map(place).chain(at.all("resources/resource").flat_map(picked))
    });
    let scala = configurations(pom, "scala-maven-plugin");
    let scala = scala.iter().flat_map(|at| at.value("sourceDir"));
    let sources = pom.value("build/sourceDirectory").into_iter().chain(scala).map(place);
    let sources = sources.chain(resources).chain(added).collect();
    let output = place(pom.value("build/directory").unwrap_or("target"));
    Module { folder, output, sources, ..Module::default() }
}

/// A resource folder such as `.` holds far more than it picks, so its includes narrow it.
fn resource_paths(
    resource: &Element,
    module: &Path,
    place: impl Fn(&str) -> PathBuf,
) -> Vec<PathBuf> {
    let Some(folder) = resource.value("directory").map(place) else { return Vec::new() };
    let includes = Vec::from_iter(resource.all("includes/include").map(|at| at.text.trim()));
    if !module.starts_with(&folder) || includes.is_empty() {
        return vec![folder];
    }
    // A pattern is kept only in the last part, where it names the files of one folder.
    let path = |include: &str| {
        let parts = Vec::from_iter(include.split(['/', '\\']));
        let is_kept = |(at, part): &(usize, &&str)| {
            !part.contains(['*', '?']) || (at + 1 == parts.len() && !part.contains("**"))
        };
        let kept = parts.iter().enumerate().take_while(is_kept).map(|(_, part)| part);
        folder.join(PathBuf::from_iter(kept))
    };
    includes.into_iter().map(path).collect()
}

/// Maven has no goal that names a jar, so the names follow from the plugins' configuration.
fn add_jars(module: &mut Module, pom: &Element) {
    let value = |path| pom.value(path).unwrap_or_default();
    let final_name = value("build/finalName");
    let jar = |config: &Element, name: &str, classifier: Option<&str>| {
        let folder = config.value("outputDirectory").map(|at| module.folder.join(at));
        let classifier = classifier.map(|at| format!("-{at}")).unwrap_or_default();
        folder.unwrap_or_else(|| module.output.clone()).join(format!("{name}{classifier}.jar"))
    };
    let (none, jar_plugin) = (Element::default(), plugin(pom, "maven-jar-plugin"));
    let mut executions = jar_plugin.into_iter().flat_map(|at| at.all("executions/execution"));
    let config = executions.find(|at| at.value("id") == Some("default-jar")).or(jar_plugin);
    let config = config.and_then(|at| at.child("configuration")).unwrap_or(&none);
    let thin =
        jar(config, config.value("finalName").unwrap_or(final_name), config.value("classifier"));

    let shaded = configurations(pom, "maven-shade-plugin").into_iter().flat_map(|config| {
        let name = config.value("finalName").filter(|name| *name != final_name);
        if let Some(file) = config.value("outputFile") {
            Some(module.folder.join(file))
        } else if let Some(name) = name {
            Some(jar(config, name, None))
        } else if config.value("shadedArtifactAttached") == Some("true") {
            let artifact = config.value("shadedArtifactId").unwrap_or(value("artifactId"));
            let classifier = config.value("shadedClassifierName").or(Some("shaded"));
            Some(jar(config, &format!("{artifact}-{}", value("version")), classifier))
        } else {
            let original = format!("original-{}", thin.file_name()?.display());
            thin.with_file_name(original).exists().then(|| thin.clone())
        }
    });
    let assembled = configurations(pom, ASSEMBLY).into_iter().flat_map(|config| {
        let mut built_in = config.all("descriptorRefs/descriptorRef").map(|at| at.text.trim());
        let files =
            config.all("descriptors/descriptor").map(|at| module.folder.join(at.text.trim()));
        let mut own = files.flat_map(|file| Element::read(&file)).filter(|descriptor| {
            descriptor
                .all("dependencySets/dependencySet")
                .any(|at| at.value("unpack") == Some("true"))
        });
        let id = built_in.find(|id| *id == "jar-with-dependencies").map(String::from);
        let id =
            id.or_else(|| own.find_map(|descriptor| descriptor.value("id").map(String::from)))?;
        let id = Some(id.as_str()).filter(|_| config.value("appendAssemblyId") != Some("false"));
        Some(jar(config, config.value("finalName").unwrap_or(final_name), id))
    });
    // A plugin that is skipped, or bound to a later phase, may have left a jar long ago.
    let written = |path: &Path| path.metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()));
    let is_fresh = |path: &PathBuf| written(path).is_some() && written(path) >= written(&thin);
    let assembly = shaded.chain(assembled).find(is_fresh);
    module.assembly = assembly;
    module.thin = Some(thin).filter(|thin| value("packaging") != "pom" && thin.exists());
    module.find_mains(&module.folder.join(value("build/outputDirectory")));
}

/// A line is `GROUP:NAME:TYPE[:CLASSIFIER]:VERSION:SCOPE:/PATH`, perhaps with remarks after it.
fn add_dependencies(module: &mut Module, list: &str) {
    for (coordinates, rest) in list.lines().flat_map(|line| line.split_once(":/")) {
        let rest = rest.rsplit_once(" -- module ").map_or(rest, |(path, _)| path);
        let Some(end) = rest.rfind(".jar") else { continue };
        let path = Path::new("/").join(&rest[..end + ".jar".len()]);
        let scope = coordinates.rsplit(':').next().unwrap_or_default();
        if scope != "test" {
            module.consulted.push(path.clone());
        }
        if matches!(scope, "compile" | "runtime" | "system") {
            module.libraries.push(path);
        }
    }
}

/// A snapshot may be another module, which only its jar's place tells.
fn add_ranges(module: &mut Module, pom: &Element) {
    for dependency in pom.all("dependencies/dependency") {
        let version = dependency.value("version").filter(|it| !it.ends_with(SNAPSHOT));
        if let Some(version) = version.filter(|_| dependency.value("scope") != Some("test")) {
            module.requires(&format!("{}:{version}", id(dependency)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_outside_the_build_are_inputs() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let child_of = |parent: &str| format!("<project><parent>{parent}</parent></project>");
        for (name, text) in [
            ("p/pom.xml", "<project/>".to_owned()),
            ("p/app/pom.xml", child_of("<relativePath>../../base</relativePath>")),
            ("base/pom.xml", child_of("<relativePath>.</relativePath>")),
            (".mvn/maven.config", String::new()),
        ] {
            std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            std::fs::write(top.join(name), text).unwrap();
        }
        let app = Module { folder: top.join("p/app"), ..Module::default() };
        let files = settings(&top.join("p"), &[app]);
        assert!(files.contains(&top.join("base/pom.xml")) && files.contains(&top.join(".mvn")));
    }

    #[test]
    fn a_resource_folder_that_holds_the_module_counts_as_far_as_it_is_included() {
        for (includes, expected) in [
            (
                &["LICENSE*", "conf/prod/*.yaml", "keys/a.pem"][..],
                &["/m/LICENSE*", "/m/conf/prod/*.yaml", "/m/keys/a.pem"][..],
            ),
            (&["**/*.yaml", "conf/**", "lib/*/a"], &["/m", "/m/conf", "/m/lib"]),
            (&[], &["/m"]),
        ] {
            let includes = includes.iter().map(|it| format!("<include>{it}</include>"));
            let text = format!(
                "<project><build><resources><resource><directory>/m</directory><includes>{}\
                 </includes></resource></resources></build></project>",
                String::from_iter(includes)
            );
            let sources = layout(&Element::parse(&text).unwrap(), "/m".into()).sources;
            assert_eq!(sources, Vec::from_iter(expected.iter().map(Path::new)));
        }
    }

    #[test]
    fn a_modules_folder_is_never_read_as_a_list_an_id_or_an_operator() {
        let selectors = ["-a", "!a/b", "a,b", "a:b"].map(|path| selector(path.as_ref()));
        assert_eq!(selectors, [Some("./-a/".into()), Some("./!a/b/".into()), None, None]);
    }

    #[test]
    fn a_list_gives_the_runtime_jars_and_the_provided_ones() {
        let list = "The following files have been resolved:\n   \
            org.apache.spark:spark-sql_2.12:jar:3.0.3:provided:/r/spark-sql_2.12-3.0.3.jar\n   \
            a:b:jar:linux:1:runtime:/my r/b-1-linux.jar (optional) -- module b.jar (auto)\r\n   \
            a:bom:pom:1:compile:/r/bom-1.pom\n   \
            a:t:jar:1:test:/r/t-1.jar\u{1b}[36m -- module t\u{1b}[m";
        let mut module = Module::default();
        add_dependencies(&mut module, list);
        assert_eq!(module.libraries, [Path::new("/my r/b-1-linux.jar")]);
        assert_eq!(module.consulted[0], Path::new("/r/spark-sql_2.12-3.0.3.jar"));
    }
}
