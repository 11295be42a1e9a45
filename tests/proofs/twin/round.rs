//! One seed's story: random requests, broken by outages and by each end of coverage in turn.

use fastrand::Rng;

use super::kinds::Kind;
use super::pair::{Pair, Phase};
use super::stage::{Coverage, Ending, Stage};
use super::tally::Tally;

const PAIRS_OF_A_KIND: usize = 2;
const TURNS_BETWEEN_BREAKS: usize = 3;

#[derive(Clone, Copy)]
enum Break {
    Outage,
    OutageWithHandBack,
    End(Ending),
}

struct Round<'a> {
    stage: &'a mut Stage,
    coverage: Coverage,
    pairs: Vec<Pair<'a>>,
    tally: &'a mut Tally,
}

pub fn play(stage: &mut Stage, kinds: &[Kind], seed: u64, tally: &mut Tally) {
    let mut rng = Rng::with_seed(seed);
    let mut breaks = [
        Break::Outage,
        Break::OutageWithHandBack,
        Break::End(Ending::RegistrationEdited),
        Break::End(Ending::RegistrationDeleted),
        Break::End(Ending::AuditMode),
        Break::End(Ending::NamespaceLabel),
        Break::End(Ending::ObjectLabel),
    ];
    rng.shuffle(&mut breaks);
    let mut round = Round {
        coverage: Coverage::prepare(stage, kinds, seed),
        stage,
        pairs: Vec::new(),
        tally,
    };

    // The first pair of each kind is older than the registration.
    round.install(kinds, Phase::Uncovered, &mut rng);
    round.turns(2);
    round.begin();
    for _ in 1..PAIRS_OF_A_KIND {
        round.install(kinds, Phase::Covered, &mut rng);
    }
    for next in breaks {
        round.turns(TURNS_BETWEEN_BREAKS);
        round.take(next);
    }
    round.turns(TURNS_BETWEEN_BREAKS);
    round.end(Ending::RegistrationDeleted);
}

impl<'a> Round<'a> {
    fn install(&mut self, kinds: &'a [Kind], phase: Phase, rng: &mut Rng) {
        for kind in kinds {
            let name = format!("pair-{}", self.pairs.len());
            let mut pair = Pair::new(kind, &name, &self.coverage, phase, rng.fork());
            let outcome = pair.install(&self.stage.users, self.tally);
            pair.expect(outcome, self.stage);
            self.pairs.push(pair);
        }
    }

    fn take(&mut self, next: Break) {
        match next {
            Break::Outage | Break::OutageWithHandBack => {
                self.each(|pair, stage, _| pair.wait_until_parked(&stage.users));
                self.stage.server.kill();
                self.enter(Phase::Outage, "the server is killed");
                self.turns(2);
                if matches!(next, Break::OutageWithHandBack) {
                    self.each(|pair, stage, tally| pair.count_parked(&stage.users, tally));
                    self.stage.hand_back();
                    self.enter(Phase::Outage, "sweep --hand-back");
                    self.each(|pair, stage, _| pair.check_handed_back(&stage.users));
                    self.turns(1);
                }
                self.stage.restart_server();
                self.enter(Phase::Covered, "the server is back");
            }
            Break::End(ending) => {
                self.end(ending);
                self.turns(1);
                if matches!(ending, Ending::ObjectLabel) {
                    self.each(|pair, stage, _| pair.opt_out(&stage.users, false));
                }
                self.begin();
            }
        }
    }

    fn begin(&mut self) {
        self.coverage.begin(&self.stage.cluster);
        self.enter(Phase::Covered, "coverage begins");
        self.each(|pair, stage, _| pair.wait_until_parked(&stage.users));
    }

    fn end(&mut self, ending: Ending) {
        self.each(|pair, stage, _| pair.wait_until_parked(&stage.users));
        self.each(|pair, stage, tally| pair.count_parked(&stage.users, tally));
        self.enter(Phase::Uncovered, &format!("coverage ends: {ending:?}"));
        self.coverage.end(&self.stage.cluster, ending);
        if matches!(ending, Ending::ObjectLabel) {
            self.each(|pair, stage, _| pair.opt_out(&stage.users, true));
        }
        self.each(|pair, stage, _| pair.wait_until_unmarked(&stage.users));
        self.each(|pair, stage, _| pair.check_handed_back(&stage.users));
    }

    fn enter(&mut self, phase: Phase, line: &str) {
        for pair in &mut self.pairs {
            pair.enter(phase, line);
        }
    }

    fn turns(&mut self, count: usize) {
        for _ in 0..count {
            self.each(|pair, stage, tally| pair.take_turn(&stage.users, tally));
        }
    }

    fn each(&mut self, job: impl Fn(&mut Pair, &Stage, &mut Tally) -> Result<(), String>) {
        for pair in &mut self.pairs {
            let outcome = job(pair, self.stage, self.tally);
            pair.expect(outcome, self.stage);
        }
    }
}
