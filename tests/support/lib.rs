//! A real control plane and the real webhook, for the tests, the demo and the benchmarks.
//!
//! Everything blocks, objects are plain JSON, and a step that fails panics with its cause, so a
//! test reads as a short story of writes:
//!
//! ```text
//! let scene = Scene::registered(json!({}));
//! let read = scene.create(config_map(json!({"a": "1"})));
//! scene.other.merge_patch(&read, &json!({"data": {"b": "2"}})).ok();
//! let stored = scene.client.put(&edited(&read, json!({"data": {"c": "3"}}))).ok();
//! assert_eq!(stored["data"], json!({"a": "1", "b": "2", "c": "3"}));
//! ```

pub mod binaries;
pub mod certificates;
pub mod client;
pub mod control_plane;
pub mod controllers;
mod cores;
pub mod extras;
pub mod extremes;
pub mod http;
mod inspection;
pub mod metrics;
pub mod objects;
pub mod parallel;
pub mod port;
pub mod registration;
pub mod sandbox;
pub mod scene;
mod service;
pub mod speedups;
pub mod stand_in;
pub mod stories;
mod verdict;
pub mod wait;
pub mod webhook;
pub mod write;

pub use client::Client;
pub use control_plane::{ControlPlane, ControlPlaneOptions};
pub use cores::Cores;
pub use http::Reply;
pub use metrics::Metrics;
pub use objects::{
    RECEIPT, add_version, condition, config_map, deployment, edited, from_yaml, managers, manifest,
    named, owners_of, pinned, pod, repository_file, version, widget, widget_crd, without_receipts,
};
pub use port::Port;
pub use registration::registration;
pub use sandbox::{Process, Sandbox, stdout_of};
pub use scene::{Scene, Stack};
pub use service::Service;
pub use stand_in::StandIn;
pub use wait::{eventually, eventually_ok, eventually_some};
pub use webhook::{Webhook, WebhookOptions, deconflict};
