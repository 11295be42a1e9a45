//! A person changed the object, or made it with another tool.

use std::slice::from_ref;

use serde_json::{Value, json};

use super::{follower::*, project::*};
use crate::diagnosis::run::{assert_contains, run};
use support::*;

#[test]
#[ignore = "needs helm"]
fn a_new_image_in_the_chart_is_forced_over_one_set_by_hand() {
    let project = Project::new(helm);
    project.deploy(&[project.web("app:1")]).exits(0);
    project.by_hand("set image deploy/web app=app:hotfix");
    let web = project.web("app:2");

    (project.follow(from_ref(&web), &[]).by(&["force"]))
        .says(&[
            r#"is "app:hotfix", and the manifest has "app:2""#,
            "kubectl-set wrote it at 2",
        ])
        .never_says("out of the chart");

    assert_eq!(project.stored(&web, &[APP]), json!(["app:2"]));
}

#[test]
#[ignore = "needs helm"]
fn a_changed_value_is_still_seen_after_a_rollback_on_failure() {
    let project = Project::new(|project, objects, options| {
        let mut helm = project.helm(extras::helm(), objects);
        helm.args(["--rollback-on-failure", "--wait=legacy"]);
        run(helm.args(options.flags()))
    });
    let chart = |value: &str| [project.settings(json!({"a": value, "b": value}))];
    let edit =
        |value: &str| project.patch("kubectl-edit", &chart("")[0], json!({"data": {"a": value}}));
    project.deploy(&chart("1")).exits(0);

    // The rollback fails on the same field, unless the person set the value that it restores.
    for (edited, next, words) in [
        ("hotfix", "2", "while rolling back"),
        ("2", "3", "has been rolled back"),
    ] {
        edit("hotfix");
        edit(edited);
        let error = project.deploy(&chart(next)).exits(1).stderr;
        assert_contains(&error, &[words]);

        project
            .follow_error(&error, &[], &chart(next), &[])
            .by(&["force"]);

        assert_eq!(project.live(&chart("")[0])["data"], chart(next)[0]["data"]);
    }
}

#[test]
fn with_no_record_of_the_last_deploy_an_image_set_by_hand_is_a_question() {
    for (answer, cure, image) in [
        (KEEP_MANIFEST, "force", "app:2"),
        (KEEP_LIVE, "yield", "app:hotfix"),
    ] {
        let project = Project::new(kubectl);
        project.deploy(&[project.web("app:1")]).exits(0);
        project.by_hand("set image deploy/web app=app:hotfix");
        let web = project.web("app:2");

        (project.follow(from_ref(&web), &[answer]).by(&[cure]))
            .asked_with(&["kubectl-set wrote it at 2", r#"is "app:hotfix""#])
            .never_says("out of the chart");

        assert_eq!(project.stored(&web, &[APP]), json!([image]));
    }
}

#[test]
#[ignore = "needs helm"]
fn a_scale_with_no_autoscaler_is_a_question() {
    let by_hand: fn(&Project) = |it| it.by_hand("scale deploy/web --replicas=6");
    let by_a_deleted_autoscaler: fn(&Project) = |it| {
        it.autoscale(&it.web(""));
        it.by_hand("delete hpa web");
    };
    for (tool, scale) in [
        (helm as Tool, by_hand),
        (kubectl, by_hand),
        (helm, by_a_deleted_autoscaler),
    ] {
        for (answer, cure, replicas) in [(KEEP_MANIFEST, "force", 1), (KEEP_LIVE, "yield", 6)] {
            let project = Project::new(tool);
            project.deploy(&[project.web("app:1")]).exits(0);
            scale(&project);
            let web = project.web("app:2");

            project.follow(from_ref(&web), &[answer]).by(&[cure]);

            assert_eq!(
                project.stored(&web, &[APP, REPLICAS]),
                json!(["app:2", replicas])
            );
        }
    }
}

fn definition(group: &str, field: &str) -> Value {
    let schema = json!({"type": "object", "properties": {field: {"type": "string"}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{group}.example.com")},
        "spec": {
            "group": format!("{group}.example.com"), "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

#[test]
#[ignore = "slow: installs four definitions"]
fn a_newer_definition_is_stored_or_refused_but_never_yielded() {
    for (maker, is_apply, answers, cure) in [
        ("kubectl-create", false, &[KEEP_MANIFEST][..], "force"),
        ("kubectl-create", false, &[KEEP_LIVE], "none"),
        ("Terraform", true, &[KEEP_MANIFEST], "formerManagers"),
        ("Terraform", true, &[KEEP_LIVE], "none"),
    ] {
        let project = Project::new(kubectl);
        let [old, new] = ["old", "new"].map(|field| definition(&project.name, field));
        let maker = project.writer(maker);
        let send = if is_apply {
            Client::apply
        } else {
            Client::create
        };
        send(&maker, &old).ok();

        project.follow(from_ref(&new), answers).by(&[cure]);

        let meant = if cure == "none" { &old } else { &new };
        assert_eq!(
            project.live(&old)["spec"]["versions"],
            meant["spec"]["versions"]
        );
        maker.delete(&old).ok();
        eventually("it is gone", || maker.get(&old).code == 404);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_list_that_another_tool_made_is_a_question_when_helm_adopts_it() {
    for (maker, answer, cure, verb) in [
        ("kubectl-client-side-apply", KEEP_MANIFEST, "force", "list"),
        ("HashiCorp", KEEP_MANIFEST, "formerManagers", "list"),
        ("HashiCorp", KEEP_LIVE, "yield", "get"),
    ] {
        let project = Project::new(|project, objects, options| {
            let mut helm = project.helm(extras::helm(), objects);
            run(helm.arg("--take-ownership").args(options.flags()))
        });
        let role = |verb: &str| {
            let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]);
            project.place("reader", json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": rules}))
        };
        project.writer(maker).create(&role("get")).ok();

        project.follow(&[role("list")], &[answer]).by(&[cure]);

        assert_eq!(project.live(&role(""))["rules"], role(verb)["rules"]);
    }
}

#[test]
fn an_object_from_before_managed_fields_is_a_question() {
    for (was_applied, answer, cure, value) in [
        (false, KEEP_MANIFEST, "formerManagers", "new"),
        (false, KEEP_LIVE, "none", "old"),
        (true, KEEP_MANIFEST, "formerManagers", "new"),
        (true, KEEP_LIVE, "yield", "old"),
    ] {
        let project = Project::new(kubectl);
        let old = project.settings(json!({"a": "old", "b": "theirs"}));
        project.writer("maker").create(&old).ok();
        project.patch("maker", &old, json!({"metadata": {"managedFields": [{}]}}));
        if was_applied {
            let labelled = manifest(&old, write::labels(json!({"team": "blue"})));
            project.deploy(&[labelled]).exits(0);
        }

        let new = project.settings(json!({"a": "new"}));
        (project.follow(&[new], &[answer]).by(&[cure])).asked_with(&["before-first-apply"]);

        assert_eq!(
            project.live(&old)["data"],
            json!({"a": value, "b": "theirs"})
        );
    }
}

#[test]
fn a_value_that_the_last_apply_shared_must_have_changed_and_is_forced() {
    let project = Project::new(kubectl);
    let old = project.settings(json!({"a": "old"}));
    project.writer("maker").create(&old).ok();
    project.deploy(from_ref(&old)).exits(0);

    project
        .follow(&[project.settings(json!({"a": "new"}))], &[])
        .by(&["force"]);

    assert_eq!(project.live(&old)["data"]["a"], "new");
}

#[test]
#[ignore = "needs helm"]
fn neither_side_of_a_secret_is_shown() {
    for (next, answers, cure, stored) in [
        (KEYS[0], &[KEEP_LIVE][..], "yield", KEYS[1]),
        (KEYS[0], &[KEEP_MANIFEST], "force", KEYS[0]),
        ("bmV3", &[], "force", "bmV3"),
    ] {
        let project = Project::new(helm);
        project.deploy(&[project.secret(KEYS[0])]).exits(0);
        project.patch("kubectl-edit", &project.secret(""), project.secret(KEYS[1]));
        let secret = project.secret(next);
        let owners = project.owners("secret/tls", "helm").to_string();
        assert!(KEYS.iter().all(|key| !owners.contains(key)), "{owners}");

        (project.follow(from_ref(&secret), answers).by(&[cure]))
            .says(&[".data.tls.key"])
            .never_says("bmV3");

        assert_eq!(project.live(&secret)["data"]["tls.key"], stored);
    }
}
