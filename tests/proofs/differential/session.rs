//! One client with a habit writes several times, while others write in between. Each of its writes
//! has to leave what the same edits would leave after a new read, and overwrite nothing unseen.

use serde_json::Value;

use super::compare;
use super::dice::Dice;
use super::kinds::{Kind, Slot};
use super::oracle::controllers;
use super::plot::Plot;
use super::round::{Objection, Rule, objection};
use super::write::{Subject, Verb, Write};
use crate::proofs::habit::{Habit, reason};
use crate::proofs::replicas::Replicas;
use support::{Client, Reply, version};

const WRITES: usize = 5;
/// Each of the two replicas may refuse a client once that has read again.
const TRIES: usize = 3;

/// Who writes, and under which registration.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub replicas: &'a Replicas,
    pub user: &'a Client,
    pub kind: &'a Kind,
    pub accepts_same_value: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Stored,
    /// Through this subresource.
    Merged(&'static str),
    SentAgain,
    /// A 409, with this reason code.
    Refused(String),
    /// A loss that no webhook can see. See [`Session::is_untraceable`].
    Untraceable,
}

pub struct Session<'a> {
    setting: Setting<'a>,
    pub habit: Habit,
    dice: Dice<'a>,
    subject: Subject,
    /// Every version of the object, oldest first.
    versions: Vec<Value>,
    /// What the client takes the object to be.
    copy: Value,
    /// The slots that others had changed when one of the client's writes was merged.
    merged_over: Vec<&'a Slot>,
    replica: usize,
    pub events: Vec<Event>,
    pub story: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(setting: Setting<'a>, seed: u64) -> Self {
        let habit = Habit::ALL[seed as usize % Habit::ALL.len()];
        let about_status = (seed / 4).is_multiple_of(3) && Plot::OwnStatus.suits(setting.kind);
        let plot = [Plot::Plain, Plot::OwnStatus][usize::from(about_status)];
        let mut dice = Dice::new(setting.kind, plot, seed);
        let first = dice.first_object();
        let stored = setting.replicas.scene.create(first.clone());
        Self {
            setting,
            habit,
            dice,
            versions: vec![stored.clone()],
            copy: habit.copy_of(&stored),
            subject: Subject::new(stored),
            merged_over: Vec::new(),
            replica: 0,
            events: Vec::new(),
            story: vec![format!("{habit:?}"), format!("creator: POST {first}")],
        }
    }

    pub fn play(&mut self) -> Result<(), Objection> {
        for _ in 0..WRITES {
            let write = self.dice.update_from(&self.copy);
            match self.dice.between(0, 5) {
                0 | 1 => {}
                2 => self.others_change_and_set_back(&write),
                more => (3..=more.min(4)).for_each(|_| self.another_writes()),
            }
            self.get_through(&write)?;
        }
        Ok(())
    }

    /// After a 409 the client reads again, and repeats its edits.
    fn get_through(&mut self, write: &Write) -> Result<(), Objection> {
        for _ in 0..=TRIES {
            let (sent_from, live) = (self.copy.clone(), self.subject.stored.clone());
            let reply = self.send(write, &sent_from);
            if reply.is_ok() {
                return self.go_on(write, &live);
            }
            if reply.code == 409 && self.is_up_to_date(&live) && !self.edits_a_merged_value(write) {
                return Err(objection(Rule::RefusalHasCause, reply.to_string()));
            }
            self.read_again();
            // Random edits can be invalid.
            if reply.code != 409 {
                return Ok(());
            }
        }
        let detail = format!("{TRIES} tries after a new read were refused");
        Err(objection(Rule::RetryGetsThrough, detail))
    }

    /// Judges the acknowledged `write`, which met `live`, and follows the habit.
    fn go_on(&mut self, write: &Write, live: &Value) -> Result<(), Objection> {
        let (wanted, stored) = (self.subject.wanted(write, &self.copy), self.stored());
        let is_merged = version(&self.copy) != version(live);
        if let Err(objection) = self.check_values(&wanted, live) {
            if objection.rule != Rule::NothingOverwritten || !self.is_untraceable(write, live) {
                return Err(objection);
            }
            self.events.push(Event::Untraceable);
            self.read_again();
            return Ok(());
        }
        if is_merged {
            let slots = self.setting.kind.slots();
            let changed: Vec<_> = slots.filter(|slot| self.has_changed(slot, live)).collect();
            self.merged_over.extend(changed);
            self.events.push(Event::Merged(write.subresource));
        }
        self.events.push(Event::Stored);
        if self.habit == Habit::SendsTwice {
            return self.send_again(write);
        }
        self.copy = self.habit.copy_after(wanted, &stored);
        // Under `Accept`, a write that stores nothing passes, and can leave no receipt.
        if self.setting.accepts_same_value && is_merged && stored == *live {
            self.read_again();
        }
        Ok(())
    }

    fn check_values(&self, wanted: &Value, live: &Value) -> Result<(), Objection> {
        // A struct is no value. Its fields have slots of their own.
        for slot in self.setting.kind.slots().filter(|slot| !slot.is_struct()) {
            let [copy, wanted, before, stored] =
                values(slot, [&self.copy, wanted, live, &self.subject.stored]);
            // An edit that happens to give a merged value is no change to the version that it names.
            let [named] = values(slot, [&self.versions[self.index_of(&self.copy)]]);
            let rule = if copy != before || copy != named && wanted == named {
                (stored != before).then_some(Rule::NothingOverwritten)
            } else if stored != before && self.has_changed(slot, live) {
                Some(Rule::NothingSetBackIsOverwritten)
            } else {
                (stored != wanted).then_some(Rule::SameContent)
            };
            if let Some(rule) = rule {
                let detail = format!("copy {copy:?}, live {before:?}, stored {stored:?}");
                return Err(objection(rule, format!("{}: {detail}", slot.place)));
            }
        }
        Ok(())
    }

    /// A request that keeps a merged value looks like one from a client that has them all. A patch does
    /// so by carrying the live values. A PUT may by chance, but then gives itself away by any old value.
    fn is_untraceable(&self, write: &Write, live: &Value) -> bool {
        let (mut keeps_a_value, mut brings_one_back) = (false, false);
        for slot in &self.merged_over {
            let [copy, live, stored] = values(slot, [&self.copy, live, &self.subject.stored]);
            keeps_a_value |= copy != live && stored == live;
            brings_one_back |= copy != live && stored == copy;
        }
        self.habit.copies_the_version()
            && keeps_a_value
            && (write.verb == Verb::MergePatch || !brings_one_back)
    }

    fn send_again(&mut self, write: &Write) -> Result<(), Objection> {
        let read = self.copy.clone();
        match self.dice.between(0, 3) {
            0 => {}
            1 => self.another_writes(),
            _ => {
                let verb = self.dice.update_verb();
                self.play_other(write.undone(&read).by("other", verb));
            }
        }
        let before = compare::content(&self.subject.stored);
        self.send(write, &read);
        self.events.push(Event::SentAgain);
        if let Some(detail) = compare::difference(&compare::content(&self.stored()), &before) {
            return Err(objection(Rule::NoChangeCountedTwice, detail));
        }
        self.read_again();
        Ok(())
    }

    fn send(&mut self, write: &Write, copy: &Value) -> Reply {
        if self.dice.between(0, 2) == 0 {
            self.replica = 1 - self.replica;
            self.setting.replicas.hand_over_to(self.replica);
            self.story.push("the other replica takes over".to_owned());
        }
        let reply = self.subject.write_from(copy, self.setting.user, write);
        let (sent, code, warnings) = (version(copy), reply.code, &reply.warnings);
        let now = version(&self.subject.stored);
        self.story
            .push(format!("{write} at {sent} -> {code} {warnings:?} ({now})"));
        self.versions.push(self.stored());
        let refusal = reason(&reply).filter(|_| code == 409);
        self.events
            .extend(refusal.map(|reason| Event::Refused(reason.to_owned())));
        reply
    }

    fn read_again(&mut self) {
        self.copy = self.habit.copy_of(&self.subject.stored);
        self.story.push("the client reads".to_owned());
    }

    fn another_writes(&mut self) {
        let (verb, area) = (self.dice.verb(), self.dice.any_area());
        let write = self.dice.write("other", verb, area, &self.subject);
        self.play_other(write);
    }

    fn others_change_and_set_back(&mut self, write: &Write) {
        for write in self.dice.round_trip(write, &self.subject.stored) {
            self.play_other(write);
        }
    }

    fn play_other(&mut self, write: Write) {
        let other = &self.setting.replicas.scene.other;
        if self.subject.write(other, &write).is_ok() {
            self.story
                .push(format!("{write} ({})", version(&self.subject.stored)));
            self.versions.push(self.stored());
        }
    }

    fn stored(&self) -> Value {
        self.subject.stored.clone()
    }

    fn is_up_to_date(&self, live: &Value) -> bool {
        version(&self.copy) == version(live)
            && compare::content(&self.copy) == compare::content(live)
    }

    fn edits_a_merged_value(&self, write: &Write) -> bool {
        let wanted = self.subject.wanted(write, &self.copy);
        // Adoption is a known lock on all the owner references.
        let is_owner = |slot: &Slot| slot.parent().to_string() == "metadata/ownerReferences";
        let adopts = controllers(&wanted) != controllers(&self.copy);
        self.merged_over.iter().any(|slot| {
            let mut edits = write.edits.iter();
            edits.any(|edit| edit.slot.is_entangled_with(slot))
                || adopts && is_owner(slot)
                || slot.observe(&wanted) != slot.observe(&self.copy)
        })
    }

    /// Whether any version changed `slot`, from the one that the client names up to `live`.
    fn has_changed(&self, slot: &Slot, live: &Value) -> bool {
        let mut since = self.versions[self.index_of(&self.copy)..=self.index_of(live)].iter();
        since.any(|object| slot.observe(object) != slot.observe(live))
    }

    fn index_of(&self, object: &Value) -> usize {
        let is_it = |known: &Value| version(known) == version(object);
        self.versions.iter().position(is_it).unwrap()
    }
}

/// The API server stores a built-in kind's missing string as an empty one.
fn values<const N: usize>(slot: &Slot, objects: [&Value; N]) -> [Option<Value>; N] {
    objects.map(|object| slot.observe(object).filter(|value| value != ""))
}
