//! The real servers of `lab/store`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Once;

pub const USER: &str = "ferro";
pub const PASSWORD: &str = "s3cret/key";

/// It stops when this is dropped, or when the tests die.
pub struct Server {
    child: Child,
    pub address: String,
}

impl Server {
    /// `kind` is `s3`, `ftp` or `sts`, and `folder` its working directory.
    pub fn start(kind: &str, folder: &Path) -> Self {
        static INSTALL: Once = Once::new();
        let lab = || Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/store"));
        INSTALL.call_once(|| assert!(lab().arg("install").status().unwrap().success()));
        let mut child = lab()
            .arg(kind)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next();
        Self { child, address: address.expect("the server did not start").unwrap() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes stdin, which is the sign to stop.
        let _ = self.child.wait();
    }
}
