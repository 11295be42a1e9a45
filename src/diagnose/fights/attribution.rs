//! Who made a write, as far as `managedFields` tell.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::engine::{
    json::Difference,
    ownership::{Entry, FieldSet, entries},
    path::Element,
    registration::OWN_NAME,
};

type Managers = BTreeSet<String>;

pub(super) enum Author {
    Set(Managers),
    Removed(Managers),
    LikelyRemoved(Managers),
    /// The API server keeps no `managedFields` for an object that was created empty or had them cleared.
    Untracked,
}

/// One step from a version to the next.
pub(super) struct Transition<'a> {
    before: Owners<'a>,
    after: Owners<'a>,
    /// Empty if the write left no trace.
    writers: Managers,
}

struct Owners<'a> {
    object: &'a Value,
    sets: Vec<(&'a str, FieldSet)>,
}

impl<'a> Transition<'a> {
    pub(super) fn new(before: &'a Value, after: &'a Value, differences: &[Difference<'_>]) -> Self {
        let owners = Owners::of(after);
        // Times count whole seconds, so in a fast fight only the owners of new values give the writer away.
        let is_newer = |entry: &Entry<'_>| !entries(before).any(|old| stamp(old) == stamp(*entry));
        let stamped = entries(after)
            .filter(is_newer)
            .map(Entry::manager)
            .filter(|manager| *manager != OWN_NAME);
        let mut writers: Managers = stamped.map(str::to_owned).collect();
        if writers.is_empty() {
            writers.extend(
                differences
                    .iter()
                    .flat_map(|difference| owners.behind(difference)),
            );
        }
        Self {
            before: Owners::of(before),
            after: owners,
            writers,
        }
    }

    pub(super) fn author_of(&self, difference: &Difference<'_>) -> Author {
        let writers = self.writers.clone();
        if self.before.sets.is_empty() && self.after.sets.is_empty() && !is_in_status(difference) {
            Author::Untracked
        } else if !written(difference).is_empty() {
            Author::Set(writers)
        } else if writers.is_empty() {
            Author::LikelyRemoved(self.neighbours(difference))
        } else {
            Author::Removed(writers)
        }
    }

    /// The managers that still own something nearest to what was removed, without its own owners.
    fn neighbours(&self, removal: &Difference<'_>) -> Managers {
        let victims: Managers = match (removal.before, removal.after) {
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                let gone = old
                    .iter()
                    .enumerate()
                    .filter(|(_, item)| !new.contains(item));
                gone.flat_map(|(index, _)| {
                    self.before
                        .at(&[removal.path.as_slice(), &[index.to_string()]].concat())
                })
                .collect()
            }
            _ => self.before.at(&removal.path),
        };
        // Whoever wrote the spec is no suspect for the status.
        let shortest = usize::from(is_in_status(removal));
        let mut parents = (shortest..=removal.path.len())
            .rev()
            .filter_map(|length| removal.path.get(..length));
        let others = |parent| {
            Some(&self.after.reaching(parent) - &victims).filter(|others| !others.is_empty())
        };
        parents.find_map(others).unwrap_or_default()
    }
}

fn stamp(entry: Entry<'_>) -> [&str; 4] {
    [
        entry.manager(),
        entry.operation(),
        entry.subresource(),
        entry.time(),
    ]
}

impl<'a> Owners<'a> {
    fn of(object: &'a Value) -> Self {
        let writers = entries(object).filter(|entry| entry.manager() != OWN_NAME);
        let sets = writers.filter_map(|entry| Some((entry.manager(), entry.owned_fields().ok()?)));
        Self {
            object,
            sets: sets.collect(),
        }
    }

    /// Those whom a difference left as owners, and who therefore made it.
    fn behind(&self, difference: &Difference<'_>) -> Managers {
        let written = written(difference);
        if written.is_empty() && difference.after.is_some() {
            // A shorter list has an owner only if it is indivisible.
            return self.matching(&difference.path, FieldSet::is_leaf);
        }
        written.iter().flat_map(|path| self.at(path)).collect()
    }

    /// The owners of `path`, or else of the indivisible value that it lies in.
    fn at(&self, path: &[String]) -> Managers {
        let mut parents = (1..path.len())
            .rev()
            .filter_map(|length| path.get(..length));
        let found = |managers: Managers| (!managers.is_empty()).then_some(managers);
        found(self.reaching(path))
            .or_else(|| parents.find_map(|parent| found(self.matching(parent, FieldSet::is_leaf))))
            .unwrap_or_default()
    }

    fn reaching(&self, path: &[String]) -> Managers {
        self.matching(path, |set| !set.is_empty())
    }

    fn matching(&self, path: &[String], test: fn(&FieldSet) -> bool) -> Managers {
        let owns = |set| descend(set, self.object, path).is_some_and(test);
        self.sets
            .iter()
            .filter(|(_, set)| owns(set))
            .map(|(manager, _)| (*manager).to_owned())
            .collect()
    }
}

/// Follows `path` through the set and the object together, since a set names list items by content.
fn descend<'s>(mut set: &'s FieldSet, mut value: &Value, path: &[String]) -> Option<&'s FieldSet> {
    for name in path {
        if let Value::Array(items) = value {
            value = items.get(name.parse::<usize>().ok()?)?;
            (_, set) = set
                .children()
                .find(|(element, _)| identifies(element, value))?;
        } else {
            value = value.get(name)?;
            set = set.child(&Element::field(name))?;
        }
    }
    Some(set)
}

fn identifies(element: &Element, item: &Value) -> bool {
    let equals = |json: String, value: &Value| {
        serde_json::from_str::<Value>(&json).is_ok_and(|parsed| parsed == *value)
    };
    match element {
        Element::Key(keys) => keys.iter().all(|(name, key)| {
            item.get(name)
                .is_some_and(|value| equals(key.to_string(), value))
        }),
        Element::Value(member) => equals(member.to_string(), item),
        Element::Field(_) | Element::Index(_) => false,
    }
}

fn is_in_status(difference: &Difference<'_>) -> bool {
    difference.path.first().is_some_and(|name| name == "status")
}

/// The paths whose present owner made this change: the path itself, or the new items of a list.
/// There are none when something was only taken away.
fn written(difference: &Difference<'_>) -> Vec<Vec<String>> {
    match (difference.before, difference.after) {
        (_, None) => Vec::new(),
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let added = new
                .iter()
                .enumerate()
                .filter(|(_, item)| !old.contains(item));
            added
                .map(|(index, _)| [difference.path.as_slice(), &[index.to_string()]].concat())
                .collect()
        }
        _ => vec![difference.path.clone()],
    }
}
