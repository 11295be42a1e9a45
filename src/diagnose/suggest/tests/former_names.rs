//! When a log leads to `formerManagers`, and when to `yield`.

use serde_json::{Value, json};

use super::{OPERATOR, of_log, patched, refused_apply, registrations, written};
use crate::diagnose::advice::{Keep, Rival, wording};
use crate::diagnose::suggest::record::{Blocked, Client};
use crate::diagnose::suggest::{Deploy, InvolvedObject, Survey, pasted};
use crate::engine::ownership::entries;

fn refused(manager: &str, name: &str, owner: &str) -> Value {
    let uri = format!("/?fieldManager={manager}");
    let event = refused_apply(&[&format!("{owner:?} using v1")]);
    patched(
        event,
        json!({"requestURI": uri, "objectRef": {"name": name}}),
    )
}

fn specs(log: &[Value]) -> Vec<Value> {
    let found = registrations(&of_log(log)).into_iter();
    found.map(|mut found| found["spec"].take()).collect()
}

#[test]
fn only_the_users_own_earlier_writes_make_a_former_name() {
    let conflict = || refused("new", "a", "other");
    let own = || written(OPERATOR, "other");
    for (log, is_former) in [
        (vec![own(), conflict()], true),
        (vec![conflict()], false),
        (vec![written("operator", "other"), conflict()], false),
        (vec![own(), conflict(), own()], false),
        (vec![own(), conflict(), written("stranger", "other")], false),
        (vec![written(OPERATOR, "new"), own(), conflict()], false),
        (
            vec![
                written(OPERATOR, "kubectl-patch"),
                refused("new", "a", "kubectl-patch"),
            ],
            false,
        ),
    ] {
        let ownership = &specs(&log)[0]["ownership"];
        assert_eq!(ownership["formerManagers"].is_array(), is_former, "{log:?}");
        assert_eq!(ownership["yield"].is_array(), !is_former, "{log:?}");
    }
}

#[test]
fn a_manager_for_each_object_gets_one_registration_that_names_none() {
    for (log, manager) in [
        (
            vec![
                refused("tool-a", "a", "tool"),
                refused("tool-b", "b", "tool"),
            ],
            "tool-a",
        ),
        (
            vec![refused(
                "pulumi-kubernetes-51b738f0",
                "a",
                "pulumi-resource-kubernetes",
            )],
            "pulumi-kubernetes",
        ),
    ] {
        let [spec] = <[Value; 1]>::try_from(specs(&log)).unwrap();
        assert_eq!(spec["ownership"]["manager"], manager);
        assert_eq!(
            spec["resources"],
            json!([{"apiGroups": [""], "resources": ["pods"]}])
        );
        assert_eq!(
            spec["namespaceSelector"]["matchExpressions"][0]["values"],
            json!(["jobs"])
        );
    }
}

#[test]
fn a_first_word_in_common_makes_no_predecessor() {
    let log = ["a", "b"].map(|name| refused(&format!("acme-{name}"), name, "acme-operator"));
    let found = specs(&log);
    assert_eq!(found.len(), 2);
    assert!(
        found
            .iter()
            .all(|spec| spec["ownership"]["formerManagers"].is_null())
    );
}

#[test]
fn an_error_shows_no_predecessor() {
    let mut survey = Survey::new("deconflict");
    let error = r#"Apply failed with 1 conflict: conflict with "tool" using v1: .data.a"#;
    let failure = pasted::read(error.as_bytes())
        .unwrap()
        .failures
        .pop_first()
        .unwrap();
    for name in ["a", "b"] {
        let place = InvolvedObject {
            group: "",
            resource: "configmaps",
            subresource: "",
            namespace: Some("jobs"),
            name,
        };
        let deploy = Deploy {
            user: Some(OPERATOR),
            manager: &format!("tool-{name}"),
            tool: failure.tool,
            release: None,
        };
        survey.add_refusal(deploy, place, None, &failure.rivals);
    }
    let found = registrations(&survey);
    assert_eq!(found.len(), 2);
    assert!(
        found
            .iter()
            .all(|it| it["spec"]["ownership"]["formerManagers"].is_null())
    );
}

#[test]
fn a_name_that_may_be_drawn_again_gets_no_yield() {
    assert!(specs(&[refused("pulumi-kubernetes-51b738f0", "a", "operator")]).is_empty());
}

#[test]
fn a_takeover_leaves_out_an_object_whose_value_nothing_could_protect() {
    let on_configuration = |name, field| {
        let cause = json!({"reason": "FieldManagerConflict", "message": "conflict with \"old\" using v1", "field": field});
        let event = patched(refused("new", name, "old"), super::webhook_configuration());
        patched(
            event,
            json!({"responseStatus": {"details": {"causes": [cause]}}}),
        )
    };
    let survey = of_log(&[
        written(OPERATOR, "old"),
        on_configuration("plain", ".webhooks[name=\"a\"].timeoutSeconds"),
        on_configuration("injected", ".webhooks[name=\"a\"].clientConfig.caBundle"),
    ]);
    let found = registrations(&survey);
    assert_eq!(found.len(), 1);
    assert_eq!(
        found[0]["spec"]["resources"][0]["resourceNames"],
        json!(["plain"])
    );
    let said = wording::cures(&survey.plan(Some(Keep::Live), true).findings);
    assert!(said.concat().contains("caBundle out of the chart"));
}

#[test]
fn an_error_opens_a_takeover_to_other_objects_only_for_a_known_earlier_name() {
    let keys = Value::from_iter(["a", "b"].map(|key| (format!("f:{key}"), json!({}))));
    for (owner, is_named) in [("pulumi-resource-kubernetes", false), ("helm", true)] {
        let manager = "pulumi-kubernetes-51b738f0";
        let entry = |manager, operation, time| json!({"manager": manager, "operation": operation, "time": time, "fieldsV1": {"f:data": keys}});
        let object = json!({"metadata": {"managedFields": [entry(owner, "Update", "1"), entry(manager, "Apply", "2")]}});
        let place = InvolvedObject {
            group: "",
            resource: "configmaps",
            subresource: "",
            namespace: Some("jobs"),
            name: "a",
        };
        let rival = Rival::of_entry(entries(&object).next().unwrap());
        let disputes = place
            .apply(manager, Some(&object))
            .disputes(&[rival], None, None);
        let mut survey = Survey::new("deconflict");
        let blocked = Blocked {
            count: 1,
            disputes,
            ..Blocked::default()
        };
        survey.add_blocked(Client::Deployer(OPERATOR.into()), manager, place, blocked);
        let rule = &registrations(&survey)[0]["spec"]["resources"][0];
        assert_eq!(rule["resourceNames"].is_array(), is_named, "{owner}");
    }
}
