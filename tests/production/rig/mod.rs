//! What these tests need beyond a control plane: an installation, its Service, a scaled app, load, and raw TLS.

mod app;
mod autoscaler;
mod installation;
mod load;

pub mod tls;

pub use app::{App, Tool, fails_with, helm_upgrade, marks, web};
pub use autoscaler::Autoscaler;
pub use installation::{Installation, NAMESPACE, own, parked};
pub use load::Load;

use std::process::Command;

use serde_json::json;

use support::*;

/// A PUT by `writer` from an old copy of a new ConfigMap. A success must hold both changes.
pub fn stale_write(namespace: &str, writer: &Client, other: &Client) -> Reply {
    let name = format!("probe-{:08x}", fastrand::u32(..));
    let read = other
        .create(&named(namespace, &name, config_map(json!({"a": "1"}))))
        .ok();
    other.merge_patch(&read, &json!({"data": {"b": "2"}})).ok();
    let reply = writer.put(&edited(&read, json!({"data": {"c": "3"}})));
    if reply.code != 409 {
        assert_eq!(
            reply.body["data"],
            json!({"a": "1", "b": "2", "c": "3"}),
            "{reply}"
        );
    }
    reply
}

/// `helm VERB` for the release `deconflict` of the chart.
pub fn helm(mut helm: Command, verb: &str) -> Command {
    helm.args([verb, "deconflict"])
        .arg(repository_file("deploy/chart"))
        .arg("--namespace=deconflict");
    helm
}

pub fn helm_template(sandbox: &Sandbox) -> Command {
    helm(sandbox.command(extras::helm()), "template")
}
