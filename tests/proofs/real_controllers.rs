//! kube-controller-manager and kube-scheduler, registered for all that they update.

use std::time::Duration;

use serde_json::{Value, json};
use support::Cores;
use support::controllers::{Trial, recomputing};

const SHORT_LAG: Duration = Duration::from_millis(300);
const LONG_LAG: Duration = Duration::from_millis(500);
const FEWEST_RESCUES: usize = 10;

#[track_caller]
fn does_no_harm(stale_writes: Value, lag: Duration) {
    let is_default = stale_writes == json!({});
    let _core = Cores::one();
    let trial = Trial {
        stale_writes: Some(stale_writes),
        lag,
        size: 2,
    };
    let report = trial.run();
    println!("{trial:?}\n{report}");
    assert!(report.violations.is_empty(), "harm: {}", report.harm());
    // Every check would pass if no write were merged. The default may find nothing that it can
    // merge, so there a refusal counts too.
    let total = report.tally.total();
    assert!(total.reviewed() > 0, "nothing was reviewed");
    assert!(
        is_default || total.rescued >= FEWEST_RESCUES,
        "too few were rescued"
    );
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn the_default_does_no_harm_with_no_lag() {
    does_no_harm(json!({}), Duration::ZERO);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn the_default_does_no_harm_with_a_short_lag() {
    does_no_harm(json!({}), SHORT_LAG);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn the_default_does_no_harm_with_a_long_lag() {
    does_no_harm(json!({}), LONG_LAG);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn accepting_same_values_does_no_harm_with_no_lag() {
    does_no_harm(json!({"sameValue": "Accept"}), Duration::ZERO);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn accepting_same_values_does_no_harm_with_a_short_lag() {
    does_no_harm(json!({"sameValue": "Accept"}), SHORT_LAG);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn accepting_same_values_does_no_harm_with_a_long_lag() {
    does_no_harm(json!({"sameValue": "Accept"}), LONG_LAG);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn recomputing_does_no_harm_with_a_short_lag() {
    does_no_harm(recomputing(), SHORT_LAG);
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn what_report_proposes_does_no_harm() {
    let _core = Cores::one();
    let trial = Trial {
        stale_writes: Some(json!({})),
        lag: SHORT_LAG,
        size: 3,
    };

    let (report, proposal) = trial.run_as_proposed();

    println!("{proposal}\n{report}");
    assert!(report.violations.is_empty(), "harm: {}", report.harm());
    // So few workloads leave some paths short of evidence. The benchmark has the rate.
    assert!(proposal.contains("replicasets.apps/status gets recomputed"));
}

#[test]
#[ignore = "needs kube-controller-manager and kube-scheduler"]
fn the_deployment_controller_would_save_only_log_lines() {
    let _core = Cores::one();
    let trial = Trial {
        stale_writes: Some(json!({})),
        lag: SHORT_LAG,
        size: 4,
    };

    let (report, _) = trial.audit();

    let verdict = |name: &str| {
        let mut resources = report["resources"].as_array().unwrap().iter();
        let found = resources.find(|row| row["resource"] == name);
        found.map(|row| row["verdict"]["kind"].as_str().unwrap())
    };
    assert_eq!(
        verdict("deployments.apps/status"),
        Some("SavesOnlyLogLines")
    );
    for name in ["deployments.apps", "replicasets.apps"] {
        assert_ne!(verdict(name), Some("Unsafe"), "{name}");
    }
}
