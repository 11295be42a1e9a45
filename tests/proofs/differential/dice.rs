//! The random choices of one round.

use fastrand::Rng;
use serde_json::{Value, json};

use super::kinds::{Area, Content, Kind, Slot};
use super::plot::Plot;
use super::write::{Action, Edit, Subject, Verb, Write};

pub struct Dice<'a> {
    rng: Rng,
    kind: &'a Kind,
    plot: Plot,
    /// The client writes to the first; the other writer to any.
    areas: [&'a Area; 3],
}

impl<'a> Dice<'a> {
    pub fn new(kind: &'a Kind, plot: Plot, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let fitting: Vec<_> = kind
            .areas
            .iter()
            .filter(|area| plot.takes_place_in(area))
            .collect();
        let areas = [
            rng.choice(fitting).unwrap(),
            rng.choice(&kind.areas).unwrap(),
            &kind.areas[0],
        ];
        Self {
            rng,
            kind,
            plot,
            areas,
        }
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.rng.u32(least as u32..=most as u32) as usize
    }

    pub fn verb(&mut self) -> Verb {
        match self.between(0, 8) {
            0..=5 => self.update_verb(),
            roll => Verb::Apply { force: roll != 6 },
        }
    }

    pub fn update_verb(&mut self) -> Verb {
        [Verb::Put, Verb::Put, Verb::MergePatch, Verb::JsonPatch][self.between(0, 3)]
    }

    /// Mostly the verb that the plot is a danger to.
    pub fn clients_verb(&mut self) -> Verb {
        match (self.plot, self.between(0, 3)) {
            (Plot::OwnStatus, 1..) => Verb::Put,
            (Plot::Shift, 1..) => Verb::JsonPatch,
            _ => self.verb(),
        }
    }

    pub fn clients_area(&self) -> &'a Area {
        self.areas[0]
    }

    pub fn any_area(&mut self) -> &'a Area {
        self.areas[self.between(0, 2)]
    }

    pub fn first_object(&mut self) -> Value {
        let mut object = self.kind.skeleton.clone();
        if self.plot == Plot::Deletion {
            // No writer removes this one, so the object outlasts its deletion.
            object["metadata"]["finalizers"] = json!(["example.com/keep"]);
        }
        for slot in self.slots_of("") {
            if self.rng.bool() && !is_second_controller(slot) {
                self.set(slot).make(&mut object);
            }
        }
        object
    }

    /// Sets most of the client's area, so that there is something to change.
    pub fn filling(&mut self) -> Write {
        let area = self.clients_area();
        let mut edits = Vec::new();
        for slot in &area.slots {
            if self.between(0, 3) > 0 && !is_second_controller(slot) {
                edits.push(self.set(slot));
            }
        }
        Write {
            manager: ["creator", "client"][self.between(0, 1)],
            verb: Verb::Put,
            subresource: area.subresource,
            edits,
        }
    }

    /// Sets every slot of the round that is written through `subresource`.
    pub fn everything(&mut self, subresource: &str) -> Vec<Edit> {
        let slots = self.slots_of(subresource);
        let valid = slots.into_iter().filter(|slot| !is_second_controller(slot));
        valid.map(|slot| self.set(slot)).collect()
    }

    /// Up to three edits, none inside another, and each a change to what the writer has.
    pub fn write(
        &mut self,
        manager: &'static str,
        verb: Verb,
        area: &'a Area,
        subject: &Subject,
    ) -> Write {
        let mut write = Write {
            manager,
            verb,
            subresource: area.subresource,
            edits: Vec::new(),
        };
        let draft = subject.draft(&write, &subject.stored);
        let count = self.between(1, 2) + usize::from(self.between(0, 3) == 0);
        let nearby = self.slots_of(area.subresource);
        for _ in 0..20 {
            let slot = match write.edits.len() {
                0 => &area.slots[self.between(0, area.slots.len() - 1)],
                made if made < count => nearby[self.between(0, nearby.len() - 1)],
                _ => break,
            };
            let edit = self.edit(slot);
            let overlaps = |edit: &Edit| edit.slot.place.overlaps(&slot.place);
            if edit.changes(&draft) && !write.edits.iter().any(overlaps) {
                write.edits.push(edit);
            }
        }
        write
    }

    /// A write whose retry has only one meaning, whatever happened meanwhile.
    pub fn stale_write(&mut self, verb: Verb, subject: &Subject) -> Write {
        let mut write = self.write("client", verb, self.clients_area(), subject);
        // An item is added at the end of its list, so that takes no index.
        let only_adds = |write: &Write| {
            write
                .edits
                .first()
                .is_none_or(|edit| edit.slot.observe(&subject.stored).is_none())
        };
        for _ in 0..3 {
            if self.plot == Plot::Shift && only_adds(&write) {
                write = self.write("client", verb, self.clients_area(), subject);
            }
        }
        let mut draft = subject.draft(&write, &subject.stored);
        for edit in &mut write.edits {
            match &mut edit.action {
                // A request shows which items a new one precedes, but not that it has to be first.
                Action::Prepend(fields) => edit.action = Action::Set(fields.take()),
                // Nor does it show that its client would drop a parent, unless it does drop it.
                Action::Remove { omit_empty } if !verb.is_apply() => {
                    edit.slot.place.remove(&mut draft);
                    let mut pruned = draft.clone();
                    edit.slot.place.omit_empty_parent(&mut pruned);
                    *omit_empty &= pruned != draft;
                    if *omit_empty {
                        draft = pruned;
                    }
                }
                _ => {}
            }
            edit.make(&mut draft);
        }
        write
    }

    /// The client's next PUT or merge patch, to the main resource or the status.
    pub fn update_from(&mut self, copy: &Value) -> Write {
        let verb = [Verb::Put, Verb::Put, Verb::MergePatch][self.between(0, 2)];
        let area = match self.any_area() {
            area if area.subresource == "scale" => self.areas[2],
            area => area,
        };
        let mut write = self.write("client", verb, area, &Subject::new(copy.clone()));
        // A status that names its generation is merged over a newer spec.
        let observed = "status/observedGeneration";
        let mut slots = area.slots.iter();
        if let Some(slot) = slots.find(|slot| slot.place.to_string() == observed) {
            write.edits.push(Edit {
                slot: slot.clone(),
                action: Action::Set(copy["metadata"]["generation"].clone()),
            });
        }
        write
    }

    /// Two writes, by any managers and verbs. One makes the first edit of `write`, and one undoes it.
    pub fn round_trip(&mut self, write: &Write, object: &Value) -> [Write; 2] {
        let mut there = write.clone();
        there.edits.truncate(1);
        let back = there.undone(object);
        [there, back].map(|write| match self.between(0, 5) {
            0 | 1 => write.by("applier", Verb::Apply { force: true }),
            roll => write.by(
                ["client", "creator", "other", "third"][roll - 2],
                self.update_verb(),
            ),
        })
    }

    /// An edit that changes `object` in a slot of the client's area which `is_wanted`, and which
    /// `stale` leaves alone.
    pub fn edit_beside(
        &mut self,
        stale: &Write,
        object: &Value,
        is_wanted: impl Fn(&Slot) -> bool,
    ) -> Option<Edit> {
        let is_apart = |slot: &&Slot| {
            !stale
                .edits
                .iter()
                .any(|edit| edit.slot.place.overlaps(&slot.place))
        };
        let slots = self.clients_area().slots.iter().filter(is_apart);
        let slots: Vec<_> = slots.filter(|slot| is_wanted(slot)).collect();
        (0..20).find_map(|_| {
            let slot = self.rng.choice(&slots)?;
            Some(self.edit(slot)).filter(|edit| edit.changes(object))
        })
    }

    fn slots_of(&self, subresource: &str) -> Vec<&'a Slot> {
        let areas = self.areas.into_iter();
        let areas = areas.filter(|area| area.subresource == subresource);
        areas.flat_map(|area| &area.slots).collect()
    }

    fn edit(&mut self, slot: &Slot) -> Edit {
        if !slot.removable || self.rng.bool() {
            let mut edit = self.set(slot);
            let goes_first = self.plot == Plot::Shift || self.between(0, 3) == 0;
            if let Action::Set(fields) = &mut edit.action
                && slot.place.is_item()
                && goes_first
            {
                edit.action = Action::Prepend(fields.take());
            }
            return edit;
        }
        let omit_empty = self.rng.bool();
        Edit {
            slot: slot.clone(),
            action: Action::Remove { omit_empty },
        }
    }

    fn set(&mut self, slot: &Slot) -> Edit {
        let value = match &slot.content {
            Content::OneOf(values) => &values[self.between(0, values.len() - 1)],
            Content::Presence(fields) => fields,
        };
        Edit {
            slot: slot.clone(),
            action: Action::Set(value.clone()),
        }
    }
}

/// An object may have only one controller.
fn is_second_controller(slot: &Slot) -> bool {
    slot.place.to_string() == "metadata/ownerReferences/uid=b"
}
