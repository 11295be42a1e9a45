//! Tools that are not installed. Each sends its tool's request, and wraps the real answer in its tool's words.

use std::slice::from_ref;

use serde_json::{Value, json};

use super::{follower::*, project::*};
use crate::diagnosis::run::Run;
use support::*;

fn outcome(reply: &Reply, words: &str) -> Run {
    Run {
        code: Some((!reply.is_ok()).into()),
        stdout: String::new(),
        stderr: format!(
            "{words}{}\n",
            reply.body["message"].as_str().unwrap_or_default()
        ),
    }
}

fn embedded_helm(project: &Project, objects: &[Value], _: &Options) -> Run {
    let marks = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": project.name},
    }});
    let reply = project
        .user
        .manager("installer")
        .apply(&edited(&objects[0], marks));
    let words = format!(
        "Error: conflict occurred while applying object {}/settings /v1, Kind=ConfigMap: ",
        project.name
    );
    outcome(&reply, &words)
}

#[test]
#[ignore = "needs Helm 3 and 4"]
fn a_program_that_embeds_helm_inherits_the_release_and_prunes_it() {
    for program in [extras::helm(), extras::helm_3()] {
        let project = Project::new(embedded_helm);
        let old = project.settings(json!({"a": "1", "dropped": "1"}));
        // Helm's own program writes as `helm` under any name, so it cannot play the other one.
        let renamed = project
            .cluster()
            .sandbox
            .path(&project.name)
            .join("renamed");
        std::os::unix::fs::symlink(program, &renamed).unwrap();
        stdout_of(&mut project.helm(renamed, from_ref(&old)));
        project.patch("kubectl-edit", &old, json!({"data": {"added": "1"}}));

        let answer = (
            "the field manager that applies",
            "--field-manager=installer",
        );
        (project.follow(&[project.settings(json!({"a": "2"}))], &[answer]))
            .by(&["formerManagers"])
            .says(&["It also deletes what helm set"]);

        assert_eq!(project.live(&old)["data"], json!({"a": "2", "added": "1"}));
    }
}

#[test]
#[ignore = "needs helm"]
fn helm_inherits_a_release_from_a_program_that_embeds_it() {
    let project = Project::new(helm);
    let old = project.settings(json!({"a": "1", "dropped": "1"}));
    project.deploy(from_ref(&old)).exits(0);
    let mut entries = project.live(&old)["metadata"]["managedFields"].take();
    entries[0]["manager"] = "installer".into();
    project.patch(
        "installer",
        &old,
        json!({"metadata": {"managedFields": entries}}),
    );

    project
        .follow(&[project.settings(json!({"a": "2"}))], &[])
        .by(&["formerManagers"]);

    assert_eq!(project.live(&old)["data"], json!({"a": "2"}));
}

/// Each try at a create draws a new name.
fn pulumi_create(project: &Project, objects: &[Value], options: &Options) -> Run {
    let manager = format!("pulumi-kubernetes-{:08x}", fastrand::u32(..));
    let mut client = project.user.manager(&manager);
    if options
        .force
        .as_ref()
        .is_some_and(|it| it.contains(r#"`pulumi.com/patchForce: "true"`"#))
    {
        client = client.force();
    }
    let name = objects[0]["metadata"]["name"].as_str().unwrap();
    let words = format!(
        "kubernetes:core/v1:ConfigMap ({name}):\n* the Kubernetes API server reported that \"{}/{name}\" failed\n\
         The resource managed by field manager \"{manager}\" had an apply conflict: ",
        project.name
    );
    outcome(&client.apply(&objects[0]), &words)
}

#[test]
fn a_create_under_a_new_name_each_time_overwrites_only_if_told_to() {
    for (maker, answer, cure, stored) in [
        ("eks", KEEP_LIVE, "none", "theirs"),
        ("eks", KEEP_MANIFEST, "formerManagers", "ours"),
        ("kubectl-create", KEEP_MANIFEST, "force", "ours"),
    ] {
        let project = Project::new(pulumi_create);
        let theirs = project.settings(json!({"a": "theirs", "b": "theirs"}));
        project.writer(maker).create(&theirs).ok();

        project
            .follow(&[project.settings(json!({"a": "ours"}))], &[answer])
            .by(&[cure]);

        assert_eq!(
            project.live(&theirs)["data"],
            json!({"a": stored, "b": "theirs"})
        );
    }
}

#[test]
fn one_registration_serves_a_tool_with_a_manager_for_each_object() {
    let project = Project::new(pulumi_create);
    let map = |name, value| project.place(name, config_map(json!({"a": value})));
    for name in ["first", "next"] {
        let earlier = project.user.manager("pulumi-resource-kubernetes");
        earlier.create(&map(name, "1")).ok();
    }

    project
        .follow(&[map("first", "2")], &[])
        .by(&["formerManagers"]);

    project.deploy(&[map("next", "2")]).exits(0);
    for name in ["first", "next"] {
        assert_eq!(project.live(&map(name, ""))["data"]["a"], "2");
    }
}

fn flux(project: &Project, objects: &[Value], _: &Options) -> Run {
    let client = project.user.manager("kustomize-controller").force();
    let trial = client.dry_run().apply(&objects[0]);
    let reply = if trial.is_ok() {
        client.apply(&objects[0])
    } else {
        trial
    };
    outcome(
        &reply,
        &format!(
            "Deployment/{}/web dry-run failed (Conflict): ",
            project.name
        ),
    )
}

fn argo_cd(project: &Project, objects: &[Value], _: &Options) -> Run {
    let reply = project
        .user
        .manager("argocd-controller")
        .force()
        .apply(&objects[0]);
    outcome(&reply, "one or more objects failed to apply, reason: ")
}

#[test]
fn a_version_in_a_synced_manifest_is_ignored() {
    for tool in [flux as Tool, argo_cd] {
        let project = Project::new(tool);
        project.deploy(&[project.web("app:1")]).exits(0);
        let web = pinned(&project.live(&project.web("")), project.web("app:2"));
        project.patch("tuner", &web, json!({"spec": {"minReadySeconds": 7}}));

        let user = format!("--as={}", project.name);
        (project.follow(from_ref(&web), &[("the account that syncs", &user)]))
            .by(&["versionInApply"])
            .says(&["delete that line"]);

        assert_eq!(
            project.stored(&web, &[APP, "/spec/minReadySeconds"]),
            json!(["app:2", 7])
        );
    }
}

#[test]
fn a_version_is_not_said_to_be_cured_if_another_registration_decides_the_write() {
    let project = Project::new(flux);
    project.cluster().enabled_namespace(&project.name);
    project.deploy(&[project.web("app:1")]).exits(0);
    let chart = [pinned(
        &project.live(&project.web("")),
        project.web("app:2"),
    )];
    project.patch("tuner", &chart[0], json!({"spec": {"minReadySeconds": 7}}));
    let spec = json!({
        "subjects": [{"kind": "User", "name": project.name}],
        "resources": [{"apiGroups": ["apps"], "resources": ["deployments"]}],
        "staleWrites": {"strategy": "Reject"},
    });
    project
        .cluster()
        .register(&registration(&project.name, spec));

    let user = format!("--as={}", project.name);
    (project
        .follow(&chart, &[("the account that syncs", &user)])
        .by(&["none"]))
    .says(&["belongs in its staleWrites", "delete that line"]);

    assert_eq!(project.stored(&chart[0], &[APP]), json!(["app:1"]));
}
