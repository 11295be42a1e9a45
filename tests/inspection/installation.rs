//! `deconflict doctor` with no object. There is no kubelet, so the tests write the pods' statuses.

use crate::inspection::doctor::Visit;
use crate::inspection::prelude::*;

fn own(namespace: &str, api_version: &str, kind: &str) -> Value {
    named(
        namespace,
        "deconflict",
        json!({"apiVersion": api_version, "kind": kind}),
    )
}

/// A pod of the Deployment in `namespace`, whose status is `status` alone.
fn report_pod(cluster: &ControlPlane, namespace: &str, status: Value) {
    let deployment = cluster
        .admin
        .get(&own(namespace, "apps/v1", "Deployment"))
        .ok();
    let template = &deployment["spec"]["template"];
    let pod = named(
        namespace,
        "replica",
        edited(template, json!({"apiVersion": "v1", "kind": "Pod"})),
    );
    cluster.admin.apply(&pod).ok();
    let blank = json!({"conditions": null, "containerStatuses": null});
    let reporter = cluster.admin.status();
    reporter.merge_patch(&pod, &json!({"status": blank})).ok();
    reporter.merge_patch(&pod, &json!({"status": status})).ok();
}

fn container(state: Value, last_state: Value) -> Value {
    json!({"containerStatuses": [{
        "name": "deconflict", "image": "deconflict:0.1.0", "imageID": "", "ready": false,
        "restartCount": 0, "state": state, "lastState": last_state,
    }]})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

#[test]
#[ignore = "slow: starts a control plane"]
fn pods_that_do_not_run_are_explained() {
    let cluster = ControlPlane::start();
    cluster.apply_manifests();
    let visit = Visit::whole(&cluster);
    let deployment = own("deconflict", "apps/v1", "Deployment");
    visit.finds("pods", "Fail", "The Deployment has no pods");

    let crashed = |reason, log| {
        let end = json!({"terminated": {"exitCode": 2, "reason": reason, "message": log}});
        container(waiting("CrashLoopBackOff", "back-off"), end)
    };
    let stuck = |reason, message| container(waiting(reason, message), Value::Null);
    let unscheduled =
        json!({"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available."});
    for (status, cause, fix) in [
        (
            json!({"conditions": [unscheduled]}),
            "fits on no node: 0/3 nodes are available.",
            "describe pod/replica",
        ),
        (
            stuck("ContainerCreating", ""),
            "has not started",
            "describe pod/replica",
        ),
        (
            stuck("CreateContainerConfigError", "no secret"),
            "(CreateContainerConfigError): no secret.",
            "describe",
        ),
        (
            crashed("Error", "starting\nerror: bad flag\n"),
            "exits with code 2: error: bad flag.",
            "--previous",
        ),
        (crashed("OOMKilled", ""), "ran out of memory", "--previous"),
        (
            container(json!({"running": {}}), Value::Null),
            "runs, but is not ready",
            "logs pod/replica",
        ),
        (
            stuck("ImagePullBackOff", "denied\u{1b}[2J"),
            "cannot pull deconflict:0.1.0: denied",
            "set image",
        ),
    ] {
        report_pod(&cluster, "deconflict", status);
        let finding = visit.finds("pods", "Fail", cause);
        assert!(finding["fix"].as_str().unwrap().contains(fix), "{finding}");
    }
    assert!(!visit.run(&[]).exits(1).stdout.contains('\u{1b}'));
    assert_eq!(
        visit.finds("server", "Fail", "No server has run")["fix"],
        Value::Null
    );

    let pull = visit.finds("pods", "Fail", "cannot pull");
    let set_image = || {
        let mut shell = visit.shell(&[]);
        shell.arg(pull["fix"].as_str().unwrap());
        shell
    };
    assert_ne!(run(&mut set_image()).notes("set it to the image").code, 0);
    run(set_image().env("IMAGE", "registry.example.com/d:1")).exits(0);
    let pod = &cluster.admin.get(&deployment).ok()["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "registry.example.com/d:1");

    cluster
        .admin
        .delete(&own("deconflict", "v1", "ServiceAccount"))
        .ok();
    let refusal =
        json!({"type": "ReplicaFailure", "status": "True", "message": "account not found"});
    let refused = json!({"status": {"conditions": [refusal]}});
    cluster
        .admin
        .status()
        .merge_patch(&deployment, &refused)
        .ok();
    visit.finds("pods", "Fail", "cannot create a pod: account not found.");
    visit.fixes("accounts", "deconflict/deconflict does not exist");
    cluster
        .admin
        .get(&own("deconflict", "v1", "ServiceAccount"))
        .ok();

    let emptied = json!({"status": {"conditions": null}});
    cluster
        .admin
        .status()
        .merge_patch(&deployment, &emptied)
        .ok();
    cluster
        .admin
        .merge_patch(&deployment, &json!({"spec": {"replicas": 0}}))
        .ok();
    visit.fixes("pods", "scaled to 0");
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    report_pod(&cluster, "deconflict", ready);
    visit.finds("pods", "Pass", "1 of 1 are ready");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_server_is_found_by_its_lease_and_a_registration_of_a_later_release_is_no_all_clear() {
    let cluster = ControlPlane::start();
    cluster.namespace("tools");
    let mut definition = from_yaml(&stdout_of(cluster.deconflict().arg("crd"))).remove(0);
    let schema = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["later"] = json!({"type": "boolean"});
    cluster.install_crd(&definition);
    let visit = Visit::whole(&cluster);
    let long_ago =
        json!({"spec": {"holderIdentity": "old", "renewTime": "2020-01-01T00:00:00.000000Z"}});
    let lease = own("tools", "coordination.k8s.io/v1", "Lease");
    cluster.admin.create(&edited(&lease, long_ago)).ok();
    visit.finds("server", "Fail", "the Lease tools/deconflict");

    let _webhook = Webhook::start(&cluster);
    eventually("a newer Lease is there", || {
        cluster
            .admin
            .get(&own("deconflict", "coordination.k8s.io/v1", "Lease"))
            .is_ok()
    });
    visit
        .run(&[])
        .exits(0)
        .prints(&["None has opted in", "There is none"]);

    cluster.register(&config_map_client("ci", taking_over_from_old()));
    cluster
        .admin
        .apply(&config_map_client("new", json!({"later": true})))
        .ok();
    let object = named("default", "a", config_map(json!({})));
    let object = file(&cluster.sandbox, "filename", &object);
    visit
        .run(&[])
        .exits(2)
        .prints(&["cannot read new: unknown field `later`"]);
    for command in [["sweep", "--dry-run"], ["inspect", &object]] {
        run(cluster.deconflict().args(command))
            .exits(2)
            .notes("cannot read the registration new");
    }
}

/// Runs every command of one run of `visit`, in order.
fn follow_all(visit: &Visit<'_>) {
    let findings = visit.run(&["-ojson"]).exits(1).json();
    let fixes = findings
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|found| found["fix"].as_str());
    for fix in fixes {
        let mut shell = visit.shell(&[extras::helm()]);
        run(shell.env("REPOSITORY", "registry.example.com/d").arg(fix)).exits(0);
    }
}

#[test]
#[ignore = "needs helm"]
fn its_fixes_install_everything_when_run_in_order() {
    for has_definition in [false, true] {
        let cluster = ControlPlane::start();
        cluster.namespace("team");
        let object = named("team", "settings", config_map(json!({})));
        cluster.admin.create(&object).ok();
        let visit = Visit::new(&cluster, "ci", &object);
        if has_definition {
            run(visit.shell(&[]).arg("deconflict crd | kubectl apply -f -")).exits(0);
        }

        follow_all(&visit);

        for check in ["definition", "namespace"] {
            visit.finds(check, "Pass", "");
        }
        visit.finds("registration", "Fail", "ci is in Audit mode");
        follow_all(&visit);
        visit.finds("permissions", "Pass", "");
        visit.finds("pods", "Fail", "has no pods");
    }
}

#[test]
#[ignore = "needs helm"]
fn its_fixes_keep_the_name_namespace_and_values_of_a_release() {
    let cluster = ControlPlane::start();
    let visit = Visit::whole(&cluster);
    let install = "helm install mine deploy/chart -n tools --create-namespace --set replicas=3";
    run(visit.shell(&[extras::helm()]).arg(install)).exits(0);
    let switch_off = "kubectl -n tools delete mutatingwebhookconfiguration,deployment deconflict";
    run(visit.shell(&[]).arg(switch_off)).exits(0);

    visit
        .run(&[])
        .exits(1)
        .prints(&["in the namespace tools", "A command above fixes this too"]);
    follow_all(&visit);
    report_pod(
        &cluster,
        "tools",
        container(waiting("ErrImagePull", "not found"), Value::Null),
    );
    follow_all(&visit);

    let spec = &cluster
        .admin
        .get(&own("tools", "apps/v1", "Deployment"))
        .ok()["spec"];
    let image = spec["template"]["spec"]["containers"][0]["image"]
        .as_str()
        .unwrap();
    assert!(image.starts_with("registry.example.com/d:"), "{image}");
    assert_eq!(spec["replicas"], 3);
    visit.finds("webhook", "Skip", "tests the route");

    run(visit
        .shell(&[extras::helm()])
        .arg("helm uninstall mine -n tools"))
    .exits(0);
    follow_all(&visit);
    cluster
        .admin
        .get(&own("tools", "apps/v1", "Deployment"))
        .ok();
}
