//! Object stores, on a real S3 server. Starting it takes a while, so one test has all the cases.

use std::fs;
use std::path::Path;

use fetch::store::{Access, Stores};

use crate::http::{reply, serve};
use crate::lab::{PASSWORD, Server, USER};

type Pairs<'a> = &'a [(&'a str, &'a str)];

const KEYS: Pairs = &[("fs.s3a.access.key", USER), ("fs.s3a.secret.key", PASSWORD)];

struct Lab<'a> {
    endpoint: String,
    folder: &'a Path,
}

impl Lab<'_> {
    fn stores(&self, settings: Pairs, variables: Pairs) -> Stores {
        let own =
            [("fs.s3a.endpoint", &*self.endpoint), ("fs.gs.storage.root.url", &self.endpoint)];
        let home = [("HOME", self.folder.to_str().unwrap()), ("AWS_EC2_METADATA_DISABLED", "true")];
        let map =
            |all: [Pairs; 2]| all.concat().into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Stores::new(Access {
            settings: map([&own, settings]),
            environment: map([&home, variables]),
        })
        .unwrap()
    }

    fn read(&self, stores: &Stores, uri: &str) -> Result<Vec<u8>, String> {
        let copy = self.folder.join("copy");
        stores.download(uri, &copy, |_, _| ()).map_err(|error| error.to_string())?;
        Ok(fs::read(copy).unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }
}

#[test]
#[ignore = "installs an S3 server"]
fn a_real_s3_server() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start("s3", folder.path());
    let lab = Lab { endpoint: format!("http://{}", server.address), folder: folder.path() };
    objects_of_every_size_come_back_whole(&lab);
    each_source_of_credentials_signs_in(&lab);
    refusals_name_their_cause_and_no_secret(&lab);
    googles_client_reads_and_writes(&lab);
}

fn objects_of_every_size_come_back_whole(lab: &Lab) {
    let stores = lab.stores(KEYS, &[]);
    for size in [0, 1000, (16 << 20) + 1] {
        let mut content = vec![0; size];
        fastrand::Rng::with_seed(size as u64).fill(&mut content);
        let (uri, mut sent) = (format!("s3a://jobs/up/my%20é+{size}.jar"), 0);
        stores.upload(lab.write("source", &content).as_ref(), &uri, |done, _| sent = done).unwrap();
        assert!(sent == size as u64 && lab.read(&stores, &uri).unwrap() == content);
    }
    stores.delete("s3a://jobs/up/my%20é+1000.jar").unwrap();
    let left = ["s3a://jobs/up/my%20%C3%A9+0.jar", "s3a://jobs/up/my%20%C3%A9+16777217.jar"];
    for pattern in ["s3a://jobs/up/*.jar", "s3a://jobs/u*/my%20**"] {
        assert_eq!(stores.matching(pattern).unwrap(), left);
    }
    assert_eq!(stores.matching("s3a://jobs/*").unwrap(), ["s3a://jobs/ready"]);
    let full = stores.download("s3a://jobs/ready", Path::new("/dev/full"), |_, _| ()).unwrap_err();
    assert!(full.to_string().contains("No space left on device"), "{full}");
}

fn each_source_of_credentials_signs_in(lab: &Lab) {
    let json = format!(r#"{{"AccessKeyId": "{USER}", "SecretAccessKey": "{PASSWORD}"}}"#);
    let keys = format!(
        "\u{feff}[other]\r\naws_access_key_id = {USER}\r\nAWS_SECRET_ACCESS_KEY={PASSWORD} \r\n"
    );
    lab.write(".aws/credentials", keys);
    lab.write(
        ".aws/config",
        format!("[profile run]\ncredential_process = /bin/cat {}", lab.write("json", &json)),
    );
    let (agent, asked) = serve(vec![reply("200 OK", json.len(), &json)]);
    let agent = format!("http://{agent}/");
    let wrong = [("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", "wrong")];
    let of_bucket =
        [KEYS[0], ("fs.s3a.secret.key", "wrong"), ("fs.s3a.bucket.jobs.secret.key", PASSWORD)];
    let only_profile = (
        "fs.s3a.aws.credentials.provider",
        "com.amazonaws.auth.profile.ProfileCredentialsProvider",
    );
    let cases: [(Pairs, Pairs); 6] = [
        (&of_bucket, &wrong),
        (&[], &[wrong[0], ("AWS_SECRET_ACCESS_KEY", PASSWORD)]),
        (&[], &[("AWS_PROFILE", "other")]),
        (&[only_profile], &[wrong[0], wrong[1], ("AWS_PROFILE", "other")]),
        (&[], &[("AWS_PROFILE", "run")]),
        (
            &[],
            &[
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &agent),
                ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "t"),
            ],
        ),
    ];
    for (settings, variables) in cases {
        let read = lab.read(&lab.stores(settings, variables), "s3a://jobs/ready");
        assert_eq!(read, Ok(b"ready".to_vec()), "{variables:?}");
    }
    assert!(asked.join().unwrap()[0].contains("authorization: t"));
}

fn refusals_name_their_cause_and_no_secret(lab: &Lab) {
    let wrong = [KEYS[0], ("fs.s3a.secret.key", "hunter2")];
    let cases: [(Pairs, &str, &str); 7] = [
        (&wrong, "s3a://jobs/ready", "SignatureDoesNotMatch"),
        (KEYS, "s3a://jobs/none", "NoSuchKey"),
        (KEYS, "s3a://none/a", "NoSuchBucket"),
        (KEYS, "s3a://jobs/a/../ready", "illegal"),
        (KEYS, "s3a://me:hunter2@jobs/ready", "without a login"),
        (&[], "s3a://jobs/ready", "no credentials in"),
        (
            &[("fs.s3a.aws.credentials.provider", "my.Own")],
            "s3a://jobs/ready",
            "only Hadoop's Java code",
        ),
    ];
    for (settings, uri, cause) in cases {
        let error = lab.read(&lab.stores(settings, &[]), uri).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

/// Google's XML interface is S3's, signing apart.
fn googles_client_reads_and_writes(lab: &Lab) {
    let stores = lab.stores(&[("fs.gs.auth.type", "UNAUTHENTICATED")], &[]);
    stores.upload(lab.write("source", "text").as_ref(), "gs://public/a.txt", |_, _| ()).unwrap();
    assert_eq!(lab.read(&stores, "gs://public/a.txt").unwrap(), b"text");
}

#[test]
fn azures_client_signs_with_the_accounts_key() {
    let found = "200 OK\r\nETag: 1\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT";
    let (address, asked) = serve(vec![reply(found, 4, "text")]);
    let folder = tempfile::tempdir().unwrap();
    let lab = Lab { endpoint: format!("http://{address}"), folder: folder.path() };
    let key = ("fs.azure.account.key.me.dfs.invalid", "a2V5");
    let stores = lab.stores(&[key], &[("AZURE_STORAGE_ENDPOINT", &lab.endpoint)]);
    assert_eq!(lab.read(&stores, "abfss://jobs@me.dfs.invalid/my%20dir/a").unwrap(), b"text");
    let head = asked.join().unwrap().remove(0);
    assert!(head.starts_with("get /jobs/my%20dir/a ") && head.contains("sharedkey me:"), "{head}");
}
