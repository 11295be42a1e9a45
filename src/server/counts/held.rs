//! Holds each write for a moment, so that it is counted by the last of its reviews.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::server::repeats::{Sighting, WriteId};

/// A longer wait would delay every count and Event for the sake of a rare slow webhook.
const MAX_WAIT: Duration = Duration::from_secs(5);
const MAX_HELD: usize = 8192;

pub(super) struct Held<T>(HashMap<WriteId, Review<T>>);

struct Review<T> {
    number: u32,
    due: Instant,
    write: T,
}

impl<T> Held<T> {
    /// Returns whether no other review of the write was held. Each is recorded by a task of its own, so
    /// an earlier one can arrive late.
    pub(super) fn hold(&mut self, sighting: Sighting, write: T) -> bool {
        let due = Instant::now() + sighting.repeats_within.min(MAX_WAIT);
        let number = sighting.earlier_reviews;
        let held = self.0.get(&sighting.write);
        held.is_none_or(|it| it.number < number)
            && (self.0.insert(sighting.write, Review { number, due, write })).is_none()
    }

    pub(super) fn settled(&mut self) -> Vec<T> {
        let now = Instant::now();
        self.take(|due| due <= now)
    }

    pub(super) fn overflow(&mut self) -> Vec<T> {
        if self.0.len() > MAX_HELD {
            self.drain()
        } else {
            Vec::new()
        }
    }

    pub(super) fn drain(&mut self) -> Vec<T> {
        self.take(|_| true)
    }

    /// In the order of their writes, so that an object's Events keep theirs.
    fn take(&mut self, is_taken: impl Fn(Instant) -> bool) -> Vec<T> {
        let mut taken = Vec::from_iter(self.0.extract_if(|_, it| is_taken(it.due)));
        taken.sort_unstable_by_key(|(id, _)| id.0);
        taken.into_iter().map(|(_, it)| it.write).collect()
    }
}

impl<T> Default for Held<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

#[test]
fn the_last_review_counts_in_whichever_order_they_arrive() {
    for order in [[0, 1], [1, 0]] {
        let mut held = Held::default();
        let firsts = order.map(|earlier_reviews| {
            let sighting = Sighting {
                write: WriteId(0),
                earlier_reviews,
                has_lost_race: false,
                first_seen: Instant::now(),
                repeats_within: MAX_WAIT,
            };
            held.hold(sighting, earlier_reviews)
        });
        assert_eq!((firsts, held.drain()), ([true, false], vec![1]));
    }
}
