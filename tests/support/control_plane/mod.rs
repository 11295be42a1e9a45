//! A throwaway etcd and kube-apiserver on loopback.

mod access;
mod etcd;
mod setup;
mod tokens;

use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::certificates::Certificates;
use super::client::{JSON, collection_path};
use super::{
    Client, Metrics, Port, Process, Sandbox, binaries, eventually, extras, speedups, version,
};
pub use access::TRUSTED_GROUP;
pub(crate) use access::kubeconfig;
use etcd::Etcd;
use tokens::Tokens;

pub struct ControlPlane {
    /// In `system:masters`.
    pub admin: Client,
    /// The PEM certificate that signed the API server's.
    pub authority: String,
    api_server: Mutex<Process>,
    flags: Vec<String>,
    port: Port,
    etcd: Etcd,
    tokens: Tokens,
    /// Last, so that it is dropped after the processes that use it.
    pub sandbox: Sandbox,
}

#[derive(Default)]
pub struct ControlPlaneOptions {
    /// Logs every request at level Metadata to [`ControlPlane::audit_log`].
    pub audit_log: bool,
    /// Gives each pod its service account, which a controller manager then has to make.
    pub runs_pods: bool,
    /// More flags for kube-apiserver.
    pub flags: Vec<String>,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with(ControlPlaneOptions::default())
    }

    pub fn start_with(options: ControlPlaneOptions) -> Self {
        let sandbox = Sandbox::new();
        let (etcd, tokens, port) = (Etcd::start(&sandbox), Tokens::start(), Port::reserve());
        let certificates = Certificates::for_loopback();
        let mut flags = vec![
            format!("--etcd-servers={}", etcd.url()),
            format!("--secure-port={}", port.number),
        ];
        flags.extend(FIXED_FLAGS.map(String::from));
        flags.extend(credential_flags(&sandbox, &certificates, &tokens));
        if options.audit_log {
            flags.extend(audit_flags(&sandbox));
        }
        if !options.runs_pods {
            flags.push("--disable-admission-plugins=ServiceAccount".to_owned());
        }
        flags.extend(options.flags);

        let groups = ["system:masters"];
        let token = tokens.issue("admin", &groups);
        let admin = Client::new(
            &port.url("https"),
            &certificates.authority,
            "admin",
            &groups,
            &token,
        );
        let api_server = Mutex::new(start_api_server(&sandbox, &flags, &admin));
        let authority = certificates.authority;
        let cluster = Self {
            admin,
            authority,
            api_server,
            flags,
            port,
            etcd,
            tokens,
            sandbox,
        };
        cluster.authorize_trusted_group();
        cluster
    }

    pub fn url(&self) -> String {
        self.port.url("https")
    }

    pub fn audit_log(&self) -> PathBuf {
        self.sandbox.path(AUDIT_LOG)
    }

    pub fn kill_api_server(&self) {
        self.api_server.lock().unwrap().kill();
    }

    /// Kills the API server if it runs, and starts it again on the same port and data.
    pub fn restart_api_server(&self) {
        self.kill_api_server();
        *self.api_server.lock().unwrap() =
            start_api_server(&self.sandbox, &self.flags, &self.admin);
    }

    pub fn back_up_etcd(&self) {
        self.etcd.back_up(&self.sandbox);
    }

    /// Goes back to the backup with its old revision. The API server is away meanwhile, as Kubernetes asks.
    pub fn restore_etcd(&self) {
        self.kill_api_server();
        self.etcd.restore(&self.sandbox);
        self.restart_api_server();
    }

    /// Compacts all history, and waits until the API server can no longer list `object` as it was.
    pub fn compact_away(&self, object: &Value) {
        self.etcd.compact();
        let path = format!(
            "{}?resourceVersion={}&resourceVersionMatch=Exact",
            collection_path(object),
            version(object)
        );
        eventually("the old version is gone", || {
            self.admin.get_path(&path).code == 410
        });
    }

    pub fn metrics(&self) -> Metrics {
        let reply = self.admin.get_path("/metrics").expect_code(200);
        Metrics {
            text: reply.message().to_owned(),
        }
    }

    /// How often the API server has called a webhook about a write.
    pub fn webhook_calls(&self) -> u64 {
        self.metrics()
            .sum("apiserver_admission_webhook_request_total", &[]) as u64
    }

    /// Runs real controllers, such as `deployment,replicaset`, until the result is dropped.
    #[must_use]
    pub fn start_controller_manager(&self, controllers: &str) -> Process {
        self.start_controller_manager_with(controllers, &[])
    }

    #[must_use]
    pub fn start_controller_manager_with(&self, controllers: &str, flags: &[&str]) -> Process {
        let user = self.user("system:kube-controller-manager");
        let mut command = self.sandbox.command(extras::kube_controller_manager());
        command
            .args([
                "--leader-elect=false",
                "--secure-port=0",
                "--controllers",
                controllers,
            ])
            .args(flags)
            .arg("--kubeconfig")
            .arg(self.kubeconfig_for(&user));
        self.sandbox.spawn("kube-controller-manager", &mut command)
    }
}

const AUDIT_LOG: &str = "audit.log";

const FIXED_FLAGS: [&str; 8] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--authorization-mode=RBAC",
    "--authentication-token-webhook-version=v1",
    "--authentication-token-webhook-cache-ttl=24h",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.0.0.0/16",
];

fn credential_flags(
    sandbox: &Sandbox,
    certificates: &Certificates,
    tokens: &Tokens,
) -> [String; 5] {
    let file = |flag: &str, contents: &str| {
        format!("--{flag}={}", sandbox.write(flag, contents).display())
    };
    let token_webhook = access::kubeconfig(&json!({"server": tokens.url()}), &json!({}));
    [
        file("tls-cert-file", &certificates.certificate),
        file("tls-private-key-file", &certificates.key),
        file("service-account-key-file", &certificates.certificate),
        file("service-account-signing-key-file", &certificates.key),
        file("authentication-token-webhook-config-file", &token_webhook),
    ]
}

fn audit_flags(sandbox: &Sandbox) -> [String; 2] {
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]});
    let policy = sandbox.write("audit-policy.json", policy.to_string());
    [
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={}", sandbox.path(AUDIT_LOG).display()),
    ]
}

fn start_api_server(sandbox: &Sandbox, flags: &[String], admin: &Client) -> Process {
    let mut command = sandbox.command(binaries::get().path("kube-apiserver"));
    command.args(flags).envs(speedups::for_the_api_server());
    let mut process = sandbox.spawn("kube-apiserver", &mut command);
    let answers = |path: &str| {
        admin
            .try_request("GET", path, JSON, b"")
            .is_ok_and(|reply| reply.is_ok())
    };
    process.wait_until_ready(|| answers("/readyz") && answers("/api/v1/namespaces/default"));
    process
}
