//! One write at a time.

use std::time::Duration;

use serde_json::{Value, json};
use support::{Client, Scene, Stack, registration};

use crate::{
    common::{ROUNDS, print_row, seconds, side_by_side},
    writer::{FAR, Writer, connect, two_kilobyte_config_map},
};

const WRITES_A_ROUND: usize = 300;

/// A writer, and the rival that makes its copy stale before each write.
pub struct Contestant {
    writer: Writer,
    rival: Option<Box<dyn Fn(usize)>>,
    /// The rival writes before each turn whose number this divides.
    rival_every: usize,
}

pub fn fresh() {
    let scene = registered_scene();
    let pair =
        [true, false].map(|registered| Contestant::new(&scene, connect(&scene, registered), false));
    compare(
        "A fresh write by a registered client",
        "at most 1.05x",
        pair,
    );
}

/// A receipt ends after a minute, so each round begins with a merge.
pub fn marked() {
    let scene = registered_scene();
    let pair = [true, false].map(|registered| Contestant {
        rival_every: WRITES_A_ROUND,
        ..Contestant::new(&scene, connect(&scene, registered), true)
    });
    compare("A fresh write to an object with a receipt", "none", pair);
}

pub fn stale() {
    let scene = registered_scene();
    let pair =
        [true, false].map(|registered| Contestant::new(&scene, connect(&scene, registered), true));
    compare("One stale write to a 2 KB ConfigMap", "at most 0.70x", pair);
}

pub fn stale_from_afar() {
    let scene = registered_scene();
    let pair = [true, false].map(|registered| {
        let mut contestant = Contestant::new(&scene, connect(&scene, registered), true);
        contestant.writer.round_trip = FAR;
        contestant
    });
    compare("One stale write, from 20 ms away", "at most 0.35x", pair);
}

pub fn bystander() {
    let work = "An unregistered write among 200 registrations";
    bystander_among(work, 200, |_| Value::Null);
}

pub fn bystander_among_owners() {
    let work = "An unregistered write among 1,000 registrations with ownership";
    bystander_among(
        work,
        1000,
        |name| json!({"manager": name, "formerManagers": [format!("old-{name}")]}),
    );
}

pub fn bystander_among_yielders() {
    let work = "An unregistered write among 200 registrations with yield";
    bystander_among(
        work,
        200,
        |name| json!({"manager": name, "yield": [format!("/data/{name}")]}),
    );
}

/// Two control planes, so that the writes with and without the registration can take turns.
pub fn observed() {
    let pair = [observed_scene(), Scene::on(Stack::start())];
    let contestants =
        (pair.each_ref()).map(|scene| Contestant::new(scene, connect(scene, false), false));
    compare(
        "A fresh write while everything is observed",
        "at most 1.05x",
        contestants,
    );
}

pub fn observed_scene() -> Scene {
    let scene = Scene::on(Stack::start());
    scene.register(json!({
        "mode": "Observe", "clusterScoped": true,
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
        "resources": [{"apiGroups": ["*"], "resources": ["*"]}],
    }));
    scene
}

/// Two control planes, so that the writes with and without registrations can take turns.
fn bystander_among(work: &str, registrations: usize, ownership: fn(&str) -> Value) {
    let [crowded, empty] = [(); 2].map(|()| Scene::on(Stack::start()));
    let numbered = |number| {
        let name = format!("client-{number}");
        let spec = json!({
            "subjects": [{"kind": "User", "name": name}],
            "resources": [{"apiGroups": [""], "resources": ["configmaps"]}],
        });
        registration(
            &name,
            support::edited(&spec, json!({"ownership": ownership(&name)})),
        )
    };
    for number in 0..registrations {
        crowded.cluster().admin.create(&numbered(number)).ok();
    }
    for number in 0..registrations {
        crowded
            .cluster()
            .wait_for_condition(&numbered(number), "Ready", "True");
    }
    let pair = [&crowded, &empty].map(|scene| Contestant::new(scene, connect(scene, false), false));
    compare(work, "at most 1.15x", pair);
}

pub fn registered_scene() -> Scene {
    let scene = Scene::on(Stack::start());
    scene.register(json!({}));
    scene
}

impl Contestant {
    pub fn new(scene: &Scene, client: Client, has_rival: bool) -> Self {
        let object = two_kilobyte_config_map(scene);
        let writer = Writer::new(client, &object, "own", Duration::ZERO);
        let other = scene.other.clone();
        let rival = move |turn: usize| {
            drop(
                other
                    .merge_patch(&object, &json!({"data": {"rival": turn.to_string()}}))
                    .ok(),
            )
        };
        Self {
            writer,
            rival: has_rival.then(|| Box::new(rival) as _),
            rival_every: 1,
        }
    }

    fn take_turn(&mut self, turn: usize) -> f64 {
        if let Some(rival) = self
            .rival
            .as_ref()
            .filter(|_| turn.is_multiple_of(self.rival_every))
        {
            rival(self.writer.acknowledged as usize);
        }
        seconds(|| self.writer.increment()).0
    }
}

/// The ratio of the total times, so that slow writes count in full.
pub fn compare(work: &str, target: &str, mut pair: [Contestant; 2]) {
    let is_far = !pair[0].writer.round_trip.is_zero();
    let writes = if is_far {
        WRITES_A_ROUND / 5
    } else {
        WRITES_A_ROUND
    };
    let mut round = |_| {
        let mut totals = [0.0; 2];
        for turn in 0..writes {
            for side in [turn % 2, 1 - turn % 2] {
                totals[side] += pair[side].take_turn(turn);
            }
        }
        totals.map(|total| total * 1000.0 / writes as f64)
    };
    round(0);
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    pair.iter()
        .for_each(|contestant| contestant.writer.assert_nothing_lost());
    let (ratio, [ours, theirs]) = side_by_side(&rounds);
    print_row(
        work,
        &ratio.spread(),
        target,
        &format!("{ours:.2} ms against {theirs:.2} ms"),
    );
}
