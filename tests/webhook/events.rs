//! What was done to an object shows on it, in the log and in the counts.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use support::write::*;
use support::*;

use crate::diagnosis::run::{assert_contains, report, report_once, unwrapped};

const VALUE: &str = "hunter2";

/// The notes of the object's Events with this reason, once there is one.
#[track_caller]
fn notes(scene: &Scene, object: &Value, reason: &str) -> Vec<String> {
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .unwrap_or("default");
    let uid = object["metadata"]["uid"].as_str().unwrap();
    let path = format!(
        "/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.uid={uid},reason={reason}"
    );
    eventually_some(&format!("the object has an Event {reason}"), || {
        let events = scene.other.get_path(&path).ok();
        assert!(!events.to_string().contains(VALUE));
        let events = events["items"].as_array().unwrap().iter();
        let notes = Vec::from_iter(events.map(|it| it["message"].as_str().unwrap().to_owned()));
        Some(notes).filter(|notes| !notes.is_empty())
    })
}

/// The other tests' merges would use up the shared server's allowance of Events.
fn quiet_scene() -> Scene {
    static QUIET: LazyLock<Arc<Stack>> = LazyLock::new(|| Arc::new(Stack::start()));
    Scene::on(QUIET.clone())
}

#[test]
fn many_merges_leave_one_event_with_both_writers_paths() {
    let scene = quiet_scene();
    scene.register(json!({}));
    let read = scene.create(config_map(json!({"old": VALUE})));
    let live = scene.meanwhile(&read, data(json!({"another": VALUE})));
    for number in 0..20 {
        put(&read, data(json!({format!("mine-{number}"): VALUE})))
            .send_as(&scene.client)
            .ok();
    }
    report_once(&scene, |summary| summary["rescued"] == 20);

    let notes = notes(&scene, &read, "Merged");

    assert_eq!(notes.len(), 1, "{notes:?}");
    assert_contains(
        &notes[0],
        &[
            &scene.name,
            "It changes /data/mine-",
            "/data/another (other)",
        ],
    );
    let logs = scene.webhook().logs();
    let line = logs
        .lines()
        .find(|line| line.contains("Merged") && line.contains(&scene.name))
        .unwrap();
    let versions = [("base_version", &read), ("live_version", &live)]
        .map(|(name, copy)| format!("{name}={}", version(copy)));
    let line = line.replace("\":", "=").replace('"', "");
    assert_contains(&line, &[&versions[0], &versions[1], "changed=/data/mine-0"]);
    assert!(!logs.contains(VALUE));
}

#[test]
fn a_cluster_scoped_object_with_any_name_gets_its_event() {
    let scene = quiet_scene();
    let roles = covering("rbac.authorization.k8s.io", &["clusterroles"]);
    scene.register(edited(&roles, json!({"clusterScoped": true})));
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "a:B"}});
    let read = scene.other.create(&role).ok();
    scene.meanwhile(&read, labels(json!({"a": "1"})));

    put(&read, labels(json!({"b": "1"})))
        .send_as(&scene.client)
        .ok();

    assert_contains(&notes(&scene, &read, "Merged")[0], &["/metadata/labels/b"]);
}

#[test]
fn neither_an_audit_nor_a_dry_run_leaves_an_event() {
    let scene = quiet_scene();
    scene.register(json!({"mode": "Audit"}));
    scene.harmless_write().send_as(&scene.client).conflict();
    scene.register(json!({}));
    scene.harmless_write().send_as(&scene.client.dry_run()).ok();

    let merged = scene.harmless_write().send_as(&scene.client).ok();

    notes(&scene, &merged, "Merged");
    let events = scene
        .other
        .get_path(&format!("/api/v1/namespaces/{}/events", scene.name));
    assert_eq!(events.ok()["items"].as_array().unwrap().len(), 1);
}

#[test]
fn a_takeover_and_a_yield_leave_events_and_are_counted() {
    let scene = quiet_scene();
    let chart = scene.place(config_map(json!({"key": "", "mode": "a"})));
    let object = scene.client.apply(&chart).ok();
    scene.meanwhile(&object, data(json!({"key": VALUE})));
    let stored =
        scene.register(json!({"ownership": {"manager": "client", "yield": ["/data/key"]}}));
    scene.cluster().wait_until_swept(&stored);

    let applied = scene
        .other
        .manager("client")
        .apply(&edited(&chart, data(json!({"mode": "b"}))));

    assert_eq!(applied.ok()["data"]["key"], VALUE);
    assert_contains(
        &notes(&scene, &object, "TakenOver")[0],
        &["parked the claim on /data/key (other)"],
    );
    assert_contains(
        &notes(&scene, &object, "Yielded")[0],
        &["from changing /data/key (other)"],
    );
    report_once(&scene, |it| it["takeovers"] == 1 && it["yields"] == 1);
    assert_contains(
        &unwrapped(&report(&scene, &[]).stdout),
        &["1 takeover and 1 yield"],
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_takeover_within_a_write_leaves_an_event() {
    // The sweep waits five seconds for a quiet former manager, so the write comes first.
    let options = WebhookOptions {
        env: vec![speedups::of(speedups::SWEEP, 1)],
        ..Default::default()
    };
    let scene = Scene::on(Stack::start_with(ControlPlaneOptions::default(), options));
    scene.register(json!({"ownership": {"manager": "client", "formerManagers": ["creator"]}}));
    let object = scene.create(config_map(json!({"a": VALUE})));

    let stored = scene
        .client
        .apply(&manifest(&object, data(json!({"b": "1"}))))
        .ok();

    assert!(!managers(&stored).contains(&"creator/Update".to_owned()));
    assert_contains(
        &notes(&scene, &object, "TakenOver")[0],
        &["took /data/a from creator"],
    );
}
