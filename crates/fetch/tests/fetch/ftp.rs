//! Downloads from a real FTP server.

use std::fs;

use fetch::{Link, ftp};

use crate::lab::{Server, USER};

#[test]
#[ignore = "installs an FTP server"]
fn files_arrive_whole_and_refusals_name_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let content: Vec<u8> = b"\r\n\n\0\xff".repeat(100_000);
    fs::create_dir(folder.path().join("my dir")).unwrap();
    fs::write(folder.path().join("my dir/a.jar"), &content).unwrap();
    let server = Server::start("ftp", folder.path());
    let copy = folder.path().join("copy");
    let get = |login: &str, path: &str| {
        let link = Link::parse(&format!("ftp://{login}{}/{path}", server.address)).unwrap();
        ftp::download(&link, &copy, |_, total| assert_eq!(total, Some(500_000)))
            .map_err(|error| error.to_string())
    };
    for login in [String::new(), format!("{USER}:s3cret%2Fkey@")] {
        assert_eq!(get(&login, "my%20dir/a.jar"), Ok(500_000));
        assert!(fs::read(&copy).unwrap() == content);
    }
    assert!(get("", "none.jar").unwrap_err().contains("none.jar: FTP 550"));
    assert!(get("", "a%0D%0ANOOP").unwrap_err().contains("control character"));
    let refusal = get("ferro:hunter2@", "a.jar").unwrap_err();
    assert!(refusal.contains("FTP 530") && !refusal.contains("hunter2"), "{refusal}");
}
