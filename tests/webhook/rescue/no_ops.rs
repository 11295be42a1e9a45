//! Requests that change nothing, and annotations that the API server derives.

use super::*;

#[test]
fn a_client_that_recomputes_sends_its_desired_object_again() {
    let (plain, scene) = (
        Scene::sharing(json!({})),
        Scene::sharing(recomputing(&["/spec"])),
    );
    let resend = |scene: &Scene| {
        let desired = scene.place(deployment());
        let read = scene.client.create(&desired).ok();
        let live = scene.meanwhile(&read, annotations(json!({"revision": "1"})));
        (Write::new(Verb::Put, &read, pinned(&read, desired)), live)
    };
    // Inspection does not fill in defaults, so it cannot predict these two.
    resend(&plain)
        .0
        .send_as(&plain.client)
        .conflict()
        .warns(&["NoChange"]);

    let (write, live) = resend(&scene);

    assert_eq!(write.send_as(&scene.client).without_warnings().ok(), live);
}

#[test]
fn a_status_that_is_sent_again_passes_when_only_the_spec_moved() {
    let scene = Scene::sharing(accepting_same_values());
    let ready = || conditions(&[since(0, "Ready", "True")]);
    for object in both_kinds() {
        for form in [apply, put, patch] {
            let read = form(&scene.create(object.clone()), ready())
                .to("status")
                .send_as(&scene.client)
                .ok();
            let live = scene.meanwhile(&read, spec(json!({"replicas": 2, "size": 2})));

            assert_eq!(scene.merges(&form(&read, ready()).to("status")), live);
        }
    }
}

#[test]
fn an_autoscaler_s_status_in_its_annotations_is_no_conflict() {
    let scene = Scene::registered(covering("autoscaling", &["horizontalpodautoscalers"]));
    let desired = scene.place(json!({
        "apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler",
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "minReplicas": 1, "maxReplicas": 3, "targetCPUUtilizationPercentage": 50,
        },
    }));
    scene.client.create(&desired).ok();
    let measure = |percent: u8| {
        let usage = json!({"name": "memory", "current": {"averageUtilization": percent, "averageValue": "1"}});
        let metrics = json!({
            "desiredReplicas": 1, "currentMetrics": [{"type": "Resource", "resource": usage}],
            "conditions": [since(percent, "AbleToScale", "True")],
        });
        other_reports(
            &scene,
            &edited(&desired, json!({"apiVersion": "autoscaling/v2"})),
            status(metrics),
        );
        scene.live(&desired)
    };
    for most in [3, 5] {
        let (read, live) = (measure(10), measure(20));
        let body = pinned(&read, edited(&desired, spec(json!({"maxReplicas": most}))));

        let stored = scene.merges(&Write::new(Verb::Put, &read, body));

        assert_eq!(stored["spec"]["maxReplicas"], most);
        assert_eq!(
            stored["metadata"]["annotations"],
            live["metadata"]["annotations"]
        );
        assert_eq!(version(&stored) == version(&live), most == 3);
    }
}

#[test]
fn a_daemon_set_s_template_generation_is_no_conflict() {
    let scene = Scene::registered(covering("apps", &["daemonsets"]));
    let read = scene.create(edited(
        &deployment(),
        json!({"kind": "DaemonSet", "spec": {"replicas": null}}),
    ));
    let live = scene.meanwhile(&read, pod_spec(json!({"hostname": "theirs"})));

    let from_scratch = json!({"metadata": {"annotations": null, "labels": {"mine": "yes"}}});
    let stored = scene.merges(&put(&read, from_scratch));

    assert_eq!(stored["spec"], live["spec"]);
    assert_eq!(
        stored["metadata"]["annotations"],
        live["metadata"]["annotations"]
    );
}
