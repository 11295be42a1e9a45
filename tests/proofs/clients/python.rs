//! The official Python client clears finalizers from a cache that has fallen behind.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{python_script, recipe};
use support::*;

const OURS: &str = "example.com/reaper";
const THEIRS: &str = "example.com/backup";

/// `pod_reaper.py`, in a namespace of its own.
struct Reaper {
    scene: Scene,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Reaper {
    /// Its pods finish and are deleted once it has cached them.
    fn fallen_behind(count: usize) -> Self {
        let scene = Scene::new();
        let held = edited(&pod(), json!({"metadata": {"finalizers": [OURS, THEIRS]}}));
        let pods: Vec<_> = (0..count).map(|_| scene.create(held.clone())).collect();
        let account = scene
            .cluster()
            .trusted_service_account("batch-system", "pod-reaper");
        let mut process = python_script(scene.cluster(), &account, "pod_reaper.py")
            .args([&scene.name, OURS])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut reaper = Self {
            answers: BufReader::new(process.stdout.take().unwrap()),
            process,
            scene,
        };
        assert_eq!(reaper.answer(), count);

        let kubelet = &reaper.scene.other;
        for pod in &pods {
            kubelet
                .status()
                .merge_patch(pod, &json!({"status": {"phase": "Succeeded"}}))
                .ok();
            kubelet.delete(pod).ok();
        }
        reaper
    }

    /// The number of writes that got each status code.
    fn clear_by(&mut self, verb: &str) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{verb}").unwrap();
        self.answer()
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the script is still running")
    }

    fn pods(&self) -> Vec<Value> {
        self.scene.other.list(&self.scene.place(pod()))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // `wait` closes its input, which ends it.
        let _ = self.process.wait();
    }
}

/// One test, because the recipe covers its account in every namespace.
#[test]
#[ignore = "needs Python with the kubernetes package"]
fn the_python_client_clears_200_finalizers_at_the_first_try() {
    let mut reapers = [("replace", 200), ("patch", 10)]
        .map(|(verb, count)| (Reaper::fallen_behind(count), verb, count));
    for (reaper, verb, count) in &mut reapers {
        assert_eq!(reaper.clear_by(verb), json!({"409": count}), "{verb}");
    }

    Stack::shared().cluster.register(&recipe("python-client"));

    for (reaper, verb, count) in &mut reapers {
        assert_eq!(reaper.clear_by(verb), json!({"200": count}), "{verb}");
        let cleared = reaper.pods();
        assert_eq!(cleared.len(), *count);
        for pod in &cleared {
            assert_eq!(pod["metadata"]["finalizers"], json!([THEIRS]));
            assert_eq!(pod["status"]["phase"], "Succeeded");
            assert!(pod["metadata"]["deletionTimestamp"].is_string());
        }

        // The list has shrunk, so a repeated patch could be a JSON patch whose index slipped.
        let code = if *verb == "patch" { "409" } else { "200" };
        assert_eq!(reaper.clear_by(verb), json!({code: count}), "{verb}, again");
        assert!(
            reaper.pods() == cleared,
            "a repeated {verb} made a new version"
        );
    }

    // A patch arrives with the live label in it, and so seems to repeat that change.
    let mut reaper = Reaper::fallen_behind(1);
    let label = json!({"metadata": {"labels": {"team": "blue"}}});
    reaper.scene.meanwhile(&reaper.pods()[0], label);
    assert_eq!(reaper.clear_by("patch"), json!({"409": 1}));
    assert_eq!(reaper.clear_by("replace"), json!({"200": 1}));
    assert_eq!(reaper.pods()[0]["metadata"]["labels"]["team"], "blue");
}
