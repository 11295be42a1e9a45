//! From one refused apply, `suggest` finds the client's other objects, and no stranger's.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::diagnosis::{
    exports::event,
    run::{assert_contains, cluster, input, run},
};
use support::{
    write::{annotations, labels},
    *,
};

/// A log in which the service account `charm` of `namespace` fails to apply `object` as `manager`.
fn log_of_refusal(namespace: &str, manager: &str, object: &Value) -> PathBuf {
    let reply = cluster().admin.manager(manager).apply(object);
    assert_eq!(reply.code, 409);
    let user = format!("system:serviceaccount:{namespace}:charm");
    let event = event(&user, "patch", manager, object, &reply);
    cluster()
        .sandbox
        .write(&format!("{namespace}.log"), event.to_string())
}

#[test]
fn one_round_repairs_all_of_a_charms_objects() {
    cluster().enabled_namespace("model");
    cluster().enabled_namespace("other-model");
    let (old, new) = (
        cluster().admin.manager("httpx"),
        cluster().admin.manager("lightkube"),
    );
    let release = |object: &Value, number: &str| {
        edited(
            object,
            annotations(json!({"release": number, "track": "stable"})),
        )
    };
    let instance = |name| labels(json!({"app.kubernetes.io/instance": name}));
    let map = |namespace, name| named(namespace, name, config_map(json!({})));
    let role = |name| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});

    let first = edited(&role("charm-first"), instance("charm"));
    let shared = [
        role("charm-second"),
        map("model", "shared"),
        named("model", "web", deployment()),
    ];
    let never_applied = edited(&map("model", "never-applied"), instance("charm"));
    let shared_by_strangers = [
        map("other-model", "shared"),
        edited(&role("other-charm"), instance("other")),
    ];
    let unknown = named("model", "unknown", deployment());
    let own = Vec::from_iter([&first, &never_applied].into_iter().chain(&shared));
    let strangers = Vec::from_iter(shared_by_strangers.iter().chain([&unknown]));
    for object in own.iter().chain(&strangers) {
        old.create(&release(object, "1")).ok();
    }
    for object in shared.iter().chain(&shared_by_strangers) {
        new.apply(&release(object, "1")).ok();
    }
    let log = log_of_refusal("model", "lightkube", &release(&first, "2"));

    let found = run(cluster()
        .deconflict()
        .args(["suggest", "--audit-log"])
        .arg(&log))
    .exits(0);

    assert_eq!(found.objects().len(), 1);
    assert_contains(
        &found.stdout,
        &[
            "may block next: 4",
            "wrote them too: 1\n#   deployments.apps model/unknown",
        ],
    );
    let enforced = input(
        &cluster().sandbox,
        found.stdout.replace("mode: Audit", "mode: Enforce"),
    );
    run(cluster()
        .deconflict()
        .args(["sweep", "-f", "-"])
        .stdin(enforced))
    .exits(0);
    for object in own {
        new.apply(&release(object, "2")).ok();
    }
    for object in strangers {
        new.apply(&release(object, "2")).conflict();
    }
}

#[test]
fn a_client_with_a_manager_for_each_object_gets_one_registration() {
    cluster().enabled_namespace("each");
    let map = |name, value| named("each", name, config_map(json!({"a": value})));
    let apply = |name| {
        cluster()
            .admin
            .manager(&format!("deploy-{name}"))
            .apply(&map(name, "2"))
    };
    for name in ["first", "second", "next"] {
        cluster()
            .admin
            .manager("legacy")
            .create(&map(name, "1"))
            .ok();
    }
    let refusal = |name| {
        event(
            "ci",
            "patch",
            &format!("deploy-{name}"),
            &map(name, "2"),
            &apply(name),
        )
    };
    let log = json!(["first", "second"].map(refusal)).to_string();
    let found = run(cluster()
        .deconflict()
        .args(["suggest", "--audit-log", "-"])
        .stdin(input(&cluster().sandbox, log)))
    .exits(0);
    assert_eq!(found.objects().len(), 1);

    let enforced = input(
        &cluster().sandbox,
        found.stdout.replace("mode: Audit", "mode: Enforce"),
    );
    run(cluster()
        .deconflict()
        .args(["sweep", "-f", "-"])
        .stdin(enforced))
    .exits(0);
    for name in ["first", "second", "next"] {
        apply(name).ok();
    }
}

#[test]
fn without_the_right_cluster_it_goes_by_the_log() {
    cluster().namespace("far");
    let map = |name, value| named("far", name, config_map(json!({"a": value, "b": "1"})));
    for name in ["first", "second"] {
        cluster()
            .admin
            .manager("far-old")
            .create(&map(name, "1"))
            .ok();
        cluster()
            .admin
            .manager("far-new")
            .apply(&map(name, "1"))
            .ok();
    }
    let log = log_of_refusal("far", "far-new", &map("first", "2"));
    let names = |command: &mut std::process::Command, flags: &[&str], code| {
        let found = run(command
            .args(["suggest", "--keep=manifest"])
            .args(flags)
            .arg("--audit-log")
            .arg(&log))
        .exits(code);
        (
            found.objects()[0]["spec"]["resources"][0]["resourceNames"].clone(),
            found.stderr,
        )
    };
    assert_eq!(
        names(&mut cluster().deconflict(), &["-n", "far"], 0).0,
        json!(["first", "second"])
    );

    let nobody = cluster().kubeconfig_for(&cluster().user_in_groups("nobody", &[]));
    let as_nobody = || {
        let mut command = cluster().deconflict();
        command.env("KUBECONFIG", &nobody);
        command
    };
    let without_cluster = [
        (
            names(&mut cluster().deconflict(), &["--offline"], 0),
            "Suggesting",
        ),
        (
            names(&mut deconflict(&Sandbox::new()), &[], 0),
            "did not look",
        ),
        (
            names(&mut cluster().deconflict(), &["--context", "nosuch"], 2),
            "incomplete",
        ),
        (names(&mut as_nobody(), &[], 0), "forbidden"),
        (names(&mut as_nobody(), &["-n", "far"], 2), "forbidden"),
        (names(&mut as_nobody(), &["-A"], 2), "forbidden"),
        {
            cluster().admin.delete(&map("first", "1")).ok();
            (
                names(&mut cluster().deconflict(), &[], 0),
                "none of the refused objects",
            )
        },
    ];
    for ((names, stderr), cause) in without_cluster {
        assert_eq!(names, json!(["first"]));
        assert_contains(&stderr, &[cause]);
    }
}
