//! Only a conflict that is older than its registration takes whatever the first apply declares.

use super::*;

fn key(value: &str) -> Value {
    data(json!({"key": value}))
}

#[test]
fn its_first_value_counts_as_the_last_one() {
    let scene = Scene::new();
    let manifest = scaled_deployment(&scene);
    scene
        .cluster()
        .wait_until_swept(&scene.register(yielding(&["/spec/replicas"])));

    let stored = upgrade(&manifest, replicas(4)).send_as(&scene.client).ok();

    assert_eq!(stored["spec"]["replicas"], 6);
    scene.client.apply(&manifest).conflict();
}

#[test]
fn another_registration_s_unfinished_work_makes_no_conflict_older() {
    let scene = Scene::new();
    let manifest = install(&scene, config_map(json!({"key": "", "else": ""})));
    scene.meanwhile(&manifest, data(json!({"else": "theirs"})));
    let audit =
        json!({"metadata": {"name": format!("{}-audit", scene.name)}, "spec": {"mode": "Audit"}});
    let audit = edited(&scene.registration(yielding(&["/data/else"])), audit);
    scene.cluster().register(&audit);
    scene.register(yielding(&["/data/key"]));

    scene.meanwhile(&manifest, key("theirs"));
    wait_until_parked(&scene, &manifest, KEY);

    let changed = upgrade(&manifest, data(json!({"key": "new", "else": null})));
    changed.send_as(&scene.client).conflict();
    scene.cluster().admin.delete(&audit).ok();
}

#[test]
fn one_more_path_makes_only_its_own_conflicts_older() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, config_map(json!({"else": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "theirs", "else": "theirs"})));

    scene
        .cluster()
        .wait_until_swept(&scene.register(yielding(&["/data/*"])));

    scene.client.apply(&manifest).warns(&["/data/else"]).ok();
    upgrade(&manifest, key("new"))
        .send_as(&scene.client)
        .conflict();
}

#[test]
fn a_path_that_is_no_longer_preserved_can_be_changed() {
    let choices = yielding(&["/data/key"]);
    let scene = Scene::registered(edited(&choices, json!({"preserve": ["/data/key"]})));
    let manifest = install(&scene, config_map(json!({"key": "first"})));
    scene.meanwhile(&manifest, key("theirs"));
    wait_until_parked(&scene, &manifest, KEY);
    scene.client.apply(&manifest).ok();

    scene.register(choices);

    assert_eq!(scene.client.apply(&manifest).ok()["data"]["key"], "theirs");
    let changed = forced(upgrade(&manifest, key("new")));
    assert_eq!(changed.send_as(&scene.client).ok()["data"]["key"], "new");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn an_object_that_refuses_the_sweep_makes_no_later_conflict_older() {
    let (scene, mut server) = with_own_server(json!({}));
    let [stuck, sound] = [(); 2].map(|()| install(&scene, config_map(json!({"key": ""}))));
    scene.meanwhile(&stuck, key("theirs"));
    let unanswered = json!({
        "name": "refuses.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": Port::reserve().url("https")},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}],
        "matchConditions": [{"name": "stuck", "expression": format!("request.name == {}", stuck["metadata"]["name"])}],
    });
    let refusing = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "refuses"}, "webhooks": [unanswered],
    });
    scene.other.create(&refusing).ok();
    eventually("it is refused", || {
        !scene.other.dry_run().merge_patch(&stuck, &key("x")).is_ok()
    });
    scene.register(yielding(&["/data/key"]));
    eventually("the first sweep is on record", || {
        let guard = scene.other.get_path(
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/deconflict-parked",
        );
        guard.body["metadata"]["annotations"]
            .to_string()
            .contains(r#"settled\":[\""#)
    });

    server.stop();
    scene.meanwhile(&sound, key("theirs"));
    server.restart();

    wait_until_parked(&scene, &sound, KEY);
    upgrade(&sound, key("new"))
        .send_as(&scene.client)
        .conflict();
}

/// A replica of the release before parked fields yields such an apply, and takes the field out of its entry.
#[test]
fn a_value_that_was_adopted_in_an_upgrade_stays_parked_when_its_digest_is_lost() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, config_map(json!({"key": ""})));
    let adopted = scene.other.manager("before-first-apply");
    adopted.merge_patch(&manifest, &key("theirs")).ok();
    let mut entries = wait_until_parked(&scene, &manifest, KEY)["metadata"]["managedFields"].take();
    entries[0]["fieldsV1"]
        .as_object_mut()
        .unwrap()
        .remove("f:deconflict.dev/declared")
        .unwrap();
    let unreviewed = scene.other.manager("deconflict");
    unreviewed
        .merge_patch(&manifest, &json!({"metadata": {"managedFields": entries}}))
        .ok();

    eventually("it has a digest again", || {
        !owners_of(&scene.live(&manifest), &["f:deconflict.dev/declared"]).is_empty()
    });

    assert_eq!(scene.client.apply(&manifest).ok()["data"]["key"], "theirs");
}
