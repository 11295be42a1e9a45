//! Random stale writes on the real API server. Whenever deconflict merges one, the object and its
//! owners equal those of a twin whose client got the 409, read again and repeated its edits.
//! Whenever a rule against harm applies, or is said to, an oracle that knows the whole story agrees.
//!
//! `habits` follows a client over several writes.

mod compare;
mod dice;
mod differences;
mod habits;
mod kinds;
mod operations;
mod oracle;
mod plot;
mod round;
mod seeds;
mod session;
mod stage;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::kinds::Kind;
use self::oracle::RULES_AGAINST_HARM;
use self::plot::Plot;
use self::round::{Outcome, Round, Rule};
use self::seeds::{ReplayOnPanic, Seeds, report};
use support::Scene;

const USUAL_ROUNDS: u64 = 100;
/// Only the finalizers of a ConfigMap can slip, so it takes longer to reach every rule. Its rounds
/// are also the cheapest.
const USUAL_CONFIG_MAP_ROUNDS: u64 = 150;

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<Outcome, u64>,
    merged_verbs: BTreeMap<&'static str, u64>,
    merged_subresources: BTreeMap<&'static str, u64>,
    /// Each with the story of its round.
    objections: Vec<(Rule, String)>,
}

impl Tally {
    #[track_caller]
    fn expect_no_objection(&self) {
        let reports = Vec::from_iter(self.objections.iter().map(|(_, report)| &**report));
        assert!(reports.is_empty(), "{}", reports.join("\n"));
    }
}

fn run(kind: &Kind, stale_writes: Value, seeds: impl Iterator<Item = u64>) -> Tally {
    let accepts_same_value = stale_writes["sameValue"] == "Accept";
    let scene = Scene::registered(json!({"staleWrites": stale_writes}));
    let mut tally = Tally::default();
    for seed in seeds {
        let _replay = ReplayOnPanic(seed);
        let mut round = Round::stage(&scene, kind, seed);
        match round.judge(accepts_same_value) {
            Ok(outcome) => {
                *tally.outcomes.entry(outcome.clone()).or_default() += 1;
                if outcome == Outcome::Merged {
                    *tally
                        .merged_verbs
                        .entry(round.stale.verb.name())
                        .or_default() += 1;
                    *tally
                        .merged_subresources
                        .entry(round.stale.subresource)
                        .or_default() += 1;
                }
            }
            Err(objection) => {
                let report = report(seed, &round.story, &objection);
                tally.objections.push((objection.rule, report));
            }
        }
    }
    tally
}

fn merges_equal_retries(kind: Kind, same_value: &str) {
    let usual_rounds = match kind.skeleton["kind"].as_str() {
        Some("ConfigMap") => USUAL_CONFIG_MAP_ROUNDS,
        _ => USUAL_ROUNDS,
    };
    let seeds = Seeds::or_first(usual_rounds);
    let tally = run(&kind, json!({"sameValue": same_value}), seeds.range());

    let summary = format!(
        "{} with sameValue {same_value}, seeds {:?}: {:?}; merged {:?} through {:?}",
        kind.skeleton["kind"],
        seeds.range(),
        tally.outcomes,
        tally.merged_verbs,
        tally.merged_subresources
    );
    println!("{summary}");
    tally.expect_no_objection();

    if !seeds.is_replay() {
        let count = |outcome| tally.outcomes.get(&outcome).copied().unwrap_or(0);
        assert!(
            count(Outcome::Merged) >= seeds.rounds / 8,
            "too few merged: {summary}"
        );
        let has_status = Plot::OwnStatus.suits(&kind);
        let rules = RULES_AGAINST_HARM.into_iter();
        for reason in rules
            .chain(["BothChanged"])
            .filter(|reason| has_status || !["Blended", "ConditionChanged"].contains(reason))
        {
            assert!(
                count(Outcome::Conflicted(reason.to_owned())) > 0,
                "no round got {reason}: {summary}"
            );
        }
        // By default a stale patch seldom merges, for it repeats the other writer's changes.
        let verbs = if same_value == "Accept" { 4 } else { 2 };
        assert!(
            tally.merged_verbs.len() >= verbs,
            "a verb never merged: {summary}"
        );
        let endpoints: BTreeSet<_> = kind.areas.iter().map(|area| area.subresource).collect();
        assert!(
            tally.merged_subresources.keys().eq(&endpoints),
            "an endpoint never merged: {summary}"
        );
    }
}

#[test]
fn a_short_run_on_widgets() {
    let kind = Kind::widget();
    let round_trips = (12..).filter(|seed| Plot::of(&kind, *seed) == Plot::SetBack);
    let seeds = (0..12).chain(round_trips.take(8));

    let tally = run(&kind, json!({"sameValue": "Accept"}), seeds);

    tally.expect_no_objection();
    for outcome in [Outcome::Merged, Outcome::Conflicted("ChangedHands".into())] {
        assert!(
            tally.outcomes.contains_key(&outcome),
            "{:?}",
            tally.outcomes
        );
    }
}

#[test]
#[ignore = "slow: a long random run"]
fn config_map_by_default() {
    merges_equal_retries(Kind::config_map(), "Conflict");
}

#[test]
#[ignore = "slow: a long random run"]
fn config_map_accepting_same_values() {
    merges_equal_retries(Kind::config_map(), "Accept");
}

#[test]
#[ignore = "slow: a long random run"]
fn deployment_by_default() {
    merges_equal_retries(Kind::deployment(), "Conflict");
}

#[test]
#[ignore = "slow: a long random run"]
fn deployment_accepting_same_values() {
    merges_equal_retries(Kind::deployment(), "Accept");
}

#[test]
#[ignore = "slow: a long random run"]
fn widget_by_default() {
    merges_equal_retries(Kind::widget(), "Conflict");
}

#[test]
#[ignore = "slow: a long random run"]
fn widget_accepting_same_values() {
    merges_equal_retries(Kind::widget(), "Accept");
}

#[test]
#[ignore = "slow: a long random run"]
fn the_checker_objects_to_overwrite() {
    let tally = run(
        &Kind::config_map(),
        json!({"strategy": "Overwrite"}),
        0..USUAL_ROUNDS,
    );

    let broken: BTreeSet<_> = tally.objections.iter().map(|(rule, _)| *rule).collect();
    for rule in [
        Rule::NothingOverwritten,
        Rule::NoChangeCountedTwice,
        Rule::NothingSetBackIsOverwritten,
        Rule::SameOwners,
    ] {
        assert!(broken.contains(&rule), "only {broken:?} were broken");
    }
}
