//! One connection to a master's RPC port: Netty's frames around Java-serialized messages.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use fetch::cache::Cache;
use jvm::serial::{self, Data, Graph, Item};
use spark::standalone::rpc::{self, Driver, Scala};
use spark::standalone::{REST_KEY, Reply, Request};
use spark::{Installation, Problem};

use super::{Deadline, Fault, cause};
use crate::toolchain::{class_id, rpc_class_ids};

pub const SPEAKS_HTTP: &str = "this port speaks HTTP, not Spark's RPC";
/// A master's state with its 200 finished drivers takes a few MiB.
const SIZE_LIMIT: u64 = 64 << 20;
const REQUEST: u8 = 3;
const RESPONSE: u8 = 4;
const FAILURE: u8 = 5;
/// Neither a sender's nor a receiver's address, then the name of the endpoint.
const ENVELOPE: &[u8] = b"\0\0\0\x06Master";
/// The frame's length, its kind, the request's number and the body's length.
const HEADER: usize = 8 + 1 + 8 + 4;

pub struct Connection {
    stream: TcpStream,
    spark: Installation,
    class_ids: BTreeMap<String, i64>,
    requests: u64,
    timeout: Duration,
}

impl Connection {
    pub fn open(
        address: &str,
        spark: &Installation,
        cache: &Cache,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let connect = || {
            let mut outcome = Err(io::Error::other("the name has no address"));
            for address in address.to_socket_addrs()? {
                outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
            }
            let stream = outcome?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(timeout))?;
            stream.set_write_timeout(Some(timeout))?;
            io::Result::Ok(stream)
        };
        let stream = connect().map_err(|error| Fault::Unreachable(cause(&error)))?;
        let class_ids = rpc_class_ids(cache, spark);
        Ok(Self { stream, spark: spark.clone(), class_ids, requests: 0, timeout })
    }

    pub fn ask(&mut self, request: Request) -> Result<Reply, Fault> {
        let options =
            if let Request::Submit(plan) = request { plan.java_options() } else { vec![] };
        self.call(&self.scala().request(request, &options), |answer| rpc::reply(request, answer))
    }

    pub fn ui_port(&mut self) -> Result<u16, Fault> {
        self.call(&self.scala().ports_request(), rpc::ui_port)
    }

    pub fn drivers(&mut self) -> Result<Vec<Driver>, Fault> {
        self.call(&self.scala().state_request(), rpc::drivers)
    }

    fn scala(&self) -> Scala {
        Scala::of(&self.spark.scala)
    }

    fn call<T>(&mut self, message: &Data, read: impl Fn(Item) -> Option<T>) -> Result<T, Fault> {
        let mut id = |class: &str| {
            self.class_ids.get(class).map_or_else(|| class_id(&self.spark, class), |id| Ok(*id))
        };
        let body = serial::write(message, &mut id)?;
        let answer = self.exchange(&[ENVELOPE, &body].concat())?;
        let understand = |root: Item| {
            read(root).ok_or_else(|| {
                let kind = root.class().unwrap_or("nothing");
                Fault::Lost(rpc::failure(root).unwrap_or(format!("it answered with {kind}")))
            })
        };
        let outcome = Graph::read(&answer).and_then(|graph| graph.extract(understand));
        outcome.map_err(|error| Fault::Lost(error.to_string()))?
    }

    fn exchange(&mut self, body: &[u8]) -> Result<Vec<u8>, Fault> {
        let lost = |error: io::Error| Fault::Lost(cause(&error));
        self.requests += 1;
        let (length, number) =
            (((HEADER + body.len()) as u64).to_be_bytes(), self.requests.to_be_bytes());
        let frame = [&length[..], &[REQUEST], &number, &(body.len() as u32).to_be_bytes(), body];
        self.stream.write_all(&frame.concat()).map_err(lost)?;

        let (mut stream, mut header) = (Deadline::new(&self.stream, self.timeout), [0; HEADER]);
        stream.read_exact(&mut header).map_err(lost)?;
        if header.starts_with(b"HTTP/") {
            let hint = format!("use the RPC port (7077), or add --conf {REST_KEY}=true for REST");
            return Err(Problem::new(SPEAKS_HTTP).hint(hint).into());
        }
        let length = header[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let is_answer = matches!(header[8], RESPONSE | FAILURE) && header[9..17] == number;
        let Some(length) = length.checked_sub(HEADER as u64).filter(|_| is_answer) else {
            return Err(Fault::Lost("its answer is not Spark's RPC".to_owned()));
        };
        if length > SIZE_LIMIT {
            return Err(Fault::Lost(format!("its answer is over {} MiB", SIZE_LIMIT >> 20)));
        }
        let mut answer = vec![0; length as usize];
        stream.read_exact(&mut answer).map_err(lost)?;
        match header[8] {
            RESPONSE => Ok(answer),
            _ => Err(self.rejection(&String::from_utf8_lossy(&answer))),
        }
    }

    /// `trace` is of an exception from before the request reached the master's own code.
    fn rejection(&self, trace: &str) -> Fault {
        let line = trace.lines().next().unwrap_or_default();
        let is = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
        let Installation { version, scala, .. } = &self.spark;
        let problem = if is(&["InvalidClassException", "ClassNotFoundException"]) {
            let message = format!(
                "version mismatch: the master does not run Spark {version} for Scala {scala}"
            );
            Problem::new(message).hint(format!(
                "point SPARK_HOME at the master's release, or use its REST port with {REST_KEY}=true"
            ))
        } else if is(&["SaslMessage", "challenge", "authenticat"]) {
            Problem::new("the master wants authenticated RPC")
                .hint("set spark.authenticate=true and spark.authenticate.secret")
        } else if is(&["Could not find Master", "EndpointNotFound"]) {
            Problem::new("this port is Spark's, but not a master's").hint("check --master")
        } else {
            return Fault::Lost(line.to_owned());
        };
        problem.evidence(line).into()
    }
}
