//! Many writers, each on its own key of one object.

use std::{sync::Barrier, thread, time::Duration};

use serde_json::json;
use support::{
    ControlPlaneOptions, Scene, Service, Stack, Webhook, WebhookOptions, config_map, named,
};

use crate::{
    chart,
    common::{ROUNDS, Samples, print_row, seconds},
    single::registered_scene,
    writer::{FAR, Writer, connect},
};

const BACKOFF: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Work {
    writers: usize,
    writes: usize,
    object_bytes: usize,
    round_trip: Duration,
}

impl Work {
    pub fn small(writers: usize) -> Self {
        Self {
            writers,
            writes: 512,
            object_bytes: 2000,
            round_trip: Duration::ZERO,
        }
    }
}

pub struct Run {
    writes_a_second: f64,
    p99_milliseconds: f64,
    slowest_seconds: f64,
    first_try_percent: f64,
    calls_a_write: f64,
}

pub fn one_replica() {
    let scene = registered_scene();
    let points = [1, 4, 16, 64].map(|writers| (writers, compare(&scene, Work::small(writers), "")));
    chart::save(&points);
}

pub fn from_afar() {
    let work = Work {
        round_trip: FAR,
        ..Work::small(16)
    };
    compare(&registered_scene(), work, ", from 20 ms away");
}

pub fn large_object() {
    let work = Work {
        writes: 64,
        object_bytes: 900_000,
        ..Work::small(16)
    };
    compare(&registered_scene(), work, ", of 900 KB");
}

/// Through the Service, as in a cluster. Each replica paces only the reviews that it sees.
pub fn two_replicas() {
    let service = Service::start();
    let cluster = ControlPlaneOptions {
        flags: vec![service.api_server_flag()],
        ..Default::default()
    };
    let in_cluster = || WebhookOptions {
        in_cluster: true,
        ..Default::default()
    };
    let scene = Scene::on(Stack::start_with(cluster, in_cluster()));
    let second = Webhook::start_with(scene.cluster(), in_cluster());
    let replicas = [scene.webhook(), &second].map(|replica| replica.port.address());
    service.route_to(replicas);
    // In a cluster the chart creates these.
    let admin = &scene.cluster().admin;
    let spec = json!({"type": "ExternalName", "externalName": "deconflict.deconflict.svc"});
    admin
        .create(&named(
            "deconflict",
            "deconflict",
            json!({"apiVersion": "v1", "kind": "Service", "spec": spec}),
        ))
        .ok();
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "deconflict"},
    });
    admin.create(&configuration).ok();
    scene.register(json!({}));

    for (count, note) in [
        (1, ", through a Service to one replica"),
        (2, ", through a Service to two replicas"),
    ] {
        // Cuts the open connections, so that the API server spreads new ones.
        service.route_to([]);
        service.route_to(replicas.into_iter().take(count));
        run(&scene, Work::small(16), true);
        compare(&scene, Work::small(16), note);
    }
}

/// Returns the writes a second, with deconflict and with retries.
fn compare(scene: &Scene, work: Work, note: &str) -> [f64; 2] {
    let round = |round: usize| {
        let ours_first = round.is_multiple_of(2);
        let [first, second] =
            [ours_first, !ours_first].map(|registered| run(scene, work, registered));
        if ours_first {
            [first, second]
        } else {
            [second, first]
        }
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let figures = |side: usize, figure: fn(&Run) -> f64| {
        rounds
            .iter()
            .map(|round| figure(&round[side]))
            .collect::<Samples>()
    };
    let both = |figure| [0, 1].map(|side| figures(side, figure).median());
    let ratio: Samples = rounds
        .iter()
        .map(|[ours, theirs]| ours.writes_a_second / theirs.writes_a_second)
        .collect();
    let (rate, p99) = (
        both(|run| run.writes_a_second),
        both(|run| run.p99_milliseconds),
    );
    let detail = format!(
        "{:.1} against {:.1} writes/s; p99 {:.0} against {:.0} ms; slowest {:.1} against {:.1} s; first try {:.1}% (worst round) against {:.0}%; {:.2} calls a write",
        rate[0],
        rate[1],
        p99[0],
        p99[1],
        figures(0, |run| run.slowest_seconds).quantile(1.0),
        figures(1, |run| run.slowest_seconds).quantile(1.0),
        figures(0, |run| run.first_try_percent).quantile(0.0),
        figures(1, |run| run.first_try_percent).median(),
        figures(0, |run| run.calls_a_write).median(),
    );
    let writers = work.writers;
    let target = match (writers, work.object_bytes) {
        (1, _) => "",
        _ if work.round_trip == FAR => "at least 3x",
        (16, ..100_000) => "at least 2.3x",
        _ => "at least 1x",
    };
    print_row(
        &format!("Writers on one object: {writers}{note}"),
        &ratio.spread(),
        target,
        &detail,
    );
    rate
}

pub fn run(scene: &Scene, work: Work, registered: bool) -> Run {
    let Work {
        writers,
        writes,
        object_bytes,
        round_trip,
    } = work;
    let object = scene.create(config_map(json!({"payload": "x".repeat(object_bytes)})));
    let writer = |number| {
        Writer::new(
            connect(scene, registered),
            &object,
            &format!("writer-{number}"),
            BACKOFF,
        )
    };
    let mut team: Vec<_> = (0..writers).map(writer).collect();
    team.iter_mut()
        .for_each(|writer| writer.round_trip = round_trip);
    let calls = || {
        scene
            .cluster()
            .metrics()
            .sum("apiserver_admission_webhook_request_total", &[])
    };
    let calls_before = calls();

    let start = Barrier::new(writers);
    let write = |writer: &mut Writer| {
        start.wait();
        (0..writes / writers)
            .map(|_| seconds(|| writer.increment()).0)
            .collect::<Vec<_>>()
    };
    let (elapsed, latencies) = seconds(|| {
        thread::scope(|scope| {
            let threads: Vec<_> = team
                .iter_mut()
                .map(|writer| scope.spawn(|| write(writer)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("a writer failed"))
                .collect::<Samples>()
        })
    });

    team.iter().for_each(Writer::assert_nothing_lost);
    let writes = latencies.0.len() as f64;
    Run {
        writes_a_second: writes / elapsed,
        p99_milliseconds: latencies.quantile(0.99) * 1000.0,
        slowest_seconds: latencies.quantile(1.0),
        first_try_percent: team.iter().map(|writer| writer.first_try).sum::<u64>() as f64 * 100.0
            / writes,
        calls_a_write: (calls() - calls_before) / writes,
    }
}
