//! One request to both objects of a pair, with every way in which the outcomes may differ.

use serde_json::{Value, json};

use super::kinds::{Field, REPLICAS};
use super::oracle::Yield;
use super::pair::{Pair, Phase, ensure};
use super::request::{Exchange, Request};
use super::stage::Users;
use super::tally::{Event, Tally};
use super::{compare, entries};
use support::Reply;

impl Pair<'_> {
    pub fn step(
        &mut self,
        request: &Request,
        users: &Users,
        tally: &mut Tally,
    ) -> Result<(), String> {
        let kind = self.kind;
        let mut count = |event| tally.add(event, kind.name());
        count(Event::Request);
        self.story.push(request.to_string());
        let mut kept = self.fields_that(Yield::Must, request);
        for &field in &kept {
            self.wait_until_yieldable(users, field)?;
        }

        let Exchange { before, reply } = request.send(users, kind, &self.covered);
        let after = self.live(users);
        self.tell(&format!(": {}", reply.code));
        if let Some(apply) = request.as_deploy() {
            self.dice.note_deploy(apply, reply.is_ok());
        }
        if self.phase == Phase::Outage {
            if fails_closed(request, &before, &reply)? {
                count(Event::RefusedInOutage);
                return self.has_twins_values(&after);
            }
            count(Event::PassedInOutage);
        }

        let is_required = !kept.is_empty();
        if reply.code != 409 {
            let optional = self.fields_that(Yield::May, request).into_iter();
            kept.extend(optional.filter(|field| field.read(&after) == field.read(&before)));
        }
        match (reply.is_ok() && !kept.is_empty(), is_required) {
            (true, true) => count(Event::Yield),
            (true, false) => count(Event::OptionalYield),
            (false, _) => {}
        }
        for field in &kept {
            self.tell(&format!(", yielding {}", field.name()));
        }
        if needs_hand_back(request, &before, &kept) && self.phase == Phase::Covered {
            count(Event::HandBackInReview);
        }

        let twins = self.sparing(request, &kept).send(users, kind, &self.twin);
        self.twin = users.colleague.get(&self.twin).ok();
        self.has_twins_answer(&reply, &twins.reply)?;
        self.has_twins_values(&after)?;
        if !reply.is_ok() {
            return Ok(());
        }
        ensure(kept.is_empty() || !reply.warnings.is_empty(), || {
            "no warning says that a value was kept".to_owned()
        })?;
        if matches!(request, Request::Scale(_)) && self.follow_parked_claim(users, &before) {
            count(Event::ScalePastClaim);
        }
        for oracle in &mut self.oracles {
            oracle.note(request, &twins.before, &self.twin);
            if request.as_deploy().is_some() && leaves_no_trace(oracle.field, &before, &after) {
                oracle.lose_track();
            }
        }
        Ok(())
    }

    fn fields_that(&self, verdict: Yield, request: &Request) -> Vec<Field> {
        let Some(apply) = request.as_deploy().filter(|_| self.phase == Phase::Covered) else {
            return Vec::new();
        };
        let oracles = self.oracles.iter();
        let fitting = oracles.filter(|oracle| oracle.verdict(apply, &self.twin) == verdict);
        fitting.map(|oracle| oracle.field).collect()
    }

    /// The request that does to the twin what a yield of `kept` does to the covered object.
    fn sparing(&self, request: &Request, kept: &[Field]) -> Request {
        let mut request = request.clone();
        if let Request::Apply(apply) = &mut request {
            for &field in kept {
                apply.values.remove(&field);
                // The manager goes on owning its key of `stringData`.
                let live = field.read(&self.twin).filter(|_| field.is_string_data());
                apply.values.extend(live.map(|value| (field, value)));
            }
        }
        request
    }

    fn has_twins_answer(&self, reply: &Reply, twins: &Reply) -> Result<(), String> {
        ensure(reply.code == twins.code, || {
            let [ours, theirs] = [reply, twins].map(|it| format!("{} {}", it.code, it.message()));
            format!("the answers differ:\n    covered: {ours}\n    twin: {theirs}")
        })?;
        // A conflict that the API server finds by itself ends the request before any hand-back.
        let (conflicts, mut expected) = (compare::conflicts(reply), compare::conflicts(twins));
        let may_be_parked = |conflict: &String| {
            let mut yielded = self.kind.yielded.iter();
            self.phase != Phase::Uncovered && yielded.any(|field| conflict.ends_with(field.name()))
        };
        if !conflicts.is_empty() {
            expected.retain(|conflict| conflicts.contains(conflict) || !may_be_parked(conflict));
        }
        compare::same("conflicts", &conflicts, &expected)
    }

    fn has_twins_values(&self, live: &Value) -> Result<(), String> {
        let [ours, theirs] = [live, &self.twin].map(compare::values);
        compare::same("values", &ours, &theirs)
    }

    /// A scale cannot see a parked claim, so it neither drops nor takes it. Where it records no owner
    /// either, that claim stays, and the twin is given the same. Returns whether that changed the twin.
    fn follow_parked_claim(&mut self, users: &Users, before: &Value) -> bool {
        let heirs = entries::parked_owners(before, REPLICAS);
        let replicas = REPLICAS.read(&self.twin);
        let records_owner = replicas != Some(0) && !entries::owners(before, REPLICAS).is_empty();
        if heirs.is_empty() || records_owner {
            return false;
        }
        let owners = compare::owners(&self.twin);
        let entries = entries::with_owners(&self.twin, REPLICAS, &heirs);
        let patch = json!({"metadata": {"managedFields": entries}});
        self.twin = users.colleague.merge_patch(&self.twin, &patch).ok();
        let has_changed = compare::owners(&self.twin) != owners;
        if has_changed {
            self.tell(&format!(", past the claim of {}", heirs[0]["manager"]));
        }
        has_changed
    }

    fn tell(&mut self, more: &str) {
        self.story.last_mut().unwrap().push_str(more);
    }
}

/// Whether a request in an outage was refused for want of a review, as only some may be.
fn fails_closed(request: &Request, before: &Value, reply: &Reply) -> Result<bool, String> {
    if !entries::has_parked_field(before) {
        return Ok(false);
    }
    let has_applied = |manager: &str| {
        entries::all(before).any(|entry| entry["manager"] == manager && entries::is_apply(entry))
    };
    let may_fail = match request {
        // It neither sets nor drops anything, so nothing shows that it is an apply.
        Request::Apply(apply) if apply.values.is_empty() && !has_applied(apply.manager) => false,
        Request::Apply(_) => {
            // The API server finds a conflict before it asks for a review.
            ensure([409, 500].contains(&reply.code), || {
                "an apply to an object with a parked field did not fail closed".to_owned()
            })?;
            true
        }
        // Under an applier's name, an update can look like an apply.
        Request::Update(update) => has_applied(update.manager),
        Request::Scale(_) => false,
    };
    Ok(may_fail && reply.code == 500)
}

/// An apply of `stringData` leaves the key to its owner, and times are in whole seconds. So if both wrote
/// in this second already, and no review saw it, nothing tells the apply from a write of that owner.
fn leaves_no_trace(field: Field, before: &Value, after: &Value) -> bool {
    let time = |object| {
        let own = entries::all(object).find(|entry| entries::is_managers_apply(entry));
        own.map(|entry| &entry["time"])
    };
    let mut owners = entries::owners(before, field).into_iter();
    field.is_string_data()
        && field.read(before) != field.read(after)
        && !entries::has_parked_field(before)
        && time(before) == time(after)
        && owners.any(|entry| Some(&entry["time"]) == time(after))
}

fn needs_hand_back(request: &Request, before: &Value, kept: &[Field]) -> bool {
    let Request::Apply(apply) = request else {
        return false;
    };
    apply.values.iter().any(|(&field, &value)| {
        entries::is_parked(before, field)
            && field.read(before) != Some(value)
            && !kept.contains(&field)
    })
}
