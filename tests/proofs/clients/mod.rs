//! Real, unmodified clients. Each gets its 409 first, and then succeeds with its recipe from
//! `deploy/recipes`. The clients that are not installed have `stand_ins`.

mod aggregated_role;
mod helm;
mod helm_beside_an_autoscaler;
mod helm_beside_others;
mod kopf;
mod kubectl;
mod kubectl_moving;
mod lightkube;
mod opentofu;
mod python;
mod stand_ins;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::production::rig::{fails_with, helm_upgrade};
use support::registration::recipe;
use support::*;

const STALE: &str = "the object has been modified";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// The recipe for Helm, with the options that it has in comments.
fn helm_recipe_with_options() -> Value {
    let text = fs::read_to_string(repository_file("deploy/recipes/helm.yaml")).unwrap();
    let text = text
        .replace("# formerManagers:", "formerManagers:")
        .replace("# staleWrites:", "staleWrites:");
    from_yaml(&text).remove(0)
}

/// Registers a recipe for this scene's namespace alone, and waits for its sweep.
#[track_caller]
fn follow(scene: &Scene, recipe: &Value) {
    let only_here = json!({"matchLabels": {"kubernetes.io/metadata.name": scene.name}});
    let spec = edited(&recipe["spec"], json!({"namespaceSelector": only_here}));
    let cluster = scene.cluster();
    cluster.wait_until_swept(&cluster.register(&registration(&scene.name, spec)));
}

fn python_script(cluster: &ControlPlane, user: &Client, name: &str) -> Command {
    let mut python = cluster.command_as(user, extras::python());
    python.arg(repository_file("tests/proofs/clients").join(name));
    python
}
