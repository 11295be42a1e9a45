//! Plays all of a round that comes before the client's stale write.

use serde_json::{Value, json};

use super::dice::Dice;
use super::kinds::{Kind, Slot, one_of};
use super::plot::Plot;
use super::round::Round;
use super::write::{Action, Edit, Subject, Verb, Write};
use support::Scene;

/// The annotations of an object may hold 256 KiB together.
const LARGE_ANNOTATION: usize = 130 << 10;

impl<'a> Round<'a> {
    pub fn stage(scene: &'a Scene, kind: &'a Kind, seed: u64) -> Self {
        let plot = Plot::of(kind, seed);
        let mut dice = Dice::new(kind, plot, seed);
        let (first, verb, area) = (
            dice.first_object(),
            dice.clients_verb(),
            dice.clients_area(),
        );
        let subject = Subject::new(scene.create(first.clone()));
        let mut round = Self {
            scene,
            kind,
            stale: dice.write("client", verb, area, &subject),
            read: subject.stored.clone(),
            story: vec![format!("{plot:?}"), format!("creator: POST {first}")],
            history: Vec::new(),
            writes_before_read: 0,
            was_valid: false,
            order_is_certain: true,
            dice,
            first,
            subject,
        };
        round.play_until_read(plot, verb);
        round.read_and_decide(plot, verb);
        round.play_meanwhile(plot);
        round
    }

    fn play_until_read(&mut self, plot: Plot, verb: Verb) {
        if matches!(plot, Plot::OwnStatus | Plot::SetBack | Plot::Shift) {
            let write = self.dice.filling();
            self.play(write);
        }
        for _ in 0..self.dice.between(0, 2) {
            self.play_any_write(true);
        }
        if verb.is_apply() {
            self.play_in_clients_area("client", Verb::Apply { force: true });
        }
        // A deletion that the client has seen is no reason for a 409.
        if plot == Plot::Deletion && self.dice.between(0, 4) == 0 {
            self.play(by_other(Verb::Delete, []));
        }
    }

    fn read_and_decide(&mut self, plot: Plot, verb: Verb) {
        self.read = self.subject.stored.clone();
        self.writes_before_read = self.history.len();
        self.story.push("the client reads".to_owned());
        self.stale = self.dice.stale_write(verb, &self.subject);
        if plot == Plot::Overflow {
            self.stale.edits.push(large_annotation("ours"));
        }
        // A conflict over owners would hide whether the object is valid.
        let mut rehearsal = self.stale.clone();
        if let Verb::Apply { force } = &mut rehearsal.verb {
            *force = true;
        }
        let reply = self
            .subject
            .send(&self.read, &self.scene.other.dry_run(), &rehearsal);
        self.was_valid = reply.is_ok();
    }

    fn play_meanwhile(&mut self, plot: Plot) {
        let update = self.dice.update_verb();
        match plot {
            Plot::Plain => self.play_any_write(false),
            Plot::OwnStatus => {
                let edits = self.stale.edits.iter();
                let edited: Vec<_> = edits.map(|edit| edit.slot.part_of_status()).collect();
                let (manager, is_same_part) = match self.dice.between(0, 3) {
                    0 => ("client", false),
                    1 => ("other", true),
                    _ => ("other", false),
                };
                self.play_beside_stale(manager, update, |slot| {
                    edited.contains(&slot.part_of_status()) == is_same_part
                });
            }
            Plot::Shift => {
                // Adding an item in front moves the others, and so does removing the first.
                let read = self.read.clone();
                let is_first = |slot: &Slot, item| slot.parent().get(&read).unwrap()[0] == item;
                self.play_beside_stale("other", update, |slot| {
                    slot.place.is_item()
                        && slot
                            .place
                            .get(&read)
                            .is_none_or(|item| is_first(slot, item.clone()))
                });
            }
            Plot::Deletion => self.play(by_other(Verb::Delete, [])),
            Plot::SetBack => {
                for write in self.dice.round_trip(&self.stale, &self.read) {
                    self.play(write);
                }
            }
            Plot::Adoption => self.play_in_clients_area("other", update),
            Plot::Freeze => self.play(by_other(update, [set("immutable", json!(true))])),
            Plot::Overflow => self.play(by_other(update, [large_annotation("theirs")])),
        }
        if self.dice.between(0, 1) == 0 {
            self.play_any_write(false);
        }
    }

    /// A client whose cache lags is overtaken by its own writes too. Not by its own applies: a
    /// retry would prune what those added, and deconflict keeps it on purpose.
    fn play_any_write(&mut self, client_may_apply: bool) {
        let (verb, area) = (self.dice.verb(), self.dice.any_area());
        let is_own = self.dice.between(0, 4) == 0 && (client_may_apply || !verb.is_apply());
        let manager = if is_own { "client" } else { "other" };
        let write = self.dice.write(manager, verb, area, &self.subject);
        self.play(write);
    }

    fn play_in_clients_area(&mut self, manager: &'static str, verb: Verb) {
        let area = self.dice.clients_area();
        let write = self.dice.write(manager, verb, area, &self.subject);
        self.play(write);
    }

    /// One edit that the stale write does not collide with, if `is_wanted` leaves any.
    fn play_beside_stale(
        &mut self,
        manager: &'static str,
        verb: Verb,
        is_wanted: impl Fn(&Slot) -> bool,
    ) {
        match self.dice.edit_beside(&self.stale, &self.read, is_wanted) {
            Some(edit) => self.play(Write {
                manager,
                verb,
                subresource: self.stale.subresource,
                edits: vec![edit],
            }),
            None => self.play_in_clients_area(manager, verb),
        }
    }

    fn play(&mut self, write: Write) {
        if self.subject.write(&self.scene.other, &write).is_ok() {
            self.story.push(write.to_string());
            self.history.push((write, self.subject.stored.clone()));
        }
    }
}

fn by_other(verb: Verb, edits: impl Into<Vec<Edit>>) -> Write {
    Write {
        manager: "other",
        verb,
        subresource: "",
        edits: edits.into(),
    }
}

fn set(place: &str, value: Value) -> Edit {
    Edit {
        slot: one_of(place, [value.clone()]),
        action: Action::Set(value),
    }
}

fn large_annotation(key: &str) -> Edit {
    let place = format!("metadata/annotations/{key}");
    set(&place, "x".repeat(LARGE_ANNOTATION).into())
}
