//! OpenTofu's Kubernetes provider, whose resources each have cures of their own.

use std::fs;
use std::slice::from_ref;

use serde_json::{Value, json};

use super::{follower::*, project::*};
use crate::diagnosis::run::{Run, run};
use support::*;

fn project_with(tool: Tool) -> Project {
    let project = Project::new(tool);
    // A mirror files each provider under the host that published it.
    let mirror = extras::tofu_providers();
    let host = fs::read_dir(&mirror).unwrap().next().unwrap().unwrap();
    let source = format!("{}/hashicorp/kubernetes", host.file_name().display());
    let settings = json!({
        "terraform": {"required_providers": {"kubernetes": {"source": source}}},
        "provider": {"kubernetes": {"config_path": project.cluster().kubeconfig_for(&project.user)}},
    });
    project.write("provider.tf.json", &settings.to_string());
    tofu(&project, &["init", "-plugin-dir", mirror.to_str().unwrap()]).exits(0);
    project
}

fn tofu(project: &Project, arguments: &[&str]) -> Run {
    let mut tofu = project.command(extras::tofu());
    run(tofu.env("CHECKPOINT_DISABLE", "1").args(arguments))
}

fn apply(project: &Project, resource: &str, body: &str, options: &Options) -> Run {
    let force = (options.force.as_ref()).map_or("", |it| it.split('`').nth(1).unwrap());
    let computed = options
        .computed_fields
        .as_ref()
        .map_or_else(String::new, |fields| {
            format!(r#"computed_fields = ["metadata.labels", "metadata.annotations", {fields}]"#)
        });
    project.write(
        "main.tf",
        &format!("resource {resource:?} \"it\" {{\n{body}\n{force}\n{computed}\n}}\n"),
    );
    tofu(project, &["apply", "-auto-approve"])
}

fn manifest(project: &Project, objects: &[Value], options: &Options) -> Run {
    apply(
        project,
        "kubernetes_manifest",
        &format!("manifest = {}", objects[0]),
        options,
    )
}

fn data(project: &Project, objects: &[Value], options: &Options) -> Run {
    let body = format!(
        "metadata {{\nnamespace = {:?}\nname = \"settings\"\n}}\ndata = {}",
        project.name, objects[0]["data"]
    );
    apply(project, "kubernetes_config_map_v1_data", &body, options)
}

#[test]
#[ignore = "needs OpenTofu"]
fn computed_fields_keep_the_replicas_and_one_containers_image() {
    let project = project_with(manifest);
    project.deploy(&[project.web("app:1")]).exits(0);
    let web = project.web("app:2");
    project.autoscale(&web);
    project.by_hand("set image deploy/web sidecar=sidecar:pinned");
    let stored = || project.stored(&web, &[APP, SIDECAR, REPLICAS]);

    let followed = project
        .follow(from_ref(&web), &[KEEP_LIVE])
        .by(&["computed_fields"]);

    assert_eq!(stored(), json!(["app:2", "sidecar:pinned", 6]));
    project.cluster().admin.autoscale(&web, 7);
    manifest(&project, &[project.web("app:3")], &followed.options).exits(0);
    assert_eq!(stored(), json!(["app:3", "sidecar:pinned", 7]));
}

#[test]
#[ignore = "needs OpenTofu"]
fn computed_fields_name_every_key_of_a_map_that_is_kept() {
    let project = project_with(manifest);
    let chart = |value: &str, size: u64| {
        let settings = Value::from_iter(["a", "b.conf", "c-d", "1st"].map(|key| (key, value)));
        project.place(
            "timer",
            widget(json!({"settings": settings, "color": value, "size": size})),
        )
    };
    project.deploy(&[chart("ours", 1)]).exits(0);
    project.patch("tuner", &chart("", 0), chart("theirs", 1));

    project
        .follow(&[chart("ours", 2)], &[KEEP_LIVE])
        .by(&["computed_fields"]);

    assert_eq!(
        project.live(&chart("", 0))["spec"],
        chart("theirs", 2)["spec"]
    );
}

#[test]
#[ignore = "needs OpenTofu"]
fn a_manifest_is_forced_over_an_edit_but_not_over_a_computed_field() {
    let project = project_with(manifest);
    project.deploy(&[project.web("app:1")]).exits(0);
    let web = project.web("app:2");
    project.autoscale(&web);
    project.by_hand("set image deploy/web app=app:hotfix");

    project
        .follow(from_ref(&web), &[KEEP_MANIFEST])
        .by(&["computed_fields", "force"]);

    assert_eq!(project.stored(&web, &[APP, REPLICAS]), json!(["app:2", 6]));
}

#[test]
#[ignore = "needs OpenTofu"]
fn a_resource_for_single_keys_yields_or_forces() {
    for (maker, answer, cure, stored) in [
        ("injector", KEEP_LIVE, "yield", "real"),
        ("kubectl-create", KEEP_MANIFEST, "force", "none"),
    ] {
        let project = project_with(data);
        let theirs = project.settings(json!({"ca.crt": "real"}));
        project.writer(maker).create(&theirs).ok();

        let ours = project.settings(json!({"ca.crt": "none", "release": "2"}));
        project.follow(&[ours], &[answer]).by(&[cure]);

        assert_eq!(
            project.live(&theirs)["data"],
            json!({"ca.crt": stored, "release": "2"})
        );
    }
}
