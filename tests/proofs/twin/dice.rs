//! The random requests to one pair.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use super::kinds::{Field, Kind, REPLICAS};
use super::request::{Apply, MANAGER, Request, Update, Verb};

/// The other applier.
const RIVAL: &str = "rival";

pub struct Dice<'a> {
    rng: Rng,
    kind: &'a Kind,
    /// The manager's last apply that succeeded.
    deployed: Apply,
    /// Its last apply, if that was refused.
    refused: Option<Apply>,
}

impl<'a> Dice<'a> {
    pub fn new(kind: &'a Kind, rng: Rng) -> Self {
        let fields = kind.yielded.iter().chain([&kind.plain]);
        let deployed = Apply {
            manager: MANAGER,
            by_registered_user: true,
            version: kind.versions[0],
            force: false,
            values: fields.map(|field| (*field, 2)).collect(),
        };
        Self {
            rng,
            kind,
            deployed,
            refused: None,
        }
    }

    pub fn installation(&self) -> Request {
        Request::Apply(self.deployed.clone())
    }

    pub fn note_deploy(&mut self, apply: &Apply, succeeded: bool) {
        self.refused = (!succeeded).then(|| apply.clone());
        if succeeded {
            self.deployed = apply.clone();
        }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    pub fn request(&mut self, live: &Value) -> Request {
        match self.rng.u32(..20) {
            0..9 => Request::Apply(self.deploy(live)),
            9..11 => Request::Apply(self.rivals_apply(live)),
            11..16 if self.kind.yielded.contains(&REPLICAS) => Request::Scale(self.replicas(live)),
            _ => Request::Update(self.update()),
        }
    }

    /// Tries a refused manifest again, or changes a few things in the last good one.
    fn deploy(&mut self, live: &Value) -> Apply {
        let mut apply = match self.refused.clone() {
            Some(refused) if self.one_in(2) => refused,
            _ => self.next_manifest(live),
        };
        apply.force = self.one_in(if self.refused.is_some() { 2 } else { 4 });
        apply.by_registered_user = self.one_in(2);
        apply
    }

    fn next_manifest(&mut self, live: &Value) -> Apply {
        let mut apply = self.deployed.clone();
        for &field in &self.kind.yielded {
            let value = match (self.rng.u32(..16), apply.values.remove(&field)) {
                (0, _) => None,
                (1, _) => field.read(live),
                (2..4, _) | (4..12, None) => Some(self.rng.u64(1..4)),
                (_, unchanged) => unchanged,
            };
            apply.values.extend(value.map(|value| (field, value)));
        }
        if self.one_in(2) {
            apply.values.insert(self.kind.plain, self.rng.u64(1..4));
        }
        if self.one_in(6) {
            apply.version = self.any_version();
        }
        apply
    }

    /// Drops whatever it applied before and does not pick again.
    fn rivals_apply(&mut self, live: &Value) -> Apply {
        let mut values = BTreeMap::new();
        if self.one_in(2) {
            values.insert(self.kind.neighbour, 1);
        }
        if self.one_in(2) {
            let field = self.yielded_field();
            let shared = field.read(live).filter(|_| self.one_in(3));
            values.insert(field, shared.unwrap_or_else(|| self.others_value()));
        }
        Apply {
            manager: RIVAL,
            by_registered_user: false,
            version: self.usual_version(),
            force: self.one_in(2),
            values,
        }
    }

    fn update(&mut self) -> Update {
        let verbs = [Verb::Patch, Verb::Patch, Verb::Put, Verb::PutWithoutEntries];
        Update {
            manager: match self.rng.u32(..12) {
                0 => MANAGER,
                1 => RIVAL,
                2..5 => "editor",
                _ => "operator",
            },
            verb: self.rng.choice(verbs).unwrap(),
            version: self.usual_version(),
            field: match self.rng.u32(..16) {
                0 => self.kind.plain,
                1 => self.kind.neighbour,
                _ => self.yielded_field(),
            },
            value: (!self.one_in(10)).then(|| self.others_value()),
        }
    }

    /// Never the live number: such a scale splits the owner's entry, and the API server keeps a random half.
    fn replicas(&mut self, live: &Value) -> u64 {
        let replicas = if self.one_in(3) {
            0
        } else {
            self.others_value()
        };
        replicas + u64::from(REPLICAS.read(live) == Some(replicas))
    }

    fn yielded_field(&mut self) -> Field {
        *self.rng.choice(&self.kind.yielded).unwrap()
    }

    /// Seldom one that the manager would choose.
    fn others_value(&mut self) -> u64 {
        let least = if self.one_in(3) { 1 } else { 4 };
        self.rng.u64(least..10)
    }

    fn usual_version(&mut self) -> &'static str {
        match self.one_in(5) {
            true => self.any_version(),
            false => self.deployed.version,
        }
    }

    fn any_version(&mut self) -> &'static str {
        self.rng.choice(&self.kind.versions).unwrap()
    }
}
