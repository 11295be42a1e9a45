//! Tells whether the cluster's history may have been replaced.
//!
//! A version never changes, until etcd is restored from a backup. Its revision then goes back, and the
//! same numbers come to name other states. Nothing announces that, and a connection to a machine that is
//! gone stays silent. But a restore takes etcd or the API servers away for a while. So the history counts
//! as the same only while a read of the revision keeps succeeding, and never shows a lower one.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Client, api::ListParams};
use tokio::time::{Instant, sleep, timeout};

use crate::cluster::transport::{api::name_selector, pages::Collection};

const READ_EVERY: Duration = Duration::from_secs(1);
/// Counted from the start of the last read that succeeded. A restore takes longer than this.
const TRUST_FOR: Duration = Duration::from_millis(2500);

/// A stretch of time with one history. What was learnt in an earlier one may be of a history that is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::cluster) struct Era(u64);

#[derive(Clone)]
pub(in crate::cluster) struct Timeline(Arc<Mutex<State>>);

struct State {
    era: Era,
    trusted_until: Instant,
    revision: u64,
}

impl Timeline {
    pub(in crate::cluster) fn new() -> Self {
        let state = State {
            era: Era::default(),
            trusted_until: Instant::now(),
            revision: 0,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// With no read to prolong it, an era ends before a restore could fit into it.
    pub(in crate::cluster) fn era(&self) -> Era {
        self.current().era
    }

    /// Prolongs the era for as long as `is_wanted`, so that an idle replica makes no such read. Never ends.
    pub(in crate::cluster) async fn follow(&self, client: &Client, is_wanted: impl Fn() -> bool) {
        // A list shows the revision, whatever it holds. Every cluster has this namespace.
        let one_namespace = ListParams::default().fields(&name_selector("default"));
        let list = Collection::of_kind::<Namespace>(one_namespace);
        loop {
            sleep(READ_EVERY).await;
            if is_wanted() {
                let started = Instant::now();
                let read = timeout(TRUST_FOR, list.present(client)).await;
                self.note(started, read.ok().and_then(|read| read.ok()?.parse().ok()));
            }
        }
    }

    /// `revision` is `None` if the read failed.
    fn note(&self, started: Instant, revision: Option<u64>) {
        let mut state = self.current();
        if revision.is_some_and(|revision| revision >= state.revision) {
            state.trusted_until = state.trusted_until.max(started + TRUST_FOR);
        } else {
            state.begin_era();
        }
        state.revision = revision.unwrap_or(state.revision);
    }

    fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if Instant::now() >= state.trusted_until {
            state.begin_era();
        }
        state
    }
}

impl State {
    fn begin_era(&mut self) {
        self.era.0 += 1;
        self.trusted_until = Instant::now() + TRUST_FOR;
    }
}

/// A real etcd cannot be restored between two reads on cue.
#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the era outlasts reads that take this many seconds, and give these revisions.
    async fn lasts(reads: &[(u64, Option<u64>)]) -> bool {
        let timeline = Timeline::new();
        let first = timeline.era();
        for (seconds, revision) in reads {
            sleep(READ_EVERY).await;
            let started = Instant::now();
            sleep(Duration::from_secs(*seconds)).await;
            timeline.note(started, *revision);
        }
        timeline.era() == first
    }

    #[tokio::test(start_paused = true)]
    async fn an_era_ends_with_a_read_that_fails_or_is_late_or_shows_a_lower_revision() {
        let steady = [(0, Some(5)), (0, Some(5)), (0, Some(9)), (1, Some(9))];
        assert!(lasts(&steady).await);
        for fault in [(0, None), (2, Some(10)), (0, Some(8))] {
            assert!(
                !lasts(&[&steady[..3], &[fault]].concat()).await,
                "{fault:?}"
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_era_ends_by_itself_when_no_read_returns() {
        let timeline = Timeline::new();
        let first = timeline.era();
        sleep(TRUST_FOR).await;
        assert_ne!(timeline.era(), first);
    }
}
