//! Tells a client's next try from the write that a receipt refused.
//!
//! A client that reads again and means to undo a merged value can send the very request that was refused. A
//! refusal stores nothing, so only the replica that gave it can know. Each replica gives it once, and once more
//! to a dry run, which must not use up the real one.

use std::time::Duration;

use moka::sync::Cache;

use super::fingerprint;
use crate::{
    engine::{
        decision::{Decision, Write},
        object::Object as _,
    },
    server::recent,
};

const MAX_REFUSALS: u64 = 16_384;
/// The next try of a job that never retries is its next run.
const FORGET_AFTER: Duration = Duration::from_secs(40 * 24 * 60 * 60);

pub(in crate::server) struct SecondTries(Cache<u64, Versions>);

#[derive(Clone, Copy, PartialEq)]
struct Versions {
    sent: u64,
    live: u64,
}

impl SecondTries {
    pub(super) fn new() -> Self {
        Self(recent(MAX_REFUSALS, FORGET_AFTER))
    }

    pub(in crate::server) fn note_refusal(&self, write: &Write, decision: &Decision) {
        if let Some((key, versions)) = identify(write, decision) {
            self.0.insert(key, versions);
        }
    }

    /// If the API server had shown a lagging copy, it drops the refusal and asks again with a newer one. A client
    /// that sent a version has then had no 409, and the review names the same one as the first.
    pub(in crate::server) fn is_one(&self, write: &Write, decision: &Decision) -> bool {
        identify(write, decision).is_some_and(|(key, now)| {
            self.0.get(&key).is_some_and(|refused| {
                now.sent >= refused.live && (now.sent > refused.sent || now == refused)
            })
        })
    }
}

fn identify(write: &Write, decision: &Decision) -> Option<(u64, Versions)> {
    let (debt, stored) = (decision.debt?, write.live.as_ref()?);
    let live = stored.version()?;
    let sent = write.object.version().filter(|it| *it > 0).unwrap_or(live);
    let key = fingerprint::hash((
        stored.uid(),
        &write.user.name,
        &write.field_manager,
        write.is_dry_run,
        debt,
    ));
    Some((key, Versions { sent, live }))
}
