//! From a 409, through `suggest` on the real audit log, to a 200.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::diagnosis::run::{Run, assert_contains, input, run};
use support::*;

/// Logs by the policy that the manual shows.
fn audited() -> ControlPlaneOptions {
    static POLICY: LazyLock<Sandbox> = LazyLock::new(|| {
        let page = fs::read_to_string(repository_file("docs/audit-logs.md")).unwrap();
        let mut blocks = page
            .split("```")
            .filter_map(|block| block.strip_prefix("yaml\n"));
        let sandbox = Sandbox::new();
        sandbox.write(
            "policy",
            blocks.find(|yaml| yaml.contains("kind: Policy")).unwrap(),
        );
        sandbox
    });
    ControlPlaneOptions {
        runs_pods: false,
        audit_log: true,
        // The last of two such flags counts.
        flags: vec![format!(
            "--audit-policy-file={}",
            POLICY.path("policy").display()
        )],
    }
}

/// An event is logged after its answer is sent, so this waits for the 409 to show.
fn suggest_after_409(cluster: &ControlPlane) -> Run {
    eventually_some("the 409 is in the audit log", || {
        let found = run(cluster
            .deconflict()
            .args(["suggest", "--audit-log"])
            .arg(cluster.audit_log()))
        .exits(0);
        (!found.stdout.is_empty()).then_some(found)
    })
}

/// Does what the output says: runs its kubectl commands and applies it. Returns its registrations.
fn follow<const N: usize>(cluster: &ControlPlane, suggested: &Run) -> [Value; N] {
    for arguments in suggested
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("#   kubectl "))
    {
        stdout_of(cluster.kubectl().args(arguments.split(' ')));
    }
    stdout_of(
        cluster
            .kubectl()
            .args(["apply", "-f", "-"])
            .stdin(input(&cluster.sandbox, &suggested.stdout)),
    );
    let registrations: [Value; N] = suggested.objects().try_into().unwrap();
    for registration in &registrations {
        cluster.wait_for_condition(registration, "Ready", "True");
    }
    registrations
}

fn enforce(cluster: &ControlPlane, registration: &Value) {
    cluster
        .admin
        .merge_patch(registration, &json!({"spec": {"mode": "Enforce"}}))
        .ok();
    cluster.wait_for_condition(registration, "Ready", "True");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn from_a_refused_apply_to_success() {
    let stack = Stack::start_with(audited(), WebhookOptions::default());
    let cluster = &stack.cluster;
    let charm = cluster.trusted_service_account("kubeflow", "charm");
    let role = |verb: &str| {
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "trainer"},
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}],
        })
    };
    let previous_release = charm.user_agent("python-httpx/0.27.0");
    previous_release.create(&role("watch")).ok();
    previous_release
        .merge_patch(&role("get"), &role("get"))
        .ok();
    let upgrade = || charm.manager("lightkube").apply(&role("list"));
    upgrade().conflict();

    let suggested = suggest_after_409(cluster);
    assert_contains(
        &suggested.stdout,
        &[
            "apply as lightkube conflicts with python-httpx",
            "trainer .rules",
        ],
    );
    let [registration] = follow(cluster, &suggested);
    upgrade().conflict();

    enforce(cluster, &registration);
    cluster.wait_until_swept(&registration);
    let stored = upgrade().ok();
    assert_eq!(stored["rules"][0]["verbs"], json!(["list"]));
    assert_eq!(owners_of(&stored, &["f:rules"]), ["lightkube/Apply"]);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn from_a_stale_finalizer_removal_to_success() {
    let stack = Stack::start_with(audited(), WebhookOptions::default());
    let cluster = &stack.cluster;
    cluster.namespace("jobs");
    let controller = cluster.trusted_service_account("batch", "job-controller");
    let finalizers =
        json!({"metadata": {"finalizers": ["example.com/tracking", "example.com/backup"]}});
    let cached = cluster
        .admin
        .create(&named("jobs", "worker", edited(&pod(), finalizers)))
        .ok();
    cluster
        .admin
        .status()
        .merge_patch(&cached, &json!({"status": {"phase": "Succeeded"}}))
        .ok();
    cluster.admin.delete(&cached).ok();
    let release = || {
        controller.put(&edited(
            &cached,
            json!({"metadata": {"finalizers": ["example.com/backup"]}}),
        ))
    };
    release().conflict();

    let suggested = suggest_after_409(cluster);
    assert_contains(
        &suggested.stdout,
        &["pods: stale resourceVersion", "jobs/worker"],
    );
    assert!(
        !fs::read_to_string(cluster.audit_log())
            .unwrap()
            .contains(r#""verb":"create""#)
    );
    let [registration] = follow(cluster, &suggested);
    release().conflict();
    eventually("the second 409 is known to be covered", || {
        let again = suggest_after_409(cluster);
        again
            .stderr
            .contains("that a registration covers already: 1")
    });

    enforce(cluster, &registration);
    let stored = release().ok();
    assert_eq!(
        stored["metadata"]["finalizers"],
        json!(["example.com/backup"])
    );
    assert_eq!(stored["status"]["phase"], "Succeeded");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn an_aggregated_role_and_an_object_in_kube_system_each_get_their_own_cure() {
    let stack = Stack::start_with(audited(), WebhookOptions::default());
    let cluster = &stack.cluster;
    let helm = cluster
        .trusted_service_account("ci", "helm")
        .manager("helm");
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "monitoring"},
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"monitoring": "true"}}]},
        "rules": [],
    });
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    cluster.admin.manager("helm").apply(&role).ok();
    let aggregator = cluster.admin.manager("clusterrole-aggregation-controller");
    aggregator
        .force()
        .apply(&manifest(&role, json!({"rules": rules})))
        .ok();
    let map = |name, roles| named("kube-system", name, config_map(json!({"mapRoles": roles})));
    // The log shows that the same user had this name before.
    let bootstrapper = helm.manager("bootstrapper");
    bootstrapper.apply(&map("aws-auth", "nodes")).ok();
    let neighbour = bootstrapper.create(&map("neighbour", "nodes")).ok();
    helm.apply(&role).conflict();
    helm.apply(&map("aws-auth", "admins")).conflict();

    let suggested = eventually_some("both 409s are in the audit log", || {
        Some(suggest_after_409(cluster)).filter(|found| found.objects().len() > 1)
    });
    for registration in follow::<2>(cluster, &suggested) {
        enforce(cluster, &registration);
    }

    eventually("both applies pass", || {
        helm.apply(&role).is_ok() && helm.apply(&map("aws-auth", "admins")).is_ok()
    });
    assert_eq!(cluster.admin.get(&role).ok()["rules"], rules);
    assert_eq!(cluster.admin.get(&neighbour).ok(), neighbour);
}

#[test]
#[ignore = "needs kube-controller-manager, which the envtest archives lack"]
fn a_healthy_cluster_needs_no_registration() {
    let stack = Stack::start_with(audited(), WebhookOptions::default());
    let cluster = &stack.cluster;
    let _controllers = cluster
        .start_controller_manager("deployment,replicaset,serviceaccount,clusterrole-aggregation");
    cluster.namespace("shop");
    let web = named("shop", "web", deployment());
    let mut replicas = 0;
    eventually("the control plane has had a 409 of its own", || {
        replicas = replicas % 5 + 1;
        cluster
            .admin
            .apply(&edited(&web, json!({"spec": {"replicas": replicas}})))
            .ok();
        let log = fs::read_to_string(cluster.audit_log()).unwrap();
        log.lines().any(|event| {
            event.contains("kube-controller-manager") && event.contains("has been modified")
        })
    });

    let from_log = run(cluster
        .deconflict()
        .args(["suggest", "--audit-log"])
        .arg(cluster.audit_log()))
    .exits(0);
    assert_eq!(from_log.stdout, "");
    assert_contains(
        &from_log.stderr,
        &["from the control plane", "Nothing to suggest"],
    );
    let from_objects = run(cluster.deconflict().args(["suggest", "-A"])).exits(0);
    assert_eq!(from_objects.stdout, "");
}
