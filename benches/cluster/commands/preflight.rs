//! `suggest -A` on many Helm releases. Their objects and records are written as Helm 3 writes them.

use std::io::Write as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use support::{Client, ControlPlane, config_map, deployment, edited, named, parallel::in_parallel};

use super::cost::{Cost, print_growth};
use crate::common::print_row;

const RELEASES: usize = 300;
/// So many share a namespace, and one of them has been scaled by hand.
const GROUP: usize = 10;

pub fn run() {
    let cluster = ControlPlane::start();
    let team = Vec::from_iter((0..16).map(|_| cluster.user("ci").manager("helm")));
    let (chart, mut installed) = (chart(), 0);
    let costs = [RELEASES, 10 * RELEASES].map(|releases| {
        in_parallel(&team, (releases - installed) / GROUP, |helm, group| {
            let namespace = format!("team-{}", installed / GROUP + group);
            cluster.namespace(&namespace);
            let names = (0..GROUP).map(|number| format!("{namespace}-app-{number}"));
            let webs = Vec::from_iter(names.map(|name| install(helm, &namespace, &name, &chart)));
            let scaled = json!({"spec": {"replicas": 3}});
            helm.manager("kubectl")
                .scale()
                .merge_patch(&webs[0], &scaled)
                .ok();
        });
        installed = releases;
        let proof = format!(
            "Checked {releases} Helm releases: {} would fail",
            releases / GROUP
        );
        Cost::of_rounds(3, || {
            let mut command = cluster.deconflict();
            command.args(["suggest", "-A", "--keep", "live"]);
            Cost::of(&cluster.sandbox, &mut command, 0, &proof)
        })
    });
    print_row(
        "Pre-flight of 300 Helm releases",
        &costs[0].to_string(),
        "under 10 s and 128 MiB",
        "each has 6 objects and 2 records with a chart of 100 KB; a tenth would fail",
    );
    print_growth("Pre-flight of 300 Helm releases", costs);
}

/// Templates that take 100 KB in a record, and compress about as well as real ones.
fn chart() -> Value {
    let mut dice = fastrand::Rng::with_seed(0);
    let mut template = |number| {
        let line = |_| {
            format!(
                "  key{0:03}: {{{{ .Values.part.key{0:03} | quote }}}}\n",
                dice.u8(..)
            )
        };
        let data = BASE64_STANDARD.encode(String::from_iter((0..85).map(line)));
        json!({"name": format!("templates/{number}.yaml"), "data": data})
    };
    json!({"templates": Vec::from_iter((0..20).map(&mut template))})
}

/// Gives the Deployment.
fn install(helm: &Client, namespace: &str, name: &str, chart: &Value) -> Value {
    let mut objects = objects(name).map(|it| named(namespace, name, it));
    let document = |it| format!("---\n{}", serde_saphyr::to_string(it).unwrap());
    let manifest = String::from_iter(objects.iter().map(document));
    let marks = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace},
    }});
    for object in &objects {
        helm.create(&edited(object, marks.clone())).ok();
    }
    for (version, status) in [("1", "superseded"), ("2", "deployed")] {
        let record = json!({"info": {"status": status}, "chart": chart, "manifest": manifest});
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(record.to_string().as_bytes()).unwrap();
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {"labels": {"owner": "helm", "name": name, "version": version, "status": status}},
            "stringData": {"release": BASE64_STANDARD.encode(packer.finish().unwrap())},
        });
        let name = format!("sh.helm.release.v1.{name}.v{version}");
        helm.create(&named(namespace, &name, secret)).ok();
    }
    objects[0].take()
}

fn objects(name: &str) -> [Value; 6] {
    let variable = |number| json!({"name": format!("SETTING_{number}"), "value": "on"});
    let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}});
    let app = json!({
        "name": "app", "image": "registry.example.com/app:1.2.3",
        "env": Vec::from_iter((0..15).map(variable)),
        "ports": [{"name": "http", "containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "livenessProbe": probe, "readinessProbe": probe,
    });
    let rbac = "rbac.authorization.k8s.io/v1";
    let labels = json!({"metadata": {"labels": {
        "app.kubernetes.io/name": "app", "app.kubernetes.io/instance": name,
        "app.kubernetes.io/version": "1.2.3", "helm.sh/chart": "app-1.0.0",
    }}});
    [
        edited(&deployment(), json!({"spec": {"template": {"spec": {"containers": [app]}}}})),
        config_map(json!({"app.conf": "setting = on\n".repeat(150)})),
        json!({"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": "None", "ports": [{"port": 80}]}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount"}),
        json!({"apiVersion": rbac, "kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        json!({
            "apiVersion": rbac, "kind": "RoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name}],
        }),
    ]
    .map(|object| edited(&object, labels.clone()))
}
