//! A release, from `release/build` through a registry to a running image, by the manual's commands.

mod manual;
mod pod;
mod published;

use std::fs;

use serde_json::json;

use self::{
    manual::Reader,
    pod::Pod,
    published::{Release, VERSION},
};
use crate::diagnosis::run::{assert_contains, blocks, run};
use crate::production::rig::{Installation, own, tls};
use crate::production::scenarios;
use support::*;

#[test]
#[ignore = "needs helm, crane and bubblewrap"]
fn the_files_agree_with_each_other() {
    let release = Release::shared();
    let shell = |script: &str| {
        stdout_of(
            release
                .sandbox
                .command("sh")
                .args(["-ec", script])
                .current_dir(release.files()),
        )
    };
    let archive = release.archive();
    let checked = shell("sha256sum --check SHA256SUMS");
    let mut files = Vec::from_iter(
        checked
            .lines()
            .map(|line| line.strip_suffix(": OK").unwrap()),
    );
    files.sort();
    let (image, chart) = (
        format!("deconflict-{VERSION}-image.tar"),
        format!("deconflict-{VERSION}.tgz"),
    );
    assert_eq!(
        files,
        [&image, &archive, &chart, "deconflict.yaml", "install.yaml"]
    );

    let plugin = from_yaml(&shell("cat deconflict.yaml")).remove(0);
    let download = &plugin["spec"]["platforms"][0];
    assert_eq!(
        download["uri"],
        format!("https://git.example.com/team/deconflict/releases/download/v{VERSION}/{archive}")
    );
    assert!(
        shell(&format!("sha256sum {archive}")).starts_with(download["sha256"].as_str().unwrap())
    );
    assert_eq!(
        shell(&format!("tar -tzf {archive}")),
        "deconflict\nLICENSE\n"
    );
    stdout_of(
        release
            .crane()
            .args(["validate", "--remote", &release.image()]),
    );
}

#[test]
#[ignore = "needs helm, crane and bubblewrap"]
fn the_manual_leads_from_a_release_to_rescued_writes_and_back() {
    let (release, installation) = (Release::shared(), Installation::empty());
    let mut reader = Reader::new(release, &installation.cluster);
    assert!(reader.runs("tar -xzf").contains(VERSION));
    let chart = format!(
        "oci://{}/charts/deconflict --version {VERSION}",
        release.registry()
    );
    assert!(reader.shell("deconflict doctor || true").contains(&chart));
    reader.runs("helm install");
    let pod = Pod::start(release, &installation);

    // The scenarios bring registrations of their own.
    scenarios::play_all(&installation);
    installation.cluster.namespace("kubeflow");
    installation
        .cluster
        .service_account("kubeflow", "training-operator");
    let operator = json!({
        "mode": "Audit",
        "subjects": [{"kind": "ServiceAccount", "namespace": "kubeflow", "name": "training-operator"}],
        "resources": [{"apiGroups": [""], "resources": ["configmaps", "pods"]}],
    });
    let operator = registration("training-operator", operator);
    reader.saves("operator.json", &operator.to_string());
    reader.shell(
        "deconflict rbac -f operator.json | kubectl apply -f -
        kubectl apply -f operator.json
        kubectl label namespace kubeflow deconflict.dev/enabled=true
        kubectl wait --for=condition=Ready -f operator.json",
    );
    let report = reader.shell("deconflict report training-operator");
    assert_contains(&report, &["training-operator: Audit mode"]);
    reader.shell(&format!(
        "{} $KUBECONFIG",
        repository_file("release/smoke-test").display()
    ));

    // A certificate of the user's own reaches the server through a mount.
    let (authority, authority_key) = tls::authority();
    let (certificate, key) = tls::issue(&authority, &authority_key, 90);
    let secret = json!({"metadata": {"name": "mine"}, "stringData": {"ca.crt": authority, "tls.crt": certificate, "tls.key": key}});
    installation
        .cluster
        .admin
        .create(&edited(&own("Secret"), secret))
        .ok();
    reader.shell(&format!(
        "helm upgrade deconflict {chart} -n deconflict --set tls.secretName=mine"
    ));
    installation.register(&installation.registration(json!({})));
    drop(pod);
    let pod = Pod::start(release, &installation);
    eventually("the new authority is in use", || {
        installation.published_bundle().contains(&authority) && installation.stale_write().is_ok()
    });

    let page = fs::read_to_string(repository_file("deploy/chart/README.md")).unwrap();
    reader.saves("values.yaml", blocks(&page, "yaml").next().unwrap());
    reader.shell(&format!(
        "helm upgrade deconflict {chart} -n deconflict --wait --values values.yaml"
    ));
    reader.runs("delete mutatingwebhookconfiguration,deployment");
    eventually("nothing is merged", || {
        installation.stale_write().code == 409
    });
    reader.runs("--reset-then-reuse-values --wait");
    eventually("writes are merged again", || {
        installation.stale_write().is_ok()
    });
    reader.runs("helm uninstall");
    drop(pod);
    reader.runs("delete crd");

    let installation = Installation::empty();
    reader.moves_to(&installation.cluster);
    reader.runs("rollout status");
    let _pod = Pod::start(release, &installation);
    installation.register(&installation.registration(json!({})));
    installation.stale_write().ok();
    reader.runs("flowschema");

    let elsewhere = ["REGISTRY=", "release/build", "kubectl krew"];
    assert_eq!(reader.unread(&elsewhere), [""; 0]);
}

#[test]
#[ignore = "needs helm and crane"]
fn a_mistaken_call_is_refused_before_anything_is_built() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("dist")).unwrap();
    sandbox.write("dist/left-over", "");
    for (arguments, cause) in [
        (
            "build registry.example.com",
            "name a registry and a version",
        ),
        (
            "build https://registry.example.com 1.0.0",
            "without a scheme",
        ),
        ("build registry.example.com latest", "1.2.3"),
        (
            "build --only all registry.example.com 1.0.0",
            "binary or rest",
        ),
        ("build registry.example.com 1.0.0", "dist is not empty"),
        (
            "build --only rest registry.example.com 1.0.0",
            "there is no deconflict-1.0.0-linux",
        ),
        ("push registry.example.com 1.0.0", "run release/build"),
    ] {
        let (script, arguments) = arguments.split_once(' ').unwrap();
        let mut command = sandbox.command(repository_file("release").join(script));
        command
            .args(arguments.split(' '))
            .current_dir(sandbox.directory())
            .env("PATH", published::path());
        assert_contains(&run(&mut command).exits(2).stderr, &[cause]);
    }
}
