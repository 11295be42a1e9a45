//! Small objects to write, and ways to edit and read them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// A copy of `object` with a JSON merge patch applied: `null` removes, and lists are replaced.
pub fn edited(object: &Value, patch: Value) -> Value {
    let mut copy = object.clone();
    json_patch::merge(&mut copy, &patch);
    copy
}

pub fn named(namespace: &str, name: &str, object: Value) -> Value {
    edited(
        &object,
        json!({"metadata": {"namespace": namespace, "name": name}}),
    )
}

/// Only what identifies `object`, and `fields`: the body of an apply.
pub fn manifest(object: &Value, fields: Value) -> Value {
    let metadata = &object["metadata"];
    let mut identity = json!({"apiVersion": object["apiVersion"], "kind": object["kind"]});
    let names = json!({"metadata": {"namespace": metadata["namespace"], "name": metadata["name"]}});
    json_patch::merge(&mut identity, &names);
    edited(&identity, fields)
}

/// A patch or manifest that carries the resourceVersion of `read`.
pub fn pinned(read: &Value, body: Value) -> Value {
    let mut body = body;
    body["metadata"]["resourceVersion"] = version(read).into();
    body
}

#[track_caller]
pub fn version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"]
        .as_str()
        .expect("the object has a resourceVersion")
}

/// The entry of `status.conditions` with this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// Every entry of `managedFields`, sorted, as `manager/Operation[/subresource]`.
pub fn managers(object: &Value) -> Vec<String> {
    owners_of(object, &[])
}

/// The entries that own a FieldsV1 path such as `["f:data", "f:a"]`, named as by [`managers`].
pub fn owners_of(object: &Value, path: &[&str]) -> Vec<String> {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let owns = |entry: &&Value| {
        path.iter()
            .try_fold(&entry["fieldsV1"], |set, key| set.get(key))
            .is_some()
    };
    let name = |entry: &Value| {
        let parts = ["manager", "operation", "subresource"].map(|key| entry[key].as_str());
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    };
    let mut owners: Vec<_> = entries.filter(owns).map(name).collect();
    owners.sort();
    owners
}

/// The key in `fieldsV1` under which a merge leaves its receipt.
pub const RECEIPT: &str = "f:deconflict.dev/receipt";

/// A copy with the entries that it would have if merges left no receipts.
pub fn without_receipts(object: &Value) -> Value {
    let mut copy = object.clone();
    if let Some(entries) = copy["metadata"]["managedFields"].as_array_mut() {
        entries.retain_mut(|entry| {
            entry["fieldsV1"] = edited(&entry["fieldsV1"], json!({RECEIPT: null}));
            entry["fieldsV1"] != json!({})
        });
    }
    copy
}

/// Every document of a YAML stream.
pub fn from_yaml(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).expect("valid YAML")
}

pub fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("DECONFLICT_REPOSITORY")).join(path)
}

pub fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data})
}

pub fn pod() -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "app", "image": "app:1"}]}})
}

/// One replica, with the containers `app` and `sidecar`.
pub fn deployment() -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [
                    {"name": "app", "image": "app:1"},
                    {"name": "sidecar", "image": "sidecar:1"},
                ]},
            },
        },
    })
}

pub fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec})
}

pub fn widget_crd() -> Value {
    from_yaml(include_str!("widget-crd.yaml")).remove(0)
}

/// Serves the definition's first version under this name too, and returns the new entry.
pub fn add_version<'a>(definition: &'a mut Value, name: &str) -> &'a mut Value {
    let versions = definition["spec"]["versions"]
        .as_array_mut()
        .expect("versions");
    versions.push(edited(
        &versions[0],
        json!({"name": name, "storage": false}),
    ));
    versions.last_mut().expect("a version")
}

/// A ValidatingWebhookConfiguration with no rules, so that it is never called.
pub fn idle_webhook(name: &str, ca_bundle: &str) -> Value {
    let webhook = json!({
        "name": "idle.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": ca_bundle},
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name}, "webhooks": [webhook],
    })
}
