use serde_json::{Value, json};

use super::{
    Apply, Cure, Dispute, Keep, Manifests, Obstacle, Rival, Standing, Tool, fields, wording,
};
use crate::engine::ownership::{Entry, entries};

const CLIENT: &str = "tool-1a2b3c";

fn entry(manager: &str, operation: &str, second: u8, keys: &[&str]) -> Value {
    let keys = keys.iter().map(|key| (format!("f:{key}"), json!({})));
    json!({
        "manager": manager, "operation": operation, "time": format!("2026-01-01T00:00:0{second}Z"),
        "fieldsV1": {"f:data": Value::from_iter(keys)},
    })
}

fn apply<'a>(resource: &'a str, object: &'a Value) -> Apply<'a> {
    Apply {
        manager: CLIENT,
        resource,
        object: Some(object),
        ..Apply::default()
    }
}

/// The client applied `a`, `b` and `c` at second 5.
fn beside_the_client(theirs: &[Value]) -> Value {
    let own = entry(CLIENT, "Apply", 5, &["a", "b", "c"]);
    json!({"metadata": {"managedFields": ([&[own], theirs].concat())}})
}

/// With every field of the other entries in dispute.
fn prescribed(apply: Apply<'_>, keep: Option<Keep>) -> Vec<Dispute> {
    let rivals = entries(apply.object.unwrap()).skip(1).map(Rival::of_entry);
    let mut disputes = apply.disputes(&Vec::from_iter(rivals), None, None);
    super::prescribe(&mut disputes, keep);
    disputes
}

fn cures(apply: Apply<'_>, keep: Option<Keep>) -> Vec<Cure> {
    prescribed(apply, keep).iter().map(|it| it.cure).collect()
}

#[test]
fn only_a_sign_of_an_old_name_makes_a_former_manager() {
    let mut scaler = entry("scaler", "Update", 1, &["a", "b", "c"]);
    scaler["subresource"] = "scale".into();
    for (theirs, expected) in [
        (scaler, Standing::Bystander),
        (
            entry("kubelet", "Update", 1, &["a", "b"]),
            Standing::Bystander,
        ),
        (entry("old", "Update", 6, &["a", "b"]), Standing::WroteSince),
        (entry("kubectl", "Apply", 6, &["x"]), Standing::WroteSince),
        (
            entry("tool-ffffff", "Apply", 6, &["x"]),
            Standing::StillApplies,
        ),
        (entry(CLIENT, "Update", 6, &["x"]), Standing::Itself),
        (entry("tool-ffffff", "Apply", 1, &["x"]), Standing::Unknown),
        (entry("tool", "Apply", 1, &["x"]), Standing::Renamed),
        (
            entry("old", "Update", 1, &["a", "b", "x"]),
            Standing::SameFields,
        ),
        (entry("operator", "Update", 1, &["a"]), Standing::Unknown),
        (entry("operator", "Update", 5, &["x"]), Standing::Unknown),
        (
            entry("tool-operator", "Update", 1, &["x"]),
            Standing::Unknown,
        ),
        (
            entry("ancient-changes", "Update", 1, &["a", "b"]),
            Standing::Unknown,
        ),
        (
            entry("other", "Apply", 1, &["a", "b", "x", "y"]),
            Standing::Unknown,
        ),
    ] {
        let object = beside_the_client(std::slice::from_ref(&theirs));
        let found = apply("configmaps", &object).writer_standing(&Rival::of_entry(Entry(&theirs)));
        assert_eq!(found, expected, "{theirs}");
    }
}

#[test]
fn one_shared_field_or_an_unknown_order_is_no_sign_of_an_old_name() {
    let own = |keys| entry(CLIENT, "Apply", 5, keys);
    let mut timeless = own(&["a", "b"]);
    timeless["time"].take();
    for (own, theirs, expected) in [
        (&own(&["a"]), &["a", "x"][..], Standing::Unknown),
        (&timeless, &["a", "b", "x"], Standing::Unknown),
        (&timeless, &["a", "b"], Standing::SameFields),
    ] {
        let object =
            json!({"metadata": {"managedFields": [own, entry("old", "Update", 1, theirs)]}});
        assert_eq!(
            prescribed(apply("configmaps", &object), None)[0].standing,
            expected
        );
    }
}

#[test]
fn the_manifests_decide_between_force_yield_and_a_question() {
    use Cure::{Ask, Force, TakeOver, Yield};
    let with = |value: &str| json!({"data": {"x": value}});
    // The cures with no answer, with `--keep manifest` and with `--keep live`.
    for (owner, deployed, next, expected) in [
        ("operator", Some("1"), "2", [Force; 3]),
        ("operator", Some(""), "2", [Force; 3]),
        ("operator", Some(""), "", [Yield; 3]),
        ("operator", Some("1"), "1", [Ask, TakeOver, Yield]),
        ("operator", Some("1"), "", [Ask, TakeOver, Yield]),
        ("operator", None, "2", [Ask, TakeOver, Yield]),
        ("kubectl-edit", Some("1"), "1", [Ask, Force, Yield]),
        ("kubectl-edit", Some(""), "", [Ask, Force, Yield]),
        (
            "kube-controller-manager",
            Some("1"),
            "1",
            [Ask, Force, Yield],
        ),
    ] {
        let object = beside_the_client(&[entry(owner, "Update", 6, &["x"])]);
        let manifests = Manifests {
            next: with(next),
            deployed: deployed.map(with),
        };
        let apply = Apply {
            manifests: Some(&manifests),
            ..apply("configmaps", &object)
        };
        let found =
            [None, Some(Keep::Manifest), Some(Keep::Live)].map(|keep| cures(apply, keep)[0]);
        assert_eq!(found, expected, "{owner} {deployed:?} {next}");
    }
}

#[test]
fn a_key_that_may_be_blank_outweighs_each_sign_of_an_old_name() {
    let object = beside_the_client(&[entry("old", "Update", 1, &["a", "b", "x"])]);
    assert_eq!(cures(apply("configmaps", &object), None), [Cure::TakeOver]);
    assert_eq!(
        cures(apply("secrets", &object), None),
        [Cure::Wait, Cure::Ask]
    );
}

#[test]
fn an_autoscaler_is_known_by_the_cluster_or_else_by_its_name() {
    for (owner, has_autoscaler, expected) in [
        ("kube-controller-manager", None, Cure::Yield),
        ("kube-controller-manager", Some(false), Cure::Ask),
        ("keda", Some(false), Cure::Yield),
        ("kubectl", None, Cure::Ask),
        ("kubectl", Some(true), Cure::Yield),
    ] {
        let scaler = json!({"manager": owner, "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
        let object = beside_the_client(&[scaler]);
        let apply = Apply {
            has_autoscaler,
            ..apply("deployments", &object)
        };
        assert_eq!(cures(apply, None), [expected], "{owner} {has_autoscaler:?}");
    }
}

#[test]
fn a_controller_s_object_keeps_its_409_unless_the_client_is_that_controller() {
    for (setter, expected) in [(1, Cure::Blocked(Obstacle::Rightful)), (0, Cure::Yield)] {
        let mut object = beside_the_client(&[entry("operator", "Update", 6, &["x"])]);
        object["metadata"]["ownerReferences"] = json!([{"uid": "1", "controller": true}]);
        object["metadata"]["managedFields"][setter]["fieldsV1"]["f:metadata"] =
            json!({"f:ownerReferences": {r#"k:{"uid":"1"}"#: {}}});
        assert_eq!(
            cures(apply("configmaps", &object), Some(Keep::Live)),
            [expected]
        );
    }
}

#[test]
fn yield_is_offered_only_where_it_works() {
    let (admission, definitions) = ("admissionregistration.k8s.io", "customresourcedefinitions");
    let plain = Apply {
        manager: "tool",
        ..Apply::default()
    };
    for (apply, is_apply, field, expected) in [
        (plain, false, ".data.80", Cure::Yield),
        (
            Apply {
                group: admission,
                ..plain
            },
            false,
            ".webhooks",
            Cure::Blocked(Obstacle::NoWebhook),
        ),
        (plain, true, ".data.a", Cure::Blocked(Obstacle::Applies)),
        (plain, false, ".status.phase", Cure::Blocked(Obstacle::Path)),
        (
            plain,
            false,
            ".spec.hosts.*.port",
            Cure::Blocked(Obstacle::Path),
        ),
        (
            Apply {
                resource: definitions,
                ..plain
            },
            false,
            ".spec.versions",
            Cure::Blocked(Obstacle::Schema),
        ),
        (
            Apply {
                manager: CLIENT,
                ..plain
            },
            false,
            ".data.a",
            Cure::Blocked(Obstacle::NewName),
        ),
        (
            Apply {
                tool: Tool::TofuManifest,
                ..plain
            },
            false,
            ".data.a",
            Cure::Compute,
        ),
    ] {
        let rival = Rival {
            is_apply,
            fields: [fields::from_message(field).unwrap()].into(),
            ..Rival::default()
        };
        assert_eq!(
            apply.disputes(&[rival], None, None)[0].to_keep_live,
            expected,
            "{field}"
        );
    }
}

#[test]
fn no_yield_covers_a_neighbour_that_the_manifest_changes() {
    let owning = |name| json!({"f:items": {format!(r#"k:{{"name":"{name}"}}"#): {"f:image": {}}}});
    let theirs = ["app", "sidecar"]
        .map(|it| json!({"manager": it, "operation": "Update", "fieldsV1": owning(it)}));
    let listing = |image| json!({"items": [{"name": "app", "image": image}, {"name": "sidecar", "image": "s"}]});
    let (object, manifests) = (
        beside_the_client(&theirs),
        Manifests {
            next: listing("2"),
            deployed: Some(listing("1")),
        },
    );
    let mut disputes = prescribed(
        Apply {
            manifests: Some(&manifests),
            ..apply("widgets", &object)
        },
        Some(Keep::Live),
    );

    super::withhold_force(disputes.iter_mut().collect(), true);

    let found = Vec::from_iter(disputes.iter().map(|it| it.cure));
    assert_eq!(found, [Cure::Wait, Cure::Blocked(Obstacle::Neighbour)]);
}

#[test]
fn both_sides_are_shown_from_where_they_differ_but_never_a_secret_s() {
    let with = |end: &str| json!({"data": {"x": format!("{}{end}", "é".repeat(100))}});
    let mut object = beside_the_client(&[entry("operator", "Update", 6, &["x"])]);
    json_patch::merge(&mut object, &with("live"));
    let manifests = Manifests {
        next: with("chart"),
        deployed: None,
    };
    let shown = |resource| {
        let apply = Apply {
            manifests: Some(&manifests),
            ..apply(resource, &object)
        };
        format!("{:?}", prescribed(apply, None))
    };
    assert!(shown("configmaps").contains("élive") && shown("configmaps").contains("échart"));
    assert!(!shown("secrets").contains('é'));
}

#[test]
fn a_field_in_a_message_becomes_a_path_without_values() {
    for (field, path) in [
        (".data..dockerconfigjson", Some("/data/.dockerconfigjson")),
        (
            ".metadata.labels.app.kubernetes.io/name",
            Some("/metadata/labels/app.kubernetes.io~1name"),
        ),
        (
            r#".spec.env[name="a].\"b"].value"#,
            Some("/spec/env/*/value"),
        ),
        (
            r#".spec.ports[port=80,protocol="a,b"].name"#,
            Some("/spec/ports/*/name"),
        ),
        (".spec.data.size", Some("/spec/data/size")),
        (".spec.env[name=", None),
        ("spec", None),
        (&".a".repeat(500_000), None),
        (".spec.hosts.*.port", None),
        (".metadata.annotations.*", None),
    ] {
        let place = fields::from_message(field);
        let found = place.as_ref().and_then(|it| fields::pattern(it));
        assert_eq!(found.map(|it| it.to_string()).as_deref(), path, "{field}");
        assert!(place.is_none_or(|it| fields::dotted(&it) == field));
    }
}

#[test]
fn the_object_shows_where_a_key_with_dots_begins() {
    let theirs = json!({"manager": "a", "fieldsV1": {"f:spec": {"f:a": {}, "f:a.b": {"f:c": {}}}}});
    let guess = |field| Rival {
        manager: "a".into(),
        fields: [fields::from_message(field).unwrap()].into(),
        ..Rival::default()
    };
    let object = beside_the_client(&[theirs]);
    let found = guess(".spec.a.b.c").confirmed_by(&object).unwrap();
    assert_eq!(found.paths(), ["/spec/a.b/c".parse().unwrap()].into());
    assert_eq!(guess(".spec.a.b").confirmed_by(&object), None);
}

#[test]
fn a_computed_field_is_named_exactly_or_not_at_all() {
    let kind = crate::engine::schema::ResourceType::default();
    let object = json!({"items": [{"name": "a"}, {"name": "b"}]});
    let item = r#".items[name="b"].image"#;
    for (field, object, expected) in [
        (".data.a", None, Some(r#""data[\"a\"]""#)),
        (item, Some(&object), Some(r#""items[1].image""#)),
        (item, None, None),
        (".metadata.labels.a", Some(&object), None),
    ] {
        let place = fields::from_message(field).unwrap();
        let attribute = fields::attribute(&place, kind.whole_shape(), object);
        assert_eq!(attribute.as_deref(), expected, "{field}");
    }
}

#[test]
fn the_cure_by_an_edit_names_every_field() {
    let findings = Vec::from_iter((0..12).map(|number| {
        let object =
            beside_the_client(&[entry("operator", "Update", 6, &[&format!("key{number}")])]);
        let mut dispute = prescribed(apply("configmaps", &object), Some(Keep::Live)).remove(0);
        dispute.can_be_left_out = true;
        wording::Finding {
            release: None,
            object: format!("configmaps shop/{number}"),
            manager: CLIENT.into(),
            tool: Tool::Helm,
            dispute,
        }
    }));
    let lines = wording::cures(&findings);
    assert_eq!(
        lines
            .iter()
            .filter(|it| it.contains(" of configmaps"))
            .count(),
        12
    );
}
