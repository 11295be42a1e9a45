//! Finding the version that the client read, after compaction and after restarts.

use crate::webhook::prelude::*;

/// One test, since compaction needs a control plane of its own and takes seconds to be felt.
#[test]
#[ignore = "slow: starts a control plane"]
fn compaction_loses_a_base_only_if_it_was_already_replaced() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let objects = [config_map(json!({})), widget(json!({})), deployment()];
    let replaced = objects.clone().map(|object| scene.stale(object));
    let quiet = objects.map(|object| scene.create(object));
    for read in &replaced {
        scene.cluster().compact_away(read);
    }
    let note = || annotations(json!({"note": "mine"}));

    for read in &replaced {
        scene.conflicts(&put(read, note()), &["BaseUnavailable"]);
    }
    for (changes, read) in (1..).zip(&quiet) {
        for change in 0..changes {
            scene.meanwhile(read, labels(json!({"change": change.to_string()})));
        }
        let stored = scene.merges(&put(read, note()));
        assert_eq!(
            stored["metadata"]["labels"]["change"],
            (changes - 1).to_string()
        );
        assert_eq!(stored["metadata"]["annotations"]["note"], "mine");
    }
}

#[test]
fn a_base_many_versions_back_is_found() {
    let scene = Scene::registered(json!({}));
    let read = scene.create(config_map(json!({})));
    for count in 1..=300 {
        scene.meanwhile(&read, data(json!({"count": count.to_string()})));
    }

    let stored = scene.merges(&put(&read, data(json!({"mine": "yes"}))));

    assert_eq!(stored["data"], json!({"count": "300", "mine": "yes"}));
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_long_history_is_read_from_etcd_once_no_watch_reaches_back_to_it() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let [calm, undone] = [(); 2].map(|()| scene.create(widget(json!({"size": 1}))));
    scene.cluster().compact_away(&undone);
    for size in [2, 1] {
        scene.meanwhile(&undone, spec(json!({"size": size})));
    }
    for count in 0..90 {
        for read in [&calm, &undone] {
            scene
                .other
                .status()
                .merge_patch(read, &json!({"status": {"size": count}}))
                .ok();
        }
    }
    // A new cache begins at the present.
    scene.cluster().restart_api_server();
    let edit = |read| put(read, spec(json!({"size": 2}))).send_as(&scene.client);

    eventually("the edit is merged", || edit(&calm).is_ok());
    eventually("the round trip is found", || {
        edit(&undone)
            .conflict()
            .to_string()
            .contains("ChangedHands")
    });
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_write_keeps_its_409_if_a_version_since_its_base_is_gone() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    let read = scene.create(widget(json!({"size": 1})));
    scene.meanwhile(&read, spec(json!({"size": 2})));
    let edit = || {
        put(&read, spec(json!({"size": 3})))
            .send_as(&scene.client)
            .conflict()
    };
    // This leaves the base in the server's cache.
    edit().warns(&["BothChanged"]);
    scene.meanwhile(&read, spec(json!({"size": 4})));
    let last = scene.meanwhile(&read, spec(json!({"size": 1})));
    scene.cluster().compact_away(&last);

    // A watch may still replay what etcd has lost.
    let answer = edit().to_string();
    assert!(
        ["ChangedHands", "HistoryUnavailable", "BaseUnavailable"]
            .iter()
            .any(|it| answer.contains(it)),
        "{answer}"
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn writes_keep_their_409_while_the_webhook_is_down_and_merge_after_restarts() {
    let mut stack = Stack::start();
    let (cluster, client) = (&stack.cluster, stack.cluster.user("client"));
    cluster.enabled_namespace("shop");
    let subjects = json!({"subjects": [{"kind": "User", "name": "client"}]});
    cluster.register(&registration(
        "client",
        edited(&subjects, covering("", &["configmaps"])),
    ));
    let stale_write =
        |name| harmless_write_to(&cluster.admin, &named("shop", name, config_map(json!({}))));
    let (first, second) = (stale_write("first"), stale_write("second"));

    stack.webhook.kill();
    first.send_as(&client).conflict();
    client
        .merge_patch(&first.target, &data(json!({"fresh": "yes"})))
        .ok();

    stack.webhook.restart();
    assert_eq!(first.send_as(&client).ok()["data"]["fresh"], "yes");

    cluster.restart_api_server();
    eventually("the write is merged", || second.send_as(&client).is_ok());
    assert_eq!(
        client.get(&second.target).ok()["metadata"]["labels"]["touched"],
        "yes"
    );
}

#[test]
#[ignore = "slow: starts a control plane"]
fn preserve_holds_on_the_scale_of_an_object_that_is_older_than_the_compaction() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({"preserve": ["/spec/replicas"]}));
    let quiet = scene.create(deployment());
    scene.cluster().compact_away(&quiet);

    scene
        .client
        .scale()
        .merge_patch(&quiet, &spec(json!({"replicas": 5})))
        .ok();

    assert_eq!(scene.live(&quiet)["spec"]["replicas"], 1);
}

#[test]
#[ignore = "slow: starts a control plane"]
fn no_base_comes_from_the_history_that_a_restore_of_etcd_took_away() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    // The other writer owns the color throughout, so no change of owner gives a wrong base away.
    let first = scene
        .other
        .create(&scene.place(widget(json!({"color": "green"}))))
        .ok();
    let switch = |color: &str| scene.meanwhile(&first, spec(json!({"color": color})));
    let mine = |round: usize| spec(json!({"size": round}));
    scene.cluster().back_up_etcd();
    // A review shows the webhook the live version, which it keeps. The Widget is green in each.
    let lost = Vec::from_iter((0..150).map(|count| {
        let live = scene
            .other
            .status()
            .merge_patch(&first, &json!({"status": {"size": count}}))
            .ok();
        put(&first, mine(0)).send_as(&scene.client.dry_run()).ok();
        version(&live).to_owned()
    }));

    scene.cluster().restore_etcd();

    let (mut round, mut reused) = (0, 0);
    eventually("ten writes from a reused version are merged", || {
        round += 1;
        let read = switch("red");
        switch("green");
        let reply = put(&read, mine(round)).send_as(&scene.client);
        assert_eq!(
            scene.live(&first)["spec"]["color"],
            "green",
            "an acknowledged write was undone"
        );
        reused += usize::from(reply.is_ok() && lost.iter().any(|old| old == version(&read)));
        reused == 10
    });
}

#[test]
#[ignore = "slow: starts a control plane"]
fn a_cached_base_outlasts_compaction_while_the_history_is_the_same() {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    // A machine that stalls for seconds looks like a restore, so that may take another try.
    eventually("a write is merged from the cache", || {
        let write = scene.harmless_write();
        write.send_as(&scene.client.dry_run()).ok();
        let lists = || {
            scene.cluster().metrics().sum(
                "apiserver_request_total",
                &[("resource", "namespaces"), ("verb", "LIST")],
            )
        };
        let before = lists();
        eventually(
            "the revision was read for longer than one read is trusted",
            || lists() >= before + 4.0,
        );
        scene.cluster().compact_away(&write.target);

        write.send_as(&scene.client).is_ok()
    });
}
