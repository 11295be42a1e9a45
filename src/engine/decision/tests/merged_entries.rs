//! The owners after a merge, where the request's entries do not simply give them.

use super::*;
use crate::engine::ownership::Receipt;

fn entry(manager: &str, operation: &str, subresource: &str, fields: Value) -> Value {
    json!({
        "manager": manager, "operation": operation, "subresource": subresource,
        "apiVersion": "example.com/v1", "fieldsV1": fields,
    })
}

fn owning(field: &str) -> Value {
    json!({"f:status": {format!("f:{field}"): {}}})
}

/// The entries that are stored. Base, request and live object are each a patch and its entries.
fn stored(subresource: &str, copies: [(Value, Vec<Value>); 3]) -> Result<Value, Reason> {
    let [base, request, mut live] = copies.map(|(patch, entries)| {
        let mut object = widget(1, json!({}));
        json_patch::merge(&mut object, &patch);
        object["metadata"]["managedFields"] = entries.into();
        object
    });
    live["metadata"]["resourceVersion"] = "2".into();
    let write = Write {
        object: request,
        live: Some(live),
        subresource: subresource.into(),
        field_manager: Some("client".into()),
        ..Write::default()
    };
    let decision = decide(
        &write,
        &widgets(),
        &registration(accept()),
        &Facts::assumed(Some(base)),
    );
    let mut result = decision.result.ok_or(decision.reason)?;
    Receipt::store(&[], &mut result).unwrap();
    Ok(result["metadata"]["managedFields"].clone())
}

#[test]
fn an_apply_to_a_subresource_claims_back_a_field_that_it_had() {
    let status = |x| json!({"status": {"x": x}});
    let ours = entry("client", "Apply", "status", owning("x"));
    let theirs = entry("other", "Update", "status", owning("x"));
    let copies = [
        (status(1), vec![ours.clone()]),
        (status(2), vec![ours.clone(), theirs.clone()]),
        (status(2), vec![theirs.clone()]),
    ];
    assert_eq!(stored("status", copies), Ok(json!([ours, theirs])));
}

/// A PUT of a Scale comes to own its old `status`, for one, though that is never stored.
#[test]
fn only_a_write_to_the_main_resource_can_edit_the_entries() {
    let [old, sent, live] = ["a", "b", "c"].map(|name| entry(name, "Update", "", owning(name)));
    let copies = [&old, &sent, &live].map(|entry| (json!({}), vec![entry.clone()]));
    assert_eq!(stored("", copies.clone()), Err(Reason::OwnersEdited));
    assert_eq!(stored("status", copies), Ok(json!([live])));
}

#[test]
fn an_apply_owns_the_empty_map_or_list_that_it_declares() {
    for (name, full, empty) in [
        ("annotations", json!({"a": "1"}), json!({})),
        ("finalizers", json!(["a"]), json!([])),
    ] {
        let ours = entry(
            "client",
            "Apply",
            "",
            json!({"f:metadata": {format!("f:{name}"): {}}}),
        );
        let copies = [
            (json!({"metadata": {name: full}}), vec![]),
            (json!({"metadata": {name: empty}}), vec![ours.clone()]),
            (json!({}), vec![]),
        ];
        assert_eq!(stored("", copies), Ok(json!([ours])), "{name}");
    }
}

fn conditions(types: &[&str]) -> Value {
    let items: Vec<_> = types.iter().map(|name| json!({"type": name})).collect();
    json!({"spec": {"conditions": items}})
}

fn owning_conditions(manager: &str, operation: &str) -> Vec<Value> {
    let mut entry = entry(
        manager,
        operation,
        "",
        json!({"f:spec": {"f:conditions": {}}}),
    );
    entry["fieldsType"] = "FieldsV1".into();
    entry.as_object_mut().unwrap().shift_remove("subresource");
    vec![entry]
}

#[test]
fn a_client_that_removes_a_list_owns_what_remains_of_it() {
    let copies = [
        (conditions(&["A"]), owning_conditions("creator", "Update")),
        (json!({}), vec![]),
        (
            conditions(&["A", "B"]),
            owning_conditions("other", "Update"),
        ),
    ];
    assert_eq!(
        stored("", copies),
        Ok(owning_conditions("client", "Update").into())
    );
}

#[test]
fn an_apply_is_recognised_by_a_list_that_it_owns_whole() {
    let copies = [
        (
            conditions(&["A", "B"]),
            owning_conditions("client", "Apply"),
        ),
        (conditions(&["B"]), owning_conditions("client", "Apply")),
        (conditions(&["A"]), owning_conditions("other", "Update")),
    ];
    assert_eq!(stored("", copies), Err(Reason::DeclaredChanged));
}
