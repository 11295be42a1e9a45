//! A write that loses every race to be stored gets its 409, and never the API server's 504.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use support::write::spec;
use support::*;

fn part(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

fn validate_the_client_with(scene: &Scene, validator: &StandIn) {
    let only = format!("request.userInfo.username == '{}'", scene.client.user);
    let entry = json!({"matchConditions": [{"name": "client", "expression": only}]});
    let configuration = validator.configuration("Validating", &scene.name, &scene.name, entry);
    scene.cluster().admin.create(&configuration).ok();
}

/// A Widget as it was read. While a slow webhook validates each attempt of the client's, the other
/// writer puts one more item in front of its list.
fn outrun(choices: Value) -> (Scene, Value) {
    outrun_in(Scene::registered(choices), Duration::from_millis(300))
}

fn outrun_in(scene: Scene, validation: Duration) -> (Scene, Value) {
    let read = scene.create(widget(json!({"parts": [part("mine", "1")]})));
    let (other, object, turn) = (scene.other.clone(), read.clone(), AtomicUsize::new(0));
    let overtake = move || {
        let item = part(&turn.fetch_add(1, Ordering::Relaxed).to_string(), "theirs");
        let insert = json!([{"op": "add", "path": "/spec/parts/0", "value": item}]);
        other.json_patch(&object, &insert).ok();
    };
    overtake();
    let validator = StandIn::webhook(move |_| {
        overtake();
        thread::sleep(validation);
        None
    });
    validate_the_client_with(&scene, &validator);
    eventually("the validator is called", || {
        let before = scene.live(&read);
        scene
            .client
            .dry_run()
            .merge_patch(&read, &spec(json!({"size": 1})));
        scene.live(&read) != before
    });
    (scene, read)
}

#[track_caller]
fn assert_contended(scene: &Scene, read: &Value, reply: Reply) {
    reply.conflict().warns(&["Contended"]);
    let live = scene.live(read);
    assert_eq!(
        live["spec"]["parts"].as_array().unwrap().last(),
        Some(&part("mine", "1"))
    );
    assert_eq!(live["spec"]["color"], Value::Null);
}

#[test]
fn a_keyed_item_whose_index_keeps_shifting() {
    let (scene, read) = outrun(json!({}));
    let sent = edited(&read, spec(json!({"parts": [part("mine", "2")]})));
    assert_contended(&scene, &read, scene.client.timeout("10s").put(&sent));
}

#[test]
fn an_overwrite_and_an_overwriting_patch() {
    let (scene, read) = outrun(json!({"staleWrites": {"strategy": "Overwrite"}}));
    let change = spec(json!({"color": "red"}));
    thread::scope(|scope| {
        scope.spawn(|| {
            let patch = pinned(&read, spec(json!({"color": "blue"})));
            assert_contended(&scene, &read, scene.client.merge_patch(&read, &patch));
        });
        assert_contended(&scene, &read, scene.client.put(&edited(&read, change)));
    });
}

#[test]
fn a_write_whose_own_deadline_comes_first() {
    // An attempt has to begin and end within the client's last second. So attempts are short here, and
    // no other test makes this API server pause.
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let (scene, read) = outrun_in(scene, Duration::from_millis(30));
    let sent = edited(&read, spec(json!({"color": "red"})));
    assert_contended(&scene, &read, scene.client.timeout("3s").put(&sent));
}

#[test]
fn an_addition_that_is_never_stored_is_no_fight() {
    let scene = Scene::registered(json!({}));
    let object = scene.create(config_map(json!({"shared": "0"})));
    let (other, overtaken) = (scene.other.clone(), object.clone());
    let validator = StandIn::webhook(move |_| {
        let theirs = json!({"data": {"shared": fastrand::u64(..).to_string()}});
        other.merge_patch(&overtaken, &theirs).ok();
        None
    });
    validate_the_client_with(&scene, &validator);
    eventually("the validator is called", || {
        scene.client.dry_run().merge_patch(&object, &json!({}));
        scene.live(&object) != object
    });

    for round in 0..6 {
        let read = scene.live(&object);
        scene.meanwhile(&read, json!({"data": {"round": round.to_string()}}));
        let sent = edited(&read, json!({"data": {"added": "1", "shared": "mine"}}));
        scene.client.put(&sent).conflict();
    }
    let fights = scene
        .webhook()
        .metrics()
        .sum("deconflict_fights_total", &[("client", &scene.name)]);
    assert_eq!(fights, 0.0);
}

#[test]
fn a_write_that_an_earlier_webhook_stamps_anew_in_each_attempt() {
    let (scene, read) = outrun(json!({}));
    let stamper = StandIn::webhook(|_| {
        Some(json!([{"op": "add", "path": "/spec/color", "value": fastrand::u64(..).to_string()}]))
    });
    let only = format!("request.userInfo.username == '{}'", scene.client.user);
    let conditions = json!([{"name": "client", "expression": only}]);
    let entry = json!({"matchConditions": conditions, "reinvocationPolicy": "IfNeeded"});
    let name = format!("a-{}", scene.name);
    let configuration = stamper.configuration("Mutating", &name, &scene.name, entry);
    scene.cluster().admin.create(&configuration).ok();
    eventually("it stamps", || {
        let reply = scene.client.dry_run().merge_patch(&read, &json!({}));
        reply.body["spec"]["color"].is_string()
    });
    assert_contended(&scene, &read, scene.client.timeout("15s").put(&read));
}
