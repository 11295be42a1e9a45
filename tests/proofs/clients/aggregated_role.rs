//! Helm 4 upgrades a chart with `rules: []` in a ClusterRole that the real controller aggregates.

use serde_json::{Value, json};

use super::{fails_with, helm_upgrade, recipe};
use support::*;

const CONTROLLER: &str = "clusterrole-aggregation-controller";

fn role(name: &str, fields: Value) -> Value {
    let identity = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": name},
    });
    edited(&identity, fields)
}

fn reading(resource: &str) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]})
}

/// The controller would also fill in the built-in roles, so it gets a control plane of its own.
#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn helm_upgrades_an_aggregated_role_and_never_empties_it() {
    let mut stack = Stack::start();
    let cluster = &stack.cluster;
    let mut controller = cluster.start_controller_manager("clusterrole-aggregation");
    let marked = json!({"example.com/aggregate-to-monitoring": "true"});
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": marked}]});
    let monitoring = role(
        "monitoring",
        json!({"aggregationRule": selectors, "rules": []}),
    );
    let live = || cluster.admin.get(&monitoring).ok();
    let upgrade = |release: &str| {
        let labels = json!({"metadata": {"labels": {"release": release}}});
        helm_upgrade(cluster, "default", &edited(&monitoring, labels))
    };
    let contribute = |resource: &str| {
        let fields = json!({"metadata": {"labels": marked}, "rules": [reading(resource)]});
        cluster.admin.create(&role(resource, fields)).ok();
        eventually("the rule is aggregated", || {
            let rules = live()["rules"].as_array().cloned().unwrap_or_default();
            rules.contains(&reading(resource))
        });
    };
    stdout_of(&mut upgrade("one"));
    contribute("pods");
    fails_with(&mut upgrade("two"), &["conflict with", CONTROLLER]);

    cluster.wait_until_swept(&cluster.register(&recipe("aggregated-cluster-role")));

    stdout_of(&mut upgrade("two"));
    assert_eq!(live()["metadata"]["labels"]["release"], "two");

    contribute("services");
    // A running controller would refill an emptied role before the test could look.
    controller.kill();
    eventually("the new rules are parked too", || {
        !owners_of(&live(), &["f:rules"]).contains(&format!("{CONTROLLER}/Apply"))
    });
    stdout_of(&mut upgrade("three"));
    assert_eq!(live()["metadata"]["labels"]["release"], "three");
    stack.webhook.kill();
    fails_with(&mut upgrade("four"), &["failed calling webhook"]);

    stdout_of(cluster.deconflict().args(["sweep", "--hand-back"]));
    fails_with(&mut upgrade("four"), &["conflict with", CONTROLLER]);
    assert_eq!(
        live()["rules"],
        json!([reading("pods"), reading("services")])
    );
}
