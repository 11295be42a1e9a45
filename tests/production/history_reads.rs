//! What stale writes cost the API server in reads of old versions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::production::rig::{Installation, stale_write};
use support::parallel::in_parallel;
use support::stand_in::hang;
use support::write::{put, spec};
use support::*;

/// The API server counts a list of one name as a GET.
fn lists_of_widgets(scene: &Scene) -> f64 {
    let labels = [
        ("resource", "widgets"),
        ("verb", "GET"),
        ("scope", "resource"),
    ];
    scene
        .cluster()
        .metrics()
        .sum("apiserver_request_total", &labels)
}

/// The lists that `send` causes the first time. Twenty more times cause none.
fn lists_of_a_repeated_write(scene: &Scene, send: impl Fn()) -> f64 {
    let counted = || {
        let metrics = scene.webhook().metrics();
        let reads = |source| metrics.sum("deconflict_base_reads_total", &[("source", source)]);
        reads("history") + reads("missing")
    };
    let before = lists_of_widgets(scene);
    send();
    eventually("each list is counted", || {
        counted() == lists_of_widgets(scene)
    });
    let first = lists_of_widgets(scene) - before;
    // A machine that stalls for seconds empties the cache, so that may take another try.
    eventually("repeats are answered from the cache", || {
        send();
        let before = counted();
        (0..20).for_each(|_| send());
        counted() == before
    });
    first
}

#[test]
#[ignore = "slow: plays a fault, and waits for the recovery"]
fn neither_the_versions_in_between_nor_a_missing_base_are_read_twice() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({"staleWrites": {"recomputed": ["/spec/args"]}}));
    let args = |count: usize| spec(json!({"args": [count.to_string()]}));
    let [far_behind, compacted] = [20, 2].map(|changes| {
        let read = scene.create(widget(json!({"args": []})));
        for count in 0..changes {
            scene.client.merge_patch(&read, &args(count)).ok();
        }
        put(&read, args(100))
    });

    // One watch brings the rest.
    let rehearsed = || drop(far_behind.send_as(&scene.client.dry_run()).ok());
    assert!((1.0..=4.0).contains(&lists_of_a_repeated_write(&scene, rehearsed)));

    scene.cluster().compact_away(&compacted.target);
    let missing = || drop(compacted.send_as(&scene.client).warns(&["BaseUnavailable"]));
    assert!(lists_of_a_repeated_write(&scene, missing) > 0.0);
}

#[test]
#[ignore = "slow: plays a fault, and waits for the recovery"]
fn a_conversion_that_hangs_holds_only_a_few_seats_and_stops_no_other_rescue() {
    let scene = Scene::on(Stack::start());
    let (is_sick, hanging) = (Arc::<AtomicBool>::default(), Arc::<AtomicUsize>::default());
    let converter = StandIn::start({
        let (is_sick, hanging) = (is_sick.clone(), hanging.clone());
        move |_, body| {
            let review: Value = serde_json::from_slice(body).ok()?;
            let (request, mut objects) = (&review["request"], review["request"]["objects"].clone());
            for object in objects.as_array_mut()? {
                if object["spec"]["color"] == "old" && is_sick.load(Ordering::SeqCst) {
                    hanging.fetch_add(1, Ordering::SeqCst);
                    hang();
                }
                object["apiVersion"] = request["desiredAPIVersion"].clone();
            }
            let response = json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects});
            Some(
                json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}),
            )
        }
    });
    let mut definition = widget_crd();
    add_version(&mut definition, "v2");
    definition["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {
        "clientConfig": {"url": converter.url(), "caBundle": BASE64_STANDARD.encode(&converter.authority)},
        "conversionReviewVersions": ["v1"],
    }});
    scene.cluster().install_crd(&definition);
    scene.register(json!({}));
    let stale = || {
        let old = edited(
            &widget(json!({"color": "old"})),
            json!({"apiVersion": "example.com/v2"}),
        );
        let read = eventually_some("v2 is served", || {
            Some(scene.other.create(&scene.place(old.clone()))).filter(Reply::is_ok)
        });
        scene.meanwhile(&read.body, spec(json!({"color": "new"})));
        put(&read.body, spec(json!({"color": null, "size": 1})))
    };
    eventually("its schema is loaded", || {
        stale()
            .send_as(&scene.client)
            .to_string()
            .contains("BothChanged")
    });
    let writes = Vec::from_iter((0..20).map(|_| stale()));

    is_sick.store(true, Ordering::SeqCst);
    in_parallel(&vec![scene.client.clone(); 20], 40, |client, number| {
        writes[number % 20].send_as(client).conflict();
    });

    assert!(
        (1..=4).contains(&hanging.load(Ordering::SeqCst)),
        "{hanging:?}"
    );
    eventually("a ConfigMap is merged", || {
        stale_write(&scene.name, &scene.client, &scene.other).is_ok()
    });
}

#[test]
#[ignore = "slow: plays a fault, and waits for the recovery"]
fn the_lease_and_the_watches_have_other_seats_than_the_reads() {
    let installation = Installation::start();
    installation.stale_write().ok();
    for (schema, level) in [
        ("deconflict-lease", "leader-election"),
        ("deconflict-watches", "workload-low"),
        ("deconflict", "deconflict"),
    ] {
        let labels = [("flow_schema", schema), ("priority_level", level)];
        eventually(&format!("{schema} is used"), || {
            let metrics = installation.cluster.metrics();
            metrics.sum("apiserver_flowcontrol_dispatched_requests_total", &labels) > 0.0
        });
    }
}
