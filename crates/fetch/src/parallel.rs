//! Several blocking transfers at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

const AT_ONCE: usize = 8;

/// Gives `work` each item and its position, and returns the results in that order. After a
/// failure nothing more is started.
pub fn in_parallel<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(usize, &I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let take = || {
        let at = next.fetch_add(1, Ordering::Relaxed);
        let outcome = work(at, items.get(at)?);
        Some((at, outcome.inspect_err(|_| next.store(items.len(), Ordering::Relaxed))))
    };
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        let start = |_| scope.spawn(|| std::iter::from_fn(take).collect::<Vec<_>>());
        let workers: Vec<_> = (0..items.len().min(AT_ONCE)).map(start).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no transfer panics")).collect()
    });
    outcomes.sort_by_key(|(at, _)| *at);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
