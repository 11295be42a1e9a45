//! How one client's evidence is divided among registrations.

use serde_json::{Value, json};

use super::{of_events, patched, refused_apply, registrations, stale};
use crate::engine::{
    object::Labels,
    registration::{ENABLED_LABEL, RegisteredClientSpec, Target},
};

/// `(group, resource, namespace, name)`. The namespace is empty for a cluster-scoped object.
type Object = (&'static str, &'static str, &'static str, &'static str);

const RBAC: &str = "rbac.authorization.k8s.io";
const AGGREGATOR: &str = r#""clusterrole-aggregation-controller""#;
const WEB: Object = ("apps", "deployments", "shop", "web");
const AGGREGATED: Object = (RBAC, "clusterroles", "", "aggregated");

fn on((group, resource, namespace, name): Object, event: Value) -> Value {
    let object =
        json!({"apiGroup": group, "resource": resource, "namespace": namespace, "name": name});
    patched(event, json!({"objectRef": object}))
}

fn refused(object: Object) -> Value {
    let owner = if object == AGGREGATED {
        AGGREGATOR
    } else {
        r#""old""#
    };
    on(object, refused_apply(&[owner]))
}

fn stale_at(object: Object, subresource: &str) -> Value {
    on(
        object,
        stale(json!({"objectRef": {"subresource": subresource}})),
    )
}

fn covers(spec: &RegisteredClientSpec, object: Object, subresource: &str) -> bool {
    let (group, resource, namespace, name) = object;
    let labels = [
        (ENABLED_LABEL, "true"),
        ("kubernetes.io/metadata.name", namespace),
    ];
    let target = Target {
        group,
        resource,
        subresource,
        namespace: Some(namespace).filter(|name| !name.is_empty()),
        name,
        labels: &Labels::new(),
        namespace_labels: &labels.map(|(key, value)| (key.into(), value.into())).into(),
    };
    spec.covers_object(&target).is_ok()
}

#[test]
fn one_registration_holds_all_that_it_can() {
    let found = registrations(&of_events(&[
        refused(WEB),
        refused(("apps", "deployments", "test", "web")),
        refused((RBAC, "clusterroles", "", "a")),
        stale_at(WEB, ""),
        stale_at(("apps", "deployments", "test", "web"), ""),
    ]));
    assert_eq!(found.len(), 1);
    assert_eq!(
        found[0]["spec"]["ownership"]["formerManagers"],
        json!(["old"])
    );
}

#[test]
fn a_split_leaves_other_stale_writes_unnamed() {
    let survey = of_events(&[refused(WEB), stale_at(("", "pods", "shop", "web-x7"), "")]);
    let found = registrations(&survey);
    assert_eq!(
        found[0]["spec"]["resources"],
        json!([{"apiGroups": [""], "resources": ["pods"]}])
    );
    assert_eq!(found.len(), 2);
    let notes = survey.suggestions()[0].notes.join("\n");
    assert!(notes.contains("deconflict report ml.operator.stale-writes --propose"));
}

#[test]
fn no_registration_hides_another_or_reaches_past_its_evidence() {
    let mut world = vec![
        AGGREGATED,
        (RBAC, "clusterroles", "", "a"),
        (RBAC, "clusterroles", "", "b"),
    ];
    for (group, resource) in [("apps", "deployments"), (RBAC, "roles")] {
        for namespace in ["shop", "test", "kube-system"] {
            world.extend(["a", "b"].map(|name| (group, resource, namespace, name)));
        }
    }
    for seed in 0..500 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (mut events, mut taken, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..dice.usize(1..9) {
            let object = world[dice.usize(..world.len())];
            if dice.bool() {
                let uri = format!("/?fieldManager=new{}", object.3);
                events.push(patched(refused(object), json!({"requestURI": uri})));
                taken.push(object);
                written.push((object, ""));
            } else {
                let subresource = if dice.bool() { "" } else { "status" };
                events.push(stale_at(object, subresource));
                written.push((object, subresource));
            }
        }
        let survey = of_events(&events);
        let mut names: Vec<_> = registrations(&survey)
            .iter()
            .map(|found| found["metadata"]["name"].to_string())
            .collect();
        names.sort();
        assert!(
            names.windows(2).all(|pair| pair[0] != pair[1]),
            "seed {seed}"
        );

        let suggestions = survey.suggestions();
        for (&object, subresource) in world
            .iter()
            .flat_map(|object| [(object, ""), (object, "status")])
        {
            let specs = suggestions
                .iter()
                .map(|found| &found.draft.registration.spec);
            let covering: Vec<_> = specs
                .filter(|spec| covers(spec, object, subresource))
                .collect();
            let case = format!("seed {seed}: {object:?} {subresource}");
            let was_written = written.contains(&(object, subresource));
            assert!(
                (usize::from(was_written)..=1).contains(&covering.len()),
                "{case}"
            );
            let Some(spec) = covering.first() else {
                continue;
            };
            if subresource.is_empty() || spec.ownership.is_some() {
                assert_eq!(spec.ownership.is_some(), taken.contains(&object), "{case}");
            }
            assert!(object.2 != "kube-system" || was_written, "{case}");
            let yields = spec.protected_paths().next().is_some();
            assert!(!yields || object == AGGREGATED, "{case}");
        }
    }
}

#[test]
fn only_so_many_objects_are_remembered() {
    let named = |number| json!({"objectRef": {"name": format!("pod-{number}")}});
    let events: Vec<_> = (0..600)
        .map(|number| patched(refused_apply(&[r#""old""#]), named(number)))
        .collect();
    let mut found = of_events(&events).suggestions();
    assert_eq!(
        found.iter().map(|it| it.draft.targets.len()).sum::<usize>(),
        500
    );
    let found = found.remove(0);
    assert!(
        found
            .notes
            .join("\n")
            .contains("Only the first 500 objects")
    );
}

#[test]
fn a_name_does_not_depend_on_the_other_parts() {
    let name = |found: &Value| found["metadata"]["name"].clone();
    let alone = registrations(&of_events(&[refused(WEB)]));
    let api = ("apps", "deployments", "blog", "api");
    let both = registrations(&of_events(&[refused(WEB), refused(api)]));
    assert_eq!(name(&alone[0]), name(&both[1]));
    assert!(name(&alone[0]).as_str().unwrap().ends_with(".shop"));
}

#[test]
fn a_former_manager_loses_its_fields_only_where_it_was_in_the_way() {
    for (owner, count) in [(r#""old""#, 1), (r#""injector""#, 2)] {
        let other = on(
            ("apps", "deployments", "test", "web"),
            refused_apply(&[owner]),
        );
        assert_eq!(of_events(&[refused(WEB), other]).suggestions().len(), count);
    }
}

#[test]
fn an_object_yields_only_its_own_paths() {
    let on_field = |object, field| {
        let cause = json!({"reason": "FieldManagerConflict", "message": "conflict with \"operator\" using v1", "field": field});
        patched(
            refused(object),
            json!({"responseStatus": {"details": {"causes": [cause]}}}),
        )
    };
    let found = registrations(&of_events(&[
        on_field(WEB, ".spec.replicas"),
        on_field(("apps", "deployments", "shop", "api"), ".spec.paused"),
        on_field(("apps", "deployments", "shop", "cart"), ".spec.replicas"),
        on_field(("apps", "deployments", "test", "api"), ".spec.template"),
    ]));
    let summary = |it: &Value| {
        json!([
            it["spec"]["resources"][0]["resourceNames"],
            it["spec"]["ownership"]["yield"]
        ])
    };
    assert_eq!(
        Value::from_iter(found.iter().map(summary)),
        json!([
            [["api"], ["/spec/paused"]],
            [["cart", "web"], ["/spec/replicas"]],
            [["api"], ["/spec/template"]]
        ])
    );
}
