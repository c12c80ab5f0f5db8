//! The bounds on what callers can make the server hold.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{OwnedSemaphorePermit as Permit, Semaphore};
use tokio::time::timeout;

use super::reply::{Code, Rejection};

/// Kubernetes stores about 1 MiB of settings, and as much of a pod.
const BODY_LIMIT: usize = 2 << 20;
/// By `weight`: of one request, and of all together.
const WEIGHT_LIMIT: usize = 16 << 20;
const BODIES_LIMIT: usize = 32 << 20;
/// Well within the two minutes that the operator waits for an answer.
const QUEUE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Intake {
    bytes: Arc<Semaphore>,
    /// For the submits that run and those that wait.
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    concurrency: usize,
    pub capacity: usize,
}

impl Intake {
    pub fn new(concurrency: usize, queue: usize) -> Self {
        let (limit, capacity) = (|count| Arc::new(Semaphore::new(count)), concurrency + queue);
        Self {
            bytes: limit(BODIES_LIMIT),
            places: limit(capacity),
            turns: limit(concurrency),
            concurrency,
            capacity,
        }
    }

    /// The bytes count as they arrive, so a client that only announces many takes no room.
    pub async fn read(&self, mut body: Incoming) -> Result<(Vec<u8>, Permit), Rejection> {
        let room = |count: usize| {
            let permit = self.bytes.clone().try_acquire_many_owned(count as u32);
            permit.map_err(|_| overloaded("the server holds too many large requests"))
        };
        let (mut bytes, mut held) = (Vec::new(), room(0)?);
        while body.size_hint().lower() <= BODY_LIMIT as u64 && bytes.len() <= BODY_LIMIT {
            let Some(frame) = body.frame().await else { return Ok((bytes, held)) };
            let frame =
                frame.map_err(|_| Rejection::new(Code::BadRequest, "the body broke off"))?;
            let data = frame.into_data().unwrap_or_default();
            let more = weight(&data);
            if held.num_permits() + more > WEIGHT_LIMIT {
                let why = "the body has too many objects and lists";
                return Err(Rejection::bad(StatusCode::PAYLOAD_TOO_LARGE, why));
            }
            held.merge(room(more)?);
            bytes.extend_from_slice(&data);
        }
        let why = format!("the body is over the limit of {} MiB", BODY_LIMIT >> 20);
        Err(Rejection::bad(StatusCode::PAYLOAD_TOO_LARGE, why))
    }

    /// Waits in the queue. The turn lasts as long as the permits.
    pub async fn turn(&self) -> Result<[Permit; 2], Rejection> {
        let place = self.places.clone().try_acquire_owned();
        let place = place.map_err(|_| overloaded("the queue is full"))?;
        match timeout(QUEUE_PATIENCE, self.turns.clone().acquire_owned()).await {
            Ok(Ok(turn)) => Ok([turn, place]),
            _ => Err(overloaded("the queue is not moving")),
        }
    }

    /// How many submits run, and how many wait.
    pub fn load(&self) -> (usize, usize) {
        let running = self.concurrency - self.turns.available_permits();
        (running, (self.capacity - self.places.available_permits()).saturating_sub(running))
    }

    /// Waits for the submits that run. Call it once none can join the queue.
    pub async fn emptied(&self) {
        while self.load() != (0, 0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// About the memory that JSON takes once it is parsed, which can be a hundred times its length.
fn weight(json: &[u8]) -> usize {
    let of = |byte: &u8| match byte {
        b'{' => 512,
        b'[' => 128,
        b',' => 32,
        _ => 1,
    };
    json.iter().map(of).sum()
}

pub fn overloaded(why: &str) -> Rejection {
    Rejection::new(Code::Overloaded, format!("{why}; send the request again"))
}
