//! Audit mode tells from a client's own retries whether its 409 is a lock.

use serde_json::{Value, json};
use support::write::*;
use support::*;

use super::run::{assert_contains, assert_fits_a_terminal, report, report_once, unwrapped};

const CONFLICTS: usize = 40;

/// A lock that no table knows.
struct Lock {
    object: Value,
    /// The client's change to the object that it has read, if it has any.
    decide: fn(&Value) -> Option<Value>,
    /// Another program's write between the client's read and its write. One in four is `critical`.
    meanwhile: fn(&Client, &Value, usize, bool),
    is_harmed: fn(&Value) -> bool,
}

impl Lock {
    /// Returns how many objects were harmed, and how many 409s the client got.
    fn work(&self, scene: &Scene) -> (usize, usize) {
        let (mut harmed, mut conflicts) = (0, 0);
        for round in 0..CONFLICTS {
            let mut read = scene.create(self.object.clone());
            (self.meanwhile)(&scene.other, &read, round, round % 4 == 3);
            while let Some(change) = (self.decide)(&read) {
                if put(&read, change).send_as(&scene.client).is_ok() {
                    break;
                }
                conflicts += 1;
                read = scene.live(&read);
            }
            harmed += usize::from((self.is_harmed)(&scene.live(&read)));
        }
        (harmed, conflicts)
    }

    fn is_found_and_kept_by(&self, guard: &[&str]) {
        let scene = Scene::registered(json!({}));
        assert_eq!(self.work(&scene), (10, 0), "the default does harm");
        scene.register(json!({"mode": "Audit"}));
        assert_eq!(self.work(&scene), (0, CONFLICTS));

        let summary = report_once(&scene, |summary| followed(summary) == CONFLICTS as u64);

        let verdict = &summary["resources"][0]["verdict"];
        assert_eq!(*verdict, json!({"kind": "Unsafe", "guard": guard}));
        let text = report(&scene, &[]).exits(1).stdout;
        println!("{text}");
        assert_fits_a_terminal(&text);
        assert_contains(text.lines().nth(1).unwrap(), &[": unsafe."]);
        assert_contains(&unwrapped(&text), &["in 10 of the 40 conflicts"]);

        // The verdict outlasts a switch to Enforce that comes too early.
        scene.register(json!({}));
        let proposed = report(&scene, &["--propose"]).exits(1).objects().remove(0);
        scene
            .cluster()
            .register(&edited(&proposed, spec(json!({"mode": "Enforce"}))));
        assert_eq!(self.work(&scene), (0, 10));
        report(&scene, &[]).exits(0);
    }
}

fn followed(summary: &Value) -> u64 {
    let sequels = summary["resources"][0]["afterRescue"].as_object();
    sequels
        .into_iter()
        .flatten()
        .filter_map(|(_, count)| count.as_u64())
        .sum()
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn an_operator_that_pauses_only_unfinished_widgets_is_unsafe() {
    let lock = Lock {
        object: widget(json!({"free": {"paused": false}})),
        decide: |read| {
            (read["status"]["phase"] != "Finished").then(|| spec(json!({"free": {"paused": true}})))
        },
        meanwhile: |other, read, round, finishes| {
            let status = json!({"size": round, "phase": finishes.then_some("Finished")});
            other
                .status()
                .merge_patch(read, &json!({"status": status}))
                .ok();
        },
        is_harmed: |live| {
            live["status"]["phase"] == "Finished" && live["spec"]["free"]["paused"] == true
        },
    };
    lock.is_found_and_kept_by(&["/status/phase"]);
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn a_janitor_that_spares_what_anyone_holds_is_unsafe() {
    let lock = Lock {
        object: config_map(json!({"cache": "full"})),
        decide: |read| {
            let is_free = read["metadata"]["annotations"].is_null();
            is_free.then(|| data(json!({"cache": null})))
        },
        // Each holder has a key of its own.
        meanwhile: |other, read, round, holds| {
            let change = match holds {
                true => annotations(json!({format!("example.com/hold-{round}"): "true"})),
                false => data(json!({"hits": round.to_string()})),
            };
            other.merge_patch(read, &change).ok();
        },
        is_harmed: |live| {
            !live["metadata"]["annotations"].is_null() && live["data"]["cache"].is_null()
        },
    };
    lock.is_found_and_kept_by(&["/metadata/annotations"]);
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn a_scaler_that_keeps_under_a_limit_is_unsafe() {
    let lock = Lock {
        object: widget(json!({"size": 1, "counters": {"limit": 10}})),
        decide: |read| Some(spec(json!({"size": read["spec"]["counters"]["limit"]}))),
        meanwhile: |other, read, round, lowers| {
            let limit = if lowers { 4 } else { 10 };
            let change = json!({"color": round.to_string(), "counters": {"limit": limit}});
            other.merge_patch(read, &spec(change)).ok();
        },
        is_harmed: |live| {
            live["spec"]["size"].as_u64() > live["spec"]["counters"]["limit"].as_u64()
        },
    };
    lock.is_found_and_kept_by(&["/spec/counters/limit"]);
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn a_script_that_never_tries_again_is_worth_enforcing() {
    let scene = Scene::registered(json!({"mode": "Audit"}));
    for _ in 0..20 {
        scene.harmless_write().send_as(&scene.client).conflict();
    }

    report_once(&scene, |summary| followed(summary) == 20);

    let text = report(&scene, &[]).exits(0).stdout;
    assert_contains(&text, &["configmaps: worth enforcing."]);
    for advice in ["Do not enforce", "quieter log"] {
        assert!(!unwrapped(&text).contains(advice), "{text}");
    }
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn the_repeats_of_a_backoff_are_one_conflict_and_give_no_verdict() {
    let scene = Scene::registered(json!({"mode": "Audit"}));
    let read = scene.stale(config_map(json!({"a": "0"})));
    let change = || data(json!({"a": "1"}));
    for _ in 0..25 {
        put(&read, change()).send_as(&scene.client).conflict();
    }
    put(&scene.live(&read), change())
        .send_as(&scene.client)
        .ok();

    let summary = report_once(&scene, |it| it["rescued"] == 25 && followed(it) > 0);

    assert_eq!(followed(&summary), 1);
    assert_contains(
        &unwrapped(&report(&scene, &[]).exits(0).stdout),
        &["too little evidence. A verdict takes at least 19 more conflicts."],
    );
}

#[test]
#[ignore = "slow: audits dozens of conflicts"]
fn a_retry_that_lets_the_object_go_is_the_same_change() {
    let scene = Scene::registered(json!({"mode": "Audit"}));
    for _ in 0..20 {
        let held = edited(&config_map(json!({})), finalizers(&["example.com/mine"]));
        let held = scene.create(held);
        scene.other.delete(&held).ok();
        let read = scene.live(&held);
        scene.meanwhile(&read, labels(json!({"a": "b"})));
        put(&read, finalizers(&[]))
            .send_as(&scene.client)
            .conflict();
        put(&scene.live(&read), finalizers(&[]))
            .send_as(&scene.client)
            .ok();
    }

    let summary = report_once(&scene, |summary| followed(summary) == 20);

    assert_eq!(
        summary["resources"][0]["verdict"]["kind"],
        "SavesOnlyLogLines"
    );
}
