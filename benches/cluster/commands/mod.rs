//! Each command on a usual input, and on ten times that.

mod cost;
pub mod preflight;

use serde_json::{Value, json};
use support::{
    Sandbox, Scene, Stack, config_map, deconflict, edited, eventually, parallel::in_parallel,
    registration,
};

use self::cost::{Cost, print_growth};
use crate::common::{ROUNDS, print_row, seconds};

pub fn run() {
    from_files();
    let mut rows = Vec::new();
    // A cluster for each size, since some commands read all of it.
    for scale in [1, 10] {
        rows.push(on_a_cluster(scale));
    }
    for ((work, usual), (_, tenfold)) in rows[0].iter().zip(&rows[1]) {
        print_growth(work, [*usual, *tenfold]);
    }
}

fn from_files() {
    let sandbox = Sandbox::new();
    let suggest = |flag, text: String, code, proof: &str| {
        let file = sandbox.write("input", text);
        Cost::of_rounds(ROUNDS, || {
            let mut command = deconflict(&sandbox);
            command.args(["suggest", "--offline", "--as", "ci", "--keep", "live", flag]);
            Cost::of(&sandbox, command.arg(&file), code, proof)
        })
    };
    let costs = [20, 200].map(|conflicts| {
        let text = String::from_iter((0..conflicts).map(failed_step));
        suggest("--error", text, 0, &format!("web-{}", conflicts - 1))
    });
    print_growth("`suggest --error` on 20 conflicts among 4,000 lines", costs);
    for (what, line) in [("newlines", "\n"), ("short lines", "a b\n")] {
        let text = line.repeat((16 << 20) / line.len());
        let cost = suggest("--error", text, 2, "has no 409");
        print_row(
            &format!("`suggest --error` on 16 MiB of {what}"),
            &cost.to_string(),
            "",
            "",
        );
    }
    let costs = [50_000, 500_000].map(|events| {
        let file = sandbox.write("audit.log", String::from_iter((0..events).map(event)));
        Cost::of_rounds(ROUNDS, || {
            let mut command = deconflict(&sandbox);
            command
                .args(["suggest", "--offline", "--audit-log"])
                .arg(&file);
            Cost::of(&sandbox, &mut command, 0, "operator-19")
        })
    });
    print_growth("`suggest --audit-log` on 50,000 events", costs);
}

fn failed_step(number: usize) -> String {
    let noise =
        "2026-01-01T10:00:00Z [deploy] waiting for the rollout of the previous step to finish\n";
    noise.repeat(199)
        + &format!(
            "Error: UPGRADE FAILED: conflict occurred while applying object shop/web-{number} apps/v1, Kind=Deployment: \
             Apply failed with 1 conflict: conflict with \"kubectl\" with subresource \"scale\" using apps/v1: .spec.replicas\n"
        )
}

/// One in 21 is a stale write, and 20 users take turns.
fn event(number: usize) -> String {
    let name = format!("settings-{}", number / 100);
    let stale = format!(
        "Operation cannot be fulfilled on configmaps \"{name}\": the object has been modified; please apply your changes to the latest version and try again"
    );
    let status = match number % 21 {
        0 => json!({"code": 409, "status": "Failure", "reason": "Conflict", "message": stale}),
        _ => json!({"code": 200}),
    };
    let event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "stage": "ResponseComplete",
        "auditID": format!("{number:036}"), "verb": "update", "userAgent": "operator/v1",
        "requestURI": format!("/api/v1/namespaces/shop/configmaps/{name}"),
        "user": {"username": format!("operator-{}", number % 20), "groups": ["system:authenticated"]},
        "objectRef": {"resource": "configmaps", "namespace": "shop", "name": name, "apiVersion": "v1"},
        "responseStatus": status,
    });
    format!("{event}\n")
}

fn on_a_cluster(scale: usize) -> Vec<(&'static str, Cost)> {
    let scene = Scene::on(Stack::start());
    let (cluster, team) = (scene.cluster(), vec![scene.other.manager("former"); 8]);
    let objects = in_parallel(&team, 300 * scale, |former, _| {
        let manifest = scene.place(config_map(json!({"payload": "x".repeat(2000)})));
        former.create(&manifest).ok();
        manifest
    });
    let mut registrations = Vec::from_iter((0..10 * scale).map(|number| {
        let name = format!("client-{number}");
        let choices = json!({"subjects": [{"kind": "User", "name": name}]});
        registration(&name, scene.registration(choices)["spec"].take())
    }));
    for registration in &registrations {
        cluster.admin.apply(registration).ok();
    }
    registrations.push(scene.register(json!({})));
    for registration in &registrations {
        cluster.wait_for_condition(registration, "Ready", "True");
    }
    in_parallel(&team, 10 * scale, |_, number| {
        let key = format!("client-{number}");
        let read = scene.stale(config_map(json!({"a": "1"})));
        cluster
            .user(&key)
            .put(&edited(&read, json!({"data": {key: "1"}})))
            .ok();
    });
    eventually("the merges are counted", || {
        let is_counted = |it: &Value| scene.live(it)["status"]["writes"]["rescued"] == 1;
        registrations[..10 * scale].iter().all(is_counted)
    });

    let cost = |rounds, line: &str, code, proof: &str| {
        Cost::of_rounds(rounds, || {
            let mut command = cluster.deconflict();
            command.current_dir(cluster.sandbox.directory());
            Cost::of(&cluster.sandbox, command.args(line.split(' ')), code, proof)
        })
    };
    let changed = objects[..30 * scale].iter().map(|it| {
        let changed = edited(it, json!({"data": {"payload": "y".repeat(2000)}}));
        format!("---\n{}", serde_saphyr::to_string(&changed).unwrap())
    });
    cluster
        .sandbox
        .write("chart.yaml", String::from_iter(changed));
    let takeover = json!({"ownership": {"manager": "client", "formerManagers": ["former"]}});
    cluster
        .sandbox
        .write("takeover.json", scene.registration(takeover).to_string());
    let (all, last) = (
        objects.len().to_string(),
        format!("client-{}", 10 * scale - 1),
    );
    let inspect = "inspect -f chart.yaml --verb apply --field-manager helm";
    let conflicts = format!("{} conflicts", 30 * scale);
    let fights = format!("fights -n {} --duration 1s", scene.name);
    vec![
        (
            "`doctor` on 10 registrations",
            cost(ROUNDS, "doctor", 0, &last),
        ),
        (
            "`report` on 10 registrations",
            cost(ROUNDS, "report", 0, &last),
        ),
        (
            "`inspect` on 30 objects",
            cost(ROUNDS, inspect, 1, &conflicts),
        ),
        (
            "`POST /inspect` on an object of 300 keys, with the server's memory",
            post_inspect(&scene, 300 * scale),
        ),
        (
            "`fights` for one second on 300 objects",
            cost(ROUNDS, &fights, 0, "No fight"),
        ),
        // It leaves nothing for a second round.
        (
            "`sweep` on 300 objects",
            cost(1, "sweep -f takeover.json", 0, &all),
        ),
    ]
}

fn post_inspect(scene: &Scene, keys: usize) -> Cost {
    let data = Value::from_iter((0..keys).map(|number| (format!("key-{number}"), "x".repeat(20))));
    let sent = edited(
        &scene.stale(config_map(data)),
        json!({"data": {"mine": "1"}}),
    );
    let question = json!({"verb": "update", "user": scene.client.user, "object": sent});
    Cost::of_rounds(ROUNDS, || {
        let (seconds, answer) = seconds(|| scene.ask(&question));
        assert_eq!(answer["reason"], "Merged");
        let mebibytes = scene.webhook().peak_memory();
        Cost { seconds, mebibytes }
    })
}
