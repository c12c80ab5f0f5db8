//! Reports to the `SparkLauncher.startApplication` that started ferro, as stock's `LauncherBackend`
//! does, and takes its order to stop. In local and client mode the driver does both itself.
//!
//! A process has one parent, so like `output` this is reached from anywhere. With no launcher,
//! its functions do nothing.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jvm::serial::{self, Data};
use spark::app::{AppRef, State};
use spark::{Installation, Origin};

use crate::cluster::Context;
use crate::submission::Submission;
use crate::{output, toolchain};

const PORT: &str = "_SPARK_LAUNCHER_PORT";
const SECRET: &str = "_SPARK_LAUNCHER_SECRET";
const HELLO: &str = "org.apache.spark.launcher.LauncherProtocol$Hello";
const SET_ID: &str = "org.apache.spark.launcher.LauncherProtocol$SetAppId";
const SET_STATE: &str = "org.apache.spark.launcher.LauncherProtocol$SetState";
const STATE: &str = "org.apache.spark.launcher.SparkAppHandle$State";
/// The launcher's own patience with a connection.
const PATIENCE: Duration = Duration::from_secs(10);

static LINK: Mutex<Option<Link>> = Mutex::new(None);

struct Link {
    stream: TcpStream,
    spark: Installation,
    /// The last one that was sent.
    state: &'static str,
    /// To the thread that listens for the order to stop.
    submitted: Sender<AppRef>,
    /// Closes when that thread ends.
    listening: Receiver<()>,
}

/// Runs a cluster-mode submit, connected to the launcher if there is one.
pub fn attend<T>(mut submission: Submission, submit: impl FnOnce(Submission) -> T) -> T {
    // Removed, since a standalone driver would get them and dial that port on its own machine.
    let env = &mut submission.site.env;
    if let (Some(port), Some(secret)) = (env.remove(PORT), env.remove(SECRET)) {
        // A driver's children inherit the variables, and may outlive its launcher.
        match Link::open(&port, &secret, &submission) {
            Ok(opened) => *link() = Some(opened),
            Err(error) => {
                output::warning(format_args!("cannot report to the SparkLauncher: {error:#}"))
            }
        }
    }
    let outcome = submit(submission);
    let opened = link().take();
    opened.into_iter().for_each(Link::close);
    outcome
}

/// A launcher hangs up on a secret that has been used, such as one inherited from a driver.
pub fn is_connected() -> bool {
    link().as_ref().is_some_and(|link| link.listening.try_recv() == Err(TryRecvError::Empty))
}

pub fn submitted(app: &AppRef) {
    if let Some(link) = &mut *link() {
        let id = app.spark_id.as_ref().unwrap_or(&app.id);
        link.send(SET_ID, ("appId", Data::Text(id)));
        link.set_state("SUBMITTED");
        let _ = link.submitted.send(app.clone());
    }
}

/// Takes any state seen while waiting. The last word is `ended`'s, after the clean-up.
pub fn saw(state: State) {
    if state == State::Running {
        link().iter_mut().for_each(|link| link.set_state("RUNNING"));
    }
}

pub fn ended(state: State) {
    let name = match state {
        State::Succeeded => "FINISHED",
        State::Failed => "FAILED",
        State::Killed => "KILLED",
        State::Pending | State::Running | State::Unknown => return,
    };
    link().iter_mut().for_each(|link| link.set_state(name));
}

fn link() -> MutexGuard<'static, Option<Link>> {
    LINK.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    fn open(port: &str, secret: &str, submission: &Submission) -> Result<Self> {
        let (spark, port) = (submission.site.spark.clone(), port.parse()?);
        let version = spark.version.to_string();
        let fields = vec![("secret", Data::Text(secret)), ("sparkVersion", Data::Text(&version))];
        let hello = encode(&spark, &Data::Object(HELLO, fields))?;
        // A JVM's loopback address depends on its options.
        let addresses: [SocketAddr; 2] =
            [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
        let mut stream = TcpStream::connect(&addresses[..])?;
        stream.set_nodelay(true)?;
        stream.write_all(&hello)?;
        let ((submitted, app), (alive, listening)) = (mpsc::channel(), mpsc::channel());
        let (orders, context) = (stream.try_clone()?, Context::of_submission(submission));
        thread::spawn(move || {
            listen(orders, &app, context);
            drop(alive);
        });
        Ok(Self { stream, spark, state: "CONNECTED", submitted, listening })
    }

    fn set_state(&mut self, state: &'static str) {
        if std::mem::replace(&mut self.state, state) != state {
            self.send(SET_STATE, ("state", Data::Constant(STATE, state)));
        }
    }

    /// The job goes on without a launcher that has left.
    fn send(&mut self, class: &str, field: (&str, Data)) {
        if let Ok(message) = encode(&self.spark, &Data::Object(class, vec![field])) {
            let _ = self.stream.write_all(&serial::continuation(&message));
        }
    }

    /// Waits for the launcher to hang up, and so to have read the last state. If it saw the exit
    /// code first, it would call a killed job failed.
    fn close(self) {
        drop(self.submitted);
        let _ = self.stream.shutdown(Shutdown::Write);
        let _ = self.listening.recv_timeout(PATIENCE);
    }
}

fn encode(spark: &Installation, message: &Data) -> spark::Result<Vec<u8>> {
    serial::write(message, &mut |class| toolchain::class_id(spark, class))
}

/// After its stream's header, a launcher sends nothing but `Stop`. One that comes during the submit
/// waits for its end, so that no job is left half made. Java writes one in several pieces.
fn listen(mut stream: TcpStream, submitted: &Receiver<AppRef>, mut context: Context) {
    let (mut buffer, mut app) = ([0; 1024], None);
    let _ = stream.read_exact(&mut buffer[..4]);
    while let Ok(1..) = stream.read(&mut buffer) {
        app = app.or_else(|| submitted.recv().ok());
        let Some(AppRef { manager, id, settings, .. }) = &app else { continue };
        for (key, value) in settings {
            context.conf.set(key, value, Origin::Derived("this submit"));
        }
        let killed = context.connect(*manager).and_then(|cluster| cluster.kill(id));
        let Err(error) = killed else { break };
        output::warning(format_args!("cannot stop the job for the SparkLauncher: {error:#}"));
    }
    let _ = std::io::copy(&mut stream, &mut std::io::sink());
}
