//! A place in an object, and edits to it. Shares no code with the merge that it helps to check.
//!
//! `spec/parts/name=a/value` is a field of a keyed item, `spec/ports/port=80,protocol=TCP` an item
//! with two keys, and `spec/tags/=a` a member of a set.

use std::fmt;

use serde_json::{Map, Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    /// The keys of an item, or the whole of a set's member.
    Item(Value),
}

impl Place {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            steps: text.split('/').map(Step::parse).collect(),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.steps.iter().zip(&other.steps).all(|(a, b)| a == b)
    }

    pub fn is_item(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Item(_)))
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        let mut steps = self.steps.iter();
        steps.try_fold(object, |parent, step| match step {
            Step::Field(name) => parent.get(name),
            Step::Item(_) => parent.get(step.index_in(parent)?),
        })
    }

    /// Creates whatever is missing on the way. A new item goes last, and a new field is null.
    pub fn entry<'a>(&self, object: &'a mut Value) -> &'a mut Value {
        self.steps.iter().fold(object, |parent, step| match step {
            Step::Field(name) => &mut parent[name],
            Step::Item(keys) => {
                if parent.is_null() {
                    *parent = json!([]);
                }
                let index = step.index_in(parent);
                let items = parent.as_array_mut().unwrap();
                let index = index.unwrap_or_else(|| {
                    items.push(keys.clone());
                    items.len() - 1
                });
                &mut items[index]
            }
        })
    }

    pub fn remove(&self, object: &mut Value) {
        if self.get(object).is_none() {
            return;
        }
        let parent = self.parent().entry(object);
        match self.steps.last().unwrap() {
            Step::Field(name) => parent.as_object_mut().unwrap().shift_remove(name),
            item => {
                let index = item.index_in(parent).unwrap();
                Some(parent.as_array_mut().unwrap().remove(index))
            }
        };
    }

    /// Drops the enclosing map or list if it is empty, as Go's `omitempty` does.
    pub fn omit_empty_parent(&self, object: &mut Value) {
        let parent = self.parent();
        let is_empty = |value: &Value| *value == json!({}) || *value == json!([]);
        if parent.steps.len() > 1 && parent.get(object).is_some_and(is_empty) {
            parent.remove(object);
        }
    }

    fn parent(&self) -> Self {
        Self::new(self.text.rsplit_once('/').unwrap().0)
    }
}

impl Step {
    fn parse(text: &str) -> Self {
        if let Some(member) = text.strip_prefix('=') {
            // A finalizer's name holds a slash.
            return Self::Item(member.replace('|', "/").into());
        }
        let key = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let value = value.parse::<u64>().map_or(value.into(), Value::from);
            Some((name.to_owned(), value))
        };
        let keys: Option<Map<_, _>> = text.split(',').map(key).collect();
        keys.map_or(Self::Field(text.to_owned()), |keys| Self::Item(keys.into()))
    }

    fn index_in(&self, list: &Value) -> Option<usize> {
        list.as_array()?.iter().position(|item| match self {
            Self::Item(Value::Object(keys)) => keys.iter().all(|(name, key)| item[name] == *key),
            Self::Item(member) => item == member,
            Self::Field(_) => false,
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// The JSON merge patch that turns `from` into `to`.
pub fn merge_patch_between(from: &Value, to: &Value) -> Value {
    let (Some(old), Some(new)) = (from.as_object(), to.as_object()) else {
        return to.clone();
    };
    let changed = new.iter().filter(|(name, value)| from[name] != **value);
    let changed = changed.map(|(name, value)| (name, merge_patch_between(&from[name], value)));
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    changed
        .chain(removed.map(|name| (name, Value::Null)))
        .collect()
}
