//! Each finding of `deconflict doctor`. Where its command can run here, the test runs it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::inspection::prelude::*;

/// One object and one writer, or the whole installation, examined by `caller`.
pub struct Visit<'a> {
    cluster: &'a ControlPlane,
    pub caller: Client,
    arguments: Vec<String>,
}

impl<'a> Visit<'a> {
    pub fn whole(cluster: &'a ControlPlane) -> Self {
        Self {
            cluster,
            caller: cluster.admin.clone(),
            arguments: Vec::new(),
        }
    }

    pub fn new(cluster: &'a ControlPlane, user: &str, object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let mut arguments = vec![
            format!(
                "{}/{}",
                text("/kind").unwrap(),
                text("/metadata/name").unwrap()
            ),
            format!("--as={user}"),
        ];
        arguments.extend(text("/metadata/namespace").map(|name| format!("--namespace={name}")));
        Self {
            cluster,
            caller: cluster.admin.clone(),
            arguments,
        }
    }

    pub fn with(mut self, flag: &str) -> Self {
        self.arguments.push(flag.to_owned());
        self
    }

    pub fn run(&self, flags: &[&str]) -> Ran {
        let mut command = self
            .cluster
            .command_as(&self.caller, webhook::deconflict_binary());
        run(command.arg("doctor").args(&self.arguments).args(flags))
    }

    /// Waits for a finding of `check` with this status and `part` in its message.
    #[track_caller]
    pub fn finds(&self, check: &str, status: &str, part: &str) -> Value {
        eventually_ok(&format!("{check} is {status} with {part:?}"), || {
            let ran = self.run(&["-ojson"]);
            let findings = ran.json().as_array().unwrap().clone();
            let has_failed = findings.iter().any(|found| found["status"] == "Fail");
            let is_incomplete = findings.iter().any(|found| found["incomplete"] == true);
            let code = if has_failed {
                1
            } else {
                2 * i32::from(is_incomplete)
            };
            assert_eq!(ran.code, code);
            let is_wanted = |found: &Value| {
                found["check"] == check
                    && found["status"] == status
                    && found["message"].as_str().unwrap().contains(part)
            };
            findings.into_iter().find(is_wanted).ok_or(ran.stdout)
        })
    }

    /// Waits for a failure, and runs its command in a shell.
    #[track_caller]
    pub fn fixes(&self, check: &str, part: &str) {
        self.follows(&self.finds(check, "Fail", part));
    }

    /// Runs a finding's command in a shell.
    #[track_caller]
    pub fn follows(&self, finding: &Value) {
        run(self.shell(&[]).arg(finding["fix"].as_str().unwrap())).exits(0);
    }

    /// A shell in the checkout that finds deconflict, kubectl and `more`, and awaits its script.
    pub fn shell(&self, more: &[PathBuf]) -> Command {
        let mut programs = vec![
            webhook::deconflict_binary(),
            binaries::get().path("kubectl"),
        ];
        programs.extend_from_slice(more);
        let directories = programs
            .iter()
            .map(|program| program.parent().unwrap().into());
        let path = env::join_paths(directories.chain(["/usr/bin", "/bin"].map(PathBuf::from)));
        let mut shell = self.cluster.command_as(&self.cluster.admin, "/bin/sh");
        shell.env("PATH", path.unwrap());
        shell.current_dir(repository_file(".")).arg("-c");
        shell
    }

    #[track_caller]
    pub fn is_well(&self) {
        eventually_ok("no check fails", || {
            let ran = self.run(&[]);
            (ran.code == 0).then_some(()).ok_or(ran.stdout)
        });
    }
}

pub fn visit_to<'a>(scene: &'a Scene, object: &Value) -> Visit<'a> {
    Visit::new(scene.cluster(), &scene.client.user, object)
}

#[test]
fn its_commands_lead_from_a_409_to_a_200_whatever_the_user_is_called() {
    let scene = Scene::new();
    scene.cluster().namespace(&scene.name);
    let writer = scene.cluster().user("o'brien $(false) `false` \"x\" \\n%s");
    let (_, sent) = scene.stale_edit();
    let visit = Visit::new(scene.cluster(), &writer.user, &sent);
    writer.put(&sent).conflict();

    visit
        .run(&[])
        .exits(1)
        .prints(&["FAIL  namespace", "FAIL  registration", "$ kubectl label"]);
    visit.fixes("registration", "NotRegistered");
    visit.fixes("namespace", "has not opted in");
    visit.finds("namespace", "Pass", "");
    writer.put(&sent).conflict();
    visit.fixes("registration", "Audit mode");

    visit.is_well();
    eventually("the write succeeds", || writer.put(&sent).is_ok());
}

#[test]
fn a_registration_that_falls_short_is_widened() {
    let rule = json!({"apiGroups": [""], "resources": ["services"]});
    let scene = Scene::registered(json!({"mode": "Audit", "resources": [rule]}));
    let opted_out = json!({"metadata": {"labels": {"deconflict.dev/enabled": "false"}}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "spec": {"type": "ExternalName", "externalName": "a.example"}});
    let visit =
        visit_to(&scene, &scene.create(edited(&service, opted_out))).with("--subresource=status");

    visit.fixes("registration", "ResourceNotCovered");
    visit.fixes("registration", "OptedOut");
    visit.fixes("registration", "Audit mode");
    visit.is_well();

    let namespace = visit_to(&scene, &scene.cluster().enabled_namespace(&scene.name));
    namespace.fixes("registration", "ResourceNotCovered");
    namespace.fixes("registration", "ClusterScoped");
    namespace.is_well();
}

#[test]
fn a_registration_with_choices_is_not_widened() {
    let scene = Scene::new();
    let visit = visit_to(&scene, &scene.create(config_map(json!({}))));
    for choices in [
        json!({"preserve": ["/data"]}),
        json!({"ownership": {"manager": "client"}}),
        json!({"staleWrites": {"recomputed": ["/data"]}}),
    ] {
        let rule =
            json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["other"]});
        let registration = scene.registration(edited(&choices, json!({"resources": [rule]})));
        scene.cluster().admin.apply(&registration).ok();
        let finding = visit.finds("registration", "Fail", "ResourceNotCovered");
        let fix = finding["fix"].as_str().unwrap();
        assert!(
            fix.ends_with("create -f -") && fix.contains("resourceNames"),
            "{fix}"
        );
    }
    visit.fixes("registration", "ResourceNotCovered");
    visit.finds("registration", "Fail", "Audit mode");
}

#[test]
fn the_other_findings_about_a_registration() {
    let scene = Scene::new();
    let visit = visit_to(&scene, &scene.create(config_map(json!({}))));
    let nothing = json!({"matchLabels": {"no": "match"}});
    let unknown = json!([{"apiGroups": [""], "resources": ["configmaps", "nothings"]}]);
    for (choices, status, part, fix) in [
        (
            json!({"namespaceSelector": nothing}),
            "Fail",
            "NamespaceNotSelected",
            "kubectl edit",
        ),
        (
            json!({"objectSelector": nothing}),
            "Fail",
            "ObjectNotSelected",
            "kubectl edit",
        ),
        (
            json!({"resources": unknown}),
            "Fail",
            "nothings",
            "kubectl edit",
        ),
        (
            json!({"staleWrites": {"strategy": "Reject"}}),
            "Warn",
            "Reject",
            "Merge",
        ),
    ] {
        scene
            .cluster()
            .admin
            .apply(&scene.registration(choices))
            .ok();
        let finding = visit.finds("registration", status, part);
        assert!(finding["fix"].as_str().unwrap().contains(fix), "{finding}");
    }
    let lease = scene.create(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}));
    visit_to(&scene, &lease).finds("registration", "Fail", "NeverTouched");
}

#[test]
fn owners_that_block_an_apply() {
    let scene =
        Scene::registered(json!({"namespaceSelector": {"matchLabels": {"doctor": "owners"}}}));
    let labels = json!({"deconflict.dev/enabled": "true", "doctor": "owners"});
    scene.cluster().namespace_with_labels(&scene.name, labels);
    let own = scene
        .client
        .create(&scene.place(config_map(json!({"a": "1"}))))
        .ok();
    let visit = |object| visit_to(&scene, object).with("--field-manager=client");
    let (foreign, cleared) = (
        scene.create(config_map(json!({"a": "1"}))),
        scene.create(config_map(json!({"a": "1"}))),
    );
    scene.meanwhile(&cleared, json!({"metadata": {"managedFields": [{}]}}));

    visit(&foreign).finds("owners", "Warn", "creator");
    visit(&cleared).finds("owners", "Fail", "before-first-apply");
    let unbound = visit(&own).finds("owners", "Fail", "client (Update)");
    assert!(unbound["fix"].as_str().unwrap().starts_with("kubectl edit"));
    let names = [&own, &foreign].map(|object| &object["metadata"]["name"]);
    let bound = scene.registration(json!({
        "namespaceSelector": {"matchLabels": {"doctor": "owners"}},
        "resources": [{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": names}],
    }));
    scene.cluster().admin.apply(&bound).ok();
    visit(&own).fixes("owners", "client (Update)");

    visit(&own).finds("owners", "Pass", "client");
    let as_another = visit_to(&scene, &foreign).with("--field-manager=creator");
    let finding = as_another.finds("owners", "Fail", "creator (Update)");
    assert!(finding["fix"].as_str().unwrap().starts_with("kubectl edit"));
    scene
        .client
        .apply(&manifest(&own, data(json!({"a": "2"}))))
        .ok();
}

#[test]
fn a_status_entry_is_in_the_way_only_outside_the_status() {
    let scene = Scene::registered(json!({}));
    let web = scene.client.apply(&scene.place(deployment())).ok();
    let visit = visit_to(&scene, &web).with("--field-manager=client");
    let controller = scene.cluster().admin.manager("controller").status();

    controller
        .merge_patch(&web, &json!({"status": {"replicas": 1}}))
        .ok();
    visit.finds("owners", "Pass", "client");
    controller
        .merge_patch(&web, &json!({"metadata": {"annotations": {"a": "1"}}}))
        .ok();
    visit.finds("owners", "Warn", "controller");
}

#[test]
fn a_yield_is_added_only_to_a_registration_of_that_one_object() {
    let scene = Scene::registered(json!({}));
    let web = scene.client.apply(&scene.place(deployment())).ok();
    let scaler = scene.cluster().admin.manager("scaler").scale();
    scaler
        .merge_patch(&web, &json!({"spec": {"replicas": 6}}))
        .ok();
    let visit = visit_to(&scene, &web).with("--field-manager=client");
    let rule = |resources: &[&str]| json!({"apiGroups": ["apps"], "resources": resources, "resourceNames": [web["metadata"]["name"]]});
    let narrow = json!({
        "resources": [rule(&["deployments"])],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.name}},
    });
    for (change, command) in [
        (json!({}), "kubectl patch"),
        (json!({"namespaceSelector": null}), "printf"),
        (
            json!({"resources": [rule(&["deployments", "statefulsets"])]}),
            "printf",
        ),
        (
            json!({"resources": [rule(&["deployments"]), rule(&["statefulsets"])]}),
            "printf",
        ),
        (json!({"ownership": {"manager": "another"}}), "printf"),
        (
            json!({"ownership": {"manager": "client", "takeover": "Transfer"}}),
            "kubectl patch",
        ),
    ] {
        let registration = scene.registration(edited(&narrow, change));
        scene.cluster().admin.apply(&registration).ok();
        let finding = visit.finds("owners", "Fail", ".spec.replicas");
        assert!(
            finding["fix"].as_str().unwrap().starts_with(command),
            "{registration} {finding}"
        );
    }

    // A registration that only yields would no longer release the client's own updates.
    let finding = visit.finds("owners", "Fail", ".spec.replicas");
    assert!(
        finding["fix"]
            .as_str()
            .unwrap()
            .contains(r#""formerManagers":["client"]"#)
    );

    // The older registration comes first by name, and must not hide the protection.
    let wider = scene.registration(edited(&narrow, json!({"namespaceSelector": null})));
    scene.cluster().admin.apply(&wider).ok();
    visit.fixes("owners", ".spec.replicas");
    let again = manifest(
        &web,
        edited(&deployment(), json!({"spec": {"replicas": 1}})),
    );
    eventually("the apply passes", || scene.client.apply(&again).is_ok());
    assert_eq!(scene.live(&web)["spec"]["replicas"], 6);
}

#[test]
fn what_the_caller_may_not_read_is_no_all_clear() {
    let scene = Scene::registered(json!({}));
    let mut visit = visit_to(&scene, &scene.create(config_map(json!({}))));
    visit.caller = scene.cluster().user_in_groups("visitor", &[]);

    let findings = visit
        .run(&["-ojson"])
        .exits(2)
        .notes("8 checks could not be made")
        .json();

    let statuses = findings
        .as_array()
        .unwrap()
        .iter()
        .map(|found| &found["status"]);
    assert_eq!(
        statuses.filter(|status| **status == "Warn").count(),
        8,
        "{findings:#}"
    );
    let mut whole = Visit::whole(scene.cluster());
    whole.caller = visit.caller.clone();
    for ran in [visit.run(&[]), whole.run(&[])] {
        assert!(!ran.exits(2).stdout.contains("No check fails"));
    }
    let missing = scene.place(config_map(json!({})));
    visit_to(&scene, &missing)
        .run(&[])
        .exits(2)
        .notes("not found");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn an_installation_is_diagnosed_from_nothing_to_broken() {
    let cluster = ControlPlane::start();
    cluster.enabled_namespace("team");
    let object = named("team", "settings", config_map(json!({"a": "1"})));
    cluster.admin.manager("old").create(&object).ok();
    let visit = Visit::new(&cluster, "ci", &object);

    let pinned = visit.run(&["--context=throwaway"]).exits(1);
    pinned.prints(&[
        "FAIL  server",
        "FAIL  webhook",
        "--kube-context=throwaway",
        "-f - --context=throwaway",
    ]);
    visit.finds("definition", "Fail", "not installed");
    cluster.install_deconflict_crd();
    let sweeping = config_map_client("ci", taking_over_from_old());
    cluster.admin.apply(&sweeping).ok();
    visit.finds("permissions", "Fail", "may not get configmaps");
    visit.fixes("owners", "old (Update)");
    visit.finds("owners", "Pass", "client");

    // The chart's account, which has no rights on ConfigMaps.
    let manifests = std::fs::read_to_string(repository_file("deploy/manifests/deconflict.yaml"));
    for object in from_yaml(&manifests.unwrap()) {
        let kind = object["kind"].as_str().unwrap();
        if kind.contains("Role") || kind == "MutatingWebhookConfiguration" {
            cluster.admin.apply(&object).ok();
        }
    }
    let account = cluster.service_account("deconflict", "deconflict");
    let start = |url| {
        let kubeconfig = Some(cluster.kubeconfig_for(&account));
        Webhook::start_with(
            &cluster,
            WebhookOptions {
                kubeconfig,
                url,
                ..Default::default()
            },
        )
    };
    let nowhere = Port::reserve();
    let mut webhook = start(Some(nowhere.url("https")));
    visit.fixes("permissions", "The server reports");
    visit.finds("webhook", "Fail", "does not reach the webhook");
    webhook.stop();
    let mut webhook = start(None);
    cluster.wait_for_condition(&sweeping, "Ready", "True");
    visit.is_well();
    let whole = Visit::whole(&cluster);
    whole
        .run(&[])
        .exits(0)
        .prints(&["team has opted in", "ci is Ready.", "No check fails"]);

    webhook.kill();
    let mut configuration = cluster.webhook_configuration();
    let entry = &mut configuration["webhooks"][0];
    entry["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(expired_certificate()).into();
    entry["rules"][0]["resources"] = json!(["pods"]);
    cluster.admin.put(&configuration).ok();
    let gone = visit.finds("server", "Fail", "none is running");
    assert_eq!(gone["fix"], "kubectl apply -k deploy/manifests");
    whole.finds(
        "registration",
        "Warn",
        "ci still says Ready, but the server that wrote that is gone",
    );
    visit.run(&[]).exits(1).prints(&[
        "FAIL  certificate",
        "No entry routes configmaps",
        "ok    permissions",
    ]);
}

fn expired_certificate() -> String {
    let mut parameters = rcgen::CertificateParams::default();
    parameters.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let key = rcgen::KeyPair::generate().unwrap();
    parameters.self_signed(&key).unwrap().pem()
}
