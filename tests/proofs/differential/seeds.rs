//! Which rounds a test plays, and how to play one again.
//!
//! `DECONFLICT_TEST_SEED` is the seed of the first round, and each further round adds one.
//! `DECONFLICT_TEST_ROUNDS` is the number of rounds in each test.

use std::env;
use std::ops::Range;

use super::round::Objection;

#[derive(Clone, Copy, Debug)]
pub struct Seeds {
    first: u64,
    pub rounds: u64,
    usual_rounds: u64,
}

impl Seeds {
    /// Those that the variables ask for, or else the first `usual_rounds`.
    pub fn or_first(usual_rounds: u64) -> Self {
        Self {
            first: variable("DECONFLICT_TEST_SEED", 0),
            rounds: variable("DECONFLICT_TEST_ROUNDS", usual_rounds),
            usual_rounds,
        }
    }

    pub fn first_quarter(self) -> Self {
        let rounds = self.rounds.div_ceil(4);
        Self { rounds, ..self }
    }

    pub fn range(self) -> Range<u64> {
        self.first..self.first + self.rounds
    }

    /// A replay need not reach all that a whole run has to.
    pub fn is_replay(self) -> bool {
        self.rounds < self.usual_rounds
    }
}

pub fn report(seed: u64, story: &[String], objection: &Objection) -> String {
    let (story, Objection { rule, detail }) = (story.join("\n  "), objection);
    format!("{}\n  {story}\n  broke {rule:?}: {detail}\n", replay(seed))
}

pub struct ReplayOnPanic(pub u64);

impl Drop for ReplayOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay with {}", replay(self.0));
        }
    }
}

fn replay(seed: u64) -> String {
    format!("DECONFLICT_TEST_SEED={seed} DECONFLICT_TEST_ROUNDS=1")
}

fn variable(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        let number = text.parse();
        number.unwrap_or_else(|_| panic!("{name} is {text:?}, but must be a whole number"))
    })
}
