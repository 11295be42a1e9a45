//! The CSI snapshot controller releases a claim in its retry, so the 409 on its finalizers stays.

use super::*;

const BOUND: &str = "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection";
const AS_SOURCE: &str = "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection";
const OTHER: &str = "example.com/other";

#[test]
fn its_finalizers_come_off_a_snapshot_only_from_the_live_version() {
    let scene = Scene::new();
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    scene.cluster().install_crd(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {
            "name": "volumesnapshots.snapshot.storage.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"},
        },
        "spec": {
            "group": "snapshot.storage.k8s.io", "scope": "Namespaced",
            "names": {"kind": "VolumeSnapshot", "plural": "volumesnapshots"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }));
    scene.register(covering("snapshot.storage.k8s.io", &["volumesnapshots"]));
    let snapshot = json!({"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshot"});
    let read = scene.stale(edited(&snapshot, finalizers(&[BOUND, AS_SOURCE, OTHER])));

    for kept in [BOUND, AS_SOURCE] {
        scene.conflicts(&put(&read, finalizers(&[kept, OTHER])), &["KnownLock"]);
    }
    scene.merges(&put(&read, finalizers(&[BOUND, AS_SOURCE])));
}
