//! A single etcd member on loopback.

use std::fs;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::super::{Port, Process, Sandbox, binaries, http, stdout_of};

const DATA: &str = "etcd";
const BACKUP: &str = "etcd-backup";

pub struct Etcd {
    process: Mutex<Process>,
    client_port: Port,
    peer_port: Port,
}

impl Etcd {
    pub fn start(sandbox: &Sandbox) -> Self {
        let (client_port, peer_port) = (Port::reserve(), Port::reserve());
        Self {
            process: Mutex::new(spawn(sandbox, &client_port, &peer_port)),
            client_port,
            peer_port,
        }
    }

    pub fn url(&self) -> String {
        self.client_port.url("http")
    }

    /// Copies its data while it stands still. envtest has no program that takes a snapshot.
    pub fn back_up(&self, sandbox: &Sandbox) {
        let process = self.process.lock().unwrap();
        process.signal(Signal::STOP);
        stdout_of(
            sandbox
                .command("cp")
                .arg("-R")
                .args([DATA, BACKUP].map(|name| sandbox.path(name))),
        );
        process.signal(Signal::CONT);
    }

    pub fn restore(&self, sandbox: &Sandbox) {
        let mut process = self.process.lock().unwrap();
        process.kill();
        fs::remove_dir_all(sandbox.path(DATA)).expect("etcd has data");
        fs::rename(sandbox.path(BACKUP), sandbox.path(DATA)).expect("there is a backup");
        *process = spawn(sandbox, &self.client_port, &self.peer_port);
    }

    /// Compacts up to now as the API server does, which also tells its watch cache to forget.
    pub fn compact(&self) {
        let key = BASE64_STANDARD.encode("compact_rev_key");
        let read = self.call("range", &json!({"key": key}));
        let before: u64 = read["header"]["revision"]
            .as_str()
            .and_then(|text| text.parse().ok())
            .expect("a revision");
        // The put below makes a new revision, so the latest write is behind the compaction too.
        let revision = (before + 1).to_string();
        self.call(
            "put",
            &json!({"key": key, "value": BASE64_STANDARD.encode(&revision)}),
        );
        self.call(
            "compaction",
            &json!({"revision": revision, "physical": true}),
        );
    }

    fn call(&self, operation: &str, body: &Value) -> Value {
        let url = format!("{}/v3/kv/{operation}", self.url());
        let body = body.to_string();
        let reply = http::send(
            &http::unverified_agent(),
            "POST",
            &url,
            &[],
            body.as_bytes(),
        );
        reply.expect("etcd answers").ok()
    }
}

fn spawn(sandbox: &Sandbox, client_port: &Port, peer_port: &Port) -> Process {
    let (url, peer_url) = (client_port.url("http"), peer_port.url("http"));
    let mut command = sandbox.command(binaries::get().path("etcd"));
    command
        .arg("--data-dir")
        .arg(sandbox.path(DATA))
        .args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
        ])
        .args([
            "--listen-peer-urls",
            &peer_url,
            "--initial-advertise-peer-urls",
            &peer_url,
        ])
        .arg(format!("--initial-cluster=default={peer_url}"))
        // etcd 3.4 refuses to start on Arm without it.
        .env("ETCD_UNSUPPORTED_ARCH", "arm64");
    let mut process = sandbox.spawn("etcd", &mut command);
    let (agent, health) = (http::unverified_agent(), format!("{url}/health"));
    process.wait_until_ready(|| {
        http::send(&agent, "GET", &health, &[], b"").is_ok_and(|reply| reply.is_ok())
    });
    process
}
