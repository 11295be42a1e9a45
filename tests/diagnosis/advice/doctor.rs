//! `doctor` gives the same advice with no error at hand.

use serde_json::json;

use super::project::*;
use crate::diagnosis::run::{assert_contains, run};
use support::*;

#[test]
fn doctors_fix_ends_the_conflict_with_an_autoscaler() {
    let project = Project::new(kubectl);
    project.cluster().enabled_namespace(&project.name);
    project.deploy(&[project.web("app:1")]).exits(0);
    let chart = [project.web("app:2")];
    project.autoscale(&chart[0]);
    project.deploy(&chart).exits(1);

    project.follow_doctor();

    project.deploy(&chart).exits(0);
    assert_eq!(
        project.stored(&chart[0], &[APP, REPLICAS]),
        json!(["app:2", 6])
    );
}

#[test]
#[ignore = "needs helm"]
fn doctor_tells_a_sidecar_from_the_charts_container() {
    let project = Project::new(helm);
    let chart = [project.web("app:1")];
    project.deploy(&chart).exits(0);
    let set_image = |name: &str| {
        let patch = write::pod_spec(json!({"containers": [{"name": name, "image": "other"}]}));
        project
            .writer("injector")
            .strategic_patch(&chart[0], &patch)
            .ok();
        project.owners("deploy/web", "helm")
    };
    let beside = set_image("proxy");
    assert_eq!(beside["status"], "Warn", "{beside}");
    project.deploy(&chart).exits(0);
    assert_eq!(set_image("app")["status"], "Fail");
    project.deploy(&chart).exits(1);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn doctor_reports_an_impossible_registration_with_no_server() {
    let rule = json!({"apiGroups": ["admissionregistration.k8s.io"], "resources": ["mutatingwebhookconfigurations"], "resourceNames": ["none"]});
    let impossible = registration::registration(
        "impossible",
        json!({
            "subjects": [{"kind": "User", "name": "impossible"}], "resources": [rule], "clusterScoped": true,
            "ownership": {"manager": "helm"}, "preserve": ["/webhooks/*/clientConfig/caBundle"],
        }),
    );
    let cluster = ControlPlane::start();
    cluster.install_deconflict_crd();
    cluster.admin.apply(&impossible).ok();
    let found = run(cluster.deconflict().arg("doctor")).exits(1);
    assert_contains(
        &found.stdout,
        &[
            "FAIL  registration  impossible asks for the impossible",
            "take the field out of the chart",
        ],
    );
}
