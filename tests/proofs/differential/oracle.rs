//! When a rule against harm has to keep the 409, and when it may.
//!
//! The engine infers who wrote what from `managedFields`. This never reads them: it knows each
//! write of the round, and what a retry gets on the twin.

use serde_json::{Value, json};

use super::compare;
use super::kinds::Slot;
use super::operations;
use super::round::{Round, Rule};
use super::write::{Verb, Write};
use support::{Reply, condition, edited};

/// The reason codes that [`Oracle::allows`] judges.
pub const RULES_AGAINST_HARM: [&str; 7] = [
    "Blended",
    "ChangedHands",
    "ConditionChanged",
    "DeletionBegan",
    "IndexSlipped",
    "KnownLock",
    "WouldFail",
];

/// It judges these too, but a run need not reach them. Most rounds keep to one half of their object,
/// and none has an earlier merge.
pub const RARE_RULES: [&str; 5] = [
    "FinalizersChanged",
    "MergeUnseen",
    "NoReceipt",
    "SpecChanged",
    "StatusChanged",
];

pub struct Oracle<'a> {
    pub round: &'a Round<'a>,
    /// The object just before the stale write.
    pub live: &'a Value,
    /// The object, or for an apply the manifest, as the client wants it.
    pub wanted: &'a Value,
}

impl Oracle<'_> {
    /// The rule that required a 409 for the write which left `stored`. A slipped index needs none
    /// of its own, since it makes the object differ from the twin.
    pub fn harm_in(&self, stored: &Value) -> Option<Rule> {
        let rules = [
            (Rule::NoBlend, self.is_blend(stored)),
            (Rule::ConditionsStayWhole, self.divides_a_condition(stored)),
            (Rule::NoStatusOfAnOldSpec, self.hides_an_old_spec(stored)),
            (Rule::DeletionRespected, self.outlives_deletion(stored)),
            (
                Rule::NothingSetBackIsOverwritten,
                self.overwrites_what_was_set_back(stored),
            ),
            (
                Rule::OneAdoption,
                self.has_new_controller() && self.changes_controller(stored),
            ),
        ];
        rules
            .into_iter()
            .find(|(_, is_broken)| *is_broken)
            .map(|(rule, _)| rule)
    }

    /// Whether the round gives cause for a 409 with this reason. The client's retry got the answer
    /// `retry`, and left `retried`.
    pub fn allows(&self, reason: &str, retry: &Reply, retried: &Value) -> bool {
        let (read, verb) = (&self.round.read, self.round.stale.verb);
        // A patch starts from the live object, so only a PUT can show an old generation.
        let shows_base = verb == Verb::Put
            && read["metadata"]["generation"] != self.live["metadata"]["generation"];
        let may_have_slipped = !shows_base && has_moved_items(read, self.live);
        // What such a patch does is not what its retry does, and any rule may object to it first.
        if verb == Verb::JsonPatch && self.has_slipped() {
            return true;
        }
        match reason {
            "Blended" => self.may_be_blend(),
            "ConditionChanged" => self.contested_conditions().next().is_some(),
            "StatusChanged" => self.client_writes_status() && self.has_changed("/status"),
            "SpecChanged" => self.client_writes_status() && self.has_changed("/spec"),
            "FinalizersChanged" => {
                self.round.stale.subresource == "status" && self.has_changed("/metadata/finalizers")
            }
            "ChangedHands" => self.edits_what_was_set_back(retried),
            "DeletionBegan" => {
                self.missed_deletion() && (!retry.is_ok() || self.outlives_deletion(retried))
            }
            "IndexSlipped" => may_have_slipped,
            // A patch or an apply carries the new controller along, as if it had written it.
            "KnownLock" => {
                self.has_new_controller() && (verb != Verb::Put || self.changes_controller(retried))
            }
            "MergeUnseen" => false,
            // Nothing is stored that could hold a receipt.
            "NoReceipt" => compare::content(retried) == compare::content(self.live),
            "WouldFail" => retry.code == 422,
            _ => unreachable!("{reason} is no rule against harm"),
        }
    }

    /// Whether an operation of the client's JSON patch lands on another item, and writes what that
    /// item holds already. The request then shows nothing of it.
    pub fn slips_without_a_trace(&self) -> bool {
        let stale = &self.round.stale;
        let mut object = self.live.clone();
        let mut steps = stale.edits.iter().zip(stale.operations(&self.round.read));
        stale.verb == Verb::JsonPatch
            && steps.any(|(edit, operations)| {
                let (before, mut meant) = (object.clone(), object.clone());
                edit.make(&mut meant);
                object = operations::applied(&operations, &before).unwrap_or(meant.clone());
                object == before && meant != before
            })
    }

    fn patched(&self) -> Option<Value> {
        let operations = self.round.stale.operations(&self.round.read);
        operations::applied(&operations.concat(), self.live)
    }

    fn has_slipped(&self) -> bool {
        let meant = self.round.subject.wanted(&self.round.stale, self.live);
        has_moved_items(&self.round.read, self.live) && self.patched() != Some(meant)
    }

    /// Only a PUT states a whole status. A patch or an apply says nothing of the other fields.
    fn is_blend(&self, stored: &Value) -> bool {
        let is_own = |slot: &Slot| {
            self.last_change(slot)
                .is_some_and(|write| write.manager == "client")
        };
        self.round.stale.verb == Verb::Put
            && self
                .rival_fields()
                .any(|slot| is_own(slot) && slot.observe(stored) != slot.observe(self.wanted))
    }

    /// A change is provably another manager's only if the client has not written the status since its
    /// read, and nothing was removed from it.
    fn may_be_blend(&self) -> bool {
        let round = self.round;
        let mut before = &round.read;
        let mut meanwhile = round.history[round.writes_before_read..].iter();
        let is_unproven = meanwhile.any(|(write, after)| {
            let earlier = std::mem::replace(&mut before, after);
            let is_removed =
                |slot: &Slot| slot.observe(earlier).is_some() && slot.observe(after).is_none();
            write.subresource == "status"
                && (write.manager == "client" || round.kind.slots().any(is_removed))
        });
        is_unproven && self.rival_fields().next().is_some()
    }

    /// For a write to the status: its fields that changed meanwhile.
    fn rival_fields(&self) -> impl Iterator<Item = &Slot> {
        self.round.kind.slots().filter(|slot| {
            self.round.stale.subresource == "status"
                && slot.part_of_status().is_some()
                && slot.observe(self.live) != slot.observe(&self.round.read)
        })
    }

    /// The types of those that changed meanwhile, and that the client writes too.
    fn contested_conditions(&self) -> impl Iterator<Item = &str> {
        let (read, stale) = (&self.round.read, &self.round.stale);
        let kinds = items(&self.live["status"]["conditions"])
            .iter()
            .filter_map(|item| item["type"].as_str());
        kinds.filter(move |kind| {
            let [live, wanted, read] =
                [self.live, self.wanted, read].map(|copy| condition(copy, kind));
            stale.subresource == "status"
                && live != read
                && (wanted != read || stale.verb.is_apply())
        })
    }

    fn divides_a_condition(&self, stored: &Value) -> bool {
        self.contested_conditions()
            .any(|kind| condition(stored, kind) != condition(self.live, kind))
    }

    fn hides_an_old_spec(&self, stored: &Value) -> bool {
        self.has_changed("/spec")
            && stored["status"] != self.live["status"]
            && stored["status"]["observedGeneration"] != self.round.read["metadata"]["generation"]
    }

    fn client_writes_status(&self) -> bool {
        let earlier = self.round.history.iter().map(|(write, _)| write);
        let mut writes = earlier.chain([&self.round.stale]);
        writes.any(|write| write.manager == "client" && write.subresource == "status")
    }

    fn has_changed(&self, pointer: &str) -> bool {
        self.live.pointer(pointer) != self.round.read.pointer(pointer)
    }

    fn missed_deletion(&self) -> bool {
        let is_deleted = |object: &Value| object["metadata"].get("deletionTimestamp").is_some();
        is_deleted(self.live) && !is_deleted(&self.round.read)
    }

    fn outlives_deletion(&self, result: &Value) -> bool {
        let rest =
            |object| compare::content(&edited(object, json!({"metadata": {"finalizers": null}})));
        let held = items(&self.live["metadata"]["finalizers"]);
        let adds = items(&result["metadata"]["finalizers"])
            .iter()
            .any(|name| !held.contains(name));
        self.missed_deletion() && (adds || rest(result) != rest(self.live))
    }

    /// A struct is no value. Its fields have slots of their own.
    fn overwrites_what_was_set_back(&self, stored: &Value) -> bool {
        self.set_back()
            .any(|slot| !slot.is_struct() && slot.observe(stored) != slot.observe(self.live))
    }

    fn edits_what_was_set_back(&self, retried: &Value) -> bool {
        self.set_back().any(|slot| {
            let mut edits = self.round.stale.edits.iter();
            edits.any(|edit| edit.slot.is_entangled_with(slot))
                || slot.observe(retried) != slot.observe(self.live)
        })
    }

    /// The slots that changed meanwhile, and are now as the client read them.
    fn set_back(&self) -> impl Iterator<Item = &Slot> {
        self.round.kind.slots().filter(|slot| {
            slot.observe(self.live) == slot.observe(&self.round.read)
                && self.last_change(slot).is_some()
        })
    }

    fn has_new_controller(&self) -> bool {
        let read = controllers(&self.round.read);
        self.meanwhile().any(|object| controllers(object) != read)
    }

    /// A manifest is not the whole object, so for an apply only its result tells.
    fn changes_controller(&self, result: &Value) -> bool {
        if self.round.stale.verb.is_apply() {
            controllers(result) != controllers(self.live)
        } else {
            controllers(self.wanted) != controllers(&self.round.read)
        }
    }

    /// Each version since the client's read.
    fn meanwhile(&self) -> impl Iterator<Item = &Value> {
        let writes = &self.round.history[self.round.writes_before_read..];
        writes.iter().map(|(_, stored)| stored)
    }

    fn last_change(&self, slot: &Slot) -> Option<&Write> {
        let (mut value, mut last) = (slot.observe(&self.round.read), None);
        for (write, stored) in &self.round.history[self.round.writes_before_read..] {
            if slot.observe(stored) != value {
                (value, last) = (slot.observe(stored), Some(write));
            }
        }
        last
    }
}

pub fn controllers(object: &Value) -> Vec<&Value> {
    let owners = items(&object["metadata"]["ownerReferences"]).iter();
    owners
        .filter(|owner| owner["controller"] == true)
        .map(|owner| &owner["uid"])
        .collect()
}

/// Whether some index names one item in `read`, and another or none in `live`.
fn has_moved_items(read: &Value, live: &Value) -> bool {
    fn key(item: &Value) -> Vec<&Value> {
        let names: &[_] = match item.get("protocol") {
            Some(_) => &["port", "containerPort", "protocol"],
            None => &["name", "type"],
        };
        match item {
            Value::Object(_) => names.iter().map(|name| &item[name]).collect(),
            member => vec![member],
        }
    }
    match (read, live) {
        (Value::Object(fields), _) => fields
            .iter()
            .any(|(name, value)| name != "managedFields" && has_moved_items(value, &live[name])),
        (Value::Array(old), _) => {
            let mut pairs = old.iter().zip(items(live));
            old.len() > items(live).len()
                || pairs.any(|(a, b)| key(a) != key(b) || has_moved_items(a, b))
        }
        _ => false,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
