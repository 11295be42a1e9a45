//! What a real API server cannot be made to show on cue, and the formats that objects store.

use serde_json::{Value, json};

use super::{DigestKey, Extent, hand_back, parked_claims};
use crate::engine::{
    decision::{Reason, tests::registration},
    ownership::FieldsError,
    path::Element,
    reviewer::Reviewer,
};

/// Of an empty value at `/data/a` and `/data/b` of the object `shop/web`.
const BLANK: [&str; 2] = ["aepfO5TZ9zyrbCVuodyS", "qbqbG4I8iAXDfHNoYdJG"];

fn entry(manager: &str, operation: &str, fields: Value) -> Value {
    json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
}

fn secret(data: Value, entries: Vec<Value>) -> Value {
    let metadata = json!({"namespace": "shop", "name": "web", "resourceVersion": "7", "managedFields": entries});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
}

fn both_keys() -> Value {
    json!({"f:data": {"f:a": {}, "f:b": {}}})
}

/// As a release stores it: a chart declared both keys blank, and an operator has filled them.
fn filled() -> Value {
    let [a, b] = BLANK.map(|digest| json!({format!("f:{digest}"): {}}));
    let declared = json!({"f:deconflict.dev/declared": {"f:data": {"f:a": a, "f:b": b}}});
    let parked = json!({"f:deconflict.dev/parked": both_keys()});
    let entries = vec![
        entry("helm", "Apply", declared),
        entry("operator", "Update", parked),
    ];
    secret(json!({"a": "MQ==", "b": "Mg=="}), entries)
}

/// The answer to the chart's apply, from a replica that knows these paths to be yielded.
fn answer(paths: &[&str]) -> (Reason, String) {
    let choices = json!({
        "resources": [{"apiGroups": [""], "resources": ["secrets"]}],
        "ownership": {"manager": "helm", "yield": paths},
    });
    let theirs = filled()["metadata"]["managedFields"][1].take();
    let request = secret(
        json!({"a": "", "b": ""}),
        vec![entry("helm", "Apply", both_keys()), theirs],
    );
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "r", "operation": "UPDATE", "namespace": "shop", "name": "web", "userInfo": {"username": "anyone"},
        "resource": {"version": "v1", "resource": "secrets"}, "options": {"fieldManager": "helm"},
        "object": request, "oldObject": filled(),
    }});
    let reviewer = Reviewer::new(vec![registration(choices)]);
    let answer = reviewer
        .review(review.to_string().as_bytes(), None)
        .unwrap();
    let body: Value = serde_json::from_slice(&answer.body).unwrap();
    (answer.reason, body["response"]["warnings"][0].to_string())
}

#[test]
fn stored_marks_are_understood() {
    let (reason, warning) = answer(&["/data/*"]);
    assert_eq!(reason, Reason::Yielded);
    assert!(
        warning.contains("/data/a (operator), /data/b (operator)"),
        "{warning}"
    );
}

#[test]
fn a_field_whose_registration_is_not_known_yet_is_handed_back() {
    let (reason, warning) = answer(&["/data/a"]);
    assert_eq!(reason, Reason::HandedBack);
    assert!(warning.contains(": /data/b (operator)."), "{warning}");
}

#[test]
fn a_secret_s_digest_takes_the_key_unless_the_value_is_empty() {
    let digest = |key: &DigestKey, name: &str, value: &str| {
        let place = ["data", name].map(Element::field);
        key.digest(&filled(), &place, &[&json!(value)])
    };
    let [one, two] = [b"1", b"2"].map(|key| DigestKey::Known(key.as_slice().into()));

    assert_eq!(
        ["a", "b"].map(|name| digest(&one, name, "").unwrap()),
        BLANK
    );
    assert_eq!(digest(&one, "a", "MQ==").unwrap(), "iBxbZioL-5bLP0UeWVa1");
    assert_ne!(digest(&one, "a", "MQ=="), digest(&two, "a", "MQ=="));
    assert_eq!(digest(&DigestKey::Missing, "a", "MQ=="), None);
}

#[test]
fn a_claim_lapses_once_its_field_is_gone_or_an_update_has_taken_it() {
    let mut object = filled();
    object["data"] = json!({"b": "Mw=="});
    let taker = entry("person", "Update", json!({"f:data": {"f:b": {}}}));
    let entries = object["metadata"]["managedFields"].as_array_mut().unwrap();
    entries.push(taker.clone());

    assert_eq!(parked_claims(&object), Ok(Vec::new()));
    assert_eq!(hand_back(&mut object, Extent::EveryTrace), Ok(true));
    assert_eq!(object["metadata"]["managedFields"], json!([taker]));
}

#[test]
fn paths_that_would_fill_the_memory_are_refused() {
    let members = serde_json::Map::from_iter((0..10_000).map(|n| (format!("f:{n}"), json!({}))));
    let parked = json!({"f:deconflict.dev/parked": {format!("f:{}", "k".repeat(60_000)): members}});
    let object = secret(json!({}), vec![entry("operator", "Update", parked)]);

    assert_eq!(parked_claims(&object), Err(FieldsError::TooManyLeaves));
}
