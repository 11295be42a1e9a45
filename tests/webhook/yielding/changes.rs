//! An apply that does not repeat its last value gets what it would get without deconflict.

use super::*;

fn stored_replicas(scene: &Scene, write: &Write) -> Value {
    write.send_as(&scene.client).ok()["spec"]["replicas"].take()
}

#[test]
fn a_changed_value_conflicts_on_each_try_until_it_is_forced() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let changed = upgrade(&manifest, replicas(4));

    for _ in 0..3 {
        let reply = changed
            .send_as(&scene.client)
            .conflict()
            .warns(&["HandedBack", "/spec/replicas ("]);
        assert!(reply.message().contains("Apply failed"), "{reply}");
        wait_until_parked(&scene, &manifest, REPLICAS);
    }
    assert_eq!(stored_replicas(&scene, &upgrade(&manifest, json!({}))), 6);

    let stored = forced(changed.clone()).send_as(&scene.client).ok();
    assert_eq!(stored["spec"]["replicas"], 4);
    assert!(!is_marked(&stored), "{stored}");

    // The forced value is now the last one.
    scene.other.autoscale(&manifest, 7);
    wait_until_parked(&scene, &manifest, REPLICAS);
    assert_eq!(stored_replicas(&scene, &changed), 7);
    upgrade(&manifest, json!({}))
        .send_as(&scene.client)
        .conflict();
}

#[test]
fn inspection_foresees_the_conflict_and_a_dry_run_hands_nothing_back() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let (before, changed) = (scene.live(&manifest), upgrade(&manifest, replicas(4)));
    let ask = |force: bool| {
        scene.ask(&json!({"verb": "apply", "user": scene.name, "fieldManager": "client", "object": changed.body, "force": force}))
    };

    let answer = ask(false);
    assert_eq!(
        json!([
            answer["reason"],
            answer["refused"],
            answer["takeoverClears"]
        ]),
        json!(["FieldOwned", true, false])
    );
    assert_eq!(ask(true)["result"]["spec"]["replicas"], 4);
    changed
        .send_as(&scene.client.dry_run())
        .warns(&["HandedBack"])
        .ok();
    assert_eq!(scene.live(&manifest), before);
}

#[test]
fn only_the_changed_field_is_handed_back() {
    let scene = Scene::registered(yielding(&["/data/*"]));
    let manifest = install(&scene, config_map(json!({"key": "", "else": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "theirs", "else": "theirs"})));
    wait_until_parked(&scene, &manifest, KEY);

    let write = forced(upgrade(&manifest, data(json!({"else": "new"}))));

    let stored = write.send_as(&scene.client).ok();
    assert_eq!(stored["data"], json!({"key": "theirs", "else": "new"}));
}

#[test]
fn replicas_that_were_scaled_to_zero_stay_until_the_manifest_changes() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    for later in [0, 6] {
        let manifest = install(&scene, edited(&deployment(), replicas(1)));
        scene.other.autoscale(&manifest, 0);
        scene.other.autoscale(&manifest, later);
        wait_until_parked(&scene, &manifest, REPLICAS);

        assert_eq!(
            stored_replicas(&scene, &upgrade(&manifest, json!({}))),
            later
        );

        let stored = upgrade(&manifest, replicas(3)).send_as(&scene.client).ok();
        assert_eq!(
            (&stored["spec"]["replicas"], is_marked(&stored)),
            (&json!(3), false)
        );
    }
}

#[test]
fn another_manager_s_apply_conflicts_until_it_is_forced() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let theirs = fresh_apply(&manifest, replicas(2)).by("stranger");

    theirs.send_as(&scene.other).conflict();

    wait_until_parked(&scene, &manifest, REPLICAS);
    assert_eq!(
        forced(theirs).send_as(&scene.other).ok()["spec"]["replicas"],
        2
    );
}

#[test]
fn a_value_that_the_manifest_repeated_stays_when_it_is_dropped() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    scene.applies(&upgrade(&manifest, replicas(6)));

    let dropped = upgrade(&manifest, spec(json!({"replicas": null})));

    assert_eq!(stored_replicas(&scene, &dropped), 6);
    // Declaring it again is a change.
    upgrade(&manifest, json!({}))
        .send_as(&scene.client)
        .conflict();
}

#[test]
fn a_third_applier_that_drops_its_last_annotation_leaves_the_yielded_one() {
    let scene = Scene::registered(yielding(&["/spec/template/metadata/annotations/restarted"]));
    let noted = |notes: Value| spec(json!({"template": annotations(notes)}));
    let manifest = install(
        &scene,
        edited(&deployment(), noted(json!({"restarted": "never"}))),
    );
    let third = scene.other.manager("third");
    third
        .apply(&support::manifest(&manifest, noted(json!({"own": "1"}))))
        .ok();
    scene.meanwhile(&manifest, noted(json!({"restarted": "now"})));
    let path = [
        "f:spec",
        "f:template",
        "f:metadata",
        "f:annotations",
        "f:restarted",
    ];
    wait_until_parked(&scene, &manifest, &path);

    let stored = third.apply(&support::manifest(&manifest, json!({}))).ok();

    assert_eq!(
        stored["spec"]["template"]["metadata"]["annotations"],
        json!({"restarted": "now"})
    );
}

#[test]
fn an_apply_in_another_version_conflicts_where_the_field_has_another_path() {
    let choices = covering("autoscaling", &["horizontalpodautoscalers"]);
    let scene = Scene::registered(edited(
        &yielding(&["/spec/targetCPUUtilizationPercentage"]),
        choices,
    ));
    let autoscaler = |version: &str, target: Value| {
        let fields = json!({"maxReplicas": 9, "scaleTargetRef": {"kind": "Deployment", "name": "web", "apiVersion": "apps/v1"}});
        json!({"apiVersion": version, "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": edited(&fields, target)})
    };
    let percent = |percent: u8| json!({"targetCPUUtilizationPercentage": percent});
    let manifest = install(&scene, autoscaler("autoscaling/v1", percent(50)));
    scene.meanwhile(&manifest, spec(percent(80)));
    wait_until_parked(
        &scene,
        &manifest,
        &["f:spec", "f:targetCPUUtilizationPercentage"],
    );
    assert_eq!(
        scene.client.apply(&manifest).ok()["spec"]["targetCPUUtilizationPercentage"],
        80
    );

    let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}});
    let metrics = json!({"metrics": [{"type": "Resource", "resource": cpu}]});
    scene
        .client
        .apply(&scene.place(autoscaler("autoscaling/v2", metrics)))
        .conflict();

    assert_eq!(
        scene.live(&manifest)["spec"]["targetCPUUtilizationPercentage"],
        80
    );
}

#[test]
fn a_default_is_not_yielded() {
    let period = "/spec/template/spec/containers/*/readinessProbe/periodSeconds";
    let scene = Scene::registered(yielding(&[period, "/spec/replicas"]));
    let probed = |probe: Value| {
        let container = edited(
            &json!({"name": "app", "image": "app:1"}),
            json!({"readinessProbe": probe}),
        );
        pod_spec(json!({"containers": [container]}))
    };
    let manifest = install(
        &scene,
        edited(
            &edited(&deployment(), replicas(1)),
            probed(json!({"tcpSocket": {"port": 80}})),
        ),
    );
    scene.other.autoscale(&manifest, 6);
    wait_until_parked(&scene, &manifest, REPLICAS);
    let unscaled = install(
        &scene,
        edited(&deployment(), spec(json!({"replicas": null}))),
    );

    let mut stored = upgrade(&manifest, probed(Value::Null))
        .send_as(&scene.client)
        .ok();

    assert_eq!(containers(&mut stored)[0].get("readinessProbe"), None);
    assert_eq!(stored["spec"]["replicas"], 6);
    assert_eq!(stored_replicas(&scene, &upgrade(&unscaled, replicas(3))), 3);
}

#[test]
fn a_changed_key_of_string_data_is_stored_and_then_counts_as_the_last() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let text = |value: &str| json!({"stringData": {"key": value}});
    let manifest = install(&scene, secret(text("first")));
    let stored_key =
        |value| upgrade(&manifest, text(value)).send_as(&scene.client).ok()["data"]["key"].take();
    scene.meanwhile(&manifest, data(json!({"key": "ZmlsbGVk"})));
    wait_until_parked(&scene, &manifest, KEY);

    assert_eq!(stored_key("second"), "c2Vjb25k");

    scene.meanwhile(&manifest, data(json!({"key": "YWdhaW4="})));
    wait_until_parked(&scene, &manifest, KEY);
    assert_eq!(stored_key("second"), "YWdhaW4=");
}

#[test]
fn a_forced_apply_with_a_version_is_not_made_stale_by_its_own_hand_back() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    for user in [&scene.client, &scene.other] {
        let manifest = parked_deployment(&scene);
        let read = scene.live(&manifest);
        let write = forced(upgrade(&manifest, pinned(&read, replicas(4))));

        assert_eq!(write.send_as(user).ok()["spec"]["replicas"], 4);
    }
    // Anyone else's write still makes it stale.
    let manifest = parked_deployment(&scene);
    let read = scene.live(&manifest);
    scene.meanwhile(&manifest, labels(json!({"touched": "yes"})));
    forced(upgrade(&manifest, pinned(&read, replicas(4))))
        .send_as(&scene.other)
        .conflict();
}

#[test]
fn a_field_that_was_dropped_is_a_change_when_it_comes_back() {
    let scene = Scene::registered(yielding(&["/data/*"]));
    let manifest = install(&scene, config_map(json!({"key": "", "else": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "theirs", "else": "theirs"})));
    wait_until_parked(&scene, &manifest, KEY);

    upgrade(&manifest, data(json!({"key": null})))
        .send_as(&scene.client)
        .ok();

    scene.client.apply(&manifest).conflict();
}

#[test]
fn a_forced_apply_that_yields_leaves_a_sharing_applier_its_field() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    scene
        .other
        .apply(&support::manifest(&manifest, replicas(6)))
        .ok();

    let stored = scene.client.force().apply(&manifest).ok();

    assert_eq!(stored["spec"]["replicas"], 6);
    assert_eq!(owners_of(&stored, REPLICAS), ["other/Apply"]);
}

#[test]
fn an_applier_that_shares_the_replicas_through_scale_cannot_change_them() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let scale = |count| {
        let scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": manifest["metadata"]["name"]}});
        Write::new(Verb::Apply, &manifest, edited(&scale, replicas(count)))
            .to("scale")
            .by("stranger")
    };

    scale(6).send_as(&scene.other).ok();
    parked_deployment(&scene);

    scale(2).send_as(&scene.other).conflict();
}

#[test]
fn a_key_that_string_data_has_just_overwritten_is_parked_at_its_next_change() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, secret(json!({})));
    scene.meanwhile(&manifest, data(json!({"key": "MQ=="})));
    let with_key = upgrade(&manifest, json!({"stringData": {"key": "chart"}}));
    with_key.send_as(&scene.client).ok();

    scene.meanwhile(&manifest, data(json!({"key": "Mg=="})));
    wait_until_parked(&scene, &manifest, KEY);

    assert_eq!(with_key.send_as(&scene.client).ok()["data"]["key"], "Mg==");
}

#[test]
fn a_scale_just_after_a_hand_back_keeps_its_owner() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    upgrade(&manifest, replicas(4))
        .send_as(&scene.client)
        .conflict();

    scene.other.autoscale(&manifest, 7);

    // Of two entries of one name, the API server would keep either.
    assert_eq!(managers(&scene.live(&manifest)).len(), 2);
    upgrade(&manifest, replicas(4))
        .send_as(&scene.client)
        .conflict();
}
