//! Decides again once a decision has been given what it asked for.

use super::Case;
use crate::{
    cluster::{
        facts::{self, Asker},
        limits::budget::Share,
    },
    engine::decision::{Decision, Facts, Needs, Write},
    server::App,
};

impl App {
    pub(super) fn asker(&self) -> Asker<'_> {
        Asker::Webhook {
            bases: &self.bases,
            readers: &self.readers,
        }
    }

    pub(super) async fn decide_in_rounds(
        &self,
        write: &Write,
        case: &mut Case,
        share: &mut Share,
        decide: impl Fn(&Facts) -> Decision,
    ) -> Result<Decision, facts::Error> {
        let first = self.decide_from(write, &mut case.facts, share, &decide);
        let reason = case.pending.insert(first).reason;
        let needs = Needs {
            write,
            resource: &case.resource,
            registration: &case.registration,
        };
        let (client, facts) = (&self.client, &mut case.facts);
        let knows_more = facts::supply(client, self.asker(), needs, reason, facts, share).await?;
        Ok(match case.pending.take() {
            Some(first) if !knows_more => first,
            _ => self.decide_from(write, facts, share, decide),
        })
    }

    /// Makes no request.
    pub(super) fn decide_from(
        &self,
        write: &Write,
        facts: &mut Facts,
        share: &Share,
        decide: impl Fn(&Facts) -> Decision,
    ) -> Decision {
        let decision = share.compute(|| decide(facts));
        if !self.repeats.second_tries.is_one(write, &decision) {
            return decision;
        }
        facts.has_had_its_409 = true;
        share.compute(|| decide(facts))
    }
}
