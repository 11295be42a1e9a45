//! Registrations in the chart's values.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Map, Value, json};

use crate::production::rig::{self, Installation, Tool, fails_with, helm_template};
use support::*;

/// Each binding, and each verb on each object of each role. Rules may be grouped in any way.
fn grants(objects: &[Value]) -> BTreeSet<String> {
    let mut grants = BTreeSet::new();
    for object in objects {
        let name = &object["metadata"]["name"];
        if object["kind"] == "ClusterRoleBinding" {
            grants.insert(format!(
                "{name}: {} to {}",
                object["roleRef"], object["subjects"]
            ));
        }
        for rule in object["rules"].as_array().into_iter().flatten() {
            let fields = ["apiGroups", "resources", "resourceNames", "verbs"];
            grants.extend(fields.iter().fold(vec![name.to_string()], |begun, field| {
                let values = rule[field].as_array().cloned().unwrap_or(vec![Value::Null]);
                let longer = |begun| values.iter().map(move |value| format!("{begun} {value}"));
                begun.iter().flat_map(longer).collect()
            }));
        }
    }
    grants
}

/// Every setting that bears on the verbs, on every resource that is special.
fn every_combination() -> Vec<Value> {
    let guard = json!(["/spec"]);
    let settings = [
        Value::Null,
        json!({}),
        json!({"strategy": "Overwrite"}),
        json!({"strategy": "Overwrite", "guard": guard}),
        json!({"strategy": "Reject"}),
        json!({"strategy": "Reject", "versionInApply": "Ignore"}),
        json!({"strategy": "Reject", "versionInApply": "Ignore", "guard": guard}),
    ];
    let groups = [
        "",
        "apps",
        "coordination.k8s.io",
        "admissionregistration.k8s.io",
    ];
    let special = [
        "pods",
        "deployments/scale",
        "jobs/status",
        "resourcequotas/status",
    ];
    let mut specs = Vec::new();
    for (shared, own) in settings
        .iter()
        .flat_map(|a| settings.iter().map(move |b| (a, b)))
    {
        for ownership in [Value::Null, json!({"manager": "client"})] {
            let rules = [
                json!({"apiGroups": groups, "resources": special}),
                json!({"apiGroups": ["*"], "resources": ["*"], "resourceNames": ["a", "b"]}),
            ];
            let rules = rules.map(|rule| edited(&rule, json!({"staleWrites": own})));
            let spec =
                json!({"subjects": [{"kind": "User", "name": "client"}], "resources": rules});
            specs.push(edited(
                &spec,
                json!({"staleWrites": shared, "ownership": ownership}),
            ));
        }
    }
    let observer = json!({"mode": "Observe", "ownership": null});
    specs.push(edited(&specs[0], observer));
    specs
}

#[test]
#[ignore = "needs helm"]
fn the_chart_grants_what_rbac_prints() {
    let files = ["deploy/examples", "deploy/recipes"].into_iter();
    let files = files.flat_map(|folder| fs::read_dir(repository_file(folder)).unwrap());
    let published =
        files.flat_map(|file| from_yaml(&fs::read_to_string(file.unwrap().path()).unwrap()));
    let published = published.filter(|object| object["kind"] == "RegisteredClient");
    let specs = published
        .map(|object| object["spec"].clone())
        .chain(every_combination());
    let specs: Map<_, _> = specs
        .enumerate()
        .map(|(number, spec)| (format!("r{number}"), spec))
        .collect();

    let sandbox = Sandbox::new();
    let values = sandbox.write("values.json", json!({"registrations": specs}).to_string());
    let mut template = helm_template(&sandbox);
    template
        .args(["--show-only", "templates/registrations.yaml", "--values"])
        .arg(values);
    let rendered = from_yaml(&stdout_of(&mut template));
    let objects = specs
        .iter()
        .map(|(name, spec)| registration(name, spec.clone()).to_string());
    let file = sandbox.write("registrations.json", String::from_iter(objects));
    let printed = from_yaml(&stdout_of(
        deconflict(&sandbox).args(["rbac", "-f"]).arg(file),
    ));

    let (rendered_grants, printed) = (grants(&rendered), grants(&printed));
    assert!(printed.len() > specs.len() * 5);
    assert_eq!(
        Vec::from_iter(printed.symmetric_difference(&rendered_grants)),
        [""; 0]
    );
    let registered = rendered
        .iter()
        .filter(|object| object["kind"] == "RegisteredClient");
    let registered = registered.map(|it| {
        (
            it["metadata"]["name"].as_str().unwrap().to_owned(),
            it["spec"].clone(),
        )
    });
    assert_eq!(registered.collect::<Map<_, _>>(), specs);
}

#[test]
#[ignore = "needs helm"]
fn they_come_with_a_first_install_and_then_follow_the_values() {
    // Server-side is the default of Helm 4, and client-side the only way of Helm 3.
    for mode in ["--server-side=true", "--server-side=false"] {
        let mut installation = Installation::empty();
        let kept = installation.registration(json!({}));
        let stranger = json!({"subjects": [{"kind": "User", "name": "stranger"}]});
        let dropped = registration("dropped", edited(&kept["spec"], stranger));
        let changed = registration("changed", dropped["spec"].clone());
        let apply = |installation: &Installation, registrations: Value| {
            let values = json!({"registrations": registrations}).to_string();
            let values = installation.cluster.sandbox.write("values.json", values);
            let flags = ["--install", "--create-namespace", mode, "--values"];
            stdout_of(
                rig::helm(installation.helm(), "upgrade")
                    .args(flags)
                    .arg(values),
            );
        };

        apply(
            &installation,
            json!({"client": kept["spec"], "changed": changed["spec"], "dropped": dropped["spec"]}),
        );
        installation.start_replicas(1);
        let (cluster, admin) = (&installation.cluster, &installation.cluster.admin);
        cluster.wait_for_condition(&changed, "Ready", "True");
        cluster.wait_for_condition(&kept, "Ready", "True");
        installation.stale_write().ok();
        let first = admin.get(&kept).ok();

        let audited =
            |registration: &Value| edited(&registration["spec"], json!({"mode": "Audit"}));
        let mode_of = |registration| admin.get(registration).ok()["spec"]["mode"].take();
        apply(
            &installation,
            json!({"client": kept["spec"], "changed": audited(&changed), "dropped": null}),
        );
        admin.get(&dropped).expect_code(404);
        assert_eq!(
            admin.get(&kept).ok()["metadata"]["uid"],
            first["metadata"]["uid"]
        );
        assert_eq!(mode_of(&changed), "Audit");
        apply(
            &installation,
            json!({"client": audited(&kept), "changed": changed["spec"]}),
        );
        assert_eq!([&kept, &changed].map(mode_of), ["Audit", "Enforce"]);

        stdout_of(
            installation
                .helm()
                .args("rollback deconflict 1 -n deconflict".split(' ')),
        );
        assert_eq!([&kept, &changed, &dropped].map(mode_of), ["Enforce"; 3]);

        apply(&installation, json!({}));
        admin.get(&kept).expect_code(404);
        admin
            .get_path("/apis/rbac.authorization.k8s.io/v1/clusterroles/deconflict:client")
            .expect_code(404);
    }
}

fn upgrade(installation: &Installation, registrations: Value, flags: &[&str]) {
    let values = json!({"registrations": registrations}).to_string();
    let values = installation.cluster.sandbox.write("values.json", values);
    let mut helm = rig::helm(installation.helm(), "upgrade");
    helm.args(["--install", "--create-namespace"]).args(flags);
    stdout_of(helm.arg("--values").arg(values));
}

#[test]
#[ignore = "needs helm"]
fn no_rollback_or_uninstall_leaves_one_of_the_first_install_behind() {
    // Without server-side apply, Helm's rollback cannot take up an object that a hook made.
    for (mode, kept) in [
        ("--server-side=true", &["kept"][..]),
        ("--server-side=false", &[]),
    ] {
        let and_kept = |name| [&[name], kept].concat();
        let installation = Installation::empty();
        let any = installation.registration(json!({}));
        let with = |names: &[&str]| {
            let specs = names.iter().map(|name| (*name, any["spec"].clone()));
            upgrade(&installation, specs.collect(), &[mode]);
        };
        let after = |command: &str| {
            stdout_of(
                installation
                    .helm()
                    .args(command.split(' '))
                    .arg("--namespace=deconflict"),
            );
            let stored = installation.cluster.admin.list(&any).into_iter();
            Vec::from_iter(stored.map(|mut it| it["metadata"]["name"].take()))
        };
        with(&and_kept("a"));
        with(&and_kept("b"));
        with(&["c"]);

        assert_eq!(after("rollback deconflict 1"), and_kept("a"));
        assert_eq!(after("rollback deconflict 2"), and_kept("b"));
        assert_eq!(after("rollback deconflict 1"), and_kept("a"));
        assert_eq!(after("rollback deconflict 3"), ["c"]);
        assert_eq!(after("rollback deconflict 1"), and_kept("a"));
        assert_eq!(after("uninstall deconflict"), [""; 0]);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_rollback_to_the_first_install_keeps_its_registrations() {
    let installation = Installation::empty();
    let (cluster, admin) = (&installation.cluster, &installation.cluster.admin);
    let enforced = installation.registration(json!({"mode": "Enforce"}));
    let audited = installation.registration(json!({"mode": "Audit"}));
    let definition = from_yaml(include_str!("../../deploy/chart/files/crd.yaml")).remove(0);

    for tool in [Tool::Helm4, Tool::Helm3] {
        let helm = |command: &str| {
            let mut helm = cluster.command_as(admin, tool.path());
            helm.args(command.split(' ')).arg("--namespace=deconflict");
            helm
        };
        let with = |registration: &Value| {
            let values = json!({"registrations": {"client": registration["spec"]}});
            let mut helm = rig::helm(cluster.command_as(admin, tool.path()), "upgrade");
            helm.args(["--install", "--create-namespace", "--values"])
                .arg(cluster.sandbox.write("values.json", values.to_string()));
            helm
        };
        let remove = || {
            helm("uninstall deconflict").output().unwrap();
            admin.delete(&definition);
            eventually("the definition is no longer served", || {
                !admin
                    .get_path("/apis")
                    .ok()
                    .to_string()
                    .contains("deconflict.dev")
            });
        };
        // `--wait` needs pods, and without it the hooks can come before their definition is served.
        eventually("the install passes", || {
            remove();
            with(&enforced).output().unwrap().status.success()
        });
        let uid = || admin.get(&enforced).ok()["metadata"]["uid"].take();
        let mode = || admin.get(&enforced).ok()["spec"]["mode"].take();
        let first = uid();

        // No pod becomes ready, so this rollback never gets to its hooks.
        stdout_of(&mut with(&enforced));
        fails_with(&mut helm("rollback deconflict 1 --wait --timeout=1s"), &[]);
        assert_eq!(uid(), first, "{tool:?}");

        for (registration, wanted) in [(&audited, "Audit"), (&enforced, "Enforce")] {
            stdout_of(&mut helm("rollback deconflict 1"));
            assert_eq!(mode(), "Enforce");
            stdout_of(&mut with(registration));
            assert_eq!(mode(), wanted);
        }
        // Helm 3 can only replace what a hook made.
        assert!(tool == Tool::Helm3 || uid() == first);

        stdout_of(&mut helm("uninstall deconflict"));
        admin.get(&enforced).expect_code(404);
    }
}

#[test]
#[ignore = "needs helm"]
fn rendered_registrations_are_no_hooks_and_come_after_their_definition() {
    let sandbox = Sandbox::new();
    let mut template = helm_template(&sandbox);
    template.arg("--set-json");
    template.arg(r#"registrations.a={"subjects": [{"kind": "User", "name": "a"}], "resources": [{"apiGroups": [""], "resources": ["pods"]}]}"#);
    let rendered = stdout_of(&mut template);

    assert!(!rendered.contains("hook:"));
    for object in from_yaml(&rendered) {
        let wave = object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str();
        assert_eq!(wave, (object["kind"] == "RegisteredClient").then_some("1"));
    }
}

#[test]
#[ignore = "needs helm"]
fn an_upgrade_does_not_wait_for_a_kind_that_is_not_installed_yet() {
    let mut installation = Installation::empty();
    let widgets = json!({"resources": [{"apiGroups": ["example.com"], "resources": ["widgets"]}]});
    let registration = installation.registration(widgets);
    upgrade(&installation, json!({}), &[]);
    installation.start_replicas(1);
    let cluster = &installation.cluster;
    // No controller runs here, so the Deployment is said to have rolled out the coming change.
    let status = json!({"status": {
        "observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    }});
    cluster
        .admin
        .status()
        .merge_patch(&rig::own("Deployment"), &status)
        .ok();

    let flags = [
        "--set=replicas=1,podDisruptionBudget.enabled=false",
        "--wait",
        "--timeout=2m",
    ];
    upgrade(
        &installation,
        json!({"client": registration["spec"]}),
        &flags,
    );

    let ready = cluster.wait_for_condition(&registration, "Ready", "True");
    assert_eq!(ready["reason"], "AwaitingResource");
    let doctor = cluster.deconflict().arg("doctor").output().unwrap();
    assert!(String::from_utf8_lossy(&doctor.stdout).contains(r#""widgets""#));
    cluster.install_crd(&widget_crd());
    eventually("the kind is served", || {
        condition(&cluster.admin.get(&registration).ok(), "Ready")["reason"] == "Routed"
    });
}
