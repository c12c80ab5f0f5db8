//! A ResourceManager that takes an application and then fails, as a real one will not on demand.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::context::{Context, Outcome, run};

const FOLDER: &str = "staging/alice/.sparkStaging/application_1_0007";
/// That id, and containers of up to 16384 MiB and 8 cores.
const NEW_APPLICATION: &[u8] = b"\x0a\x04\x08\x07\x10\x01\x12\x06\x08\x80\x80\x01\x10\x08";
const REMOTE_ERROR: &[u8] = b"\x10\x01\x22\x04Oops\x2a\x09no report";

#[test]
fn a_job_whose_submit_ends_in_an_error_is_killed() {
    let context = Context::new();
    let (outcome, kills) = submit(&context, "");
    outcome.exited(1).says("no report").lacks("may have the job");
    assert_eq!(kills.try_iter().count(), 1);
    assert!(!context.path(FOLDER).exists());
}

#[test]
fn a_staging_folder_that_was_there_is_closed_to_others() {
    let context = Context::new();
    let folder = context.path(FOLDER);
    fs::create_dir_all(&folder).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    submit(&context, "-c spark.yarn.preserve.staging.files=true").0.says("no report");
    assert!(folder.join("job.py").exists());
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

fn submit(context: &Context, options: &str) -> (Outcome, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (killed, kills)) = (listener.local_addr().unwrap(), channel());
    thread::spawn(move || serve(listener.accept()?.0, &killed));
    let site = format!("<a><property name='yarn.resourcemanager.address' value='{address}'/></a>");
    context.write("hadoop/yarn-site.xml", site);
    context.write("job.py", "");
    let places = "-c spark.yarn.stagingDir=staging -c spark.yarn.jars=local:/a";
    let line = format!("submit --master yarn --deploy-mode cluster {places} {options} job.py");
    let mut ferro = context.ferro(&line);
    ferro.env("HADOOP_CONF_DIR", context.path("hadoop")).env("HADOOP_USER_NAME", "alice");
    (run(ferro.env("HOME", context.path(""))), kills)
}

/// Hadoop's RPC, for as long as ids and lengths fit in a byte.
fn serve(mut client: TcpStream, killed: &Sender<()>) -> io::Result<()> {
    client.read_exact(&mut [0; 7])?;
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        client.read_exact(&mut frame)?;
        // The call's id is in zigzag, where odd is negative: such a message takes no reply.
        let (id, text) = (frame[6], String::from_utf8_lossy(&frame));
        if id % 2 == 1 {
            continue;
        }
        let (mut status, mut body): (&[u8], &[u8]) = (b"\x10\x00", b"");
        if text.contains("getNewApplication") {
            body = NEW_APPLICATION;
        } else if text.contains("getApplicationReport") {
            status = REMOTE_ERROR;
        } else if text.contains("forceKillApplication") {
            killed.send(()).unwrap();
            body = b"\x08\x01";
        }
        let header = [&[8, id / 2][..], status].concat();
        let reply = [&[header.len() as u8][..], &header, &[body.len() as u8], body].concat();
        client.write_all(&[&(reply.len() as u32).to_be_bytes()[..], &reply].concat())?;
    }
}
