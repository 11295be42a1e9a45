//! An object and its twin, without what has to differ between them: names, versions and times.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use support::{Reply, edited};

/// One line for each leaf, so that a difference reads as a diff.
pub type Facts = BTreeSet<String>;

pub fn content(object: &Value) -> Facts {
    let incidental = json!({"metadata": {
        "name": null, "uid": null, "resourceVersion": null, "creationTimestamp": null,
        "managedFields": null,
        "deletionTimestamp": object["metadata"].get("deletionTimestamp").map(|_| "set"),
    }});
    let mut facts = Facts::new();
    add_leaves(&mut facts, "", &edited(object, incidental));
    facts
}

/// Each list as a set. A new order makes a new generation, so that is left out too.
pub fn unordered_content(object: &Value) -> Facts {
    fn sort(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(sort),
            Value::Array(items) => {
                items.iter_mut().for_each(sort);
                items.sort_by_key(Value::to_string);
            }
            _ => {}
        }
    }
    let mut object = edited(object, json!({"metadata": {"generation": null}}));
    sort(&mut object);
    content(&object)
}

/// A receipt owns nothing, and a retry leaves none.
pub fn owners(object: &Value) -> Facts {
    let mut facts = Facts::new();
    for entry in object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let owner = ["manager", "operation", "apiVersion", "subresource"]
            .map(|key| entry[key].as_str().unwrap_or_default());
        let fields = edited(
            &entry["fieldsV1"],
            json!({"f:deconflict.dev/receipt": null}),
        );
        add_members(&mut facts, &owner.join(" "), &fields);
    }
    facts
}

/// The status code and, of a refused apply, each field with its owner.
pub fn answer(reply: &Reply) -> Facts {
    let causes = reply.body["details"]["causes"]
        .as_array()
        .into_iter()
        .flatten();
    let conflicts = causes.filter(|_| reply.code == 409).map(Value::to_string);
    conflicts.chain([reply.code.to_string()]).collect()
}

pub fn difference(merged: &Facts, retried: &Facts) -> Option<String> {
    let only_merged = merged
        .difference(retried)
        .map(|fact| format!("\n    merged:  {fact}"));
    let only_retried = retried
        .difference(merged)
        .map(|fact| format!("\n    retried: {fact}"));
    (merged != retried).then(|| only_merged.chain(only_retried).collect())
}

fn add_leaves(facts: &mut Facts, path: &str, value: &Value) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                add_leaves(facts, &format!("{path}/{name}"), value);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                add_leaves(facts, &format!("{path}/{index}"), item);
            }
        }
        leaf => {
            facts.insert(format!("{path} = {leaf}"));
        }
    }
}

fn add_members(facts: &mut Facts, path: &str, node: &Value) {
    for (key, child) in node.as_object().into_iter().flatten() {
        if key == "." {
            facts.insert(path.to_owned());
        } else if *child == json!({}) {
            facts.insert(format!("{path}/{key}"));
        } else {
            add_members(facts, &format!("{path}/{key}"), child);
        }
    }
}
