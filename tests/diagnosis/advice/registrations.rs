//! How many registrations the advice makes, and what they cover.

use serde_json::{Value, json};

use super::{follower::*, project::*};
use support::*;

#[test]
fn three_failures_of_one_deployment_give_one_registration() {
    let project = Project::new(kubectl);
    let web = |image| {
        edited(
            &project.web(image),
            json!({"spec": {"minReadySeconds": 1, "revisionHistoryLimit": 1}}),
        )
    };
    project.deploy(&[web("app:1")]).exits(0);

    project.autoscale(&web(""));
    project.follow(&[web("app:2")], &[]).by(&["yield"]);
    project.patch("tuner", &web(""), json!({"spec": {"minReadySeconds": 7}}));
    (project.follow(&[web("app:3")], &[KEEP_LIVE]).by(&["yield"]))
        .says(&["It extends the registration"]);
    project.patch(
        "trimmer",
        &web(""),
        json!({"spec": {"revisionHistoryLimit": 8}}),
    );
    project
        .follow(&[web("app:4")], &[KEEP_MANIFEST])
        .by(&["formerManagers"]);

    assert_eq!(project.registrations().len(), 1);
    let pointers = [
        APP,
        REPLICAS,
        "/spec/minReadySeconds",
        "/spec/revisionHistoryLimit",
    ];
    assert_eq!(
        project.stored(&web(""), &pointers),
        json!(["app:4", 6, 7, 1])
    );
}

#[test]
#[ignore = "needs helm"]
fn sixteen_failures_give_a_table_two_registrations_and_three_commands() {
    let project = Project::new(helm);
    let homes = ["a", "b", "c", "d"].map(|it| format!("{}-{it}", project.name));
    let chart = |image: &str| {
        let objects = homes.iter().flat_map(|home| {
            let own = |name: &str, object| named(home, &format!("{home}-{name}"), object);
            let [web, api, jobs] = ["web", "api", "jobs"].map(|name| own(name, project.web(image)));
            [web, api, jobs, own("tls", project.secret(""))]
        });
        Vec::from_iter(objects)
    };
    for home in &homes {
        project.cluster().namespace(home);
    }
    project.deploy(&chart("app:1")).exits(0);
    let (secrets, deployments): (Vec<Value>, Vec<Value>) =
        chart("").into_iter().partition(|it| it["kind"] == "Secret");
    deployments.iter().for_each(|it| project.autoscale(it));
    for secret in &secrets {
        project.patch(
            "cert-operator",
            secret,
            json!({"data": {"tls.key": KEYS[0]}}),
        );
    }

    let followed = project.follow(&chart("app:2"), &[]).by(&["yield"]);

    let rows = followed
        .advice
        .stderr
        .lines()
        .filter(|it| it.contains("  yield  "));
    assert_eq!(
        (rows.count(), followed.specs().len(), followed.commands),
        (16, 2, 3)
    );
    assert!(followed.advice.stdout.lines().count() < 250);
    for web in &deployments {
        assert_eq!(project.stored(web, &[APP, REPLICAS]), json!(["app:2", 6]));
    }
    for secret in &secrets {
        assert_eq!(project.live(secret)["data"]["tls.key"], KEYS[0]);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_masked_namespace_is_the_one_given_and_never_all() {
    for is_given in [true, false] {
        let project = Project::new(helm);
        project.deploy(&[project.web("app:1")]).exits(0);
        let chart = [project.web("app:2")];
        project.autoscale(&chart[0]);
        let error = project
            .deploy(&chart)
            .exits(1)
            .stderr
            .replace(&project.name, "***");
        let namespace = format!("-n={}", project.name);
        let (mut flags, mut answers) = (vec!["--offline"], Vec::new());
        if is_given {
            flags.push(&namespace);
        } else {
            project
                .suggest(&error, &["--offline", "-A"])
                .refuses(&["incomplete"]);
            answers.push(("the namespace of", namespace.as_str()));
        }

        let followed = project
            .follow_error(&error, &flags, &chart, &answers)
            .by(&["yield"]);

        let selector = &followed.specs()[0]["namespaceSelector"];
        assert_eq!(
            selector["matchExpressions"][0]["values"],
            json!([project.name])
        );
        assert_eq!(
            project.stored(&chart[0], &[APP, REPLICAS]),
            json!(["app:2", 6])
        );
    }
}

#[test]
fn no_advice_switches_off_what_another_registration_preserves() {
    let by_doctor: fn(&Project, &[Value]) = |project, chart| {
        project.follow_doctor();
        project.deploy(chart).exits(0);
    };
    for cure in [by_doctor, |project, chart| {
        drop(project.follow(chart, &[]).by(&["yield"]))
    }] {
        let project = Project::new(kubectl);
        project.cluster().enabled_namespace(&project.name);
        let web = |image, seconds: u64| {
            edited(
                &project.web(image),
                json!({"spec": {"minReadySeconds": seconds}}),
            )
        };
        project.deploy(&[web("app:1", 1)]).exits(0);
        project.cluster().register(&registration(
            &format!("zz-{}", project.name),
            json!({
                "subjects": [{"kind": "User", "name": project.name}],
                "resources": [{"apiGroups": ["apps"], "resources": ["deployments"]}],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": project.name}},
                "preserve": ["/spec/minReadySeconds"],
            }),
        ));
        project.autoscale(&web("", 0));

        cure(&project, &[web("app:2", 2)]);

        let stored = project.stored(&web("", 0), &[APP, REPLICAS, "/spec/minReadySeconds"]);
        assert_eq!(stored, json!(["app:2", 6, 1]));
    }
}
