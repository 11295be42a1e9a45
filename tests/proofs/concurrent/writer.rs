//! A client that works out each write from an old copy, and drops it after a 409.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::model::{Acknowledged, Operation, State, Verb, version_number};
use crate::proofs::habit::{Habit, reason};
use crate::proofs::place::{Place, merge_patch_between};
use support::{Client, manifest, pinned};

/// Everyone flips these, so they often come back to a value that someone has read.
const GRANT: &str = "spec/settings/grant";
const MODE: &str = "spec/settings/mode";
const ALARM: &str = "status/entries/alarm";

/// What the writers do, besides flipping values and adding and removing finalizers.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    CountersAndClaims,
    Notes,
}

#[derive(Clone, Copy)]
pub struct Role {
    /// It picks one for each write.
    pub verbs: &'static [Verb],
    /// With none, it works out every write from a cache that lags.
    pub habit: Option<Habit>,
    /// Most writes of such a client keep their 409, so only some have this role.
    pub writes_status: bool,
}

pub struct Writer {
    pub role: Role,
    name: String,
    client: Client,
    rng: fastrand::Rng,
    /// The finalizer that it has added and not yet removed.
    held: Option<String>,
    /// What its habit has made of the last answer.
    copy: Option<Value>,
    /// Stored requests that it will send again, the oldest first.
    unanswered: VecDeque<Request>,
}

#[derive(Clone)]
pub struct Request {
    pub read: Value,
    pub verb: Verb,
    pub operation: Operation,
}

/// A 409, with deconflict's reason code if it gave one.
#[derive(Debug)]
pub struct Refused(pub Option<String>);

impl Writer {
    pub fn new(index: u64, role: Role, client: &Client) -> Self {
        Self {
            role,
            name: format!("writer-{index}"),
            client: client.clone(),
            rng: fastrand::Rng::with_seed(index),
            held: None,
            copy: None,
            unanswered: VecDeque::new(),
        }
    }

    pub fn next_request(&mut self, cache: &[Value], workload: Workload) -> Request {
        // It waits a while for each answer, so there is time to undo the write.
        if self.unanswered.len() > 1
            && let Some(request) = self.unanswered.pop_front()
        {
            return request;
        }
        let read = self.copy.take().unwrap_or_else(|| self.read(cache));
        let verb = *self.rng.choice(self.role.verbs).unwrap();
        let operation = self.choose(&read, verb, workload);
        Request {
            read,
            verb,
            operation,
        }
    }

    fn read(&mut self, cache: &[Value]) -> Value {
        match self.role.habit {
            Some(habit) => habit.copy_of(&self.client.get(&cache[0]).ok()),
            None => self.rng.choice(cache).unwrap().clone(),
        }
    }

    fn choose(&mut self, read: &Value, verb: Verb, workload: Workload) -> Operation {
        let to_status = self.role.writes_status && self.rng.bool();
        let copies = self.role.habit.is_some_and(Habit::copies_the_version);
        // A patch does not show that its client lacks a merged value, so this one keeps to new keys.
        if copies && verb == Verb::Patch {
            return self.note(to_status);
        }
        let state = State::of(read);
        let counts = workload == Workload::CountersAndClaims;
        // Under `Accept`, a flip that another has made too would pass and leave no receipt.
        let flips = counts || !copies;
        if to_status {
            return match self.rng.u8(..4) {
                0 => self.note(true),
                1 if flips => flip(&state, ALARM, None),
                _ => self.set(format!("status/conditions/type={}/reason", self.name)),
            };
        }
        // An apply can remove only what an apply has added.
        let holds = verb != Verb::Apply || self.role.verbs == [Verb::Apply];
        // A write that happened to reach the merged count would look informed.
        let amount = if copies { self.rng.u64(1..1 << 30) } else { 1 };
        let add = |counter: &str| Operation::Add {
            counter: counter.to_owned(),
            amount,
        };
        let roll = match self.role.habit {
            Some(Habit::SendsTwice) if self.rng.bool() => 3,
            _ => self.rng.u8(..8),
        };
        match (roll, state.queue.first(), &self.held) {
            (0, ..) if counts => add("shared"),
            (1, Some(item), _) if counts => self.claim(item),
            (2, _, None) if holds => {
                Operation::AddFinalizer(format!("example.com/{}-{}", self.name, self.rng.u32(..)))
            }
            (2, _, Some(name)) if holds && state.finalizers.contains(name) => {
                Operation::RemoveFinalizer(name.clone())
            }
            (3 | 4, ..) if flips && verb != Verb::Apply => flip(&state, GRANT, None),
            (3..=5, ..) if flips => flip(&state, MODE, Some("off")),
            _ if counts => add(&self.name),
            _ => self.note(false),
        }
    }

    pub fn claim(&self, item: &str) -> Operation {
        Operation::Claim {
            item: item.to_owned(),
            note: format!("spec/settings/{item}-by-{}", self.name),
        }
    }

    /// Adds a key that was never used before.
    fn note(&mut self, to_status: bool) -> Operation {
        let map = match to_status {
            true => "status/entries",
            false => "spec/settings",
        };
        let key = self.rng.u32(..);
        self.set(format!("{map}/{}-{key}", self.name))
    }

    fn set(&mut self, place: String) -> Operation {
        let value = Some(self.rng.u32(..).to_string());
        Operation::Set { place, value }
    }

    pub fn send(&mut self, request: Request) -> Result<Acknowledged, Refused> {
        let (read, verb, operation) = (&request.read, request.verb, &request.operation);
        let mut client = self.client.manager(&self.name);
        if operation.is_to_status() {
            client = client.status();
        }
        let wanted = request.body();
        let reply = match verb {
            Verb::Put => client.put(&wanted),
            Verb::Patch => {
                client.merge_patch(read, &pinned(read, merge_patch_between(read, &wanted)))
            }
            Verb::Apply => {
                // A manager for each purpose, so that one apply does not prune another's fields.
                let client = client.manager(&format!("{}-{}", self.name, purpose(operation)));
                client.force().apply(&pinned(read, wanted.clone()))
            }
        };
        if reply.code == 409 {
            return Err(Refused(reason(&reply).map(str::to_owned)));
        }
        let acknowledged = Acknowledged {
            writer: self.name.clone(),
            operation: operation.clone(),
            verb,
            sent_version: version_number(read),
            returned: reply.ok(),
        };
        match operation {
            Operation::AddFinalizer(name) => self.held = Some(name.clone()),
            Operation::RemoveFinalizer(_) => self.held = None,
            _ => {}
        }
        match (self.role.habit, operation) {
            (None, _) | (_, Operation::Again(_)) => {}
            (Some(Habit::SendsTwice), first) => {
                let operation = Operation::Again(first.clone().into());
                self.unanswered.push_back(Request {
                    operation,
                    ..request
                });
            }
            (Some(habit), _) => self.copy = Some(habit.copy_after(wanted, &acknowledged.returned)),
        }
        Ok(acknowledged)
    }
}

impl Request {
    /// The object, or for an apply the manifest, as the writer wants it.
    fn body(&self) -> Value {
        let mut body = match self.verb {
            Verb::Apply => manifest(&self.read, json!({})),
            Verb::Put | Verb::Patch => self.read.clone(),
        };
        self.edit(&mut body, &self.operation);
        body
    }

    fn edit(&self, body: &mut Value, operation: &Operation) {
        let finalizer =
            |name: &str| Place::new(&format!("metadata/finalizers/={}", name.replace('/', "|")));
        match operation {
            Operation::Add { counter, amount } => {
                let count = self.read["spec"]["counters"][counter].as_u64().unwrap_or(0);
                body["spec"]["counters"][counter] = (count + amount).into();
            }
            Operation::Claim { item, note } => {
                let item = Place::new(&format!("spec/parts/name={item}"));
                match self.verb {
                    Verb::Apply => item.entry(body)["value"] = "taken".into(),
                    Verb::Put | Verb::Patch => item.remove(body),
                }
                *Place::new(note).entry(body) = "yes".into();
            }
            Operation::Set { place, value } => {
                match value {
                    Some(value) => *Place::new(place).entry(body) = value.as_str().into(),
                    None => Place::new(place).remove(body),
                }
                // A condition that names its generation is merged over a newer spec.
                if let Some(condition) = place.strip_suffix("/reason") {
                    Place::new(condition).entry(body)["observedGeneration"] =
                        self.read["metadata"]["generation"].clone();
                }
            }
            Operation::AddFinalizer(name) => {
                finalizer(name).entry(body);
            }
            Operation::RemoveFinalizer(name) => finalizer(name).remove(body),
            Operation::Again(first) => self.edit(body, first),
        }
    }
}

fn flip(state: &State, place: &str, off: Option<&str>) -> Operation {
    let is_on = state.strings.get(place).is_some_and(|value| value == "on");
    Operation::Set {
        place: place.to_owned(),
        value: if is_on { off } else { Some("on") }.map(str::to_owned),
    }
}

fn purpose(operation: &Operation) -> &str {
    match operation {
        Operation::Add { counter, .. } => counter,
        Operation::Claim { item, .. } => item,
        Operation::Set { place, .. } => place,
        Operation::AddFinalizer(_) | Operation::RemoveFinalizer(_) => "finalizer",
        Operation::Again(first) => purpose(first),
    }
}
