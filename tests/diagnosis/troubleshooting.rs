//! The guide's ways from an error to writes that succeed, run as they are written there.

use std::fs;

use serde_json::{Value, json};
use support::*;

use super::run::{assert_contains, blocks, run, shell, unwrapped};

const RESTARTS: &str = "example.com/restarts";

/// Each pass writes twice from one cached copy, and reads again after a 409. Returns the 409s of the
/// status and of the counter.
fn operate(operator: &Client, object: &Value, passes: u64) -> [u64; 2] {
    let measure = |read: &Value, size: u64| edited(read, json!({"status": {"size": size}}));
    let count = |read: &Value, _| {
        let restarts: u64 = read["metadata"]["annotations"][RESTARTS]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        edited(
            read,
            json!({"metadata": {"annotations": {RESTARTS: (restarts + 1).to_string()}}}),
        )
    };
    let conflicts = |endpoint: Client, change: &dyn Fn(&Value, u64) -> Value| {
        let mut conflicts = 0;
        for pass in 0..passes {
            let cached = operator.get(object).ok();
            for size in [10 * pass + 1, 10 * pass + 5] {
                if endpoint.put(&change(&cached, size)).code == 409 {
                    conflicts += 1;
                    endpoint.put(&change(&operator.get(object).ok(), size)).ok();
                }
            }
        }
        conflicts
    };
    [
        conflicts(operator.status(), &measure),
        conflicts(operator.clone(), &count),
    ]
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_line_in_a_log_leads_to_writes_that_succeed() {
    let page = fs::read_to_string(repository_file("docs/guide/enforce.md")).unwrap();
    let stack = Stack::start();
    let cluster = &stack.cluster;
    cluster.namespace("shop");
    let operator = cluster.trusted_service_account("shop", "operator");
    let counted = edited(
        &widget(json!({})),
        json!({"metadata": {"annotations": {RESTARTS: "0"}}}),
    );
    let object = cluster.admin.create(&named("shop", "web", counted)).ok();
    let registration = blocks(&page, "yaml").next().unwrap();
    cluster.sandbox.write("registration.yaml", registration);
    let shell = |script: &str| shell(cluster, &[], script);
    let shows = |command: &str, part: &str| {
        let output = eventually_some(command, || {
            Some(shell(command)).filter(|output| unwrapped(output).contains(part))
        });
        println!("$ {command}\n{output}");
        output
    };
    let mut steps = blocks(&page, "sh");

    shell(steps.next().unwrap());
    assert_eq!(operate(&operator, &object, 24), [24, 24]);
    let report = shows("deconflict report shop-operator", "refused 48");
    assert_contains(&report, &["with recomputed: [/status/size]", "a counter"]);

    shell(steps.next().unwrap());
    println!(
        "{}",
        fs::read_to_string(cluster.sandbox.path("proposed.yaml")).unwrap()
    );
    shell(steps.next().unwrap());
    cluster.wait_for_condition(&from_yaml(registration)[0], "Ready", "True");

    assert_eq!(operate(&operator, &object, 12), [0, 12]);
    shows("kubectl get registeredclients", " 12 12 ");
    assert_eq!(
        operator.get(&object).ok()["metadata"]["annotations"][RESTARTS],
        "72"
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn an_exported_manifest_is_applied_and_the_object_shows_it() {
    let stack = Stack::start();
    let cluster = &stack.cluster;
    cluster.namespace("shop");
    cluster.namespace("ci");
    let deployer = (cluster.trusted_service_account("ci", "deployer")).manager("deployer");
    let manifest = named("shop", "web", deployment());
    let exported = deployer.apply(&manifest).ok();
    (cluster.admin)
        .merge_patch(
            &manifest,
            &json!({"metadata": {"labels": {"tier": "front"}}}),
        )
        .ok();
    let change =
        json!({"metadata": {"resourceVersion": version(&exported)}, "spec": {"replicas": 3}});
    let manifest = edited(&manifest, change);
    let file = cluster.sandbox.write("web.json", manifest.to_string());
    let mut kubectl = cluster.command_as(&deployer, cluster.kubectl().get_program());
    kubectl.args(["apply", "--server-side", "--field-manager=deployer", "-f"]);
    let refused = run(kubectl.arg(file)).exits(1);
    cluster.sandbox.write("error.txt", refused.stderr);

    let fix = shell(
        cluster,
        &[],
        "deconflict suggest --error error.txt --as system:serviceaccount:ci:deployer",
    );
    cluster.sandbox.write("fix.yaml", &fix);
    assert_contains(&fix, &["versionInApply: Ignore"]);
    for command in fix.lines().filter(|line| line.starts_with("#   kubectl ")) {
        shell(cluster, &[], &command[1..]);
    }

    let stored = eventually_some("the apply succeeds", || {
        Some(deployer.apply(&manifest)).filter(Reply::is_ok)
    });
    assert_eq!(stored.body["spec"]["replicas"], 3);
    assert_eq!(stored.body["metadata"]["labels"]["tier"], "front");
    let events = eventually_some("the object has an Event", || {
        let command = "kubectl events -n shop --for deployment/web";
        Some(shell(cluster, &[], command)).filter(|events| events.contains("Merged"))
    });
    println!("{events}");
}
