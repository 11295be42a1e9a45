//! `deconflict inspect`, with a cluster and without.

use crate::inspection::prelude::*;

#[test]
fn it_finds_the_registration_and_the_base_and_prints_a_diff() {
    let scene = Scene::registered(json!({}));
    let (read, sent) = scene.stale_edit();
    let inspect = |object: &Value| {
        let mut command = scene
            .cluster()
            .command_as(&scene.client, webhook::deconflict_binary());
        let object = file(&scene.cluster().sandbox, "filename", object);
        run(command.args(["inspect", &object, "-n", &scene.name]))
    };

    let unplaced = edited(&sent, json!({"metadata": {"namespace": null}}));
    let diff = "-  a: \"1\"\n+  a: \"2\"\n   theirs: \"1\"\n";
    inspect(&unplaced)
        .exits(0)
        .prints(&["Rebased (Merged)", &scene.name, diff]);

    let live = scene.meanwhile(&read, data(json!({"a": "3"})));
    inspect(&sent)
        .exits(1)
        .prints(&["Conflict (BothChanged)", "/data/a   other"]);
    assert_eq!(scene.live(&read), live);

    let elsewhere = edited(&sent, json!({"metadata": {"namespace": "default"}}));
    inspect(&elsewhere).exits(2).notes("but -n says");
}

#[test]
fn it_tries_a_registration_where_nothing_is_installed() {
    let cluster = bare_cluster();
    cluster.enabled_namespace("trial");
    let object = named("trial", "settings", config_map(json!({"a": "1"})));
    cluster.admin.manager("old").create(&object).ok();
    let sent = file(
        &cluster.sandbox,
        "filename",
        &edited(&object, data(json!({"a": "2"}))),
    );
    let tried = config_map_client("ci", taking_over_from_old());
    let tried = file(&cluster.sandbox, "registration", &tried);
    let inspect = |user: &Client, flags: &[&str]| {
        let mut command = cluster.command_as(user, webhook::deconflict_binary());
        command.args([
            "inspect",
            &sent,
            "--as=ci",
            "--verb=apply",
            "--field-manager=client",
        ]);
        run(command.args(flags))
    };

    let admin = &cluster.admin;
    inspect(admin, &[])
        .exits(1)
        .prints(&["FieldOwned", "/data/a   old", "suggest --error"]);
    inspect(admin, &["--force"])
        .exits(0)
        .prints(&["Skipped", "Owners after:"]);
    inspect(admin, &[&tried])
        .exits(1)
        .prints(&["takeover clears this"]);
    let reader = cluster.config_map_user("trial", &["get"]);
    let limited = inspect(&reader, &[&tried, "-oyaml"])
        .exits(1)
        .notes("assuming that it has opted in");
    assert_eq!(from_yaml(&limited.stdout)[0]["takeoverClears"], true);

    inspect(&reader, &["--force"]).exits(0);

    // Missing rights leave a doubt only where there can be registrations.
    let installed = crate::diagnosis::run::cluster();
    installed.namespace("trial");
    let reader = installed.config_map_user("trial", &["get"]);
    let mut command = installed.command_as(&reader, webhook::deconflict_binary());
    let unsure = run(command.args(["inspect", &sent, "-ojson"])).exits(2);
    let doubt = unsure.notes("not certain").json()["doubts"][0].to_string();
    assert!(doubt.contains("may not list the registrations"), "{doubt}");
}

/// Runs with no kubeconfig, on three copies of a Widget whose `spec` is given.
fn offline(base: Value, sent: Value, live: Value, crd: Option<Value>) -> Ran {
    let sandbox = Sandbox::new();
    let copy = |flag, spec, version| {
        let identity = json!({"metadata": {"uid": "u", "resourceVersion": version}});
        file(
            &sandbox,
            flag,
            &edited(&named("team", "w", widget(spec)), identity),
        )
    };
    let widgets = json!({"resources": [{"apiGroups": ["example.com"], "resources": ["widgets"]}]});
    let mut command = deconflict(&sandbox);
    command
        .env("KUBECONFIG", sandbox.path("absent"))
        .args(["inspect", "--as=ci"])
        .args([
            copy("base", base, "1"),
            copy("filename", sent, "1"),
            copy("live", live, "2"),
        ])
        .arg(file(
            &sandbox,
            "registration",
            &config_map_client("ci", widgets),
        ))
        .args(crd.map(|crd| file(&sandbox, "crd", &crd)));
    run(&mut command)
}

#[test]
fn offline_it_says_what_it_assumes_and_takes_a_schema_from_a_file() {
    let with = |crd| {
        let tags = |names: &[&str]| json!({"tags": names});
        offline(
            tags(&["a"]),
            tags(&["a", "mine"]),
            tags(&["a", "theirs"]),
            crd,
        )
    };
    with(None)
        .exits(2)
        .prints(&["Possibly Conflict", "/spec/tags"])
        .notes("may not be real; give --crd")
        .notes("team has opted in")
        .notes("widgets.example.com")
        .notes("no schema");
    with(Some(widget_crd()))
        .exits(0)
        .prints(&["Merged", "- mine", "- theirs"]);
    with(Some(config_map(json!({}))))
        .exits(2)
        .notes("does not define the kind Widget");
}

#[test]
fn keys_and_values_cannot_steer_the_terminal() {
    let odd = |value: &str| json!({"settings": {"a\u{1b}[2J\u{202e}": format!("{value}\u{202e}")}});
    for (live, code) in [("1", 0), ("3", 1)] {
        let ran = offline(odd("1"), odd("2"), odd(live), None)
            .exits(code)
            .prints(&["[2J"]);
        assert!(!ran.stdout.contains(['\u{1b}', '\u{202e}']), "{ran:?}");
    }
}
