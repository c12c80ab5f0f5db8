//! Where a repository is, and where it keeps a module's files.

use std::fmt;
use std::path::PathBuf;

use fetch::Link;

use crate::coordinate::{Coordinate, Module};
use crate::descriptor::Artifact;
use crate::{Error, ErrorKind, version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repository {
    pub root: Root,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Folder(PathBuf),
    Remote(Link),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Maven,
    /// What `sbt publishLocal` fills.
    IvyLocal,
    /// What stock has downloaded. It has no checksums, so it serves only when the network fails.
    IvyCache,
}

impl Repository {
    pub fn folder(path: PathBuf, layout: Layout) -> Self {
        Self { root: Root::Folder(path), layout }
    }

    pub fn maven(url: &str) -> Result<Self, Error> {
        let link = Link::parse(url.trim())
            .map_err(|cause| Error::from(cause).within("bad repository URL"))?;
        let root = match (link.url().scheme(), link.url().to_file_path()) {
            ("http" | "https", _) => Root::Remote(link.child("")),
            ("file", Ok(path)) => Root::Folder(path),
            _ => {
                let message = format!("the repository {link} needs a Java URL handler");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        Ok(Self { root, layout: Layout::Maven })
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.root, Root::Remote(_))
    }

    pub fn module_folder(&self, Module { group, name }: &Module) -> String {
        match self.layout {
            Layout::Maven => format!("{}/{name}", group.replace('.', "/")),
            Layout::IvyLocal | Layout::IvyCache => format!("{group}/{name}"),
        }
    }

    pub fn version_folder(&self, id: &Coordinate) -> String {
        format!("{}/{}", self.module_folder(&id.module), version::folder(&id.version))
    }

    /// The path of a jar, or without one of the descriptor. `build` is the version in file names.
    pub fn path(&self, id: &Coordinate, build: &str, jar: Option<&Artifact>) -> String {
        let (module, name) = (self.module_folder(&id.module), &id.module.name);
        match (self.layout, jar.map(|jar| (&jar.kind, suffix(jar)))) {
            (Layout::Maven, None) => format!("{}/{name}-{build}.pom", self.version_folder(id)),
            (Layout::Maven, Some((_, end))) => {
                format!("{}/{name}-{build}{end}", self.version_folder(id))
            }
            (Layout::IvyLocal, None) => format!("{module}/{build}/ivys/ivy.xml"),
            (Layout::IvyLocal, Some((kind, end))) => {
                format!("{module}/{build}/{kind}s/{name}{end}")
            }
            (Layout::IvyCache, None) => format!("{module}/ivy-{build}.xml.original"),
            (Layout::IvyCache, Some((kind, end))) => {
                format!("{module}/{kind}s/{name}-{build}{end}")
            }
        }
    }
}

fn suffix(jar: &Artifact) -> String {
    jar.classifier.as_ref().map_or(".jar".into(), |classifier| format!("-{classifier}.jar"))
}

/// The name that stock gives a jar.
pub(crate) fn jar_name(id: &Coordinate, jar: &Artifact) -> String {
    format!("{}_{}-{}{}", id.module.group, id.module.name, id.version, suffix(jar))
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.root {
            Root::Folder(path) => path.display().fmt(f),
            Root::Remote(link) => link.fmt(f),
        }
    }
}
