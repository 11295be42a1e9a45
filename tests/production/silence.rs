//! The server's connections to the API server go silent, with no sign that they are dead.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::json;

use support::stand_in::hang;
use support::write::{data, put};
use support::*;

/// Relays the connections that were made in the present period, if its number is even.
fn relay(server: &str, period: Arc<AtomicUsize>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let server = server.trim_start_matches("https://").to_owned();
    thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            let (upstream, made_in) = (
                TcpStream::connect(&server).unwrap(),
                period.load(Ordering::SeqCst),
            );
            for (from, to) in [(&caller, &upstream), (&upstream, &caller)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let (period, mut buffer) = (period.clone(), vec![0; 16 << 10]);
                to.set_nodelay(true).unwrap();
                thread::spawn(move || {
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        if made_in % 2 == 1 || period.load(Ordering::SeqCst) != made_in {
                            hang();
                        }
                        let _ = to.write_all(&buffer[..length]);
                    }
                });
            }
        }
    });
    url
}

#[test]
#[ignore = "slow: plays a fault, and waits for the recovery"]
fn a_replica_that_may_have_missed_a_change_keeps_the_409s_and_the_preserved_paths() {
    let (cluster, period) = (ControlPlane::start(), Arc::<AtomicUsize>::default());
    cluster.install_deconflict_crd();
    let direct = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let relayed = direct.replace(&cluster.url(), &relay(&cluster.url(), period.clone()));
    let options = WebhookOptions {
        kubeconfig: Some(cluster.sandbox.write("relayed", relayed)),
        env: vec![speedups::of(speedups::REQUEST, 10)],
        ..Default::default()
    };
    let webhook = Webhook::start_with(&cluster, options);
    let scene = Scene::on(Stack { webhook, cluster });
    let choices = json!({"resources": [{"apiGroups": [""], "resources": ["configmaps"]}], "preserve": ["/data/kept"],
        "ownership": {"manager": "client", "formerManagers": ["former"]}});
    let registration = scene.register(choices);
    let write = scene.harmless_write();
    let fresh = scene.create(config_map(json!({"kept": "yes"})));

    period.store(1, Ordering::SeqCst);
    let audit = json!({"spec": {"mode": "Audit"}});
    scene
        .cluster()
        .admin
        .merge_patch(&registration, &audit)
        .ok();
    eventually("the silence is noticed", || {
        write.send_as(&scene.client.dry_run());
        scene.webhook().logs().contains("so they may be outdated")
    });

    write
        .send_as(&scene.client)
        .conflict()
        .warns(&["Unavailable"]);
    // Whether the answer may show the preserved value cannot be asked either.
    let refused = put(&fresh, data(json!({"kept": "no"}))).send_as(&scene.client);
    refused
        .conflict()
        .warns(&["NotReadable", "could not find out"]);

    let owned = scene.place(config_map(json!({"a": "1"})));
    let owned = scene.other.manager("former").create(&owned).ok();
    let stored = put(&owned, data(json!({"b": "2"}))).send_as(&scene.client);
    assert!(
        managers(&stored.ok())
            .iter()
            .any(|it| it.contains("former"))
    );

    period.store(2, Ordering::SeqCst);
    eventually("the change has arrived", || {
        write.send_as(&scene.client).conflict();
        let labels = [("mode", "Audit"), ("reason", "Merged")];
        scene
            .webhook()
            .metrics()
            .sum("deconflict_reviews_total", &labels)
            > 0.0
    });
}
