//! What happens to releases between two upgrades.

use serde_json::{Value, json};

use super::release::Release;
use support::{parallel::in_parallel, *};

/// What a server-side upgrade comes to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Passes,
    Conflicts,
    /// With these words in Helm's error, and those in the pre-flight's cause.
    Fails(&'static str, &'static str),
}

pub struct Story {
    pub name: &'static str,
    pub end: End,
    helms: &'static [u8],
    chart: Value,
    /// It starts before the install.
    tell: fn(&mut Release<'_>),
}

const SCALE: &str = "scale deployment/@ --replicas=4";
const HOTFIX: &str = "set image deployment/@ app=app:hotfix";

fn install(release: &mut Release<'_>) {
    release.deploy(&[]).exits(0);
}

fn then(release: &mut Release<'_>, lines: &[&str]) {
    install(release);
    lines.iter().for_each(|line| release.kubectl(line));
}

/// An edit of the chart that leaves the Deployment with one container.
pub fn container(edits: Value) -> Value {
    let app = edited(&json!({"name": "app", "image": "app:1"}), edits);
    json!({"web": {"spec": {"template": {"spec": {"containers": [app]}}}}})
}

fn secret(fields: Value) -> Value {
    json!({"secret": edited(&json!({"apiVersion": "v1", "kind": "Secret"}), fields)})
}

/// Someone made the ConfigMap before the chart had it.
fn adopt(release: &mut Release<'_>) {
    let marks = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.scene.name},
    }});
    let maker = release.scene.other.manager("kubectl-create");
    maker
        .create(&edited(&release.object("settings"), marks))
        .ok();
    install(release);
}

/// A new image, which the server-side upgrade cannot have.
fn fail_to_upgrade(release: &mut Release<'_>) {
    release.edit_chart(container(json!({"image": "app:2"})));
    release.upgrade_server_side(&[]).exits(1);
}

pub fn all() -> Vec<Story> {
    use End::{Conflicts, Fails, Passes};
    let story = |name, end, chart, tell| Story {
        name,
        end,
        helms: &[3, 4],
        chart,
        tell,
    };
    let only = |helms, story| Story { helms, ..story };
    let usual = || json!({});
    let role = json!({"role": {
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [],
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part": "true"}}]},
    }});
    let respelt = json!({"resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}, "env": [{"name": "A", "value": ""}], "args": [], "securityContext": null});
    let twice = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]});
    vec![
        story("alone", Passes, container(respelt.clone()), install),
        story("resized", Conflicts, container(respelt), |it| {
            then(it, &["set resources deployment/@ --limits=cpu=2"]);
        }),
        story("scaled", Conflicts, usual(), |it| then(it, &[SCALE])),
        story("stopped", Passes, usual(), |it| {
            then(it, &["scale deployment/@ --replicas=0"]);
        }),
        story("autoscaled", Conflicts, usual(), |it| {
            install(it);
            it.autoscale("web", 5);
        }),
        story("autoscaled-to-0", Passes, usual(), |it| {
            install(it);
            it.autoscale("web", 0);
        }),
        story(
            "no-replicas",
            Passes,
            json!({"web": {"spec": {"replicas": null}}}),
            |it| {
                install(it);
                it.autoscale("web", 5);
            },
        ),
        story(
            "custom",
            Conflicts,
            json!({"widget": widget(json!({"size": 1}))}),
            |it| {
                install(it);
                it.autoscale("widget", 5);
            },
        ),
        story("edited", Conflicts, usual(), |it| {
            then(it, &[HOTFIX, "set selector service/@ app=other"]);
            it.patch(
                "kubectl-edit",
                "settings",
                json!({"data": {"level": "debug", "theme": "light"}}),
            );
        }),
        story("edited-back", Passes, usual(), |it| {
            then(it, &[HOTFIX, "set image deployment/@ app=app:1"]);
        }),
        story("restarted", Passes, usual(), |it| {
            then(
                it,
                &[
                    "rollout restart deployment/@",
                    "set env deployment/@ DEBUG=1",
                    "delete service/@",
                ],
            );
        }),
        story(
            "injected",
            Conflicts,
            secret(json!({"data": {"ca.crt": ""}})),
            |it| {
                install(it);
                it.patch(
                    "cainjector",
                    "secret",
                    json!({"data": {"ca.crt": "aHVudGVyMg=="}}),
                );
            },
        ),
        story(
            "string-data",
            Passes,
            secret(json!({"stringData": {"key": "a"}})),
            |it| {
                install(it);
                it.patch(
                    "rotator",
                    "secret",
                    json!({"data": {"key": "aHVudGVyMg=="}}),
                );
            },
        ),
        story("aggregated", Conflicts, role, |it| {
            install(it);
            let rules =
                json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
            let aggregator = it.scene.other.manager("clusterrole-aggregation-controller");
            aggregator
                .force()
                .apply(&manifest(&it.object("role"), rules))
                .ok();
        }),
        story("adopted", Passes, usual(), adopt),
        story("adopted-and-changed", Conflicts, usual(), |it| {
            adopt(it);
            it.edit_chart(json!({"settings": {"data": {"level": "warn"}}}));
            it.upgrade_server_side(&[]).exits(1);
        }),
        story("rolled-back", Conflicts, usual(), |it| {
            install(it);
            let first = it.chart.clone();
            it.edit_chart(json!({"web": {"spec": {"replicas": 4}}}));
            install(it);
            stdout_of(&mut it.helm_command(it.helm, "rollback"));
            it.chart = first;
            it.kubectl(SCALE);
        }),
        story("failed", Conflicts, container(json!({})), |it| {
            then(it, &[HOTFIX]);
            fail_to_upgrade(it);
        }),
        story("failed-and-given-up", Passes, container(json!({})), |it| {
            then(it, &[HOTFIX, "set image deployment/@ app=app:1"]);
            fail_to_upgrade(it);
            it.edit_chart(container(json!({})));
            stdout_of(it.helm_command(it.helm, "rollback").arg("1"));
        }),
        story("in-config-maps", Conflicts, usual(), |it| {
            it.driver = "configmap";
            then(it, &[SCALE]);
        }),
        only(
            &[3],
            story("untracked", Passes, usual(), |it| {
                install(it);
                it.patch(
                    "restorer",
                    "settings",
                    json!({"metadata": {"managedFields": [{}]}}),
                );
            }),
        ),
        only(
            &[3],
            story("untracked-and-edited", Conflicts, usual(), |it| {
                install(it);
                let patch =
                    json!({"metadata": {"managedFields": [{}]}, "data": {"level": "debug"}});
                it.patch("restorer", "settings", patch);
            }),
        ),
        only(
            &[3],
            story(
                "twice",
                Fails("duplicate entries", "/env"),
                container(twice),
                install,
            ),
        ),
        only(
            &[3],
            story(
                "misspelt",
                Fails("not declared in schema", "/imagePolicy"),
                container(json!({"imagePolicy": "Always"})),
                install,
            ),
        ),
    ]
}

impl Story {
    /// Each of `stories` once for each of its Helms.
    pub fn tell<'a>(scene: &'a Scene, stories: &[Self]) -> Vec<(Release<'a>, End)> {
        let each = stories.iter();
        let each = Vec::from_iter(each.flat_map(|it| it.helms.iter().map(move |helm| (it, *helm))));
        two_at_once(&each, scene, |(story, helm)| {
            let mut release = Release::new(scene, story.name, *helm, story.chart.clone());
            (story.tell)(&mut release);
            (release, story.end)
        })
    }
}

pub fn two_at_once<T: Sync, R: Send>(
    all: &[T],
    scene: &Scene,
    job: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let workers = [scene.other.clone(), scene.other.clone()];
    in_parallel(&workers, all.len(), |_, index| job(&all[index]))
}
