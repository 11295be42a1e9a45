//! `ownership.yield`, and the entry that fails closed for it and for `preserve`.

mod applies;
mod changes;
mod endings;
mod odd_objects;
mod older;
mod outages;
mod parking;

use crate::webhook::prelude::*;

fn yielding(paths: &[&str]) -> Value {
    json!({"ownership": {"manager": "client", "yield": paths}})
}

fn replicas(count: u8) -> Value {
    spec(json!({"replicas": count}))
}

fn secret(fields: Value) -> Value {
    edited(&json!({"apiVersion": "v1", "kind": "Secret"}), fields)
}

/// Applies `object` for the first time, and returns that manifest. Its label keeps the client's entry
/// when others take all its other fields.
fn install(scene: &Scene, object: Value) -> Value {
    let manifest = scene.place(edited(&object, labels(json!({"chart": "web"}))));
    scene.client.apply(&manifest).ok();
    manifest
}

fn upgrade(manifest: &Value, change: Value) -> Write {
    Write::new(Verb::Apply, manifest, edited(manifest, change))
}

const REPLICAS: &[&str] = &["f:spec", "f:replicas"];
const KEY: &[&str] = &["f:data", "f:key"];

fn parked_by(object: &Value, path: &[&str]) -> Vec<String> {
    owners_of(object, &[&["f:deconflict.dev/parked"], path].concat())
}

#[track_caller]
fn wait_until_parked(scene: &Scene, object: &Value, path: &[&str]) -> Value {
    eventually_ok("the path is parked", || {
        let live = scene.live(object);
        let owners = owners_of(&live, path);
        let is_parked =
            !parked_by(&live, path).is_empty() && owners.iter().all(|it| it == "client/Apply");
        is_parked
            .then(|| live.clone())
            .ok_or(live["metadata"].to_string())
    })
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["managedFields"]
        .to_string()
        .replace("deconflict.dev/enabled", "")
        .contains("deconflict")
}

fn forced(write: Write) -> Write {
    Write {
        force: true,
        ..write
    }
}

/// A Deployment that the client applied with one replica, and that an autoscaler has taken to six.
fn scaled_deployment(scene: &Scene) -> Value {
    let manifest = install(scene, edited(&deployment(), replicas(1)));
    scene.other.autoscale(&manifest, 6);
    manifest
}

fn parked_deployment(scene: &Scene) -> Value {
    let manifest = scaled_deployment(scene);
    wait_until_parked(scene, &manifest, REPLICAS);
    manifest
}

/// A scene whose server a test may stop. The next server takes the Lease soon.
fn with_own_server(choices: Value) -> (Scene, Webhook) {
    let options = || WebhookOptions {
        env: vec![speedups::of(speedups::LEASE, 2)],
        ..Default::default()
    };
    let mut stack = Stack::start_with(ControlPlaneOptions::default(), options());
    // A scene shares its stack, and so could not stop that server.
    stack.webhook.stop();
    let server = Webhook::start_with(&stack.cluster, options());
    let scene = Scene::on(stack);
    scene.register(choices);
    (scene, server)
}
