//! A control plane of a proof's own, with two webhook processes behind one address.

use serde_json::{Value, json};

use super::proxy::Proxy;
use support::write::Write;
use support::{
    ControlPlaneOptions, Cores, Port, Scene, Stack, Webhook, WebhookOptions, eventually,
};

pub struct Replicas {
    /// Its `client` is registered.
    pub scene: Scene,
    second: Webhook,
    proxy: Proxy,
    /// It succeeds only if a replica merges it.
    probe: Write,
    _core: Cores,
}

impl Replicas {
    pub fn start(stale_writes: Value) -> Self {
        let core = Cores::one();
        let port = Port::reserve();
        let proxy = Proxy::to(port.address());
        let behind_proxy = |port| WebhookOptions {
            port,
            url: Some(proxy.port.url("https")),
            ..Default::default()
        };
        let stack = Stack::start_with(ControlPlaneOptions::default(), behind_proxy(Some(port)));
        let scene = Scene::on(stack);
        scene.register(json!({"staleWrites": stale_writes}));
        Self {
            second: Webhook::start_with(scene.cluster(), behind_proxy(None)),
            probe: scene.harmless_write(),
            scene,
            proxy,
            _core: core,
        }
    }

    /// The API server goes on without each review that this cuts off, as in an outage.
    pub fn cut_over_to(&self, replica: usize) {
        self.proxy.switch_to(self.both()[replica].port.address());
    }

    /// For a moment with no write under way. The next one is sure to be reviewed by `replica`.
    pub fn hand_over_to(&self, replica: usize) {
        self.cut_over_to(replica);
        eventually("the API server reaches the replica", || {
            self.probe.send_as(&self.scene.client.dry_run()).is_ok()
        });
    }

    pub fn merged_reviews(&self, replica: usize) -> f64 {
        let metrics = self.both()[replica].metrics();
        metrics.sum("deconflict_reviews_total", &[("reason", "Merged")])
    }

    fn both(&self) -> [&Webhook; 2] {
        [self.scene.webhook(), &self.second]
    }
}
