//! The takeover at admission, on a registered client's own writes.

use crate::webhook::prelude::*;

const F: &str = "example.com/f";

pub fn taking_over(former_managers: &[&str], takeover: &str) -> Value {
    json!({"ownership": {"manager": "client", "formerManagers": former_managers, "takeover": takeover}})
}

/// Creates `object` as the registered user, under the name that its last release used.
fn create_as_old(scene: &Scene, object: Value) -> Value {
    scene
        .client
        .manager("old")
        .create(&scene.place(object))
        .without_warnings()
        .ok()
}

#[test]
fn a_manager_applies_what_it_created() {
    let scene = Scene::new();
    let cases = [
        (
            config_map(json!({"a": "1"})),
            data(json!({"a": "2"})),
            "data",
        ),
        (widget(json!({"size": 1})), spec(json!({"size": 2})), "spec"),
    ];
    let create = |object: &Value| {
        let created = scene.client.create(&scene.place(object.clone())).ok();
        scene.client.merge_patch(&created, &finalizers(&[F])).ok()
    };
    for (object, change, _) in &cases {
        scene.is_blocked_by(&fresh_apply(&create(object), change.clone()), "client");
    }

    for takeover in ["Release", "Transfer"] {
        scene.register(taking_over(&[], takeover));
        for (object, change, field) in &cases {
            let stored = scene.applies(&fresh_apply(&create(object), change.clone()));
            assert_eq!(stored[field], change[field]);
            assert_eq!(stored["metadata"]["finalizers"], json!([F]));
        }
    }
}

#[test]
fn release_deletes_nothing_and_transfer_prunes_all_but_finalizers_and_owners() {
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "1"});
    let metadata = json!({"metadata": {"finalizers": [F], "ownerReferences": [owner]}});
    for (takeover, left) in [
        ("Release", json!({"a": "2", "b": "1"})),
        ("Transfer", json!({"a": "2"})),
    ] {
        let scene = Scene::registered(taking_over(&["old"], takeover));
        let settings = |keys: Value| spec(json!({"settings": keys}));
        let cases: [(_, &dyn Fn(Value) -> Value, _); 2] = [
            (config_map(json!({})), &data, "/data"),
            (widget(json!({})), &settings, "/spec/settings"),
        ];
        for (object, keys, pointer) in cases {
            let old = edited(
                &edited(&object, keys(json!({"a": "1", "b": "1"}))),
                metadata.clone(),
            );
            let created = create_as_old(&scene, old);

            let stored = scene.applies(&fresh_apply(&created, keys(json!({"a": "2"}))));

            assert_eq!(stored.pointer(pointer), Some(&left));
            assert_eq!(stored["metadata"]["finalizers"], json!([F]));
            assert_eq!(stored["metadata"]["ownerReferences"], json!([owner]));
        }
    }
}

#[test]
fn released_members_outlive_the_applier_s_last_one() {
    let scene = Scene::registered(taking_over(&["old"], "Release"));
    let members = |names: &[&str]| {
        let map: Value = names.iter().map(|name| (*name, "1")).collect();
        let list: Vec<_> = names
            .iter()
            .map(|name| format!("example.com/{name}"))
            .collect();
        json!({"metadata": {"labels": map, "annotations": map, "finalizers": list}, "data": map})
    };
    let created = create_as_old(
        &scene,
        edited(&config_map(json!({})), members(&["released"])),
    );

    for declared in [Some("first"), None, Some("second"), None] {
        let fields = declared.map_or(json!({}), |name| members(&[name]));
        let stored = scene.applies(&fresh_apply(&created, fields));

        let names: Vec<_> = std::iter::once("released").chain(declared).collect();
        for pointer in ["/metadata/labels", "/metadata/annotations", "/data"] {
            assert_eq!(stored.pointer(pointer), members(&names).pointer(pointer));
        }
        let kept = stored["metadata"]["finalizers"].as_array().unwrap();
        assert!(
            kept.contains(&json!("example.com/released")) && kept.len() == names.len(),
            "{kept:?}"
        );
    }
}

#[test]
fn a_former_manager_that_applied_is_taken_over_but_not_while_it_applies() {
    let scene = Scene::registered(taking_over(&["old"], "Release"));
    let object = scene.place(config_map(json!({})));
    let apply_as_old = |keys: Value| {
        fresh_apply(&object, data(keys))
            .by("old")
            .send_as(&scene.client)
            .ok()
    };
    apply_as_old(json!({"a": "1", "b": "1"}));
    assert_eq!(
        apply_as_old(json!({"a": "1"}))["data"],
        json!({"a": "1"}),
        "it still prunes"
    );

    scene.applies(&fresh_apply(&object, labels(json!({"release": "new"}))));

    assert_eq!(
        scene.applies(&fresh_apply(&object, data(json!({"a": "2"}))))["data"]["a"],
        "2"
    );
}

#[test]
fn one_write_is_both_merged_and_taken_over() {
    let scene = Scene::registered(taking_over(&["old"], "Release"));
    let read = create_as_old(&scene, config_map(json!({"a": "1"})));
    scene.meanwhile(&read, data(json!({"theirs": "1"})));

    let stored = scene.merges(&put(&read, data(json!({"a": "2"}))).by("old"));

    assert_eq!(stored["data"], json!({"a": "2", "theirs": "1"}));
    assert_eq!(
        managers(&without_receipts(&stored)),
        ["deconflict/Apply", "other/Update"]
    );
}
