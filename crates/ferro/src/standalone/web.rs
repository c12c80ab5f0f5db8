//! What only the web UIs of the master and the workers tell: lists, free resources and logs.

use serde::de::DeserializeOwned;
use spark::standalone::UI_PORT_KEY;
use spark::standalone::log::Page;
use spark::standalone::overview::{Overview, Worker, WorkerOverview};
use spark::standalone::rpc::Driver;
use spark::{Problem, Result};
use url::Url;

use super::http::{self, Http};
use super::{Fault, Standalone};

const DEFAULT_REST_PORT: &str = "6066";
const DEFAULT_UI_PORT: u16 = 8080;

impl Standalone {
    pub(super) fn master_ui(&self) -> Result<Url> {
        let mut masters = self.masters.borrow_mut();
        let address = masters.leader()?.address.clone();
        let (host, port) =
            address.rsplit_once(':').filter(|_| !self.is_mesos).ok_or_else(|| {
                Problem::new("a Mesos dispatcher serves neither lists nor logs")
                    .hint("use Mesos's UI")
            })?;
        // REST does not tell the port. Beside another REST port, the default may be another's.
        let guess = self.ui_port.or((port == DEFAULT_REST_PORT).then_some(DEFAULT_UI_PORT));
        let port = masters.ui_port()?.or(guess).ok_or_else(|| {
            Problem::new("the master's web UI is needed, and REST does not tell its port")
                .hint(format!("add --conf {UI_PORT_KEY}=PORT, or use the master's RPC port"))
        })?;
        http::parse(&format!("http://{host}:{port}"))
    }

    pub(super) fn overview(&self) -> Result<Overview> {
        json(&self.dialer.http, &self.master_ui()?)
    }

    /// Over REST, it takes the way through the UI to the RPC port.
    pub(super) fn drivers(&self) -> Result<Vec<Driver>> {
        if let Some(drivers) = self.masters.borrow_mut().drivers()? {
            return Ok(drivers);
        }
        let url = self.overview()?.url;
        let connection = self.dialer.open_rpc(url.trim_start_matches("spark://"));
        let drivers = connection.and_then(|mut connection| connection.drivers());
        drivers.map_err(|fault| Problem::new(format!("cannot read the state of {url}: {fault}")))
    }

    /// Sends the form of an application's kill button. The protocols can kill drivers only.
    pub(super) fn press_kill(&self, id: &str) -> Result<()> {
        let (http, mut url) = (&self.dialer.http, self.master_ui()?);
        let page = http.page(url.clone()).map_err(|fault| unreadable(&url, fault))?;
        let page = String::from_utf8_lossy(&page);
        // Not every release has this field in the form.
        let field = page.split('<').find(|tag| tag.contains(r#"name="csrfToken""#));
        let token = field.and_then(|tag| tag.split_once(r#"value=""#)?.1.split('"').next());
        url.set_path("/app/kill/");
        url.query_pairs_mut()
            .extend_pairs([("id", id), ("terminate", "true")])
            .extend_pairs(token.map(|token| ("csrfToken", token)));
        http.post(url.clone()).map_err(|fault| unreadable(&url, fault))
    }

    pub(super) fn executors_on(&self, worker: &Worker) -> Result<WorkerOverview> {
        json(&self.dialer.http, &http::parse(&worker.webuiaddress)?)
    }
}

/// One file of a driver or an executor.
#[derive(Clone)]
pub struct LogFile(Url);

impl LogFile {
    pub fn new(worker: &Worker, owner: &[(&str, &str)], name: &str) -> Result<Self> {
        let mut url = http::parse(&format!("{}/log/", worker.webuiaddress.trim_end_matches('/')))?;
        url.query_pairs_mut().extend_pairs(owner).append_pair("logType", name);
        Ok(Self(url))
    }

    /// At most `length` bytes from `offset`. The page does not end inside a character.
    pub fn page(&self, http: &Http, offset: u64, length: u64) -> Result<Page> {
        let read = |length: u64| {
            let mut url = self.0.clone();
            let range = [("offset", offset.to_string()), ("byteLength", length.to_string())];
            url.query_pairs_mut().extend_pairs(range);
            let body = http.page(url).map_err(|fault| unreadable(&self.0, fault))?;
            Page::parse(&String::from_utf8_lossy(&body)).ok_or_else(|| not_sparks(&self.0))
        };
        whole_characters(offset, length, read)
    }

    pub fn size(&self, http: &Http) -> Result<u64> {
        Ok(self.page(http, 0, 0)?.total)
    }
}

/// The file's end can cut a character too, while the worker still writes.
fn whole_characters(offset: u64, length: u64, read: impl Fn(u64) -> Result<Page>) -> Result<Page> {
    let mut page = read(length)?;
    let length = page.end.saturating_sub(offset);
    for shorter in (length.saturating_sub(3)..length).rev() {
        if page.text.ends_with(char::REPLACEMENT_CHARACTER) {
            page = read(shorter)?;
        }
    }
    Ok(page)
}

fn json<T: DeserializeOwned>(http: &Http, ui: &Url) -> Result<T> {
    let url = http::parse(&format!("{}/json/", ui.as_str().trim_end_matches('/')))?;
    let body = http.page(url).map_err(|fault| unreadable(ui, fault))?;
    serde_json::from_slice(&body).map_err(|error| not_sparks(ui).evidence(error))
}

fn unreadable(url: &Url, fault: Fault) -> Problem {
    let place = url.origin().ascii_serialization();
    match fault {
        Fault::Refused(problem) => problem.evidence(format!("at {place}")),
        _ => Problem::new(format!("cannot read the web UI at {place}: {fault}"))
            .hint("this machine must be able to reach the UIs of the master and the workers"),
    }
}

fn not_sparks(url: &Url) -> Problem {
    Problem::new(format!("{} is not the web UI of Spark", url.origin().ascii_serialization()))
        .hint(format!("check {UI_PORT_KEY}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_is_half_written_waits_for_its_rest() {
        for (offset, total, text) in [(0, 3, "a"), (1, 3, ""), (1, 2, ""), (1, 4, "测")] {
            let read = |length: u64| {
                let end = (offset + length).min(total);
                let text =
                    String::from_utf8_lossy(&"a测".as_bytes()[offset as usize..end as usize]);
                let page = format!("==== Bytes {offset}-{end} of {total} of /stdout ====\n{text}");
                Ok(Page::parse(&page).unwrap())
            };
            let page = whole_characters(offset, 100, read).unwrap();
            assert_eq!((page.text.as_str(), page.end), (text, offset + text.len() as u64));
        }
    }
}
