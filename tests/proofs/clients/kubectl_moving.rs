//! kubectl moves from client-side to server-side apply after a takeover, and prunes as it would without one.

use serde_json::json;

use super::IMAGE;
use support::write::containers;
use support::*;

/// The twin is in a namespace that has not opted in, and has to force its way.
fn prunes_as_when_forced(manager: &str) {
    let scene = Scene::new();
    let (cluster, outside) = (scene.cluster(), format!("{}-twin", scene.name));
    cluster.namespace(&outside);
    let apply = |namespace: &str, image: &str, variables: &[&str], flags: &[&str]| {
        let mut object = named(namespace, "web", deployment());
        let variable = |name| json!({"name": name, "value": "1"});
        containers(&mut object)[0]["env"] = variables.iter().map(variable).collect();
        *object.pointer_mut(IMAGE).unwrap() = image.into();
        let file = cluster.sandbox.write(namespace, object.to_string());
        let mut kubectl = cluster.kubectl_as(&scene.client);
        stdout_of(kubectl.arg("apply").args(flags).arg("-f").arg(file));
        scene.live(&object)["spec"].take()
    };
    for namespace in [&scene.name, &outside] {
        apply(namespace, "app:1", &["A", "B"], &[]);
    }
    let ownership = json!({"manager": manager, "formerManagers": ["kubectl-client-side-apply"]});
    cluster.wait_until_swept(&scene.register(json!({"ownership": ownership})));

    let flags = ["--server-side", "--field-manager", manager];
    let spec = apply(&scene.name, "app:2", &["A"], &flags);

    let only_a = json!([{"name": "A", "value": "1"}]);
    assert_eq!(spec["template"]["spec"]["containers"][0]["env"], only_a);
    let forced = [&flags[..], &["--force-conflicts"]].concat();
    let twin = apply(&outside, "app:2", &["A"], &forced);
    assert_eq!(spec, twin);
}

#[test]
fn under_its_own_field_manager() {
    prunes_as_when_forced("kubectl");
}

#[test]
fn under_another_field_manager() {
    prunes_as_when_forced("deployer");
}
