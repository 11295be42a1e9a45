use serde_json::{Value, json};

use crate::engine::decision::tests::registration;
use crate::engine::ownership::{Spared, entries, take_over};

fn entry(manager: &str, operation: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
}

fn data(key: &str) -> Value {
    json!({"f:data": {format!("f:{key}"): {}}})
}

/// The entries after a takeover by `new` from `old*`, which a second one must leave alone.
fn after(takeover: &str, before: Vec<Value>) -> Vec<Value> {
    let ownership =
        json!({"manager": "new", "formerManagers": ["old*", "before-*"], "takeover": takeover});
    let spec = registration(json!({"ownership": ownership})).spec;
    let mut object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"managedFields": before}});
    let spared = Spared {
        managers: &["old-but-applying"],
        paths: &[],
    };
    take_over(&mut object, &spec, spared).unwrap();
    assert_eq!(take_over(&mut object, &spec, spared), Ok(None));
    entries(&object).map(|entry| entry.0.clone()).collect()
}

/// Users' objects store this, so it must never change.
fn anchor() -> Value {
    let member = json!({"f:deconflict.dev/anchor": {}});
    let metadata = json!({
        "f:labels": member, "f:annotations": member,
        "f:finalizers": {"v:\"deconflict.dev/anchor\"": {}},
        "f:ownerReferences": {"k:{\"uid\":\"deconflict.dev/anchor\"}": {}},
    });
    entry(
        "deconflict",
        "Apply",
        json!({"f:metadata": metadata, "f:data": member, "f:binaryData": member}),
    )
}

#[test]
fn an_object_without_entries_gets_the_anchor() {
    assert_eq!(after("Release", vec![]), [anchor()]);
}

#[test]
fn release_drops_former_entries_and_the_managers_own_updates() {
    let applied = entry("new", "Apply", data("a"));
    let before = vec![
        applied.clone(),
        entry("old", "Apply", data("b")),
        entry("new", "Update", data("c")),
    ];
    assert_eq!(after("Release", before), [anchor(), applied]);
}

#[test]
fn subresources_strangers_and_the_current_applier_stay() {
    let mut status = entry("old", "Update", data("a"));
    status["subresource"] = "status".into();
    let before = vec![
        entry("old-but-applying", "Apply", data("c")),
        status,
        entry("stranger", "Update", data("b")),
    ];
    assert_eq!(after("Transfer", before.clone()), before);
}

#[test]
fn transfer_joins_the_apply_entry_and_needs_no_anchor() {
    let before = vec![
        entry("new", "Apply", data("a")),
        entry("old", "Update", data("b")),
    ];
    assert_eq!(
        after("Transfer", before),
        [entry(
            "new",
            "Apply",
            json!({"f:data": {"f:a": {}, "f:b": {}}})
        )]
    );
}

#[test]
fn transfer_only_releases_what_an_apply_must_not_delete() {
    let mut other_version = entry("old", "Update", data("a"));
    other_version["apiVersion"] = "v2".into();
    for released in [
        entry(
            "old",
            "Update",
            json!({"f:metadata": {"f:finalizers": {".": {}, "v:\"f\"": {}}}}),
        ),
        entry(
            "old",
            "Update",
            json!({"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"u\"}": {}}}}),
        ),
        entry("before-first-apply", "Update", data("a")),
        entry("new", "Update", data("a")),
        other_version,
    ] {
        assert_eq!(after("Transfer", vec![released]), [anchor()]);
    }
}

#[test]
fn helm_s_label_alone_does_not_make_an_object_helm_s() {
    let ownership = json!({"manager": "helm", "formerManagers": ["kubectl-*"]});
    let spec = registration(json!({"ownership": ownership})).spec;
    for (annotations, is_taken) in [
        (json!({}), false),
        (json!({"meta.helm.sh/release-name": "web"}), true),
    ] {
        let mut object = json!({"apiVersion": "v1", "metadata": {
            "labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations,
            "managedFields": [entry("kubectl-edit", "Update", data("a"))],
        }});
        let replaced = take_over(&mut object, &spec, Spared::default()).unwrap();
        assert_eq!(replaced.is_some(), is_taken);
    }
}
