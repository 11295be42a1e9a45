//! A stale apply says which fields it means, and owners after a merge behave as after a retry.

use crate::webhook::prelude::*;

fn applied_config_map(scene: &Scene, keys: Value) -> Value {
    scene.client.apply(&scene.place(config_map(keys))).ok()
}

#[test]
fn an_apply_that_declares_the_old_value_does_not_undo_a_hotfix() {
    let scene = Scene::sharing(json!({}));
    for declared in [
        json!({"image": "old", "size": "1"}),
        json!({"image": "old", "size": "2"}),
    ] {
        let read = applied_config_map(&scene, json!({"image": "old", "size": "1"}));
        scene.meanwhile(&read, data(json!({"image": "hotfix"})));
        scene.conflicts(
            &forced_apply(&read, data(declared.clone())),
            &["/data/image"],
        );

        let read = applied_config_map(&scene, json!({"image": "old", "size": "1"}));
        let hotfix = fresh_apply(&read, data(json!({"image": "hotfix", "size": "1"})));
        hotfix.by("client").send_as(&scene.other).ok();
        scene.conflicts(&apply(&read, data(declared)), &["/data/image"]);
    }
}

#[test]
fn a_hotfix_survives_inside_a_container() {
    let scene = Scene::sharing(json!({}));
    let read = scene.client.apply(&scene.place(deployment())).ok();
    let hotfix = pod_spec(json!({"containers": [{"name": "app", "image": "app:hotfix"}]}));
    scene.other.strategic_patch(&read, &hotfix).ok();

    let write = forced_apply(&read, edited(&deployment(), spec(json!({"replicas": 2}))));

    scene.conflicts(&write, &["/image", "(other)"]);
}

#[test]
fn a_stale_apply_prunes_what_it_dropped_and_nothing_else() {
    let scene = Scene::sharing(json!({}));
    let read = applied_config_map(&scene, json!({"a": "1", "dropped": "1"}));
    scene.meanwhile(&read, data(json!({"theirs": "1"})));

    let stored = scene.merges(&apply(&read, data(json!({"a": "2"}))));

    assert_eq!(stored["data"], json!({"a": "2", "theirs": "1"}));
    assert_eq!(owners_of(&stored, &["f:data", "f:a"]), ["client/Apply"]);
    assert!(owners_of(&stored, &["f:data", "f:dropped"]).is_empty());
}

#[test]
fn a_stale_apply_does_not_prune_what_was_applied_since_under_its_name() {
    let scene = Scene::sharing(json!({}));
    let read = applied_config_map(&scene, json!({"a": "1"}));
    fresh_apply(&read, data(json!({"a": "1", "since": "1"})))
        .send_as(&scene.other)
        .ok();

    let stored = scene.merges(&apply(&read, data(json!({"a": "2"}))));

    assert_eq!(stored["data"], json!({"a": "2", "since": "1"}));
}

#[test]
fn after_a_merged_put_later_applies_conflict_and_prune_as_usual() {
    let scene = Scene::sharing(json!({}));
    let read = scene.create(config_map(json!({"a": "0"})));
    let applier = |keys: Value| {
        fresh_apply(&read, data(keys))
            .by("applier")
            .send_as(&scene.other)
    };
    applier(json!({"first": "1", "second": "1"})).ok();

    scene.merges(&put(&read, data(json!({"a": "mine"}))));

    let refusal = applier(json!({"a": "theirs"})).conflict();
    assert!(
        refusal.message().contains(r#"conflict with "client""#),
        "{refusal}"
    );
    assert_eq!(
        applier(json!({"first": "2"})).ok()["data"],
        json!({"a": "mine", "first": "2"})
    );
}

#[test]
fn a_manager_named_by_its_user_agent_owns_what_it_merged() {
    let scene = Scene::sharing(json!({}));
    let read = scene.stale(config_map(json!({"a": "0"})));
    let change = json!({"metadata": {"managedFields": null}, "data": {"a": "1"}});

    let stored = scene
        .client
        .user_agent("operator/v1.2")
        .put(&edited(&read, change))
        .ok();

    assert_eq!(owners_of(&stored, &["f:data", "f:a"]), ["operator/Update"]);
    assert_eq!(
        owners_of(&stored, &["f:metadata", "f:labels", "f:touched"]),
        ["other/Update"]
    );
}

#[test]
fn a_hotfix_survives_in_a_secret_that_is_declared_as_string_data() {
    let scene = Scene::sharing(json!({}));
    let declared = json!({"stringData": {"password": "old"}});
    let secret = scene.place(json!({"apiVersion": "v1", "kind": "Secret"}));
    let read = scene
        .client
        .apply(&manifest(&secret, declared.clone()))
        .ok();
    scene.meanwhile(&read, json!({"stringData": {"password": "hotfix"}}));

    let write = forced_apply(&read, edited(&declared, labels(json!({"new": "label"}))));

    write
        .send_as(&scene.client)
        .conflict()
        .warns(&["DeclaredChanged", "/data/password"]);
}

#[test]
fn an_apply_that_only_removes_gives_up_a_shared_field_too() {
    let scene = Scene::sharing(accepting_same_values());
    let created = scene.create(config_map(json!({"shared": "1"})));
    let declared = data(json!({"shared": "1", "own": "1", "kept": "1"}));
    let read = scene.client.apply(&manifest(&created, declared)).ok();
    scene.meanwhile(&read, labels(json!({"team": "blue"})));

    let stored = apply(&read, data(json!({"kept": "1"})))
        .send_as(&scene.client)
        .ok();

    assert_eq!(stored["data"], json!({"shared": "1", "kept": "1"}));
    assert_eq!(
        owners_of(&stored, &["f:data", "f:shared"]),
        ["creator/Update"]
    );
}

#[test]
fn after_a_merge_onto_an_object_with_no_owners_an_apply_conflicts_as_it_would_have() {
    let scene = Scene::sharing(json!({}));
    let [read, twin] = [(); 2].map(|()| scene.create(config_map(json!({}))));
    for object in [&read, &twin] {
        assert_eq!(
            managers(&scene.meanwhile(object, data(json!({"a": "1"})))),
            [""; 0]
        );
    }
    let change = labels(json!({"team": "blue"}));
    scene.meanwhile(&twin, change.clone());

    scene.merges(&put(&read, change));

    let theirs = edited(&data(json!({"a": "2"})), labels(json!({"team": "red"})));
    let [merged, twin] = [&read, &twin].map(|object| {
        let reply = fresh_apply(object, theirs.clone())
            .by("applier")
            .send_as(&scene.other)
            .conflict();
        let causes = reply.body["details"]["causes"].as_array().unwrap().iter();
        assert!(reply.message().contains("before-first-apply"), "{reply}");
        Vec::from_iter(causes.map(|cause| cause["field"].clone()))
    });
    assert_eq!(merged, twin);
}
