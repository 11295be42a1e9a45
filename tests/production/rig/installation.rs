//! A cluster with the manifests of `deploy/`, and processes in place of the Deployment's pods.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use super::tls::decoded;
use support::*;

/// Has opted in.
pub const NAMESPACE: &str = "team";

pub struct Installation {
    pub replicas: Vec<Webhook>,
    /// The user that [`Installation::registration`] registers.
    pub client: Client,
    pub other: Client,
    pub cluster: ControlPlane,
    pub service: Service,
    /// For every replica.
    env: Vec<(String, String)>,
}

/// The object of this kind that is called `deconflict`.
pub fn own(kind: &str) -> Value {
    let (api_version, namespace) = match kind {
        "Secret" | "Service" => ("v1", Some("deconflict")),
        "Deployment" => ("apps/v1", Some("deconflict")),
        "Lease" => ("coordination.k8s.io/v1", Some("deconflict")),
        "RoleBinding" => ("rbac.authorization.k8s.io/v1", Some("deconflict")),
        "ClusterRole" | "ClusterRoleBinding" => ("rbac.authorization.k8s.io/v1", None),
        "MutatingWebhookConfiguration" => ("admissionregistration.k8s.io/v1", None),
        _ => panic!("no {kind} is known"),
    };
    edited(
        &json!({"apiVersion": api_version, "kind": kind}),
        json!({"metadata": {"namespace": namespace, "name": "deconflict"}}),
    )
}

/// The object of this kind that is called `deconflict-parked`.
pub fn parked(kind: &str) -> Value {
    edited(
        &own(kind),
        json!({"metadata": {"name": "deconflict-parked"}}),
    )
}

impl Installation {
    /// From the plain manifests, with two replicas that merge `client`'s ConfigMaps.
    pub fn start() -> Self {
        Self::start_with(Vec::new())
    }

    pub fn start_with(env: Vec<(String, String)>) -> Self {
        let mut installation = Self::empty();
        installation.env = env;
        installation.apply_manifests();
        installation.start_replicas(2);
        installation.register(&installation.registration(json!({})));
        installation
    }

    /// Nothing is installed yet.
    pub fn empty() -> Self {
        let service = Service::start();
        let flags = vec![service.api_server_flag()];
        let cluster = ControlPlane::start_with(ControlPlaneOptions {
            flags,
            ..Default::default()
        });
        cluster.enabled_namespace(NAMESPACE);
        Self {
            replicas: Vec::new(),
            client: cluster.user("client"),
            other: cluster.user("other"),
            cluster,
            service,
            env: Vec::new(),
        }
    }

    /// With the administrator's kubeconfig.
    pub fn helm(&self) -> Command {
        self.cluster.command_as(&self.cluster.admin, extras::helm())
    }

    pub fn apply_manifests(&self) {
        self.cluster.apply_manifests();
    }

    /// Starts them together, with the Deployment's service account and arguments.
    pub fn start_replicas(&mut self, count: usize) {
        self.spawn_replicas(count);
        self.route_to_all();
        self.replicas.iter_mut().for_each(Webhook::wait_until_ready);
    }

    fn spawn_replicas(&mut self, count: usize) {
        let account = self.cluster.service_account("deconflict", "deconflict");
        eventually("the manifests take effect", || {
            account
                .get_path("/apis/deconflict.dev/v1alpha1/registeredclients")
                .is_ok()
                && account.get(&own("Lease")).code != 403
        });
        let deployment = self.get("Deployment");
        let arguments = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
        let mut flags: Vec<String> = serde_json::from_value(arguments.clone()).unwrap();
        // The harness supplies these.
        flags.retain(|flag| {
            !["serve", "--namespace=deconflict"].contains(&flag.as_str())
                && !flag.contains("listen=")
        });

        for _ in 0..count {
            let mut env = self.env.clone();
            env.push((
                "HOSTNAME".into(),
                format!("replica-{}", self.replicas.len()),
            ));
            let options = WebhookOptions {
                flags: flags.clone(),
                env,
                kubeconfig: Some(self.cluster.kubeconfig_for(&account)),
                in_cluster: true,
                ..Default::default()
            };
            self.replicas.push(Webhook::spawn(&self.cluster, options));
        }
    }

    /// Ends every replica at once, and spares the next one the wait for their Lease.
    pub fn kill_replicas(&mut self) {
        self.replicas.clear();
        self.route_to_all();
        self.cluster.admin.delete(&own("Lease"));
    }

    /// Replaces each replica as a rollout does: the new one is ready before the old one stops.
    pub fn roll_replicas(&mut self) {
        for _ in 0..self.replicas.len() {
            self.spawn_replicas(1);
            self.replicas.last_mut().unwrap().wait_until_ready();
            // A Service that drops an endpoint leaves its connections open, so the replica drains them.
            self.route_to_all();
            self.replicas.remove(0).stop();
            self.route_to_all();
        }
    }

    pub fn route_to_all(&self) {
        self.service
            .route_to(self.replicas.iter().map(|replica| replica.port.address()));
    }

    pub fn route_to(&self, replica: usize) {
        self.service
            .route_to([self.replicas[replica].port.address()]);
    }

    /// Of `client` for ConfigMaps, with `choices` merged into its spec.
    pub fn registration(&self, choices: Value) -> Value {
        let spec = json!({
            "subjects": [{"kind": "User", "name": self.client.user}],
            "resources": [{"apiGroups": [""], "resources": ["configmaps"]}],
        });
        registration("client", edited(&spec, choices))
    }

    /// Grants what `deconflict rbac` prints, registers, and waits for `Ready`.
    pub fn register(&self, registration: &Value) {
        self.kubectl("apply", self.rbac(registration));
        self.cluster.register(registration);
    }

    /// A file with the output of `deconflict rbac`.
    pub fn rbac(&self, registration: &Value) -> PathBuf {
        let sandbox = &self.cluster.sandbox;
        let input = sandbox.write("registration.json", registration.to_string());
        sandbox.write(
            "rbac.yaml",
            stdout_of(self.cluster.deconflict().args(["rbac", "-f"]).arg(input)),
        )
    }

    pub fn kubectl(&self, verb: &str, file: PathBuf) {
        stdout_of(self.cluster.kubectl().args([verb, "-f"]).arg(file));
    }

    #[track_caller]
    pub fn get(&self, kind: &str) -> Value {
        self.cluster.admin.get(&own(kind)).ok()
    }

    /// One key of the Secret, or nothing while the key or the Secret is missing.
    pub fn secret(&self, key: &str) -> String {
        decoded(&self.cluster.admin.get(&own("Secret")).body["data"][key])
    }

    /// The authorities in the webhook configuration.
    pub fn published_bundle(&self) -> String {
        decoded(
            &self.get("MutatingWebhookConfiguration")["webhooks"][0]["clientConfig"]["caBundle"],
        )
    }

    /// The replica that the Lease names.
    pub fn holder(&self) -> Option<usize> {
        let lease = self.cluster.admin.get(&own("Lease")).body;
        let (host, _) = lease["spec"]["holderIdentity"].as_str()?.split_once('_')?;
        host.strip_prefix("replica-")?.parse().ok()
    }

    pub fn leader(&self) -> usize {
        eventually_some("a replica leads", || self.holder())
    }

    pub fn stale_write(&self) -> Reply {
        super::stale_write(NAMESPACE, &self.client, &self.other)
    }

    #[track_caller]
    pub fn wait_until_every_replica_merges(&self) {
        for replica in 0..self.replicas.len() {
            self.route_to(replica);
            eventually(&format!("replica {replica} merges"), || {
                self.stale_write().is_ok()
            });
        }
        self.route_to_all();
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if thread::panicking() {
            for (index, replica) in self.replicas.iter().enumerate() {
                eprintln!("replica {index}:\n{}", replica.process.log_tail());
            }
        }
    }
}
