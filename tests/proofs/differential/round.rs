//! One random story: some history, the client's read, other writes, and the client's stale write.
//! This sends the last of those, and judges the answer.

use serde_json::Value;

use super::compare::{self, Facts};
use super::dice::Dice;
use super::kinds::Kind;
use super::oracle::{Oracle, RARE_RULES, RULES_AGAINST_HARM};
use super::write::{Action, Edit, Subject, Verb, Write};
use crate::proofs::habit::reason;
use support::{Reply, Scene, version};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Merged,
    /// deconflict left the 409 in place, with this reason code.
    Conflicted(String),
    /// A JSON patch slipped in a way that no webhook can see, and passed.
    Untraceable,
    /// The write was fresh after all, or the API server refused it for reasons of its own.
    Moot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// What the other writer changed stays. A retry would overwrite it, so the twin cannot tell.
    NothingOverwritten,
    /// By default, a change that both sides made is not acknowledged twice.
    NoChangeCountedTwice,
    NoBlend,
    ConditionsStayWhole,
    NoStatusOfAnOldSpec,
    DeletionRespected,
    NothingSetBackIsOverwritten,
    OneAdoption,
    /// A write that was valid on the copy which the client read gets 200 or 409, and no other code.
    NoErrorAfterMerge,
    /// A rule against harm refuses only what the round gives it cause to.
    RefusalHasCause,
    RefusalChangesNothing,
    /// A client that reads again is not refused for ever.
    RetryGetsThrough,
    SameAnswer,
    SameContent,
    SameOwners,
}

pub struct Objection {
    pub rule: Rule,
    pub detail: String,
}

pub struct Round<'a> {
    pub scene: &'a Scene,
    pub kind: &'a Kind,
    pub dice: Dice<'a>,
    pub first: Value,
    pub subject: Subject,
    /// Every write that succeeded, with the object that it left. The twin goes through them too.
    pub history: Vec<(Write, Value)>,
    pub writes_before_read: usize,
    pub read: Value,
    /// False if a retry could put the items of a list in either of two orders.
    pub order_is_certain: bool,
    pub stale: Write,
    /// Whether `stale` would have succeeded with nobody in between.
    pub was_valid: bool,
    pub story: Vec<String>,
}

impl Round<'_> {
    pub fn judge(&mut self, accepts_same_value: bool) -> Result<Outcome, Objection> {
        let live = self.subject.stored.clone();
        if version(&live) == version(&self.read) {
            return Ok(Outcome::Moot);
        }
        let wanted = self.subject.wanted(&self.stale, &self.read);
        let reply = self
            .subject
            .write_from(&self.read, &self.scene.client, &self.stale);
        self.story.push(format!(
            "{} -> {} {:?} {}",
            self.stale,
            reply.code,
            reply.warnings,
            reply.message()
        ));
        if !reply.is_ok() && self.scene.live(&live) != live {
            return Err(objection(Rule::RefusalChangesNothing, reply.to_string()));
        }
        let oracle = Oracle {
            round: self,
            live: &live,
            wanted: &wanted,
        };
        if reply.code == 409 {
            return self.judge_conflict(&oracle, &reply);
        }
        if reply.is_ok() {
            if let Some(rule) = oracle.harm_in(&self.subject.stored) {
                return Err(objection(rule, "it had to keep its 409".to_owned()));
            }
            self.check_other_changes(&live, &wanted, accepts_same_value)?;
            if accepts_same_value && oracle.slips_without_a_trace() {
                return Ok(Outcome::Untraceable);
            }
        } else if self.fails_unregistered_too(&reply) {
            return Ok(Outcome::Moot);
        } else if self.was_valid {
            return Err(objection(
                Rule::NoErrorAfterMerge,
                reply.message().to_owned(),
            ));
        }

        // The client adds [x, y] and finds y there. Its retry may keep its own order, or append x.
        self.order_is_certain = !self.kind.slots().any(|slot| {
            let has = [&self.read, &live, &wanted].map(|copy| slot.observe(copy).is_some());
            slot.place.is_item() && has == [false, true, true]
        });
        let mut twin = self.twin_of(&live);
        let retried = twin.write(&self.scene.other, &self.stale);
        self.compare(&reply, &twin, &retried)?;
        if !reply.is_ok() {
            return Ok(Outcome::Moot);
        }
        // To an apply, another order of a list with no list type is another value.
        if compare::content(&self.subject.stored) != compare::content(&twin.stored) {
            return Ok(Outcome::Merged);
        }
        for write in self.later_applies() {
            self.story.push(format!("later, {write}"));
            let [merged, retried] = [&mut self.subject, &mut twin]
                .map(|subject| subject.write(&self.scene.other, &write));
            self.compare(&merged, &twin, &retried)?;
        }
        Ok(Outcome::Merged)
    }

    /// The API server has errors of its own, as for a JSON patch that names what is gone.
    fn fails_unregistered_too(&self, reply: &Reply) -> bool {
        let unregistered = self.scene.other.dry_run();
        self.subject
            .send(&self.read, &unregistered, &self.stale)
            .code
            == reply.code
    }

    fn judge_conflict(&self, oracle: &Oracle<'_>, reply: &Reply) -> Result<Outcome, Objection> {
        let Some(reason) = reason(reply) else {
            return Ok(Outcome::Moot);
        };
        // An apply to the main resource that sets no new value can look like such an edit.
        let is_mistakable = self.stale.verb.is_apply() && self.stale.subresource.is_empty();
        if reason == "OwnersEdited" && !is_mistakable {
            return Err(objection(
                Rule::RefusalHasCause,
                "no writer edits managedFields".to_owned(),
            ));
        }
        if RULES_AGAINST_HARM.contains(&reason) || RARE_RULES.contains(&reason) {
            let mut twin = self.twin_of(oracle.live);
            let retry = twin.write(&self.scene.other, &self.stale);
            if !oracle.allows(reason, &retry, &twin.stored) {
                return Err(objection(
                    Rule::RefusalHasCause,
                    format!("a retry gets {}", retry.code),
                ));
            }
        }
        Ok(Outcome::Conflicted(reason.to_owned()))
    }

    fn check_other_changes(
        &self,
        live: &Value,
        wanted: &Value,
        accepts_same_value: bool,
    ) -> Result<(), Objection> {
        for slot in self.kind.slots() {
            let [read, live, wanted, stored] =
                [&self.read, live, wanted, &self.subject.stored].map(|copy| slot.observe(copy));
            if live == read {
                continue;
            }
            let detail = format!(
                "{}: read {read:?}, live {live:?}, stored {stored:?}",
                slot.place
            );
            if stored != live {
                return Err(objection(Rule::NothingOverwritten, detail));
            }
            // What a manifest leaves out, it does not write.
            let is_written = wanted != read && (wanted.is_some() || !self.stale.verb.is_apply());
            let is_finalizer = slot.place.to_string().starts_with("metadata/finalizers");
            // Two writers may each start a struct, as they may a map: only its fields can collide.
            let starts_struct = slot.is_struct() && read.is_none();
            if is_written && !is_finalizer && !starts_struct && !accepts_same_value {
                return Err(objection(Rule::NoChangeCountedTwice, detail));
            }
        }
        Ok(())
    }

    /// A second object with the same history, which only an unregistered user writes to.
    fn twin_of(&self, live: &Value) -> Subject {
        let mut twin = Subject::new(self.scene.create(self.first.clone()));
        for (write, _) in &self.history {
            twin.write(&self.scene.other, write).ok();
        }
        for facts in [compare::content, compare::owners] {
            assert_eq!(facts(&twin.stored), facts(live), "{:#?}", self.story);
        }
        twin
    }

    /// A newcomer runs into the owners, and then both writers drop all that they applied.
    fn later_applies(&mut self) -> [Write; 3] {
        let subresource = self.stale.subresource;
        let everything = self.dice.everything(subresource);
        let removal = |edit: &Edit| Edit {
            slot: edit.slot.clone(),
            action: Action::Remove { omit_empty: true },
        };
        let nothing: Vec<_> = everything.iter().rev().map(removal).collect();
        [
            ("newcomer", everything),
            ("client", nothing.clone()),
            ("other", nothing),
        ]
        .map(|(manager, edits)| Write {
            manager,
            verb: Verb::Apply { force: false },
            subresource,
            edits,
        })
    }

    fn compare(&self, reply: &Reply, twin: &Subject, retried: &Reply) -> Result<(), Objection> {
        let objects = [&self.subject.stored, &twin.stored];
        let content = if self.order_is_certain {
            compare::content
        } else {
            compare::unordered_content
        };
        agree(Rule::SameAnswer, [reply, retried].map(compare::answer))?;
        agree(Rule::SameContent, objects.map(content))?;
        let [mut merged, retried] = objects.map(compare::owners);
        // On an object with no entries, a receipt brings forward what the next apply would record.
        merged.retain(|fact| !(retried.is_empty() && fact.starts_with("before-first-apply ")));
        agree(Rule::SameOwners, [merged, retried])
    }
}

fn agree(rule: Rule, [merged, retried]: [Facts; 2]) -> Result<(), Objection> {
    compare::difference(&merged, &retried).map_or(Ok(()), |detail| Err(objection(rule, detail)))
}

pub fn objection(rule: Rule, detail: String) -> Objection {
    Objection { rule, detail }
}
