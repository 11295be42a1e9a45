//! Of two entries of one owner, the API server reads only the last.

use serde_json::{Value, json};

use crate::engine::decision::tests::registration;
use crate::engine::ownership::{Changes, FieldSet, Spared, carry_owners, entries, take_over};

fn entry(field: &str) -> Value {
    let fields = json!({format!("f:{field}"): {}});
    json!({"manager": "old", "operation": "Update", "apiVersion": "v1", "fieldsV1": fields})
}

fn doubled() -> Value {
    json!({"apiVersion": "v1", "metadata": {"managedFields": [entry("replicas"), entry("paused")]}})
}

#[test]
fn a_merge_keeps_only_the_last() {
    let owners = carry_owners(&doubled(), &doubled(), &Changes::default());
    assert_eq!(owners, Ok(vec![entry("paused")]));
}

#[test]
fn the_first_does_not_come_back_when_the_last_loses_its_fields() {
    let changes = Changes {
        removed: FieldSet::parse(&json!({"f:paused": {}})).unwrap(),
        ..Changes::default()
    };
    assert_eq!(carry_owners(&doubled(), &doubled(), &changes), Ok(vec![]));
}

#[test]
fn a_takeover_transfers_only_the_last() {
    let ownership = json!({"manager": "new", "formerManagers": ["old"], "takeover": "Transfer"});
    let mut object = doubled();
    let spec = registration(json!({"ownership": ownership})).spec;
    take_over(&mut object, &spec, Spared::default()).unwrap();
    let fields: Vec<_> = entries(&object).map(|entry| &entry.0["fieldsV1"]).collect();
    assert_eq!(fields, [&json!({"f:paused": {}})]);
}
