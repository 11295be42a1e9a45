//! The objects that the sweep has yet to finish.
//!
//! A first sweep may find very many, so only their names are kept, and each is read again when due.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    time::Duration,
};

use tokio::time::Instant;

use crate::cluster::{
    limits::{backoff::Backoff, timers::Timer},
    transport::raw::RawObject,
};

const RETRIES: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(120));

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub namespace: Option<String>,
    pub name: String,
}

pub(super) struct Backlog<T>(HashMap<Name, Pending<T>>);

/// What one object needs.
#[derive(PartialEq)]
pub(super) struct Work<T> {
    /// The registrations that have work here.
    pub registrations: Vec<String>,
    /// False if the object is only reported, as in Audit mode.
    pub is_possible: bool,
    /// What else tells this work from the object's last.
    pub detail: T,
}

struct Pending<T> {
    /// `None` for an object that cannot be read.
    work: Option<Work<T>>,
    registrations: Vec<String>,
    due: Option<Instant>,
    backoff: Backoff,
    failure: Option<String>,
}

impl Name {
    pub(super) fn of(object: &RawObject) -> Self {
        Self {
            namespace: object.metadata.namespace.clone(),
            name: object.metadata.name.clone(),
        }
    }

    pub(super) fn address(&self) -> (Option<&str>, &str) {
        (self.namespace.as_deref(), &self.name)
    }
}

/// As in `"web" in shop`.
impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", self.name)?;
        let mut namespace = self.namespace.iter();
        namespace.try_for_each(|namespace| write!(formatter, " in {namespace}"))
    }
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: PartialEq> Backlog<T> {
    /// Records the work that an object needs after `wait`. Returns whether that is news. If it is not, the
    /// wait does not start again.
    pub(super) fn note(&mut self, name: Name, work: Work<T>, wait: Duration) -> bool {
        if self.has(&name, &work) {
            return false;
        }
        let pending = Pending {
            registrations: work.registrations.clone(),
            due: work.is_possible.then(|| Instant::now() + wait),
            work: Some(work),
            backoff: RETRIES,
            failure: None,
        };
        self.0.insert(name, pending);
        true
    }

    pub(super) fn has(&self, name: &Name, work: &Work<T>) -> bool {
        self.0
            .get(name)
            .is_some_and(|pending| pending.work.as_ref() == Some(work))
    }

    pub(super) fn remove(&mut self, name: &Name) {
        self.0.remove(name);
    }

    pub(super) fn postpone(&mut self, name: &Name, failure: String) {
        if let Some(pending) = self.0.get_mut(name) {
            pending.due = Some(Instant::now() + Timer::Sweep.scale(pending.backoff.pause()));
            pending.failure = Some(failure);
        }
    }

    /// Makes the work due that was not possible.
    pub(super) fn reconsider(&mut self) {
        for pending in self.0.values_mut().filter(|pending| pending.work.is_some()) {
            pending.due.get_or_insert_with(Instant::now);
        }
    }

    /// For an object that cannot be read. It leaves `registrations` unfinished until it changes.
    pub(super) fn give_up(&mut self, name: Name, registrations: Vec<String>, failure: String) {
        if registrations.is_empty() {
            return self.remove(&name);
        }
        let pending = Pending {
            work: None,
            registrations,
            due: None,
            backoff: RETRIES,
            failure: Some(failure),
        };
        self.0.insert(name, pending);
    }

    pub(super) fn due(&self, most: usize) -> Vec<Name> {
        let now = Instant::now();
        let due = self
            .0
            .iter()
            .filter(|(_, pending)| pending.due.is_some_and(|due| due <= now));
        due.take(most).map(|(name, _)| name.clone()).collect()
    }

    /// Whether some object is to be patched, now or later.
    pub(super) fn is_busy(&self) -> bool {
        self.0.values().any(|pending| pending.due.is_some())
    }

    pub(super) fn unfinished_registrations(&self) -> BTreeSet<&String> {
        self.0
            .values()
            .flat_map(|pending| &pending.registrations)
            .collect()
    }

    pub(super) fn untried_registrations(&self) -> BTreeSet<&String> {
        let untried = self.0.values().filter(|pending| pending.failure.is_none());
        untried.flat_map(|pending| &pending.registrations).collect()
    }

    pub(super) fn failure(&self) -> Option<&String> {
        self.0
            .values()
            .filter_map(|pending| pending.failure.as_ref())
            .min()
    }
}
