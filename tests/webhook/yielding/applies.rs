//! What an apply does at a yielded path.

use super::*;

/// Checks the prediction of inspection too.
#[track_caller]
fn yields(scene: &Scene, write: &Write, path: &str) -> Value {
    scene
        .send(write, &["Normalized"])
        .warns(&["Yielded", path])
        .ok()
}

#[test]
fn the_replicas_of_an_autoscaler_outlast_each_apply() {
    let scene = Scene::new();
    let manifest = scaled_deployment(&scene);
    let paused = upgrade(&manifest, spec(json!({"paused": true})));
    paused.send_as(&scene.client).conflict();
    let registration = scene.register(yielding(&["/spec/replicas"]));
    scene.cluster().wait_until_swept(&registration);

    let stored = yields(&scene, &paused, "/spec/replicas");

    assert_eq!(
        (&stored["spec"]["replicas"], &stored["spec"]["paused"]),
        (&json!(6), &json!(true))
    );
    assert_eq!(owners_of(&stored, &["f:spec", "f:replicas"]), [""; 0]);
    // An applier that got a new version for each apply would never come to rest.
    eventually("an entry would get a new time", || {
        let entries = stored["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .iter();
        let newest = entries
            .filter_map(|entry| entry["time"].as_str())
            .max()
            .unwrap();
        jiff::Timestamp::now()
            .duration_since(newest.parse().unwrap())
            .as_secs()
            >= 1
    });
    assert_eq!(yields(&scene, &paused, "/spec/replicas"), stored);
}

#[test]
fn a_path_that_the_manager_still_owns_changes_as_usual() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = install(&scene, edited(&deployment(), replicas(1)));

    assert_eq!(
        scene.applies(&upgrade(&manifest, replicas(3)))["spec"]["replicas"],
        3
    );
}

#[test]
fn it_goes_by_field_manager_whoever_sends_the_apply() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let write = upgrade(&manifest, labels(json!({"by": "colleague"})));

    let stored = write
        .send_as(&scene.other)
        .warns(&["Yielded", "/spec/replicas"])
        .ok();

    assert_eq!(
        (
            &stored["spec"]["replicas"],
            &stored["metadata"]["labels"]["by"]
        ),
        (&json!(6), &json!("colleague"))
    );
    let question =
        json!({"verb": "apply", "user": "other", "fieldManager": "client", "object": write.body});
    assert_eq!(scene.ask(&question)["reason"], "Yielded");
}

#[test]
fn a_forced_apply_of_the_same_manifest_yields_too() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);

    let stored = yields(
        &scene,
        &forced(upgrade(&manifest, json!({}))),
        "/spec/replicas (",
    );

    assert_eq!(stored["spec"]["replicas"], 6);
}

#[test]
fn another_applier_s_field_is_a_real_conflict() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = install(&scene, edited(&deployment(), replicas(1)));
    let theirs = support::manifest(&manifest, replicas(6));
    scene.other.force().apply(&theirs).ok();
    parked_deployment(&scene);

    scene.is_blocked_by(&upgrade(&manifest, json!({})), "other");
}

#[test]
fn a_preserved_path_stays_whatever_the_manifest_says() {
    let choices = edited(
        &yielding(&["/data/key"]),
        json!({"preserve": ["/data/key"]}),
    );
    let scene = Scene::registered(choices);
    let manifest = install(&scene, config_map(json!({"key": "first"})));
    scene.meanwhile(&manifest, data(json!({"key": "filled"})));
    wait_until_parked(&scene, &manifest, KEY);

    for value in [json!("second"), Value::Null, json!("third")] {
        for user in [&scene.other, &scene.client] {
            let stored = upgrade(&manifest, data(json!({"key": value})))
                .send_as(user)
                .ok();
            assert_eq!(stored["data"]["key"], "filled", "{value}");
        }
    }
}

#[test]
fn an_update_under_the_same_manager_changes_the_path() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);

    let both = edited(
        &replicas(2),
        pod_spec(json!({"containers": [{"name": "app", "image": "app:2"}]})),
    );

    assert_eq!(
        scene
            .client
            .merge_patch(&manifest, &both)
            .without_warnings()
            .ok()["spec"]["replicas"],
        2
    );
}

#[test]
fn a_stale_apply_is_merged_and_yields() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);
    let read = scene.live(&manifest);
    scene.meanwhile(&manifest, labels(json!({"touched": "yes"})));
    let write = upgrade(&manifest, pinned(&read, spec(json!({"paused": true}))));

    let stored = scene
        .send(&write, &["Rebased"])
        .warns(&["/spec/replicas"])
        .ok();

    assert_eq!(
        (&stored["spec"]["replicas"], &stored["spec"]["paused"]),
        (&json!(6), &json!(true))
    );
}

#[test]
fn the_keys_that_an_operator_filled_in_stay_beside_those_of_the_chart() {
    for path in ["/data", "/data/*", "/data/key"] {
        let scene = Scene::registered(yielding(&[path]));
        let manifest = install(&scene, secret(data(json!({"key": "", "own": "MQ=="}))));
        for filled in ["Zmlyc3Q=", "cmVuZXdlZA=="] {
            scene.meanwhile(&manifest, data(json!({"key": filled})));
            wait_until_parked(&scene, &manifest, KEY);

            let stored = yields(
                &scene,
                &upgrade(&manifest, data(json!({"own": filled}))),
                "/data/key",
            );

            assert_eq!(
                stored["data"],
                json!({"key": filled, "own": filled}),
                "{path}"
            );
        }
    }
}

#[test]
fn a_field_in_each_item_of_a_list_is_yielded_by_its_key() {
    let scene = Scene::registered(yielding(&["/spec/parts/*/weight"]));
    let parts = |parts: [(&str, u8); 2]| {
        spec(json!({"parts": parts.map(|(name, weight)| json!({"name": name, "weight": weight}))}))
    };
    let manifest = install(
        &scene,
        edited(&widget(json!({})), parts([("a", 1), ("b", 1)])),
    );
    scene.meanwhile(&manifest, parts([("a", 1), ("b", 9)]));
    wait_until_parked(
        &scene,
        &manifest,
        &["f:spec", "f:parts", r#"k:{"name":"b"}"#, "f:weight"],
    );

    let stored = yields(
        &scene,
        &upgrade(&manifest, parts([("b", 1), ("a", 2)])),
        "/spec/parts/1/weight",
    );

    assert_eq!(stored["spec"], parts([("b", 9), ("a", 2)])["spec"]);
}

/// With its owner, the field would have stayed when the rest of its map was dropped.
#[test]
fn a_parked_value_outlasts_the_map_that_the_manifest_drops() {
    let scene = Scene::registered(yielding(&["/spec/settings/theirs"]));
    let manifest = install(
        &scene,
        widget(json!({"size": 1, "settings": {"own": "1", "theirs": ""}})),
    );
    scene.meanwhile(&manifest, spec(json!({"settings": {"theirs": "1"}})));
    wait_until_parked(&scene, &manifest, &["f:spec", "f:settings", "f:theirs"]);

    let stored = upgrade(&manifest, spec(json!({"settings": null})))
        .send_as(&scene.client)
        .ok();

    assert_eq!(stored["spec"]["settings"], json!({"theirs": "1"}));
}

#[test]
fn a_list_that_holds_another_key_twice_is_protected_too() {
    let scene = Scene::registered(yielding(&["/spec/template/spec/containers/*/env"]));
    let env = |env: Value| {
        pod_spec(json!({"containers": [{"name": "app", "image": "app:1", "env": env}]}))
    };
    let variable = |name: &str, value: &str| json!({"name": name, "value": value});
    let manifest = install(
        &scene,
        edited(
            &deployment(),
            env(json!([variable("TOKEN", "chart"), variable("OWN", "1")])),
        ),
    );
    let filled = json!([
        variable("TOKEN", "filled"),
        variable("OWN", "1"),
        variable("X", "1"),
        variable("X", "2")
    ]);
    scene.meanwhile(&manifest, env(filled.clone()));
    wait_until_parked(
        &scene,
        &manifest,
        &[
            "f:spec",
            "f:template",
            "f:spec",
            "f:containers",
            r#"k:{"name":"app"}"#,
            "f:env",
            r#"k:{"name":"TOKEN"}"#,
            "f:value",
        ],
    );

    let stored = scene.client.apply(&manifest).warns(&["Yielded"]).ok();

    assert_eq!(
        stored["spec"]["template"]["spec"]["containers"][0]["env"],
        filled
    );
}

#[test]
fn a_patch_under_the_same_manager_can_remove_a_yielded_key() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    for user in [scene.client.clone(), scene.other.manager("client")] {
        let manifest = install(&scene, config_map(json!({"key": "", "own": "1"})));
        scene.meanwhile(&manifest, data(json!({"key": "filled"})));
        wait_until_parked(&scene, &manifest, KEY);

        let stored = user
            .merge_patch(&manifest, &data(json!({"key": null, "own": "2"})))
            .without_warnings()
            .ok();

        assert_eq!(stored["data"], json!({"own": "2"}));
    }
}

#[test]
fn string_data_does_not_get_past_a_yielded_key() {
    for path in ["/data/*", "/data/key"] {
        let scene = Scene::registered(yielding(&[path]));
        let chart = json!({"data": {"own": "MQ=="}, "stringData": {"key": "chart"}});
        let manifest = install(&scene, secret(chart));
        scene.meanwhile(&manifest, data(json!({"key": "ZmlsbGVk"})));
        wait_until_parked(&scene, &manifest, KEY);

        // Some of these fall within one second, and so leave the manager's entry as it was.
        for user in [scene.client.clone(), scene.other.manager("client")] {
            for own in ["MQ==", "Mg==", "Mw==", "NA=="] {
                let upgrade = edited(&manifest, data(json!({"own": own})));

                let stored = user.apply(&upgrade).warns(&["Yielded"]).ok();

                assert_eq!(
                    stored["data"],
                    json!({"own": own, "key": "ZmlsbGVk"}),
                    "{path}"
                );
            }
        }
    }
}

#[test]
fn quick_patches_under_the_same_manager_are_no_apply_of_string_data() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(
        &scene,
        secret(json!({"data": {"key": ""}, "stringData": {"own": "chart"}})),
    );
    scene.meanwhile(&manifest, data(json!({"key": "ZmlsbGVk"})));
    wait_until_parked(&scene, &manifest, KEY);
    let colleague = scene.other.manager("client");
    colleague
        .merge_patch(&manifest, &data(json!({"own": "MQ=="})))
        .ok();

    let stored = colleague
        .merge_patch(&manifest, &data(json!({"own": "Mg==", "key": null})))
        .ok();

    assert_eq!(stored["data"], json!({"own": "Mg=="}));
}
