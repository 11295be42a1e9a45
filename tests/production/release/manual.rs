//! Runs the commands of the install guide and its reference as they are written.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread, time::Duration};

use serde_json::json;

use super::published::{Release, VERSION, path};
use crate::production::rig::own;
use support::*;

/// A registry on loopback has no TLS, which Helm has to be told.
const PRELUDE: &str = r#"
PATH=$HOME/.local/bin:$PATH
helm() { if [[ $* == *oci://* ]]; then command helm "$@" --plain-http; else command helm "$@"; fi; }
"#;

pub struct Reader {
    release: &'static Release,
    admin: Client,
    kubeconfig: PathBuf,
    /// The blocks of commands that have not been run.
    unread: Vec<String>,
    /// Has the release's files.
    home: Sandbox,
}

fn blocks(language: &str) -> Vec<String> {
    let pages = ["docs/guide/install.md", "docs/install.md"]
        .map(|page| fs::read_to_string(repository_file(page)).unwrap());
    let fenced = pages
        .iter()
        .flat_map(|page| page.split("```").skip(1).step_by(2));
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn block(language: &str, part: &str) -> String {
    let found = blocks(language)
        .into_iter()
        .find(|block| block.contains(part));
    found.unwrap_or_else(|| panic!("the manual has no block with {part:?}"))
}

impl Reader {
    pub fn new(release: &'static Release, cluster: &ControlPlane) -> Self {
        let home = Sandbox::new();
        stdout_of(
            home.command("cp")
                .arg("-R")
                .arg(release.files().join("."))
                .arg(home.directory()),
        );
        Self {
            release,
            admin: cluster.admin.clone(),
            kubeconfig: cluster.kubeconfig(),
            unread: blocks("sh"),
            home,
        }
    }

    pub fn moves_to(&mut self, cluster: &ControlPlane) {
        (self.admin, self.kubeconfig) = (cluster.admin.clone(), cluster.kubeconfig());
    }

    /// Runs the first block that holds `part`.
    #[track_caller]
    pub fn runs(&mut self, part: &str) -> String {
        let commands = block("sh", part);
        self.unread.retain(|block| *block != commands);
        self.shell(&commands.replace("amd64", &self.release.architecture()))
    }

    pub fn saves(&self, file: &str, text: &str) {
        self.home.write(file, text);
    }

    /// Leaves out the blocks that hold one of `parts`.
    pub fn unread(mut self, parts: &[&str]) -> Vec<String> {
        self.unread
            .retain(|block| !parts.iter().any(|part| block.contains(part)));
        self.unread
    }

    #[track_caller]
    pub fn shell(&self, commands: &str) -> String {
        let mut shell = self.home.command("bash");
        shell
            .args(["-euo", "pipefail", "-c", &format!("{PRELUDE}{commands}")])
            .current_dir(self.home.directory())
            .envs([
                ("REGISTRY", self.release.registry()),
                ("VERSION", VERSION.to_owned()),
            ])
            .env("KUBECONFIG", &self.kubeconfig)
            .env("PATH", path());
        let has_ended = AtomicBool::new(false);
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while !has_ended.load(Ordering::Relaxed) {
                    act_as_controllers(&self.admin);
                    thread::sleep(Duration::from_millis(200));
                }
            });
            let outcome = crate::diagnosis::run::run(&mut shell);
            has_ended.store(true, Ordering::Relaxed);
            outcome
        });
        outcome.exits(0).stdout
    }
}

/// The commands wait for a rollout, and for a namespace to go. With no controllers, neither would end.
fn act_as_controllers(admin: &Client) {
    let deployment = admin.get(&own("Deployment")).body;
    let replicas = &deployment["spec"]["replicas"];
    let conditions = json!([
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ]);
    let status = json!({
        "observedGeneration": deployment["metadata"]["generation"], "conditions": conditions,
        "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
    });
    admin
        .status()
        .merge_patch(&own("Deployment"), &json!({"status": status}));

    let budget = edited(
        &own("Deployment"),
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}),
    );
    let generation = &admin.get(&budget).body["metadata"]["generation"];
    admin.status().merge_patch(
        &budget,
        &json!({"status": {"observedGeneration": generation}}),
    );

    let namespace = admin.get_path("/api/v1/namespaces/deconflict").body;
    if namespace["status"]["phase"] == "Terminating" {
        admin
            .subresource("finalize")
            .put(&edited(&namespace, json!({"spec": {"finalizers": []}})));
    }
}
