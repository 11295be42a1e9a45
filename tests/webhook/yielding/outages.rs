//! While the server is away, only the applies to objects with parked fields fail.

use super::*;

#[track_caller]
fn fails_closed(scene: &Scene, write: &Write) {
    let before = scene.live(&write.target);
    let reply = write.send_as(&scene.client).expect_code(500);
    let entries = scene.cluster().webhook_configuration()["webhooks"].take();
    let (_, token) = entries[0]["clientConfig"]["url"]
        .as_str()
        .unwrap()
        .split_once("/mutate/")
        .unwrap();
    assert!(
        reply.message().contains("/parked") && !reply.message().contains(token),
        "{reply}"
    );
    assert_eq!(scene.live(&write.target), before);
}

#[test]
fn only_an_apply_to_an_object_with_parked_fields_fails() {
    let (scene, mut server) = with_own_server(yielding(&["/spec/replicas"]));
    let parked = parked_deployment(&scene);
    let unscaled = install(&scene, edited(&deployment(), replicas(1)));
    let paused = || spec(json!({"paused": true}));

    server.kill();

    fails_closed(&scene, &upgrade(&parked, paused()));
    fails_closed(&scene, &forced(upgrade(&parked, replicas(2))));
    fails_closed(&scene, &fresh_apply(&parked, replicas(2)).by("stranger"));
    upgrade(&parked, paused())
        .send_as(&scene.client.dry_run())
        .ok();
    let replicas_after =
        |write: Write| write.send_as(&scene.client).ok()["spec"]["replicas"].take();
    assert_eq!(replicas_after(upgrade(&unscaled, replicas(3))), 3);
    assert_eq!(scene.other.autoscale(&parked, 4), 0);
    assert_eq!(
        replicas_after(Write::new(Verb::MergePatch, &parked, replicas(2))),
        2
    );

    // What was applied and scaled meanwhile is not older than the registration.
    scene.other.autoscale(&unscaled, 6);
    server.restart();
    wait_until_parked(&scene, &unscaled, REPLICAS);
    assert_eq!(replicas_after(upgrade(&unscaled, replicas(3))), 6);
    upgrade(&unscaled, replicas(1))
        .send_as(&scene.client)
        .conflict();
}

#[test]
fn a_preserved_key_that_a_former_manager_filled_is_not_blanked() {
    let choices = json!({"ownership": {"manager": "client", "formerManagers": ["other"]}, "preserve": ["/data/key"]});
    let (scene, mut server) = with_own_server(choices);
    let manifest = install(&scene, secret(data(json!({"key": ""}))));
    scene.meanwhile(&manifest, data(json!({"key": "ZmlsbGVk"})));
    wait_until_parked(&scene, &manifest, KEY);
    let write = upgrade(&manifest, labels(json!({"release": "2"})));
    for user in [&scene.client, &scene.other] {
        assert_eq!(write.send_as(user).ok()["data"]["key"], "ZmlsbGVk");
    }

    server.freeze();
    fails_closed(&scene, &write);
    server.kill();
    fails_closed(&scene, &write);

    server.restart();
    assert_eq!(write.send_as(&scene.client).ok()["data"]["key"], "ZmlsbGVk");
}

#[test]
fn a_forged_review_learns_nothing_and_can_only_cause_a_hand_back() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, config_map(json!({"key": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "theirs"})));
    let live = wait_until_parked(&scene, &manifest, KEY);
    let forged = |plural: &str, change: Value| {
        let mut old = edited(&live, change);
        let entry = json!({"manager": "forger", "operation": "Apply", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:key": {}}}});
        old["metadata"]["managedFields"]
            .as_array_mut()
            .unwrap()
            .push(entry);
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "r", "operation": "UPDATE", "namespace": scene.name, "name": old["metadata"]["name"],
            "resource": {"version": "v1", "resource": plural},
            "userInfo": {"username": scene.name}, "options": {"fieldManager": "forger"},
            "object": edited(&old, data(json!({"key": "forged"}))), "oldObject": old,
        }});
        scene
            .webhook()
            .post("/parked", None, review.to_string().as_bytes())
    };

    let missing = forged("configmaps", json!({"metadata": {"name": "missing"}})).ok();
    assert_eq!(missing["response"], json!({"uid": "r", "allowed": true}));
    assert_eq!(
        forged("configmaps", json!({"metadata": {"resourceVersion": "1"}})).ok(),
        missing
    );
    forged("configmaps/../secrets", json!({})).expect_code(400);
    assert_eq!(scene.live(&manifest), live);

    assert_eq!(forged("configmaps", json!({})).ok(), missing);
    let after = wait_until_parked(&scene, &manifest, KEY);
    assert_ne!(version(&after), version(&live));
    assert_eq!(
        (&after["data"], managers(&after)),
        (&live["data"], managers(&live))
    );
}

#[test]
fn a_claim_on_a_field_that_was_removed_unseen_does_not_come_back() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, config_map(json!({"key": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "theirs"})));
    wait_until_parked(&scene, &manifest, KEY);
    // No write under this name is reviewed, as in an outage.
    scene
        .other
        .manager("deconflict")
        .merge_patch(&manifest, &data(json!({"key": null})))
        .ok();

    let stored = scene.client.apply(&manifest).ok();

    assert_eq!(
        (&stored["data"]["key"], is_marked(&stored)),
        (&json!(""), false)
    );
}
