//! A second mutating webhook. The API server calls configurations in the order of their names.
//!
//! The earlier one is reinvoked here, or no stale write would be merged at all.

use serde_json::{Value, json};

use support::*;

const BEFORE: &str = "aaa";
const AFTER: &str = "zzz";

/// What the other webhook writes to `data.injected`, given the uid of the review.
type Inject = fn(&str) -> &str;
const CONSTANT: Inject = |_| "yes";
const EVER_NEW: Inject = |uid| uid;

fn install_injector(scene: &Scene, position: &str, inject: Inject) {
    let injector = StandIn::webhook(move |request| {
        let value = inject(request["uid"].as_str()?);
        Some(json!([{"op": "add", "path": "/data/injected", "value": value}]))
    });
    let entry = json!({
        "name": "injector.example.com",
        "reinvocationPolicy": if position == BEFORE { "IfNeeded" } else { "Never" },
        "rules": [{"operations": ["CREATE", "UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    let name = format!("{position}-{}", scene.name);
    let configuration = injector.configuration("Mutating", &name, &scene.name, entry);
    scene.cluster().admin.create(&configuration).ok();
    eventually("the injector is called", || {
        create(scene)["data"]["injected"].is_string()
    });
}

fn create(scene: &Scene) -> Value {
    scene.create(config_map(json!({"a": "1"})))
}

fn write_stale(scene: &Scene, read: &Value) -> Reply {
    scene.meanwhile(read, json!({"data": {"b": "2"}}));
    scene.client.put(&edited(read, json!({"data": {"c": "3"}})))
}

#[track_caller]
fn assert_merged_and_injected(reply: Reply) {
    let data = reply.ok()["data"].take();
    assert!(data["injected"].is_string(), "{data}");
    assert_eq!(
        edited(&data, json!({"injected": null})),
        json!({"a": "1", "b": "2", "c": "3"})
    );
}

#[test]
fn an_earlier_webhook_s_change_counts_as_the_client_s() {
    let scene = Scene::registered(json!({}));
    let older_than_the_injector = [create(&scene), create(&scene)];
    install_injector(&scene, BEFORE, CONSTANT);
    assert_merged_and_injected(write_stale(&scene, &create(&scene)));

    // Both sides added the same value.
    write_stale(&scene, &older_than_the_injector[0])
        .conflict()
        .warns(&["/data/injected"]);
    scene.register(json!({"staleWrites": {"sameValue": "Accept"}}));
    assert_merged_and_injected(write_stale(&scene, &older_than_the_injector[1]));
}

#[test]
fn an_earlier_webhook_that_stamps_every_write_keeps_the_409() {
    let scene = Scene::registered(json!({}));
    install_injector(&scene, BEFORE, EVER_NEW);
    write_stale(&scene, &create(&scene))
        .conflict()
        .warns(&["/data/injected"]);
}

#[test]
fn a_later_webhook_works_on_the_merged_object() {
    for inject in [CONSTANT, EVER_NEW] {
        let scene = Scene::registered(json!({}));
        let older_than_the_injector = create(&scene);
        install_injector(&scene, AFTER, inject);
        for read in [older_than_the_injector, create(&scene)] {
            assert_merged_and_injected(write_stale(&scene, &read));
        }
    }
}
