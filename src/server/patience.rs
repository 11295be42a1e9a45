//! Gives up on a write that keeps losing the race to be stored.
//!
//! The API server repeats a merged write for as long as others get in first, and after half a
//! minute answers 504, which leaves the client unsure whether it was stored. A 409 is certain.

use std::{
    hash::{BuildHasher as _, RandomState},
    time::Duration,
};

use moka::sync::Cache;
use tokio::time::Instant;

use crate::decision::{Edit, Write};

const PATIENCE: Duration = Duration::from_secs(15);
/// Longer than the API server waits between two reviews of one write.
const FORGET_AFTER: Duration = Duration::from_secs(5);
const MAX_WRITES: u64 = 4096;

pub(super) struct Patience {
    first_seen: Cache<u64, Instant>,
    hasher: RandomState,
}

impl Patience {
    pub(super) fn new() -> Self {
        Self {
            first_seen: super::recent(MAX_WRITES, FORGET_AFTER),
            hasher: RandomState::new(),
        }
    }

    /// Reviews carry no identity of their request. But a merged write that was stored cannot be
    /// merged again from the same base at the same paths, so a repeat is a retry.
    pub(super) fn has_run_out(&self, write: &Write, edits: &[Edit<'_>]) -> bool {
        let paths: Vec<_> = edits.iter().map(|edit| &edit.path).collect();
        let base = &write.object["metadata"]["resourceVersion"];
        let key =
            self.hasher
                .hash_one((&write.namespace, &write.name, &write.user.name, base, paths));
        let has_run_out = self.first_seen.get_with(key, Instant::now).elapsed() > PATIENCE;
        if has_run_out {
            self.first_seen.invalidate(&key);
        }
        has_run_out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_write_that_is_repeated_for_too_long_is_given_up_once() {
        let (patience, write) = (Patience::new(), Write::default());
        let has_run_out = |path: &str| {
            patience.has_run_out(
                &write,
                &[Edit {
                    path: path.parse().unwrap(),
                    value: None,
                }],
            )
        };
        assert!(!has_run_out("/a"));
        tokio::time::advance(PATIENCE * 2).await;
        assert_eq!(["/b", "/a", "/a"].map(has_run_out), [false, true, false]);
    }
}
