//! An object under `yield` and a twin that nothing covers get the same random requests on the real API
//! server. Their answers and values agree, and after a hand-back so do their owners. `oracle.rs` says
//! when an apply yields instead, and `step.rs` holds the other exceptions.
//!
//! `DECONFLICT_TEST_SEED` is the seed of the first round, and each further round adds one.
//! `DECONFLICT_TEST_ROUNDS` is the number of rounds in each test.

mod compare;
mod dice;
mod entries;
mod kinds;
mod oracle;
mod pair;
mod request;
mod round;
mod stage;
mod step;
mod tally;

use std::env;

use self::kinds::Kind;
use self::stage::Stage;
use self::tally::{Event, Tally};
use support::Cores;

/// A run that reaches less than this in its average round has shown too little.
const LEAST_IN_A_ROUND: [(Event, u64); 5] = [
    (Event::Yield, 25),
    (Event::HandBackInReview, 5),
    (Event::HandBackAtEnd, 25),
    (Event::RefusedInOutage, 5),
    (Event::PassedInOutage, 15),
];

fn run(default_seed: u64, default_rounds: u64) {
    let first = variable("DECONFLICT_TEST_SEED", default_seed);
    let rounds = variable("DECONFLICT_TEST_ROUNDS", default_rounds);
    let _core = Cores::one();
    let (mut stage, kinds, mut tally) = (Stage::start(), Kind::all(), Tally::default());

    for seed in first..first + rounds {
        let _replay = ReplayOnPanic(seed);
        round::play(&mut stage, &kinds, seed, &mut tally);
    }

    let summary = format!("{rounds} rounds from seed {first}: {tally:?}");
    println!("{summary}");
    for (event, least) in LEAST_IN_A_ROUND {
        assert!(
            tally.total(event) >= least * rounds,
            "too few of {event:?} in {summary}"
        );
    }
    assert!(
        tally.kinds_with(Event::Yield) == kinds.len(),
        "a kind never yielded in {summary}"
    );
}

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        let number = text.parse();
        number.unwrap_or_else(|_| panic!("{name} is {text:?}, but must be a whole number"))
    })
}

struct ReplayOnPanic(u64);

impl Drop for ReplayOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let seed = self.0;
            eprintln!("replay with DECONFLICT_TEST_SEED={seed} DECONFLICT_TEST_ROUNDS=1");
        }
    }
}

#[test]
fn a_covered_object_differs_from_its_twin_only_by_yielding() {
    run(0, 1);
}

#[test]
#[ignore = "slow: a long random run"]
fn more_rounds_find_no_other_difference() {
    run(1, 3);
}
