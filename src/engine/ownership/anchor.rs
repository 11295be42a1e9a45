//! The `deconflict` entry, which keeps released fields from being deleted.

use kube::core::Version;
use serde_json::{Value, json};

use super::{
    BEFORE_FIRST_APPLY, Changes, Entry, FieldSet, FieldsError, empty_entry, entries, set_entries,
};
use crate::engine::{path::Element, registration::OWN_NAME, schema::ResourceType};

/// When an applier drops its last member of a map or list that nobody else owns a part of, the API
/// server deletes the whole of it, released members included. Owning a member that never exists
/// prevents that, and cannot conflict. Users' objects store this entry: never change it.
pub(super) fn anchor(api_version: &str, kind: &str) -> Value {
    let member = json!({"f:deconflict.dev/anchor": {}});
    let mut fields = serde_json::Map::new();
    if api_version == "v1" && matches!(kind, "ConfigMap" | "Secret") {
        fields.insert("f:binaryData".to_owned(), member.clone());
        fields.insert("f:data".to_owned(), member.clone());
    }
    let metadata = json!({
        "f:annotations": member,
        "f:finalizers": {r#"v:"deconflict.dev/anchor""#: {}},
        "f:labels": member,
        "f:ownerReferences": {r#"k:{"uid":"deconflict.dev/anchor"}"#: {}},
    });
    fields.insert("f:metadata".to_owned(), metadata);
    let mut entry = empty_entry(OWN_NAME, "Apply", api_version);
    entry["fieldsV1"] = fields.into();
    entry
}

fn is_anchor(entry: &Entry<'_>) -> bool {
    entry.is_apply_of(OWN_NAME, "")
}

pub(crate) fn has_anchor(object: &Value) -> bool {
    entries(object).any(|entry| is_anchor(&entry))
}

/// The members that only the anchor kept from being deleted need another owner. They get the one that
/// the API server itself invents for writers whom it does not know. `object` has to be whole.
pub(crate) fn remove_anchor(object: &mut Value) -> Result<(), FieldsError> {
    let Some(anchor) = entries(object).find(is_anchor) else {
        return Ok(());
    };
    let anchored = anchor.fields()?.leaves()?;
    let maps = anchored.iter().filter_map(|member| member.split_last());
    let maps = Vec::from_iter(maps.map(|(_, map)| map));
    let others = Vec::from_iter(entries(object).filter(|entry| !is_anchor(entry)));
    let owned = others.iter().map(|entry| entry.fields());
    let owned = owned.collect::<Result<Vec<_>, _>>()?;
    let present = Changes::paths_in(object, ResourceType::default().whole_shape());
    let members = maps.iter().flat_map(|map| {
        let members = present.at(map).into_iter().flat_map(FieldSet::children);
        members.map(|(member, _)| [map, std::slice::from_ref(member)].concat())
    });
    let is_ownerless = |member: &Vec<Element>| !owned.iter().any(|it| it.reaches(member));
    let mut inherited = FieldSet::from_iter(members.filter(is_ownerless));

    let mut result = Vec::from_iter(others.iter().map(|entry| entry.0.clone()));
    // The API server does the same for an object with no entries.
    if let Some(other) = others.first().filter(|_| !inherited.is_empty()) {
        let heir = empty_entry(BEFORE_FIRST_APPLY, "Update", other.api_version());
        let is_heir = |entry: &mut Value| Entry(entry).owner() == Entry(&heir).owner();
        for earlier in result.extract_if(.., is_heir) {
            inherited.union_with(Entry(&earlier).fields()?);
        }
        result.push(Entry(&heir).with_fields(&inherited));
    }
    set_entries(object, result);
    Ok(())
}

/// Gives the anchor an apiVersion that another entry has. Returns whether it had to change.
///
/// An apply converts the object to the apiVersion of every entry, and fails with 500 if that
/// version is gone. The entries of writers follow them to newer versions, but nobody writes as the
/// anchor. Sharing a version means that it never is the one entry that breaks an object.
/// `if_alone` is the version to take when there is no other entry.
pub(crate) fn move_anchor(object: &mut Value, if_alone: Option<&str>) -> bool {
    let Some(anchor) = entries(object).find(is_anchor) else {
        return false;
    };
    let in_use = entries(object)
        .filter(|entry| !is_anchor(entry))
        .map(Entry::api_version);
    let best = in_use.max_by_key(|version| {
        let number = version.rsplit('/').next().unwrap_or_default();
        (
            *version == anchor.api_version(),
            Version::parse(number).priority(),
        )
    });
    let Some(version) = best
        .or(if_alone)
        .filter(|version| *version != anchor.api_version())
    else {
        return false;
    };
    let moved = entries(object).map(|entry| {
        let mut copy = entry.0.clone();
        if is_anchor(&entry) {
            copy["apiVersion"] = version.into();
        }
        copy
    });
    let moved = moved.collect();
    set_entries(object, moved);
    true
}
