//! `doctor` and `inspect` name the policies and earlier webhooks that keep a 409, with the cure.

use crate::inspection::doctor::{Visit, visit_to};
use crate::inspection::prelude::*;
use crate::production::earlier_mutators::*;

const GROUP: &str = "admissionregistration.k8s.io";

/// The messages of the check `mutators`.
fn warnings(scene: &Scene, object: &Value) -> Vec<String> {
    let findings = visit_to(scene, object).run(&["-ojson"]).exits(0).json();
    let findings = findings.as_array().unwrap().iter();
    findings
        .filter(|found| found["check"] == "mutators" && found["status"] == "Warn")
        .map(|found| found["message"].as_str().unwrap().to_owned())
        .collect()
}

/// Kubernetes 1.29 has no such policies, so these tests fail there, and are left out of its run.
mod policies {
    use super::*;

    fn scene_with_policies() -> Scene {
        let flags = vec![
            "--feature-gates=MutatingAdmissionPolicy=true".to_owned(),
            format!("--runtime-config={GROUP}/v1beta1=true"),
        ];
        let options = ControlPlaneOptions {
            flags,
            ..Default::default()
        };
        let scene = Scene::on(Stack::start_with(options, WebhookOptions::default()));
        scene.register(json!({}));
        scene
    }

    fn create(scene: &Scene, kind: &str, name: &str, spec: Value) -> Value {
        let api_version = format!("{GROUP}/v1beta1");
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        scene.cluster().admin.create(&object).ok()
    }

    /// A policy that withdraws a ConfigMap's approval when its image changes.
    fn install(scene: &Scene, name: &str, choices: Value) -> Value {
        let withdraw = format!(
            "{NEW_IMAGE} ? [JSONPatch{{op: 'add', path: '/data/approved', value: 'no'}}] : []"
        );
        let usual = json!({
            "matchConstraints": {"resourceRules": [updates_of("configmaps")]},
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": withdraw}}],
            "reinvocationPolicy": "Never",
        });
        create(
            scene,
            "MutatingAdmissionPolicy",
            name,
            edited(&usual, choices),
        )
    }

    fn bind(scene: &Scene, name: &str, resources: Value) -> Value {
        let spec = json!({"policyName": name, "matchResources": resources});
        create(scene, "MutatingAdmissionPolicyBinding", name, spec)
    }

    #[test]
    #[ignore = "slow: starts a control plane"]
    fn a_bound_policy_keeps_the_409_until_doctor_s_command_has_it_reinvoked() {
        let scene = scene_with_policies();
        let excluding =
            json!({"matchConstraints": {"excludeResourceRules": [updates_of("configmaps")]}});
        install(&scene, "unbound", json!({}));
        for (name, choices, resources) in [
            (
                "elsewhere",
                json!({}),
                json!({"namespaceSelector": in_namespace("elsewhere")}),
            ),
            ("excluding", excluding, json!({})),
            (
                "withdraw",
                json!({}),
                json!({"objectSelector": {"matchLabels": {"gated": "yes"}}}),
            ),
        ] {
            install(&scene, name, choices);
            bind(&scene, name, resources);
        }
        let write = new_image(&scene, json!({"gated": "yes"}));
        wait_for_withdrawal(&scene, &write);

        keeps_its_409(&scene, &write, &[r#"policy "withdraw""#, "IfNeeded"]);
        let message = wait_for_status(&scene, "withdraw");
        assert!(message.ends_with(r#"does: policy "withdraw" needs reinvocationPolicy: IfNeeded"#));
        scene.merges(&new_image(&scene, json!({})));

        assert_eq!(warnings(&scene, &write.target).len(), 1);
        let visit = visit_to(&scene, &write.target);
        visit.follows(&visit.finds("mutators", "Warn", r#"policy "withdraw""#));

        visit.finds("mutators", "Pass", "no policy");
        merges_with_approval(&scene, &write, "no");
    }

    #[test]
    #[ignore = "slow: starts a control plane"]
    fn a_policy_with_a_condition_on_the_object_keeps_the_409_until_it_is_unbound() {
        let scene = scene_with_policies();
        let conditions = when("object.data.approved == 'yes'");
        let choices = json!({"reinvocationPolicy": "IfNeeded", "matchConditions": conditions});
        install(&scene, "withdraw", choices);
        let binding = bind(&scene, "withdraw", json!({}));
        let write = new_image(&scene, json!({}));
        wait_for_withdrawal(&scene, &write);

        keeps_its_409(&scene, &write, &[r#"policy "withdraw""#]);
        let finding =
            visit_to(&scene, &write.target).finds("mutators", "Warn", "no match condition");
        assert_eq!(finding["fix"], Value::Null);

        scene.cluster().admin.delete(&binding).ok();
        merges_with_approval(&scene, &write, "yes");
    }
}

#[test]
fn only_earlier_webhooks_that_match_and_run_once_are_named() {
    let scene = scene_apart();
    let object = scene.create(config_map(json!({})));
    let nowhere = Port::reserve();
    let webhook = |name: &str, choices| {
        let usual = json!({
            "name": format!("{name}.example.com"), "clientConfig": {"url": nowhere.url("https")},
            "rules": [updates_of("configmaps")], "namespaceSelector": in_namespace(&scene.name),
            "failurePolicy": "Ignore", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        edited(&usual, choices)
    };
    let install = |prefix: &str, webhooks: Value| {
        let configuration = json!({
            "apiVersion": format!("{GROUP}/v1"), "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": format!("{prefix}{}", scene.name)}, "webhooks": webhooks,
        });
        scene.cluster().admin.create(&configuration).ok()
    };
    let creates = edited(&updates_of("configmaps"), json!({"operations": ["CREATE"]}));
    install("deconflict-", json!([webhook("later", json!({}))]));
    let earlier = install(
        "a-",
        json!([
            webhook("named", json!({})),
            webhook("wildcard", json!({"rules": [updates_of("*/*")]})),
            webhook("reinvoked", json!({"reinvocationPolicy": "IfNeeded"})),
            webhook("secrets", json!({"rules": [updates_of("secrets")]})),
            webhook("status", json!({"rules": [updates_of("*/status")]})),
            webhook("creates", json!({"rules": [creates]})),
            webhook("ruleless", json!({"rules": null})),
            webhook(
                "elsewhere",
                json!({"namespaceSelector": in_namespace("elsewhere")})
            ),
            webhook(
                "labelled",
                json!({"objectSelector": {"matchLabels": {"no": "match"}}})
            ),
        ]),
    );

    assert_eq!(warnings(&scene, &object).len(), 2);
    Visit::whole(scene.cluster()).finds("mutators", "Warn", "wildcard.example.com");
    let visit = visit_to(&scene, &object);
    for name in ["named.example.com", "wildcard.example.com"] {
        visit.follows(&visit.finds("mutators", "Warn", name));
    }

    visit.finds("mutators", "Pass", "no earlier webhook");
    assert_eq!(
        scene.live(&earlier)["webhooks"].as_array().unwrap().len(),
        9
    );
}

#[test]
fn webhooks_that_the_caller_may_not_list_are_a_warning() {
    let scene = Scene::registered(json!({}));
    let mut visit = visit_to(&scene, &scene.create(config_map(json!({}))));
    visit.caller = scene
        .cluster()
        .user_in_groups(&format!("{}-visitor", scene.name), &[]);
    let rule = json!({"apiGroups": ["deconflict.dev"], "resources": ["registeredclients"], "verbs": ["list"]});
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": scene.name},
        "subjects": [{"kind": "User", "name": visit.caller.user}],
    });
    for (kind, fields) in [
        ("ClusterRole", json!({"rules": [rule]})),
        ("ClusterRoleBinding", binding),
    ] {
        let object = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": scene.name}});
        scene.cluster().admin.create(&edited(&object, fields)).ok();
    }

    visit.finds("mutators", "Warn", "Cannot read the mutating webhooks");
}
