//! Conflicts that nothing should cure.

use std::slice::from_ref;

use serde_json::json;

use super::project::*;
use support::*;

#[test]
fn an_object_that_another_controller_owns_keeps_its_409_whatever_is_answered() {
    let project = Project::new(kubectl);
    let owner = project
        .writer("maker")
        .create(&project.place("main", widget(json!({}))))
        .ok();
    let reference = json!({
        "apiVersion": "example.com/v1", "kind": "Widget", "name": "main",
        "uid": owner["metadata"]["uid"], "controller": true,
    });
    let theirs = edited(
        &project.settings(json!({"a": "theirs"})),
        json!({"metadata": {"ownerReferences": [reference]}}),
    );
    project.writer("operator").create(&theirs).ok();
    let chart = [project.settings(json!({"a": "ours"}))];
    let error = project.deploy(&chart).exits(1).stderr;

    for keep in [&[][..], &["--keep=live"], &["--keep=manifest"]] {
        let flags = [&["-n", &project.name], keep].concat();
        (project
            .follow_error(&error, &flags, &chart, &[])
            .by(&["none"]))
        .says(&["the 409 is right", "Widget main controls this object"]);
    }

    assert_eq!(project.live(&theirs)["data"]["a"], "theirs");
}

#[test]
#[ignore = "needs helm"]
fn a_field_that_another_tool_still_applies_keeps_its_409() {
    let project = Project::new(helm);
    let settings = project.settings(json!({"a": "1"}));
    project.deploy(from_ref(&settings)).exits(0);
    let mut round = 0;
    // The entries have whole seconds.
    eventually("the other tool has written later", || {
        round += 1;
        let theirs = project.settings(json!({"a": format!("theirs-{round}")}));
        let stored = project
            .writer("argocd-controller")
            .force()
            .apply(&theirs)
            .ok();
        let entries = stored["metadata"]["managedFields"].as_array().unwrap();
        let time = entries
            .iter()
            .find(|it| it["manager"] == "argocd-controller")
            .unwrap()["time"]
            .as_str();
        time > stored["metadata"]["creationTimestamp"].as_str()
    });

    for value in ["1", "2"] {
        (project
            .follow(&[project.settings(json!({"a": value}))], &[])
            .by(&["none"]))
        .says(&["argocd-controller wants this object too"]);
    }

    assert_eq!(
        project.live(&settings)["data"]["a"],
        format!("theirs-{round}")
    );
}

fn with_a_lease(tool: Tool) {
    let project = Project::new(tool);
    let lease = |spec| {
        project.place(
            "leader",
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": spec}),
        )
    };
    let (web, held) = (
        project.web("app:2"),
        lease(json!({"holderIdentity": "pod-1"})),
    );
    let nobody = lease(json!({"holderIdentity": "nobody"}));
    project
        .deploy(&[project.web("app:1"), nobody.clone()])
        .exits(0);
    project.autoscale(&web);
    project.patch("elector", &held, held.clone());

    (project
        .follow(&[web.clone(), nobody], &[])
        .by(&["none", "yield"]))
    .says(&["the object is a lock", "take .spec.holderIdentity out"]);
    assert_eq!(project.live(&held)["spec"], held["spec"]);

    project.deploy(&[web.clone(), lease(json!({}))]).exits(0);
    assert_eq!(project.live(&held)["spec"], held["spec"]);
    assert_eq!(project.stored(&web, &[APP, REPLICAS]), json!(["app:2", 6]));
}

#[test]
#[ignore = "needs helm"]
fn a_lease_in_a_chart_means_that_the_deploy_still_fails() {
    with_a_lease(helm);
}

#[test]
fn a_lease_among_manifests_means_that_the_deploy_still_fails() {
    with_a_lease(kubectl);
}
