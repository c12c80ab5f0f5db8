//! Writes folders into a tar.gz that has no link to anything outside it.

use std::fs::File;
use std::io;
use std::path::{Component, Path};

use anyhow::{Context, Result};
use tar::{Builder, Header, HeaderMode};
use walkdir::WalkDir;

use super::gzip;

/// In an interpreter's folder, these say where packages come from, perhaps with a credential.
const ORIGINS: [&str; 5] = ["conda-meta", ".condarc", "condarc", "pip.conf", "direct_url.json"];

pub struct Archive(Builder<gzip::Writer>);

impl Archive {
    pub fn create(path: &Path) -> Result<Self> {
        let mut builder = Builder::new(gzip::Writer::new(File::create(path)?)?);
        builder.mode(HeaderMode::Deterministic);
        builder.sparse(false);
        Ok(Self(builder))
    }

    /// The same files give the same bytes, whenever and by whomever they were made. A link becomes
    /// what it points to.
    pub fn add(&mut self, folder: &Path, inside: &str) -> Result<()> {
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().min_depth(1);
        for entry in walk.into_iter().filter_entry(|it| it.file_name() != "__pycache__") {
            let path = entry?.into_path();
            let name = Path::new(inside).join(path.strip_prefix(folder)?);
            self.0.append_path_with_name(&path, name).with_context(|| cannot_pack(&path))?;
        }
        Ok(())
    }

    /// Keeps its inner links, and the times by which Python trusts its bytecode.
    pub fn add_interpreter(&mut self, folder: &Path, inside: &str) -> Result<()> {
        let walk = WalkDir::new(folder).sort_by_file_name().min_depth(1).into_iter();
        for entry in walk.filter_entry(|it| !ORIGINS.iter().any(|name| it.file_name() == *name)) {
            let entry = entry?;
            let (path, mut header) = (entry.path(), Header::new_gnu());
            let name = Path::new(inside).join(path.strip_prefix(folder)?);
            let Ok(metadata) = path.metadata() else { continue };
            header.set_metadata_in_mode(&metadata, HeaderMode::Deterministic);
            header.set_mtime(std::os::unix::fs::MetadataExt::mtime(&metadata).max(0) as u64);
            let added = match path.read_link() {
                Ok(link) if stays_inside(&link, entry.depth()) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    header.set_size(0);
                    self.0.append_link(&mut header, name, link)
                }
                _ if metadata.is_file() => {
                    self.0.append_data(&mut header, name, fs_err::File::open(path)?)
                }
                _ => self.0.append_data(&mut header, name, io::empty()),
            };
            added.with_context(|| cannot_pack(path))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.0.into_inner()?.finish()?)
    }
}

/// `depth` counts the link itself.
fn stays_inside(target: &Path, depth: usize) -> bool {
    let ups = |it: &Component| *it == Component::ParentDir;
    let leading = target.components().take_while(ups).count();
    target.is_relative() && leading < depth && target.components().filter(ups).count() == leading
}

fn cannot_pack(path: &Path) -> String {
    format!("cannot pack {}", path.display())
}
