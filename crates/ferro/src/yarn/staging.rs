//! Puts a job's files where the nodes can fetch them.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop::records::{Link, LocalResource, ResourceKind, Visibility};
use hadoop::{Files, Location, Status};
use jvm::jar::Packer;
use spark::yarn::{CONF_LINK, Plan, Shipment, Staged, cache_properties};
use spark::{Env, Problem};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::conf_archive;
use super::shared_jars::{self, Jars, Shared, Store};
use crate::output;
use crate::project::python::Reusable;

const UPLOADS_AT_ONCE: usize = 6;
/// Nothing beside the hour for which a use protects the shared jars.
const BRIEF: Duration = Duration::from_secs(1);

/// Where a shipment's bytes are.
pub enum Content {
    SparkJars(Jars),
    Environment(Reusable),
    /// A file on this machine, and the name to stage it under.
    Here {
        path: PathBuf,
        name: String,
    },
    /// On the staging folder's own file system, so there is nothing to copy.
    InPlace(Location),
}

pub struct Staging<'a> {
    pub files: &'a Files,
    pub folder: &'a Location,
    /// A folder inside it, which shows `ferro cache prune` that it may go.
    pub mark: Option<Location>,
    pub plan: &'a Plan,
    /// `None` if Spark's jars go into the folder like any other file.
    pub store: Option<Store<'a>>,
    /// Whether everyone may pass through each folder that was asked about.
    pub open_folders: Mutex<HashMap<Location, bool>>,
}

struct Placed {
    status: Status,
    public: bool,
}

impl Staging<'_> {
    /// Follows `make_folder`. `contents` has one item for each of the plan's shipments.
    pub async fn fill(&self, contents: &[Content], env: &Env) -> Result<Vec<Link>> {
        let began = Instant::now();
        let (conf, site, env) = (self.plan.conf.clone(), self.files.site().clone(), env.clone());
        let packing = spawn_blocking(move || conf_archive::begin(&conf, &site, &env));
        let target = self.folder.join(conf_archive::NAME);
        let failure = || format!("cannot upload {}", conf_archive::NAME);
        // It names the other files with their times, so it ends last. Its first bytes are known,
        // and make HDFS find it a block and a DataNode meanwhile.
        let opening = async {
            let mut file = self.files.create(&target, 0o644, self.plan.options.replication).await?;
            file.write(Packer::MAGIC.into()).await.map(|()| file)
        };
        let placing =
            stream::iter(contents).map(|content| self.place(content)).buffered(UPLOADS_AT_ONCE);
        let (placed, mut file): (Vec<_>, _) =
            tokio::try_join!(placing.try_collect(), async { opening.await.with_context(failure) })?;
        let shipped = || self.plan.shipments.iter().zip(&placed);
        let for_executors: Vec<_> = shipped()
            .filter(|(it, _)| !it.driver_only)
            .map(|(it, placed)| placed.staged(it))
            .collect();
        let cache = cache_properties(&for_executors, target.to_uri());
        let rest = conf_archive::finish(packing.await??, &cache)?.split_off(Packer::MAGIC.len());
        let closing = async {
            file.write(rest).await.with_context(failure)?;
            file.finish().await.with_context(failure)
        };
        let (status, ()) = tokio::try_join!(closing, self.hold_jars(&placed, began))?;
        let archive = Placed { status, public: false };
        let links = shipped().map(|(it, placed)| placed.link(&it.link, it.unpack));
        Ok(links.chain([archive.link(CONF_LINK, true)]).collect())
    }

    pub async fn make_folder(&self) -> Result<()> {
        let making = async {
            self.files.make_folder(self.mark.as_ref().unwrap_or(self.folder), 0o700).await?;
            // Its name can be foreseen, so it may have been there, open or another user's.
            self.files.set_mode(self.folder, 0o700).await
        };
        let Err(error) = making.await else { return Ok(()) };
        if let hadoop::Error::Unreachable(_) | hadoop::Error::SignIn(_) = error {
            bail!(error);
        }
        let (base, user) = (self.folder.join("../.."), &self.files.login().user);
        let hint = format!(
            "have {} made and given to {user}, or set spark.yarn.stagingDir to a folder that {user} may write",
            base.path
        );
        bail!(
            Problem::new(format!("cannot make a staging folder under {base}"))
                .evidence(error)
                .hint(hint)
        )
    }

    async fn place(&self, content: &Content) -> Result<Placed> {
        match content {
            Content::SparkJars(jars) => Ok(Placed {
                status: self.share(Shared::Jars(jars), shared_jars::ARCHIVE).await?,
                public: false,
            }),
            Content::Environment(archive) => {
                let name = format!("{}.tar.gz", archive.digest);
                Ok(Placed {
                    status: self.share(Shared::Environment(archive), &name).await?,
                    public: false,
                })
            }
            Content::Here { path, name } => {
                let file =
                    File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                self.write(&self.folder.join(name), file).await
            }
            Content::InPlace(location) => {
                let status = self.files.status(location).await?;
                Ok(Placed { public: self.is_public(&status).await?, status })
            }
        }
    }

    async fn write(&self, to: &Location, content: impl std::io::Read) -> Result<Placed> {
        let written = self.files.write(to, content, 0o644, self.plan.options.replication).await;
        Ok(Placed {
            status: written.with_context(|| format!("cannot upload {}", to.name()))?,
            public: false,
        })
    }

    /// The upload goes to the job's own folder first. If it cannot be shared, it serves from there.
    async fn share(&self, shared: Shared<'_>, own_name: &str) -> Result<Status> {
        let own = self.folder.join(own_name);
        let upload = shared.upload(self.files, &own, self.plan.options.replication);
        let Some(store) = &self.store else { return upload.await };
        let archive = store.archive(shared)?;
        if let Some(status) = store.find(&archive, shared).await? {
            return Ok(status);
        }
        let uploaded = upload.await?;
        let sharing = async {
            store.prepare(&archive).await?;
            store.adopt(&uploaded, &archive).await
        };
        let error = match sharing.await {
            Ok(status) => return Ok(status),
            Err(error) => error,
        };
        let what = shared_jars::describe(shared.name());
        output::warning(format_args!("cannot keep {what} for the next submit: {error:#}"));
        self.files.status(&own).await.map_err(|_| error)
    }

    /// The other uploads may have taken long enough for the shared jars to look unused.
    async fn hold_jars(&self, placed: &[Placed], began: Instant) -> Result<()> {
        let Some(store) = self.store.as_ref().filter(|_| began.elapsed() > BRIEF) else {
            return Ok(());
        };
        for archive in placed.iter().map(|it| &it.status.location).filter(|it| store.holds(it)) {
            store.touch(archive).await?;
        }
        Ok(())
    }

    /// Nodes fetch a public file once for all users, and as nobody in particular.
    async fn is_public(&self, file: &Status) -> Result<bool> {
        if file.mode & 0o004 == 0 {
            return Ok(false);
        }
        let mut known = self.open_folders.lock().await;
        for folder in std::iter::successors(file.location.parent(), Location::parent) {
            if !known.contains_key(&folder) {
                known.insert(folder.clone(), self.files.status(&folder).await?.mode & 0o001 != 0);
            }
            if !known[&folder] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Placed {
    fn staged(&self, shipment: &Shipment) -> Staged {
        let Status { location, length, modified_ms, .. } = &self.status;
        let uri = format!("{}#{}", location.to_uri(), Location::escape(&shipment.link));
        Staged {
            uri,
            size: *length,
            modified_ms: *modified_ms,
            public: self.public,
            unpack: shipment.unpack,
        }
    }

    fn link(&self, name: &str, unpack: bool) -> Link {
        let resource = LocalResource {
            url: (&self.status.location).into(),
            size: self.status.length as i64,
            modified_ms: self.status.modified_ms as i64,
            kind: if unpack { ResourceKind::Archive } else { ResourceKind::File }.into(),
            visibility: if self.public { Visibility::Public } else { Visibility::Private }.into(),
        };
        Link { name: name.to_owned(), resource }
    }
}
