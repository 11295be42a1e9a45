//! A merge must not undo what an earlier webhook did to the write. Here one withdraws an approval
//! whenever the image changes.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::production::rig::Installation;
use support::write::{Write, data, put};
use support::*;

pub const CONDITION: &str = "EarlierMutator";
pub const NEW_IMAGE: &str = "object.data.image != oldObject.data.image";

/// A mutator shows in the status of every registration that covers its namespace. So these tests
/// share a control plane of their own, where each registration covers only one.
pub fn scene_apart() -> Scene {
    static APART: LazyLock<Arc<Stack>> = LazyLock::new(|| Arc::new(Stack::start()));
    let scene = Scene::on(APART.clone());
    scene.register(json!({"namespaceSelector": in_namespace(&scene.name)}));
    scene
}

pub fn in_namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

pub fn updates_of(resource: &str) -> Value {
    json!({"operations": ["UPDATE"], "apiGroups": [""], "apiVersions": ["*"], "resources": [resource]})
}

pub fn when(expression: &str) -> Value {
    json!([{"name": "only", "expression": expression}])
}

/// A write of a new image, from a copy that was read before the old image was approved.
pub fn new_image(scene: &Scene, labels: Value) -> Write {
    let object = config_map(json!({"image": "1", "approved": "no"}));
    let read = scene.create(edited(&object, json!({"metadata": {"labels": labels}})));
    scene.meanwhile(&read, data(json!({"approved": "yes"})));
    put(&read, data(json!({"image": "2"})))
}

/// Waits until the API server has a mutator withdraw the approval in a write that is not stale.
pub fn wait_for_withdrawal(scene: &Scene, write: &Write) {
    eventually("a fresh write loses its approval", || {
        let change = data(json!({"image": "2"}));
        let reply = scene.other.dry_run().merge_patch(&write.target, &change);
        reply.ok()["data"]["approved"] == "no"
    });
}

/// Waits until the status of the scene's registration names a mutator with `part`. Then so do the
/// server's decisions.
#[track_caller]
pub fn wait_for_status(scene: &Scene, part: &str) -> String {
    eventually_ok(&format!("the status has {part:?}"), || {
        let message = status(scene).unwrap_or_default();
        if message.contains(part) {
            Ok(message)
        } else {
            Err(message)
        }
    })
}

/// As `Scene::conflicts`, once the server has seen the mutator.
#[track_caller]
pub fn keeps_its_409(scene: &Scene, write: &Write, why: &[&str]) {
    let mut tries = 0..50;
    eventually("the server has seen the mutator", || {
        let reply = write.send_as(&scene.client.dry_run());
        assert!(tries.next().is_some(), "the write still gets {reply}");
        why.iter()
            .all(|part| reply.warnings.concat().contains(part))
    });
    scene.conflicts(write, &[&[CONDITION], why].concat());
}

/// Waits until the write is merged, and is left with this approval.
#[track_caller]
pub fn merges_with_approval(scene: &Scene, write: &Write, approval: &str) {
    eventually("the merge has the approval", || {
        write.send_as(&scene.client.dry_run()).body["data"]["approved"] == approval
    });
    let stored = write.send_as(&scene.client).without_warnings().ok();
    assert_eq!(stored["data"], json!({"image": "2", "approved": approval}));
}

fn status(scene: &Scene) -> Option<String> {
    let live = scene.live(&scene.registration(json!({})));
    let message = condition(&live, CONDITION)["message"].as_str()?.to_owned();
    Some(message)
}

fn install(scene: &Scene, prefix: &str, choices: Value) -> Value {
    let withdrawer = StandIn::webhook(|request| {
        let image = |copy: &str| &request[copy]["data"]["image"];
        (image("object") != image("oldObject"))
            .then(|| json!([{"op": "add", "path": "/data/approved", "value": "no"}]))
    });
    let name = format!("{prefix}-{}", scene.name);
    let configuration = withdrawer.configuration("Mutating", &name, &scene.name, choices);
    scene.cluster().admin.create(&configuration).ok()
}

#[test]
fn a_stale_write_keeps_its_409_for_as_long_as_an_earlier_webhook_exists() {
    let scene = scene_apart();
    scene.merges(&new_image(&scene, json!({})));
    assert_eq!(status(&scene), None);

    let (configuration, write) = (
        install(&scene, "a", json!({})),
        new_image(&scene, json!({})),
    );
    wait_for_withdrawal(&scene, &write);

    let cure = format!(
        r#"webhook "stand-in.example.com" of "a-{}" needs reinvocationPolicy: IfNeeded"#,
        scene.name
    );
    keeps_its_409(&scene, &write, &["stand-in.example.com", "IfNeeded"]);
    assert_eq!(
        wait_for_status(&scene, "stand-in"),
        format!(
            "stale writes keep their 409 where a merge could undo what an earlier mutator does: {cure}"
        )
    );
    let registration = scene.registration(json!({}));
    (scene.cluster()).wait_for_condition(&registration, "Ready", "True");

    scene.cluster().admin.delete(&configuration).ok();
    eventually("the status forgets it", || status(&scene).is_none());
    merges_with_approval(&scene, &write, "yes");
}

#[test]
fn a_webhook_that_is_reinvoked_or_runs_later_acts_on_the_merged_object() {
    let reinvoked =
        json!({"reinvocationPolicy": "IfNeeded", "matchConditions": when("has(oldObject.data)")});
    for (prefix, choices) in [("a", reinvoked), ("z", json!({}))] {
        let scene = scene_apart();
        install(&scene, prefix, choices);
        let write = new_image(&scene, json!({}));
        wait_for_withdrawal(&scene, &write);

        merges_with_approval(&scene, &write, "no");
        assert_eq!(status(&scene), None);
    }
}

/// The API server never calls a webhook for the first time in its second round.
#[test]
fn reinvocation_is_no_cure_if_only_the_merged_object_meets_the_match_conditions() {
    let scene = scene_apart();
    let conditions = when(&format!("object.data.approved == 'yes' && {NEW_IMAGE}"));
    let choices = json!({"reinvocationPolicy": "IfNeeded", "matchConditions": conditions});
    let (configuration, write) = (install(&scene, "a", choices), new_image(&scene, json!({})));
    wait_for_withdrawal(&scene, &write);

    keeps_its_409(&scene, &write, &["stand-in.example.com"]);
    wait_for_status(&scene, "no match condition on `object`");

    let cure = json!([{"op": "remove", "path": "/webhooks/0/matchConditions"}]);
    scene.other.json_patch(&configuration, &cure).ok();
    merges_with_approval(&scene, &write, "no");
}

#[test]
fn reinvocation_is_no_cure_if_only_the_merged_object_has_the_selected_labels() {
    let scene = scene_apart();
    let both = json!({"mine": "1", "theirs": "1"});
    let choices =
        json!({"reinvocationPolicy": "IfNeeded", "objectSelector": {"matchLabels": both}});
    install(&scene, "a", choices);
    let selected = new_image(&scene, both);
    wait_for_withdrawal(&scene, &selected);
    merges_with_approval(&scene, &selected, "no");

    let labelled = |key: &str| json!({"metadata": {"labels": {key: "1"}}});
    let write = new_image(&scene, json!({"old": "1"}));
    scene.meanwhile(&write.target, labelled("theirs"));

    let write = put(&write.body, labelled("mine"));
    keeps_its_409(&scene, &write, &["stand-in.example.com"]);
}

#[test]
fn an_object_that_the_rules_or_selectors_leave_out_is_merged() {
    let scene = scene_apart();
    let rule = |choices| json!([edited(&updates_of("configmaps"), choices)]);
    let elsewhere = in_namespace("elsewhere");
    for (prefix, choices) in [
        (
            "a",
            json!({"rules": [updates_of("secrets"), updates_of("*/status")]}),
        ),
        (
            "b",
            json!({"rules": rule(json!({"operations": ["CREATE"]}))}),
        ),
        (
            "c",
            json!({"rules": rule(json!({"apiVersions": ["v2"]})), "matchPolicy": "Exact"}),
        ),
        ("ca", json!({"namespaceSelector": elsewhere})),
        (
            "cb",
            json!({"objectSelector": {"matchLabels": {"gated": "yes"}}}),
        ),
    ] {
        install(&scene, prefix, choices);
    }
    let gated = json!({"gated": "yes"});
    let write = new_image(&scene, gated.clone());
    wait_for_withdrawal(&scene, &write);
    keeps_its_409(&scene, &write, &["\"cb-"]);

    let stored = scene.merges(&new_image(&scene, json!({"gated": "no"})));
    assert_eq!(stored["data"], json!({"image": "2", "approved": "yes"}));

    // The label counts on either copy.
    let label = json!({"metadata": {"labels": gated}});
    let write = new_image(&scene, json!({}));
    scene.conflicts(&put(&write.body, label.clone()), &[CONDITION]);
    scene.meanwhile(&write.target, label);
    scene.conflicts(&write, &[CONDITION]);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_server_that_may_not_read_the_webhooks_keeps_every_409_and_ready_says_so() {
    let mut installation = Installation::empty();
    installation.apply_manifests();
    let mut role = installation.get("ClusterRole");
    let rules = role["rules"].as_array_mut().unwrap();
    rules.retain(|rule| !rule.to_string().contains("mutatingadmissionpolicies"));
    installation.cluster.admin.put(&role).ok();
    installation.start_replicas(1);
    let (cluster, registration) = (&installation.cluster, installation.registration(json!({})));
    installation.kubectl("apply", installation.rbac(&registration));
    cluster.admin.create(&registration).ok();

    eventually("the right is named", || {
        let ready = cluster.wait_for_condition(&registration, "Ready", "False");
        let message = ready["message"].as_str().unwrap();
        ready["reason"] == "RoleOutdated" && message.contains("list mutatingwebhookconfigurations")
    });
    eventually("a stale write is reviewed", || {
        let warnings = installation.stale_write().conflict().warnings;
        warnings.concat().contains("cannot be read")
    });

    installation.apply_manifests();
    cluster.wait_for_condition(&registration, "Ready", "True");
    eventually("it merges", || installation.stale_write().is_ok());
}
