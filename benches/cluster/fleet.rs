//! A thousand registrations that each yield the replicas of one Deployment, under the least RBAC.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use support::{
    ControlPlane, Scene, Stack, Webhook, WebhookOptions, deployment, named, parallel::in_parallel,
    registration, stdout_of,
};

use crate::{
    common::{ROUNDS, Samples, print_row, seconds, side_by_side},
    writer::connect,
};

const REGISTRATIONS: usize = 1000;
const IDLE_FOR: Duration = Duration::from_secs(60);
const WRITES_A_ROUND: usize = 200;

pub fn run() {
    let scene = installed();
    let cluster = scene.cluster();
    let team = vec![cluster.admin.clone(); 8];
    in_parallel(&team, REGISTRATIONS + ROUNDS, |admin, number| {
        let object = named(&scene.name, &format!("web-{number}"), deployment());
        admin.manager("helm").apply(&object).ok();
        admin.autoscale(&object, 6);
    });
    let all = Vec::from_iter((0..REGISTRATIONS + ROUNDS).map(|number| yielding(&scene, number)));
    grant(cluster, &all);
    let (first, later) = all.split_at(REGISTRATIONS);
    in_parallel(&team, REGISTRATIONS, |admin, number| {
        drop(admin.create(&first[number]).ok())
    });
    first.iter().for_each(|it| cluster.wait_until_swept(it));

    one_more(&scene, later);
    idle(scene.webhook());
    bystander(&scene);
}

fn installed() -> Scene {
    let cluster = ControlPlane::start();
    cluster.apply_manifests();
    cluster.install_deconflict_crd();
    let account = cluster.service_account("deconflict", "deconflict");
    let options = WebhookOptions {
        kubeconfig: Some(cluster.kubeconfig_for(&account)),
        ..WebhookOptions::default()
    };
    let webhook = Webhook::start_with(&cluster, options);
    Scene::on(Stack { webhook, cluster })
}

/// Each has a user of its own, so that each new one changes the webhook configuration.
fn yielding(scene: &Scene, number: usize) -> Value {
    let name = format!("web-{number}");
    let spec = json!({
        "subjects": [{"kind": "ServiceAccount", "namespace": "ci", "name": name}],
        "resources": [{"apiGroups": ["apps"], "resources": ["deployments"], "resourceNames": [name]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.name}},
        "ownership": {"manager": "helm", "yield": ["/spec/replicas"]},
    });
    registration(&name, spec)
}

fn grant(cluster: &ControlPlane, registrations: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": registrations});
    let file = cluster
        .sandbox
        .write("registrations.json", list.to_string());
    let printed = stdout_of(
        cluster
            .deconflict()
            .args(["rbac", "-o", "json", "-f"])
            .arg(file),
    );
    let printed: Value = serde_json::from_str(&printed).expect("a List");
    for object in printed["items"].as_array().expect("a List") {
        cluster.admin.create(object).ok();
    }
}

/// The API server compiles a new configuration inside the first write that meets it, so one keeps coming.
fn one_more(scene: &Scene, later: &[Value]) {
    let (cluster, object) = (scene.cluster(), scene.create(deployment()));
    let lists = || {
        let labels = [("verb", "LIST"), ("resource", "deployments")];
        cluster.metrics().sum("apiserver_request_total", &labels)
    };
    let (before, is_done) = (lists(), AtomicBool::new(false));
    let (times, slowest) = thread::scope(|threads| {
        let writer = threads.spawn(|| {
            let turns = (0..).take_while(|_| !is_done.load(Ordering::Relaxed));
            let write = |turn| {
                thread::sleep(Duration::from_millis(20));
                seconds(|| scene.meanwhile(&object, note(turn))).0
            };
            turns.map(write).fold(0.0, f64::max)
        });
        let add = |it| seconds(|| cluster.wait_until_swept(&cluster.register(it))).0;
        let times: Samples = later.iter().map(add).collect();
        is_done.store(true, Ordering::Relaxed);
        (times, writer.join().expect("no write fails"))
    });
    print_row(
        "One more among 1,000 registrations that each name a Deployment",
        &format!(
            "{:.1} s, at worst {:.1} s",
            times.median(),
            times.quantile(1.0)
        ),
        "under 3 s",
        &format!(
            "{:.1} lists of Deployments each",
            (lists() - before) / later.len() as f64
        ),
    );
    print_row(
        "The slowest unrelated write meanwhile",
        &format!("{slowest:.2} s"),
        "under 0.2 s",
        "",
    );
}

fn idle(server: &Webhook) {
    // In ticks of a hundredth of a second, in user and in kernel mode.
    let ticks = || -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.pid())).expect("Linux");
        let times = stat.split_whitespace().skip(13).take(2);
        times.map(|it| it.parse::<f64>().expect("a number")).sum()
    };
    let before = ticks();
    thread::sleep(IDLE_FOR);
    let cores = (ticks() - before) / 100.0 / IDLE_FOR.as_secs_f64();
    let [now, peak] = [server.resident_memory(), server.peak_memory()].map(|it| it.expect("Linux"));
    print_row(
        "The idle server with those registrations",
        &format!("{cores:.3} cores, {now} MiB"),
        "under 0.05 cores and 128 MiB",
        &format!("its peak was {peak} MiB"),
    );
}

/// Two control planes, so that the writes with and without the registrations can take turns.
fn bystander(crowded: &Scene) {
    let empty = installed();
    let pair = [crowded, &empty].map(|scene| (connect(scene, false), scene.create(deployment())));
    let round = |round: usize| {
        let mut totals = [0.0; 2];
        for turn in (0..WRITES_A_ROUND).map(|turn| round * WRITES_A_ROUND + turn) {
            for side in [turn % 2, 1 - turn % 2] {
                let (client, object) = &pair[side];
                totals[side] += seconds(|| client.merge_patch(object, &note(turn)).ok()).0;
            }
        }
        totals.map(|total| total * 1000.0 / WRITES_A_ROUND as f64)
    };
    let rounds = Vec::from_iter((0..=ROUNDS).map(round));
    let (ratio, [ours, theirs]) = side_by_side(&rounds[1..]);
    print_row(
        "An unregistered write to another Deployment",
        &ratio.spread(),
        "at most 1.10x",
        &format!("{ours:.2} ms against {theirs:.2} ms"),
    );
}

fn note(turn: usize) -> Value {
    json!({"metadata": {"annotations": {"turn": turn.to_string()}}})
}
