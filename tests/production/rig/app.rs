//! A user's own Helm release, as a pipeline deploys it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use support::*;

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Helm3,
    Helm4,
}

impl Tool {
    pub fn path(self) -> PathBuf {
        match self {
            Self::Helm3 => extras::helm_3(),
            Self::Helm4 => extras::helm(),
        }
    }
}

/// The release `web`, whose chart has one Deployment. Each upgrade brings a new image.
pub struct App {
    /// Only what identifies the Deployment.
    pub object: Value,
    admin: Client,
    pipeline: PathBuf,
    upgrades: AtomicUsize,
    sandbox: Sandbox,
}

/// The Deployment of a chart. `null` leaves the replicas out.
pub fn web(replicas: impl Into<Value>) -> Value {
    edited(
        &deployment(),
        json!({"spec": {"replicas": replicas.into()}}),
    )
}

impl App {
    /// Not installed yet.
    pub fn new(cluster: &ControlPlane, namespace: &str) -> Self {
        Self {
            object: manifest(&named(namespace, "web", deployment()), json!({})),
            admin: cluster.admin.clone(),
            pipeline: pipeline(cluster),
            upgrades: AtomicUsize::new(0),
            sandbox: Sandbox::new(),
        }
    }

    /// Installed by Helm 4, with one replica.
    pub fn install(cluster: &ControlPlane, namespace: &str) -> Self {
        let app = Self::new(cluster, namespace);
        stdout_of(&mut app.upgrade(&web(1)));
        app
    }

    pub fn namespace(&self) -> &str {
        self.object["metadata"]["namespace"].as_str().unwrap()
    }

    pub fn upgrade(&self, chart: &Value) -> Command {
        self.upgrade_with(Tool::Helm4, chart)
    }

    pub fn upgrade_with(&self, tool: Tool, chart: &Value) -> Command {
        let mut object = edited(chart, self.object.clone());
        let number = self.upgrades.fetch_add(1, Ordering::Relaxed) + 1;
        *object.pointer_mut(IMAGE).unwrap() = format!("app:{number}").into();
        let mut helm = upgrade(&self.sandbox, tool, self.namespace(), &object);
        helm.env("KUBECONFIG", &self.pipeline);
        helm
    }

    /// The upgrade passes, its image is stored, and `replicas` are live afterwards.
    #[track_caller]
    pub fn deploys(&self, helm: &mut Command, replicas: u64) {
        stdout_of(helm);
        let image = format!("app:{}", self.upgrades.load(Ordering::Relaxed));
        assert_eq!(self.live().pointer(IMAGE).unwrap(), &image);
        assert_eq!(self.replicas(), replicas);
    }

    /// The upgrade fails with `error`, and changes nothing.
    #[track_caller]
    pub fn is_refused(&self, helm: &mut Command, error: &str) {
        let before = self.live()["spec"].take();
        fails_with(helm, &[error]);
        assert_eq!(self.live()["spec"], before);
    }

    pub fn live(&self) -> Value {
        self.admin.get(&self.object).ok()
    }

    pub fn replicas(&self) -> u64 {
        self.live()["spec"]["replicas"].as_u64().unwrap()
    }

    pub fn owners_of_replicas(&self) -> Vec<String> {
        owners_of(&self.live(), &["f:spec", "f:replicas"])
    }

    #[track_caller]
    pub fn wait_until_parked(&self) {
        eventually_ok("the replicas are parked", || {
            let live = self.live();
            let parked = owners_of(&live, &["f:deconflict.dev/parked", "f:spec", "f:replicas"]);
            let is_parked =
                !parked.is_empty() && owners_of(&live, &["f:spec", "f:replicas"]).is_empty();
            is_parked
                .then_some(())
                .ok_or_else(|| live["metadata"]["managedFields"].to_string())
        });
    }

    /// Runs `story`, and checks that no version of the Deployment had fewer replicas than the one before.
    #[track_caller]
    pub fn never_shrinks_during(&self, kubectl: &mut Command, story: impl FnOnce()) {
        kubectl
            .args(["get", "deployment/web", "--watch", "-n", self.namespace()])
            .arg(r#"--output=jsonpath={.metadata.generation} {.spec.replicas}{"\n"}"#);
        let watch = self.sandbox.spawn("watch", kubectl);
        let catch_up = || {
            let line = format!("{} ", self.live()["metadata"]["generation"]);
            eventually("the watch is up to date", || {
                watch.logs().lines().any(|seen| seen.starts_with(&line))
            });
        };
        catch_up();
        story();
        catch_up();
        let replicas = |line: &str| line.split_once(' ')?.1.parse::<u64>().ok();
        let seen = Vec::from_iter(watch.logs().lines().filter_map(replicas));
        assert!(seen.is_sorted(), "the replicas dropped: {seen:?}");
    }
}

/// What deconflict has put into the `managedFields` of `object`: its marks, and its anchor.
pub fn marks(object: &Value) -> Vec<String> {
    let entries = object["metadata"]["managedFields"].as_array();
    let members = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| entry["fieldsV1"].as_object())
        .flat_map(|fields| fields.keys().cloned());
    members
        .filter(|member| member.starts_with("f:deconflict.dev/"))
        .chain(
            managers(object)
                .into_iter()
                .filter(|entry| entry.starts_with("deconflict/")),
        )
        .collect()
}

/// The kubeconfig of the account that the recipes name.
fn pipeline(cluster: &ControlPlane) -> PathBuf {
    cluster.kubeconfig_for(&cluster.trusted_service_account("ci", "helm"))
}

/// `helm upgrade --install` of a chart with any one object.
pub fn helm_upgrade(cluster: &ControlPlane, namespace: &str, object: &Value) -> Command {
    let mut helm = upgrade(&cluster.sandbox, Tool::Helm4, namespace, object);
    helm.env("KUBECONFIG", pipeline(cluster));
    helm
}

fn upgrade(sandbox: &Sandbox, tool: Tool, namespace: &str, object: &Value) -> Command {
    let chart = sandbox.path(namespace);
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), CHART).unwrap();
    fs::write(chart.join("templates/web.yaml"), format!("{object:#}")).unwrap();

    let mut helm = sandbox.command(tool.path());
    helm.args(["upgrade", "--install", "-n", namespace, "web"])
        .arg(chart);
    helm
}

#[track_caller]
pub fn fails_with(command: &mut Command, parts: &[&str]) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{command:?} succeeded");
    assert!(
        parts.iter().all(|part| stderr.contains(part)),
        "expected {parts:?} in: {stderr}"
    );
}
