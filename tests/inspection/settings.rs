//! What `doctor` says about a registration's settings, and about registrations together.

use crate::inspection::doctor::{Visit, visit_to};
use crate::inspection::prelude::*;

fn messages(ran: &Ran, check: &str) -> Vec<String> {
    let findings = ran.json();
    let of_check = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["check"] == check);
    of_check
        .map(|found| found["message"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_hidden_registration_is_named_with_the_one_that_hides_it() {
    let scene = Scene::registered(json!({}));
    let (first, second) = (&scene.name, format!("{}-b", scene.name));
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["shared"]});
    let mut hidden = scene.registration(json!({"resources": [rule]}));
    hidden["metadata"]["name"] = second.clone().into();
    scene.cluster().register(&hidden);
    let visit = |name| {
        visit_to(
            &scene,
            &scene.create(named(first, name, config_map(json!({})))),
        )
    };

    let here = format!("{second} is hidden: it covers this write too, but {first} comes first");
    visit("shared").finds("registration", "Warn", &here);
    let elsewhere = messages(&visit("other").run(&["-ojson"]), "registration");
    assert_eq!(elsewhere, [format!("{first} covers this user and object.")]);
    let anywhere = format!(
        r#"{second} is hidden: {first} comes first by name and decides wherever both apply, as when "{first}" writes configmaps "shared"."#
    );
    Visit::whole(scene.cluster()).finds("registration", "Warn", &anywhere);
}

#[test]
fn a_service_account_that_does_not_exist_is_noticed() {
    let scene = Scene::new();
    let subject = |name| json!({"kind": "ServiceAccount", "namespace": scene.name, "name": name});
    scene.register(json!({"subjects": [subject("operator"), subject("operator?x")]}));
    let user = format!("system:serviceaccount:{}:operator", scene.name);
    let visit = Visit::new(scene.cluster(), &user, &scene.create(config_map(json!({}))));
    let missing = |name| format!("no service account {}/{name}, which", scene.name);

    visit.follows(&visit.finds("accounts", "Warn", &missing("operator")));
    scene.cluster().service_account(&scene.name, "operator");

    visit.finds("accounts", "Pass", "exists");
    Visit::whole(scene.cluster()).finds("accounts", "Warn", &missing("operator?x"));
}

#[test]
fn a_strategy_on_one_rule_is_fixed_on_that_rule() {
    let rejecting = json!({"strategy": "Reject", "versionInApply": "Ignore"});
    let scene = Scene::registered(json!({"resources": [
        {"apiGroups": [""], "resources": ["secrets"]},
        {"apiGroups": [""], "resources": ["configmaps"], "staleWrites": rejecting},
    ]}));
    let (_, sent) = scene.stale_edit();
    let visit = visit_to(&scene, &sent);
    scene.client.put(&sent).conflict();

    visit.follows(&visit.finds("registration", "Warn", "other than applies keep their 409"));

    eventually("the write succeeds", || scene.client.put(&sent).is_ok());
}

#[test]
fn a_path_that_no_registered_resource_can_have_is_a_warning() {
    let list = |path, key| json!({"path": path, "keys": [key]});
    let scene = Scene::registered(json!({"staleWrites": {
        "recomputed": [
            "/status", "/metadata/annotations/a", "/spec/containers/*/image", "/spec/size",
            "/status/conditions/0/reason", "/stauts", "/spec/replicas/more",
        ],
        "listKeys": [
            list("/spec/tolerations", "key"),
            list("/spec/template/spec/tolerations", "name"),
            list("/spec/nodeName", "name"),
        ],
    }}));

    let ran = visit_to(&scene, &scene.create(config_map(json!({})))).run(&["-ojson"]);

    let messages = messages(&ran.exits(0), "paths");
    let paths = Vec::from_iter(messages.iter().filter_map(|it| it.split(' ').nth(2)));
    let wrong = [
        "/spec/nodeName",
        "/spec/replicas/more",
        "/spec/template/spec/tolerations",
        "/stauts",
    ];
    assert_eq!(paths, wrong, "{messages:#?}");
}

#[test]
#[ignore = "slow: starts a control plane"]
fn the_fixes_for_an_object_in_kube_system_open_that_object_alone() {
    // The label on kube-system would reach other tests.
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let stale_edit = |name| {
        let read = scene
            .other
            .create(&named("kube-system", name, config_map(json!({}))))
            .ok();
        scene.meanwhile(&read, data(json!({"theirs": "1"})));
        edited(&read, data(json!({"mine": "1"})))
    };
    let (sent, neighbour) = (stale_edit("dns"), stale_edit("neighbour"));
    let (visit, whole) = (visit_to(&scene, &sent), Visit::whole(scene.cluster()));

    visit.fixes("registration", "has kubeSystem and names it");
    whole.follows(&whole.finds("registration", "Warn", "kube-system has not opted in"));
    visit.fixes("registration", "Audit mode");

    eventually("the write succeeds", || scene.client.put(&sent).is_ok());
    scene.client.put(&neighbour).conflict();
    visit_to(&scene, &neighbour).fixes("registration", "has kubeSystem and names it");
    whole.finds("registration", "Pass", "is Ready, in Audit mode");
    whole.finds("registration", "Pass", ".kube-system.");
    assert!(!whole.run(&[]).exits(0).stdout.contains("is hidden"));
}
