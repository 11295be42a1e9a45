//! `suggest` on a cluster where deconflict does not run.

use serde_json::{Value, json};

use crate::diagnosis::run::{Run, assert_contains, cluster, input, run};
use support::*;

fn suggest_in(namespace: &str, user: &Client, arguments: &[&str]) -> Run {
    let mut command = cluster().deconflict();
    command.env("KUBECONFIG", cluster().kubeconfig_for(user));
    run(command.args(["suggest", "-n", namespace]).args(arguments))
}

/// Writes a ConfigMap as `old`, then applies the same as `new`.
fn rename_manager(namespace: &str, name: &str) {
    let object = named(namespace, name, config_map(json!({"a": "1", "b": "1"})));
    cluster().admin.manager("old").create(&object).ok();
    cluster().admin.manager("new").apply(&object).ok();
}

/// What the API server makes of the printed registrations, when kubectl sends them.
fn accepted(printed: &str) -> Vec<Value> {
    let mut apply = cluster().kubectl();
    apply.args([
        "apply",
        "--dry-run=server",
        "--validate=strict",
        "-o",
        "json",
        "-f",
        "-",
    ]);
    let answer: Value =
        serde_json::from_str(&stdout_of(apply.stdin(input(&cluster().sandbox, printed)))).unwrap();
    answer["items"].as_array().cloned().unwrap_or(vec![answer])
}

#[test]
fn a_renamed_manager_shows_in_managed_fields() {
    cluster().namespace("renamed");
    rename_manager("renamed", "settings");
    let yaml = suggest_in("renamed", &cluster().admin, &[]).exits(0).stdout;
    assert_contains(
        &yaml,
        &[
            "new would conflict with old",
            "renamed/settings .data.a",
            "REPLACE-ME",
        ],
    );

    let json = suggest_in("renamed", &cluster().admin, &["-o", "json"])
        .exits(0)
        .stdout;
    for printed in [yaml, json] {
        let spec = &accepted(&printed)[0]["spec"];
        assert_eq!(
            (&spec["mode"], &spec["ownership"]["formerManagers"]),
            (&json!("Audit"), &json!(["old"]))
        );
    }
}

#[test]
fn the_last_page_is_read_too() {
    cluster().namespace("paged");
    for number in 0..520 {
        cluster()
            .admin
            .create(&named(
                "paged",
                &format!("a-{number}"),
                config_map(json!({})),
            ))
            .ok();
    }
    rename_manager("paged", "z");
    let found = suggest_in("paged", &cluster().admin, &["configmaps"]).exits(0);
    assert_contains(&found.stdout, &["paged/z"]);
    assert_contains(&found.stderr, &["521"]);
}

#[test]
fn a_forbidden_resource_makes_the_result_incomplete() {
    cluster().namespace("guarded");
    rename_manager("guarded", "settings");
    for grant in [
        "role reader --verb=list --resource=configmaps",
        "rolebinding reader --role=reader --user=reader",
    ] {
        stdout_of(
            cluster()
                .kubectl()
                .args(["-n", "guarded", "create"])
                .args(grant.split(' ')),
        );
    }
    let reader = cluster().user_in_groups("reader", &[]);
    eventually("the role takes effect", || {
        reader
            .get_path("/api/v1/namespaces/guarded/configmaps")
            .is_ok()
    });

    let found = suggest_in("guarded", &reader, &[]).exits(2);
    assert_eq!(found.objects().len(), 1);
    assert_contains(
        &found.stderr,
        &["warning:", "may not", "secrets", "incomplete"],
    );
    suggest_in("guarded", &reader, &["secrets"]).refuses(&["none of"]);
}

#[test]
fn any_name_reaches_the_api_server_as_it_was() {
    let long = "x".repeat(128);
    let names = [
        "yes",
        "n",
        "010",
        "0o7",
        "1_0",
        "1e3",
        "~",
        "<<",
        "a: b #c",
        "- a",
        " a ",
        "'\"\\",
        "A",
        "a",
        "a_",
        "日本語",
        "@a",
        "2001-01-01",
        "a\n---\nkind: Pod",
        "a\n",
        "\n a",
        "a\r\u{85}\u{2028}b",
        "\u{1b}[2J\u{7f}\u{feff}",
        "system:serviceaccount:a",
        "system:serviceaccount:A B:c",
        &long,
    ];
    let event = |name: &&str| {
        let cause = json!({"reason": "FieldManagerConflict", "field": name, "message": format!("conflict with {}", json!(format!("o{}", &name[name.len() / 128..])))});
        let write = |manager: &str, status: Value| {
            json!({
                "verb": "patch", "user": {"username": name},
                "requestURI": format!("/?fieldManager={}", http::encode(manager)),
                "objectRef": {"apiGroup": "example.com", "resource": "widgets", "name": name},
                "responseStatus": status,
            })
        };
        let earlier = write(
            &format!("o{}", &name[name.len() / 128..]),
            json!({"code": 200}),
        );
        let refused = write(name, json!({"code": 409, "details": {"causes": [cause]}}));
        format!("{earlier}\n{refused}")
    };
    let log = names.iter().map(event).collect::<Vec<_>>().join("\n");
    let sandbox = &cluster().sandbox;
    let printed = run(deconflict(sandbox)
        .args(["suggest", "--audit-log", "-"])
        .stdin(input(sandbox, log)))
    .exits(0)
    .stdout;
    assert!(!printed.contains(|character: char| character.is_control() && character != '\n'));

    let registrations = accepted(&printed);
    let distinct: std::collections::HashSet<_> = registrations
        .iter()
        .map(|found| &found["metadata"]["name"])
        .collect();
    assert_eq!(distinct.len(), names.len());
    for name in names {
        let is_for =
            |found: &&Value| found["spec"]["subjects"] == json!([{"kind": "User", "name": name}]);
        let spec = &registrations.iter().find(is_for).expect(name)["spec"];
        assert_eq!(spec["ownership"]["manager"], name);
        assert_eq!(spec["resources"][0]["resourceNames"], json!([name]));
    }
}

#[test]
fn a_namespace_that_does_not_exist_is_no_all_clear() {
    suggest_in("nosuch", &cluster().admin, &["configmaps"]).refuses(&["no namespace nosuch"]);
    cluster().namespace("bare");
    let found = suggest_in("bare", &cluster().admin, &["configmaps"]).exits(0);
    assert_contains(&found.stderr, &["Nothing to suggest."]);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn with_no_log_it_shows_the_api_servers_counts_of_409s() {
    let cluster = ControlPlane::start();
    cluster.namespace("counted");
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"});
    let stale = |object, writer: Client, times| {
        let read = cluster.admin.create(&named("counted", "a", object)).ok();
        cluster
            .admin
            .merge_patch(&read, &write::labels(json!({"a": "1"})))
            .ok();
        for _ in 0..times {
            writer.put(&read).conflict();
        }
        writer.dry_run().put(&read).conflict();
        read
    };
    let map = stale(config_map(json!({})), cluster.admin.clone(), 20);
    stale(deployment(), cluster.admin.status(), 30);
    stale(lease, cluster.admin.clone(), 40);
    let changed = manifest(&map, write::labels(json!({"a": "2"})));
    cluster.admin.manager("other").apply(&changed).conflict();
    cluster.admin.create(&changed).conflict();
    let suggest = |user: &Client| {
        let mut command = cluster.deconflict();
        command.env("KUBECONFIG", cluster.kubeconfig_for(user));
        run(command.args(["suggest", "-n", "counted", "configmaps"]))
    };

    let found = suggest(&cluster.admin).exits(0);

    assert_eq!(found.stdout, "");
    assert_contains(
        &found.stderr,
        &[
            "namespaces:\n       30  PUT    deployments.apps/status\n       20  PUT    configmaps\n",
            " 1  APPLY  configmaps\n",
            "on Leases",
            "on creates",
            "do not show who",
            "mode: Observe",
        ],
    );
    assert!(!found.stderr.contains("leases") && !found.stderr.contains("POST"));

    for grant in [
        "role reader --verb=list --resource=configmaps",
        "rolebinding reader --role=reader --user=reader",
    ] {
        stdout_of(
            cluster
                .kubectl()
                .args(["-n", "counted", "create"])
                .args(grant.split(' ')),
        );
    }
    let reader = cluster.user_in_groups("reader", &[]);
    eventually("the role takes effect", || suggest(&reader).code == Some(0));
    let forbidden = suggest(&reader);
    assert_contains(
        &forbidden.stderr,
        &["may not", "get on the nonResourceURL /metrics"],
    );
    for line in found.stderr.lines().chain(forbidden.stderr.lines()) {
        assert!(line.len() <= 80, "{line}");
    }
}
