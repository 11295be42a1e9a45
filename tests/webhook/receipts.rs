//! A merge spares its client a 409. A client that goes on from its old copy is still owed one.

use crate::webhook::prelude::*;

const UNSEEN: &[&str] = &["MergeUnseen"];

/// What a client keeps of an object. Many typed clients and caches drop its `managedFields`.
const COPIES: [fn(&Value) -> Value; 2] = [Value::clone, without_entries];

fn without_entries(object: &Value) -> Value {
    edited(object, json!({"metadata": {"managedFields": null}}))
}

fn status(status: Value) -> Value {
    json!({"status": status})
}

/// A status that names the first generation, and so merges over a newer spec.
fn observed() -> Value {
    status(json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}))
}

/// Waiting would take a minute, so this sets the second in the receipt's name back instead.
fn aged_by(scene: &Scene, object: &Value, seconds: u64) -> Value {
    let stored = scene.live(object).to_string();
    let name = stored
        .split(RECEIPT)
        .nth(1)
        .unwrap()
        .split('"')
        .nth(2)
        .unwrap();
    let second = name.split('.').nth(2).unwrap();
    let earlier = (second.parse::<u64>().unwrap() - seconds).to_string();
    let aged = stored.replace(name, &name.replace(second, &earlier));
    scene.other.put(&aged.parse().unwrap()).ok()
}

fn has_receipt(object: &Value) -> bool {
    !owners_of(object, &[RECEIPT]).is_empty()
}

/// Merges a PUT, and returns the client's own copy with only the version from the answer.
#[track_caller]
fn merges_and_copies_the_version(scene: &Scene, write: &Write) -> Value {
    pinned(&scene.merges(write), write.body.clone())
}

/// A ConfigMap whose client has set `mine` over `theirs`, and has copied the version.
#[track_caller]
fn after_a_merge(scene: &Scene, copy: fn(&Value) -> Value, theirs: Value) -> Value {
    let read = copy(&scene.create(config_map(json!({"a": "0", "b": "0"}))));
    scene.meanwhile(&read, theirs);
    merges_and_copies_the_version(scene, &put(&read, data(json!({"mine": "1"}))))
}

fn next(copy: &Value) -> Write {
    put(copy, data(json!({"mine": "2"})))
}

#[test]
fn a_client_that_copies_only_the_version_erases_nothing() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        for theirs in [
            data(json!({"new": "1"})),
            data(json!({"a": "1"})),
            data(json!({"a": null})),
            data(json!({"a": null, "b": "1", "new": "1"})),
            labels(json!({"team": "blue"})),
            finalizers(&["example.com/theirs"]),
        ] {
            let copy = after_a_merge(&scene, copy, theirs);

            scene.conflicts(&next(&copy), UNSEEN);

            scene.applies(&next(&scene.live(&copy)));
        }
    }
}

#[test]
fn nor_does_it_on_an_object_that_had_no_owners_or_when_its_write_names_no_manager() {
    let scene = Scene::sharing(json!({}));
    let nameless = scene.client.user_agent("script");
    for fields in [json!({}), json!({"a": "0"})] {
        let read = without_entries(&scene.create(config_map(fields)));
        let read = without_entries(&scene.meanwhile(&read, data(json!({"gone": "0"}))));
        scene.meanwhile(&read, data(json!({"theirs": "1"})));
        let mut copy = edited(&read, data(json!({"gone": null})));
        copy = pinned(&nameless.put(&copy).ok(), copy);

        scene.conflicts(&next(&copy), &["MergeUnseen", "/data/theirs"]);
    }
}

#[test]
fn nor_does_it_put_a_list_back_in_its_old_order() {
    let scene = Scene::sharing(json!({}));
    let read = without_entries(&scene.create(edited(&pod(), finalizers(&["a.io/a", "a.io/b"]))));
    scene.meanwhile(&read, finalizers(&["a.io/b", "a.io/a"]));
    let copy = merges_and_copies_the_version(&scene, &put(&read, labels(json!({"n": "1"}))));

    scene.conflicts(
        &put(&copy, labels(json!({"n": "2"}))),
        &["MergeUnseen", "/metadata/finalizers"],
    );
}

#[test]
fn nor_does_it_after_another_write_in_between() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let theirs = || data(json!({"a": "1", "new": "1"}));
        let overtaken = after_a_merge(&scene, copy, theirs());
        scene.meanwhile(&overtaken, labels(json!({"later": "yes"})));
        scene.conflicts(&next(&overtaken), UNSEEN);

        let old = after_a_merge(&scene, copy, theirs());
        let patched = scene.client.merge_patch(&old, &data(json!({"mine": "3"})));
        scene.conflicts(&next(&pinned(&patched.ok(), old)), UNSEEN);
    }
}

#[test]
fn nor_does_it_count_on_from_its_old_value() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let copy = after_a_merge(&scene, copy, data(json!({"a": "5"})));

        scene.conflicts(
            &put(&copy, data(json!({"a": "1"}))),
            &["MergeUnseen", "/data/a"],
        );
    }
}

#[test]
fn nor_does_it_when_it_happens_to_make_one_of_the_other_writer_s_changes_too() {
    let scene = Scene::sharing(json!({}));
    for (key, value) in [("b", json!("1")), ("b", json!(null)), ("new", json!("1"))] {
        let theirs = data(json!({"a": "1", key: value}));
        let copy = after_a_merge(&scene, without_entries, theirs);

        scene.conflicts(&put(&copy, data(json!({"a": "1"}))), UNSEEN);
    }
}

#[test]
fn a_secret_s_receipt_holds_nothing_of_its_values() {
    let scene = Scene::sharing(json!({}));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "AAAA", "b": "AAAA"}});
    let read = without_entries(&scene.create(secret));
    scene.meanwhile(&read, data(json!({"a": "BBBB", "b": "BBBB"})));
    let copy = merges_and_copies_the_version(&scene, &put(&read, labels(json!({"n": "1"}))));

    let stored = scene.live(&copy);
    assert!(has_receipt(&stored) && !stored.to_string().contains("deconflict.dev/old"));
    scene.conflicts(&put(&copy, data(json!({"a": "BBBB"}))), UNSEEN);
}

#[test]
fn nor_does_it_in_a_later_pass_that_began_with_a_proper_read() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let first = after_a_merge(&scene, copy, data(json!({"a": "1"})));
        let read = copy(&scene.live(&first));
        scene.meanwhile(&read, data(json!({"b": "1"})));
        let second = merges_and_copies_the_version(&scene, &next(&read));

        scene.conflicts(
            &put(&second, data(json!({"mine": "3"}))),
            &["MergeUnseen", "/data/b"],
        );
    }
}

#[test]
fn nor_does_it_after_a_merged_patch() {
    let scene = Scene::sharing(json!({}));
    let read = without_entries(&scene.create(config_map(json!({"a": "0"}))));
    scene.meanwhile(&read, finalizers(&["example.com/theirs"]));
    let answer = scene.merges(&patch(&read, data(json!({"mine": "1"}))));

    scene.conflicts(
        &next(&pinned(&answer, read)),
        &["MergeUnseen", "/metadata/finalizers"],
    );
}

#[test]
fn nor_does_it_after_a_patch_that_held_its_whole_old_copy() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let read = copy(&scene.create(widget(json!({"size": 1}))));
        scene.meanwhile(&read, spec(json!({"color": "red"})));
        let report = edited(&read, observed());
        let answer = Write::new(Verb::MergePatch, &read, report.clone())
            .to("status")
            .send_as(&scene.client);

        let finalizer = put(
            &pinned(&answer.ok(), report),
            finalizers(&["example.com/mine"]),
        );
        scene.conflicts(&finalizer, &["MergeUnseen", "/spec/color"]);
    }
}

#[test]
fn nor_does_it_where_another_registration_only_watches() {
    for mode in ["Audit", "Observe"] {
        let scene = Scene::registered(covering("example.com", &["widgets/status"]));
        let watching = scene.registration(edited(
            &covering("example.com", &["widgets"]),
            json!({"mode": mode}),
        ));
        let name = json!({"metadata": {"name": format!("{}-watch", scene.name)}});
        let watching = scene.cluster().register(&edited(&watching, name));
        let read = scene.create(widget(json!({"size": 1})));
        scene.meanwhile(&read, spec(json!({"size": 2})));
        let copy = merges_and_copies_the_version(&scene, &put(&read, observed()).to("status"));

        scene.conflicts(&put(&copy, finalizers(&["example.com/mine"])), UNSEEN);
        scene.cluster().admin.delete(&watching).ok();
    }
}

#[test]
fn nor_does_it_by_going_on_to_its_next_write_after_the_409() {
    let scene = Scene::sharing(json!({}));
    let copy = after_a_merge(&scene, without_entries, data(json!({"a": "1"})));
    scene.conflicts(&next(&copy), UNSEEN);

    scene.conflicts(&put(&copy, data(json!({"b": "2"}))), UNSEEN);
}

#[test]
fn nor_does_it_in_a_status() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let created = scene.create(widget(json!({})));
        let read = copy(
            &scene
                .client
                .status()
                .merge_patch(&created, &status(json!({"size": 0})))
                .ok(),
        );
        scene
            .other
            .status()
            .merge_patch(&read, &status(json!({"phase": "Ready"})))
            .ok();
        let report = |copy: &Value, size: u8| put(copy, status(json!({"size": size}))).to("status");
        let copy = merges_and_copies_the_version(&scene, &report(&read, 1));

        scene.conflicts(&report(&copy, 2), &["MergeUnseen", "/status/phase"]);
    }
}

#[test]
fn nor_does_it_through_the_other_endpoint_even_if_that_is_not_registered() {
    for resources in [&["widgets", "widgets/status"][..], &["widgets/status"]] {
        let scene = Scene::sharing(covering("example.com", resources));
        for copy in COPIES {
            let read = copy(&scene.create(widget(json!({"size": 1}))));
            scene.meanwhile(&read, spec(json!({"size": 2})));
            let unchanged = put(&read, json!({})).to("status");
            scene.conflicts(&unchanged, &["NoReceipt", "/spec/size"]);

            let copy = merges_and_copies_the_version(&scene, &put(&read, observed()).to("status"));

            let finalizer = put(&copy, finalizers(&["example.com/mine"]));
            scene.conflicts(&finalizer, &["MergeUnseen", "/spec/size"]);
        }
    }
}

#[test]
fn a_put_with_old_entries_to_the_other_half_does_not_drop_the_receipt() {
    let scene = Scene::sharing(json!({}));
    let read = scene.create(widget(json!({"size": 1})));
    scene
        .other
        .status()
        .merge_patch(&read, &status(json!({"phase": "Ready"})))
        .ok();
    let copy = merges_and_copies_the_version(&scene, &put(&read, spec(json!({"size": 2}))));
    let again = put(&copy, spec(json!({"size": 3})));
    let copy = pinned(&scene.applies(&again), again.body);

    scene.conflicts(&put(&copy, status(json!({"size": 3}))).to("status"), UNSEEN);
}

#[test]
fn a_known_lock_is_not_taken_on_the_answer_to_a_merge_over_it() {
    let scene = Scene::sharing(json!({}));
    let creation =
        |step: &str| annotations(json!({format!("crossplane.io/external-create-{step}"): "now"}));
    let read = scene.create(widget(json!({"size": 1})));
    scene.meanwhile(
        &read,
        edited(&creation("succeeded"), labels(json!({"ready": "yes"}))),
    );
    let answer = scene.merges(&put(&read, spec(json!({"size": 2}))));

    scene.conflicts(&put(&answer, creation("pending")), UNSEEN);
}

#[test]
fn a_client_that_continues_from_its_answers_gets_no_409() {
    let scene = Scene::sharing(json!({}));
    for copy in COPIES {
        let mut held = copy(&scene.create(config_map(json!({"a": "0", "b": "0"}))));
        for round in 1..4 {
            let count = round.to_string();
            scene.meanwhile(&held, data(json!({"a": count, "b": count})));
            held = copy(&scene.merges(&put(&held, data(json!({"mine": count})))));
            for change in [
                json!({"more": count}),
                json!({"a": format!("mine-{count}")}),
            ] {
                held = copy(&scene.applies(&put(&held, data(change))));
            }
        }
        assert_eq!(
            held["data"],
            json!({"a": "mine-3", "b": "3", "mine": "3", "more": "3"})
        );
    }
}

/// The answer to a merge that has shown that its client sends `managedFields`.
fn merged_with_entries(scene: &Scene, theirs: Value) -> Value {
    let read = scene.create(config_map(json!({"a": "0", "b": "0"})));
    // The stale PUT will lack the new owner of `b`.
    let theirs = edited(&data(json!({"a": "1", "b": "0"})), theirs);
    forced_apply(&read, theirs)
        .by("other")
        .send_as(&scene.other)
        .ok();
    scene.merges(&put(&read, data(json!({"mine": "1"}))))
}

#[test]
fn entries_that_hold_the_receipt_show_that_the_client_has_seen_the_merge_and_cause_no_call() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let answer = merged_with_entries(&scene, json!({}));
    let calls = || {
        let labels = [("operation", "UPDATE")];
        (scene.cluster().metrics()).sum("apiserver_admission_webhook_request_total", &labels)
    };

    // The leader's probe is a call too, so a quiet moment may take another try.
    let mut copy = answer;
    eventually("a write causes no call", || {
        let before = calls();
        let value = format!("{before}-{}", copy["metadata"]["resourceVersion"]);
        copy = scene.applies(&put(&copy, data(json!({"a": value}))));
        calls() == before
    });

    assert!(has_receipt(&copy));
    let aged = aged_by(&scene, &copy, 62);
    assert!(!has_receipt(&scene.applies(&next(&aged))));
}

#[test]
fn such_entries_spare_no_write_that_is_owed_its_409() {
    let scene = Scene::sharing(json!({}));
    let annotation = |key: &str| annotations(json!({format!("crossplane.io/{key}"): "1"}));
    let answer = merged_with_entries(&scene, annotation("paused"));
    let mut old_entries = edited(&answer, data(json!({"a": "0"})));
    for entry in old_entries["metadata"]["managedFields"]
        .as_array_mut()
        .unwrap()
    {
        entry["fieldsV1"].as_object_mut().unwrap().remove(RECEIPT);
    }

    scene.conflicts(&next(&old_entries), UNSEEN);
    scene.conflicts(&put(&answer, annotation("external-create-pending")), UNSEEN);
    scene.conflicts(&forced_apply(&answer, data(json!({"a": "0"}))), UNSEEN);
}

/// The status of a built-in resource writes metadata too, and a request to it shows no entries.
#[test]
fn a_label_that_the_client_set_itself_does_not_show_that_it_has_seen_the_merge() {
    let scene = Scene::sharing(covering("", &["services", "services/status"]));
    let count = |count: &str| annotations(json!({"count": count}));
    let service = json!({"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": "None"},
        "metadata": {"labels": {"team": "none", "shared": "0"}}});
    let read = scene.create(edited(&service, count("0")));
    let theirs = edited(&labels(json!({"team": "blue", "shared": "0"})), count("5"));
    forced_apply(&read, theirs)
        .by("other")
        .send_as(&scene.other)
        .ok();
    let copy = merges_and_copies_the_version(&scene, &put(&read, labels(json!({"mine": "1"}))));
    let red = labels(json!({"team": "red"}));
    let patched = scene.client.merge_patch(&copy, &red).ok();
    let copy = pinned(&patched, edited(&copy, red));

    scene.conflicts(
        &put(&copy, count("1")).to("status"),
        &["MergeUnseen", "/metadata/annotations/count"],
    );
}

#[test]
fn a_client_that_reads_again_and_means_to_undo_a_merged_value_gets_through() {
    let scene = Scene::sharing(json!({}));
    let undo = || data(json!({"a": "0"}));
    let unversioned: Form = |read, change| Write::new(Verb::MergePatch, read, change);
    for form in [put, patch, forced_apply, unversioned] {
        let copy = after_a_merge(&scene, without_entries, data(json!({"a": "1"})));
        let write = || form(&without_entries(&scene.live(&copy)), undo());

        // The rehearsal of this write does not use up its 409.
        scene.conflicts(&write(), UNSEEN);

        write().send_as(&scene.client.dry_run()).ok();
        assert_eq!(write().send_as(&scene.client).ok()["data"]["a"], "0");
    }
}

#[test]
fn a_refused_write_that_is_reviewed_again_over_a_newer_version_is_no_second_try() {
    let scene = Scene::sharing(json!({}));
    let copy = after_a_merge(&scene, without_entries, data(json!({"a": "1"})));
    scene.conflicts(&next(&copy), UNSEEN);
    scene.meanwhile(&copy, labels(json!({"later": "yes"})));

    scene.conflicts(&next(&copy), UNSEEN);
}

#[test]
fn a_receipt_binds_only_its_own_user_and_leaves_no_ops_alone() {
    let (scene, colleague) = (Scene::sharing(json!({})), Scene::sharing(json!({})));
    let copy = after_a_merge(&scene, without_entries, data(json!({"a": "1"})));
    let stored = scene.live(&copy);
    assert_eq!(owners_of(&stored, &[RECEIPT]), ["client/Update"]);
    assert_eq!(stored["metadata"]["annotations"], Value::Null);

    for copy in COPIES {
        assert_eq!(scene.client.put(&copy(&stored)).ok(), stored);
    }
    colleague.applies(&put(&stored, data(json!({"a": "2"}))));
}

#[test]
fn a_receipt_goes_with_the_first_change_after_a_minute() {
    let scene = Scene::sharing(json!({}));
    for (age, stays) in [(30, true), (62, false)] {
        let copy = after_a_merge(&scene, without_entries, data(json!({"a": "1"})));
        let aged = aged_by(&scene, &copy, age);

        assert_eq!(scene.client.put(&aged).ok(), aged);
        scene.conflicts(&next(&pinned(&aged, copy)), UNSEEN);
        assert_eq!(has_receipt(&scene.applies(&next(&aged))), stays);
    }
}

#[test]
fn it_outlasts_the_minute_while_its_client_shows_the_old_copy() {
    let scene = Scene::sharing(json!({}));
    let read = without_entries(&scene.create(widget(json!({"size": 1}))));
    scene.meanwhile(&read, spec(json!({"size": 2})));
    let copy = merges_and_copies_the_version(&scene, &put(&read, observed()).to("status"));
    let copy = pinned(&aged_by(&scene, &copy, 62), copy);
    let heartbeat = put(&copy, status(json!({"size": 1}))).to("status");
    let copy = pinned(&scene.applies(&heartbeat), heartbeat.body);

    scene.conflicts(&put(&copy, finalizers(&["example.com/mine"])), UNSEEN);
}

#[test]
fn a_deploy_after_the_minute_is_not_refused() {
    let scene = Scene::sharing(json!({}));
    let copy = after_a_merge(&scene, Value::clone, data(json!({"a": "1"})));
    let aged = aged_by(&scene, &copy, 62);

    let stored = scene.applies(&forced_apply(&aged, data(json!({"a": "2"}))));

    assert!(!has_receipt(&stored), "{stored}");
}

#[test]
fn many_merged_patches_leave_a_bounded_receipt_with_every_path() {
    let scene = Scene::sharing(accepting_same_values());
    let mut answer = scene.create(config_map(json!({"a": "0"})));
    for round in 0..20 {
        scene.meanwhile(&answer, data(json!({format!("key-{round}"): "1"})));
        let write = patch(&answer, data(json!({"mine": round.to_string()})));
        answer = write.send_as(&scene.client).ok();
    }

    let entries = answer["metadata"]["managedFields"].as_array().unwrap();
    let receipts = entries
        .iter()
        .find_map(|entry| entry["fieldsV1"][RECEIPT].as_object());
    assert_eq!(receipts.unwrap().len(), 16);
    scene.conflicts(&put(&answer, data(json!({"key-0": null}))), UNSEEN);
}

#[test]
fn an_apply_and_a_scale_leave_none() {
    let scene = Scene::sharing(json!({}));
    let read = scene.stale(config_map(json!({"a": "0"})));
    assert!(!has_receipt(
        &scene.merges(&apply(&read, data(json!({"mine": "1"}))))
    ));

    let parent = scene.create(deployment());
    let scale = scene.other.scale().get(&parent).ok();
    scene.meanwhile(&parent, labels(json!({"touched": "yes"})));
    scene.merges(
        &Write::new(
            Verb::Put,
            &parent,
            edited(&scale, spec(json!({"replicas": 2}))),
        )
        .to("scale"),
    );
    assert!(!has_receipt(&scene.live(&parent)));
}
