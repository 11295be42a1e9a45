//! What an error leaves open, apart from whose value should win.

use serde_json::{Value, json};

use super::{follower::*, project::*};
use crate::diagnosis::run::assert_contains;
use support::*;

#[test]
fn it_asks_for_what_it_cannot_know() {
    let project = Project::new(kubectl);
    let both = [project.web("app:1"), project.place("api", deployment())];
    project.deploy(&both).exits(0);
    both.iter().for_each(|object| project.autoscale(object));
    let error = project.deploy(&both[..1]).exits(1).stderr;
    let bare = error.lines().next().unwrap().trim_start_matches("error: ");
    let stale = edited(&both[0], json!({"metadata": {"resourceVersion": "1"}}));
    let stale = project.user.put(&stale);
    let rule = |group: &str, resource: &str, name: &str| json!([{"apiGroups": [group], "resources": [resource], "resourceNames": [name]}]);
    let web = rule("apps", "deployments", "web");

    for (text, asked, question, answer) in [
        (&*error, &[][..], "which of 2 objects", "deploy/web"),
        (
            &error,
            &["--offline", "--as=ci"],
            "which object it is",
            "deployments.apps/web",
        ),
        (
            bare,
            &["deploy/web"],
            "applied as kubectl",
            "--field-manager=kubectl",
        ),
        (
            stale.message(),
            &[],
            "who sent the stale write",
            "--as=operator",
        ),
    ] {
        let flags = [&["-n", &project.name], asked].concat();
        let unsure = project.suggest(text, &flags).refuses(&["incomplete"]);
        assert_contains(&unsure.stderr, &["Still to know", question]);
        let answered = project.suggest(text, &[&flags, &[answer][..]].concat());
        let [spec] = <[_; 1]>::try_from(specs_in(&answered.exits(0))).unwrap();
        assert_eq!(spec["resources"], web);
        assert_eq!(spec["mode"] == "Audit", text == stale.message());
    }

    let secret = project.secret("");
    let chart = [project.web("app:1"), secret.clone()];
    project.deploy(&chart[1..]).exits(0);
    project.patch("cert-operator", &secret, project.secret(KEYS[0]));
    let mixed = project.deploy(&chart).exits(1).stderr;
    for objects in [
        &["deploy/web"][..],
        &["--offline", "--as=ci", "deployments.apps/web", "secret/tls"],
    ] {
        let flags = [&["-n", &project.name, "--keep=live"], objects].concat();
        let specs = specs_in(&project.suggest(&mixed, &flags).exits(0));
        assert_eq!(
            Value::from_iter(specs.iter().map(|spec| spec["resources"].clone())),
            json!([rule("", "secrets", "tls"), web])
        );
    }
    project.suggest("all is well", &[]).refuses(&["has no 409"]);
    project
        .suggest(&error, &["-n", "default"])
        .refuses(&["incomplete"]);
}

#[test]
fn an_error_that_names_its_object_is_checked_and_completed() {
    let project = Project::new(kubectl);
    // The message gives the API group only if the other manager is an updater.
    project
        .user
        .manager("Terraform-0a1b2c")
        .apply(&project.web("app:1"))
        .ok();
    let refusal = project
        .user
        .manager("Terraform")
        .apply(&project.web("app:2"));
    let error = format!(
        "Error: There was a field manager conflict when trying to apply the manifest for \"{}/web\"\n{}",
        project.name,
        refusal.message()
    );
    let offline =
        |objects: &[&str]| project.suggest(&error, &[&["--offline", "--as=ci"], objects].concat());

    let online = specs_in(&project.suggest(&error, &[]).exits(0));

    let completed = specs_in(&offline(&["deployments.apps/web"]).exits(0));
    assert_eq!(completed[0]["resources"], online[0]["resources"]);
    offline(&[]).refuses(&["incomplete"]);
    let misread = format!(
        "Error: conflict occurred while applying object {}/web apps/v1, Kind=Deployment: {}",
        project.name,
        refusal.message().replace(".image", ".ima")
    );
    assert_contains(
        &project
            .suggest(&misread, &[])
            .refuses(&["incomplete"])
            .stderr,
        &[
            "Still to know: whether Deployment",
            "still has this conflict",
        ],
    );
}

#[test]
fn one_message_for_two_objects_is_not_taken_for_the_one_that_was_applied_before() {
    let project = Project::new(kubectl);
    let both = [project.web("app:1"), project.place("api", deployment())];
    project.deploy(&both[..1]).exits(0);
    project.writer("maker").create(&both[1]).ok();
    both.iter().for_each(|object| project.autoscale(object));

    let answer = ("which of 2 objects", "deploy/web,deploy/api");
    project.follow(&both, &[answer]).by(&["yield"]);

    for object in &both {
        assert_eq!(project.stored(object, &[REPLICAS]), json!([6]));
    }
}

#[test]
fn a_question_quotes_the_names_that_it_offers() {
    let project = Project::new(kubectl);
    for name in ["a;b", "c"] {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"labels": {"a": "1"}}});
        project
            .writer("labeller")
            .create(&project.place(name, role))
            .ok();
    }
    let error = r#"error: Apply failed with 1 conflict: conflict with "labeller" using rbac.authorization.k8s.io/v1: .metadata.labels.a"#;
    let asked = project
        .suggest(error, &["-n", &project.name])
        .refuses(&["incomplete"]);
    assert_contains(&asked.stderr, &["roles/'a;b' -n", "roles/c -n"]);
}
