//! The random choices of one round.

use fastrand::Rng;
use serde_json::Value;

use super::kinds::{Area, Content, Kind, Slot};
use super::write::{Action, Edit, Subject, Verb, Write};

pub struct Dice<'a> {
    rng: Rng,
    kind: &'a Kind,
    /// The client writes to the first; the other writer to any.
    areas: [&'a Area; 3],
}

impl<'a> Dice<'a> {
    pub fn new(kind: &'a Kind, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut area = || rng.choice(&kind.areas).unwrap();
        let areas = [area(), area(), &kind.areas[0]];
        Self { rng, kind, areas }
    }

    pub fn between(&mut self, least: usize, most: usize) -> usize {
        self.rng.u32(least as u32..=most as u32) as usize
    }

    pub fn verb(&mut self) -> Verb {
        match self.between(0, 7) {
            0..=2 => Verb::Put,
            3..=4 => Verb::MergePatch,
            roll => Verb::Apply { force: roll != 5 },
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
        for slot in self.slots_of("") {
            if self.rng.bool() {
                self.set(slot).make(&mut object);
            }
        }
        object
    }

    /// Sets every slot of the round that is written through `subresource`.
    pub fn everything(&mut self, subresource: &str) -> Vec<Edit> {
        let slots = self.slots_of(subresource);
        slots.into_iter().map(|slot| self.set(slot)).collect()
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
            let mut changed = draft.clone();
            edit.make(&mut changed);
            let overlaps = |edit: &Edit| edit.slot.place.overlaps(&slot.place);
            if slot.observe(&changed) != slot.observe(&draft) && !write.edits.iter().any(overlaps) {
                write.edits.push(edit);
            }
        }
        write
    }

    fn slots_of(&self, subresource: &str) -> Vec<&'a Slot> {
        let areas = self.areas.into_iter();
        let areas = areas.filter(|area| area.subresource == subresource);
        areas.flat_map(|area| &area.slots).collect()
    }

    fn edit(&mut self, slot: &Slot) -> Edit {
        if !slot.removable || self.rng.bool() {
            return self.set(slot);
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
