//! The user's own certificate files, and client certificates.

use serde_json::json;

use crate::production::rig::tls::{self, Route};
use support::certificates::Certificates;
use support::*;

fn file_flags(sandbox: &Sandbox, certificates: &Certificates) -> Vec<String> {
    let flag = |name: &str, pem: &str| format!("--{name}={}", sandbox.write(name, pem).display());
    vec![
        flag("tls-cert", &certificates.certificate),
        flag("tls-key", &certificates.key),
        flag("ca-bundle", &certificates.authority),
    ]
}

fn registered(cluster: ControlPlaneOptions, flags: Vec<String>) -> Scene {
    let scene = Scene::on(Stack::start_with(
        cluster,
        WebhookOptions {
            flags,
            ..Default::default()
        },
    ));
    scene
        .cluster()
        .admin
        .apply(&scene.registration(json!({})))
        .ok();
    eventually("a stale write is merged", || merges(&scene));
    scene
}

fn merges(scene: &Scene) -> bool {
    crate::production::rig::stale_write(&scene.name, &scene.client, &scene.other).is_ok()
}

#[test]
fn changed_files_are_reloaded_and_broken_ones_ignored() {
    let files = Sandbox::new();
    let (old, new) = (Certificates::for_loopback(), Certificates::for_loopback());
    let scene = registered(Default::default(), file_flags(&files, &old));
    let serves = |wanted: &Certificates| {
        tls::connect(scene.webhook(), "127.0.0.1", &wanted.authority).is_ok()
    };

    for (content, complaint) in [
        ("half a file", "holds no PEM certificate"),
        (&new.certificate, "is not the key of"),
    ] {
        files.write("tls-cert", content);
        eventually("it complains", || {
            scene.webhook().logs().contains(complaint)
        });
        assert!(serves(&old));
    }

    file_flags(&files, &new);
    eventually("the new certificate is served", || serves(&new));
    let published = tls::chain(&Route::published(scene.cluster()).authorities);
    assert_eq!(published, tls::chain(&(new.authority + &old.authority)));
    eventually("a stale write is merged", || merges(&scene));

    let secret = scene
        .cluster()
        .admin
        .get(&crate::production::rig::own("Secret"))
        .ok();
    assert_eq!(
        secret["data"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["digest.key", "token"]
    );
}

#[test]
fn a_certificate_without_a_bundle_is_itself_trusted() {
    let files = Sandbox::new();
    let certificates = Certificates::for_loopback();
    let mut flags = file_flags(&files, &certificates);
    flags.retain(|flag| !flag.starts_with("--ca-bundle"));
    let scene = registered(Default::default(), flags);
    assert_eq!(
        Route::published(scene.cluster()).authorities,
        certificates.certificate
    );
}

#[test]
fn a_bad_file_ends_serve_with_one_sentence() {
    let sandbox = Sandbox::new();
    let (stack, closed) = (Stack::shared(), Port::reserve());
    for name in ["tls-cert", "tls-key", "ca-bundle", "client-ca"] {
        let certificates = Certificates::for_loopback();
        let mut serve = stack.cluster.deconflict();
        serve
            .args([
                "serve",
                "--namespace=default",
                "--listen=127.0.0.1:0",
                "--admin-listen=127.0.0.1:0",
            ])
            .arg(format!("--webhook-url={}", closed.url("https")))
            .args(file_flags(&sandbox, &certificates))
            .arg("--client-ca")
            .arg(sandbox.write("client-ca", &certificates.authority));
        let broken = sandbox.write(name, "not PEM");

        let output = serve.output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success());
        assert!(
            complaint.contains(&format!("{broken:?} holds no")) && complaint.lines().count() == 1,
            "{complaint}"
        );
    }
}

/// Has the API server present `identity` to every webhook.
fn admission_flag(sandbox: &Sandbox, identity: &Certificates) -> String {
    let user = json!({
        "client-certificate": sandbox.write("client.crt", &identity.certificate),
        "client-key": sandbox.write("client.key", &identity.key),
    });
    let kubeconfig =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]});
    let plugin = json!({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": sandbox.write("admission-kubeconfig", kubeconfig.to_string()),
    });
    let admission = json!({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "MutatingAdmissionWebhook", "configuration": plugin}],
    });
    format!(
        "--admission-control-config-file={}",
        sandbox.write("admission", admission.to_string()).display()
    )
}

#[test]
fn with_a_client_ca_only_its_clients_may_send_reviews() {
    let files = Sandbox::new();
    let (api_server, stranger) = (Certificates::for_loopback(), Certificates::for_loopback());
    let client_ca = files.write("client-ca", &api_server.authority);
    let cluster = ControlPlaneOptions {
        flags: vec![admission_flag(&files, &api_server)],
        ..Default::default()
    };
    let scene = registered(
        cluster,
        vec![format!("--client-ca={}", client_ca.display())],
    );

    // An empty review that gets past the door is answered with 400.
    let route = Route::published(scene.cluster());
    let knock = |identity| route.knock(scene.webhook(), identity);
    assert_eq!(knock(Some(&api_server)), Some(400));
    assert_eq!(knock(Some(&stranger)), None);
    assert!(matches!(knock(None), Some(401 | 403)));

    let object = scene.create(config_map(json!({"a": "1"})));
    let question = json!({"verb": "update", "user": scene.client.user, "object": object});
    scene.webhook().inspect(&scene.other, &question).ok();

    std::fs::write(&client_ca, &stranger.authority).unwrap();
    eventually("the new authority counts", || {
        knock(Some(&stranger)) == Some(400)
    });
    assert_eq!(knock(Some(&api_server)), None);
}
