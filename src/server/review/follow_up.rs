//! What a stale write means beside the earlier ones: a repeat, a fight, or a race.

use serde_json::Value;

use crate::{
    engine::{
        decision::{Decision, Outcome, Reason, Write, content_edits},
        json::Difference,
        object::Object as _,
    },
    server::{
        App, fight_alarm,
        pacing::{Attempt, Entrant},
        repeats::{Sighting, Traits},
    },
};

pub(super) struct FollowUp {
    pub sighting: Sighting,
    /// Given if the write competes to be stored.
    pub attempt: Option<Attempt>,
}

impl App {
    /// Flags a fight, and turns the decision on a starving write into a conflict.
    /// `None` if the write is neither rebased nor refused.
    pub(super) fn follow_up(
        &self,
        write: &Write,
        decision: &mut Decision,
        bytes: usize,
        is_nearly_late: bool,
    ) -> Option<FollowUp> {
        // After `VersionAhead`, the API server tries again by itself.
        if !matches!(decision.outcome(), Outcome::Rebased | Outcome::Conflict)
            || decision.reason == Reason::VersionAhead
        {
            return None;
        }
        let live = write.live.as_ref()?;
        let (uid, live_version) = (live.uid()?, live.version()?);
        let result = decision.result.as_ref().filter(|_| decision.patches());
        let edits = result.map(|result| content_edits(live, result));
        let traits = Traits::of(write, decision, edits.as_deref());
        let mut sighting = self.repeats.note(traits);

        let mut attempt = None;
        if let Some(edits) = edits.filter(|edits| !edits.is_empty()) {
            self.watch_for_fight(write, live, decision, &edits);
            attempt = self.pacer.attempt(Entrant {
                uid,
                live_version,
                sighting,
                // Without a version, an unpatched write gets no 409: it is stored as it was sent, or invalid.
                can_be_refused: write.object.version().is_some_and(|sent| sent > 0),
                bytes,
                is_nearly_late,
            });
            if attempt.is_none() {
                self.repeats.end(&traits, &mut sighting);
                *decision = Decision {
                    registration: decision.registration.take(),
                    ..Decision::new(Reason::Contended)
                };
            }
        }
        // The earlier attempt was never stored, so its client will make that change again although
        // nobody undid it.
        if sighting.has_lost_race && decision.outcome() == Outcome::Conflict {
            self.fight_alarm.start_over(uid);
        }
        Some(FollowUp { sighting, attempt })
    }

    fn watch_for_fight(
        &self,
        write: &Write,
        live: &Value,
        decision: &Decision,
        edits: &[Difference<'_>],
    ) -> Option<()> {
        let base = write.object.version().or(live.version())?;
        // An attempt that lost its race is never stored, so the client makes that change again. Had
        // another writer undone it, that one would now own the field, or have removed it.
        let takes_a_field = fight_alarm::takes_a_field(live, decision.result.as_ref()?);
        let is_watched = |edit: &&Difference<'_>| {
            // A client that recomputes sets one value again and again by itself.
            let is_recomputed = decision
                .recomputed
                .iter()
                .any(|path| path.contains(&edit.path));
            (takes_a_field || edit.before.is_none()) && !is_recomputed
        };
        let path = self
            .fight_alarm
            .observe(live.uid()?, base, edits.iter().filter(is_watched))?;
        self.metrics.count_fight(decision);
        let notice =
            fight_alarm::notice(write.stored()?, decision.registration.as_deref()?, &path)?;
        self.counts.events.add(notice);
        Some(())
    }
}
