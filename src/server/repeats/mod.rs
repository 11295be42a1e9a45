//! Tells which write a review belongs to.
//!
//! When the stored object moves on before a write is stored, the API server reviews that write again,
//! and nothing in a review says which request it belongs to. A repeated review comes soon, has the same
//! [fingerprint], and shows a newer live version.

pub(super) mod fingerprint;
mod second_tries;

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use moka::sync::Cache;
use tokio::time::Instant;

use self::second_tries::SecondTries;
use super::{lock, recent};
use crate::engine::{
    decision::{Against, Decision, Reason, Write},
    json::Difference,
    object::Object as _,
};

/// Between two reviews of a patched write, the API server may wait for a validating webhook, by default
/// for up to 10 s.
pub(super) const PATCHED_REPEATS_WITHIN: Duration = Duration::from_secs(12);
/// Any other is repeated only if the API server had shown a lagging copy, and then at once.
const OTHERS_REPEAT_WITHIN: Duration = Duration::from_millis(500);
const MAX_ORIGINS: u64 = 4096;
const MAX_WRITES_OF_ORIGIN: usize = 1024;

pub(super) struct Repeats {
    /// The writes that may come again, by [`fingerprint::of_origin`]. The one seen last comes last.
    open: Cache<u64, Arc<Mutex<VecDeque<Tracked>>>>,
    next_id: AtomicU64,
    pub second_tries: SecondTries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct WriteId(pub u64);

/// The write that a review belongs to.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub write: WriteId,
    pub earlier_reviews: u32,
    /// Whether it is back over a newer version after a patch. That usually means that another write was
    /// stored first, but a client may also have sent a stored write again.
    pub has_lost_race: bool,
    pub first_seen: Instant,
    /// After this long, no further review of the write is expected.
    pub repeats_within: Duration,
}

/// What a review shows of its write.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    origin: u64,
    request: u64,
    /// These two are given if the write is patched, and the second only for a plain merge.
    edits: Option<u64>,
    paths: Option<u64>,
    live_version: u64,
    prospect: Prospect,
}

#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// It will be stored, unless it loses the race.
    Racing,
    /// It passes, and changes nothing.
    NoOp,
    Refused {
        by_own_write: bool,
    },
}

/// A write, by its latest review.
struct Tracked {
    traits: Traits,
    sighting: Sighting,
    last_seen: Instant,
}

impl Traits {
    /// `edits` is what the write will change in the live object, if it is patched.
    pub(super) fn of(write: &Write, decision: &Decision, edits: Option<&[Difference<'_>]>) -> Self {
        let live = write.live.as_ref().unwrap_or(&write.object);
        // An earlier webhook may set other values in each attempt. Once a merge is stored, another change
        // to those paths from that base is a conflict, so the paths alone tell a merge's repeats.
        let is_plain_merge = decision.reason == Reason::Merged && decision.recomputed.is_empty();
        Self {
            origin: fingerprint::of_origin(write),
            request: fingerprint::of_request(write),
            edits: edits.map(|edits| fingerprint::of_edits(live, edits)),
            paths: edits
                .filter(|_| is_plain_merge)
                .and_then(|edits| fingerprint::of_paths(live, edits)),
            live_version: live.version().unwrap_or_default(),
            prospect: match edits {
                Some([]) => Prospect::NoOp,
                Some(_) => Prospect::Racing,
                None => Prospect::Refused {
                    // A request that only repeats a stored change does not show its manager.
                    by_own_write: decision.against() == Against::Itself
                        || (decision.reason == Reason::SameChange && decision.writer.is_none()),
                },
            },
        }
    }

    fn may_repeat(&self, earlier: &Self) -> bool {
        let agree = |own: Option<u64>, other| own.is_some() && own == other;
        earlier.live_version < self.live_version
            && (self.request == earlier.request
                || agree(self.edits, earlier.edits)
                || agree(self.paths, earlier.paths))
    }
}

impl Repeats {
    pub(super) fn new() -> Self {
        Self {
            open: recent(MAX_ORIGINS, PATCHED_REPEATS_WITHIN),
            next_id: AtomicU64::new(0),
            second_tries: SecondTries::new(),
        }
    }

    pub(super) fn note(&self, traits: Traits) -> Sighting {
        let writes = self.open.get_with(traits.origin, Arc::default);
        let mut writes = lock(&writes);
        writes.retain(|write| write.last_seen.elapsed() < write.sighting.repeats_within);
        let earlier = repeated(&writes, &traits).and_then(|index| writes.remove(index));
        let repeats_within = match (
            earlier.as_ref().map(|it| it.traits.prospect),
            traits.prospect,
        ) {
            (_, Prospect::Racing) => PATCHED_REPEATS_WITHIN,
            // The API server repeats a refused write only once, with the current object.
            (_, Prospect::NoOp) | (Some(Prospect::Refused { .. }), _) => Duration::ZERO,
            _ => OTHERS_REPEAT_WITHIN,
        };
        let now = Instant::now();
        let sighting = match earlier {
            Some(earlier) => Sighting {
                earlier_reviews: earlier.sighting.earlier_reviews.saturating_add(1),
                has_lost_race: earlier.traits.prospect == Prospect::Racing,
                repeats_within,
                ..earlier.sighting
            },
            None => Sighting {
                write: WriteId(self.next_id.fetch_add(1, Ordering::Relaxed)),
                earlier_reviews: 0,
                has_lost_race: false,
                first_seen: now,
                repeats_within,
            },
        };
        if writes.len() == MAX_WRITES_OF_ORIGIN {
            writes.pop_front();
        }
        writes.push_back(Tracked {
            traits,
            sighting,
            last_seen: now,
        });
        sighting
    }

    /// For a racing write that is refused after all. If its client sends it again, that is a new write.
    pub(super) fn end(&self, traits: &Traits, sighting: &mut Sighting) {
        sighting.repeats_within = Duration::ZERO;
        if let Some(writes) = self.open.get(&traits.origin) {
            lock(&writes).retain(|write| write.sighting.write != sighting.write);
        }
    }
}

/// The index of the write that a review with these traits repeats.
fn repeated(writes: &VecDeque<Tracked>, traits: &Traits) -> Option<usize> {
    let latest_first = writes.iter().map(|write| &write.traits).enumerate().rev();
    let alike = latest_first.filter(|(_, earlier)| traits.may_repeat(earlier));
    // A write that lost its race is sure to come again, and a refused one seldom does.
    let (racing, refused): (Vec<_>, Vec<_>) =
        alike.partition(|(_, earlier)| earlier.prospect == Prospect::Racing);
    // If the change is already there and is the client's own, then one write like this was stored.
    let finds_itself = matches!(
        traits.prospect,
        Prospect::NoOp | Prospect::Refused { by_own_write: true }
    );
    let stored = usize::from(finds_itself);
    racing
        .get(stored)
        .or(refused.first())
        .map(|(index, _)| *index)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    const OWN: Prospect = Prospect::Refused { by_own_write: true };
    const OTHERS: Prospect = Prospect::Refused {
        by_own_write: false,
    };

    fn traits(request: u64, live_version: u64, prospect: Prospect) -> Traits {
        Traits {
            origin: 0,
            request,
            edits: None,
            paths: None,
            live_version,
            prospect,
        }
    }

    /// How many writes end as rescued and as refused, given each review's request, live version and prospect.
    fn counted(reviews: &[(u64, u64, Prospect)]) -> (usize, usize) {
        let repeats = Repeats::new();
        let last: HashMap<_, _> = reviews
            .iter()
            .map(|&(request, version, prospect)| {
                (
                    repeats.note(traits(request, version, prospect)).write,
                    prospect,
                )
            })
            .collect();
        let refused = last
            .values()
            .filter(|prospect| matches!(prospect, Prospect::Refused { .. }))
            .count();
        (last.len() - refused, refused)
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_was_given_up_is_new_when_it_is_sent_again() {
        let repeats = Repeats::new();
        let racing = |version| traits(1, version, Prospect::Racing);
        repeats.note(racing(5));
        let mut second = repeats.note(racing(6));
        assert!(second.has_lost_race);
        repeats.end(&racing(6), &mut second);
        assert!(!repeats.note(racing(7)).has_lost_race);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_was_only_refused_has_lost_no_race() {
        let repeats = Repeats::new();
        let first = repeats.note(traits(1, 5, OTHERS));
        let second = repeats.note(traits(1, 6, Prospect::Racing));
        assert_eq!((second.write, second.has_lost_race), (first.write, false));
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_counts_once_by_its_last_review() {
        assert_eq!(
            counted(&[
                (1, 5, Prospect::Racing),
                (1, 6, Prospect::Racing),
                (1, 7, Prospect::Racing)
            ]),
            (1, 0)
        );
        assert_eq!(counted(&[(1, 5, Prospect::Racing), (1, 6, OTHERS)]), (0, 1));
        assert_eq!(counted(&[(1, 5, OTHERS), (1, 6, OTHERS)]), (0, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_is_sent_again_counts_again() {
        assert_eq!(counted(&[(1, 5, OTHERS), (1, 5, OTHERS)]), (0, 2));
        assert_eq!(
            counted(&[(1, 5, OTHERS), (1, 6, OTHERS), (1, 7, OTHERS)]),
            (0, 2)
        );
        assert_eq!(
            counted(&[(1, 5, Prospect::Racing), (2, 6, Prospect::Racing)]),
            (2, 0)
        );
        assert_eq!(
            counted(&[(1, 5, Prospect::Racing), (1, 6, OWN), (1, 6, OWN)]),
            (1, 2)
        );
        assert_eq!(
            counted(&[
                (1, 5, Prospect::Racing),
                (1, 6, Prospect::NoOp),
                (1, 7, Prospect::NoOp)
            ]),
            (3, 0)
        );
    }

    #[tokio::test(start_paused = true)]
    async fn of_equal_writes_that_race_one_is_stored() {
        let racing = (1, 5, Prospect::Racing);
        assert_eq!(
            counted(&[racing, racing, racing, (1, 6, OWN), (1, 6, OWN)]),
            (1, 2)
        );
        // Other writes are stored between the losers' reviews.
        assert_eq!(
            counted(&[racing, racing, racing, (1, 6, OWN), (1, 7, OWN)]),
            (1, 2)
        );
    }
}
