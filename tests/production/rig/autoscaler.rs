//! The real controller of HorizontalPodAutoscalers. It enforces their bounds without any metrics.

use serde_json::{Value, json};

use support::*;

pub struct Autoscaler {
    admin: Client,
    _controller: Process,
}

impl Autoscaler {
    /// How an apply is told that the autoscaler owns the replicas.
    pub const CONFLICT: &str =
        r#"conflict with "kube-controller-manager" with subresource "scale""#;

    pub fn start(cluster: &ControlPlane) -> Self {
        let flags = [
            "--horizontal-pod-autoscaler-sync-period=200ms",
            "--kube-api-qps=200",
        ];
        Self {
            admin: cluster.admin.clone(),
            _controller: cluster.start_controller_manager_with("horizontalpodautoscaling", &flags),
        }
    }

    /// Scales once. The HorizontalPodAutoscaler then goes, since it would mend and so hide a wrong write.
    #[track_caller]
    pub fn scales(&self, object: &Value, replicas: u64) {
        self.admin.delete(&self.holds(object, replicas)).ok();
    }

    /// Returns the HorizontalPodAutoscaler, once it has brought `object` to `replicas`.
    #[track_caller]
    pub fn holds(&self, object: &Value, replicas: u64) -> Value {
        let name = &object["metadata"]["name"];
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": object["metadata"]["namespace"], "name": name},
            "spec": {
                "scaleTargetRef": {"apiVersion": object["apiVersion"], "kind": object["kind"], "name": name},
                "minReplicas": replicas, "maxReplicas": replicas,
            },
        });
        self.admin.apply(&autoscaler).ok();
        eventually("the autoscaler has scaled", || {
            self.admin.get(object).ok()["spec"]["replicas"] == replicas
        });
        autoscaler
    }
}
