//! Spaces out rival writes to one object.
//!
//! Of all the writes rebased onto one live version, only one can be stored. The API server repeats
//! each of the others from the start, webhook included, so answering them all at once makes them
//! race again and again. The first review of a version is answered at once; its rivals take turns.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use moka::sync::Cache;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout_at},
};

/// About the time in which the API server stores a write and comes back with the next.
const GAP: Duration = Duration::from_millis(4);
/// Each held write keeps a seat in the API server's priority level.
const MAX_WAITING: usize = 96;
const MAX_OBJECTS: u64 = 4096;
const FORGET_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Pacer {
    /// By uid.
    objects: Cache<String, Arc<Turnstile>>,
    waiting: Semaphore,
}

struct Turnstile {
    last: Mutex<LastAnswer>,
    /// Fair, so rivals leave in the order in which they came.
    queue: tokio::sync::Mutex<()>,
}

struct LastAnswer {
    /// The newest live version that a write was rebased onto.
    version: u64,
    at: Instant,
}

impl Pacer {
    pub(super) fn new() -> Self {
        let objects = super::recent(MAX_OBJECTS, FORGET_AFTER);
        Self {
            objects,
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    /// Waits for the turn of a write that was rebased onto `version`, but not past `deadline`.
    /// Returns whether it had a rival.
    pub(super) async fn wait(&self, uid: &str, version: u64, deadline: Instant) -> bool {
        let turnstile = self.objects.get_with_by_ref(uid, || {
            let last = Mutex::new(LastAnswer {
                version: 0,
                at: Instant::now(),
            });
            Arc::new(Turnstile {
                last,
                queue: tokio::sync::Mutex::default(),
            })
        });
        if turnstile
            .pass_if(|last| version > last.version, version)
            .is_ok()
        {
            return false;
        }
        let Ok(_seat) = self.waiting.try_acquire() else {
            return false;
        };
        let turn = async {
            let _first_in_line = turnstile.queue.lock().await;
            while let Err(last_answer) = turnstile.pass_if(|last| last.at.elapsed() >= GAP, version)
            {
                sleep_until(last_answer + GAP).await;
            }
        };
        let _ = timeout_at(deadline, turn).await;
        true
    }
}

impl Turnstile {
    /// Records an answer if `may_pass`; else returns the time of the last one.
    fn pass_if(
        &self,
        may_pass: impl FnOnce(&LastAnswer) -> bool,
        version: u64,
    ) -> Result<(), Instant> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if !may_pass(&last) {
            return Err(last.at);
        }
        *last = LastAnswer {
            version: version.max(last.version),
            at: Instant::now(),
        };
        Ok(())
    }
}
