//! Helm 4 and kubectl upgrade an object of which an autoscaler or an operator looks after a part.

use std::process::Command;

use serde_json::{Value, json};

use super::{IMAGE, fails_with, helm_upgrade, recipe};
use support::write::{data, labels, spec};
use support::*;

const NAMESPACE: &str = "shop";

fn stack() -> Stack {
    let short_lease = WebhookOptions {
        env: vec![speedups::of(speedups::LEASE, 2)],
        ..Default::default()
    };
    let stack = Stack::start_with(ControlPlaneOptions::default(), short_lease);
    stack.cluster.enabled_namespace(NAMESPACE);
    stack
}

fn web(replicas: u8, release: usize) -> Value {
    let mut object = edited(
        &named(NAMESPACE, "web", deployment()),
        spec(json!({"replicas": replicas})),
    );
    *object.pointer_mut(IMAGE).unwrap() = format!("app:{release}").into();
    object
}

fn certificate(release: &str) -> Value {
    let blank =
        json!({"apiVersion": "v1", "kind": "Secret", "data": {"tls.crt": "", "tls.key": ""}});
    edited(
        &named(NAMESPACE, "web-tls", blank),
        labels(json!({"release": release})),
    )
}

fn upgrade(cluster: &ControlPlane, object: &Value) -> Command {
    helm_upgrade(cluster, NAMESPACE, object)
}

#[track_caller]
fn wait_until_parked(cluster: &ControlPlane, object: &Value, path: &[&str]) {
    eventually("the path is parked", || {
        owners_of(&cluster.admin.get(object).ok(), path).is_empty()
    });
}

fn register(cluster: &ControlPlane, registration: &Value) {
    cluster.wait_until_swept(&cluster.register(registration));
}

#[test]
fn kubectl_applies_beside_an_autoscaler() {
    let scene = Scene::new();
    let apply = |release: usize| {
        let object = named(&scene.name, "web", web(1, release));
        let file = scene
            .cluster()
            .sandbox
            .write(&format!("{}.json", scene.name), object.to_string());
        let mut kubectl = scene.cluster().kubectl_as(&scene.client);
        kubectl.args(["apply", "--server-side", "-f"]).arg(file);
        (object, kubectl)
    };
    let (object, mut first) = apply(0);
    stdout_of(&mut first);
    scene.other.autoscale(&object, 6);
    fails_with(&mut apply(1).1, &["conflict with", ".spec.replicas"]);
    register(
        scene.cluster(),
        &scene.registration(
            json!({"ownership": {"manager": "kubectl", "yield": ["/spec/replicas"]}}),
        ),
    );

    stdout_of(&mut apply(1).1);

    let live = scene.live(&object);
    assert_eq!(
        (&live["spec"]["replicas"], live.pointer(IMAGE)),
        (&json!(6), Some(&json!("app:1")))
    );
}

#[test]
#[ignore = "needs helm"]
fn helm_never_blanks_the_secret_that_an_operator_fills() {
    let mut stack = stack();
    let cluster = &stack.cluster;
    let fill = |value: &str| {
        let keys = data(json!({"tls.crt": value, "tls.key": value}));
        cluster
            .admin
            .manager("operator")
            .merge_patch(&certificate("0"), &keys)
            .ok()["data"]
            .take()
    };
    let live = || cluster.admin.get(&certificate("0")).ok()["data"].take();
    stdout_of(&mut upgrade(cluster, &certificate("0")));
    fill("Zmlyc3Q=");
    fails_with(
        &mut upgrade(cluster, &certificate("1")),
        &[r#"with "operator""#],
    );
    let preserving = json!({"spec": {"ownership": {"yield": null, "formerManagers": ["operator"]}, "preserve": ["/data"]}});

    for (registration, value) in [
        (recipe("helm-filled-secret"), "c2Vjb25k"),
        (
            edited(&recipe("helm-filled-secret"), preserving),
            "dGhpcmQ=",
        ),
    ] {
        register(cluster, &registration);
        let renewed = fill(value);
        wait_until_parked(cluster, &certificate("0"), &["f:data", "f:tls.key"]);
        stdout_of(&mut upgrade(cluster, &certificate("up")));
        assert_eq!(live(), renewed);

        stack.webhook.kill();
        fails_with(
            &mut upgrade(cluster, &certificate("down")),
            &["failed calling webhook"],
        );
        assert_eq!(live(), renewed);
        stack.webhook.restart();
    }
}

#[test]
#[ignore = "needs helm"]
fn helm_keeps_its_409_on_a_ca_bundle_that_was_injected() {
    let scene = Scene::new();
    let cluster = scene.cluster();
    let with_bundle = |bundle| support::objects::idle_webhook(&scene.name, bundle);
    let chart = with_bundle("");
    stdout_of(&mut helm_upgrade(cluster, &scene.name, &chart));
    scene.meanwhile(&chart, with_bundle("Y2E="));
    let registration = scene.registration(json!({
        "resources": [{"apiGroups": ["admissionregistration.k8s.io"], "resources": ["validatingwebhookconfigurations"], "resourceNames": [scene.name]}],
        "clusterScoped": true,
        "ownership": {"manager": "helm", "formerManagers": ["other"]},
        "preserve": ["/webhooks/*/clientConfig/caBundle"],
    }));
    cluster.wait_until_swept(&scene.other.create(&registration).ok());

    fails_with(
        &mut helm_upgrade(cluster, &scene.name, &chart),
        &["conflict with", "caBundle"],
    );

    assert_eq!(
        scene.live(&chart)["webhooks"][0]["clientConfig"]["caBundle"],
        "Y2E="
    );
}
