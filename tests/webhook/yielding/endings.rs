//! Every end of coverage gives the parked fields back.

use std::process::Output;

use super::*;

#[track_caller]
fn is_handed_back(scene: &Scene, manifest: &Value) {
    eventually("no mark is left", || !is_marked(&scene.live(manifest)));
    let reply = scene.client.apply(manifest).conflict();
    assert!(
        reply.message().contains(r#"with subresource "scale""#),
        "{reply}"
    );
    assert_eq!(scene.live(manifest)["spec"]["replicas"], 6);
}

fn run(scene: &Scene, arguments: &[&str]) -> (Option<i32>, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = scene
        .cluster()
        .deconflict()
        .args(arguments)
        .output()
        .unwrap();
    (
        status.code(),
        String::from_utf8([stdout, stderr].concat()).unwrap(),
    )
}

fn guard() -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "deconflict-parked"},
    })
}

#[test]
fn a_change_of_the_registration_hands_back() {
    let scene = Scene::new();
    let choices = yielding(&["/spec/replicas"]);
    for change in [
        json!({"mode": "Audit"}),
        json!({"ownership": {"yield": ["/spec/paused"]}}),
        json!({"ownership": {"manager": "another"}}),
        covering("", &["configmaps"]),
    ] {
        scene.register(choices.clone());
        let manifest = parked_deployment(&scene);

        scene.register(edited(&choices, change));

        is_handed_back(&scene, &manifest);
        scene.other.delete(&manifest).ok();
    }
}

#[test]
fn a_label_hands_back() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let [opted_out, other] = [(); 2].map(|()| parked_deployment(&scene));

    scene.meanwhile(
        &opted_out,
        labels(json!({"deconflict.dev/enabled": "false"})),
    );
    // Whether or not the sweep has come by yet.
    scene.client.apply(&opted_out).conflict();
    is_handed_back(&scene, &opted_out);

    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": scene.name}});
    scene.meanwhile(&namespace, labels(json!({"deconflict.dev/enabled": null})));
    is_handed_back(&scene, &other);
}

#[test]
fn a_registration_that_is_deleted_in_an_outage_hands_back_afterwards() {
    let (scene, mut server) = with_own_server(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let admin = &scene.cluster().admin;
    server.stop();

    admin.delete(&scene.registration(json!({}))).ok();
    scene.client.apply(&manifest).expect_code(500);
    server.restart();

    is_handed_back(&scene, &manifest);
    eventually("the entry and the finalizer are gone", || {
        let guard = admin.get(&guard()).ok();
        guard["webhooks"].is_null() && guard["metadata"]["finalizers"].is_null()
    });
}

#[test]
fn the_command_ends_an_outage_and_a_removal() {
    let choices = json!({"ownership": {"formerManagers": ["creator"]}});
    let (scene, mut server) = with_own_server(edited(&yielding(&["/spec/replicas"]), choices));
    let manifest = parked_deployment(&scene);
    let anchored = scene.create(edited(
        &config_map(json!({})),
        labels(json!({"released": "1"})),
    ));
    eventually("it is taken over", || is_marked(&scene.live(&anchored)));
    let (admin, name) = (
        &scene.cluster().admin,
        manifest["metadata"]["name"].as_str().unwrap(),
    );
    server.stop();

    let error = scene
        .client
        .apply(&manifest)
        .expect_code(500)
        .message()
        .to_owned();
    let file = scene.cluster().sandbox.write("error.txt", error);
    let (code, advice) = run(&scene, &["suggest", "--error", file.to_str().unwrap()]);
    assert!(
        code == Some(0) && advice.contains("deconflict sweep --hand-back"),
        "{advice}"
    );

    let before = scene.live(&manifest);
    let (_, listed) = run(&scene, &["sweep", "--hand-back", "--dry-run"]);
    let row = Vec::from_iter(listed.lines().nth(1).unwrap().split_whitespace());
    let owner = &parked_by(&before, REPLICAS)[0];
    assert_eq!(
        row[..3],
        [
            &scene.name,
            &format!("deployments.apps/{name}"),
            "/spec/replicas"
        ]
    );
    assert!(owner.starts_with(row[3]), "{listed}");
    assert_eq!(scene.live(&manifest), before);

    // In an outage the last declared value stays on record, and the anchor stays too.
    assert_eq!(run(&scene, &["sweep", "--hand-back"]).0, Some(0));
    scene.client.apply(&manifest).conflict();
    assert!(is_marked(&scene.live(&anchored)));
    server.restart();
    wait_until_parked(&scene, &manifest, REPLICAS);
    assert_eq!(scene.client.apply(&manifest).ok()["spec"]["replicas"], 6);

    server.stop();
    admin.delete(&scene.cluster().webhook_configuration()).ok();
    admin.delete(&guard()).ok();
    scene.client.apply(&manifest).expect_code(500);
    let (_, findings) = run(&scene, &["doctor"]);
    for object in [&manifest, &anchored] {
        let name = object["metadata"]["name"].as_str().unwrap();
        assert!(findings.contains(&format!("/{name} in")), "{findings}");
    }

    assert_eq!(run(&scene, &["sweep", "--hand-back"]).0, Some(0));
    is_handed_back(&scene, &manifest);
    assert_eq!(admin.get(&guard()).code, 404);
    // What the anchor kept from being deleted still is.
    assert!(!is_marked(&scene.live(&anchored)));
    scene
        .client
        .apply(&support::manifest(&anchored, labels(json!({"own": "1"}))))
        .ok();
    let stored = scene
        .client
        .apply(&support::manifest(&anchored, json!({})))
        .ok();
    assert_eq!(stored["metadata"]["labels"], json!({"released": "1"}));
}

/// A managed cluster adds such terms to every webhook, and would add them again if they were removed.
#[test]
#[ignore = "slow: starts a control plane"]
fn a_namespace_that_the_entry_no_longer_reaches_is_handed_back() {
    let (scene, _server) = with_own_server(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let term =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [scene.name]});
    let selector = json!({"matchExpressions": [term]});
    let exclusion =
        json!([{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": selector}]);

    scene.other.json_patch(&guard(), &exclusion).ok();

    is_handed_back(&scene, &manifest);
}
