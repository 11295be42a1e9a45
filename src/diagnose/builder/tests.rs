use serde_json::{Value, json};

use super::*;

/// From `shop/web`, for a Deployment.
fn target(object: &str) -> Target {
    let (namespace, name) = object.split_once('/').unwrap();
    Target {
        endpoint: Endpoint::listed("apps", "deployments"),
        scope: Scope::of(Some(namespace)),
        name: Some(name.to_owned()),
    }
}

fn wish(ownership: Value, objects: &[&str]) -> Wish {
    let mut all = json!({"manager": "helm"});
    json_patch::merge(&mut all, &ownership);
    Wish {
        user: "ci".to_owned(),
        policy: enforcing(Some(serde_json::from_value(all).unwrap())),
        label: "",
        targets: objects.iter().map(|it| target(it)).collect(),
    }
}

fn replicas(objects: &[&str]) -> Wish {
    wish(json!({"yield": ["/spec/replicas"]}), objects)
}

fn cluster_with(objects: &[&str]) -> Neighbours {
    let mut homes = BTreeMap::<_, BTreeSet<_>>::new();
    for (namespace, name) in objects.iter().map(|it| it.split_once('/').unwrap()) {
        homes
            .entry(name.to_owned())
            .or_default()
            .insert(namespace.to_owned());
    }
    Neighbours([(Endpoint::listed("apps", "deployments"), homes)].into())
}

/// Builds the wish, and stores the result as `kubectl apply` would.
fn fulfil(stored: &mut Stored, wish: Wish, neighbours: &Neighbours) {
    for Draft { registration, .. } in build(vec![wish], stored, neighbours) {
        registration.validate().unwrap();
        stored.usable.retain(|it| it.name() != registration.name());
        stored.usable.push(registration);
    }
}

fn after(wishes: impl IntoIterator<Item = Wish>, neighbours: &Neighbours) -> Vec<Value> {
    let mut stored = Stored::default();
    wishes
        .into_iter()
        .for_each(|it| fulfil(&mut stored, it, neighbours));
    stored.usable.iter().map(|it| json!(it.spec)).collect()
}

#[test]
fn objects_with_one_policy_share_a_registration_unless_that_covers_another() {
    let wished = ["shop/web", "blog/api"];
    for (neighbours, count) in [
        (cluster_with(&["shop/web", "blog/api", "test/web"]), 1),
        (cluster_with(&["shop/web", "blog/api", "blog/web"]), 2),
        (Neighbours::default(), 2),
    ] {
        assert_eq!(after([replicas(&wished)], &neighbours).len(), count);
        assert_eq!(
            after(wished.map(|it| replicas(&[it])), &neighbours).len(),
            count
        );
    }
    let alike = replicas(&["shop/web", "blog/web"]);
    assert_eq!(after([alike], &Neighbours::default()).len(), 1);
}

#[test]
fn three_failures_of_one_object_give_one_registration() {
    let wishes = [
        json!({}),
        json!({"yield": ["/spec/replicas"]}),
        json!({"yield": ["/spec/paused"], "formerManagers": ["old"]}),
    ];
    let found = after(
        wishes.map(|it| wish(it, &["shop/web"])),
        &Neighbours::default(),
    );
    let expected = json!({
        "manager": "helm", "formerManagers": ["old"], "takeover": "Release",
        "yield": ["/spec/paused", "/spec/replicas"],
    });
    assert_eq!((found.len(), &found[0]["ownership"]), (1, &expected));
}

#[test]
fn a_policy_spreads_to_no_object_that_does_not_need_it() {
    let paused = wish(json!({"yield": ["/spec/paused"]}), &["shop/web"]);
    let found = after(
        [replicas(&["shop/web", "shop/api"]), paused],
        &Neighbours::default(),
    );
    assert_eq!(found[0]["ownership"]["yield"], json!(["/spec/replicas"]));
    assert_eq!(found[1]["resources"][0]["resourceNames"], json!(["web"]));
}

#[test]
fn a_release_is_not_turned_into_a_transfer() {
    let wishes = [
        json!({"formerManagers": ["operator"]}),
        json!({"formerManagers": ["old"], "takeover": "Transfer"}),
    ];
    assert_eq!(
        after(
            wishes.map(|it| wish(it, &["shop/web"])),
            &Neighbours::default()
        )
        .len(),
        2
    );
}

#[test]
fn a_new_registration_comes_after_each_that_may_decide_its_writes() {
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"]}]);
    for name in ["a", "ci.zz", "zz", &"z".repeat(240)] {
        for subject in [
            json!({"kind": "User", "name": "ci"}),
            json!({"kind": "Group", "name": "ops"}),
        ] {
            let spec =
                json!({"subjects": [subject], "resources": rules, "preserve": ["/spec/paused"]});
            let mut stored = Stored::default();
            stored.usable.push(RegisteredClient::new(
                name,
                serde_json::from_value(spec).unwrap(),
            ));
            fulfil(&mut stored, replicas(&["shop/web"]), &Neighbours::default());
            assert!(stored.usable[1].name() > name);
        }
    }
}

#[test]
fn one_that_a_tool_keeps_is_left_alone() {
    let mut stored = Stored::default();
    fulfil(&mut stored, replicas(&["shop/web"]), &Neighbours::default());
    stored.usable[0].metadata.annotations =
        Some([("meta.helm.sh/release-name".into(), "a".into())].into());
    fulfil(&mut stored, replicas(&["shop/api"]), &Neighbours::default());
    assert_eq!(stored.usable.len(), 2);
}
