//! A namespace that has not opted in, a user who deploys to it, and that user's tool.

use std::ffi::OsStr;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use serde_json::{Value, json};

use crate::diagnosis::run::{Run, input, run};
use support::{webhook::deconflict_binary, *};

pub const APP: &str = "/spec/template/spec/containers/0/image";
pub const SIDECAR: &str = "/spec/template/spec/containers/1/image";
pub const REPLICAS: &str = "/spec/replicas";

/// What the advice has the user add to a deploy, in its own words.
#[derive(Clone, Default)]
pub struct Options {
    pub force: Option<String>,
    pub computed_fields: Option<String>,
}

pub type Tool = fn(&Project, &[Value], &Options) -> Run;

pub struct Project {
    stack: Arc<Stack>,
    pub name: String,
    pub user: Client,
    pub tool: Tool,
}

pub fn helm(project: &Project, objects: &[Value], options: &Options) -> Run {
    run(project.helm(extras::helm(), objects).args(options.flags()))
}

pub fn kubectl(project: &Project, objects: &[Value], options: &Options) -> Run {
    project.render(objects);
    let mut kubectl = project.command(binaries::get().path("kubectl"));
    kubectl.args(["apply", "--server-side", "-f", "chart/templates"]);
    run(kubectl.args(options.flags()))
}

impl Options {
    pub fn flags(&self) -> impl Iterator<Item = &str> {
        self.force.iter().flat_map(|flags| flags.split(' '))
    }
}

impl Project {
    pub fn new(tool: Tool) -> Self {
        Self::on(Stack::shared(), tool)
    }

    pub fn on(stack: Arc<Stack>, tool: Tool) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(100);
        let name = format!("advice-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        stack.cluster.namespace(&name);
        fs::create_dir_all(stack.cluster.sandbox.path(&name).join("chart/templates")).unwrap();
        let project = Self {
            user: stack.cluster.user(&name),
            stack,
            name,
            tool,
        };
        let chart = "{apiVersion: v2, name: web, version: 1.0.0}";
        project.write("chart/Chart.yaml", chart);
        project
    }

    pub fn cluster(&self) -> &ControlPlane {
        &self.stack.cluster
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.cluster().sandbox.path(&self.name).join(file), text).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.cluster().command_as(&self.user, program);
        command.current_dir(self.cluster().sandbox.path(&self.name));
        command
    }

    pub fn render(&self, objects: &[Value]) {
        let documents = objects.iter().map(|object| format!("---\n{object:#}\n"));
        self.write("chart/templates/all.yaml", &String::from_iter(documents));
    }

    pub fn helm(&self, program: impl AsRef<OsStr>, objects: &[Value]) -> Command {
        self.render(objects);
        let mut helm = self.command(program);
        helm.args(["upgrade", "--install", "-n", &self.name, "web", "chart"]);
        helm
    }

    pub fn deploy(&self, objects: &[Value]) -> Run {
        (self.tool)(self, objects, &Options::default())
    }

    pub fn suggest(&self, error: &str, arguments: &[&str]) -> Run {
        let mut command = self.command(deconflict_binary());
        command.args(["suggest", "--error", "-"]).args(arguments);
        run(command.stdin(input(&self.cluster().sandbox, error)))
    }

    /// Runs `script` with deconflict and kubectl on the path.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        let programs = [deconflict_binary(), binaries::get().path("kubectl")];
        let path = env::join_paths(programs.iter().map(|it| it.parent().unwrap()));
        let mut shell = self.command("/bin/sh");
        stdout_of(shell.env("PATH", path.unwrap()).args(["-ec", script]));
    }

    /// A person's kubectl command in this namespace.
    #[track_caller]
    pub fn by_hand(&self, arguments: &str) {
        self.shell(&format!("kubectl -n {} {arguments}", self.name));
    }

    /// What `doctor` finds of the owners.
    pub fn owners(&self, object: &str, manager: &str) -> Value {
        let mut doctor = self.command(deconflict_binary());
        doctor.args(["doctor", object, "-n", &self.name, "--as", &self.name]);
        let ran = run(doctor.args(["--field-manager", manager, "-ojson"]));
        let findings: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap();
        let has_failed = findings.iter().any(|it| it["status"] == "Fail");
        assert_eq!(ran.code, Some(has_failed.into()), "{}", ran.stdout);
        let mut findings = findings.into_iter();
        findings.find(|it| it["check"] == "owners").unwrap()
    }

    pub fn writer(&self, manager: &str) -> Client {
        self.cluster().admin.manager(manager)
    }

    /// Another writer's merge patch.
    #[track_caller]
    pub fn patch(&self, manager: &str, object: &Value, patch: Value) -> Value {
        self.writer(manager).merge_patch(object, &patch).ok()
    }

    #[track_caller]
    pub fn live(&self, object: &Value) -> Value {
        self.cluster().admin.get(object).ok()
    }

    /// The live values at `pointers`, as a list.
    #[track_caller]
    pub fn stored(&self, object: &Value, pointers: &[&str]) -> Value {
        let live = self.live(object);
        pointers.iter().map(|it| json!(live.pointer(it))).collect()
    }

    /// Waits until the sweep has taken the field from `manager`.
    #[track_caller]
    pub fn wait_until_free(&self, object: &Value, manager: &str, path: &[&str]) {
        eventually("the field is swept", || {
            let owners = owners_of(&self.live(object), path);
            !owners.iter().any(|it| it.starts_with(manager))
        });
    }

    /// Those of this user.
    pub fn registrations(&self) -> Vec<Value> {
        let mut all = self.cluster().admin.list(&registration("", json!({})));
        all.retain(|it| it["spec"]["subjects"][0]["name"] == self.name);
        all
    }

    pub fn place(&self, name: &str, object: Value) -> Value {
        named(&self.name, name, object)
    }

    pub fn web(&self, image: &str) -> Value {
        let mut web = self.place("web", deployment());
        *web.pointer_mut(APP).unwrap() = image.into();
        web
    }

    pub fn settings(&self, data: Value) -> Value {
        self.place("settings", config_map(data))
    }

    pub fn secret(&self, key: &str) -> Value {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"tls.key": key}});
        self.place("tls", secret)
    }

    /// Gives a Deployment a HorizontalPodAutoscaler, and scales it to six as that would.
    pub fn autoscale(&self, object: &Value) {
        let name = &object["metadata"]["name"];
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": object["metadata"]["namespace"], "name": name},
            "spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}},
        });
        self.cluster().admin.create(&autoscaler).ok();
        self.cluster().admin.autoscale(object, 6);
    }
}

/// Registrations that are left on the shared control plane slow the other tests down.
impl Drop for Project {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            for found in self.registrations() {
                let name = found["metadata"]["name"].as_str().unwrap();
                self.cluster().admin.delete(&registration(name, json!({})));
            }
        }
    }
}
