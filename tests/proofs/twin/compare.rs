//! An object, its owners or an answer as one line for each fact, so that a difference reads as a diff.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::entries::{self, MARK};
use support::{Reply, edited};

pub type Facts = BTreeSet<String>;

pub fn values(object: &Value) -> Facts {
    let incidental = json!({"metadata": {
        "namespace": null, "uid": null, "resourceVersion": null, "creationTimestamp": null,
        "managedFields": null,
    }});
    leaves("", &edited(object, incidental))
}

/// Without deconflict's marks.
pub fn owners(object: &Value) -> Facts {
    let of = |entry: &Value| leaves(&entries::identity(entry).join(" "), &entry["fieldsV1"]);
    // A member is written in two ways, with and without members of its own.
    let facts = entries::all(object).flat_map(of);
    let facts = facts.map(|fact| fact.replace("/. = {}", "").replace(" = {}", ""));
    facts.filter(|fact| !fact.contains(MARK)).collect()
}

/// Each field that a refused apply conflicts on, with its owner.
pub fn conflicts(reply: &Reply) -> Facts {
    let causes = reply.body["details"]["causes"].as_array();
    let causes = causes.into_iter().flatten().filter(|_| reply.code == 409);
    let text = |cause: &Value, key| cause[key].as_str().unwrap_or_default().to_owned();
    causes
        .map(|cause| format!("{} at {}", text(cause, "message"), text(cause, "field")))
        .collect()
}

pub fn same(what: &str, covered: &Facts, twin: &Facts) -> Result<(), String> {
    let only_covered = covered.difference(twin).map(|fact| ("covered", fact));
    let only_twin = twin.difference(covered).map(|fact| ("twin", fact));
    let lines = only_covered.chain(only_twin);
    let lines = lines.map(|(side, fact)| format!("\n    {side}: {fact}"));
    match covered == twin {
        true => Ok(()),
        false => Err(format!("the {what} differ:{}", String::from_iter(lines))),
    }
}

fn leaves(path: &str, value: &Value) -> Facts {
    let below = |(name, value): (&String, &Value)| leaves(&format!("{path}/{name}"), value);
    match value {
        Value::Object(fields) if !fields.is_empty() => fields.iter().flat_map(below).collect(),
        leaf => Facts::from([format!("{path} = {leaf}")]),
    }
}
