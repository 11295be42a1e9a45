//! A merge grants nothing: its answer shows the live object only to a client that may read it.

use super::*;

/// "hidden" in base64.
const HIDDEN: &str = "aGlkZGVu";

fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret"})
}

/// The scene with a new registered client, which may write Secrets and Widgets' statuses and no more.
fn with_writer(scene: &Scene) -> Scene {
    let user = format!("writer-{:08x}", fastrand::u32(..));
    let client = scene.cluster().user_in_groups(&user, &[&scene.name]);
    let scene = Scene {
        stack: scene.stack.clone(),
        name: scene.name.clone(),
        client: client.manager("client"),
        other: scene.other.clone(),
        tidies_up: false,
    };
    grant(&scene, "update", "secrets", None);
    grant(&scene, "update", "widgets/status", None);
    scene
}

/// Returns once the API server honours the new right.
fn grant(scene: &Scene, verb: &str, resource: &str, name: Option<&Value>) {
    let (user, role) = (
        &scene.client.user,
        format!("role-{:08x}", fastrand::u32(..)),
    );
    let group = if resource == "secrets" {
        ""
    } else {
        "example.com"
    };
    let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": [verb], "resourceNames": name.as_slice()});
    for object in [
        json!({"kind": "Role", "rules": [rule]}),
        json!({"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": role}, "subjects": [{"kind": "User", "name": user}]}),
    ] {
        let header =
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": role}});
        scene.create(edited(&header, object));
    }
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": {
            "namespace": scene.name, "verb": verb, "group": group,
            "resource": resource, "subresource": subresource, "name": name,
        }},
    });
    eventually("the role takes effect", || {
        scene.other.create(&review).ok()["status"]["allowed"] == true
    });
}

/// A stale PUT to a Secret that has since been given the key `password`.
fn stale_write(scene: &Scene, key: &str) -> Write {
    let read = scene.create(secret());
    scene.meanwhile(&read, data(json!({"password": HIDDEN})));
    put(&read, data(json!({key: "AAAA"})))
}

#[test]
fn a_client_that_may_not_read_learns_neither_a_value_nor_a_key() {
    for scene in every_setting().map(|scene| with_writer(scene)) {
        // The second would conflict, and the warning about a conflict names the key.
        for write in [stale_write(&scene, "mine"), stale_write(&scene, "password")] {
            scene.conflicts(&write, &["NotReadable"]);

            let answer = write.send_as(&scene.client.dry_run()).conflict();
            let shown = format!("{} {:?}", answer.body, answer.warnings);
            assert!(
                !shown.contains(HIDDEN) && !shown.contains("password"),
                "{shown}"
            );
        }
    }
}

#[test]
fn any_right_to_read_is_enough_and_counts_at_once() {
    for scene in every_setting() {
        for verb in ["get", "list", "watch"] {
            let scene = with_writer(scene);
            let write = stale_write(&scene, "mine");
            scene.conflicts(&write, &["NotReadable"]);

            grant(&scene, verb, "secrets", None);

            assert_eq!(scene.merges(&write)["data"]["mine"], "AAAA");
        }
    }
}

#[test]
fn the_right_to_read_one_object_opens_no_other() {
    for scene in every_setting().map(|scene| with_writer(scene)) {
        let [allowed, other] = [(); 2].map(|()| stale_write(&scene, "mine"));
        grant(
            &scene,
            "get",
            "secrets",
            Some(&allowed.target["metadata"]["name"]),
        );

        scene.merges(&allowed);
        scene.conflicts(&other, &["NotReadable"]);
    }
}

#[test]
fn a_status_is_merged_for_a_client_that_may_read_through_that_subresource() {
    for scene in every_setting().map(|scene| with_writer(scene)) {
        let read = scene.create(widget(json!({})));
        set_status(&scene.other, &read, json!({"phase": "Ready"}));
        let write = put(&read, status(json!({"size": 1}))).to("status");
        scene.conflicts(&write, &["NotReadable"]);

        grant(&scene, "get", "widgets/status", None);

        assert_eq!(scene.merges(&write)["status"]["size"], 1);
    }
}

#[test]
fn a_preserved_value_is_shown_only_to_a_client_that_may_read_it() {
    let scene = Scene::new();
    let subjects = json!([{"kind": "Group", "name": scene.name}]);
    scene.register(json!({"subjects": subjects, "preserve": ["/data/password"]}));
    let writer = with_writer(&scene);
    let stored = scene.create(edited(&secret(), data(json!({"password": HIDDEN}))));
    let blind = manifest(&stored, data(json!({"mine": "AAAA"})));
    let writes =
        [pinned(&stored, blind.clone()), blind].map(|body| Write::new(Verb::Put, &stored, body));

    for write in &writes {
        writer.conflicts(write, &["NotReadable"]);
    }

    grant(&writer, "get", "secrets", None);
    let preserved = writer.applies(&writes[1]);
    assert_eq!(
        preserved["data"],
        json!({"mine": "AAAA", "password": HIDDEN})
    );
}
