//! After a merge, the owners are those that the client's own retry would have left.

use crate::webhook::prelude::*;

/// Merges `change`, and compares the entries with those of a dry run from the live object.
#[track_caller]
fn merges_as_a_retry(scene: &Scene, read: &Value, change: Value) -> Value {
    // Entries of one second are ordered by name, so this one is the newest at any speed.
    let write = |read| put(read, change.clone()).by("z-client");
    let live = scene.live(read);
    let retried = write(&live).send_as(&scene.other.dry_run()).ok();

    let stored = scene.merges(&write(read));

    assert_eq!(
        timeless_entries(&without_receipts(&stored)),
        timeless_entries(&without_receipts(&retried))
    );
    // The API server rewrites entries that are not as it would have written them.
    let again = scene.other.put(&stored).ok();
    assert_eq!(version(&again), version(&stored), "a no-op stays one");
    stored
}

fn timeless_entries(object: &Value) -> Vec<Value> {
    let entries = object["metadata"]["managedFields"].as_array().unwrap();
    let timeless = |entry| edited(entry, json!({"time": null}));
    entries.iter().map(timeless).collect()
}

#[test]
fn an_eleventh_update_entry_folds_the_oldest() {
    let scene = Scene::sharing(json!({}));
    // With twelve, the API server has already folded some.
    for writers in [9, 12] {
        let read = scene.create(config_map(json!({"a": "1"})));
        for index in 0..writers {
            let name = format!("writer-{index:02}");
            let change = data(json!({&name: "1"}));
            scene.other.manager(&name).merge_patch(&read, &change).ok();
        }

        let stored = merges_as_a_retry(&scene, &read, data(json!({"mine": "1"})));

        assert_eq!(managers(&stored).len(), 10);
        assert_eq!(managers(&stored)[0], "ancient-changes/Update");
    }
}

#[test]
fn keys_are_escaped_as_the_api_server_does() {
    let scene = Scene::sharing(json!({}));
    for key in ["a&b", "<a>", "\"é\\\u{2028}"] {
        let read = scene.stale(widget(json!({})));
        let change = json!({"parts": [{"name": key}], "tags": [key], "settings": {key: "1"}});
        let read = merges_as_a_retry(&scene, &read, spec(change));

        // Now the entry that holds such keys is carried over, and loses one of its fields.
        scene.meanwhile(&read, spec(json!({"settings": {key: "2"}})));
        merges_as_a_retry(
            &scene,
            &read,
            spec(json!({"parts": [{"name": key, "value": "1"}]})),
        );
    }
}

#[test]
fn a_field_that_an_applier_owns_under_another_name_keeps_its_409() {
    let scene = Scene::registered(covering("autoscaling", &["horizontalpodautoscalers"]));
    let target = json!({"type": "Utilization", "averageUtilization": 50});
    let in_v2 = scene.place(json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 3,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        },
    }));
    scene.other.manager("applier").apply(&in_v2).ok();
    let read = scene.live(&edited(&in_v2, json!({"apiVersion": "autoscaling/v1"})));
    scene.meanwhile(&read, labels(json!({"touched": "yes"})));

    let write = put(&read, spec(json!({"targetCPUUtilizationPercentage": 60})));
    scene.conflicts(&write, &["OwnersInOtherVersion"]);

    let stored = merges_as_a_retry(&scene, &read, spec(json!({"maxReplicas": 9})));
    assert_eq!(
        owners_of(&stored, &["f:spec", "f:maxReplicas"]),
        ["z-client/Update"]
    );
}

#[test]
fn a_reference_that_its_field_calls_granular_is_divided() {
    let choices = edited(
        &covering("", &["persistentvolumes"]),
        json!({"clusterScoped": true}),
    );
    let scene = Scene::registered(choices);
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": scene.name},
        "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"},
            "claimRef": {"namespace": "team", "name": "data"},
        },
    });
    let read = scene.other.manager("creator").create(&volume).ok();
    scene.meanwhile(&read, spec(json!({"claimRef": {"apiVersion": "v1"}})));

    let change = spec(json!({"claimRef": {"kind": "PersistentVolumeClaim"}}));
    let stored = merges_as_a_retry(&scene, &read, change);

    assert_eq!(
        stored["spec"]["claimRef"],
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": "team", "name": "data"})
    );
}

#[test]
fn an_edit_of_the_owners_beside_a_value_keeps_its_409() {
    let scene = Scene::sharing(json!({}));
    let edits: [fn(&mut Value); 4] = [
        |entries| entries[0]["manager"] = "heir".into(),
        |entries| entries[0]["operation"] = "Apply".into(),
        |entries| entries[0]["fieldsV1"] = json!({"f:data": {"f:a": {}}}),
        |entries| *entries = json!([{}]),
    ];
    for edit in edits {
        let read = scene.stale(config_map(json!({"a": "1", "b": "1"})));

        let write = put_with(&read, |object| {
            object["data"]["a"] = "2".into();
            edit(&mut object["metadata"]["managedFields"]);
        });

        scene.conflicts(&write, &["OwnersEdited"]);
    }
}
