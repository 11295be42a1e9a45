//! The pre-flight of `suggest`, against what the real Helm then does.

mod release;
mod stories;

use std::collections::BTreeMap;
use std::io::Write as _;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use self::release::{Conflicts, Release, conflicts_in};
use self::stories::{End, Story, container, two_at_once};
use super::run::{Run, assert_contains, input, run, shell};
use support::*;

/// The fixes are registrations for the administrator, which would disturb the shared stack.
fn scene() -> Scene {
    static STACK: LazyLock<Arc<Stack>> = LazyLock::new(|| Stack::start().into());
    Scene::on(STACK.clone())
}

fn suggest(scene: &Scene, flags: &[&str]) -> Run {
    let mut command = scene.cluster().deconflict();
    run(command.args(["suggest", "-n", &scene.name]).args(flags))
}

/// The scene's releases in the output of `-o json`, by name.
fn releases(scene: &Scene, printed: &Run) -> BTreeMap<String, Value> {
    let list: Value = serde_json::from_str(&printed.stdout).expect(&printed.stderr);
    let all = list["releases"].as_array().unwrap().iter();
    let own = all.filter(|it| it["namespace"] == scene.name);
    own.map(|it| (it["name"].as_str().unwrap().to_owned(), it.clone()))
        .collect()
}

/// `helm template | deconflict inspect`.
fn inspect(release: &Release<'_>) -> Run {
    let (cluster, namespace) = (release.scene.cluster(), &release.scene.name);
    let rendered = stdout_of(
        release
            .helm_command(4, "template")
            .arg(release.write_chart()),
    );
    let mut command = cluster.deconflict();
    command.args(["inspect", "-f", "-", "-n", namespace, "--verb", "apply"]);
    command.stdin(input(&cluster.sandbox, rendered));
    run(command.args(["--field-manager", "helm"]))
}

fn conflicts_of(release: &Value) -> Conflicts {
    let parts = |conflict: &Value| {
        let text = |key: &str| conflict[key].as_str().unwrap();
        let name = release["name"].as_str().unwrap();
        assert!(text("object").ends_with(name), "{conflict}");
        let resource = text("object").split(['.', ' ']).next().unwrap();
        [resource, text("field"), text("owner")].map(str::to_owned)
    };
    let conflicts = release["conflicts"].as_array().unwrap();
    conflicts.iter().map(parts).collect()
}

#[test]
#[ignore = "needs helm"]
fn it_names_exactly_the_releases_whose_upgrade_then_fails() {
    let scene = Scene::on(Stack::start());
    let told = Story::tell(&scene, &stories::all());
    assert!(told.len() >= 30);
    let contents = || {
        let kinds =
            "deployments,services,configmaps,secrets,widgets,clusterroles,registeredclients";
        let mut kubectl = scene.cluster().kubectl();
        stdout_of(kubectl.args(["get", kinds, "-n", &scene.name, "-o", "json"]))
    };

    let before = contents();
    let printed = suggest(&scene, &["-o", "json"]).exits(2);
    let everywhere = suggest(&scene, &["-A", "-o", "json"]).exits(2);
    let for_people = suggest(&scene, &[]).exits(2);
    assert!(before == contents(), "the pre-flight wrote something");

    let predicted = releases(&scene, &printed);
    assert_eq!(predicted, releases(&scene, &everywhere));
    assert_eq!(predicted.len(), told.len());
    let failing = told.iter().filter(|(_, end)| *end != End::Passes).count();
    let summary = format!("Checked {} Helm releases: {failing} would fail", told.len());
    for text in [printed.stdout, for_people.stdout.clone(), for_people.stderr] {
        assert!(!text.contains("aHVudGVyMg") && !text.contains("hunter2"));
    }
    let faults = two_at_once(&told, &scene, |(release, end)| {
        let (said, upgrade) = (&predicted[&release.name], release.upgrade_server_side(&[]));
        let conflicts = conflicts_in(&upgrade.stderr);
        let (is_as_told, verdict) = match *end {
            End::Passes => (upgrade.code == Some(0), "Passes"),
            End::Conflicts => (!conflicts.is_empty() && said["cause"].is_null(), "Fails"),
            End::Fails(error, cause) => {
                let has_cause = said["cause"].as_str().is_some_and(|it| it.contains(cause));
                (upgrade.stderr.contains(error) && has_cause, "Fails")
            }
        };
        let is_right = is_as_told && said["verdict"] == verdict && conflicts_of(said) == conflicts;
        (!is_right).then(|| format!("{end:?} was expected\n{said}\n{}\n", upgrade.stderr))
    });
    let faults = String::from_iter(faults.into_iter().flatten());
    assert!(faults.is_empty(), "{faults}");
    assert_contains(&for_people.stdout, &[&summary]);
}

/// Follows the printed commands for the stories that end in conflicts, and gives each release afterwards.
fn follow<'a>(
    scene: &'a Scene,
    keep: &str,
    format: &str,
    left_out: &[&str],
) -> BTreeMap<String, Release<'a>> {
    let mut stories = stories::all();
    stories.retain(|it| it.end == End::Conflicts && !left_out.contains(&it.name));
    let told = Story::tell(scene, &stories);

    let advice = suggest(scene, &["--keep", keep, "-o", format]);
    assert_eq!(advice.code, Some(0), "{}", advice.stderr);
    let cures = releases(scene, &suggest(scene, &["--keep", keep, "-o", "json"]));
    let cluster = scene.cluster();
    cluster
        .sandbox
        .write(&format!("fix.{format}"), &advice.stdout);
    let commands = advice
        .stderr
        .lines()
        .filter(|it| it.starts_with("  kubectl "));
    let commands = Vec::from_iter(commands);
    assert_eq!(commands.len(), 3, "{}", advice.stderr);
    shell(cluster, &[], &commands.join("\n"));
    // The fix does not help a release that stays on client-side patches.
    let registered = suggest(scene, &["--keep", keep]).stderr;
    let mut lines = registered.lines();
    let reminder = lines.find(|it| it.starts_with("Upgrade ")).unwrap();
    assert_contains(reminder, &["/injected-3", "--server-side=true"]);

    two_at_once(&told, scene, |(release, _)| {
        let conflicts = cures[&release.name]["conflicts"].as_array().unwrap();
        let force = conflicts.iter().any(|it| it["cure"] == "force");
        let flags = Vec::from_iter(force.then_some("--force-conflicts"));
        let upgrade = release.upgrade_server_side(&flags);
        assert_eq!(upgrade.code, Some(0), "{}{}", upgrade.stderr, advice.stderr);
    });
    let again = suggest(scene, &[]).exits(0);
    assert_contains(&again.stdout, &[": 0 would fail"]);
    assert!(again.objects().is_empty(), "{}", again.stdout);

    let by_name = BTreeMap::from_iter(told.into_iter().map(|(it, _)| (it.name.clone(), it)));
    for helm in [3, 4] {
        let live = |name: &str, object| by_name[&format!("{name}-{helm}")].live(object);
        assert_eq!(live("autoscaled", "web")["spec"]["replicas"], 5);
        assert_eq!(live("custom", "widget")["spec"]["size"], 5);
        assert_eq!(live("injected", "secret")["data"]["ca.crt"], "aHVudGVyMg==");
        assert_eq!(live("aggregated", "role")["rules"][0]["verbs"][0], "get");
        assert_eq!(image(&live("failed", "web")), "app:2");
        assert_eq!(
            live("adopted-and-changed", "settings")["data"]["level"],
            "warn"
        );
    }

    inspect(&by_name["aggregated-4"]).exits(0);

    // A field that is yielded is no conflict, also beside one that is.
    let scaled = &by_name["autoscaled-3"];
    scaled.kubectl("set image deployment/@ app=app:hotfix");
    let said = releases(scene, &suggest(scene, &["-o", "json"]));
    let upgrade = scaled.upgrade_server_side(&[]).exits(1);
    assert_eq!(
        conflicts_of(&said[&scaled.name]),
        conflicts_in(&upgrade.stderr)
    );
    by_name
}

fn image(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]["image"]
}

#[test]
#[ignore = "needs helm"]
fn its_commands_let_each_upgrade_pass_with_the_manifest_s_values() {
    let scene = Scene::on(Stack::start());
    let releases = follow(&scene, "manifest", "yaml", &[]);
    for helm in [3, 4] {
        let live = |name: &str, object| releases[&format!("{name}-{helm}")].live(object);
        assert_eq!(live("scaled", "web")["spec"]["replicas"], 1);
        assert_eq!(image(&live("edited", "web")), "app:1");
        assert_eq!(live("edited", "settings")["data"]["level"], "info");
    }
}

#[test]
#[ignore = "needs helm"]
fn its_commands_let_each_upgrade_pass_with_the_live_values() {
    let scene = Scene::on(Stack::start());
    // Nothing can be yielded on an object that has no managedFields.
    let releases = follow(&scene, "live", "json", &["untracked-and-edited"]);
    for helm in [3, 4] {
        let live = |name: &str, object| releases[&format!("{name}-{helm}")].live(object);
        assert_eq!(live("scaled", "web")["spec"]["replicas"], 4);
        assert_eq!(image(&live("edited", "web")), "app:hotfix");
        assert_eq!(live("edited", "settings")["data"]["level"], "debug");
    }
}

#[test]
#[ignore = "needs helm"]
fn it_warns_where_a_client_side_upgrade_resets_an_autoscaler_s_replicas() {
    let scene = scene();
    let no_replicas = json!({"web": {"spec": {"replicas": null}}});
    let cases = [
        ("up", 3, json!({}), "web", &[5][..], true),
        ("up-from-0", 3, json!({}), "web", &[0, 5], true),
        ("back", 3, json!({}), "web", &[5, 1], false),
        ("left-out", 3, no_replicas, "web", &[5], false),
        (
            "custom",
            3,
            json!({"widget": widget(json!({"size": 1}))}),
            "widget",
            &[5],
            false,
        ),
        ("up", 4, json!({}), "web", &[5], false),
    ];
    two_at_once(
        &cases,
        &scene,
        |(name, helm, chart, object, scales, resets)| {
            let release = Release::new(&scene, name, *helm, chart.clone()).installed();
            scales.iter().for_each(|it| release.autoscale(object, *it));
            let printed = suggest(&scene, &["-o", "json"]);
            let said = &releases(&scene, &printed)[&release.name];
            let before = release.live(object);
            let upgrade = run(&mut release.upgrade_by(4));

            assert_eq!(said["clientSide"], *helm == 3);
            assert_eq!(upgrade.code == Some(0), *helm == 3, "{}", upgrade.stderr);
            assert_eq!(
                release.live(object)["spec"] != before["spec"],
                *resets,
                "{said}"
            );
            assert_eq!(said["resetsReplicas"] != json!([]), *resets, "{said}");
            let warning = format!("/{}: deployments.apps", release.name);
            assert_eq!(printed.stderr.contains(&warning), *resets);
        },
    );
}

#[test]
#[ignore = "needs helm"]
fn it_says_which_releases_it_could_not_read_and_which_are_stuck() {
    let scene = scene();
    let install = |name| Release::new(&scene, name, 4, json!({})).installed();
    let [whole, damaged, gone] = ["whole", "damaged", "gone"].map(install);
    damaged.patch_record(json!({"data": {"release": "aHVudGVyMg=="}}));
    stdout_of(gone.helm_command(4, "uninstall").arg("--keep-history"));
    // Nothing here runs pods, so this waits until it is killed.
    let stuck = Release::new(&scene, "stuck", 4, json!({}));
    let mut waiting = stuck.upgrade_by(4);
    let mut waiting =
        (scene.cluster().sandbox).spawn("helm", waiting.args(["--install", "--wait"]));
    waiting.wait_until_ready(|| scene.other.get(&stuck.object("web")).is_ok());
    waiting.kill();

    let printed = suggest(&scene, &["-o", "json"]).exits(2);
    let said = releases(&scene, &printed);
    let verdicts = Vec::from_iter(said.values().map(|it| json!([it["name"], it["verdict"]])));
    assert_eq!(
        json!(verdicts),
        json!([
            ["damaged-4", "Unread"],
            ["stuck-4", "Fails"],
            ["whole-4", "Passes"]
        ])
    );
    assert_contains(
        &printed.stderr,
        &[
            "damaged-4.v1 is damaged",
            "1 Helm release could not be read",
            "pending",
        ],
    );
    assert_contains(&stuck.upgrade_server_side(&[]).stderr, &["in progress"]);

    let reader = scene
        .cluster()
        .config_map_user(&scene.name, &["get", "list"]);
    let mut command = (scene.cluster()).command_as(&reader, webhook::deconflict_binary());
    let printed = run(command.args(["suggest", "-n", &scene.name, "-o", "json"])).exits(2);
    let said = &releases(&scene, &printed)[&whole.name];
    assert_eq!(said["verdict"], "Unread");
    assert_contains(
        said["cause"].as_str().unwrap(),
        &["cannot list the Secrets"],
    );
}

#[test]
#[ignore = "needs helm"]
fn inspect_tells_a_pipeline_whether_a_changed_chart_will_pass() {
    let scene = scene();
    let mut release = Release::new(&scene, "web", 3, json!({})).installed();

    release.edit_chart(container(json!({"image": "app:2"})));
    release.edit_chart(json!({"settings": {"data": {"level": "warn", "theme": null}}}));
    let keeps_helm_s_stamp = |release: &Release<'_>| {
        let diff = inspect(release).exits(0).stdout;
        let mut removed = diff.lines().filter(|line| line.starts_with("- "));
        assert!(
            !removed.any(|it| it.to_lowercase().contains("helm")),
            "{diff}"
        );
    };
    keeps_helm_s_stamp(&release);
    release.upgrade_server_side(&[]).exits(0);
    keeps_helm_s_stamp(&release);

    let good = release.chart.clone();
    release.edit_chart(container(json!({"imagePolicy": "Always"})));
    assert_contains(&inspect(&release).exits(2).stderr, &["/imagePolicy"]);
    release.upgrade_server_side(&[]).exits(1);

    release.chart = good;
    release.kubectl("scale deployment/@ --replicas=4");
    assert_contains(
        &inspect(&release).exits(1).stdout,
        &["/spec/replicas", "kubectl"],
    );
    release.upgrade_server_side(&[]).exits(1);
}

/// What Helm 3 leaves behind, if the chart has these objects.
fn record(scene: &Scene, name: &str, objects: &[Value]) {
    let manifest = String::from_iter(objects.iter().map(|it| format!("---\n{it:#}\n")));
    let record = json!({"manifest": manifest, "info": {"status": "deployed"}});
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(record.to_string().as_bytes()).unwrap();
    let labels = json!({"owner": "helm", "name": name, "version": "1", "status": "deployed"});
    scene.create(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": format!("sh.helm.release.v1.{name}.v1"), "labels": labels},
        "stringData": {"release": BASE64_STANDARD.encode(packer.finish().unwrap())},
    }));
}

#[test]
fn a_release_s_record_is_enough_to_predict_its_upgrade() {
    let scene = Scene::new();
    let helm = scene.other.manager("helm");
    let [calm, scaled] = ["calm", "scaled"].map(|name| named(&scene.name, name, deployment()));
    let unnamed = edited(&pod(), json!({"metadata": {"generateName": "once-"}}));
    let retired = edited(&calm, json!({"apiVersion": "apps/v1beta1"}));
    helm.create(&calm).ok();
    helm.create(&scaled).ok();
    record(&scene, "calm", &[calm, unnamed]);
    record(&scene, "scaled", std::slice::from_ref(&scaled));
    scene
        .other
        .scale()
        .merge_patch(&scaled, &json!({"spec": {"replicas": 3}}))
        .ok();

    let asked = suggest(&scene, &[]).exits(2);
    assert_contains(
        &asked.stderr,
        &[
            "2 Helm releases: 1 would fail",
            "is 3, and the manifest has 1",
            "--keep",
        ],
    );
    assert_contains(
        &suggest(&scene, &["--keep", "live"]).exits(0).stdout,
        &["yield", "/spec/replicas"],
    );

    record(&scene, "retired", &[retired]);
    let printed = suggest(&scene, &["--keep", "live", "-o", "json"]).exits(1);
    let said = releases(&scene, &printed);
    assert_eq!(said["calm"]["verdict"], "Passes");
    assert_eq!(said["retired"]["verdict"], "Fails");
    assert_contains(&printed.stderr, &["no kind Deployment in apps/v1beta1"]);
    let conflict = ["deployments", ".spec.replicas", "other"].map(str::to_owned);
    assert_eq!(conflicts_of(&said["scaled"]), [conflict].into());
}
