//! HTTP faults, from a server that follows a script.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fetch::{Fault, Http, Link, Proxy};

/// Answers one connection with each reply, and returns the requests' heads in lower case.
pub fn serve(replies: Vec<String>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let answer = move |reply: String| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(reply.as_bytes()).unwrap();
        head.join("\n").to_lowercase()
    };
    (address, thread::spawn(|| replies.into_iter().map(answer).collect()))
}

pub fn reply(status: &str, length: usize, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
}

fn link(address: &str) -> Link {
    Link::parse(&format!("http://me:p%40ss@{address}/a?sig=s3cret")).unwrap()
}

#[test]
fn a_busy_server_and_a_cut_off_body_are_retried() {
    let (address, _) = serve(vec![
        reply("503 Busy", 0, ""),
        reply("200 OK", 9, "longer"),
        reply("200 OK", 2, "ok"),
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut last = None;
    Http::new().download(&link(&address), file.path(), |a, b| last = Some((a, b))).unwrap();
    assert_eq!(std::fs::read_to_string(file).unwrap(), "ok");
    assert_eq!(last, Some((2, Some(2))));
}

#[test]
fn a_login_goes_to_its_own_origin_only() {
    let (other, theirs) =
        serve(vec![reply("302 Found\r\nLocation: /c", 0, ""), reply("200 OK", 0, "")]);
    let (own, ours) =
        serve(vec![reply(&format!("302 Found\r\nLocation: http://{other}/b"), 0, "")]);
    Http::new().read(&link(&own), 10).unwrap();
    assert!(ours.join().unwrap()[0].contains("authorization: basic bwu6cebzcw=="));
    assert!(!theirs.join().unwrap().concat().contains("authorization"));
}

#[test]
fn errors_name_the_cause_and_no_secret() {
    let body = reply("200 OK", 3, "abc");
    let (address, _) = serve(vec![reply("401 No", 0, ""), body.clone(), body]);
    let (http, link) = (Http::new(), link(&address));
    let error = http.read(&link, 2).unwrap_err();
    assert_eq!(error.to_string(), format!("http://{address}/a: HTTP 401 Unauthorized"));
    assert!(matches!(http.read(&link, 2).unwrap_err().fault, Fault::TooLarge(2)));
    let error = http.download(&link, Path::new("/dev/full"), |_, _| ()).unwrap_err();
    assert!(error.to_string().contains("No space left on device"), "{error}");
    for typed in ["http://me:hunt/er2@host/", "http://me:hunt", "me:hunter2@host/maven"] {
        assert!(!Link::parse(typed).unwrap_err().to_string().contains("hunt"), "{typed}");
    }
}

#[test]
fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let http = Http::new().with_idle_timeout(Duration::from_millis(200));
    let error = http.read(&link(&listener.local_addr().unwrap().to_string()), 1).unwrap_err();
    assert!(error.to_string().ends_with("network error: no answer in 0.2 s"), "{error}");
}

#[test]
fn a_given_proxy_carries_the_request() {
    let (proxy, seen) = serve(vec![reply("200 OK", 2, "ok")]);
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = unused.local_addr().unwrap().to_string();
    let proxy = Proxy { for_https: false, link: link(&proxy), bypass: String::new() };
    assert_eq!(Http::new().with_proxies(vec![proxy]).read(&link(&target), 2).unwrap(), b"ok");
    let head = seen.join().unwrap().remove(0);
    assert!(head.starts_with(&format!("get http://{target}/a")), "{head}");
    assert!(head.contains("proxy-authorization: basic"), "{head}");
}
