//! Namespaces and custom resource definitions.

use serde_json::{Value, json};

use super::super::objects::{condition, from_yaml, repository_file};
use super::super::{deconflict, eventually, stdout_of};
use super::ControlPlane;

impl ControlPlane {
    /// Creates a namespace that has opted in.
    pub fn enabled_namespace(&self, name: &str) -> Value {
        self.namespace_with_labels(name, json!({"deconflict.dev/enabled": "true"}))
    }

    pub fn namespace(&self, name: &str) -> Value {
        self.namespace_with_labels(name, json!({}))
    }

    /// Creates the namespace, or replaces the labels that an earlier call gave it.
    pub fn namespace_with_labels(&self, name: &str, labels: Value) -> Value {
        let metadata = json!({"name": name, "labels": labels});
        self.admin
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            .ok()
    }

    /// Creates deconflict's own namespace, and installs what `deconflict crd` prints.
    pub fn install_deconflict_crd(&self) {
        self.namespace("deconflict");
        let printed = stdout_of(deconflict(&self.sandbox).arg("crd"));
        self.install_crd(&from_yaml(&printed)[0]);
    }

    /// Applies `deploy/manifests`. No pod runs.
    pub fn apply_manifests(&self) {
        stdout_of(
            self.kubectl()
                .args(["apply", "-k"])
                .arg(repository_file("deploy/manifests")),
        );
    }

    /// Creates or changes a definition, and waits until its resource is served.
    pub fn install_crd(&self, crd: &Value) {
        self.admin.apply(crd).ok();
        eventually("the definition is established", || {
            condition(&self.admin.get(crd).ok(), "Established")["status"] == "True"
        });
        let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).expect(pointer);
        let (group, version) = (text("/spec/group"), text("/spec/versions/0/name"));
        let path = format!("/apis/{group}/{version}/{}", text("/spec/names/plural"));
        eventually("the resource is served", || {
            self.admin.get_path(&path).is_ok()
        });
    }
}
