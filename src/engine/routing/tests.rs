//! Runs the planned expressions in a CEL interpreter. That the API server's own interpreter agrees
//! is tested under `tests/`.

use serde_json::{Value, json};

use super::*;
use crate::engine::decision::tests::{registration, widget, widgets};

fn planned(registrations: Vec<RegisteredClient>) -> Routing {
    planned_for(registrations, &[widgets()])
}

fn planned_for(registrations: Vec<RegisteredClient>, resources: &[ResourceType]) -> Routing {
    let registrations: Vec<_> = registrations.into_iter().map(Arc::new).collect();
    let destination = Destination {
        url: None,
        namespace: OWN_NAME.into(),
    };
    let trust = Trust {
        ca_bundle: Vec::new(),
        token: "token".into(),
    };
    plan(
        &Vec::from_iter(&registrations),
        &Vec::from_iter(resources),
        &destination,
        &trust,
    )
}

fn to_cel(value: &Value) -> ::cel::Value {
    ::cel::to_value(value).unwrap()
}

/// Whether an update of the user `client` causes a call. An expression that fails would skip the
/// webhook in silence, so here it panics.
fn calls(choices: Value, request: Value, object: &Value, live: &Value) -> bool {
    routes(&planned(vec![registration(choices)]), request, object, live)
}

fn routes(routing: &Routing, request: Value, object: &Value, live: &Value) -> bool {
    let mut update = json!({
        "operation": "UPDATE", "userInfo": {"username": "client"},
        "resource": {"group": "example.com", "resource": "widgets"},
    });
    json_patch::merge(&mut update, &request);
    let mut context = ::cel::Context::default();
    for (name, value) in [
        ("request", &update),
        ("object", object),
        ("oldObject", live),
    ] {
        context.add_variable_from_value(name, to_cel(value));
    }
    let mut conditions = routing.webhooks[0].match_conditions.iter().flatten();
    conditions.all(|condition| {
        let program = ::cel::Env::stdlib().compile(&condition.expression).unwrap();
        program.execute(&context).unwrap() == true.into()
    })
}

fn at(version: u64) -> Value {
    widget(version, json!({}))
}

fn owned_by(entries: Value) -> Value {
    let mut object = at(1);
    object["metadata"]["managedFields"] = entries;
    object
}

#[test]
fn only_an_older_version_causes_a_call() {
    for (sent, live, expected) in [
        (1, 2, true),
        (9, 10, true),
        (2, 2, false),
        (3, 2, false),
        (10, 9, false),
    ] {
        assert_eq!(
            calls(json!({}), json!({}), &at(sent), &at(live)),
            expected,
            "{sent} on {live}"
        );
    }
}

#[test]
fn a_missing_version_causes_a_call_only_under_overwrite() {
    for (strategy, expected) in [("Merge", false), ("Reject", false), ("Overwrite", true)] {
        let choices = json!({"staleWrites": {"strategy": strategy}});
        assert_eq!(
            calls(choices, json!({}), &json!({"metadata": {}}), &at(2)),
            expected,
            "{strategy}"
        );
    }
}

#[test]
fn a_subject_is_matched_as_text() {
    let odd = r"o'brien\' || true";
    let choices =
        json!({"subjects": [{"kind": "User", "name": odd}, {"kind": "Group", "name": "team"}]});
    for (user, expected) in [
        (json!({"username": odd}), true),
        (json!({"username": "stranger", "groups": ["team"]}), true),
        (json!({"username": "stranger", "groups": ["other"]}), false),
        (json!({"username": "team"}), false),
    ] {
        assert_eq!(
            calls(choices.clone(), json!({"userInfo": user}), &at(1), &at(2)),
            expected,
            "{user}"
        );
    }
}

#[test]
fn a_fresh_write_causes_a_call_only_if_it_has_entries_to_take_over() {
    let choices = json!({"ownership": {"manager": "new", "formerManagers": ["old.*"]}});
    for (entry, expected) in [
        (json!({"manager": "old.1", "operation": "Update"}), true),
        (json!({"manager": "old.1", "operation": "Apply"}), true),
        (json!({"manager": "new", "operation": "Update"}), true),
        (json!({"manager": "new", "operation": "Apply"}), false),
        (json!({"manager": "older", "operation": "Update"}), false),
        (
            json!({"manager": "old.applying", "operation": "Apply"}),
            false,
        ),
        (
            json!({"manager": "old.1", "operation": "Update", "subresource": "status"}),
            false,
        ),
        (json!({"operation": "Update"}), false),
    ] {
        let request = json!({"options": {"fieldManager": "old.applying"}});
        assert_eq!(
            calls(choices.clone(), request, &owned_by(json!([entry])), &at(1)),
            expected,
            "{entry}"
        );
    }
    assert!(calls(choices, json!({}), &at(1), &at(1)));
}

#[test]
fn a_fresh_write_causes_a_call_if_it_may_change_a_preserved_path() {
    let live = widget(1, json!({"map": {"a": "1"}, "items": [{"name": "a"}]}));
    for (path, change, expected) in [
        ("/spec/map/a", json!({"map": {"a": "2"}}), true),
        ("/spec/map/a", json!({"map": null}), true),
        ("/spec/map/a", json!({"map": {"b": "2"}}), false),
        ("/spec/absent/a", json!({"x": 1}), false),
        ("/spec/items/*/name", json!({"items": []}), true),
        ("/spec/items/0/name", json!({"x": 1}), false),
    ] {
        let mut object = live.clone();
        json_patch::merge(&mut object["spec"], &change);
        assert_eq!(
            calls(json!({"preserve": [path]}), json!({}), &object, &live),
            expected,
            "{path} and {change}"
        );
    }
}

fn called(name: &str, choices: Value) -> RegisteredClient {
    let mut registration = registration(choices);
    registration.metadata.name = Some(name.into());
    registration
}

/// With `count` users whose names begin with `prefix`, and are 1,000 characters long.
fn with_users(name: &str, prefix: &str, count: usize) -> RegisteredClient {
    let user = |number| json!({"kind": "User", "name": format!("{prefix}{number:01000}")});
    called(
        name,
        json!({"subjects": Vec::from_iter((0..count).map(user))}),
    )
}

fn conditions_by_entry(routing: &Routing) -> Vec<usize> {
    let conditions = routing
        .webhooks
        .iter()
        .map(|entry| entry.match_conditions.as_ref());
    conditions
        .map(|conditions| conditions.unwrap().len())
        .collect()
}

#[test]
fn registrations_share_an_entry_unless_a_user_would_be_in_two_expressions() {
    let [a, b, c] = ["a", "b", "c"].map(|name| with_users(name, name, 20));
    let apart = planned(vec![a.clone(), b.clone(), c, with_users("huge", "h", 100)]);
    assert_eq!(conditions_by_entry(&apart), [3, 1]);
    assert_eq!(
        apart.oversized,
        [("huge".to_owned(), Excess::Expression)].into()
    );

    let repeated = planned(vec![a.clone(), b.clone(), with_users("c", "a", 20)]);
    assert_eq!(conditions_by_entry(&repeated), [1, 1]);

    let overlapping = planned(vec![a, b, with_users("c", "a", 21)]);
    assert_eq!(conditions_by_entry(&overlapping), [1, 1, 1]);
}

fn custom_resources() -> Vec<ResourceType> {
    let resource = |number| ResourceType {
        group: format!("group-{number}.example.com"),
        plural: format!("things{number}"),
        ..widgets()
    };
    (0..300).map(resource).collect()
}

fn owners(count: usize, rule: Value) -> Vec<RegisteredClient> {
    let owner = |number| {
        let name = format!("operator-{number:04}");
        let choices = json!({
            "subjects": [{"kind": "ServiceAccount", "namespace": "operators", "name": name}],
            "resources": [rule],
            "ownership": {"manager": name, "formerManagers": [format!("old-{number}")]},
        });
        called(&name, choices)
    };
    (0..count).map(owner).collect()
}

fn bytes(routing: &Routing) -> usize {
    serde_json::to_vec(&routing.webhooks).unwrap().len()
}

#[test]
fn a_wildcard_is_not_spelt_out_for_each_registration() {
    let everything = json!({"apiGroups": ["*"], "resources": ["*"]});
    let routing = planned_for(owners(60, everything), &custom_resources());
    assert!(routing.oversized.is_empty() && bytes(&routing) < 200_000);
}

#[test]
fn the_configuration_never_outgrows_etcd() {
    let rule = json!({"apiGroups": ["example.com"], "resources": ["widgets"]});
    let routing = planned(owners(2000, rule));
    assert!(bytes(&routing) < MAX_CONFIGURATION);
    let (first_left_out, excess) = routing.oversized.first_key_value().unwrap();
    assert!(first_left_out.as_str() > "operator-1000" && *excess == Excess::Configuration);
}

#[test]
fn a_wildcard_routes_just_what_it_names() {
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*/status", "things1"]},
        {"apiGroups": ["group-2.example.com"], "resources": ["*"]},
    ]);
    let choices = json!({"resources": rules, "preserve": ["/spec/x"]});
    let routing = planned_for(vec![registration(choices)], &custom_resources());
    for (number, subresource, expected) in [
        (1, None, true),
        (2, None, true),
        (3, None, false),
        (3, Some("status"), true),
        (1, Some("other"), false),
        (2, Some("scale"), false),
    ] {
        let (group, plural) = (
            format!("group-{number}.example.com"),
            format!("things{number}"),
        );
        let request =
            json!({"resource": {"group": group, "resource": plural}, "subResource": subresource});
        let called = routes(&routing, request, &widget(1, json!({"x": 1})), &at(1));
        assert_eq!(called, expected, "{number} and {subresource:?}");
    }
}

#[test]
fn registrations_that_yield_in_a_namespace_each_add_nothing_to_the_configuration() {
    let yielding = |number: usize| {
        registration(json!({
            "namespaceSelector": {"matchLabels": {"team": number.to_string()}},
            "ownership": {"manager": "helm", "yield": [format!("/spec/field-{number}")]},
        }))
    };
    let [one, many] = [1, 1000].map(|count| planned((0..count).map(yielding).collect()));

    assert_eq!(many.webhooks, one.webhooks);
    assert!(many.oversized.is_empty());
}
