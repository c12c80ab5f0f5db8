//! HDFS, and the local file system where a cluster shares one, behind one set of calls.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read, Seek};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use prost::Message;
use tokio::runtime::Runtime;
use tokio::time::sleep;

use crate::rpc::{NO_FOLDER, Service};
use crate::writer::{Sink, Writer};
use crate::{Error, Location, Login, Result, Site, Tokens};

pub(crate) const CHUNK: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Status {
    pub location: Location,
    pub length: u64,
    pub modified_ms: u64,
    pub is_folder: bool,
    pub mode: u32,
    /// Empty on the local file system.
    pub owner: String,
}

/// Connects to each NameNode when it is first needed.
pub struct Files {
    site: Site,
    login: Login,
    clients: Mutex<HashMap<Location, Client>>,
    unanswered: Mutex<Option<Instant>>,
}

impl Files {
    pub fn new(site: Site, login: Login) -> Self {
        Self { site, login, clients: Mutex::default(), unanswered: Mutex::default() }
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn login(&self) -> &Login {
        &self.login
    }

    /// The user's home on an HDFS or ViewFS root.
    pub fn home(&self, root: &Location, user: &str) -> Location {
        let key = match root.scheme.as_str() {
            "viewfs" => format!("fs.viewfs.mounttable.{}.homedir", root.authority),
            _ => "dfs.user.home.dir.prefix".into(),
        };
        root.with_path(&self.site.get(&key).unwrap_or_else(|| "/user".into())).join(user)
    }

    /// The permission bits that new files must not have.
    pub fn umask(&self) -> u32 {
        self.site
            .get("fs.permissions.umask-mode")
            .and_then(|it| u32::from_str_radix(&it, 8).ok())
            .unwrap_or(0o022)
    }

    pub async fn status(&self, at: &Location) -> Result<Status> {
        match self.client(at)? {
            Some(hdfs) => {
                hdfs.get_file_info(&at.path).await.map(|it| Status::of_hdfs(at.clone(), it)).at(at)
            }
            None => Status::of_local(at.clone()),
        }
    }

    /// A folder's entries, by name.
    pub async fn list(&self, folder: &Location) -> Result<Vec<Status>> {
        let mut entries = match self.client(folder)? {
            Some(hdfs) => Status::all_of_hdfs(folder, hdfs.list_status(&folder.path, false).await)?,
            None => {
                let entries = fs::read_dir(&folder.path).at(folder)?.flatten();
                let places = entries.map(|entry| folder.join(&entry.file_name().to_string_lossy()));
                places.filter_map(|place| Status::of_local(place).ok()).collect()
            }
        };
        entries.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(entries)
    }

    /// The matches of a pattern on HDFS, by name.
    pub async fn glob(&self, pattern: &Location) -> Result<Vec<Status>> {
        let hdfs = self
            .client(pattern)?
            .ok_or_else(|| Error::Invalid(format!("{pattern} is not on HDFS")))?;
        let mut matches = Status::all_of_hdfs(pattern, hdfs.glob_status(&pattern.path).await)?;
        matches.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(matches)
    }

    /// Makes a folder and any missing above it.
    pub async fn make_folder(&self, at: &Location, mode: u32) -> Result<()> {
        let Some(hdfs) = self.client(at)? else {
            return fs::DirBuilder::new().recursive(true).mode(mode).create(&at.path).at(at);
        };
        let attempt = || async {
            let made = hdfs.mkdirs(&at.path, mode, true).await;
            if matches!(&made, Err(HdfsError::IOError(cause)) if is_unanswered(cause)) {
                *lock(&self.unanswered) = Some(Instant::now());
            }
            made
        };
        repeating(attempt, at).await
    }

    /// When a request to make a folder was last given up. It may still be carried out.
    pub fn unanswered_folder(&self) -> Option<Instant> {
        *lock(&self.unanswered)
    }

    /// Only the owner may.
    pub async fn set_mode(&self, at: &Location, mode: u32) -> Result<()> {
        match self.client(at)? {
            Some(hdfs) => repeating(|| hdfs.set_permission(&at.path, mode), at).await,
            None => fs::set_permissions(&at.path, fs::Permissions::from_mode(mode)).at(at),
        }
    }

    /// Streams `content` to a new file in an existing folder.
    pub async fn write(
        &self,
        at: &Location,
        content: impl Read,
        mode: u32,
        replication: Option<u32>,
    ) -> Result<Status> {
        let mut file = self.create(at, mode, replication).await?;
        file.copy(content).await?;
        file.finish().await
    }

    /// Starts a new file in an existing folder.
    pub async fn create<'a>(
        &'a self,
        at: &'a Location,
        mode: u32,
        replication: Option<u32>,
    ) -> Result<Writer<'a>> {
        let sink = if let Some(hdfs) = self.client(at)? {
            let options = WriteOptions {
                permission: mode,
                replication,
                create_parent: false,
                ..Default::default()
            };
            let file = hdfs.create(&at.path, options).await.at(at)?;
            Sink::Hdfs(hdfs, file.into())
        } else {
            let file = fs::File::options().write(true).create_new(true).mode(mode).open(&at.path);
            let file = file.at(at)?;
            file.set_permissions(fs::Permissions::from_mode(mode)).at(at)?;
            Sink::Local(file)
        };
        Ok(Writer { files: self, at, sink, length: 0 })
    }

    /// Reads `length` bytes of a file, from `offset` on. Call it outside `runtime`.
    pub fn reader<'a>(
        &self,
        runtime: &'a Runtime,
        at: &Location,
        offset: u64,
        length: u64,
    ) -> Result<Box<dyn Read + 'a>> {
        let _context = runtime.enter();
        let Some(hdfs) = self.client(at)? else {
            let mut file = fs::File::open(&at.path).at(at)?;
            file.seek(io::SeekFrom::Start(offset)).at(at)?;
            return Ok(Box::new(file.take(length)));
        };
        let file = runtime.block_on(hdfs.read(&at.path)).at(at)?;
        if offset.saturating_add(length) > file.file_length() as u64 {
            return Err(Error::Invalid(format!("{at} is cut off")));
        }
        let (place, packets) =
            (at.clone(), file.read_range_stream(offset as usize, length as usize));
        let packets =
            packets.map(move |packet| packet.at(&place).map_err(io::Error::other)).fuse().boxed();
        Ok(Box::new(Download { runtime, packets, packet: Bytes::new() }))
    }

    /// Copies a whole file to this machine. Call it outside `runtime`.
    pub fn download(&self, runtime: &Runtime, at: &Location, to: &std::path::Path) -> Result<u64> {
        let status = runtime.block_on(self.status(at))?;
        if status.is_folder {
            return Err(Error::Invalid(format!("{at} is a folder")));
        }
        let mut file = io::BufWriter::with_capacity(CHUNK as usize, fs::File::create(to)?);
        let length = io::copy(&mut self.reader(runtime, at, 0, status.length)?, &mut file)?;
        io::Write::flush(&mut file)?;
        Ok(length)
    }

    /// Never replaces what is at `to`.
    pub async fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        match self.client(from)? {
            Some(hdfs) => hdfs.rename(&from.path, &to.path, false).await.at(to),
            None if fs::exists(&to.path).at(to)? => Err(Error::Exists(to.to_string())),
            None => fs::rename(&from.path, &to.path).at(to),
        }
    }

    /// Deletes a file, or a folder with all in it. Returns whether it was there.
    pub async fn delete(&self, at: &Location) -> Result<bool> {
        let deleted = match self.client(at)? {
            Some(hdfs) => repeating(|| hdfs.delete(&at.path, true), at).await,
            None => fs::remove_file(&at.path)
                .or_else(|_| fs::remove_dir_all(&at.path))
                .map(|()| true)
                .at(at),
        };
        if let Err(Error::NotFound(_)) = deleted { Ok(false) } else { deleted }
    }

    /// Sets the modification time to now.
    pub async fn touch(&self, at: &Location) -> Result<()> {
        let now = SystemTime::now();
        match self.client(at)? {
            // A time of -1 is left as it is.
            Some(hdfs) => repeating(|| hdfs.set_times(&at.path, millis(now), u64::MAX), at).await,
            None => fs::File::open(&at.path).and_then(|file| file.set_modified(now)).at(at),
        }
    }

    /// Adds a delegation token for each NameNode behind `root`.
    pub async fn add_tokens(
        &self,
        root: &Location,
        renewer: &str,
        tokens: &mut Tokens,
    ) -> Result<()> {
        if let Some(hdfs) = self.client(root)? {
            hdfs.get_delegation_tokens(renewer)
                .await
                .at(root)?
                .into_iter()
                .for_each(|token| tokens.add(token));
        }
        Ok(())
    }

    /// The key server of HDFS's encryption zones, which the NameNode may name though the site does not.
    pub async fn key_provider(&self, root: &Location) -> Result<Option<String>> {
        let named = ["hadoop.security.key.provider.path", "dfs.encryption.key.provider.uri"];
        let named = named.into_iter().find_map(|key| self.site.get(key));
        if named.is_some() || root.scheme != "hdfs" || !self.site.uses_kerberos() {
            return Ok(named);
        }
        let protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
        let service = Service::new(
            protocol,
            self.name_nodes(root),
            "dfs.namenode.kerberos.principal",
            &self.site,
            &self.login,
        )?;
        let reply: DefaultsReply =
            service.call("getServerDefaults", (), Duration::from_secs(5), |_| ()).await?;
        Ok(Some(reply.defaults.key_provider).filter(|uri| !uri.is_empty()))
    }

    fn name_nodes(&self, root: &Location) -> Vec<String> {
        let (host, port) = root.host_and_port();
        let ids = self.site.list(&format!("dfs.ha.namenodes.{host}"));
        let pair: Vec<_> = ids
            .iter()
            .filter_map(|id| self.site.get(&format!("dfs.namenode.rpc-address.{host}.{id}")))
            .collect();
        if pair.is_empty() { vec![format!("{host}:{}", port.unwrap_or(8020))] } else { pair }
    }

    /// `None` stands for the local file system.
    fn client(&self, at: &Location) -> Result<Option<Client>> {
        if at.is_local() {
            return Ok(None);
        }
        let root = at.with_path("/");
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&root) {
            return Ok(Some(client.clone()));
        }
        let (host, _) = root.host_and_port();
        let is_logical =
            root.scheme != "hdfs" || self.site.get(&format!("dfs.ha.namenodes.{host}")).is_some();
        let address = if is_logical { host.to_owned() } else { self.name_nodes(&root).concat() };
        let mut builder = ClientBuilder::new()
            .with_url(format!("{}://{address}", root.scheme))
            .with_config_dir(NO_FOLDER)
            .with_config(self.site.client_settings());
        if let Some(user) = &self.login.claimed {
            builder = builder.with_user(user);
        }
        if let Some(keytab) = self.login.keytab.clone() {
            builder = builder
                .with_kerberos_principal(keytab.principal.unwrap_or_default())
                .with_kerberos_keytab(keytab.keytab.unwrap_or_default())
                .with_kerberos_cache(keytab.cache.unwrap_or_default());
        }
        let client = builder.build().at(&root)?;
        clients.insert(root, client.clone());
        Ok(Some(client))
    }
}

/// The library sends no change a second time, not even one that is safe to repeat.
async fn repeating<T, F>(change: impl Fn() -> F, at: &Location) -> Result<T>
where
    F: Future<Output = hdfs_native::Result<T>>,
{
    for pause in [50, 500].map(Duration::from_millis) {
        match change().await {
            Err(HdfsError::IOError(cause)) if is_unanswered(&cause) => {}
            Err(HdfsError::RPCError(class, _)) if class.ends_with(".RetriableException") => {}
            result => return result.at(at),
        }
        sleep(pause).await;
    }
    change().await.at(at)
}

fn is_unanswered(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::ConnectionAborted | io::ErrorKind::TimedOut)
}

struct Download<'a> {
    runtime: &'a Runtime,
    packets: BoxStream<'static, io::Result<Bytes>>,
    packet: Bytes,
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() {
            let Some(packet) = self.runtime.block_on(self.packets.next()) else { break };
            self.packet = packet?;
        }
        Buf::reader(&mut self.packet).read(buffer)
    }
}

impl Status {
    fn of_hdfs(location: Location, status: FileStatus) -> Self {
        Self {
            location,
            length: status.length as u64,
            modified_ms: status.modification_time,
            is_folder: status.isdir,
            mode: status.permission.into(),
            owner: status.owner,
        }
    }

    fn all_of_hdfs(
        at: &Location,
        found: hdfs_native::Result<Vec<FileStatus>>,
    ) -> Result<Vec<Self>> {
        Ok(found
            .at(at)?
            .into_iter()
            .map(|status| Self::of_hdfs(at.with_path(&status.path), status))
            .collect())
    }

    fn of_local(location: Location) -> Result<Self> {
        let metadata = fs::metadata(&location.path).at(&location)?;
        Ok(Self {
            location,
            length: metadata.len(),
            modified_ms: millis(metadata.modified()?),
            is_folder: metadata.is_dir(),
            mode: metadata.mode() & 0o7777,
            owner: String::new(),
        })
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// Names the place in an error.
pub(crate) trait At<T> {
    fn at(self, place: &Location) -> Result<T>;
}

impl<T> At<T> for std::result::Result<T, HdfsError> {
    fn at(self, place: &Location) -> Result<T> {
        self.map_err(|error| Error::of_hdfs(error, place))
    }
}

impl<T> At<T> for io::Result<T> {
    fn at(self, place: &Location) -> Result<T> {
        self.map_err(|error| Error::of_local(error, place))
    }
}

#[derive(Message)]
struct DefaultsReply {
    #[prost(message, required, tag = 1)]
    defaults: ServerDefaults,
}

#[derive(Message)]
struct ServerDefaults {
    #[prost(string, tag = 9)]
    key_provider: String,
}
