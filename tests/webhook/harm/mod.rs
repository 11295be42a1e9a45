//! The rules against harm, one file a rule. They hold whatever is registered, so each test runs under
//! every setting in [`settings`] that it applies to.

mod changed_hands;
mod conditions;
mod deletion;
mod doomed;
mod false_apply;
mod gauges;
mod halves;
mod locks;
mod own_status;
mod readers;
mod slipped_index;
mod snapshots;

use std::{ops::Deref, sync::LazyLock};

use crate::webhook::prelude::*;

/// Each is the `staleWrites` of one registration.
fn settings() -> Vec<Value> {
    vec![
        json!({}),
        json!({"sameValue": "Accept"}),
        json!({"recomputed": ["/status"]}),
        json!({"strategy": "Overwrite"}),
    ]
}

/// An apply cannot remove what it does not own, so removals use only these.
const UPDATES: [Form; 2] = [put, patch];

/// A scene whose client is registered with one setting. So is the group that has the scene's name.
struct Registered {
    scene: Scene,
    stale_writes: Value,
}

/// A registration takes a second to become ready, so all tests share one for each setting.
/// The last line that a failed test printed names the setting that it failed under.
fn every_setting() -> impl Iterator<Item = &'static Registered> {
    static ALL: LazyLock<Vec<Registered>> =
        LazyLock::new(|| settings().into_iter().map(Registered::new).collect());
    ALL.iter()
        .inspect(|scene| println!("staleWrites: {}", scene.stale_writes))
}

fn merging() -> impl Iterator<Item = &'static Registered> {
    every_setting().filter(|scene| !scene.overwrites())
}

/// The default, and `recomputed: [/status]`.
fn refusing_same_values() -> impl Iterator<Item = &'static Registered> {
    every_setting().filter(|scene| !scene.accepts_same_values())
}

fn overwriting() -> impl Iterator<Item = &'static Registered> {
    every_setting().filter(|scene| scene.overwrites())
}

impl Registered {
    fn new(stale_writes: Value) -> Self {
        let scene = Scene::new();
        locks::serve_resource_claims(scene.cluster());
        let rule = |group: &str, names: &[&str]| {
            // A client that lists a status by its name would be taken for that object's controller.
            let resources = [names, &["*/status"]].concat();
            json!({"apiGroups": [group], "resources": resources})
        };
        scene.register(json!({
            "subjects": [{"kind": "User", "name": scene.name}, {"kind": "Group", "name": scene.name}],
            "resources": [
                {"apiGroups": [""], "resources": ["configmaps", "secrets"]},
                {"apiGroups": ["apps"], "resources": ["deployments/scale"]},
                {"apiGroups": ["certificates.k8s.io"], "resources": ["certificatesigningrequests/approval"]},
                rule("", &["pods", "nodes", "persistentvolumes", "persistentvolumeclaims"]),
                rule("apps", &["deployments", "statefulsets"]),
                rule("batch", &["jobs"]),
                rule("certificates.k8s.io", &["certificatesigningrequests"]),
                rule("example.com", &["widgets"]),
                rule("policy", &["poddisruptionbudgets"]),
                rule("resource.k8s.io", &["resourceclaims"]),
            ],
            "clusterScoped": true,
            "staleWrites": stale_writes,
        }));
        Self {
            scene,
            stale_writes,
        }
    }

    fn overwrites(&self) -> bool {
        self.stale_writes["strategy"] == "Overwrite"
    }

    /// Whether a change that both sides made passes anywhere in the object. Only then does a patch,
    /// which carries the other writer's changes along.
    fn accepts_same_values(&self) -> bool {
        self.overwrites() || self.stale_writes["sameValue"] == "Accept"
    }

    fn recomputes(&self) -> bool {
        self.stale_writes["recomputed"].is_array()
    }

    fn create_cluster_scoped(&self, object: Value) -> Value {
        let object = edited(
            &self.place(object),
            json!({"metadata": {"namespace": null}}),
        );
        self.other.manager("creator").create(&object).ok()
    }

    /// Deletes an object that has a finalizer, and returns it as it then waits.
    fn begin_deletion(&self, object: &Value) -> Value {
        self.other.delete(object).ok();
        self.live(object)
    }
}

impl Deref for Registered {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

fn status(status: Value) -> Value {
    json!({"status": status})
}

/// A condition with every field that the API server would otherwise fill in.
fn stating(kind: &str, status: &str) -> Value {
    let time = "2026-01-01T12:00:00Z";
    json!({"type": kind, "status": status, "lastUpdateTime": time, "lastTransitionTime": time})
}

fn job(fields: Value) -> Value {
    let template = json!({"spec": edited(&pod()["spec"], json!({"restartPolicy": "Never"}))});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"completions": 2, "template": template}});
    edited(&job, spec(fields))
}

/// The status of a Job whose two pods have succeeded.
fn completed() -> Value {
    let time = "2026-01-01T12:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time}));
    json!({"succeeded": 2, "startTime": time, "completionTime": time, "conditions": conditions})
}

/// The client writes `first`, and then means to write `second` from the same copy.
fn second_write(scene: &Scene, object: Value, [base, first, second]: [Value; 3]) -> Write {
    let read = set_status(&scene.client, &scene.create(object), base);
    put(&read, status(first))
        .to("status")
        .send_as(&scene.client)
        .ok();
    put(&read, status(second)).to("status")
}

#[track_caller]
fn set_status(writer: &Client, object: &Value, fields: Value) -> Value {
    writer.status().merge_patch(object, &status(fields)).ok()
}

/// What the client read, under a version for which there is no base.
fn without_base(read: &Value) -> Value {
    edited(read, json!({"metadata": {"resourceVersion": "1"}}))
}

fn volume() -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}},
    })
}

fn claimed_by(name: &str) -> Value {
    spec(json!({"claimRef": {"namespace": "team", "name": name, "uid": name}}))
}
