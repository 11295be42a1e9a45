//! Who owns a field, and the marks that deconflict leaves in `managedFields`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::kinds::Field;
use super::request::MANAGER;
use support::edited;

/// How the name of each mark starts.
pub const MARK: &str = "f:deconflict.dev/";
const PARKED: &str = "f:deconflict.dev/parked";
/// The entry in which replicas with no owner are parked.
const PLACEHOLDER: &str = "deconflict";

pub fn all(object: &Value) -> impl Iterator<Item = &Value> {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.into_iter().flatten()
}

/// A scale can add a second entry of its name. The API server reads only the last.
fn counted(object: &Value) -> impl Iterator<Item = &Value> {
    let by_owner = BTreeMap::from_iter(all(object).map(|entry| (identity(entry), entry)));
    by_owner.into_values()
}

/// What makes an entry one owner.
pub fn identity(entry: &Value) -> [&str; 4] {
    ["manager", "operation", "apiVersion", "subresource"]
        .map(|key| entry[key].as_str().unwrap_or_default())
}

pub fn is_apply(entry: &Value) -> bool {
    entry["operation"] == "Apply"
}

pub fn is_managers_apply(entry: &Value) -> bool {
    entry["manager"] == MANAGER && is_apply(entry)
}

/// The owners that the API server sees.
pub fn owners(object: &Value, field: Field) -> Vec<&Value> {
    let owns = |entry: &&Value| holds(&entry["fieldsV1"], field);
    counted(object).filter(owns).collect()
}

pub fn is_parked(object: &Value, field: Field) -> bool {
    all(object).any(|entry| holds(&entry["fieldsV1"][PARKED], field))
}

/// The entries that a hand-back would give `field` to.
pub fn parked_owners(object: &Value, field: Field) -> Vec<&Value> {
    let claims = |entry: &&Value| holds(&entry["fieldsV1"][PARKED], field);
    let real = counted(object).filter(|entry| entry["manager"] != PLACEHOLDER);
    real.filter(claims).collect()
}

pub fn has_parked_field(object: &Value) -> bool {
    all(object).any(|entry| entry["fieldsV1"].get(PARKED).is_some())
}

pub fn has_mark(object: &Value) -> bool {
    let sets = all(object).filter_map(|entry| entry["fieldsV1"].as_object());
    sets.flatten().any(|(member, _)| member.starts_with(MARK))
}

/// The entries of `object`, with `field` owned by just the namesakes of `heirs`.
pub fn with_owners(object: &Value, field: Field, heirs: &[&Value]) -> Vec<Value> {
    let members: Vec<_> = field.members().collect();
    let mut entries: Vec<_> = all(object).cloned().collect();
    for entry in &mut entries {
        remove(&mut entry["fieldsV1"], &members);
    }
    for heir in heirs {
        let is_namesake = |entry: &Value| identity(entry) == identity(heir);
        let index = entries.iter().position(is_namesake).unwrap_or_else(|| {
            entries.push(edited(heir, json!({"fieldsV1": null})));
            entries.len() - 1
        });
        let set = &mut entries[index]["fieldsV1"];
        *members.iter().fold(set, |set, member| &mut set[member]) = json!({});
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    entries
}

fn holds(set: &Value, field: Field) -> bool {
    let mut members = field.members();
    members.try_fold(set, |set, key| set.get(key)).is_some()
}

/// Removes the member at the end of `path`, and each parent that this empties.
fn remove(set: &mut Value, path: &[String]) -> bool {
    let Some((member, rest)) = path.split_first() else {
        return true;
    };
    let goes = set.get_mut(member).is_some_and(|child| remove(child, rest));
    let members = set.as_object_mut().unwrap();
    goes && members.remove(member).is_some() && members.is_empty()
}
