//! A covered object and its twin, through the phases of a round.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::dice::Dice;
use super::kinds::{Field, Kind};
use super::oracle::Oracle;
use super::stage::{Coverage, Stage, Users};
use super::tally::{Event, Tally};
use super::{compare, entries};
use support::write::labels;
use support::{eventually_some, manifest, named};

/// Shorter than the patience of `eventually`, so that a failure comes with its story.
const SWEEP_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Uncovered,
    Covered,
    Outage,
}

pub struct Pair<'a> {
    pub kind: &'a Kind,
    pub phase: Phase,
    /// Only names the object, since the sweep may change it at any time.
    pub covered: Value,
    /// As it is stored.
    pub twin: Value,
    pub oracles: Vec<Oracle>,
    pub dice: Dice<'a>,
    pub story: Vec<String>,
}

impl<'a> Pair<'a> {
    pub fn new(kind: &'a Kind, name: &str, coverage: &Coverage, phase: Phase, rng: Rng) -> Self {
        let place = |namespace| manifest(&named(namespace, name, kind.skeleton.clone()), json!({}));
        Self {
            kind,
            phase,
            covered: place(&coverage.namespace),
            twin: place(&coverage.twins_namespace),
            oracles: kind.yielded.iter().copied().map(Oracle::new).collect(),
            dice: Dice::new(kind, rng),
            story: Vec::new(),
        }
    }

    pub fn install(&mut self, users: &Users, tally: &mut Tally) -> Result<(), String> {
        self.step(&self.dice.installation(), users, tally)
    }

    /// Some requests follow each other at once, and so race with the sweep.
    pub fn take_turn(&mut self, users: &Users, tally: &mut Tally) -> Result<(), String> {
        loop {
            let request = self.dice.request(&self.twin);
            self.step(&request, users, tally)?;
            if !self.dice.one_in(3) {
                return Ok(());
            }
        }
    }

    pub fn enter(&mut self, phase: Phase, line: &str) {
        if (self.phase, phase) == (Phase::Uncovered, Phase::Covered) {
            for oracle in &mut self.oracles {
                oracle.note_coverage_began(&self.twin);
            }
        }
        self.phase = phase;
        self.story.push(format!("-- {line}"));
    }

    pub fn opt_out(&mut self, users: &Users, is_out: bool) -> Result<(), String> {
        let label = labels(json!({"deconflict.dev/enabled": is_out.then_some("false")}));
        let editor = users.colleague.manager("editor");
        self.twin = editor.merge_patch(&self.twin, &label).ok();
        let reply = editor.merge_patch(&self.covered, &label);
        ensure(reply.is_ok(), || format!("the label got {reply}"))
    }

    pub fn wait_until_parked(&self, users: &Users) -> Result<(), String> {
        let must = |oracle: &&Oracle| oracle.must_be_parked(&self.twin);
        let mut due = self.oracles.iter().filter(must);
        due.try_for_each(|oracle| self.wait_until_yieldable(users, oracle.field))
    }

    /// Looks for the mark only where there is no claim to get out of the way. So a server that just
    /// forgets the owner gets as far as its first wrong answer.
    pub fn wait_until_yieldable(&self, users: &Users, field: Field) -> Result<(), String> {
        let has_owner = |object| !entries::owners(object, field).is_empty();
        let needs_mark = !has_owner(&self.twin);
        self.wait_until(users, &format!("{} is parked", field.name()), |live| {
            entries::owners(live, field).is_empty()
                && (!needs_mark || entries::is_parked(live, field))
        })
    }

    pub fn wait_until_unmarked(&self, users: &Users) -> Result<(), String> {
        self.wait_until(users, "every mark is gone", |live| !entries::has_mark(live))
    }

    pub fn count_parked(&self, users: &Users, tally: &mut Tally) -> Result<(), String> {
        if entries::has_parked_field(&self.live(users)) {
            tally.add(Event::HandBackAtEnd, self.kind.name());
        }
        Ok(())
    }

    pub fn check_handed_back(&self, users: &Users) -> Result<(), String> {
        let (live, twin) = (&self.live(users), &self.twin);
        ensure(!entries::has_parked_field(live), || {
            "a field is still parked".to_owned()
        })?;
        compare::same("values", &compare::values(live), &compare::values(twin))?;
        compare::same("owners", &compare::owners(live), &compare::owners(twin))
    }

    pub fn live(&self, users: &Users) -> Value {
        users.colleague.get(&self.covered).ok()
    }

    /// Fails the test on an objection, with the whole story.
    pub fn expect(&self, outcome: Result<(), String>, stage: &Stage) {
        let Err(objection) = outcome else { return };
        let listed = |object| String::from_iter(entries::all(object).map(|e| format!("\n  {e}")));
        panic!(
            "{} {}:\n  {}\nbut {objection}\ncovered entries:{}\ntwin's entries:{}\nserver's log:\n{}",
            self.kind.name(),
            self.covered["metadata"]["name"],
            self.story.join("\n  "),
            listed(&stage.users.colleague.get(&self.covered).body),
            listed(&self.twin),
            stage.server.process.log_tail(),
        );
    }

    fn wait_until(
        &self,
        users: &Users,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<(), String> {
        let start = Instant::now();
        eventually_some(what, || match holds(&self.live(users)) {
            true => Some(Ok(())),
            false => (start.elapsed() > SWEEP_LIMIT)
                .then(|| Err(format!("it took over {SWEEP_LIMIT:?} until {what}"))),
        })
    }
}

pub fn ensure(holds: bool, objection: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(objection)
}
