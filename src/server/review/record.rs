//! The log, the counts and the Events of one review. The answer waits for none of them.

use std::sync::Arc;

use super::{gather::Case, log::log};
use crate::{
    cluster::limits::budget::Share,
    engine::{
        admission::Resource,
        decision::{Decision, Write},
    },
    server::{App, repeats::Sighting},
};

pub(super) struct Reviewed {
    pub resource: Resource,
    pub is_dry_run: bool,
    pub write: Write,
    pub case: Option<Case>,
    pub decision: Decision,
    /// Given if the write is rebased or refused.
    pub sighting: Option<Sighting>,
}

impl App {
    /// `share` is the memory that `reviewed` takes.
    pub(super) fn record(self: &Arc<Self>, reviewed: Reviewed, share: Share) {
        let Reviewed {
            resource,
            is_dry_run,
            write,
            case,
            decision,
            sighting,
        } = reviewed;
        let sampled = share.compute(|| {
            log(&resource, &write, case.as_ref(), &decision, is_dry_run);
            if !is_dry_run {
                self.note_ownership(&write, &decision);
            }
            let case = case
                .filter(|case| sighting.is_some_and(|it| self.count(&write, case, &decision, it)));
            case.map(|case| (write, case, decision))
        });
        if let Some((write, case, decision)) = sampled {
            self.sample(write, case, decision, share);
        }
    }

    /// A yield goes by field manager, so it may be another registration's than the one that covers the user.
    fn note_ownership(&self, write: &Write, decision: &Decision) {
        // After a hand-back the API server starts over, and drops this answer.
        if !decision.patches() || !decision.contested.is_empty() {
            return;
        }
        let stored = |name: &Option<String>| {
            let registrations = self.view.registrations.borrow();
            registrations.items.get(name.as_ref()?)?.parsed.clone().ok()
        };
        if let Some(registration) = stored(&decision.yielder) {
            self.counts
                .note_yield(&registration, write.subject(), &decision.yielded);
        }
        if let Some(registration) = stored(&decision.registration) {
            self.counts.note_takeover(&registration, write, decision);
        }
    }
}
