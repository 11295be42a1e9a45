//! A program changed the object, and will do so again.

use std::slice::from_ref;

use serde_json::{Value, json};

use super::{follower::*, project::*};
use crate::diagnosis::run::assert_contains;
use support::{objects::idle_webhook, *};

fn beside_an_autoscaler_and_an_operator(
    tool: Tool,
    manager: &str,
    answers: &[Answer<'_>],
) -> Followed {
    let project = Project::new(tool);
    let (web, secret) = (project.web(""), project.secret(""));
    let chart = |image| [project.web(image), secret.clone()];
    let assert_stored = |image: &str, key: &str| {
        assert_eq!(project.stored(&web, &[APP, REPLICAS]), json!([image, 6]));
        assert_eq!(project.live(&secret)["data"]["tls.key"], key);
    };
    project.deploy(&chart("app:1")).exits(0);
    project.autoscale(&web);
    project.patch("cert-operator", &secret, project.secret(KEYS[0]));
    assert_eq!(project.owners("deploy/web", manager)["status"], "Fail");
    // Only Helm has a record that shows the blank.
    let status = if manager == "helm" { "Fail" } else { "Warn" };
    assert_eq!(project.owners("secret/tls", manager)["status"], status);

    let followed = project.follow(&chart("app:2"), answers).by(&["yield"]);

    assert_stored("app:2", KEYS[0]);
    let specs = followed.specs();
    assert_eq!(specs.len(), 2);
    for (spec, path) in specs.iter().zip(["/data/tls.key", "/spec/replicas"]) {
        assert_eq!(
            spec["ownership"],
            json!({"manager": manager, "takeover": "Release", "yield": [path]})
        );
        assert_eq!(
            spec["subjects"],
            json!([{"kind": "User", "name": project.name}])
        );
        assert_eq!(spec["staleWrites"]["strategy"], "Reject");
    }
    assert_eq!(
        followed.advice.objects()[0]["rules"][0]["resourceNames"],
        json!(["tls"])
    );

    project.patch("cert-operator", &secret, project.secret(KEYS[1]));
    project.wait_until_free(&secret, "cert-operator", &["f:data", "f:tls.key"]);
    project.deploy(&chart("app:3")).exits(0);
    assert_stored("app:3", KEYS[1]);
    for object in ["deploy/web", "secret/tls"] {
        assert_eq!(project.owners(object, manager)["status"], "Pass");
    }
    followed
}

#[test]
#[ignore = "needs helm"]
fn helm_yields_unasked_to_an_autoscaler_and_for_a_blank() {
    beside_an_autoscaler_and_an_operator(helm, "helm", &[])
        .says(&["cert-operator fills in what the manifest leaves blank"]);
}

#[test]
fn kubectl_yields_unasked_to_an_autoscaler_alone() {
    beside_an_autoscaler_and_an_operator(kubectl, "kubectl", &[KEEP_LIVE])
        .says(&["    .spec.replicas of deployments.apps"]);
}

/// The operator spells a duration its own way, and adds a default to a list.
fn respelled(project: &Project) -> impl Fn(&str, u64) -> Value {
    let chart = |time: &str, size: u64| {
        project.place(
            "timer",
            widget(json!({"color": time, "args": ["a"], "size": size})),
        )
    };
    project.deploy(&[chart("60s", 1)]).exits(0);
    respell(project, &chart("", 0), "1m0s");
    chart
}

fn respell(project: &Project, object: &Value, time: &str) {
    project.patch(
        "operator",
        object,
        json!({"spec": {"color": time, "args": ["a", "default"]}}),
    );
}

#[test]
#[ignore = "needs helm"]
fn later_changes_get_past_an_operator_that_respells_values() {
    for tool in [helm as Tool, kubectl] {
        let project = Project::new(tool);
        let chart = respelled(&project);
        let timer = chart("60s", 2);

        project
            .follow(from_ref(&timer), &[KEEP_MANIFEST])
            .by(&["formerManagers"]);

        assert_eq!(project.live(&timer)["spec"], timer["spec"]);
        respell(&project, &timer, "1m0s");
        project.wait_until_free(&timer, "operator", &["f:spec", "f:color"]);
        project.deploy(&[chart("90s", 3)]).exits(0);
        assert_eq!(project.live(&timer)["spec"], chart("90s", 3)["spec"]);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_value_that_changes_after_it_was_yielded_is_forced() {
    for (tool, answers) in [(helm as Tool, &[][..]), (kubectl, &[KEEP_MANIFEST])] {
        let project = Project::new(tool);
        let chart = respelled(&project);
        let spec = || project.live(&chart("", 0))["spec"].take();
        project
            .follow(&[chart("60s", 2)], &[KEEP_LIVE])
            .by(&["yield"]);
        assert_eq!(
            spec(),
            json!({"color": "1m0s", "args": ["a", "default"], "size": 2})
        );

        project.follow(&[chart("90s", 3)], answers).by(&["force"]);

        assert_eq!(
            spec(),
            json!({"color": "90s", "args": ["a", "default"], "size": 3})
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn force_spares_what_the_same_deploy_yields() {
    for (tool, answers) in [(helm as Tool, &[][..]), (kubectl, &[KEEP_MANIFEST])] {
        let project = Project::new(tool);
        project.deploy(&[project.web("app:1")]).exits(0);
        let web = project.web("app:2");
        project.autoscale(&web);
        project.by_hand("set image deploy/web app=app:hotfix");

        project
            .follow(from_ref(&web), answers)
            .by(&["force", "yield"]);

        assert_eq!(project.stored(&web, &[APP, REPLICAS]), json!(["app:2", 6]));
    }
}

#[test]
#[ignore = "needs helm"]
fn force_waits_for_the_answer_about_another_object() {
    let project = Project::new(helm);
    let settings = project.settings(json!({"level": "info"}));
    project
        .deploy(&[project.web("app:1"), settings.clone()])
        .exits(0);
    project.by_hand("set image deploy/web app=app:hotfix");
    project.patch(
        "kubectl-edit",
        &settings,
        json!({"data": {"level": "debug"}}),
    );
    let web = project.web("app:2");

    (project.follow(&[web.clone(), settings.clone()], &[KEEP_LIVE]))
        .asked_with(&["wait: "])
        .by(&["force", "yield"]);

    assert_eq!(project.stored(&web, &[APP]), json!(["app:2"]));
    assert_eq!(project.live(&settings)["data"]["level"], "debug");
}

#[test]
#[ignore = "needs helm"]
fn a_yield_of_one_sidecar_says_that_it_covers_every_container() {
    let project = Project::new(helm);
    project.deploy(&[project.web("app:1")]).exits(0);
    project.by_hand("set image deploy/web sidecar=sidecar:pinned");
    let web = project.web("app:2");

    (project.follow(from_ref(&web), &[KEEP_LIVE]).by(&["yield"]))
        .says(&["/spec/template/spec/containers/*/image covers all items"]);

    assert_eq!(
        project.stored(&web, &[APP, SIDECAR]),
        json!(["app:2", "sidecar:pinned"])
    );
    project.by_hand("set image deploy/web app=app:hotfix");
    project.follow(&[project.web("app:3")], &[]).by(&["force"]);
    assert_eq!(
        project.stored(&web, &[APP, SIDECAR]),
        json!(["app:3", "sidecar:pinned"])
    );
}

#[test]
#[ignore = "needs helm"]
fn a_sidecar_is_not_yielded_if_that_would_hold_back_the_new_image_beside_it() {
    let project = Project::new(helm);
    project.deploy(&[project.web("app:1")]).exits(0);
    project.by_hand("set image deploy/web app=app:hotfix sidecar=sidecar:pinned");
    let web = project.web("app:2");

    project
        .follow(from_ref(&web), &[KEEP_LIVE])
        .by(&["none", "wait"]);
    assert_eq!(
        project.stored(&web, &[APP, SIDECAR]),
        json!(["app:hotfix", "sidecar:pinned"])
    );

    project
        .follow(from_ref(&web), &[KEEP_MANIFEST])
        .by(&["force"]);
    assert_eq!(
        project.stored(&web, &[APP, SIDECAR]),
        json!(["app:2", "sidecar:1"])
    );
}

#[test]
#[ignore = "needs helm"]
fn a_selector_that_a_platform_keeps_editing_is_taken_over() {
    let project = Project::new(helm);
    let selecting = |key: &str| {
        let mut configuration = idle_webhook(&project.name, "Y2E=");
        configuration["webhooks"][0]["namespaceSelector"] = json!({"matchLabels": {key: "true"}});
        configuration
    };
    let ours = selecting("ours");
    let enforce = || {
        project
            .writer("admissionsenforcer")
            .strategic_patch(&ours, &selecting("theirs"))
            .ok()
    };
    let selector = || project.live(&ours)["webhooks"][0]["namespaceSelector"]["matchLabels"].take();
    project.deploy(from_ref(&ours)).exits(0);
    enforce();

    project.follow(from_ref(&ours), &[KEEP_LIVE]).by(&["none"]);
    assert_eq!(selector(), json!({"ours": "true", "theirs": "true"}));

    project
        .follow(from_ref(&ours), &[KEEP_MANIFEST])
        .by(&["formerManagers"]);
    assert_eq!(selector(), json!({"ours": "true"}));

    enforce();
    project.wait_until_free(&ours, "admissionsenforcer", &["f:webhooks"]);
    project.deploy(&[selecting("next")]).exits(0);
    assert_eq!(selector(), json!({"next": "true"}));
}

#[test]
#[ignore = "needs helm"]
fn an_injected_bundle_has_to_leave_the_chart() {
    let project = Project::new(helm);
    let mut configuration = idle_webhook(&project.name, "");
    project.deploy(from_ref(&configuration)).exits(0);
    let injected = idle_webhook(&project.name, "Y2E=");
    project
        .writer("injector")
        .strategic_patch(&injected, &injected)
        .ok();
    let way_out =
        r#"take .webhooks[name="idle.example.com"].clientConfig.caBundle out of the chart"#;
    let chart = [configuration.clone()];

    project.follow(&chart, &[]).by(&["none"]).says(&[way_out]);
    let error = project.deploy(&chart).exits(1).stderr;
    (project
        .follow_error(&error, &["--offline"], &chart, &[KEEP_LIVE])
        .by(&["none"]))
    .says(&[way_out]);
    let object = format!("validatingwebhookconfiguration/{}", project.name);
    let owners = project.owners(&object, "helm");
    assert_eq!(
        (&owners["status"], &owners["fix"]),
        (&json!("Fail"), &Value::Null)
    );

    let client = &mut configuration["webhooks"][0]["clientConfig"];
    *client = edited(client, json!({"caBundle": null}));
    project.deploy(&[configuration]).exits(0);
    assert_eq!(
        project.live(&injected)["webhooks"][0]["clientConfig"]["caBundle"],
        "Y2E="
    );
    assert_ne!(project.owners(&object, "helm")["status"], "Fail");
}

/// The controller would also fill in the built-in roles, so it gets a control plane of its own.
#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn an_aggregated_role_keeps_its_rules_also_after_they_change() {
    let stack = std::sync::Arc::new(Stack::start());
    let cluster = &stack.cluster;
    let mut controller = cluster.start_controller_manager("clusterrole-aggregation");
    let role = |name: &str, fields| {
        let identity = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
        edited(&identity, fields)
    };
    let marked = json!({"example.com/aggregate": "true"});
    let chart = |project: &Project, release: &str| {
        let fields = json!({
            "metadata": {"labels": {"release": release}}, "rules": [],
            "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": marked}]},
        });
        [role(&project.name, fields)]
    };
    let projects = [helm as Tool, kubectl].map(|tool| Project::on(stack.clone(), tool));
    let stored = |project: &Project| {
        project.stored(
            &chart(project, "")[0],
            &["/metadata/labels/release", "/rules"],
        )
    };
    let mut rules = Vec::new();
    let mut contribute = |resource: &str, project: &[Project]| {
        rules.push(json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]}));
        let fields = json!({"metadata": {"labels": marked}, "rules": [rules.last()]});
        cluster.admin.create(&role(resource, fields)).ok();
        eventually("the rule is aggregated", || {
            project.iter().all(|it| stored(it)[1] == json!(rules))
        });
        json!(rules)
    };
    for project in &projects {
        project.deploy(&chart(project, "one")).exits(0);
    }
    let first = contribute("pods", &projects);

    for project in &projects {
        let followed = project.follow(&chart(project, "two"), &[]).by(&["yield"]);
        let ownership = &followed.specs()[0]["ownership"];
        assert_eq!(
            (&ownership["yield"], &ownership["formerManagers"]),
            (
                &json!(["/rules"]),
                &json!(["clusterrole-aggregation-controller"])
            )
        );
        assert!(!followed.advice.stdout.contains("preserve"));
        assert_contains(&followed.advice.stderr, &["    .rules of clusterroles"]);
        assert_eq!(stored(project), json!(["two", first]));
    }

    let second = contribute("services", &projects);
    // A running controller would refill an emptied role before the test could look.
    controller.kill();
    for project in &projects {
        let chart = chart(project, "three");
        project.wait_until_free(&chart[0], "clusterrole-aggregation", &["f:rules"]);
        project.deploy(&chart).exits(0);
        assert_eq!(stored(project), json!(["three", second]));
    }
}
