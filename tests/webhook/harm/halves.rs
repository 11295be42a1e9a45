//! A controller's write does not merge over the other half of its object.

use super::*;

const MINE: &str = "example.com/mine";
const THEIRS: &str = "example.com/theirs";

fn audited() -> Value {
    json!({"conditions": [stating("Audited", "True")]})
}

/// The client would go on to PUT that status onto the answer, which is fresh.
#[test]
fn a_main_write_that_carries_a_new_status_does_not_pass_another_s_condition() {
    for scene in merging() {
        for object in [widget(json!({})), deployment()] {
            let read = scene.create(object);
            set_status(&scene.other, &read, audited());
            let both = edited(
                &finalizers(&[MINE]),
                status(json!({"conditions": [stating("Ready", "True")]})),
            );

            scene.conflicts(&put(&read, both), &["StatusChanged", "/status (other)"]);
        }
    }
}

#[test]
fn a_client_that_has_written_the_status_is_its_controller() {
    for scene in merging() {
        let read = set_status(
            &scene.client,
            &scene.create(widget(json!({}))),
            json!({"size": 1}),
        );
        scene.meanwhile(&read, spec(json!({"size": 2})));

        scene.conflicts(
            &put(&read, finalizers(&[MINE])),
            &["SpecChanged", "/spec (other)"],
        );
    }
}

#[test]
fn so_is_one_whose_registration_lists_the_status() {
    let scene = Scene::registered(covering("example.com", &["widgets", "widgets/status"]));
    let read = scene.create(widget(json!({})));
    set_status(&scene.other, &read, audited());

    scene.conflicts(&put(&read, finalizers(&[MINE])), &["StatusChanged"]);
}

#[test]
fn a_deploy_tool_or_a_person_merges_over_a_busy_status() {
    for scene in merging() {
        for form in EVERY_FORM {
            for carried in [json!({}), json!({"status": null})] {
                let read = set_status(
                    &scene.other,
                    &scene.create(deployment()),
                    json!({"replicas": 1}),
                );
                let busy = set_status(
                    &scene.other,
                    &read,
                    edited(&audited(), json!({"replicas": 2})),
                );
                let mut write = form(&read, spec(json!({"minReadySeconds": 5})));
                write.body = edited(&write.body, carried);

                let stored = scene.merges(&write);

                assert_eq!(
                    (&stored["spec"]["minReadySeconds"], &stored["status"]),
                    (&json!(5), &busy["status"])
                );
            }
        }
    }
}

/// The client would go on to PUT those finalizers onto the answer.
#[test]
fn a_status_that_carries_a_new_finalizer_does_not_pass_another_s() {
    for scene in merging() {
        let read = scene.create(widget(json!({})));
        scene.meanwhile(&read, finalizers(&[THEIRS]));
        let both = edited(&finalizers(&[MINE]), status(json!({"size": 1})));

        scene.conflicts(
            &put(&read, both).to("status"),
            &["FinalizersChanged", "(other)"],
        );
    }
}

#[test]
fn a_status_passes_the_client_s_own_finalizer_and_a_restored_one_passes_another_s() {
    for scene in merging() {
        for (writer, name) in [(&scene.client, MINE), (&scene.other, THEIRS)] {
            let read = scene.create(widget(json!({})));
            writer.merge_patch(&read, &finalizers(&[name])).ok();

            let stored = scene.merges(&put(&read, status(json!({"phase": "Ready"}))).to("status"));

            assert_eq!(stored["metadata"]["finalizers"], json!([name]));
            assert_eq!(stored["status"]["phase"], "Ready");
        }
    }
}

#[test]
fn an_admission_for_one_size_is_not_stored_for_another() {
    for scene in merging() {
        for form in EVERY_FORM {
            let read = scene.create(widget(json!({"size": 1})));
            scene.meanwhile(&read, spec(json!({"size": 100})));

            let write = form(&read, status(json!({"phase": "Admitted"}))).to("status");

            scene.conflicts(&write, &["SpecChanged", "/spec (other)"]);
        }
    }
}

#[test]
fn a_status_that_names_its_generation_passes_a_newer_spec() {
    let named = edited(&stating("Ready", "True"), json!({"observedGeneration": 1}));
    for scene in merging() {
        for (object, fields) in [
            (
                deployment(),
                json!({"observedGeneration": 1, "replicas": 1}),
            ),
            (widget(json!({})), json!({"conditions": [named]})),
        ] {
            let read = scene.create(object);
            scene.meanwhile(&read, spec(json!({"replicas": 9, "size": 9})));

            let stored = scene.merges(&put(&read, status(fields.clone())).to("status"));

            assert_eq!(stored["status"], fields);
        }
    }
}

#[test]
fn an_indexed_job_that_has_grown_is_not_marked_complete() {
    for scene in merging() {
        let read = scene.create(job(json!({"completionMode": "Indexed", "parallelism": 2})));
        scene.meanwhile(&read, spec(json!({"completions": 5, "parallelism": 5})));

        scene.conflicts(
            &put(&read, status(completed())).to("status"),
            &["SpecChanged"],
        );
    }
}

/// Kubernetes 1.29 drops both fields unless a feature gate is on, so this has a cluster of its own.
#[test]
#[ignore = "slow: starts a control plane"]
fn a_change_of_class_that_was_cancelled_does_not_go_ahead() {
    let flags = vec!["--feature-gates=VolumeAttributesClass=true".to_owned()];
    let options = ControlPlaneOptions {
        flags,
        ..Default::default()
    };
    let scene = Scene::on(Stack::start_with(options, WebhookOptions::default()));
    let class = |name: &str| spec(json!({"volumeAttributesClassName": name}));
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    for stale_writes in [json!({}), json!({"recomputed": ["/status"]})] {
        scene.register(json!({"staleWrites": stale_writes}));
        let bound = set_status(
            &scene.other,
            &scene.create(edited(&claim, class("silver"))),
            json!({"phase": "Bound"}),
        );
        let read = scene.meanwhile(&bound, class("gold"));
        scene.meanwhile(&read, class("silver"));

        let modifying = json!({"modifyVolumeStatus": {"status": "InProgress", "targetVolumeAttributesClassName": "gold"}});

        scene.conflicts(
            &patch(&read, status(modifying)).to("status"),
            &["SpecChanged"],
        );
    }
}

#[test]
fn a_put_that_respells_the_spec_and_is_sent_again_is_not_told_of_another_writer() {
    let scene = Scene::sharing(edited(
        &accepting_same_values(),
        covering("example.com", &["widgets", "widgets/status"]),
    ));
    for client in [scene.client.clone(), scene.client.user_agent("typed")] {
        let read = scene.create(widget(json!({})));
        let typed = edited(
            &spec(json!({"size": 0, "args": []})),
            finalizers(&["example.com/mine"]),
        );
        let stored = client.put(&edited(&read, typed.clone())).ok();

        assert_eq!(
            client.put(&edited(&read, typed)).without_warnings().ok(),
            stored
        );
    }
}
