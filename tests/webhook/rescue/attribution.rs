//! `recomputed` replaces only what the client itself wrote.

use super::*;

#[test]
fn another_manager_s_different_change_conflicts_and_its_same_change_passes() {
    let scene = Scene::sharing(recomputing(&["/status"]));
    for object in both_kinds() {
        let read = scene.create(object);
        let theirs = other_reports(&scene, &read, conditions(&[since(1, "Ready", "False")]));
        let ready = |status| put(&read, conditions(&[since(2, "Ready", status)])).to("status");

        scene.conflicts(&ready("True"), &["BothChanged", "other"]);
        assert_eq!(scene.merges(&ready("False")), theirs);
    }
}

#[test]
fn another_manager_s_field_outlives_a_replaced_statement() {
    let scene = Scene::sharing(recomputing(&["/status"]));
    let read = scene.create(widget(json!({})));
    reports(&scene, &read, status(json!({"size": 1})));
    other_reports(&scene, &read, status(json!({"phase": "theirs"})));

    let stored = scene.merges(&put(&read, status(json!({"size": 2}))).to("status"));

    assert_eq!(stored["status"], json!({"size": 2, "phase": "theirs"}));
    assert_eq!(
        owners_of(&stored, &["f:status", "f:phase"]),
        ["other/Update/status"]
    );
}

#[test]
fn a_manager_that_comes_from_the_user_agent_is_recognised() {
    let scene = Scene::sharing(recomputing(&["/status"]));
    let operator = scene.client.user_agent("operator/v1").status();
    for object in both_kinds() {
        let read = scene.create(object);
        let ready = |status| edited(&read, conditions(&[since(0, "Ready", status)]));
        operator.put(&ready("False")).ok();

        scene
            .client
            .user_agent("stranger/v1")
            .status()
            .put(&ready("True"))
            .conflict();
        let stored = operator.put(&ready("True")).ok();

        assert_eq!(condition(&stored, "Ready")["status"], "True");
    }
}

#[test]
fn a_later_write_of_the_client_does_not_hide_another_manager_s_condition() {
    let scene = Scene::sharing(recomputing(&["/status"]));
    let read = scene.create(widget(json!({})));
    let theirs = since(0, "Ready", "False");
    let seen = other_reports(&scene, &read, conditions(&[since(0, "Ready", "False")]));
    let latest = reports(
        &scene,
        &seen,
        conditions(&[theirs.clone(), since(0, "Synced", "False")]),
    );
    assert_eq!(
        owners_of(&latest, &["f:status", "f:conditions"]),
        ["client/Update/status"]
    );
    let affirm = |kind| put(&read, conditions(&[since(1, kind, "True")])).to("status");

    scene.conflicts(&affirm("Ready"), &["BothChanged"]);

    let stored = scene.merges(&affirm("Synced"));
    assert_eq!(
        stored["status"]["conditions"],
        json!([theirs, since(1, "Synced", "True")])
    );
}

#[test]
fn a_later_write_of_the_client_does_not_hide_an_item_of_an_atomic_list() {
    let scene = Scene::sharing(recomputing(&["/spec"]));
    let args = |args: &[&str]| spec(json!({"args": args}));
    let read = scene.create(widget(json!({})));
    let seen = scene.meanwhile(&read, args(&["theirs"]));
    put(&seen, args(&["theirs", "mine"]))
        .send_as(&scene.client)
        .ok();

    scene.conflicts(&put(&read, args(&["new"])), &["BothChanged"]);
    scene.merges(&put(&seen, args(&["theirs", "new"])));
}

#[test]
fn a_list_that_is_many_versions_away_is_still_the_client_s_own() {
    let scene = Scene::sharing(recomputing(&["/status"]));
    let read = scene.create(widget(json!({})));
    reports(&scene, &read, conditions(&[since(0, "Ready", "False")]));
    for count in 0..20 {
        scene.meanwhile(&read, labels(json!({"count": count.to_string()})));
    }

    let write = put(&read, conditions(&[since(1, "Ready", "True")])).to("status");

    assert_eq!(condition(&scene.merges(&write), "Ready")["status"], "True");
}

#[test]
fn a_removal_is_the_client_s_own_only_if_nobody_else_writes_there() {
    let scene = Scene::registered(recomputing(&["/status/phase", "/status/size"]));
    let removal = status(json!({"phase": null}));
    let start = || {
        reports(
            &scene,
            &scene.create(widget(json!({}))),
            status(json!({"phase": "a", "size": 1})),
        )
    };

    let read = start();
    reports(&scene, &read, removal.clone());
    let stored = scene.merges(&put(&read, status(json!({"phase": "b"}))).to("status"));
    assert_eq!(stored["status"], json!({"phase": "b", "size": 1}));

    let read = start();
    other_reports(&scene, &read, status(json!({"entries": {"x": "1"}})));
    other_reports(&scene, &read, removal);
    scene.conflicts(
        &put(&read, status(json!({"size": 2}))).to("status"),
        &["Blended"],
    );
    scene.conflicts(
        &put(&read, status(json!({"phase": "b"}))).to("status"),
        &["BothChanged"],
    );
}

#[test]
fn another_manager_s_scale_to_zero_is_not_the_client_s_own() {
    let scene = Scene::registered(recomputing(&["/spec/replicas"]));
    for other in [scene.other.clone(), scene.other.scale()] {
        let object = scene.client.create(&scene.place(deployment())).ok();
        let read = scene.client.scale().get(&object).ok();
        other
            .merge_patch(&object, &spec(json!({"replicas": 0})))
            .ok();

        let write = Write::new(
            Verb::Put,
            &object,
            edited(&read, spec(json!({"replicas": 5}))),
        );

        scene.conflicts(&write.to("scale"), &["BothChanged"]);
    }
}

#[test]
fn another_manager_s_removal_from_a_list_whose_keys_repeat_is_kept() {
    let scene = Scene::sharing(recomputing(&["/spec"]));
    let container = |image: &str, names: &[&str]| {
        let env = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
        pod_spec(json!({"containers": [{"name": "app", "image": image, "env": env}]}))
    };
    let desired = scene.place(edited(&deployment(), container("1", &["A", "A", "B"])));
    let read = scene.client.create(&desired).ok();
    let live = scene.meanwhile(
        &read,
        edited(&container("1", &["A", "A"]), labels(json!({"theirs": "1"}))),
    );

    put(&read, container("2", &["A", "A", "B"]))
        .send_as(&scene.client)
        .conflict();

    assert_eq!(scene.live(&read), live);
}
