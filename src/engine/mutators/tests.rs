use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

fn parsed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn merged(mut usual: Value, choices: Value) -> Value {
    json_patch::merge(&mut usual, &choices);
    usual
}

fn rules(choices: Value) -> Value {
    let usual = json!({"operations": ["UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]});
    json!([merged(usual, choices)])
}

fn webhook(configuration: &str, choices: Value) -> Mutators {
    let webhook = merged(json!({"name": "w", "rules": rules(json!({}))}), choices);
    let stored = json!({"metadata": {"name": configuration}, "webhooks": [webhook]});
    Mutators::new([], [], [&parsed(stored)])
}

fn policy(constraints: Value, bindings: &[Value]) -> Mutators {
    let constraints = merged(json!({"resourceRules": rules(json!({}))}), constraints);
    let policy = json!({"metadata": {"name": "p"}, "spec": {"matchConstraints": constraints}});
    let bind =
        |spec: &Value| parsed(json!({"spec": merged(json!({"policyName": "p"}), spec.clone())}));
    Mutators::new(
        [&parsed(policy)],
        &Vec::from_iter(bindings.iter().map(bind)),
        [],
    )
}

fn core(plural: &str) -> ResourceType {
    ResourceType {
        version: "v1".into(),
        plural: plural.into(),
        namespaced: !matches!(plural, "namespaces" | "nodes"),
        ..ResourceType::default()
    }
}

/// For the object `o`, in a namespace labelled `team`. It is sent with the label `sent`, and stored with `live`.
fn flaws(mutators: &Mutators, plural: &str) -> Vec<Flaw> {
    let label = |key: &str| Labels::from([(key.to_owned(), "1".to_owned())]);
    let bypassed = mutators.bypassed(Update {
        resource: &core(plural),
        subresource: "",
        name: "o",
        namespace_labels: Some(&label("team")),
        labels: &[label("sent"), label("live")],
    });
    bypassed.iter().map(|it| it.flaw).collect()
}

fn having(keys: &[&str]) -> Value {
    json!({"matchLabels": Value::from_iter(keys.iter().map(|key| (*key, "1")))})
}

#[test]
fn a_webhook_counts_where_its_rules_and_selectors_may_hold() {
    let rule = |choices| json!({"rules": rules(choices)});
    let exact = |choices| json!({"rules": rules(choices), "matchPolicy": "Exact"});
    let anything = |selector: &str, keys| json!({"rules": rules(json!({"resources": ["*"]})), selector: having(keys)});
    let other_events = json!({"apiGroups": ["events.k8s.io"], "resources": ["events"]});
    for (choices, plural, counts) in [
        (json!({}), "pods", true),
        (json!({}), "secrets", false),
        (json!({"rules": null}), "pods", false),
        (rule(json!({"operations": ["CREATE"]})), "pods", false),
        (rule(json!({"operations": ["*"]})), "pods", true),
        (rule(json!({"apiGroups": ["apps"]})), "pods", false),
        (rule(json!({"apiVersions": ["v2"]})), "pods", true),
        (exact(json!({"apiVersions": ["v2"]})), "pods", false),
        (exact(json!({})), "pods", true),
        (rule(other_events.clone()), "events", true),
        (exact(other_events), "events", false),
        (rule(json!({"resources": ["pods/*"]})), "pods", true),
        (rule(json!({"resources": ["*/status"]})), "pods", false),
        (rule(json!({"scope": "Cluster"})), "pods", false),
        (anything("objectSelector", &["sent"]), "pods", true),
        (anything("objectSelector", &["live"]), "pods", true),
        (anything("objectSelector", &["sent", "live"]), "pods", true),
        (anything("objectSelector", &["team"]), "pods", false),
        (anything("namespaceSelector", &["team"]), "pods", true),
        (anything("namespaceSelector", &["sent"]), "pods", false),
        (anything("namespaceSelector", &["sent"]), "namespaces", true),
        (
            anything("namespaceSelector", &["team"]),
            "namespaces",
            false,
        ),
        (anything("namespaceSelector", &["other"]), "nodes", true),
    ] {
        let found = flaws(&webhook("a", choices.clone()), plural);
        assert_eq!(found.len(), usize::from(counts), "{choices} for {plural}");
    }
}

#[test]
fn only_a_configuration_with_an_earlier_name_counts() {
    for (name, count) in [
        ("dec", 1),
        ("deconflict", 0),
        ("deconflict-parked", 0),
        ("e", 0),
    ] {
        assert_eq!(
            flaws(&webhook(name, json!({})), "pods").len(),
            count,
            "{name}"
        );
    }
}

#[test]
fn reinvocation_helps_only_if_the_request_is_sure_to_call_it_too() {
    let when = |expression| json!({"matchConditions": [{"expression": expression}]});
    for (choices, flaw) in [
        (json!({}), None),
        (when("request.name == oldObject.data.name"), None),
        (when("has(object.data)"), Some(Flaw::ConditionsReadObject)),
        (when("variables.isNew"), Some(Flaw::ConditionsReadObject)),
        (json!({"objectSelector": having(&["live"])}), None),
        (
            json!({"objectSelector": having(&["sent", "live"])}),
            Some(Flaw::SelectsMixedLabels),
        ),
    ] {
        let choices = merged(choices, json!({"reinvocationPolicy": IF_NEEDED}));
        let found = flaws(&webhook("a", choices.clone()), "pods");
        assert_eq!(found, Vec::from_iter(flaw), "{choices}");
    }
}

#[test]
fn a_policy_counts_once_where_it_and_a_binding_both_apply() {
    let bound = || vec![json!({})];
    let narrowed = |resources| json!({"matchResources": resources});
    let elsewhere = narrowed(json!({"namespaceSelector": having(&["other"])}));
    let excluding = |choices| json!({"excludeResourceRules": rules(choices)});
    let naming = |name| json!({"resourceRules": rules(json!({"resourceNames": [name]}))});
    for (constraints, bindings, count) in [
        (json!({}), vec![], 0),
        (json!({}), vec![json!({"policyName": "q"})], 0),
        (json!({}), vec![json!({}), json!({})], 1),
        (json!({}), vec![elsewhere.clone()], 0),
        (json!({}), vec![elsewhere, json!({})], 1),
        (json!({}), vec![narrowed(excluding(json!({})))], 0),
        (naming("o"), bound(), 1),
        (naming("other"), bound(), 0),
        (excluding(json!({})), bound(), 0),
        (excluding(json!({"resourceNames": ["other"]})), bound(), 1),
        (excluding(json!({"apiVersions": ["v2"]})), bound(), 1),
    ] {
        let found = flaws(&policy(constraints.clone(), &bindings), "pods");
        assert_eq!(found.len(), count, "{constraints} with {bindings:?}");
    }
}

#[test]
fn a_registration_hears_of_those_that_share_an_object_with_it() {
    let mutators = policy(
        json!({
            "namespaceSelector": having(&["team"]),
            "excludeResourceRules": rules(json!({"resourceNames": ["spared"]})),
        }),
        &[json!({})],
    );
    let namespaces: [Labels; 2] = [parsed(json!({"team": "1"})), parsed(json!({"other": "1"}))];
    let covering = |rule| json!({"resources": [merged(json!({"apiGroups": [""], "resources": ["pods"]}), rule)]});
    for (choices, count) in [
        (json!({}), 1),
        (covering(json!({"resources": ["secrets"]})), 0),
        (covering(json!({"resourceNames": ["spared"]})), 0),
        (json!({"namespaceSelector": having(&["other"])}), 0),
        (json!({"staleWrites": {"strategy": "Reject"}}), 0),
    ] {
        let usual = merged(
            covering(json!({})),
            json!({"subjects": [{"kind": "User", "name": "u"}]}),
        );
        let spec = parsed(merged(usual, choices.clone()));
        let resources = [core("pods"), core("secrets")];
        let found = mutators.in_the_way_of(&spec, resources.iter(), &namespaces.each_ref());
        assert_eq!(found.len(), count, "{choices}");
    }
}
