//! FTP downloads, in passive mode.

use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;

use percent_encoding::percent_decode_str;
use suppaftp::types::FileType;
use suppaftp::{FtpError, FtpStream, Mode};

use crate::error::retry;
use crate::http::{CONNECT_TIMEOUT, IDLE_TIMEOUT, copy};
use crate::{Error, Fault, Link, Login};

/// Streams a file to `path`, as `Http::download` does. As in Java, the URL's path starts at the
/// login's folder, and without a login the user is anonymous.
pub fn download(
    link: &Link,
    path: &Path,
    mut progress: impl FnMut(u64, Option<u64>),
) -> Result<u64, Error> {
    let name = link.url().path().trim_start_matches('/').trim_end_matches(";type=i");
    let name = percent_decode_str(name).decode_utf8_lossy();
    let anonymous = Login { user: "anonymous".into(), password: "ferro@".into() };
    let login = link.login().unwrap_or(&anonymous);
    retry(link, || {
        // A line break would start a command of its own.
        if [&*name, &login.user, &login.password].iter().any(|text| text.contains(char::is_control))
        {
            return Err(Fault::Invalid("the URL holds a control character".into()));
        }
        let mut server = open(link, login)?;
        let total = server.size(&name).ok().map(|size| size as u64);
        let mut data = server.retr_as_stream(&name)?;
        let file = File::create(path).map_err(Fault::Write)?;
        let done = copy(&mut data, file, |done| progress(done, total))?;
        data.finish().map_err(|cause| Fault::CutOff(cause.to_string()))?;
        match total {
            Some(total) if total != done => Err(Fault::CutOff(format!("{done} of {total} bytes"))),
            _ => Ok(done),
        }
    })
}

fn open(link: &Link, login: &Login) -> Result<FtpStream, FtpError> {
    let control = || {
        let mut outcome = Err(io::Error::other("the host has no address"));
        for address in link.url().socket_addrs(|| None)? {
            outcome = outcome.or_else(|_| connect(address).map(|stream| (stream, address)));
        }
        outcome
    };
    let (stream, address) = control().map_err(FtpError::ConnectionError)?;
    // Data comes from the same host, whichever one the server names.
    let data = move |named: SocketAddr| {
        connect(SocketAddr::new(address.ip(), named.port())).map_err(FtpError::ConnectionError)
    };
    let mut server = FtpStream::connect_with_stream(stream)?.passive_stream_builder(data);
    server.set_mode(if address.is_ipv6() { Mode::ExtendedPassive } else { Mode::Passive });
    server.login(&login.user, &login.password)?;
    server.transfer_type(FileType::Binary)?;
    Ok(server)
}

fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
    stream.set_read_timeout(Some(IDLE_TIMEOUT))?;
    Ok(stream)
}

impl From<FtpError> for Fault {
    fn from(error: FtpError) -> Self {
        match error {
            FtpError::ConnectionError(cause) => match cause.kind() {
                io::ErrorKind::TimedOut => Self::Timeout(CONNECT_TIMEOUT),
                io::ErrorKind::WouldBlock => Self::Timeout(IDLE_TIMEOUT),
                _ => Self::Network(cause.to_string()),
            },
            FtpError::UnexpectedResponse(reply) => {
                Self::Refused(format!("FTP {}", String::from_utf8_lossy(&reply.body).trim()))
            }
            other => Self::Refused(other.to_string()),
        }
    }
}
