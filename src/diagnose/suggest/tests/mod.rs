mod former_names;
mod parts;

use serde_json::{Value, json};

use super::{LeftOut, Suggestion, Survey, audit};
use crate::{diagnose::advice::Keep, engine::object::LAST_APPLIED};

const OPERATOR: &str = "system:serviceaccount:ml:operator";

fn patched(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn stale(patch: Value) -> Value {
    let event = json!({
        "verb": "update", "user": {"username": OPERATOR}, "requestURI": "/x?fieldManager=new+name",
        "objectRef": {"resource": "pods", "namespace": "jobs", "name": "a"},
        "responseStatus": {"code": 409, "message": "x: the object has been modified; please apply"},
    });
    patched(event, patch)
}

fn refused_apply(owners: &[&str]) -> Value {
    let cause = |owner: &&str| {
        let field = if owner.contains("scale") {
            ".spec.replicas"
        } else {
            ".spec.paused"
        };
        json!({"reason": "FieldManagerConflict", "message": format!("conflict with {owner}"), "field": field})
    };
    let causes: Vec<_> = owners.iter().map(cause).collect();
    stale(
        json!({"verb": "patch", "responseStatus": {"message": "Apply failed", "details": {"causes": causes}}}),
    )
}

/// A write that was stored.
fn written(user: &str, manager: &str) -> Value {
    let agent = format!("{manager}/1.0");
    stale(
        json!({"user": {"username": user}, "userAgent": agent, "requestURI": "/", "responseStatus": {"code": 200}}),
    )
}

/// The log begins with the operator's writes under its old names.
fn of_events(events: &[Value]) -> Survey {
    let names = ["old", "older", "old \"one\"", "injector"].map(str::to_owned);
    let names = names.into_iter().chain((0..70).map(|n| format!("old-{n}")));
    let earlier = names.map(|name| written(OPERATOR, &name));
    of_log(&Vec::from_iter(earlier.chain(events.iter().cloned())))
}

fn of_log(events: &[Value]) -> Survey {
    let mut survey = Survey::new("deconflict");
    let log = json!(events).to_string();
    let reading = audit::read(log.as_bytes(), |event| survey.add_event(event, None));
    assert_eq!(reading.unreadable, 0);
    survey
}

impl Survey {
    /// As for a user who wants the live value wherever the evidence does not tell.
    fn suggestions(&self) -> Vec<Suggestion> {
        let plan = self.plan(Some(Keep::Live), true);
        plan.suggestions(&Default::default(), &Default::default())
    }
}

fn registrations(survey: &Survey) -> Vec<Value> {
    let suggestions = survey.suggestions().into_iter();
    let valid = suggestions.inspect(|suggestion| suggestion.draft.registration.validate().unwrap());
    valid
        .map(|suggestion| json!(suggestion.draft.registration))
        .collect()
}

/// The `ownership` suggested for an object with these `(manager, operation, fields)`, oldest first.
fn ownership_for(entries: &[(&str, &str, &Value)]) -> Option<Value> {
    let entry = |(second, (manager, operation, fields)): (usize, &(&str, &str, &Value))| json!({"manager": manager, "operation": operation, "fieldsV1": fields, "time": format!("2026-01-01T00:00:0{second}Z")});
    let entries: Vec<_> = entries.iter().enumerate().map(entry).collect();
    let mut survey = Survey::new("deconflict");
    survey.add_object(
        "",
        "pods",
        &json!({"metadata": {"namespace": "a", "name": "b", "managedFields": entries}}),
    );
    let mut found = registrations(&survey).pop()?;
    Some(found["spec"]["ownership"].take())
}

#[test]
fn stale_writes_of_one_user_make_one_registration() {
    let status = stale(json!({"objectRef": {"subresource": "status"}}));
    let found = registrations(&of_events(&[stale(json!({})), status]));
    assert_eq!(found.len(), 1);
    assert_eq!(found[0]["metadata"]["name"], "ml.operator.stale-writes");
    assert_eq!(
        found[0]["spec"]["resources"],
        json!([{"apiGroups": [""], "resources": ["pods", "pods/status"]}])
    );
}

#[test]
fn the_impersonated_user_is_the_subject() {
    let found = registrations(&of_events(&[stale(
        json!({"impersonatedUser": {"username": "tenant"}}),
    )]));
    assert_eq!(
        found[0]["spec"]["subjects"],
        json!([{"kind": "User", "name": "tenant"}])
    );
}

#[test]
fn a_takeover_is_narrow_and_yields_to_real_owners() {
    let apply = refused_apply(&[
        r#""old \"one\"" using v1"#,
        r#""new name" using v1"#,
        r#""hpa" with subresource "scale" using v1"#,
    ]);
    let other = stale(json!({"objectRef": {"resource": "secrets"}}));
    let mut survey = of_events(&[apply.clone(), apply, other]);
    survey.keep_frequent(2);
    let found = registrations(&survey);
    assert_eq!(found[0]["spec"]["ownership"]["manager"], "new name");
    assert_eq!(
        found[0]["spec"]["ownership"]["formerManagers"],
        json!(["old \"one\""])
    );
    assert_eq!(
        found[0]["spec"]["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["jobs"])
    );
    assert_eq!(
        found[0]["spec"]["resources"][0]["resourceNames"],
        json!(["a"])
    );
    assert_eq!(
        found[0]["spec"]["ownership"]["yield"],
        json!(["/spec/replicas"])
    );
    assert_eq!(found.len(), 1);
}

#[test]
fn the_evidence_does_not_depend_on_the_order_of_the_owners() {
    let cause = |owner, field| json!({"reason": "FieldManagerConflict", "message": format!("conflict with {owner:?}"), "field": field});
    let notes = |status: Value| {
        let event = stale(json!({"verb": "patch", "responseStatus": status}));
        of_events(&[event]).suggestions().remove(0).notes
    };
    let (old, older) = (
        [cause("old", ".z"), cause("old", ".a.b")],
        [cause("older", ".c")],
    );
    let message = "Apply failed with 3 conflicts: conflicts with \"old\":\n- .z\n- .a.b\nconflicts with \"older\":\n- .c";

    let from_message = notes(json!({"message": message}));

    assert!(from_message.concat().contains(".a.b"), "{from_message:?}");
    for causes in [[&old[..], &older].concat(), [&older[..], &old].concat()] {
        let from_causes = notes(json!({"message": message, "details": {"causes": causes}}));
        assert_eq!(from_causes, from_message);
    }
}

#[test]
fn each_sort_of_noise_is_counted_and_left_out() {
    let controller =
        "k3s/v1.34.0 (linux/amd64) kubernetes/abc/system:serviceaccount:kube-system:job-controller";
    let lease = json!({"apiGroup": "coordination.k8s.io", "resource": "leases"});
    for (event, cause) in [
        (
            stale(json!({"user": {"username": "system:node:a"}})),
            LeftOut::ControlPlane,
        ),
        (
            stale(json!({"user": {"username": "system:serviceaccount:deconflict:x"}})),
            LeftOut::ControlPlane,
        ),
        (
            stale(json!({"userAgent": controller})),
            LeftOut::ControlPlane,
        ),
        (
            stale(
                json!({"user": {"username": "eks:certificate-controller"}, "objectRef": {"namespace": "kube-system"}}),
            ),
            LeftOut::ControlPlane,
        ),
        (stale(json!({"objectRef": lease})), LeftOut::Exempt),
        (
            stale(
                json!({"objectRef": {"namespace": "kube-system", "resource": "configmaps", "name": "dns-leader"}}),
            ),
            LeftOut::Exempt,
        ),
        (
            stale(json!({"requestURI": "/x?dryRun=All"})),
            LeftOut::DryRun,
        ),
        (
            stale(json!({"annotations": {"webhook_deconflict_dev/outcome": "Conflict"}})),
            LeftOut::Registered,
        ),
        (stale(json!({"verb": "create"})), LeftOut::OutOfReach),
        (
            stale(json!({"responseStatus": {"message": "Precondition failed: UID"}})),
            LeftOut::OutOfReach,
        ),
        (
            patched(
                refused_apply(&[r#""helm""#]),
                json!({"objectRef": {"subresource": "scale"}}),
            ),
            LeftOut::RealOwner,
        ),
        (stale(webhook_configuration()), LeftOut::OutOfReach),
        (refused_apply(&[r#""*""#]), LeftOut::Unnameable),
    ] {
        let survey = of_events(&[event]);
        assert!(survey.suggestions().is_empty(), "{cause}");
        assert_eq!(survey.left_out(), &[(cause, 1)].into());
    }
}

#[test]
fn a_409_with_no_message_is_stale_with_a_caveat_where_it_may_be_an_apply() {
    for (verb, uri, has_caveat) in [
        ("update", "/?fieldManager=a", false),
        ("patch", "/", false),
        ("patch", "/?fieldManager=a&force=true", false),
        ("patch", "/?fieldManager=a", true),
    ] {
        let event =
            stale(json!({"verb": verb, "requestURI": uri, "responseStatus": {"message": null}}));
        let notes = of_events(&[event]).suggestions()[0].notes.join("\n");
        assert!(notes.contains("1 on pods: stale"));
        assert_eq!(
            notes.contains("may be a refused apply"),
            has_caveat,
            "{verb} {uri}"
        );
    }
}

#[test]
fn gke_names_objects_by_their_paths() {
    for (path, group, resource, is_cluster_scoped) in [
        (
            "core/v1/namespaces/a/pods/b/status",
            "",
            "pods/status",
            false,
        ),
        (
            "example.com/v1/namespaces/a/widgets/status",
            "example.com",
            "widgets",
            false,
        ),
        ("core/v1/nodes/a/status", "", "nodes/status", true),
        ("core/v1/namespaces/a", "", "namespaces", true),
        ("core/v1/namespaces/a/namespaces/a", "", "namespaces", true),
        (
            "core/v1/namespaces/a/finalize",
            "",
            "namespaces/finalize",
            true,
        ),
    ] {
        let entry = json!({"protoPayload": {
            "serviceName": "k8s.io", "methodName": "io.k8s.x.update", "resourceName": path, "status": {"code": 10},
            "authenticationInfo": {"principalEmail": "gateway", "authoritySelector": "tenant"},
        }});
        let spec = registrations(&of_events(&[entry]))[0]["spec"].take();
        assert_eq!(
            spec["resources"],
            json!([{"apiGroups": [group], "resources": [resource]}])
        );
        assert_eq!(spec["clusterScoped"], is_cluster_scoped, "{path}");
        assert_eq!(spec["subjects"][0]["name"], "tenant");
    }
}

#[test]
fn an_add_on_in_kube_system_is_no_noise() {
    let event = stale(json!({"user": {"username": "system:serviceaccount:kube-system:balancer"}}));
    assert_eq!(registrations(&of_events(&[event])).len(), 1);
}

#[test]
fn former_managers_that_do_not_fit_are_forced() {
    let events = Vec::from_iter((0..70).map(|n| refused_apply(&[&format!("\"old-{n}\"")])));
    let survey = of_events(&events);
    let former = registrations(&survey)[0]["spec"]["ownership"]["formerManagers"].take();
    let mut findings = survey.plan(None, true).findings;
    findings.retain(|it| it.dispute.cure.name() == "force");
    assert_eq!((former.as_array().unwrap().len(), findings.len()), (64, 6));
}

#[test]
fn a_write_that_gke_refused_was_not_stored() {
    let entry = |manager: &str, status: Value| {
        json!({"protoPayload": {
            "serviceName": "k8s.io", "methodName": "io.k8s.x.patch", "status": status,
            "resourceName": "core/v1/namespaces/a/pods/b", "authenticationInfo": {"principalEmail": "ci"},
            "requestMetadata": {"callerSuppliedUserAgent": manager},
        }})
    };
    let message = "Apply failed with 1 conflict: conflict with \"old\" using v1: .spec.a";
    for (code, cure) in [(0, "formerManagers"), (7, "ask")] {
        let log = json!([
            entry("old", json!({"code": code})),
            entry("new", json!({"code": 10, "message": message}))
        ]);
        let mut survey = Survey::new("deconflict");
        audit::read(log.to_string().as_bytes(), |event| {
            survey.add_event(event, Some("new"))
        });
        assert_eq!(
            survey.plan(None, true).findings[0].dispute.cure.name(),
            cure
        );
    }
}

#[test]
fn an_older_manager_of_the_same_fields_is_a_former_one() {
    let fields = json!({"f:data": {"f:a": {}, "f:c": {}}});
    for operation in ["Update", "Apply"] {
        let found =
            ownership_for(&[("old", operation, &fields), ("new", "Apply", &fields)]).unwrap();
        assert_eq!(
            (&found["manager"], &found["formerManagers"]),
            (&json!("new"), &json!(["old"]))
        );
    }
    let other = json!({"f:data": {"f:b": {}}});
    let own = ownership_for(&[("x", "Update", &other), ("x", "Apply", &fields)]).unwrap();
    assert_eq!(own, json!({"manager": "x", "takeover": "Release"}));
}

#[test]
fn entries_that_cannot_block_are_no_evidence() {
    let container = |field: &str| json!({"f:spec": {"f:containers": {r#"k:{"name":"a"}"#: {".": {}, "f:name": {}, field: {}}}}});
    let (image, command) = (container("f:image"), container("f:command"));
    let annotation = json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}});
    let client_side = patched(image.clone(), annotation);
    let finalizer = json!({"f:metadata": {"f:finalizers": {".": {}, "v:\"x\"": {}}}});
    for earlier in [
        ("other", "Update", &command),
        ("other", "Apply", &command),
        ("kubectl", "Update", &finalizer),
        ("kubectl-client-side-apply", "Update", &client_side),
        ("kube-controller-manager", "Update", &image),
    ] {
        assert_eq!(
            ownership_for(&[earlier, ("kubectl", "Apply", &image)]),
            None,
            "{earlier:?}"
        );
    }
}

fn webhook_configuration() -> Value {
    json!({"objectRef": {
        "apiGroup": "admissionregistration.k8s.io", "resource": "validatingwebhookconfigurations", "namespace": null,
    }})
}

#[test]
fn a_webhook_configuration_can_be_taken_over() {
    let event = patched(refused_apply(&[r#""old""#]), webhook_configuration());
    let found = registrations(&of_events(&[event]));
    assert_eq!(
        found[0]["spec"]["ownership"]["formerManagers"],
        json!(["old"])
    );
}

#[test]
fn a_write_that_is_only_observed_still_needs_a_registration() {
    let answer =
        json!({"a.deconflict.dev/outcome": "Conflict", "a.deconflict.dev/mode": "Observe"});
    let event = stale(json!({"annotations": answer}));
    assert_eq!(of_events(&[event]).suggestions().len(), 1);
}

#[test]
fn labels_stand_for_annotations_on_gke_alone() {
    let outcome = json!({"webhook.deconflict.dev/outcome": "Conflict", "nested": {"a": 1}});
    for labels in [&outcome, &json!(["a"]), &json!("text")] {
        let event = stale(json!({"annotations": {"a": "b"}, "labels": labels}));
        assert_eq!(of_events(&[event]).suggestions().len(), 1);
    }
    let entry = json!({"labels": outcome, "protoPayload": {
        "serviceName": "k8s.io", "methodName": "io.k8s.x.update", "status": {"code": 10},
        "resourceName": "core/v1/namespaces/a/pods/b", "authenticationInfo": {"principalEmail": "a"},
    }});
    assert_eq!(
        of_events(&[entry]).left_out(),
        &[(LeftOut::Registered, 1)].into()
    );
}

#[test]
fn an_object_of_another_installation_is_not_related() {
    let instance = |name| json!({"labels": {"app.kubernetes.io/instance": name}});
    let release = |name| json!({"annotations": {"meta.helm.sh/release-name": name}});
    let pod = |name, marks| {
        let entries = json!([{"manager": "old", "operation": "Update"}, {"manager": "new name", "operation": "Apply"}]);
        let metadata = json!({"namespace": "jobs", "name": name, "managedFields": entries});
        json!({"metadata": patched(metadata, marks)})
    };
    let both = |name| patched(instance("a"), release(name));
    for (refused, other, is_related) in [
        (json!({}), json!({}), true),
        (json!({}), instance("b"), false),
        (release("a"), release("a"), true),
        (release("a"), release("b"), false),
        (both("a"), both("b"), false),
        (instance("a"), both("a"), true),
    ] {
        let case = format!("{refused} {other}");
        let mut survey = of_events(&[refused_apply(&[r#""old" using v1"#])]);
        let mut searches = survey.searches(false);
        searches[0].confirm(&pod("a", refused));
        survey.offer(&mut searches, "", "pods", &pod("b", other));
        survey.adopt(searches.remove(0));
        let names = &registrations(&survey)[0]["spec"]["resources"][0]["resourceNames"];
        assert_eq!(names == &json!(["a", "b"]), is_related, "{case}");
    }
}
