//! Runs of sessions, in which the habits take turns.

use std::collections::BTreeMap;

use serde_json::json;

use super::kinds::Kind;
use super::seeds::{ReplayOnPanic, Seeds, report};
use super::session::{Event, Session, Setting};
use crate::proofs::habit::Habit;
use crate::proofs::replicas::Replicas;

const SHORT: u64 = 16;
const LONG: u64 = 120;

type Tally = BTreeMap<(Habit, Event), usize>;

/// Plays `seeds`, and then further ones until it has reached each of `goals`. Entries carry their time in
/// seconds, so a session does not always get the same answers.
#[track_caller]
fn run(setting: Setting<'_>, seeds: Seeds, goals: &[(Habit, Event)]) -> Tally {
    let (mut tally, mut reports) = (Tally::new(), Vec::new());
    let missed = |tally: &Tally| {
        let mut goals = goals.iter().filter(|_| !seeds.is_replay());
        goals.find(|goal| !tally.contains_key(goal))
    };
    let planned = seeds.range();
    for seed in planned.start..planned.end + LONG {
        if seed >= planned.end && (missed(&tally).is_none() || !reports.is_empty()) {
            break;
        }
        let _replay = ReplayOnPanic(seed);
        let mut session = Session::new(setting, seed);
        if let Err(objection) = session.play() {
            reports.push(report(seed, &session.story, &objection));
        }
        for event in session.events {
            *tally.entry((session.habit, event)).or_default() += 1;
        }
    }
    println!("{}: {tally:?}", setting.kind.skeleton["kind"]);
    assert!(reports.is_empty(), "{}", reports.join("\n"));
    assert_eq!(missed(&tally), None, "no session reached this");
    tally
}

fn goals(kind: &Kind) -> Vec<(Habit, Event)> {
    let refused = |reason: &str| Event::Refused(reason.to_owned());
    let mut goals = vec![
        (Habit::CopiesTheVersion, refused("MergeUnseen")),
        (Habit::CopiesTheVersionWithoutOwners, refused("MergeUnseen")),
        (Habit::SendsTwice, refused("ChangedHands")),
        (Habit::GoesOnFromTheAnswer, Event::Merged("")),
    ];
    if kind.areas.iter().any(|area| area.subresource == "status") {
        goals.push((
            Habit::CopiesTheVersionWithoutOwners,
            Event::Merged("status"),
        ));
    }
    goals
}

fn no_habit_loses_a_write(kind: Kind, same_value: &str, sessions: u64) {
    let replicas = Replicas::start(json!({"sameValue": same_value}));
    let seeds = Seeds::or_first(sessions);
    let registered = Setting {
        replicas: &replicas,
        user: &replicas.scene.client,
        kind: &kind,
        accepts_same_value: same_value == "Accept",
    };
    let unregistered = Setting {
        user: &replicas.scene.other,
        accepts_same_value: false,
        ..registered
    };

    let without = run(unregistered, seeds.first_quarter(), &[]);
    run(registered, seeds, &goals(&kind));

    let is_plain = |(_, event): &(_, Event)| matches!(event, Event::Stored | Event::SentAgain);
    assert!(without.keys().all(is_plain), "{without:?}");
}

#[test]
fn a_short_run_on_widgets() {
    no_habit_loses_a_write(Kind::widget(), "Conflict", SHORT);
}

#[test]
#[ignore = "slow: a long random run"]
fn config_map_by_default() {
    no_habit_loses_a_write(Kind::config_map(), "Conflict", LONG);
}

#[test]
#[ignore = "slow: a long random run"]
fn config_map_accepting_same_values() {
    no_habit_loses_a_write(Kind::config_map(), "Accept", LONG);
}

#[test]
#[ignore = "slow: a long random run"]
fn deployment_by_default() {
    no_habit_loses_a_write(Kind::deployment(), "Conflict", LONG);
}

#[test]
#[ignore = "slow: a long random run"]
fn deployment_accepting_same_values() {
    no_habit_loses_a_write(Kind::deployment(), "Accept", LONG);
}

#[test]
#[ignore = "slow: a long random run"]
fn widget_by_default() {
    no_habit_loses_a_write(Kind::widget(), "Conflict", LONG);
}

#[test]
#[ignore = "slow: a long random run"]
fn widget_accepting_same_values() {
    no_habit_loses_a_write(Kind::widget(), "Accept", LONG);
}
