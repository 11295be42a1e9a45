//! The recipe for Helm beside the real autoscaler. A twin is an equal release that nothing covers.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::{follow, helm_recipe_with_options, recipe};
use crate::production::rig::{App, Autoscaler, Tool, web};
use support::write::{containers, labels};
use support::*;

const FORCE: &str = "--force-conflicts";
const SERVER_SIDE: &str = "--server-side=true";

/// The controller would write to other tests' autoscalers, so these share a control plane of their own.
static FLEET: LazyLock<(Autoscaler, Arc<Stack>)> = LazyLock::new(|| {
    let stack = Stack::start();
    (Autoscaler::start(&stack.cluster), stack.into())
});

struct Twins {
    scene: Scene,
    app: App,
    twin: App,
}

impl Twins {
    /// Neither is installed yet.
    fn new() -> Self {
        let mut scene = Scene::on(FLEET.1.clone());
        scene.tidies_up = true;
        let outside = format!("{}-twin", scene.name);
        scene.cluster().namespace(&outside);
        Self {
            app: App::new(scene.cluster(), &scene.name),
            twin: App::new(scene.cluster(), &outside),
            scene,
        }
    }

    /// Both have one replica.
    fn registered() -> Self {
        let twins = Self::new();
        follow(&twins.scene, &recipe("helm"));
        twins.each(|app| app.deploys(&mut app.upgrade(&web(1)), 1));
        twins
    }

    fn each(&self, step: impl Fn(&App)) {
        step(&self.twin);
        step(&self.app);
    }

    fn autoscale(&self, replicas: u64) {
        self.each(|app| FLEET.0.scales(&app.object, replicas));
    }

    fn scale_by_hand(&self, replicas: u64) {
        self.each(|app| {
            let mut kubectl = self.scene.cluster().kubectl();
            kubectl.args(["scale", "deployment/web", "-n", app.namespace()]);
            stdout_of(kubectl.arg(format!("--replicas={replicas}")));
        });
    }

    /// The names of the containers, and the first one's variables, which have to be the twin's.
    #[track_caller]
    fn has_the_pod_of_the_twin(&self) -> (Vec<Value>, Value) {
        let [ours, theirs] = [&self.app, &self.twin].map(|app| {
            let mut live = app.live();
            let containers = containers(&mut live);
            let names = containers.iter().map(|it| it["name"].clone());
            (Vec::from_iter(names), containers[0]["env"].clone())
        });
        assert_eq!(ours, theirs);
        ours
    }
}

#[track_caller]
fn warns(helm: &mut Command, parts: &[&str]) {
    let output = helm.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && parts.iter().all(|part| stderr.contains(part)),
        "expected success and {parts:?} in: {stderr}"
    );
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn helm_scales_until_an_autoscaler_does() {
    let twins = Twins::registered();
    let Twins { app, twin, .. } = &twins;
    twins.each(|app| app.deploys(&mut app.upgrade(&web(3)), 3));

    twins.autoscale(6);
    app.wait_until_parked();

    twin.is_refused(&mut twin.upgrade(&web(3)), Autoscaler::CONFLICT);
    warns(
        &mut app.upgrade(&web(3)),
        &["/spec/replicas", "kube-controller-manager"],
    );
    app.deploys(app.upgrade(&web(3)).arg(FORCE), 6);
    twins.autoscale(4);
    app.deploys(&mut app.upgrade(&web(3)), 4);
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn a_chart_that_changes_its_replicas_is_refused_until_it_is_forced() {
    let twins = Twins::registered();
    let app = &twins.app;
    twins.scale_by_hand(6);
    app.wait_until_parked();
    let conflict = r#"conflict with "kubectl" with subresource "scale""#;

    for _ in 0..3 {
        twins.each(|app| app.is_refused(&mut app.upgrade(&web(4)), conflict));
    }

    app.wait_until_parked();
    app.deploys(&mut app.upgrade(&web(1)), 6);
    twins.each(|app| app.deploys(app.upgrade(&web(4)).arg(FORCE), 4));
    twins.each(|app| app.deploys(&mut app.upgrade(&web(2)), 2));
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn a_chart_that_changes_its_replicas_ends_a_scale_to_zero() {
    let twins = Twins::registered();
    twins.scale_by_hand(0);
    twins.app.wait_until_parked();

    twins.each(|app| app.deploys(&mut app.upgrade(&web(3)), 3));
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn the_replicas_stay_after_a_scale_through_zero() {
    let twins = Twins::registered();
    let (app, admin) = (&twins.app, &twins.scene.cluster().admin);
    FLEET.0.scales(&app.object, 3);
    app.wait_until_parked();

    // The controller leaves the steps to and from zero to programs such as KEDA.
    admin.autoscale(&app.object, 0);
    app.deploys(&mut app.upgrade(&web(1)), 0);
    admin.autoscale(&app.object, 1);
    FLEET.0.scales(&app.object, 6);

    app.deploys(&mut app.upgrade(&web(1)), 6);
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn the_replicas_stay_when_a_chart_repeats_them_and_then_drops_them() {
    let twins = Twins::registered();
    twins.autoscale(6);
    twins.app.wait_until_parked();

    for chart in [web(6), web(Value::Null), web(Value::Null)] {
        twins.each(|app| app.deploys(&mut app.upgrade(&chart), 6));
    }
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn a_chart_that_argo_cd_deploys_is_not_touched() {
    let twins = Twins::registered();
    let (scene, cluster) = (&twins.scene, twins.scene.cluster());
    let chart = edited(
        &named(&scene.name, "synced", web(1)),
        labels(json!({"app.kubernetes.io/managed-by": "Helm"})),
    );
    let argo_cd = cluster.trusted_service_account("argocd", "argocd-application-controller");
    argo_cd.manager("argocd-controller").apply(&chart).ok();
    FLEET.0.scales(&chart, 6);
    let scaled = scene.live(&chart);

    // The sweep has got to a later write, and has then been through everything.
    FLEET.0.scales(&twins.app.object, 6);
    twins.app.wait_until_parked();
    let only_deployments = json!([{"apiGroups": ["apps"], "resources": ["deployments"]}]);
    let changed = json!({"spec": {"resources": only_deployments}});
    follow(scene, &edited(&recipe("helm"), changed));

    assert_eq!(scene.live(&chart), scaled);
    assert_eq!(
        owners_of(&scaled, &["f:spec", "f:replicas"]),
        ["kube-controller-manager/Update/scale"]
    );
}

fn with_variables(replicas: u64, names: &[&str]) -> Value {
    let mut chart = web(replicas);
    let variables = names.iter().map(|name| json!({"name": name, "value": "1"}));
    containers(&mut chart)[0]["env"] = variables.collect();
    chart
}

/// Helm 3 installs two replicas, with a sidecar and the variables A and B.
fn install_with_helm_3(app: &App) {
    let chart = with_variables(2, &["A", "B"]);
    app.deploys(&mut app.upgrade_with(Tool::Helm3, &chart), 2);
}

/// Helm 4's first server-side upgrade of that release, which drops the sidecar and B.
fn slimmed(app: &App, replicas: u64) -> Command {
    let mut chart = with_variables(replicas, &["A"]);
    containers(&mut chart).pop();
    let mut helm = app.upgrade(&chart);
    helm.arg(SERVER_SIDE);
    helm
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn the_first_server_side_upgrade_of_a_helm_3_release_goes_as_for_the_twin() {
    for recipe in [recipe("helm"), helm_recipe_with_options()] {
        // The webhook sees the install, or only the sweep finds it.
        for registers_first in [true, false] {
            let twins = Twins::new();
            if registers_first {
                follow(&twins.scene, &recipe);
            }
            twins.each(install_with_helm_3);
            follow(&twins.scene, &recipe);

            twins.each(|app| app.deploys(&mut slimmed(app, 6), 6));

            let (names, variables) = twins.has_the_pod_of_the_twin();
            assert_eq!(names, ["app"]);
            assert_eq!(variables, json!([{"name": "A", "value": "1"}]));
        }
    }
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn an_autoscaled_helm_3_release_moves_to_server_side_apply() {
    for recipe in [recipe("helm"), helm_recipe_with_options()] {
        let twins = Twins::new();
        let Twins { app, twin, scene } = &twins;
        follow(scene, &recipe);
        twins.each(install_with_helm_3);
        twins.autoscale(6);
        app.wait_until_parked();

        twin.is_refused(&mut slimmed(twin, 2), Autoscaler::CONFLICT);
        twin.deploys(slimmed(twin, 2).arg(FORCE), 2);
        app.deploys(&mut slimmed(app, 2), 6);

        assert_eq!(twins.has_the_pod_of_the_twin().0, ["app"]);
    }
}

#[test]
#[ignore = "needs helm and kube-controller-manager"]
fn an_autoscaled_helm_3_release_that_changes_its_replicas_as_it_moves_is_refused() {
    let twins = Twins::new();
    follow(&twins.scene, &recipe("helm"));
    twins.each(install_with_helm_3);
    twins.autoscale(6);
    twins.app.wait_until_parked();

    twins.each(|app| app.is_refused(&mut slimmed(app, 4), Autoscaler::CONFLICT));
    twins.each(|app| app.deploys(slimmed(app, 4).arg(FORCE), 4));

    twins.has_the_pod_of_the_twin();
}
