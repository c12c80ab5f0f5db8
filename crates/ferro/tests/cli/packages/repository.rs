//! A Maven repository in a folder, and a server for it that can be told to misbehave.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use sha1::{Digest, Sha1};

pub struct Repository(pub PathBuf);

impl Repository {
    /// Writes a file and its checksum.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.0.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, &content).unwrap();
        let digest: String =
            Sha1::digest(content).iter().map(|byte| format!("{byte:02x}")).collect();
        fs::write(file.with_added_extension("sha1"), digest).unwrap();
    }

    /// Adds `group:artifact:version` with a jar, and a POM that holds `xml`.
    pub fn add(&self, id: &str, xml: &str) -> &Self {
        self.put(&format!("{}.pom", stem(id)), pom(id, xml));
        self.put(&format!("{}.jar", stem(id)), jar(id));
        self
    }
}

pub fn stem(id: &str) -> String {
    let [group, name, version] = id.split(':').collect::<Vec<_>>()[..] else { panic!("{id}") };
    format!("{}/{name}/{version}/{name}-{version}", group.replace('.', "/"))
}

pub fn pom(id: &str, xml: &str) -> String {
    format!("<project><modelVersion>4.0.0</modelVersion>{}{xml}</project>", coordinate(id))
}

/// An empty zip whose comment is `marker`.
pub fn jar(marker: &str) -> Vec<u8> {
    [&b"PK\x05\x06"[..], &[0; 16], &(marker.len() as u16).to_le_bytes(), marker.as_bytes()].concat()
}

pub fn tag(name: &str, body: impl AsRef<str>) -> String {
    format!("<{name}>{}</{name}>", body.as_ref())
}

pub fn coordinate(id: &str) -> String {
    ["groupId", "artifactId", "version"]
        .into_iter()
        .zip(id.split(':'))
        .map(|(name, part)| tag(name, part))
        .collect()
}

/// Each line is a coordinate, then words such as `scope=test` or `exclude=group:artifact`.
pub fn needs(lines: &[impl AsRef<str>]) -> String {
    let dependency = |line: &str| {
        let mut words = line.split(' ');
        let id = coordinate(words.next().unwrap());
        let detail = |word: &str| match word.split_once('=').unwrap() {
            ("exclude", id) => tag("exclusions", tag("exclusion", coordinate(id))),
            (name, value) => tag(name, value),
        };
        tag("dependency", id + &words.map(detail).collect::<String>())
    };
    tag("dependencies", lines.iter().map(|line| dependency(line.as_ref())).collect::<String>())
}

#[derive(Default)]
pub struct State {
    /// The head of each request, in lower case.
    pub requests: Vec<String>,
    /// Text without which a request gets 401.
    pub login: Option<&'static str>,
    /// The status for a file that is not there, in place of 404.
    pub if_absent: Option<u16>,
    /// Jars end halfway.
    pub cuts_jars: bool,
    /// Every connection is closed unanswered.
    pub is_down: bool,
    /// A wait in the middle of each body.
    pub pause: Duration,
}

/// It also plays a proxy, by ignoring the host that is asked for.
pub struct Server {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let (root, state) = (root.to_owned(), server.state.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (root, state) = (root.clone(), state.clone());
                thread::spawn(move || serve(stream, &root, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, root: &Path, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream.try_clone()?).lines().map_while(Result::ok);
    loop {
        let head =
            lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let mut state = state.lock().unwrap();
        let Some(target) = head.split(' ').nth(1).filter(|_| !state.is_down) else { return Ok(()) };
        let path = target.trim_start_matches("http://").split_once('/').unwrap().1;
        let path = path.split('?').next().unwrap().replace("%20", " ");
        let (status, body) = match fs::read(root.join(&path)) {
            _ if state.login.is_some_and(|login| !head.contains(login)) => (401, Vec::new()),
            Ok(body) => (200, body),
            Err(_) => (state.if_absent.unwrap_or(404), Vec::new()),
        };
        state.requests.push(head.to_lowercase());
        let (cuts, pause) = (state.cuts_jars && path.ends_with(".jar"), state.pause);
        drop(state);
        let (first, second) = body.split_at(body.len() / 2);
        stream.write_all(
            format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(),
        )?;
        stream.write_all(first)?;
        if cuts {
            return Ok(());
        }
        thread::sleep(pause);
        stream.write_all(second)?;
    }
}
