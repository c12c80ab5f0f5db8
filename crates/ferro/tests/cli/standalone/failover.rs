//! Two real masters and a real ZooKeeper. The REST port wants a token.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::lab::{Lab, driver_id};
use crate::context::SPARK_4;

const KEY: &str = "YSBrZXkgZm9yIHRoZSB0ZXN0cywgb2YgMzIgYnl0ZXMh";
/// Signed with that key, by HS256.
const TOKEN: &str =
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ0ZXN0In0.2LeBCuxXE00FeSnfeOauyq7o9RnqMu_p2uIkG1WanFc";
const FILTER: &str = "org.apache.spark.ui.JWSFilter";

#[test]
#[ignore = "starts a standalone cluster"]
fn each_job_runs_once_when_the_leader_dies() {
    let filter = format!("spark.master.rest.filters={FILTER}");
    let key = format!("spark.{FILTER}.param.secretKey={KEY}");
    let lab = Lab::up(SPARK_4, &format!("--ha --conf {filter} --conf {key}"));
    let rest = "@CLUSTER --master @REST -c spark.master.rest.enabled=true";
    lab.run(&format!("{rest} job.jar echo")).exited(1).says("wants a token");
    lab.context.write("wrong", format!("{TOKEN}x"));
    let wrong = format!("{rest} -c spark.ferro.standalone.tokenFile=wrong job.jar echo");
    lab.run(&wrong).exited(1).says("refused the token").lacks(TOKEN);
    lab.context.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let rest = format!("{rest} -c spark.ferro.standalone.tokenFile=token");

    let start = |name: &str, submit: &str| {
        lab.start(name, lab.ferro(&format!("{submit} @WAIT job.jar hold @HERE/{name}")))
    };
    let waiting = start("waiting", "@CLUSTER --master @RPC");
    let waiting_rest = start("waiting-rest", &rest);
    lab.pids("waiting", 1);
    lab.pids("waiting-rest", 1);

    // The leader takes the submit and starts the driver, and dies before its answer arrives.
    let leader = lab.script("leader");
    let masters = lab.fill("@RPC");
    let mut masters: Vec<_> = masters.trim_start_matches("spark://").split(',').collect();
    let leading = masters.remove(usize::from(leader == "master-2"));
    let [relay, silent] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let address = |listener: &TcpListener| listener.local_addr().unwrap();
    let list = format!("spark://{},{},{}", address(&silent), address(&relay), masters[0]);
    let cut_off = start("cut-off", &format!("@CLUSTER --master {list} -c spark.rpc.askTimeout=1h"));
    let (mut client, mut master) =
        (relay.accept().unwrap().0, TcpStream::connect(leading).unwrap());
    while pass_on(&mut client, &mut master).unwrap() {}
    lab.pids("cut-off", 1);
    lab.script(&format!("kill {leader}"));
    drop((client, relay));

    let leaderless = start("leaderless", &rest);
    cut_off.until("Driver successfully submitted");
    let all = [
        ("waiting", waiting),
        ("waiting-rest", waiting_rest),
        ("cut-off", cut_off),
        ("leaderless", leaderless),
    ];
    lab.pids("leaderless", 1);
    let listed = lab.run("list --json --master @RPC").succeeded().json();
    assert_eq!(listed.as_array().unwrap().len(), all.len(), "{listed:#}");
    all.iter().for_each(|(name, _)| drop(lab.context.write(name, "")));
    for (name, submit) in all {
        let outcome = submit.finish().succeeded().lacks(TOKEN);
        assert_eq!(lab.pids(name, 1).len(), 1, "{name}");
        lab.run(&format!("logs {}", driver_id(&outcome)))
            .succeeded()
            .prints("released")
            .lacks(TOKEN);
    }
}

/// Relays one request and its answer, unless that is the answer to a submit.
fn pass_on(client: &mut TcpStream, master: &mut TcpStream) -> io::Result<bool> {
    let frame = |from: &mut TcpStream| {
        let mut length = [0; 8];
        from.read_exact(&mut length)?;
        let mut rest = vec![0; u64::from_be_bytes(length) as usize - 8];
        from.read_exact(&mut rest).map(|()| [&length[..], &rest].concat())
    };
    let request = frame(client)?;
    master.write_all(&request)?;
    let answer = frame(master)?;
    if String::from_utf8_lossy(&request).contains("RequestSubmitDriver") {
        return Ok(false);
    }
    client.write_all(&answer).map(|()| true)
}
