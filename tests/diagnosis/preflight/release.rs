//! A release that the real Helm installs, and what Helm says of its upgrade.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::diagnosis::run::{Run, run};
use support::{client::plural, *};

/// The plural of an object's resource, a field, and its owner.
pub type Conflicts = BTreeSet<[String; 3]>;

pub struct Release<'a> {
    pub scene: &'a Scene,
    pub name: String,
    /// The major version of the Helm that installs it.
    pub helm: u8,
    /// The objects, each under a short name.
    pub chart: Value,
    pub driver: &'static str,
}

impl<'a> Release<'a> {
    /// `edits` is a merge patch of the usual chart.
    pub fn new(scene: &'a Scene, name: &str, helm: u8, edits: Value) -> Self {
        let name = format!("{name}-{helm}");
        let service = json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}});
        let usual = json!({
            "web": deployment(),
            "service": edited(&json!({"apiVersion": "v1", "kind": "Service"}), service),
            "settings": config_map(json!({"level": "info", "theme": "dark"})),
        });
        let mut chart = edited(&usual, edits);
        for object in chart.as_object_mut().unwrap().values_mut() {
            object["metadata"]["name"] = name.as_str().into();
            if object["kind"] == "ClusterRole" {
                object["metadata"]["name"] = format!("{}-{name}", scene.name).into();
            }
        }
        Self {
            scene,
            name,
            helm,
            chart,
            driver: "secret",
        }
    }

    pub fn installed(self) -> Self {
        self.deploy(&[]).exits(0);
        self
    }

    pub fn edit_chart(&mut self, edits: Value) {
        self.chart = edited(&self.chart, edits);
    }

    /// By the Helm that installs it.
    pub fn deploy(&self, flags: &[&str]) -> Run {
        run(self.upgrade_by(self.helm).arg("--install").args(flags))
    }

    pub fn upgrade_by(&self, helm: u8) -> Command {
        let mut command = self.helm_command(helm, "upgrade");
        command.arg(self.write_chart());
        command
    }

    pub fn upgrade_server_side(&self, flags: &[&str]) -> Run {
        run(self.upgrade_by(4).arg("--server-side=true").args(flags))
    }

    pub fn helm_command(&self, helm: u8, verb: &str) -> Command {
        let program = match helm {
            3 => extras::helm_3(),
            _ => extras::helm(),
        };
        let cluster = self.scene.cluster();
        let mut command = cluster.command_as(&cluster.admin, program);
        command.env("HELM_DRIVER", self.driver);
        command.args([verb, &self.name, "-n", &self.scene.name]);
        command
    }

    pub fn write_chart(&self) -> PathBuf {
        let sandbox = &self.scene.cluster().sandbox;
        let folder = sandbox.path(&format!("{}-{}", self.scene.name, self.name));
        fs::create_dir_all(folder.join("templates")).unwrap();
        let head = "apiVersion: v2\nname: app\nversion: 1.0.0\n";
        fs::write(folder.join("Chart.yaml"), head).unwrap();
        let objects = self.chart.as_object().unwrap().values();
        let documents = objects.map(|it| format!("---\n{}", serde_saphyr::to_string(it).unwrap()));
        let text = String::from_iter(documents) + "---\n# A template may render nothing.\n";
        fs::write(folder.join("templates/all.yaml"), text).unwrap();
        folder
    }

    /// In `line`, `@` stands for the release's name.
    pub fn kubectl(&self, line: &str) {
        let mut kubectl = self.scene.cluster().kubectl();
        kubectl.args(["-n", &self.scene.name]);
        stdout_of(kubectl.args(line.replace('@', &self.name).split(' ')));
    }

    /// The chart's object of that name, with its namespace.
    pub fn object(&self, name: &str) -> Value {
        let object = self.chart[name].clone();
        if object["kind"] == "ClusterRole" || object["metadata"]["namespace"].is_string() {
            object
        } else {
            self.scene.place(object)
        }
    }

    pub fn live(&self, name: &str) -> Value {
        self.scene.live(&self.object(name))
    }

    pub fn patch(&self, manager: &str, name: &str, patch: Value) {
        let writer = self.scene.other.manager(manager);
        writer.merge_patch(&self.object(name), &patch).ok();
    }

    /// Gives the object a HorizontalPodAutoscaler, and scales it as that would.
    pub fn autoscale(&self, name: &str, replicas: u64) {
        let object = self.object(name);
        let target =
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": self.name});
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "spec": {"scaleTargetRef": target, "maxReplicas": 9},
        });
        let autoscaler = named(&self.scene.name, &self.name, autoscaler);
        self.scene.other.apply(&autoscaler).ok();
        self.scene.other.autoscale(&object, replicas);
    }

    /// Changes the record of its first revision.
    pub fn patch_record(&self, patch: Value) {
        let name = format!("sh.helm.release.v1.{}.v1", self.name);
        let record = named(
            &self.scene.name,
            &name,
            json!({"apiVersion": "v1", "kind": "Secret"}),
        );
        self.scene.meanwhile(&record, patch);
    }
}

/// The conflicts that Helm's error quotes from the API server.
pub fn conflicts_in(error: &str) -> Conflicts {
    let mut found = Conflicts::new();
    let (_, error) = error.split_once("Error: ").unwrap_or_default();
    for of_object in error.split(" && ") {
        let Some((object, rest)) = of_object.split_once(": Apply failed with ") else {
            continue;
        };
        let resource = plural(object.rsplit_once("Kind=").unwrap().1);
        for of_owner in rest.split(" with \"").skip(1) {
            let (owner, rest) = of_owner.split_once('"').unwrap();
            let lines = rest.split_once(':').unwrap().1.lines();
            let fields = lines.map(|it| it.trim_start_matches([' ', '-']));
            let fields = fields.filter(|it| it.starts_with('.'));
            found.extend(fields.map(|it| [&resource, it, owner].map(str::to_owned)));
        }
    }
    found
}
