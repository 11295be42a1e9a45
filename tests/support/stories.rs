//! The situations that `deploy/examples` and two recipes answer, as both the tests and the demo play them.
//!
//! Each is staged first, and its failing write can then be tried before and after registering.

use std::process::Output;

use serde_json::{Value, json};

use super::control_plane::TRUSTED_GROUP;
use super::{
    Client, ControlPlane, Reply, deployment, edited, from_yaml, manifest, named, pod, stdout_of,
    widget,
};

/// An object that was applied as Helm 4 does it, and in which another program has since set a field.
pub struct SharedField {
    manifest: Value,
    /// The other program's value, and its place.
    theirs: (&'static str, Value),
    helm: Client,
}

impl SharedField {
    pub const RECIPES: [&str; 2] = ["helm", "helm-filled-secret"];

    pub fn autoscaled(cluster: &ControlPlane, namespace: &str) -> Self {
        let object = named(
            namespace,
            "api",
            edited(&deployment(), json!({"spec": {"replicas": 1}})),
        );
        let story = Self::install(cluster, object, ("/spec/replicas", json!(6)));
        cluster.admin.autoscale(&story.manifest, 6);
        story
    }

    pub fn filled(cluster: &ControlPlane, namespace: &str) -> Self {
        let blank = json!({"apiVersion": "v1", "kind": "Secret", "data": {"tls.crt": ""}});
        let story = Self::install(
            cluster,
            named(namespace, "web-tls", blank),
            ("/data/tls.crt", json!("Y2VydA==")),
        );
        let filled = json!({"data": {"tls.crt": story.theirs.1}});
        cluster
            .admin
            .manager("operator")
            .merge_patch(&story.manifest, &filled)
            .ok();
        story
    }

    fn install(cluster: &ControlPlane, object: Value, theirs: (&'static str, Value)) -> Self {
        cluster.enabled_namespace(
            object["metadata"]["namespace"]
                .as_str()
                .expect("a namespace"),
        );
        let managed = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}});
        let (manifest, helm) = (
            edited(&object, managed),
            cluster
                .trusted_service_account("ci", "helm")
                .manager("helm"),
        );
        helm.apply(&manifest).ok();
        Self {
            manifest,
            theirs,
            helm,
        }
    }

    pub fn upgrade(&self) -> Reply {
        self.helm.apply(&edited(
            &self.manifest,
            json!({"metadata": {"labels": {"release": "2"}}}),
        ))
    }

    pub fn has_both_changes(&self) -> bool {
        let live = self.helm.get(&self.manifest).ok();
        live["metadata"]["labels"]["release"] == "2"
            && live.pointer(self.theirs.0) == Some(&self.theirs.1)
    }
}

/// A ClusterRole that an operator once wrote as `python-httpx`.
pub struct RenamedManager {
    pub role: Value,
    operator: Client,
}

impl RenamedManager {
    pub const REGISTRATION: &str = "renamed-field-manager.yaml";

    pub fn stage(cluster: &ControlPlane) -> Self {
        let operator = cluster.trusted_service_account("kubeflow", "training-operator");
        let old_release = operator.user_agent("python-httpx/0.27.0");
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": "training-operator", "labels": {"app": "training-operator"}},
        });
        old_release.create(&role).ok();
        let role = old_release.merge_patch(&role, &Self::rules(&["get"])).ok();
        Self { role, operator }
    }

    pub fn apply_new_rules(&self) -> Reply {
        self.operator
            .manager("lightkube")
            .apply(&manifest(&self.role, Self::rules(&["get", "list"])))
    }

    fn rules(verbs: &[&str]) -> Value {
        json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]})
    }
}

/// Pods that finished and were deleted after a controller cached them.
pub struct StaleCache {
    pub cached: Vec<Value>,
    controller: Client,
}

impl StaleCache {
    pub const REGISTRATION: &str = "controller-with-stale-cache.yaml";
    pub const OUR_FINALIZER: &str = "example.com/job-tracking";
    pub const OTHER_FINALIZER: &str = "example.com/backup";

    pub fn stage(cluster: &ControlPlane, namespace: &str, pods: usize) -> Self {
        cluster.enabled_namespace(namespace);
        let controller = cluster
            .trusted_service_account("batch-system", "job-controller")
            .manager("job-controller");
        let kubelet = cluster.user("kubelet");
        let run_to_its_end = |index| {
            let pod = named(namespace, &format!("worker-{index}"), pod());
            Self::run_to_its_end(&controller, &kubelet, &pod)
        };
        Self {
            cached: (0..pods).map(run_to_its_end).collect(),
            controller,
        }
    }

    /// Creates, finishes and deletes `pod`, and returns it as it was created.
    pub fn run_to_its_end(controller: &Client, kubelet: &Client, pod: &Value) -> Value {
        let finalizers = [Self::OUR_FINALIZER, Self::OTHER_FINALIZER];
        let pod = edited(pod, json!({"metadata": {"finalizers": finalizers}}));
        let cached = controller.create(&pod).ok();
        kubelet
            .status()
            .merge_patch(&cached, &json!({"status": {"phase": "Succeeded"}}))
            .ok();
        kubelet.delete(&cached).ok();
        cached
    }

    /// One PUT for each pod, with no retry.
    pub fn clear_finalizers(&self) -> Vec<Reply> {
        let cleared = json!({"metadata": {"finalizers": [Self::OTHER_FINALIZER]}});
        self.cached
            .iter()
            .map(|pod| self.controller.put(&edited(pod, cleared.clone())))
            .collect()
    }

    /// How many pods kept their status, their deletion and the other finalizer, and lost ours.
    pub fn rightly_cleared(&self) -> usize {
        let is_right = |pod: &&Value| {
            pod["metadata"]["finalizers"] == json!([Self::OTHER_FINALIZER])
                && pod["metadata"]["deletionTimestamp"].is_string()
                && pod["status"]["phase"] == "Succeeded"
        };
        self.controller
            .list(&self.cached[0])
            .iter()
            .filter(is_right)
            .count()
    }
}

/// A Widget whose operator has reported one ready replica, and still holds the copy from before that.
pub struct OwnWrite {
    cached: Value,
    operator: Client,
}

impl OwnWrite {
    pub const REGISTRATION: &str = "operator-that-conflicts-with-itself.yaml";

    pub fn stage(cluster: &ControlPlane, namespace: &str) -> Self {
        cluster.enabled_namespace(namespace);
        let object = named(namespace, "db", widget(json!({"size": 3})));
        let story = Self {
            cached: cluster.admin.create(&object).ok(),
            operator: cluster
                .trusted_service_account("widget-system", "widget-operator")
                .manager("widget-operator"),
        };
        story.report(1).ok();
        story
    }

    pub fn report_ready(&self) -> Reply {
        self.report(3)
    }

    pub fn is_ready(&self) -> bool {
        self.operator.get(&self.cached).ok()["status"] == json!({"size": 3})
    }

    fn report(&self, ready: u8) -> Reply {
        let status = json!({"status": {"size": ready}});
        self.operator.status().put(&edited(&self.cached, status))
    }
}

/// A Deployment that was exported with kubectl, and has since got a new status and a label.
pub struct OldManifest<'a> {
    /// What `kubectl get -o yaml` printed.
    pub exported: Value,
    pub deployer: Client,
    cluster: &'a ControlPlane,
}

impl<'a> OldManifest<'a> {
    pub const REGISTRATION: &'static str = "manifest-with-old-version.yaml";
    pub const IMAGE: &'static str = "/spec/template/spec/containers/0/image";

    /// `flags` are those of the `kubectl apply` that creates it.
    pub fn stage(cluster: &'a ControlPlane, namespace: &str, flags: &[&str]) -> Self {
        cluster.enabled_namespace(namespace);
        let deployer = cluster.user_in_groups("deployer", &["deployers", TRUSTED_GROUP]);
        let mut story = Self {
            exported: named(namespace, "web", deployment()),
            deployer,
            cluster,
        };
        let created = story.kubectl_apply(&story.exported, flags);
        assert!(created.status.success(), "{created:?}");
        let get = ["get", "deployment", "web", "-o", "yaml", "-n", namespace];
        story.exported = from_yaml(&stdout_of(cluster.kubectl().args(get))).remove(0);

        let status = json!({"status": {"replicas": 1, "observedGeneration": 1}});
        cluster
            .admin
            .manager("kube-controller-manager")
            .status()
            .merge_patch(&story.exported, &status)
            .ok();
        let label = json!({"metadata": {"labels": {"team": "blue"}}});
        cluster
            .admin
            .manager("kubectl-label")
            .merge_patch(&story.exported, &label)
            .ok();
        story
    }

    /// Applies the exported file with its first image changed to `app:2`.
    pub fn apply_new_image(&self, flags: &[&str]) -> Output {
        let mut file = self.exported.clone();
        *file.pointer_mut(Self::IMAGE).expect("an image") = "app:2".into();
        self.kubectl_apply(&file, flags)
    }

    pub fn kubectl_apply(&self, file: &Value, flags: &[&str]) -> Output {
        let name = format!("manifest-{:08x}.json", fastrand::u32(..));
        let path = self.cluster.sandbox.write(&name, file.to_string());
        let mut kubectl = self.cluster.kubectl_as(&self.deployer);
        kubectl
            .arg("apply")
            .args(flags)
            .arg("-f")
            .arg(path)
            .output()
            .expect("kubectl starts")
    }

    pub fn live(&self) -> Value {
        self.deployer.get(&self.exported).ok()
    }

    pub fn has_every_change(&self) -> bool {
        let live = self.live();
        live.pointer(Self::IMAGE) == Some(&json!("app:2"))
            && live["metadata"]["labels"]["team"] == "blue"
            && live["status"]["replicas"] == 1
    }
}
