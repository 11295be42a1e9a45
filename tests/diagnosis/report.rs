//! From Audit mode, through `report --propose`, to writes that succeed.

use serde_json::{Value, json};
use support::write::*;
use support::*;

use super::run::{assert_contains, assert_fits_a_terminal, input, report, report_once, unwrapped};

fn number(object: &Value, key: &str) -> u64 {
    object["data"][key].as_str().unwrap().parse().unwrap()
}

/// Writes twice from one copy, as from a cache that lags, and reads again after a 409. Returns how
/// many 409s it got.
fn write_twice(scene: &Scene, object: &Value, key: &str, next: impl Fn(u64, u64) -> u64) -> u64 {
    let cached = scene.live(object);
    let mut conflicts = 0;
    for pass in 0..2 {
        let send = |read: &Value| {
            let value = next(pass, number(read, key)).to_string();
            put(read, data(json!({key: value}))).send_as(&scene.client)
        };
        if send(&cached).code == 409 {
            conflicts += 1;
            send(&scene.live(object)).ok();
        }
    }
    conflicts
}

/// The 409s of the gauge and of the counter.
fn work(scene: &Scene, object: &Value, rounds: std::ops::Range<u64>) -> [u64; 2] {
    rounds.fold([0, 0], |[gauge, counter], round| {
        let measure = |pass, _| 100 * round + 7 * pass + 1;
        [
            gauge + write_twice(scene, object, "gauge", measure),
            counter + write_twice(scene, object, "counter", |_, count| count + 1),
        ]
    })
}

#[test]
fn the_proposal_ends_the_409s_of_a_gauge_and_loses_no_increment() {
    let scene = Scene::registered(json!({"mode": "Audit"}));
    let object = scene.create(config_map(json!({"gauge": "0", "counter": "0"})));
    assert_eq!(work(&scene, &object, 0..25), [25, 25]);
    let summary = eventually_some("every write is counted", || {
        let summary = report(&scene, &["-o", "json"]).exits(0).stdout;
        let summary = serde_json::from_str::<Value>(&summary).unwrap()[0].take();
        let retried = &summary["resources"][0]["afterRefusal"]["repeated"];
        (summary["refused"] == 50 && retried == 50).then_some(summary)
    });
    assert_eq!(
        summary["proposed"],
        json!({"configmaps": ["/data/gauge"]}),
        "{summary:#}"
    );
    let table = report(&scene, &[]).exits(0).stdout;
    println!("{table}");
    assert_fits_a_terminal(&table);
    assert_contains(
        &unwrapped(&table),
        &[
            "Audit mode",
            "saves only log lines. The client tried again at once after 50 of 50",
            "50%",
            "itself",
            "a counter",
            "25 with recomputed: [/data/gauge]",
            "lock",
        ],
    );

    let proposal = report(&scene, &["--propose"]).exits(0);
    println!("{}", proposal.stdout);
    for output in [&table, &proposal.stdout] {
        assert_contains(
            &unwrapped(output),
            &[
                "Do not enforce, unless it runs out of retries.",
                "another object, which an audit cannot see",
            ],
        );
    }
    assert_contains(
        &proposal.stdout,
        &["#   /data/counter  a counter", "mode: Audit"],
    );
    let file = input(&scene.cluster().sandbox, &proposal.stdout);
    stdout_of(
        scene
            .cluster()
            .kubectl()
            .args(["apply", "-f", "-"])
            .stdin(file),
    );
    let enforced = scene.meanwhile(&proposal.objects()[0], spec(json!({"mode": "Enforce"})));
    scene
        .cluster()
        .wait_for_condition(&enforced, "Ready", "True");

    assert_eq!(work(&scene, &object, 25..35), [0, 10]);
    assert_eq!(number(&scene.live(&object), "counter"), 70);
    eventually("the counts begin again with the new spec", || {
        let counts = &scene.live(&enforced)["status"]["writes"];
        (&counts["rescued"], &counts["refused"]) == (&json!(10), &json!(10))
    });
}

#[test]
fn a_counter_whose_client_never_tries_again_is_not_proposed() {
    let scene = Scene::registered(json!({}));
    for _ in 0..25 {
        let increment = put(
            &scene.create(config_map(json!({"count": "0"}))),
            data(json!({"count": "1"})),
        );
        increment.send_as(&scene.client).ok();
        increment.send_as(&scene.client).conflict();
    }

    let table = eventually_some("every write was followed", || {
        Some(report(&scene, &[]).exits(0).stdout)
            .filter(|table| unwrapped(table).contains("no retry in 25"))
    });

    assert_contains(&table, &["may be a counter", "no new setting"]);
}

#[test]
fn thin_evidence_is_called_so() {
    let scene = Scene::registered(json!({}));
    let object = scene.create(config_map(json!({"gauge": "0", "counter": "0"})));
    work(&scene, &object, 0..3);

    let table = eventually_some("every write is counted", || {
        Some(report(&scene, &[]).exits(0).stdout)
            .filter(|table| unwrapped(table).contains("and 6 refused"))
    });

    assert_contains(
        &unwrapped(&table),
        &["thin: 3 of 3 agree", "(not proposed)", "20 retries"],
    );
    assert_eq!(
        report(&scene, &["--propose"]).objects()[0]["spec"],
        scene.registration(json!({}))["spec"]
    );
}

#[test]
fn an_audit_of_recomputed_finds_a_counter_under_it() {
    let scene =
        Scene::registered(json!({"mode": "Audit", "staleWrites": {"recomputed": ["/data"]}}));
    work(
        &scene,
        &scene.create(config_map(json!({"gauge": "0", "counter": "0"}))),
        0..3,
    );

    eventually("it warns", || {
        report(&scene, &[])
            .stderr
            .contains("/data/counter of configmaps behaves like a counter")
    });

    report(&scene, &[]).exits(1);
}

#[test]
fn a_missing_or_unready_registration_is_no_all_clear() {
    let scene = Scene::new();
    report(&scene, &[]).refuses(&["there is no registration"]);

    let unknown = scene
        .other
        .create(&scene.registration(covering("", &["nosuch"])))
        .ok();
    scene
        .cluster()
        .wait_for_condition(&unknown, "Ready", "False");

    assert_contains(
        &report(&scene, &[]).exits(1).stderr,
        &["not Ready", "nosuch"],
    );
}

#[test]
fn a_counter_that_a_patch_only_carries_along_is_not_proposed() {
    let scene = Scene::registered(json!({}));
    let object = scene.create(config_map(json!({"gauge": "0", "counter": "0"})));
    for round in 1..=25 {
        let send = |read: &Value, change| patch(read, data(change)).send_as(&scene.client);
        let cached = scene.live(&object);
        let first = json!({"counter": round.to_string(), "gauge": "1"});
        let stored = send(&cached, first).ok();
        let second = json!({"gauge": (100 + round).to_string()});
        send(&cached, second.clone()).conflict();
        send(&stored, second).ok();
    }

    let proposal = eventually_some("every write is counted", || {
        Some(report(&scene, &["--propose"]).stdout)
            .filter(|text| unwrapped(text).contains("and 25 refused"))
    });

    assert_contains(&proposal, &["gets recomputed: [/data/gauge],"]);
}

#[test]
fn a_patch_that_sets_a_field_back_is_not_taken_for_a_put() {
    let scene = Scene::registered(json!({}));
    let read = scene.create(config_map(
        json!({"state": "idle", "counter": "0", "gauge": "0"}),
    ));
    let first = patch(
        &read,
        data(json!({"state": "busy", "counter": "1", "gauge": "1"})),
    );
    let stored = first.send_as(&scene.client).ok();
    let second = || data(json!({"state": "idle", "gauge": "5"}));
    patch(&read, second()).send_as(&scene.client).conflict();
    patch(&stored, second()).send_as(&scene.client).ok();

    let counter = eventually_some("the retry is counted", || {
        let status = scene.live(&scene.registration(json!({})))["status"].take();
        let mut rows = status["writes"]["retries"].as_array()?.iter();
        rows.find(|row| row["path"] == "/data/counter").cloned()
    });

    assert_eq!(
        (&counter["carried"], &counter["puts"]),
        (&json!(1), &json!(0))
    );
}

#[test]
fn no_setting_is_offered_for_a_controller_s_write_over_the_other_half() {
    let scene = Scene::registered(covering("example.com", &["widgets", "widgets/status"]));
    let read = scene.create(widget(json!({})));
    scene
        .other
        .status()
        .merge_patch(&read, &json!({"status": {"size": 1}}))
        .ok();
    for form in EVERY_FORM {
        form(&read, finalizers(&["example.com/mine"]))
            .send_as(&scene.client)
            .conflict();
    }

    let refusal = eventually_some("a refusal was tried under other settings", || {
        let status = scene.live(&scene.registration(json!({})))["status"].take();
        Some(status["writes"]["refusals"][0].clone())
            .filter(|row| row["sampled"].as_u64() > Some(0))
    });

    assert_eq!(
        json!([
            refusal["reason"],
            refusal["passIfRecomputed"],
            refusal["passIfVersionIgnored"]
        ]),
        json!(["StatusChanged", 0, 0])
    );
}

/// Each of these looks recomputed. But with its path listed, a rival replica that read the lock before it
/// was renewed could take it.
#[test]
fn the_renewals_of_a_lock_get_no_proposal() {
    let as_time: fn(u64) -> String =
        |second| format!("2026-01-01T00:{:02}:{:02}Z", second / 60, second % 60);
    let as_number: fn(u64) -> String = |second| (1_767_225_600 + second).to_string();
    let scene = Scene::registered(json!({"mode": "Audit"}));
    for (place, renewed) in [
        (annotations as fn(Value) -> Value, as_time),
        (data, as_number),
    ] {
        let lock = |second| place(json!({"leader": "a", "renewed": renewed(second)}));
        let mut stored = scene.create(edited(&config_map(json!({})), lock(0)));
        for round in 1..=30 {
            let renew = |read: &Value, second| put(read, lock(second)).send_as(&scene.client);
            // The answer to this one is lost.
            let unseen = renew(&stored, 2 * round).ok();
            renew(&stored, 2 * round + 1).conflict();
            stored = renew(&unseen, 2 * round + 1).ok();
        }
    }

    let proposal = eventually_some("every write is counted", || {
        Some(report(&scene, &["--propose"]))
            .filter(|run| unwrapped(&run.stdout).contains("and refused 60"))
    });

    assert_contains(
        &proposal.stdout,
        &[
            "annotations/renewed  may be a claim",
            "/data/renewed  may be a claim",
        ],
    );
    let written = scene.registration(json!({"mode": "Audit"}));
    assert_eq!(proposal.objects()[0]["spec"], written["spec"]);
}

#[test]
fn a_writer_that_is_not_known_is_not_called_another() {
    let scene = Scene::registered(json!({}));
    // With no fieldManager parameter, a request that sets no new value does not show its manager.
    let script = scene.cluster().user(&scene.name).user_agent("script/1.0");
    let read = scene.create(config_map(json!({"a": "0", "b": "0"})));
    let twice = edited(&read, data(json!({"a": "1"})));
    script.put(&twice).ok();
    let repeated = script.put(&twice);
    let read = scene.live(&read);
    scene.meanwhile(&read, data(json!({"b": "1"})));
    put(&read, data(json!({"b": "2"})))
        .send_as(&script)
        .conflict();

    let summary = report_once(&scene, |summary| summary["refused"] == 2);

    assert_contains(
        &repeated.to_string(),
        &["An earlier write made the same change"],
    );
    let rows = summary["refusals"].as_array().unwrap().iter();
    let mut against = Vec::from_iter(rows.map(|row| format!("{} {}", row["path"], row["against"])));
    against.sort();
    assert_eq!(against, [r#""/data/a" "unknown""#, r#""/data/b" "other""#]);
}

#[test]
fn a_change_of_mode_keeps_the_last_counts_in_view() {
    let scene = Scene::registered(json!({}));
    for _ in 0..3 {
        scene.harmless_write().send_as(&scene.client).ok();
    }

    // The replica has not stored these yet.
    scene.register(json!({"mode": "Audit"}));
    scene.harmless_write().send_as(&scene.client).conflict();

    report_once(&scene, |it| {
        it["rescued"] == 1 && it["previous"]["rescued"] == 3
    });
    assert_contains(
        &unwrapped(&report(&scene, &[]).exits(0).stdout),
        &["Before the spec changed, in Enforce mode configmaps: 3 rescued and 0 refused."],
    );
    scene.register(json!({}));
    report_once(&scene, |it| {
        it["rescued"] == 0 && it["previous"]["countedIn"] == "Audit"
    });
    eventually("kubectl shows no counts of the earlier spec", || {
        scene.live(&scene.registration(json!({})))["status"]["writes"].is_null()
    });
}

#[test]
fn a_proposal_has_no_defaults_and_no_other_tool_s_marks() {
    let scene = Scene::new();
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "staleWrites": {}});
    let written = scene.registration(json!({
        "resources": [rule], "staleWrites": {"sameValue": "Accept"}, "ownership": {"manager": "client"},
    }));
    let own = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"argocd.argoproj.io/sync-wave": "1"}}});
    let marks = json!({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "b"},
    }});
    let written = edited(&written, own);
    scene.cluster().register(&edited(&written, marks));

    let proposal = report(&scene, &["--propose"]).exits(0);

    assert_eq!(proposal.objects(), std::slice::from_ref(&written));
    assert_contains(&proposal.stderr, &["Helm manages this registration"]);
    assert_contains(
        &report(&scene, &[]).stdout,
        &["Helm manages this registration"],
    );
    assert_eq!(
        report(&scene, &["--propose", "--values"]).objects(),
        [json!({"registrations": {&scene.name: written["spec"]}})]
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_misspelt_path_shows_in_the_status_the_report_and_the_doctor() {
    // A yield adds an entry that fails closed, which other tests do not expect.
    let scene = Scene::on(Stack::start());
    let listing = |[guard, recomputed, preserve, yielded]: [&str; 4]| {
        let choices = json!({
            "staleWrites": {"guard": [guard], "recomputed": [recomputed]}, "preserve": [preserve],
            "ownership": {"manager": "client", "yield": [yielded]},
        });
        edited(&covering("example.com", &["widgets"]), choices)
    };
    let wrong = [
        "/status/phaze",
        "/spec/size/x",
        "/metadata/lables/a",
        "/spec/parts/*/wieght",
    ];
    let stored = scene.register(listing(wrong));

    let unknown = scene
        .cluster()
        .wait_for_condition(&stored, "UnknownPath", "True");

    assert_contains(&unknown.to_string(), &wrong);
    assert_contains(&report(&scene, &[]).exits(1).stderr, &wrong);
    assert_contains(
        &super::run::run(scene.cluster().deconflict().arg("doctor")).stdout,
        &wrong,
    );

    let right = [
        "/status/parents/0/any",
        "/spec/free/x/y",
        "/metadata/labels/a",
        "/spec/parts/*/weight",
    ];
    let stored = scene.register(listing(right));
    assert!(
        !scene.live(&stored)["status"]
            .to_string()
            .contains("UnknownPath")
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_status_that_no_server_keeps_up_is_no_all_clear() {
    let Stack {
        mut webhook,
        cluster,
    } = Stack::start();
    let spec = json!({"subjects": [{"kind": "User", "name": "a"}]});
    cluster.register(&registration(
        "a",
        edited(&spec, covering("", &["configmaps"])),
    ));
    let report = || super::run::run(cluster.deconflict().arg("report"));
    report().exits(0);

    webhook.kill();

    eventually("the Lease is no longer renewed", || {
        report().stderr.contains("no server is running")
    });
    report().exits(1);

    // This user may not read the Lease.
    let rules = json!([{
        "apiGroups": ["deconflict.dev", "admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["get", "list"],
    }]);
    let rbac = |kind: &str, fields| {
        let head = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "reader"}});
        cluster.admin.create(&edited(&head, fields)).ok()
    };
    rbac("ClusterRole", json!({"rules": rules}));
    rbac(
        "ClusterRoleBinding",
        json!({
            "roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}],
        }),
    );
    let reader = cluster.user_in_groups("reader", &[]);
    cluster.admin.delete(&cluster.webhook_configuration()).ok();
    eventually("the missing route is named", || {
        let mut command = cluster.command_as(&reader, webhook::deconflict_binary());
        let printed = super::run::run(command.arg("report")).stderr;
        printed.contains("no write is routed")
    });
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_client_that_never_succeeds_leaves_room_for_the_evidence_on_another() {
    let stack = std::sync::Arc::new(Stack::start());
    let [stuck, scene] = [(); 2].map(|()| Scene::on(stack.clone()));
    stuck.register(json!({}));
    scene.register(json!({}));
    let object = scene.create(config_map(json!({"gauge": "0"})));
    let lose = || {
        let read = stuck.create(config_map(json!({"b": "old"})));
        stuck.meanwhile(&read, data(json!({"b": "theirs"})));
        put(&read, data(json!({"b": "mine"})))
            .send_as(&stuck.client)
            .conflict();
    };
    (0..150).for_each(|_| lose());

    for round in 0..22 {
        lose();
        write_twice(&scene, &object, "gauge", |pass, _| {
            100 * round + 7 * pass + 1
        });
    }

    report_once(&scene, |summary| summary["retries"][0]["resent"] == 22);
}

#[test]
fn a_hidden_registration_shows_in_plain_kubectl_get() {
    let scene = Scene::registered(json!({}));
    let name = format!("{}-later", scene.name);
    let later = registration(&name, scene.registration(json!({}))["spec"].take());
    scene.cluster().register(&later);

    let table = stdout_of(
        scene
            .cluster()
            .kubectl()
            .args(["get", "registeredclient", &name]),
    );

    let (head, row) = table.split_once('\n').unwrap();
    assert!(
        row[head.find("HIDDEN").unwrap()..].starts_with("True"),
        "{table}"
    );
}
