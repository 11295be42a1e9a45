//! Where a stale write and its retry differ, and why. The random rounds leave these out.

use serde_json::{Value, json};

use support::client::APPLY;
use support::write::{accepting_same_values, finalizers, labels, pod_spec, put, put_with, spec};
use support::{Scene, deployment, edited, manifest, owners_of, pinned, version, widget};

/// A client may drop a struct once it is empty, or keep it. Its request still has a field there,
/// so it shows neither, and `{}` can mean something.
#[test]
fn a_struct_that_two_writers_empty_between_them_stays() {
    let scene = Scene::sharing(json!({}));
    let mut first = deployment();
    first["spec"]["template"]["spec"]["containers"][0]["securityContext"] =
        json!({"runAsUser": 1, "runAsGroup": 1});
    let read = scene.create(first);
    let without = |field: &'static str| {
        put_with(&read, |object| {
            let app = &mut object["spec"]["template"]["spec"]["containers"][0];
            app["securityContext"]
                .as_object_mut()
                .unwrap()
                .shift_remove(field);
        })
    };
    without("runAsUser").by("other").send_as(&scene.other).ok();

    let stored = scene.merges(&without("runAsGroup"));

    assert_eq!(
        stored["spec"]["template"]["spec"]["containers"][0]["securityContext"],
        json!({})
    );
}

/// A custom resource stores an empty map as it is sent, so the same holds for its maps.
#[test]
fn a_custom_resources_map_that_two_writers_empty_between_them_stays() {
    let scene = Scene::sharing(json!({}));
    let read = scene.create(widget(json!({"counters": {"a": 1, "b": 1}})));
    scene.meanwhile(&read, spec(json!({"counters": {"a": null}})));

    let stored = scene.merges(&put(&read, spec(json!({"counters": {"b": null}}))));

    assert_eq!(stored["spec"]["counters"], json!({}));
}

/// An apply to `/scale` that shares the replicas with an updater moves them to a second entry of
/// that updater. The API server reads only an owner's last entry, and drops the other.
#[test]
fn a_merge_drops_an_owners_doubled_entry_as_a_retry_does() {
    let scene = Scene::sharing(json!({}));
    let owners = |object: &Value| owners_of(object, &["f:spec", "f:replicas"]);
    let [read, twin] = [(); 2].map(|()| scene.create(deployment()));
    for object in [&read, &twin] {
        let scale =
            json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": 1}});
        let scale = edited(&manifest(object, json!({})), scale);
        scene.other.scale().patch(object, APPLY, &scale).ok();
        assert_eq!(
            owners(&scene.live(object)),
            ["creator/Update", "other/Apply/scale"]
        );
    }

    let merged = scene.merges(&put(&read, finalizers(&["example.com/a"])));
    let retried = scene.meanwhile(&twin, finalizers(&["example.com/a"]));

    assert_eq!(owners(&retried), ["other/Apply/scale"]);
    assert_eq!(owners(&merged), owners(&retried));
}

/// The apply sets no new value, and its entry only gets back what it had in the base. So nothing
/// proves that it is an apply, and it looks like an edit of `managedFields`.
#[test]
fn an_apply_that_only_claims_a_field_back_keeps_its_409() {
    let scene = Scene::sharing(accepting_same_values());
    let color = |color| spec(json!({"color": color}));
    let apply = |read: &Value, value| {
        scene
            .client
            .force()
            .apply(&pinned(read, manifest(read, color(value))))
    };
    let read = apply(&scene.create(widget(json!({}))), "red").ok();
    let live = scene.meanwhile(&read, color("blue"));

    apply(&read, "blue").conflict().warns(&["OwnersEdited"]);

    apply(&live, "blue").ok();
}

fn versioned(read: &Value, mut operations: Vec<Value>) -> Value {
    operations.push(
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version(read)}),
    );
    operations.into()
}

/// The request equals the live object, just as that of a patch which names no item at all.
#[test]
fn a_json_patch_that_slips_onto_an_equal_value_is_lost_under_accept() {
    let scene = Scene::sharing(accepting_same_values());
    let part = |name, value| json!({"name": name, "value": value});
    let read = scene.create(widget(json!({"parts": [part("a", "old")]})));
    let live = scene.meanwhile(
        &read,
        spec(json!({"parts": [part("b", "new"), part("a", "old")]})),
    );
    let meant_for_a = json!({"op": "replace", "path": "/spec/parts/0/value", "value": "new"});

    let stored = scene
        .client
        .json_patch(&read, &versioned(&read, vec![meant_for_a]))
        .ok();

    assert_eq!(stored, live);
}

/// An apply that only removes is merged as a patch, and a patch takes what it removes from every
/// owner. The API server's own apply leaves others owning a struct that is gone.
#[test]
fn a_struct_that_an_apply_prunes_keeps_no_owner() {
    let scene = Scene::sharing(accepting_same_values());
    let app = |object: &Value, fields| {
        let app = edited(&json!({"name": "app"}), fields);
        manifest(object, pod_spec(json!({"containers": [app]})))
    };
    let path = [
        "f:spec",
        "f:template",
        "f:spec",
        "f:containers",
        r#"k:{"name":"app"}"#,
        "f:securityContext",
    ];
    let owners = [true, false].map(|is_stale| {
        let created = scene.create(deployment());
        scene
            .other
            .apply(&app(&created, json!({"securityContext": {}})))
            .ok();
        let read = scene
            .client
            .apply(&app(
                &created,
                json!({"securityContext": {"runAsGroup": 2}}),
            ))
            .ok();
        let live = scene.meanwhile(&read, labels(json!({"a": "1"})));
        let from = if is_stale { &read } else { &live };
        let stored = scene
            .client
            .apply(&pinned(from, app(&read, json!({}))))
            .ok();
        assert_eq!(
            stored["spec"]["template"]["spec"]["containers"][0].get("securityContext"),
            None
        );
        owners_of(&stored, &path)
    });

    assert_eq!(owners, [vec![], vec!["other/Apply"]]);
}
