//! Many writers on one object, through two webhook processes. The acknowledged writes have to make
//! sense one after another: none is lost, none counts twice, and no item is claimed twice.

mod contest;
mod model;
mod writer;

use serde_json::json;

use self::contest::{Contest, Event, widget_with_queue};
use self::model::{Anomaly, Operation, Verb, check};
use self::writer::{Request, Role, Workload, Writer};
use super::habit::Habit;
use super::replicas::Replicas;
use support::Scene;

const UPDATES: &[Verb] = &[Verb::Put, Verb::Put, Verb::Patch];

const fn from_a_cache(verbs: &'static [Verb]) -> Role {
    Role {
        verbs,
        habit: None,
        writes_status: false,
    }
}

const fn with_habit(habit: Habit, writes_status: bool) -> Role {
    Role {
        verbs: UPDATES,
        habit: Some(habit),
        writes_status,
    }
}

/// These stay safe when a review is cut off.
const CAREFUL: [Role; 6] = [
    from_a_cache(&[Verb::Put]),
    from_a_cache(&[Verb::Patch]),
    from_a_cache(&[Verb::Apply]),
    from_a_cache(&[Verb::Put, Verb::Patch, Verb::Apply]),
    with_habit(Habit::SendsTwice, false),
    with_habit(Habit::GoesOnFromTheAnswer, true),
];

const EVERY_HABIT: [Role; 8] = [
    from_a_cache(&[Verb::Put, Verb::Patch, Verb::Apply]),
    with_habit(Habit::CopiesTheVersion, false),
    with_habit(Habit::CopiesTheVersion, true),
    with_habit(Habit::CopiesTheVersionWithoutOwners, false),
    with_habit(Habit::CopiesTheVersionWithoutOwners, true),
    with_habit(Habit::SendsTwice, false),
    with_habit(Habit::SendsTwice, true),
    with_habit(Habit::GoesOnFromTheAnswer, false),
];

/// Each replica by itself, and then both, with the connections cut in the middle of reviews.
fn careful_writers_lose_nothing(same_value: &str, workload: Workload, merged: &[Verb]) {
    let replicas = Replicas::start(json!({"sameValue": same_value}));
    let scene = &replicas.scene;
    let goals: Vec<_> = merged.iter().copied().map(Event::Merged).collect();
    let contest = || Contest::new(scene, &scene.client, &CAREFUL, workload);
    for replica in [0, 1] {
        replicas.hand_over_to(replica);
        let before = replicas.merged_reviews(replica);
        contest().play_until(8, &goals, |contest, _| contest.wave(|_| {}));
        assert!(replicas.merged_reviews(replica) > before);
    }
    let alternate = |sent: usize| {
        if sent.is_multiple_of(10) {
            replicas.cut_over_to(sent / 10 % 2);
        }
    };
    contest().play_until(8, &goals, |contest, _| contest.wave(alternate));
}

/// The replicas take turns, so a client often gets its merge from one and its next answer from the other.
fn no_habit_loses_a_write(same_value: &str, workload: Workload, waves: usize) {
    let replicas = Replicas::start(json!({"sameValue": same_value}));
    let scene = &replicas.scene;
    let refused = |reason: &str, habit| Event::Refused(reason.to_owned(), Some(habit));
    let goals = [
        Event::Merged(Verb::Put),
        Event::MergedStatus,
        refused("MergeUnseen", Habit::CopiesTheVersion),
        refused("MergeUnseen", Habit::CopiesTheVersionWithoutOwners),
        refused("ChangedHands", Habit::SendsTwice),
    ];
    let mut contest = Contest::new(scene, &scene.client, &EVERY_HABIT, workload);
    contest.play_until(waves, &goals, |contest, wave| {
        replicas.hand_over_to(wave % 2);
        contest.wave(|_| {});
    });
}

#[test]
fn a_short_run_of_every_habit_loses_nothing() {
    no_habit_loses_a_write("Conflict", Workload::CountersAndClaims, 6);
}

#[test]
fn every_habit_is_safe_with_no_registration() {
    let scene = Scene::new();
    let mut goals = vec![Event::SentAgain];
    goals.extend(Habit::ALL.map(|habit| Event::Acknowledged(Some(habit))));

    let mut contest = Contest::new(
        &scene,
        &scene.client,
        &EVERY_HABIT,
        Workload::CountersAndClaims,
    );
    contest.play_until(10, &goals, |contest, _| contest.wave(|_| {}));

    assert!(!contest.check().contains_key(&Event::Merged(Verb::Put)));
}

#[test]
#[ignore = "slow: a long random run"]
fn by_default_no_habit_loses_a_count_or_a_claim() {
    no_habit_loses_a_write("Conflict", Workload::CountersAndClaims, 60);
}

#[test]
#[ignore = "slow: a long random run"]
fn accepting_same_values_no_habit_loses_a_key() {
    no_habit_loses_a_write("Accept", Workload::Notes, 60);
}

#[test]
#[ignore = "slow: a long random run"]
fn by_default_counters_claims_and_finalizers_are_exact() {
    let merged = [Verb::Put, Verb::Apply];
    careful_writers_lose_nothing("Conflict", Workload::CountersAndClaims, &merged);
}

/// `sameValue: Accept` is not for counters and claims, but it lets stale patches merge.
#[test]
#[ignore = "slow: a long random run"]
fn accepting_same_values_keeps_every_key_and_finalizer() {
    let merged = [Verb::Put, Verb::Patch, Verb::Apply];
    careful_writers_lose_nothing("Accept", Workload::Notes, &merged);
}

/// Two writers send a PUT each from one read, and both are acknowledged.
fn anomaly_of_a_race(scene: &Scene, operation: fn(&Writer) -> Operation) -> Option<Anomaly> {
    let read = scene.create(widget_with_queue());
    let history = [0, 1].map(|index| {
        let mut writer = Writer::new(index, from_a_cache(UPDATES), &scene.client);
        let request = Request {
            read: read.clone(),
            verb: Verb::Put,
            operation: operation(&writer),
        };
        writer.send(request).expect("both are accepted")
    });
    check(&read, &history, &scene.live(&read)).err()
}

#[test]
#[ignore = "slow: a long random run"]
fn the_checker_objects_to_counters_and_claims_that_accept_same_values() {
    let scene = Scene::registered(json!({"staleWrites": {"sameValue": "Accept"}}));

    let counted = anomaly_of_a_race(&scene, |_| Operation::Add {
        counter: "shared".to_owned(),
        amount: 1,
    });
    let claimed = anomaly_of_a_race(&scene, |writer| writer.claim("item-0"));

    assert!(
        matches!(counted, Some(Anomaly::LostWrite { .. })),
        "{counted:?}"
    );
    assert!(
        matches!(claimed, Some(Anomaly::ClaimedTwice(_))),
        "{claimed:?}"
    );
}
