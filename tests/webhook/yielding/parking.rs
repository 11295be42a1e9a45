//! What the sweep parks, and what it must not.

use super::*;

#[test]
fn only_the_listed_paths_leave_another_manager_s_entry() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let manifest = install(&scene, config_map(json!({"key": "", "else": ""})));
    let written = scene.meanwhile(&manifest, data(json!({"key": "1", "else": "1"})));

    let swept = wait_until_parked(&scene, &manifest, KEY);

    assert_eq!(swept["data"], written["data"]);
    assert_eq!(owners_of(&swept, &["f:data", "f:else"]), ["other/Update"]);
    scene.is_blocked_by(&upgrade(&manifest, json!({})), "other");
}

#[test]
fn only_the_other_writer_s_first_write_is_followed_by_a_patch() {
    let scene = Scene::registered(yielding(&["/data/*"]));
    let manifest = install(&scene, config_map(json!({"key": "", "else": ""})));
    scene.meanwhile(&manifest, data(json!({"key": "0"})));
    let mut answer = wait_until_parked(&scene, &manifest, KEY);

    for (key, value) in [("key", "1"), ("else", "2"), ("key", "3")] {
        answer = scene
            .other
            .put(&edited(&answer, data(json!({key: value}))))
            .ok();
        assert_eq!(
            parked_by(&answer, &["f:data", &format!("f:{key}")]),
            ["other/Update"]
        );
    }

    // The sweep has seen all of that by the time that it parks a later object.
    let later = install(&scene, config_map(json!({"key": ""})));
    scene.meanwhile(&later, data(json!({"key": "0"})));
    wait_until_parked(&scene, &later, KEY);
    assert_eq!(scene.live(&manifest), answer);
    assert_eq!(scene.other.put(&answer).ok(), answer);
    assert_eq!(scene.client.apply(&manifest).ok()["data"], answer["data"]);
}

#[test]
fn a_registration_that_only_yields_leaves_everything_else_alone() {
    let scene = Scene::registered(yielding(&["/spec/replicas", "/data/key"]));
    let untracked = scene.create(config_map(json!({"else": "1"})));
    let untracked = scene.meanwhile(&untracked, json!({"metadata": {"managedFields": [{}]}}));
    let updated = scene
        .client
        .create(&scene.place(config_map(json!({"key": "1"}))))
        .ok();
    let of_another_tool = scene.place(edited(&deployment(), replicas(1)));
    scene
        .other
        .manager("argocd-controller")
        .apply(&of_another_tool)
        .ok();
    scene.other.autoscale(&of_another_tool, 6);
    let of_another_tool = scene.live(&of_another_tool);

    parked_deployment(&scene);
    let later = install(&scene, config_map(json!({"key": ""})));
    scene.meanwhile(&later, data(json!({"key": "0"})));
    wait_until_parked(&scene, &later, KEY);

    for object in [&untracked, &updated, &of_another_tool] {
        assert_eq!(&scene.live(object), object);
    }
    scene.is_blocked_by(
        &fresh_apply(&untracked, data(json!({"else": ""}))),
        "before-first-apply",
    );
}

#[test]
fn two_registrations_yield_on_one_object_and_neither_is_hidden() {
    let scene = Scene::registered(yielding(&["/data/key"]));
    let later = json!({"metadata": {"name": format!("{}-later", scene.name)}});
    let second = edited(&scene.registration(yielding(&["/data/else"])), later);
    let second = scene.cluster().register(&second);
    let manifest = install(&scene, secret(data(json!({"key": "", "else": ""}))));
    let filled = scene.meanwhile(&manifest, data(json!({"key": "MQ==", "else": "Mg=="})));
    wait_until_parked(&scene, &manifest, KEY);
    wait_until_parked(&scene, &manifest, &["f:data", "f:else"]);

    assert_eq!(scene.client.apply(&manifest).ok()["data"], filled["data"]);
    assert_eq!(condition(&second, "Hidden"), &Value::Null);
    scene.cluster().admin.delete(&second).ok();
}

/// The API server records no owner for a Scale whose replicas have none.
#[test]
fn an_autoscaler_s_later_writes_need_no_parking() {
    let scene = Scene::registered(yielding(&["/spec/replicas"]));
    let manifest = parked_deployment(&scene);

    for count in 2..5 {
        assert_eq!(scene.other.autoscale(&manifest, count), 0);
        assert_eq!(
            scene.client.apply(&manifest).ok()["spec"]["replicas"],
            count
        );
    }
}

#[test]
fn audit_mode_parks_nothing_and_says_that_enforce_would() {
    let scene = Scene::new();
    let manifest = scaled_deployment(&scene);
    let before = scene.live(&manifest);

    let registration = scene.register(edited(
        &yielding(&["/spec/replicas"]),
        json!({"mode": "Audit"}),
    ));

    eventually("the work is found", || {
        condition(&scene.live(&registration), "Swept")["reason"] == "AuditMode"
    });
    assert_eq!(scene.live(&manifest), before);
    let answer = scene.ask(
        &json!({"verb": "apply", "user": scene.name, "fieldManager": "client", "object": manifest}),
    );
    assert_eq!(
        (&answer["reason"], &answer["takeoverClears"]),
        (&json!("FieldOwned"), &json!(true))
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn nothing_is_parked_while_the_api_server_cannot_reach_the_webhook() {
    let unreachable = WebhookOptions {
        url: Some(Port::reserve().url("https")),
        ..Default::default()
    };
    let scene = Scene::on(Stack::start_with(
        ControlPlaneOptions::default(),
        unreachable,
    ));
    let manifest = install(
        &scene,
        config_map(json!({"yielded": "", "preserved": "", "old": ""})),
    );
    scene.meanwhile(
        &manifest,
        data(json!({"yielded": "1", "preserved": "1", "old": "1"})),
    );
    let choices =
        json!({"ownership": {"formerManagers": ["other"]}, "preserve": ["/data/preserved"]});
    let registration = scene
        .other
        .create(&scene.registration(edited(&yielding(&["/data/yielded"]), choices)))
        .ok();

    scene
        .cluster()
        .wait_for_condition(&registration, "Ready", "False");
    let swept = eventually_some("the other key is taken over", || {
        Some(scene.live(&manifest)).filter(|live| owners_of(live, &["f:data", "f:old"]).is_empty())
    });

    for key in ["f:yielded", "f:preserved"] {
        assert_eq!(owners_of(&swept, &["f:data", key]), ["other/Update"]);
    }
    let waiting = scene
        .cluster()
        .wait_for_condition(&registration, "Swept", "False");
    assert!(
        waiting["message"]
            .as_str()
            .unwrap()
            .contains("known to work"),
        "{waiting}"
    );
}

#[test]
fn a_ca_bundle_that_no_webhook_could_protect_keeps_its_owner() {
    let path = "/webhooks/*/clientConfig/caBundle";
    for choices in [
        yielding(&[path]),
        json!({"ownership": {"manager": "client", "formerManagers": ["other"]}, "preserve": [path]}),
    ] {
        let scene = Scene::new();
        let with_bundle = |bundle| support::objects::idle_webhook(&scene.name, bundle);
        let chart = with_bundle("");
        scene.client.apply(&chart).ok();
        scene.meanwhile(&chart, with_bundle("Y2E="));
        let rule = json!({"apiGroups": ["admissionregistration.k8s.io"], "resources": ["validatingwebhookconfigurations"], "resourceNames": [scene.name]});
        let choices = edited(
            &choices,
            json!({"resources": [rule], "clusterScoped": true}),
        );

        let registration = scene.other.create(&scene.registration(choices)).ok();

        let ready = scene
            .cluster()
            .wait_for_condition(&registration, "Ready", "False");
        assert_eq!(ready["reason"], "Unprotectable");
        assert!(
            ready["message"]
                .as_str()
                .unwrap()
                .contains("out of the chart"),
            "{ready}"
        );
        scene.cluster().wait_until_swept(&registration);
        scene.client.apply(&chart).conflict();
        assert_eq!(
            scene.live(&chart)["webhooks"][0]["clientConfig"]["caBundle"],
            "Y2E="
        );
    }
}

#[test]
fn a_transfer_gives_the_manager_no_protected_path() {
    let choices = json!({"ownership": {"formerManagers": ["creator"], "takeover": "Transfer"}});
    let scene = Scene::registered(edited(&yielding(&["/data/key"]), choices));
    let object = scene.create(config_map(json!({"key": "1", "own": "1"})));

    let swept = eventually_some("the other key is transferred", || {
        Some(scene.live(&object))
            .filter(|live| owners_of(live, &["f:data", "f:own"]) == ["client/Apply"])
    });

    assert_eq!(owners_of(&swept, KEY), ["creator/Update"]);
}

#[test]
fn the_command_parks_nothing_and_says_so() {
    let scene = Scene::new();
    let manifest = scaled_deployment(&scene);
    let (before, registration) = (
        scene.live(&manifest),
        scene.registration(yielding(&["/spec/replicas"])),
    );
    let file = scene
        .cluster()
        .sandbox
        .write(&format!("{}.json", scene.name), registration.to_string());

    let output = scene
        .cluster()
        .deconflict()
        .args(["sweep", "-n", &scene.name, "-f"])
        .arg(file)
        .output()
        .unwrap();

    let warning = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && warning.contains("only a running server"),
        "{output:?}"
    );
    assert_eq!(scene.live(&manifest), before);
}

#[test]
fn another_registration_s_takeover_leaves_a_yielded_or_preserved_path_alone() {
    let transfer = json!({"ownership": {"manager": "client", "formerManagers": ["creator"], "takeover": "Transfer"}});
    for reserving in [yielding(&["/data/key"]), json!({"preserve": ["/data/key"]})] {
        let scene = Scene::new();
        let swept = scene.create(config_map(json!({"key": "filled", "own": "1"})));
        // The later name, so that the takeover comes first and decides the client's writes.
        let later = json!({"metadata": {"name": format!("{}-later", scene.name)}});
        let second = scene
            .cluster()
            .register(&edited(&scene.registration(reserving), later));
        scene.register(transfer.clone());
        let created = scene
            .client
            .manager("creator")
            .create(&scene.place(config_map(json!({"key": "filled", "own": "1"}))))
            .ok();

        for object in [swept, created] {
            eventually("only the other key is transferred", || {
                let live = scene.live(&object);
                owners_of(&live, &["f:data", "f:own"]) == ["client/Apply"]
                    && [owners_of(&live, KEY), parked_by(&live, KEY)].concat() == ["creator/Update"]
            });
            scene
                .client
                .apply(&manifest(&object, data(json!({"key": ""}))));
            assert_eq!(scene.live(&object)["data"]["key"], "filled");
        }
        scene.cluster().admin.delete(&second).ok();
    }
}

#[test]
fn doctor_awaits_no_takeover_of_a_field_that_the_sweep_spares() {
    let scene = Scene::new();
    let later = json!({"metadata": {"name": format!("{}-later", scene.name)}});
    let preserving = edited(
        &scene.registration(json!({"preserve": ["/data/key"]})),
        later,
    );
    scene.cluster().register(&preserving);
    let object = scene.create(config_map(json!({"key": "1", "else": "1"})));
    let takeover = json!({"ownership": {"manager": "client", "formerManagers": ["creator"]}});
    scene.cluster().wait_until_swept(&scene.register(takeover));
    let name = format!("configmap/{}", object["metadata"]["name"].as_str().unwrap());

    let mut doctor = scene.cluster().deconflict();
    let output = doctor
        .args(["doctor", &name, "-n", &scene.name, "--as", &scene.name])
        .output()
        .unwrap();

    let findings = String::from_utf8_lossy(&output.stdout);
    assert_eq!(owners_of(&scene.live(&object), KEY), ["creator/Update"]);
    assert!(
        findings.contains("owners") && !findings.contains("has not happened yet"),
        "{findings}"
    );
    scene.cluster().admin.delete(&preserving).ok();
}

#[test]
fn a_release_of_a_program_that_embeds_helm_is_not_helm_s() {
    let scene = Scene::new();
    let released = annotations(json!({"meta.helm.sh/release-name": "web"}));
    let manifest = scene.place(edited(&edited(&deployment(), replicas(1)), released));
    scene.other.manager("helm-controller").apply(&manifest).ok();
    scene.other.autoscale(&manifest, 6);
    let before = scene.live(&manifest);

    let ownership = json!({"ownership": {"manager": "helm", "yield": ["/spec/replicas"]}});
    scene.cluster().wait_until_swept(&scene.register(ownership));

    assert_eq!(scene.live(&manifest), before);
}
