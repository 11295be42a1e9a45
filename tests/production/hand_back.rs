//! However coverage ends, the autoscaler has its replicas again. The server has only the chart's rights.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::production::rig::{
    self, App, Autoscaler, Installation, NAMESPACE, Tool, marks, own, parked, web,
};
use support::registration::recipe;
use support::write::{data, labels};
use support::*;

const OUTAGE: &str = "failed calling webhook";
const KINDS: &str = "mutatingwebhookconfiguration,clusterrolebinding,clusterrole,flowschema,prioritylevelconfiguration";
const SELECTOR: &str = "--selector=app.kubernetes.io/part-of=deconflict";

/// An installation of the chart, and a release that an autoscaler scales.
struct Platform {
    autoscaler: Autoscaler,
    app: App,
    installation: Installation,
}

impl Platform {
    /// deconflict is not installed yet.
    fn new() -> Self {
        let installation = Installation::empty();
        let autoscaler = Autoscaler::start(&installation.cluster);
        // With the definition there, no install has to wait for it.
        installation.cluster.install_deconflict_crd();
        let app = App::install(&installation.cluster, NAMESPACE);
        autoscaler.scales(&app.object, 6);
        Self {
            autoscaler,
            app,
            installation,
        }
    }

    fn cluster(&self) -> &ControlPlane {
        &self.installation.cluster
    }

    fn helm(&self, tool: Tool) -> Command {
        self.cluster()
            .command_as(&self.cluster().admin, tool.path())
    }

    /// Installs or upgrades the chart, with these in its values.
    fn chart(&self, tool: Tool, registrations: &[&Value]) {
        let specs = registrations
            .iter()
            .map(|it| (it["metadata"]["name"].as_str().unwrap(), it["spec"].clone()));
        let values = json!({"crds": {"enabled": false}, "registrations": Value::from_iter(specs)});
        let values = self.cluster().sandbox.write("values", values.to_string());
        let mut helm = rig::helm(self.helm(tool), "upgrade");
        stdout_of(helm.args(["--install", "--values"]).arg(values));
    }

    fn uninstall(&self, tool: Tool) -> Command {
        let mut helm = self.helm(tool);
        helm.args("uninstall deconflict -n deconflict --timeout=2m".split(' '));
        helm
    }

    fn kubectl(&self, arguments: &str) -> String {
        stdout_of(self.cluster().kubectl().args(arguments.split(' ')))
    }

    fn sweep_hand_back(&self) {
        stdout_of(self.cluster().deconflict().args(["sweep", "--hand-back"]));
    }

    #[track_caller]
    fn yields(&self) {
        self.cluster().wait_until_swept(&recipe("helm"));
        self.app.wait_until_parked();
        self.app.deploys(&mut self.app.upgrade(&web(1)), 6);
    }

    /// Upgrades go on until the hand-back, and none of them may scale.
    #[track_caller]
    fn hands_back(&self) {
        eventually_ok("the autoscaler owns the replicas again", || {
            self.app.upgrade(&web(1)).output().unwrap();
            assert_eq!(self.app.replicas(), 6);
            let is_back = !self.app.owners_of_replicas().is_empty();
            let entries = self.app.live()["metadata"]["managedFields"].to_string();
            is_back.then_some(()).ok_or(entries)
        });
        self.has_handed_back();
    }

    #[track_caller]
    fn has_handed_back(&self) {
        let (live, app) = (self.app.live(), &self.app);
        assert_eq!(owners_of(&live, &["f:deconflict.dev/parked"]), [""; 0]);
        app.is_refused(&mut app.upgrade(&web(1)), Autoscaler::CONFLICT);
    }

    /// Nothing is left of deconflict, in the cluster or on the objects.
    #[track_caller]
    fn is_clean(&self, anchored: &Value) {
        let names = self.kubectl(&format!("get {KINDS} --output=name"));
        assert!(!names.contains("deconflict"), "{names}");
        for object in [&self.app.object, anchored] {
            assert_eq!(marks(&self.cluster().admin.get(object).ok()), [""; 0]);
        }
        self.has_handed_back();
    }
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn every_end_of_coverage_hands_the_replicas_back() {
    let mut platform = Platform::new();
    platform.chart(Tool::Helm4, &[]);
    platform.installation.start_replicas(1);
    let (installation, helm) = (&platform.installation, recipe("helm"));
    let (cluster, admin) = (platform.cluster(), &platform.cluster().admin);
    let opt = |object: &Value, value: Value| {
        let label = labels(json!({"deconflict.dev/enabled": value}));
        admin.merge_patch(object, &label).ok();
    };

    installation.register(&helm);
    platform.yields();
    admin
        .merge_patch(&helm, &json!({"spec": {"mode": "Audit"}}))
        .ok();
    platform.hands_back();

    admin
        .merge_patch(&helm, &json!({"spec": {"mode": "Enforce"}}))
        .ok();
    platform.yields();
    opt(&cluster.enabled_namespace(NAMESPACE), Value::Null);
    platform.hands_back();

    cluster.enabled_namespace(NAMESPACE);
    platform.yields();
    opt(&platform.app.object, "false".into());
    platform.hands_back();

    // The rights go first, which is the worse order.
    opt(&platform.app.object, Value::Null);
    platform.yields();
    installation.kubectl("delete", installation.rbac(&helm));
    admin.delete(&helm).ok();
    platform.hands_back();
    eventually("the server gives up the rights that it kept", || {
        let rules = admin.get(&parked("ClusterRole")).ok()["rules"].take();
        rules.as_array().is_none_or(Vec::is_empty)
    });

    // An upgrade leaves what the server wrote, by either kind of patch.
    platform.chart(Tool::Helm4, &[&helm]);
    platform.yields();
    let written = || {
        let configuration = admin.get(&parked("MutatingWebhookConfiguration")).ok();
        let role = admin.get(&parked("ClusterRole")).ok();
        let finalizers = &configuration["metadata"]["finalizers"];
        [finalizers, &configuration["webhooks"], &role["rules"]].map(Value::clone)
    };
    let before = written();
    assert!(before.iter().all(|list| !list[0].is_null()), "{before:?}");
    installation.replicas[0].freeze();
    for tool in [Tool::Helm4, Tool::Helm3] {
        platform.chart(tool, &[&helm]);
        assert_eq!(written(), before);
    }
    installation.replicas[0].thaw();
    platform.chart(Tool::Helm4, &[]);
    platform.hands_back();

    // The switch-off, with a server that outlives it and with one that does not.
    let switch_off = "-n deconflict delete mutatingwebhookconfiguration,deployment deconflict";
    platform.chart(Tool::Helm4, &[&helm]);
    platform.yields();
    platform.kubectl(switch_off);
    platform.hands_back();

    platform.chart(Tool::Helm4, &[&helm]);
    platform.yields();
    platform.installation.kill_replicas();
    platform.kubectl(switch_off);
    let app = &platform.app;
    app.is_refused(&mut app.upgrade(&web(1)), OUTAGE);
    platform.sweep_hand_back();
    platform.has_handed_back();

    platform.chart(Tool::Helm4, &[&helm]);
    platform.installation.start_replicas(1);
    platform.yields();
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn every_removal_leaves_nothing_behind() {
    let mut platform = Platform::new();
    let takeover = platform
        .installation
        .registration(json!({"ownership": {"manager": "new", "formerManagers": ["other"]}}));
    let anchored = named(NAMESPACE, "anchored", config_map(json!({})));
    platform.installation.other.create(&anchored).ok();
    let install = |platform: &mut Platform, tool| {
        platform.chart(tool, &[&recipe("helm"), &takeover]);
        platform.installation.start_replicas(1);
        let other = &platform.installation.other;
        let change = data(json!({"a": fastrand::u32(..).to_string()}));
        other.merge_patch(&anchored, &change).ok();
        eventually("the takeover leaves its anchor", || {
            !marks(&other.get(&anchored).ok()).is_empty()
        });
        platform.yields();
    };

    for tool in [Tool::Helm3, Tool::Helm4] {
        install(&mut platform, tool);
        stdout_of(&mut platform.uninstall(tool));
        platform.installation.kill_replicas();
        platform.is_clean(&anchored);
    }

    // With no server, the uninstall stops before it takes anything away.
    install(&mut platform, Tool::Helm4);
    platform.installation.kill_replicas();
    rig::fails_with(&mut platform.uninstall(Tool::Helm4), &[OUTAGE]);
    platform.installation.get("Deployment");
    platform.sweep_hand_back();
    eventually("the API server has dropped the entry", || {
        let output = platform.uninstall(Tool::Helm4).output().unwrap();
        output.status.success()
    });
    platform.is_clean(&anchored);

    // Someone has deleted the namespace's objects, and with them the server.
    install(&mut platform, Tool::Helm4);
    platform.installation.kill_replicas();
    platform.cluster().admin.delete(&own("Service")).ok();
    platform.kubectl(&format!("delete {KINDS} {SELECTOR} --wait=false"));
    platform.sweep_hand_back();
    platform.is_clean(&anchored);

    // No hook runs, so the registrations are gone before anything is handed back.
    stdout_of(&mut platform.uninstall(Tool::Helm4));
    install(&mut platform, Tool::Helm4);
    platform.installation.kill_replicas();
    stdout_of(platform.uninstall(Tool::Helm4).arg("--no-hooks"));
    platform.kubectl(&format!("delete {KINDS} {SELECTOR} --wait=false"));
    platform.sweep_hand_back();
    platform.is_clean(&anchored);
}

/// Ends the threads of a scope, also when its body panics.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn fifty_upgrades_beside_a_busy_autoscaler_never_drop_the_replicas() {
    let _cores = Cores::all();
    let platform = Platform::new();
    platform.chart(Tool::Helm4, &[&recipe("helm")]);
    let mut uninstall = platform.uninstall(Tool::Helm4);
    let mut upgrade = rig::helm(platform.helm(Tool::Helm4), "upgrade");
    let Platform {
        autoscaler,
        app,
        installation,
    } = &mut { platform };
    let (autoscaler, app) = (&*autoscaler, &*app);
    installation.start_replicas(1);
    installation.cluster.wait_until_swept(&recipe("helm"));
    app.wait_until_parked();
    let attempt = || {
        let output = app
            .upgrade(&web(1))
            .arg("--history-max=2")
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr).into_owned();
        output.status.success().then_some(()).ok_or(error)
    };
    // Upgrades go on for as long as `disturbance` takes. Returns the errors of those that failed.
    let upgrading_during = |disturbance: &mut dyn FnMut()| {
        let is_over = AtomicBool::new(false);
        thread::scope(|threads| {
            let errors = threads.spawn(|| {
                let running = (0..).take_while(|_| !is_over.load(Ordering::SeqCst));
                Vec::from_iter(running.filter_map(|_| attempt().err()))
            });
            let done = Done(&is_over);
            disturbance();
            drop(done);
            errors.join().unwrap()
        })
    };
    let (is_over, scales) = (AtomicBool::new(false), AtomicUsize::new(0));

    app.never_shrinks_during(&mut installation.cluster.kubectl(), || {
        thread::scope(|threads| {
            let _done = Done(&is_over);
            threads.spawn(|| {
                for replicas in (7..).take_while(|_| !is_over.load(Ordering::SeqCst)) {
                    autoscaler.holds(&app.object, replicas);
                    scales.fetch_add(1, Ordering::SeqCst);
                    thread::sleep(Duration::from_millis(500));
                }
            });

            let started = Instant::now();
            let errors = Vec::from_iter((0..50).filter_map(|_| attempt().err()));
            assert_eq!(errors, [""; 0]);
            let count = scales.load(Ordering::SeqCst);
            println!("50 upgrades and {count} scales in {:?}", started.elapsed());
            assert!(count > 1, "the autoscaler was not busy");

            upgrading_during(&mut || installation.kill_replicas());
            let before = scales.load(Ordering::SeqCst);
            eventually("the autoscaler goes on without the server", || {
                assert!(attempt().is_err(), "an upgrade passed with no server");
                scales.load(Ordering::SeqCst) > before + 1
            });
            upgrading_during(&mut || installation.start_replicas(1));
            eventually_ok("upgrades pass again", attempt);

            let errors = upgrading_during(&mut || {
                stdout_of(upgrade.args(["--reuse-values", "--set=log.level=debug"]));
                installation.roll_replicas();
            });
            println!("{} upgrades failed during the rollout", errors.len());
            eventually_ok("upgrades pass again", attempt);

            upgrading_during(&mut || drop(stdout_of(uninstall.arg("--wait"))));
            installation.kill_replicas();
            let error = attempt().unwrap_err();
            assert!(error.contains(Autoscaler::CONFLICT), "{error}");
        });
    });
    assert_eq!(marks(&app.live()), [""; 0]);
}
