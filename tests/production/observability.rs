//! Metrics, alerts and audit annotations are what the manual says they are.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::production::rig::stale_write;
use support::*;

const MANUAL: &str = include_str!("../../docs/operations.md");
const ALERTS: &str = include_str!("../../deploy/chart/files/alerts.yaml");

/// The words that start with `prefix`, without the endings of counters and histograms.
fn names<'a>(text: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let family = |word: &'a str| {
        let endings = ["_total", "_bucket", "_sum", "_count"];
        endings
            .iter()
            .find_map(|ending| word.strip_suffix(ending))
            .unwrap_or(word)
    };
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| word.starts_with(prefix))
        .map(family)
        .collect()
}

#[test]
fn the_manual_lists_every_metric_and_no_unknown_alert() {
    let scene = Scene::registered(json!({}));
    stale_write(&scene.name, &scene.client, &scene.other).ok();
    scene
        .webhook()
        .post("/mutate/0", None, b"{}")
        .expect_code(404);

    // A write is counted only once no further review of it can come.
    let metrics = eventually_some("the write is counted", || {
        Some(scene.webhook().metrics()).filter(|it| it.text.contains("deconflict_writes_total"))
    });
    let labels = [
        ("client", scene.name.as_str()),
        ("outcome", "Rebased"),
        ("reason", "Merged"),
    ];
    assert!(metrics.sum("deconflict_reviews_total", &labels) >= 1.0);
    let mut served = names(&metrics.text, "deconflict_");
    // It has no series, and so no line, until there is a fight.
    served.insert("deconflict_fights");
    assert_eq!(names(MANUAL, "deconflict_"), served);
    assert!(names(ALERTS, "deconflict_").is_subset(&served));
    assert!(names(MANUAL, "Deconflict").is_subset(&names(ALERTS, "Deconflict")));
}

#[test]
#[ignore = "slow: starts a control plane"]
fn the_audit_log_records_each_decision() {
    let options = ControlPlaneOptions {
        audit_log: true,
        ..Default::default()
    };
    let scene = Scene::on(Stack::start_with(options, Default::default()));
    scene.register(json!({}));
    stale_write(&scene.name, &scene.client, &scene.other).ok();

    let annotations = eventually_some("the write is in the audit log", || {
        let log = fs::read_to_string(scene.cluster().audit_log()).unwrap();
        let line = log
            .lines()
            .find(|line| line.contains("deconflict.dev/outcome"))?;
        Some(serde_json::from_str::<Value>(line).ok()?["annotations"].take())
    });
    for (key, value) in [
        ("outcome", "Rebased"),
        ("reason", "Merged"),
        ("mode", "Enforce"),
        ("client", &scene.name),
    ] {
        let key = format!("namespaced-1.deconflict.dev/{key}");
        assert_eq!(annotations[&key], value, "{annotations}");
        assert!(MANUAL.contains(&key));
    }
}
