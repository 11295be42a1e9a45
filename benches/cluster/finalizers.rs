//! A controller clears its finalizer from a stale cache. No pod is written twice, so nothing that
//! the webhook has seen before helps it.

use std::time::Duration;

use serde_json::{Value, json};
use support::{Client, Scene, parallel::in_parallel, pod, stories::StaleCache};

use crate::{
    common::{ROUNDS, print_row, seconds, side_by_side},
    single::registered_scene,
    writer::{connect, put_until_done},
};

const PODS: usize = 1000;
const AT_A_TIME: usize = 16;

pub fn run() {
    let scene = registered_scene();
    let teams = [true, false].map(|registered| {
        (0..AT_A_TIME)
            .map(|_| connect(&scene, registered))
            .collect::<Vec<_>>()
    });
    let round = |round: usize| {
        let mut times = [0.0; 2];
        for side in [round % 2, 1 - round % 2] {
            times[side] = clear(&teams[side], &stage(&scene, &teams[1]));
        }
        times
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let (ratio, [ours, theirs]) = side_by_side(&rounds);
    let detail = format!("{ours:.2} s against {theirs:.2} s");
    print_row(
        "Clearing finalizers on 1,000 stale pods",
        &ratio.spread(),
        "at most 0.80x",
        &detail,
    );
}

/// Pods as they were before they finished and were deleted.
fn stage(scene: &Scene, team: &[Client]) -> Vec<Value> {
    in_parallel(team, PODS, |client, _| {
        StaleCache::run_to_its_end(client, &client.manager("kubelet"), &scene.place(pod()))
    })
}

fn clear(team: &[Client], cached: &[Value]) -> f64 {
    let remove_ours = |pod: &mut Value| {
        pod["metadata"]["finalizers"]
            .as_array_mut()
            .expect("finalizers")
            .retain(|name| name != StaleCache::OUR_FINALIZER);
    };
    let job = |client: &Client, index: usize| {
        put_until_done(
            client,
            cached[index].clone(),
            remove_ours,
            Duration::ZERO,
            Duration::ZERO,
        )
        .0
    };
    let (elapsed, stored) = seconds(|| in_parallel(team, PODS, job));
    for pod in stored {
        assert_eq!(
            pod["metadata"]["finalizers"],
            json!([StaleCache::OTHER_FINALIZER])
        );
        assert_eq!(pod["status"]["phase"], "Succeeded");
    }
    elapsed
}
