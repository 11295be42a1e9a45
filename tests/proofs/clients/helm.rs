//! Helm 4 upgrades a release that others have touched.

use std::process::Command;

use serde_json::{Value, json};

use super::{IMAGE, STALE, fails_with, follow, helm_recipe_with_options, helm_upgrade, recipe};
use support::*;

struct Release(Scene);

impl Release {
    fn install() -> Self {
        let release = Self(Scene::new());
        stdout_of(&mut release.upgrade("app:1", json!({})));
        release
    }

    /// `helm upgrade --install` of a chart with one Deployment.
    fn upgrade(&self, image: &str, more: Value) -> Command {
        let (cluster, namespace) = (self.0.cluster(), &self.0.name);
        let mut template = edited(&named(namespace, "web", deployment()), more);
        *template.pointer_mut(IMAGE).unwrap() = image.into();
        helm_upgrade(cluster, namespace, &template)
    }

    fn kubectl(&self, arguments: &[&str]) {
        stdout_of(
            self.0
                .cluster()
                .kubectl()
                .args(["-n", &self.0.name])
                .args(arguments),
        );
    }

    fn live(&self) -> Value {
        self.0.live(&named(&self.0.name, "web", deployment()))
    }

    fn image(&self) -> Value {
        self.live().pointer(IMAGE).unwrap().clone()
    }
}

#[test]
#[ignore = "needs helm"]
fn a_manual_change_is_undone_only_with_the_option_for_it() {
    let release = Release::install();
    release.kubectl(&["set", "image", "deployment/web", "app=app:hotfix"]);
    release.kubectl(&["label", "deployment/web", "team=blue"]);
    follow(&release.0, &recipe("helm"));
    fails_with(
        &mut release.upgrade("app:2", json!({})),
        &[r#"conflict with "kubectl-set""#],
    );

    follow(&release.0, &helm_recipe_with_options());
    assert_eq!(release.image(), "app:hotfix", "the sweep changes no value");

    stdout_of(&mut release.upgrade("app:2", json!({})));
    assert_eq!(release.image(), "app:2");
    assert_eq!(release.live()["metadata"]["labels"]["team"], "blue");

    release.kubectl(&["set", "image", "deployment/web", "app=app:second-hotfix"]);
    eventually("the later change is swept too", || {
        !managers(&release.live()).contains(&"kubectl-set/Update".to_owned())
    });
    stdout_of(&mut release.upgrade("app:3", json!({})));
    assert_eq!(release.image(), "app:3");

    // A scale by kubectl is yielded to, and not taken over.
    release.kubectl(&["scale", "deployment/web", "--replicas=5"]);
    eventually("the replicas are parked", || {
        owners_of(&release.live(), &["f:spec", "f:replicas"]).is_empty()
    });
    stdout_of(&mut release.upgrade("app:4", json!({})));
    assert_eq!(release.live()["spec"]["replicas"], 5);
}

#[test]
#[ignore = "needs helm"]
fn a_rendered_version_is_ignored_with_the_option_for_it() {
    let release = Release::install();
    let old_version = pinned(&release.live(), json!({}));
    release
        .0
        .meanwhile(&release.live(), json!({"spec": {"paused": true}}));
    for image in ["app:1", "app:2"] {
        fails_with(&mut release.upgrade(image, old_version.clone()), &[STALE]);
    }

    follow(&release.0, &helm_recipe_with_options());

    for image in ["app:1", "app:2"] {
        stdout_of(&mut release.upgrade(image, old_version.clone()));
        assert_eq!(release.image(), image);
        assert_eq!(release.live()["spec"]["paused"], true);
    }
}
