//! A control plane and a server of the run's own, and the ways to end and resume coverage.

use serde_json::{Value, json};

use super::kinds::Kind;
use super::request::MANAGER;
use support::{
    Client, ControlPlane, Webhook, WebhookOptions, add_version, edited, registration, speedups,
    stdout_of, widget_crd,
};

pub struct Stage {
    pub server: Webhook,
    pub users: Users,
    pub cluster: ControlPlane,
}

pub struct Users {
    pub registered: Client,
    pub colleague: Client,
}

/// One round's namespace and registration, which share a name.
pub struct Coverage {
    pub namespace: String,
    /// Has not opted in.
    pub twins_namespace: String,
    registration: Value,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    RegistrationDeleted,
    RegistrationEdited,
    AuditMode,
    NamespaceLabel,
    ObjectLabel,
}

impl Stage {
    pub fn start() -> Self {
        let cluster = ControlPlane::start();
        cluster.install_deconflict_crd();
        let mut definition = widget_crd();
        add_version(&mut definition, "v2");
        cluster.install_crd(&definition);
        let options = WebhookOptions {
            env: vec![speedups::of(speedups::LEASE, 2)],
            ..Default::default()
        };
        Self {
            server: Webhook::start_with(&cluster, options),
            users: Users {
                registered: cluster.user("registered"),
                colleague: cluster.user("colleague"),
            },
            cluster,
        }
    }

    pub fn restart_server(&mut self) {
        // Otherwise the sweep would sit out the killed server's Lease.
        let leases = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"namespace": "deconflict"},
        });
        for lease in self.cluster.admin.list(&leases) {
            self.cluster.admin.delete(&lease).ok();
        }
        self.server.restart();
    }

    pub fn hand_back(&self) {
        stdout_of(self.cluster.deconflict().args(["sweep", "--hand-back"]));
    }
}

impl Coverage {
    /// Creates the namespaces, but not yet the registration.
    pub fn prepare(stage: &Stage, kinds: &[Kind], seed: u64) -> Self {
        let (namespace, twins_namespace) = (format!("covered-{seed}"), format!("twins-{seed}"));
        stage.cluster.enabled_namespace(&namespace);
        stage.cluster.namespace(&twins_namespace);
        let fields = kinds.iter().flat_map(|kind| &kind.yielded);
        let mut paths: Vec<_> = fields.map(|field| field.pointer()).collect();
        paths.sort();
        paths.dedup();
        let spec = json!({
            "subjects": [{"kind": "User", "name": stage.users.registered.user}],
            "resources": [
                {"apiGroups": [""], "resources": ["configmaps", "secrets"]},
                {"apiGroups": ["apps"], "resources": ["deployments"]},
                {"apiGroups": ["example.com"], "resources": ["widgets"]},
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "ownership": {"manager": MANAGER, "yield": paths},
        });
        Self {
            registration: registration(&namespace, spec),
            namespace,
            twins_namespace,
        }
    }

    /// Undoes every ending but the objects' label.
    pub fn begin(&self, cluster: &ControlPlane) {
        cluster.enabled_namespace(&self.namespace);
        cluster.register(&self.registration);
        cluster.wait_until_swept(&self.registration);
    }

    pub fn end(&self, cluster: &ControlPlane, ending: Ending) {
        let edit = |spec| {
            let changed = edited(&self.registration, json!({"spec": spec}));
            cluster.admin.apply(&changed).ok();
        };
        match ending {
            Ending::RegistrationDeleted => {
                cluster.admin.delete(&self.registration).ok();
                support::eventually("the registration is gone", || {
                    cluster.admin.get(&self.registration).code == 404
                });
            }
            Ending::RegistrationEdited => edit(json!({"ownership": {"yield": ["/data/unused"]}})),
            Ending::AuditMode => edit(json!({"mode": "Audit"})),
            Ending::NamespaceLabel => drop(cluster.namespace(&self.namespace)),
            // Each pair sets its own.
            Ending::ObjectLabel => {}
        }
    }
}
