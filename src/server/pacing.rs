//! Spaces out rival writes to one object.
//!
//! Of all the writes rebased onto one live version, only one can be stored. The API server repeats
//! each of the others from the start, webhook included, so answering them all at once makes them
//! race again and again. A write is therefore answered at once until it is known to have a rival:
//!
//! - another write was already rebased onto the same version, or
//! - it comes back, having lost to a fresh write, which no webhook sees.
//!
//! It then queues. After its turn it races against fresh writes, and queues again only behind another
//! rebased one. The queue moves at a steady pace, and does not wait for the object to fall quiet: two
//! distant clients that take turns never leave it so.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use moka::sync::Cache;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout_at},
};

use super::{
    recent,
    repeats::{PATCHED_REPEATS_WITHIN, Sighting, WriteId},
};

/// Long enough for a write that left the queue to be repeated and stored, and for its client to go on.
const PAUSE: Duration = Duration::from_millis(40);
/// The API server decodes and encodes an object several times in each attempt.
const PAUSE_FOR_A_MEGABYTE: Duration = Duration::from_millis(100);
/// At the client's deadline the API server answers 504, which leaves the client unsure whether its
/// write was stored. A 409 is certain.
const PATIENCE: Duration = Duration::from_secs(5);
/// Each held write keeps a seat in the API server's priority level.
const MAX_WAITING: usize = 96;
const MAX_TRACKED: u64 = 4096;

pub(super) struct Pacer {
    /// By the object's uid.
    turnstiles: Cache<String, Arc<Turnstile>>,
    have_waited: Cache<WriteId, ()>,
    waiting: Semaphore,
}

/// One review of a write that was rebased.
pub(super) struct Attempt {
    turnstile: Arc<Turnstile>,
    write: WriteId,
    has_lost_race: bool,
    live_version: u64,
    pause: Duration,
}

#[derive(Default)]
struct Turnstile {
    /// The newest live version that a write was rebased onto.
    newest: AtomicU64,
    /// Fair, so rivals leave in the order in which they came.
    queue: tokio::sync::Mutex<()>,
}

/// One review of a write that competes to be stored.
pub(super) struct Entrant<'a> {
    pub uid: &'a str,
    pub live_version: u64,
    pub sighting: Sighting,
    /// Whether it has a 409 to fall back on.
    pub can_be_refused: bool,
    /// Of the review's body.
    pub bytes: usize,
    /// The API server has at most a second left for the client's request.
    pub is_nearly_late: bool,
}

impl Pacer {
    pub(super) fn new() -> Self {
        Self {
            turnstiles: recent(MAX_TRACKED, PATCHED_REPEATS_WITHIN),
            have_waited: recent(MAX_TRACKED, PATCHED_REPEATS_WITHIN),
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    /// `None` if the write has been losing for too long, and should get its 409.
    pub(super) fn attempt(&self, entrant: Entrant<'_>) -> Option<Attempt> {
        let Entrant {
            uid,
            live_version,
            sighting,
            ..
        } = entrant;
        let has_lost_race = sighting.has_lost_race && entrant.can_be_refused;
        if has_lost_race && (entrant.is_nearly_late || sighting.first_seen.elapsed() > PATIENCE) {
            return None;
        }
        let megabytes = entrant.bytes as f64 / 1e6;
        Some(Attempt {
            turnstile: self.turnstiles.get_with_by_ref(uid, Arc::default),
            write: sighting.write,
            has_lost_race,
            live_version,
            pause: PAUSE + PAUSE_FOR_A_MEGABYTE.mul_f64(megabytes),
        })
    }

    /// Waits for the attempt's turn, but not past `deadline`. Returns whether it was held.
    pub(super) async fn wait(&self, attempt: Attempt, deadline: Instant) -> bool {
        let Attempt {
            turnstile,
            write,
            has_lost_race,
            live_version,
            pause,
        } = attempt;
        let may_race = !has_lost_race || self.have_waited.get(&write).is_some();
        if may_race && turnstile.record_answer(live_version) {
            return false;
        }
        let Ok(_seat) = self.waiting.try_acquire() else {
            return false;
        };
        self.have_waited.insert(write, ());
        let turn = async {
            let _first_in_line = turnstile.queue.lock().await;
            sleep(pause).await;
            turnstile.record_answer(live_version);
        };
        let _ = timeout_at(deadline, turn).await;
        true
    }
}

impl Turnstile {
    /// Records an answer, and says whether it is the first for that live version.
    fn record_answer(&self, version: u64) -> bool {
        self.newest.fetch_max(version, Ordering::Relaxed) < version
    }
}

/// The clock is tokio's paused one, so these take no time and cannot be flaky.
#[cfg(test)]
mod tests {
    use super::*;

    fn first_review(write: u64) -> Sighting {
        Sighting {
            write: WriteId(write),
            earlier_reviews: 0,
            has_lost_race: false,
            first_seen: Instant::now(),
            repeats_within: PATCHED_REPEATS_WITHIN,
        }
    }

    fn repeat(first: Sighting) -> Sighting {
        Sighting {
            has_lost_race: true,
            ..first
        }
    }

    fn entrant(uid: &str, live_version: u64, sighting: Sighting) -> Entrant<'_> {
        Entrant {
            uid,
            live_version,
            sighting,
            can_be_refused: true,
            bytes: 0,
            is_nearly_late: false,
        }
    }

    /// The pauses for which a review is held.
    async fn held(pacer: &Pacer, object: &str, version: u64, sighting: Sighting) -> u32 {
        let started = Instant::now();
        pacer
            .wait(
                pacer.attempt(entrant(object, version, sighting)).unwrap(),
                started + PAUSE * 3,
            )
            .await;
        started.elapsed().div_duration_f32(PAUSE) as u32
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_without_a_rival_is_never_held() {
        let pacer = Pacer::new();
        for (write, (object, version)) in (0..).zip([("a", 1), ("a", 2), ("b", 2), ("a", 3)]) {
            assert_eq!(held(&pacer, object, version, first_review(write)).await, 0);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn rivals_for_one_version_take_turns_until_the_deadline() {
        let pacer = Pacer::new();
        let waits = futures::future::join_all(
            (0..6).map(|write| held(&pacer, "a", 1, first_review(write))),
        )
        .await;
        assert_eq!(waits, [0, 1, 2, 3, 3, 3]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_of_writes_without_rivals_does_not_starve_the_queue() {
        let pacer = Pacer::new();
        let stream = async {
            for version in 1..20 {
                held(&pacer, "a", version, first_review(version)).await;
                sleep(PAUSE / 4).await;
            }
        };
        let ((), pauses) = tokio::join!(biased; stream, held(&pacer, "a", 1, first_review(0)));
        assert_eq!(pauses, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_lost_waits_once_and_then_races() {
        let pacer = Pacer::new();
        let first = first_review(7);
        assert_eq!(held(&pacer, "a", 1, first).await, 0);
        for (version, pauses) in [(2, 1), (3, 0), (4, 0)] {
            assert_eq!(held(&pacer, "a", version, repeat(first)).await, pauses);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_keeps_losing_is_given_up() {
        let pacer = Pacer::new();
        let goes_on = |sighting| pacer.attempt(entrant("a", 1, sighting)).is_some();
        let first = first_review(7);
        assert!(goes_on(repeat(first)));
        tokio::time::advance(PATIENCE * 2).await;
        assert_eq!([first_review(8), repeat(first)].map(goes_on), [true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn near_the_client_s_deadline_a_write_gets_only_its_first_attempt() {
        let pacer = Pacer::new();
        let goes_on = |sighting| {
            let entrant = Entrant {
                is_nearly_late: true,
                ..entrant("a", 1, sighting)
            };
            pacer.attempt(entrant).is_some()
        };
        assert_eq!(
            [first_review(1), repeat(first_review(1))].map(goes_on),
            [true, false]
        );
    }
}
