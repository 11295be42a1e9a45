//! What a run has reached.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Request,
    /// An apply kept a live value, as it had to.
    Yield,
    /// An apply kept a live value, as it was free to.
    OptionalYield,
    /// An apply of another value to a parked field got the twin's answer.
    HandBackInReview,
    /// A parked field went back to its owner without an apply.
    HandBackAtEnd,
    RefusedInOutage,
    PassedInOutage,
    /// A scale left a parked claim where the twin's changed hands.
    ScalePastClaim,
}

/// For each event, how often each kind reached it.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<Event, BTreeMap<String, u64>>);

impl Tally {
    pub fn add(&mut self, event: Event, kind: &str) {
        let kinds = self.0.entry(event).or_default();
        *kinds.entry(kind.to_owned()).or_default() += 1;
    }

    pub fn total(&self, event: Event) -> u64 {
        self.0.get(&event).map_or(0, |kinds| kinds.values().sum())
    }

    pub fn kinds_with(&self, event: Event) -> usize {
        self.0.get(&event).map_or(0, BTreeMap::len)
    }
}
