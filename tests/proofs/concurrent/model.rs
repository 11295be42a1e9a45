//! The sequential meaning of each operation, and the check of a history against it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use support::version;

#[derive(Clone, Debug)]
pub enum Operation {
    Add {
        counter: String,
        amount: u64,
    },
    /// Takes an item off the queue, and notes that in a place which no other writer uses.
    Claim {
        item: String,
        note: String,
    },
    /// Sets or removes a string. Nobody may have changed it since the writer's read.
    Set {
        place: String,
        value: Option<String>,
    },
    AddFinalizer(String),
    RemoveFinalizer(String),
    /// The second copy of a request that was stored. It must change nothing.
    Again(Box<Operation>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Put,
    Patch,
    Apply,
}

/// A write that got 200.
pub struct Acknowledged {
    pub writer: String,
    pub operation: Operation,
    pub verb: Verb,
    pub sent_version: u64,
    pub returned: Value,
}

/// What a Widget stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub counters: BTreeMap<String, u64>,
    pub queue: Vec<String>,
    /// By place, in both halves of the object.
    pub strings: BTreeMap<String, String>,
    pub finalizers: BTreeSet<String>,
}

#[derive(Debug)]
#[expect(dead_code, reason = "the fields are for the failure message")]
pub enum Anomaly {
    ClaimedTwice(String),
    /// The write changed a value that others had changed and set back since its read.
    RoundTripUnseen(String),
    LostWrite {
        after: String,
        missing: Vec<String>,
        unexpected: Vec<String>,
    },
}

impl Operation {
    pub fn is_to_status(&self) -> bool {
        match self {
            Self::Set { place, .. } => place.starts_with("status/"),
            Self::Again(first) => first.is_to_status(),
            _ => false,
        }
    }
}

impl Acknowledged {
    pub fn summary(&self) -> String {
        let (writer, verb, operation) = (&self.writer, self.verb, &self.operation);
        let (sent, returned) = (self.sent_version, version(&self.returned));
        format!("{sent} -> {returned}, {writer}: {verb:?} {operation:?}")
    }
}

impl State {
    pub fn of(widget: &Value) -> Self {
        let spec = &widget["spec"];
        let members = |map: &Value| map.as_object().cloned().into_iter().flatten();
        let items = |list: &Value| list.as_array().cloned().into_iter().flatten();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut strings = BTreeMap::new();
        for (half, map) in [("spec", "settings"), ("status", "entries")] {
            let entry = |(key, value)| (format!("{half}/{map}/{key}"), text(&value));
            strings.extend(members(&widget[half][map]).map(entry));
        }
        for condition in items(&widget["status"]["conditions"]) {
            let place = format!("status/conditions/type={}/reason", text(&condition["type"]));
            strings.insert(place, text(&condition["reason"]));
        }
        Self {
            counters: members(&spec["counters"])
                .map(|(name, count)| (name, count.as_u64().unwrap()))
                .collect(),
            // An apply cannot remove another manager's item, so it gives it a value instead.
            queue: items(&spec["parts"])
                .filter(|item| item["value"].is_null())
                .map(|item| text(&item["name"]))
                .collect(),
            strings,
            finalizers: items(&widget["metadata"]["finalizers"])
                .map(|name| text(&name))
                .collect(),
        }
    }

    fn perform(&mut self, operation: &Operation) -> Result<(), Anomaly> {
        match operation {
            Operation::Add { counter, amount } => {
                *self.counters.entry(counter.clone()).or_default() += amount
            }
            Operation::Claim { item, note } => {
                let position = self.queue.iter().position(|queued| queued == item);
                self.queue
                    .remove(position.ok_or(Anomaly::ClaimedTwice(item.clone()))?);
                self.strings.insert(note.clone(), "yes".to_owned());
            }
            Operation::Set { place, value } => {
                self.strings.remove(place);
                self.strings
                    .extend(value.clone().map(|value| (place.clone(), value)));
            }
            Operation::AddFinalizer(name) => self.finalizers.extend([name.clone()]),
            Operation::RemoveFinalizer(name) => self.finalizers.retain(|held| held != name),
            Operation::Again(_) => {}
        }
        Ok(())
    }

    fn expect(&self, object: &Value, after: String) -> Result<(), Anomaly> {
        let found = Self::of(object);
        if found == *self {
            return Ok(());
        }
        let (expected, found) = (self.facts(), found.facts());
        Err(Anomaly::LostWrite {
            after,
            missing: expected.difference(&found).cloned().collect(),
            unexpected: found.difference(&expected).cloned().collect(),
        })
    }

    fn facts(&self) -> BTreeSet<String> {
        let counters = self.counters.iter().map(|(name, n)| format!("{name}={n}"));
        let strings = self.strings.iter().map(|(at, text)| format!("{at}={text}"));
        let lists = self
            .finalizers
            .iter()
            .cloned()
            .chain([self.queue.join(" ")]);
        counters.chain(strings).chain(lists).collect()
    }
}

pub fn version_number(object: &Value) -> u64 {
    version(object).parse().unwrap()
}

/// Performs the acknowledged operations in the order of the versions they made. Each has to give
/// what its writer got back, and all of them what is stored in the end.
///
/// Returns those that were merged: another write came between the version that they sent and theirs.
pub fn check<'a>(
    first: &Value,
    history: &'a [Acknowledged],
    last: &Value,
) -> Result<Vec<&'a Acknowledged>, Anomaly> {
    // A write that stores nothing new shares the version of another.
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    for write in history {
        let made = version_number(&write.returned);
        by_version.entry(made).or_default().push(write);
    }
    let (mut state, mut previous) = (State::of(first), version_number(first));
    let (mut merged, mut last_changes) = (Vec::new(), BTreeMap::new());
    for (made, writes) in by_version {
        let before = state.clone();
        for write in &writes {
            state.perform(&write.operation)?;
        }
        let summaries: Vec<_> = writes.iter().map(|write| write.summary()).collect();
        state.expect(&writes[0].returned, summaries.join("; "))?;
        // Of several writes that set the same value, the one that read last may have stored it.
        let newest_read = writes.iter().map(|write| write.sent_version).max();
        for write in &writes {
            if let Operation::Set { place, .. } = &write.operation
                && before.strings.get(place) != state.strings.get(place)
                && last_changes.insert(place, made).filter(|at| *at < made) > newest_read
            {
                return Err(Anomaly::RoundTripUnseen(write.summary()));
            }
        }
        merged.extend(writes.iter().filter(|write| write.sent_version < previous));
        previous = made;
    }
    state.expect(last, "all writes".to_owned())?;
    Ok(merged)
}
