//! The API server's latest answers to checks, which a server need not ask for with each submit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

const LIFETIME: Duration = Duration::from_secs(30);
/// Requests choose the namespaces and accounts that are asked about.
const CAPACITY: usize = 512;

type Answers = HashMap<String, (Instant, Arc<Value>)>;

#[derive(Default)]
pub struct Recent(Mutex<Answers>);

impl Recent {
    pub fn get(&self, question: &str, now: Instant) -> Option<Arc<Value>> {
        let answers = self.answers();
        answers.get(question).filter(|(end, _)| now < *end).map(|(_, answer)| answer.clone())
    }

    pub fn keep(&self, question: String, answer: Arc<Value>, now: Instant) {
        let mut answers = self.answers();
        answers.retain(|_, (end, _)| now < *end);
        if answers.len() < CAPACITY {
            answers.insert(question, (now + LIFETIME, answer));
        }
    }

    pub fn forget(&self) {
        self.answers().clear();
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_few_and_expire() {
        let (recent, start) = (Recent::default(), Instant::now());
        (0..2 * CAPACITY).for_each(|it| recent.keep(it.to_string(), Arc::default(), start));
        assert_eq!(recent.answers().len(), CAPACITY);
        assert!(recent.get("0", start + LIFETIME / 2).is_some());
        assert!(recent.get("0", start + LIFETIME).is_none());
        recent.keep("next".to_owned(), Arc::default(), start + LIFETIME);
        assert_eq!(recent.answers().len(), 1);
    }
}
