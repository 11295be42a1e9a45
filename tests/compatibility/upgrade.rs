//! A cluster as the first release left it, upgraded to this one.

use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::production::rig::{
    App, Autoscaler, Installation, NAMESPACE, helm_template, own, tls, web,
};
use support::*;

fn anchor() -> Value {
    let member = json!({"f:deconflict.dev/anchor": {}});
    let metadata = json!({
        "f:annotations": member, "f:labels": member,
        "f:finalizers": {"v:\"deconflict.dev/anchor\"": {}},
        "f:ownerReferences": {"k:{\"uid\":\"deconflict.dev/anchor\"}": {}},
    });
    json!({
        "manager": "deconflict", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1",
        "fieldsV1": {"f:binaryData": member, "f:data": member, "f:metadata": metadata},
    })
}

/// No key may be committed, so this makes one as that release did.
fn secret() -> Value {
    let (authority, authority_key) = tls::authority();
    let (certificate, key) = tls::issue(&authority, &authority_key, 365);
    let data = json!({
        "token": "0123456789abcdef0123456789abcdef",
        "ca.crt": authority, "ca.key": authority_key, "tls.crt": certificate, "tls.key": key,
    });
    edited(
        &own("Secret"),
        json!({"type": "Opaque", "stringData": data}),
    )
}

#[test]
fn a_registration_a_secret_and_an_anchor_serve_unchanged() {
    let mut installation = Installation::empty();
    let admin = installation.cluster.admin.clone();
    installation
        .cluster
        .install_crd(&from_yaml(include_str!("definition.yaml"))[0]);
    installation.cluster.namespace("deconflict");
    let secret = admin.create(&secret()).ok();
    let registration = admin
        .create(&from_yaml(include_str!("registration.yaml"))[0])
        .ok();
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "Ready", "message": "",
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    admin
        .status()
        .merge_patch(&registration, &json!({"status": {"conditions": [ready]}}))
        .ok();
    let data = json!({"released": "1", "kept": "1", "guarded": "1"});
    let object = admin
        .create(&named(NAMESPACE, "anchored", config_map(data)))
        .ok();
    let object = admin
        .merge_patch(&object, &json!({"metadata": {"managedFields": [anchor()]}}))
        .ok();
    assert_eq!(managers(&object), ["deconflict/Apply"]);

    installation.apply_manifests();
    installation.kubectl("apply", installation.rbac(&registration));
    installation.start_replicas(2);
    installation.wait_until_every_replica_merges();
    installation.cluster.wait_until_swept(&registration);

    assert_eq!(installation.get("Secret"), secret);
    assert_eq!(
        installation.published_bundle(),
        installation.secret("ca.crt")
    );
    let upgraded = admin.get(&registration).ok();
    assert_eq!(upgraded["spec"], registration["spec"]);
    assert_eq!(condition(&upgraded, "Ready")["status"], "True");
    assert_eq!(admin.get(&object).ok(), object);

    // The anchor still keeps released keys when an applier drops its last one.
    let applier = installation.client.manager("new");
    applier
        .apply(&manifest(&object, json!({"data": {"mine": "1"}})))
        .ok();
    let live = applier.apply(&manifest(&object, json!({}))).ok();
    assert_eq!(live["data"], object["data"]);
    let erased = applier
        .put(&edited(&live, json!({"data": {"kept": null}})))
        .ok();
    assert_eq!(erased["data"], object["data"]);
    admin
        .merge_patch(&object, &json!({"data": {"guarded": "2"}}))
        .ok();
    applier
        .put(&edited(&erased, json!({"data": {"new": "1"}})))
        .conflict()
        .warns(&["GuardChanged"]);
}

/// That release dropped the owner of a yielded field, and only an entry for each registration protected it.
/// `released.json` has what it stored after an autoscaler had scaled a Helm release, but for its token and
/// its authority.
#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn replicas_that_it_released_stay_at_every_moment() {
    let stored: Value = include_str!("released.json").parse().unwrap();
    let mut installation = Installation::empty();
    let (cluster, admin) = (&installation.cluster, installation.cluster.admin.clone());
    let autoscaler = Autoscaler::start(cluster);
    let app = App::install(cluster, NAMESPACE);
    autoscaler.scales(&app.object, 6);
    let entries = json!({"metadata": {"managedFields": stored["managedFields"]}});
    admin.merge_patch(&app.object, &entries).ok();
    assert_eq!(app.owners_of_replicas(), [""; 0]);
    // It also took Helm 3's own entry, and so left nothing but the anchor.
    let mut anchors = stored["managedFields"].as_array().unwrap().clone();
    anchors.retain(|entry| entry["manager"] == "deconflict");
    let of_helm_3 = edited(
        &named(NAMESPACE, "old", web(1)),
        json!({"metadata": {
            "labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "old"},
        }}),
    );
    admin
        .create(&edited(&of_helm_3, json!({"spec": {"replicas": 6}})))
        .ok();
    admin
        .merge_patch(&of_helm_3, &json!({"metadata": {"managedFields": anchors}}))
        .ok();

    // These replicas have no owner either, but that release never touched them.
    let of_another_tool = edited(
        &named(NAMESPACE, "other", web(1)),
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}),
    );
    admin
        .manager("argocd-controller")
        .apply(&of_another_tool)
        .ok();
    admin.autoscale(&of_another_tool, 0);

    installation.apply_manifests();
    let (secret, registration) = (secret(), &stored["registration"]);
    admin.create(&secret).ok();
    eventually("the kind is served", || admin.create(registration).is_ok());
    let status = json!({"status": registration["status"]});
    admin.status().merge_patch(registration, &status).ok();
    installation.kubectl("apply", installation.rbac(registration));
    // Its work is never done, which must not hold up the upgrade.
    let ownership = json!({"manager": "helm", "yield": ["/data/key"]});
    let audit = installation.registration(json!({"mode": "Audit", "ownership": ownership}));
    installation.kubectl("apply", installation.rbac(&audit));
    admin.create(&audit).ok();
    let audited = named(
        NAMESPACE,
        "audited",
        config_map(json!({"key": "", "own": ""})),
    );
    admin.manager("helm").apply(&audited).ok();
    admin
        .merge_patch(&audited, &json!({"data": {"key": "theirs"}}))
        .ok();
    let authority = BASE64_STANDARD.encode(secret["stringData"]["ca.crt"].as_str().unwrap());
    let trusting = json!({"clientConfig": {"caBundle": authority}});
    let webhooks = stored["webhooks"].as_array().unwrap().iter();
    let webhooks = Value::from_iter(webhooks.map(|entry| edited(entry, trusting.clone())));
    let configuration = own("MutatingWebhookConfiguration");
    admin
        .merge_patch(&configuration, &json!({"webhooks": webhooks}))
        .ok();
    let chart = edited(&web(1), app.object.clone());
    eventually("the old entry protects the replicas", || {
        admin.manager("helm").dry_run().apply(&chart).code == 500
    });

    app.never_shrinks_during(&mut cluster.kubectl(), || {
        thread::scope(|threads| {
            let upgrades = threads.spawn(|| {
                eventually("the old entries have gone, and an upgrade passes", || {
                    let entries = admin.get(&configuration).ok()["webhooks"].to_string();
                    let output = app.upgrade(&web(1)).output().unwrap();
                    output.status.success() && !entries.contains("/protect")
                });
            });
            installation.start_replicas(2);
            upgrades.join().unwrap();
        });
        app.deploys(&mut app.upgrade(&web(1)), 6);

        let upgraded = admin.manager("helm").apply(&of_helm_3).ok();
        assert_eq!(upgraded["spec"]["replicas"], 6);
        assert_eq!(
            managers(&admin.get(&of_another_tool).ok()),
            ["argocd-controller/Apply"]
        );

        // They are now as safe as any other parked value.
        installation.kill_replicas();
        app.is_refused(&mut app.upgrade(&web(1)), "failed calling webhook");
        let mut sweep = installation.cluster.deconflict();
        stdout_of(sweep.args(["sweep", "--hand-back"]));
        app.is_refused(&mut app.upgrade(&web(1)), r#"with "before-first-apply""#);
    });
}

#[test]
#[ignore = "needs helm"]
fn its_values_still_shape_the_pod() {
    let sandbox = Sandbox::new();
    let mut helm = helm_template(&sandbox);
    helm.arg("--values")
        .arg(repository_file("tests/compatibility/values.yaml"));
    let objects = from_yaml(&stdout_of(&mut helm));
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment");
    let pod = &deployment.unwrap()["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["image"],
        format!("registry.example.com/deconflict@sha256:{}", "0".repeat(64))
    );
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "registry"}]));
    assert_eq!(pod["serviceAccountName"], "deconflict");
    assert_eq!(pod["volumes"][1]["configMap"]["name"], "api-server-ca");
}
