//! A field that was changed and set back has changed, though it has its old value again.

use super::*;
use crate::webhook::ownership::taking_over;

#[test]
fn a_change_that_another_manager_took_back_is_not_made_again() {
    for scene in merging() {
        let read = scene.create(config_map(json!({"gate": "closed"})));
        let open = data(json!({"gate": "open"}));
        put(&read, open.clone()).send_as(&scene.client).ok();
        scene.meanwhile(&read, data(json!({"gate": "closed"})));

        for form in EVERY_FORM {
            scene.conflicts(
                &form(&read, open.clone()),
                &["ChangedHands", "/data/gate (other)"],
            );
        }
        scene.conflicts(&put(&read, data(json!({"gate": null}))), &["ChangedHands"]);

        let stored = scene.merges(&put(&read, data(json!({"note": "mine"}))));
        assert_eq!(stored["data"], json!({"gate": "closed", "note": "mine"}));
    }
}

#[test]
fn a_count_in_a_status_that_another_manager_spent_is_not_handed_back() {
    for scene in merging() {
        let read = set_status(
            &scene.client,
            &scene.create(widget(json!({}))),
            json!({"size": 0}),
        );
        set_status(&scene.client, &read, json!({"size": 1}));
        set_status(&scene.other, &read, json!({"size": 0}));

        for form in EVERY_FORM {
            let write = form(&read, status(json!({"size": 1}))).to("status");
            scene.conflicts(&write, &["ChangedHands", "/status/size"]);
        }
    }
}

#[test]
fn a_scale_that_another_manager_took_back_is_not_made_again() {
    for scene in merging() {
        let parent = scene.create(deployment());
        let scale = scene.other.scale().get(&parent).ok();
        for replicas in [5, 1] {
            scene.meanwhile(&parent, spec(json!({"replicas": replicas})));
        }

        let write = Write::new(
            Verb::Put,
            &parent,
            edited(&scale, spec(json!({"replicas": 5}))),
        );

        scene.conflicts(&write.to("scale"), &["ChangedHands", "/spec/replicas"]);
    }
}

#[test]
fn a_takeover_is_no_write() {
    let scene = Scene::new();
    let read = scene.create(config_map(json!({"a": "1"})));
    let registration = scene.register(taking_over(&["creator"], "Transfer"));
    scene.cluster().wait_until_swept(&registration);

    let stored = scene.merges(&put(&read, data(json!({"a": "2"}))));

    assert_eq!(stored["data"]["a"], "2");
}

#[test]
fn a_put_that_is_sent_again_does_not_restore_what_was_revoked() {
    let grants = [
        (
            json!({"settings": {"b": "1"}}),
            json!({"settings": {"b": null}}),
        ),
        (json!({"color": "red"}), json!({"color": null})),
        (
            json!({"tags": ["a", "b", "c"]}),
            json!({"tags": ["a", "b"]}),
        ),
        (json!({"tags": ["b", "a"]}), json!({"tags": ["a", "b"]})),
        (json!({"parts": [{"name": "a"}]}), json!({"parts": null})),
        (
            json!({"settings": {"a": null}}),
            json!({"settings": {"a": "1"}}),
        ),
    ];
    for scene in merging() {
        for (grant, revocation) in grants.clone() {
            let read = scene.create(widget(json!({"settings": {"a": "1"}, "tags": ["a", "b"]})));
            let write = put(&read, spec(grant));
            write.send_as(&scene.client).ok();
            scene.meanwhile(&read, spec(revocation));

            scene.conflicts(&write, &["ChangedHands", "/spec/"]);
        }
    }
}

#[test]
fn a_round_trip_counts_whoever_made_it_and_by_whichever_verb() {
    let gate = |state: &str| data(json!({"gate": state}));
    let unversioned: Form = |read, change| Write::new(Verb::MergePatch, read, change);
    let forced: Form = |read, change| Write {
        force: true,
        ..fresh_apply(read, change)
    };
    for scene in merging() {
        for (manager, form) in [
            ("creator", unversioned),
            ("client", unversioned),
            ("applier", forced),
        ] {
            let read = scene.create(config_map(json!({"gate": "closed"})));
            for state in ["open", "closed"] {
                form(&read, gate(state))
                    .by(manager)
                    .send_as(&scene.other)
                    .ok();
            }

            scene.conflicts(&put(&read, gate("ajar")), &["ChangedHands", "/data/gate"]);
        }
    }
}

#[test]
fn a_neighbour_that_came_and_went_is_no_change() {
    for scene in merging() {
        let read = scene.create(config_map(json!({"a": "1"})));
        for theirs in [json!("1"), json!(null)] {
            let finalizer = theirs.as_str().map(|_| ["example.com/theirs"]);
            scene.meanwhile(
                &read,
                json!({"metadata": {"labels": {"theirs": theirs}, "finalizers": finalizer}}),
            );
        }

        let mine = edited(
            &labels(json!({"mine": "1"})),
            finalizers(&["example.com/mine"]),
        );

        assert_eq!(
            scene.merges(&put(&read, mine))["metadata"]["labels"],
            json!({"mine": "1"})
        );
    }
}

#[test]
fn a_guard_sees_a_round_trip() {
    for strategy in ["Merge", "Overwrite"] {
        let scene =
            Scene::sharing(json!({"staleWrites": {"strategy": strategy, "guard": ["/data/lock"]}}));
        let read = scene.create(config_map(json!({"a": "1"})));
        for lock in [json!("held"), json!(null)] {
            scene.meanwhile(&read, data(json!({"lock": lock})));
        }

        scene.conflicts(
            &put(&read, data(json!({"a": "2"}))),
            &["GuardChanged", "/data/lock"],
        );
    }
}

#[test]
fn a_known_lock_sees_a_round_trip() {
    for scene in every_setting() {
        let read = scene.create_cluster_scoped(volume());
        scene.meanwhile(&read, claimed_by("theirs"));
        scene.meanwhile(&read, spec(json!({"claimRef": null})));

        scene.conflicts(&put(&read, claimed_by("mine")), &["KnownLock"]);
    }
}
