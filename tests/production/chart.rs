//! The chart and the manifests made from it.

use serde_json::{Value, json};

use crate::production::rig::{self, Installation, helm_template, own};
use crate::production::scenarios;
use support::*;

#[test]
#[ignore = "needs helm"]
fn the_chart_installs_upgrades_and_uninstalls() {
    let mut installation = Installation::empty();
    stdout_of(rig::helm(installation.helm(), "install").arg("--create-namespace"));
    installation.start_replicas(2);
    scenarios::play_all(&installation);
    let cluster_ip = installation.get("Service")["spec"]["clusterIP"].take();
    assert_eq!(
        installation.service.dialled(),
        Some(format!("{}:443", cluster_ip.as_str().unwrap()))
    );

    let registration = installation.registration(json!({}));
    installation.register(&registration);
    let admin = &installation.cluster.admin;
    let definition = from_yaml(&stdout_of(installation.cluster.deconflict().arg("crd"))).remove(0);
    let written = || {
        (
            installation.get("MutatingWebhookConfiguration"),
            installation.get("Secret"),
        )
    };
    let before = written();
    let newer_chart = chart_with_a_newer_definition(&installation.cluster.sandbox, &definition);
    // Server-side is the default of Helm 4, and client-side the only way of Helm 3.
    for mode in ["--server-side=true", "--server-side=false"] {
        stdout_of(installation.helm().args([
            "upgrade",
            "deconflict",
            &newer_chart,
            "-n",
            "deconflict",
            "--set=replicas=3",
            mode,
        ]));
        assert_eq!(installation.get("Deployment")["spec"]["replicas"], 3);
        assert_eq!(
            admin.get(&definition).ok()["spec"]["names"]["shortNames"],
            json!(["newer"])
        );
        let after = written();
        assert_eq!(
            after.0["metadata"]["generation"],
            before.0["metadata"]["generation"]
        );
        assert_eq!(after.1, before.1);
        // A changed definition ends the watch of the registrations, and nothing is merged until it is back.
        eventually("writes are merged", || installation.stale_write().is_ok());
    }

    // An upgrade is also the way back from the off switch.
    admin.delete(&own("MutatingWebhookConfiguration")).ok();
    admin.delete(&own("Deployment")).ok();
    eventually("nothing is merged", || {
        installation.stale_write().code == 409
    });
    stdout_of(rig::helm(installation.helm(), "upgrade").arg("--reset-then-reuse-values"));
    assert_eq!(installation.get("Deployment")["spec"]["replicas"], 3);
    installation.wait_until_every_replica_merges();

    stdout_of(
        installation
            .helm()
            .args(["uninstall", "deconflict", "-n", "deconflict"]),
    );
    eventually("nothing is merged", || {
        installation.stale_write().code == 409
    });
    admin
        .get(&own("MutatingWebhookConfiguration"))
        .expect_code(404);
    admin.get(&registration).ok();

    installation.replicas.clear();
    stdout_of(&mut rig::helm(installation.helm(), "install"));
    installation.start_replicas(1);
    installation.wait_until_every_replica_merges();
}

fn chart_with_a_newer_definition(sandbox: &Sandbox, definition: &Value) -> String {
    let copy = sandbox.path("chart");
    stdout_of(
        sandbox
            .command("cp")
            .arg("-R")
            .arg(repository_file("deploy/chart"))
            .arg(&copy),
    );
    let newer = edited(
        definition,
        json!({"spec": {"names": {"shortNames": ["newer"]}}}),
    );
    sandbox.write("chart/files/crd.yaml", newer.to_string());
    copy.display().to_string()
}

#[test]
#[ignore = "slow: starts a control plane"]
fn the_manifests_pass_a_dry_run_and_the_restricted_profile() {
    let cluster = ControlPlane::start();
    let apply = |arguments: &[&str], path| {
        let strict = ["apply", "--validate=strict", "--warnings-as-errors"];
        stdout_of(
            cluster
                .kubectl()
                .args(strict)
                .args(arguments)
                .arg(repository_file(path)),
        )
    };
    // Its labels make the API server warn of a pod template that is not restricted.
    apply(&["-f"], "deploy/manifests/namespace.yaml");
    for mode in ["--server-side=false", "--server-side"] {
        let applied = apply(&["--dry-run=server", mode, "-k"], "deploy/manifests");
        assert!(applied.contains("deployment.apps/deconflict"), "{applied}");
    }
}

#[test]
#[ignore = "slow: starts a control plane"]
fn the_server_s_requests_have_a_priority_level_of_their_own() {
    let installation = Installation::start();
    eventually("requests are dispatched there", || {
        let labels = [
            ("flow_schema", "deconflict"),
            ("priority_level", "deconflict"),
        ];
        installation
            .cluster
            .metrics()
            .sum("apiserver_flowcontrol_dispatched_requests_total", &labels)
            > 0.0
    });
}

#[test]
#[ignore = "needs helm"]
fn the_chart_lints_and_every_option_renders_what_the_api_server_accepts() {
    let cluster = ControlPlane::start();
    cluster.namespace("deconflict");
    let values = repository_file("tests/production/every-option.yaml");
    let lint = || {
        let mut helm = cluster.sandbox.command(extras::helm());
        helm.args(["lint", "--strict"])
            .arg(repository_file("deploy/chart"));
        helm
    };
    stdout_of(&mut lint());
    stdout_of(lint().arg("--values").arg(&values));

    let rendered = from_yaml(&stdout_of(
        helm_template(&cluster.sandbox).arg("--values").arg(values),
    ));
    let of_kind = |kind: &str| {
        rendered
            .iter()
            .find(|object| object["kind"] == kind)
            .expect(kind)
    };
    let pod = &of_kind("Deployment")["spec"]["template"]["spec"];
    assert_eq!(
        pod["volumes"][0]["secret"]["secretName"],
        of_kind("Certificate")["spec"]["secretName"]
    );
    assert_eq!(
        of_kind("NetworkPolicy")["spec"]["policyTypes"],
        json!(["Ingress", "Egress"])
    );

    assert_eq!(
        pod["volumes"][2]["name"],
        pod["containers"][0]["volumeMounts"][2]["name"]
    );
    assert_eq!(
        pod["imagePullSecrets"],
        json!([{"name": "registry"}, {"name": "mirror"}])
    );
    let image = pod["containers"][0]["image"].as_str().unwrap();
    assert!(
        image.starts_with("mirror.example.com/deconflict@"),
        "{image}"
    );
    let accounts = [
        &pod["serviceAccountName"],
        &of_kind("ServiceAccount")["metadata"]["name"],
        &of_kind("RoleBinding")["subjects"][0]["name"],
        &of_kind("ClusterRoleBinding")["subjects"][0]["name"],
        &of_kind("FlowSchema")["spec"]["rules"][0]["subjects"][0]["serviceAccount"]["name"],
    ];
    assert_eq!(accounts, ["merger"; 5]);
    assert_eq!(
        of_kind("ServiceMonitor")["metadata"]["labels"]["release"],
        "prometheus"
    );
    let endpoint = &of_kind("ServiceMonitor")["spec"]["endpoints"][0];
    assert!(endpoint["relabelings"].is_array() && endpoint["metricRelabelings"].is_array());
    let (extra, ours): (Vec<_>, Vec<_>) = rendered
        .iter()
        .partition(|object| object["metadata"]["labels"].is_null());
    assert_eq!(
        Vec::from_iter(extra.iter().map(|it| &it["metadata"]["name"])),
        ["as-table", "as-text"]
    );
    for labels in ours.iter().map(|object| &object["metadata"]["labels"]) {
        assert_eq!(
            [&labels["owner"], &labels["app.kubernetes.io/name"]],
            ["platform", "deconflict"]
        );
    }
    for object in &ours {
        let metadata = &object["metadata"];
        // Deleting the definition would delete every registration.
        let is_found =
            metadata["namespace"].is_null() && object["kind"] != "CustomResourceDefinition";
        let part_of = metadata["labels"]["app.kubernetes.io/part-of"].as_str();
        assert_eq!(part_of, is_found.then_some("deconflict"), "{metadata}");
    }
    let dashboard = rendered
        .iter()
        .find_map(|object| object["data"]["deconflict.json"].as_str());
    assert_eq!(
        dashboard,
        Some(include_str!("../../deploy/chart/files/dashboard.json"))
    );

    let needs_an_operator = ["Certificate", "ServiceMonitor", "PrometheusRule"].map(of_kind);
    for object in rendered
        .iter()
        .filter(|object| !needs_an_operator.contains(object))
    {
        cluster
            .admin
            .dry_run()
            .create(object)
            .without_warnings()
            .ok();
    }

    // `--help` comes last, so every flag before it has been parsed.
    let arguments: Vec<String> =
        serde_json::from_value(pod["containers"][0]["args"].clone()).unwrap();
    stdout_of(deconflict(&cluster.sandbox).args(arguments).arg("--help"));
}

#[test]
#[ignore = "needs helm"]
fn mistaken_values_are_refused_by_name() {
    let sandbox = Sandbox::new();
    for (setting, name) in [
        ("replicaCount=3", "replicaCount"),
        ("log.level=loud", "level"),
        ("ports.https=443", "https"),
        ("image.digest=latest", "digest"),
        ("tls.secretName=deconflict", "tls.secretName"),
        ("enabled=false", "condition"),
        ("registrations.mine.mode=Audit", "subjects"),
        ("registrations.mine.staleWrites.gaurd=x", "gaurd"),
    ] {
        let output = helm_template(&sandbox)
            .args(["--set", setting])
            .output()
            .unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && complaint.contains(name),
            "{setting}: {complaint}"
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn a_parent_chart_can_leave_out_the_chart_or_parts_of_it() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("charts")).unwrap();
    let chart = repository_file("deploy/chart");
    stdout_of(
        sandbox
            .command("cp")
            .arg("-R")
            .arg(chart)
            .arg(sandbox.path("charts/deconflict")),
    );
    let dependency =
        json!({"name": "deconflict", "version": "*", "condition": "deconflict.enabled"});
    let parent = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
    sandbox.write("Chart.yaml", parent.to_string());
    let kinds = |setting: &str| {
        let mut helm = sandbox.command(extras::helm());
        let rendered = stdout_of(
            helm.arg("template")
                .arg(sandbox.directory())
                .args(["--set", setting]),
        );
        let kinds = rendered
            .lines()
            .filter_map(|line| line.strip_prefix("kind: "));
        Vec::from_iter(kinds.map(str::to_owned))
    };

    let cluster = ControlPlane::start();
    let mut helm = cluster.command_as(&cluster.admin, extras::helm());
    stdout_of(helm.args(["install", "parent"]).arg(sandbox.directory()));
    cluster
        .admin
        .delete(&own("MutatingWebhookConfiguration"))
        .ok();
    let advice = crate::diagnosis::run::run(cluster.deconflict().arg("doctor"))
        .exits(1)
        .stdout;
    assert!(
        advice.contains("in the way that you installed it") && !advice.contains("helm upgrade"),
        "{advice}"
    );

    let all = kinds("deconflict.enabled=true");
    assert_eq!(kinds("deconflict.enabled=false"), [""; 0]);
    for (setting, kind) in [
        ("deconflict.crds.enabled=false", "CustomResourceDefinition"),
        ("deconflict.serviceAccount.create=false", "ServiceAccount"),
    ] {
        let rest = kinds(setting);
        assert_eq!(
            Vec::from_iter(all.iter().filter(|it| !rest.contains(it))),
            [kind]
        );
    }
}

#[test]
#[ignore = "needs helm"]
fn the_notes_grant_to_the_account_that_the_server_runs_as() {
    let cluster = ControlPlane::start();
    let install = "install mine -n tools --create-namespace --set serviceAccount.name=merger";
    let mut helm = cluster.command_as(&cluster.admin, extras::helm());
    let notes = stdout_of(
        helm.args(install.split(' '))
            .arg(repository_file("deploy/chart")),
    );
    let command = notes
        .lines()
        .find_map(|line| line.trim().strip_prefix("deconflict rbac"));
    let (flags, _) = command.unwrap().split_once('|').unwrap();

    let example = support::registration::example("controller-with-stale-cache.yaml");
    cluster
        .sandbox
        .write("registration.yaml", example.to_string());
    let mut rbac = cluster.deconflict();
    rbac.current_dir(cluster.sandbox.directory())
        .arg("rbac")
        .args(flags.split_whitespace());
    assert_eq!(
        from_yaml(&stdout_of(&mut rbac))[1]["subjects"],
        json!([{"kind": "ServiceAccount", "namespace": "tools", "name": "merger"}])
    );
}
