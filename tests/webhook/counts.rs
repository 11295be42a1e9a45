//! The counts in a registration's status, the metric of writes, and the log line of a merge.

use std::thread;

use crate::webhook::prelude::*;

#[track_caller]
fn wait_for_counts(scene: &Scene, rescued: usize, refused: usize) -> Value {
    eventually_ok("the writes are counted", || {
        let counts = scene.live(&scene.registration(json!({})))["status"]["writes"].take();
        let is_complete = counts["rescued"] == rescued && counts["refused"] == refused;
        is_complete
            .then(|| counts.clone())
            .ok_or(counts.to_string())
    })
}

#[test]
fn each_write_is_counted_once_by_resource_reason_and_path_and_without_values() {
    for mode in ["Enforce", "Audit"] {
        let scene = Scene::registered(json!({"mode": mode}));
        let harmless = scene.harmless_write();
        harmless.send_as(&scene.client.dry_run());
        harmless.send_as(&scene.client);
        let read = scene.create(deployment());
        let image = |image: &str| {
            put_with(&read, |object| {
                containers(object)[1]["image"] = image.into()
            })
        };
        image("hunter2").send_as(&scene.client).ok();
        for _ in 0..2 {
            image("hunter3").send_as(&scene.client).conflict();
        }

        let counts = wait_for_counts(&scene, 1, 2);

        let kind = &counts["refusals"][0];
        assert_eq!(
            json!([
                kind["resource"],
                kind["reason"],
                kind["path"],
                kind["own"],
                kind["count"]
            ]),
            json!([
                "deployments.apps",
                "BothChanged",
                "/spec/template/spec/containers",
                true,
                2
            ])
        );
        assert_eq!(
            counts["resources"][1],
            json!({"resource": "configmaps", "rescued": 1, "refused": 0})
        );
        assert!(
            counts["since"].is_string() && !counts.to_string().contains("hunter"),
            "{counts}"
        );
        let labels = [
            ("client", &*scene.name),
            ("resource", "deployments.apps"),
            ("result", "refused"),
            ("mode", mode),
        ];
        assert_eq!(
            scene
                .webhook()
                .metrics()
                .sum("deconflict_writes_total", &labels),
            2.0
        );
        let columns =
            stdout_of(
                scene
                    .cluster()
                    .kubectl()
                    .args(["get", "registeredclient", &scene.name]),
            );
        let rows: Vec<Vec<_>> = columns
            .lines()
            .map(|line| line.split_whitespace().rev().skip(1).take(2).collect())
            .collect();
        assert_eq!(rows, [["REFUSED", "RESCUED"], ["2", "1"]]);
    }
}

#[test]
fn writes_that_race_are_counted_once_however_often_they_are_reviewed() {
    let _cores = Cores::all();
    let scene = Scene::registered(json!({}));
    let read = scene.stale(config_map(json!({"shared": "0"})));
    let send = |key: String| {
        put(&read, data(json!({key: "1"})))
            .send_as(&scene.client)
            .is_ok()
    };
    let keys = (0..12)
        .map(|writer| format!("own-{writer}"))
        .chain(vec!["shared".to_owned(); 4]);
    let stored = thread::scope(|scope| {
        let writers = Vec::from_iter(keys.map(|key| scope.spawn(|| send(key))));
        writers
            .into_iter()
            .filter_map(|writer| writer.join().unwrap().then_some(()))
            .count()
    });

    assert_eq!(stored, 13);
    wait_for_counts(&scene, 13, 3);
    let reviews = scene
        .webhook()
        .metrics()
        .sum("deconflict_reviews_total", &[("client", &scene.name)]);
    assert!(reviews > 16.0, "no write was reviewed twice");
}

#[test]
fn an_idle_registration_is_never_rewritten() {
    let (idle, busy) = (Scene::registered(json!({})), Scene::registered(json!({})));
    idle.harmless_write().send_as(&idle.client).ok();
    wait_for_counts(&idle, 1, 0);
    let before = idle.live(&idle.registration(json!({})));

    put(
        &idle.create(config_map(json!({}))),
        data(json!({"fresh": "1"})),
    )
    .send_as(&idle.client)
    .ok();
    busy.harmless_write().send_as(&busy.client).ok();
    wait_for_counts(&busy, 1, 0);

    assert_eq!(idle.live(&before), before);
}

#[test]
fn the_log_of_a_merge_names_what_it_merged_over() {
    let scene = Scene::registered(json!({}));
    let read = scene.create(widget(json!({"size": 1})));
    scene.meanwhile(&read, spec(json!({"color": "hunter2"})));

    put(&read, spec(json!({"size": 2})))
        .send_as(&scene.client)
        .ok();

    let line = eventually_some("the merge is logged", || {
        let logs = scene.webhook().logs();
        let mut lines = logs.lines().filter(|line| line.contains(&scene.name));
        lines
            .find(|line| line.contains("Merged"))
            .map(str::to_owned)
    });
    assert_eq!(
        serde_json::from_str::<Value>(&line).unwrap()["merged_over"],
        "/spec/color (other)"
    );
    assert!(!line.contains("hunter2"), "{line}");
}

#[test]
fn a_merged_write_that_is_sent_again_counts_twice_and_a_new_spec_drops_the_counts() {
    let scene = Scene::registered(json!({}));
    let operator = scene.client.user_agent("operator/v1");
    let write = edited(
        &scene.stale(config_map(json!({"a": "0"}))),
        data(json!({"a": "1"})),
    );
    operator.put(&write).ok();
    operator.put(&write).conflict();
    wait_for_counts(&scene, 1, 1);

    let changed = scene.register(json!({"mode": "Audit"}));

    assert_eq!(changed["status"].get("writes"), None);
}
