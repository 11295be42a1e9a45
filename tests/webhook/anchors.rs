//! The `deconflict` entry over time: API versions come and go, and so does the installation.

use crate::webhook::ownership::taking_over;
use crate::webhook::prelude::*;
use crate::webhook::schemas::{in_version, own_crd};

/// Widgets of the scene's own, stored as `v1` and also served as `v1alpha1`. Returns their group.
fn install_two_versions(scene: &Scene) -> String {
    let (mut crd, group) = own_crd(scene);
    add_version(&mut crd, "v1alpha1");
    scene.cluster().install_crd(&crd);
    group
}

fn drop_the_old_version(scene: &Scene) {
    let (crd, group) = own_crd(scene);
    scene.cluster().install_crd(&crd);
    let path = format!("/apis/{group}/v1alpha1/widgets");
    eventually("the version is gone", || {
        scene.other.get_path(&path).code == 404
    });
}

fn take_over_widgets(scene: &Scene, group: &str) -> Value {
    scene.register(edited(
        &taking_over(&["old"], "Release"),
        covering(group, &["widgets"]),
    ))
}

fn resize(object: &Value, size: u32) -> Write {
    fresh_apply(object, spec(json!({"size": size})))
}

/// A widget that the client applies as `v1`, with an anchor that was left behind in `v1alpha1`.
fn with_old_anchor(scene: &Scene, group: &str) -> Value {
    let object = scene.place(in_version(&widget(json!({})), group, "v1"));
    let mut entries =
        resize(&object, 1).send_as(&scene.client).ok()["metadata"]["managedFields"].take();
    entries.as_array_mut().unwrap().push(json!({
        "manager": "deconflict", "operation": "Apply", "apiVersion": format!("{group}/v1alpha1"),
        "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:labels": {"f:deconflict.dev/anchor": {}}}},
    }));
    scene.meanwhile(&object, json!({"metadata": {"managedFields": entries}}))
}

#[test]
fn an_anchor_follows_the_applier_to_a_new_version() {
    let scene = Scene::new();
    let group = install_two_versions(&scene);
    take_over_widgets(&scene, &group);
    let old = scene.place(in_version(&widget(json!({"size": 1})), &group, "v1alpha1"));
    let created = scene.client.manager("old").create(&old).ok();
    assert_eq!(managers(&created), ["deconflict/Apply"]);
    let object = in_version(&old, &group, "v1");
    resize(&object, 2).send_as(&scene.client).ok();

    drop_the_old_version(&scene);

    let stored = scene.applies(&resize(&object, 3));
    assert_eq!(managers(&stored), ["client/Apply", "deconflict/Apply"]);
}

#[test]
fn the_sweep_repairs_an_anchor_whose_version_is_gone() {
    let scene = Scene::new();
    let group = install_two_versions(&scene);
    let object = with_old_anchor(&scene, &group);
    drop_the_old_version(&scene);
    resize(&object, 2).send_as(&scene.client).expect_code(500);

    scene
        .cluster()
        .wait_until_swept(&take_over_widgets(&scene, &group));

    assert_eq!(
        managers(&scene.live(&object)),
        ["client/Apply", "deconflict/Apply"]
    );
    assert_eq!(scene.applies(&resize(&object, 2))["spec"]["size"], 2);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_hand_back_after_a_removal_removes_the_anchors_and_nothing_else() {
    let mut stack = Stack::start();
    eventually("it is installed", || {
        stack
            .webhook
            .logs()
            .contains("wrote the webhook configuration")
    });
    let configuration = stack.cluster.webhook_configuration();
    stack.webhook.stop();
    stack.cluster.admin.delete(&configuration).ok();
    let scene = Scene::on(stack);
    let group = install_two_versions(&scene);
    let [before, broken] = [(); 2].map(|()| with_old_anchor(&scene, &group));
    let keep = |object: &Value, entries: Value| {
        scene.meanwhile(object, json!({"metadata": {"managedFields": entries}}))
    };
    let entries = before["metadata"]["managedFields"].as_array().unwrap();
    let anchor = entries
        .iter()
        .find(|entry| entry["manager"] == "deconflict");
    let alone = keep(&before, json!([anchor]));
    let plain = scene.create(in_version(&widget(json!({"size": 1})), &group, "v1"));
    let untracked = keep(
        &scene.create(in_version(&widget(json!({})), &group, "v1")),
        json!([{}]),
    );
    // It has to work even after the harm is done.
    drop_the_old_version(&scene);

    stdout_of(scene.cluster().deconflict().args(["sweep", "--hand-back"]));

    let repaired = scene.live(&broken);
    assert_eq!(managers(&repaired), ["client/Apply"]);
    assert_eq!(repaired["spec"], broken["spec"]);
    assert!(managers(&scene.live(&alone)).is_empty());
    assert_eq!(
        [scene.live(&plain), scene.live(&untracked)],
        [plain, untracked]
    );
    resize(&broken, 2).send_as(&scene.client).ok();
}
