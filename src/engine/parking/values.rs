//! Finds the value at a place. A place names the keys of each list on its way, so this needs no schema.

use std::{cell::RefCell, collections::HashMap};

use serde_json::{Map, Value};

use crate::engine::{
    json::same,
    path::{Atom, Element, push_segment},
};

/// The positions of a list's items, by their identity.
type Index = HashMap<Element, Vec<usize>>;

pub(super) struct Values<'a> {
    object: &'a Value,
    /// By a list's pointer and the names of its keys. Searching it for each item would be quadratic.
    indexes: RefCell<HashMap<(String, Vec<String>), Index>>,
}

impl<'a> Values<'a> {
    pub(super) fn of(object: &'a Value) -> Self {
        Self {
            object,
            indexes: RefCell::default(),
        }
    }

    /// Usually one value or none. Some lists, such as a container's `env`, may hold a key twice.
    pub(super) fn at(&self, place: &[Element]) -> Vec<&'a Value> {
        let found = self.find(place).into_iter();
        found.map(|(_, value)| value).collect()
    }

    pub(super) fn agree_with(&self, other: &Values<'_>, place: &[Element]) -> bool {
        let (own, theirs) = (self.at(place), other.at(place));
        own.len() == theirs.len() && own.iter().zip(theirs).all(|(a, b)| same(Some(a), Some(b)))
    }

    /// A JSON Pointer, which names items by index and so holds no values. `None` if an item on the way is
    /// missing or ambiguous.
    pub(super) fn pointer(&self, place: &[Element]) -> Option<String> {
        let fields_start = place
            .iter()
            .rposition(|it| !matches!(it, Element::Field(_)));
        let (to_item, fields) = place.split_at(fields_start.map_or(0, |last| last + 1));
        let [(mut pointer, _)] = <[_; 1]>::try_from(self.find(to_item)).ok()?;
        for field in fields {
            if let Element::Field(name) = field {
                push_segment(&mut pointer, name);
            }
        }
        Some(pointer)
    }

    fn find(&self, place: &[Element]) -> Vec<(String, &'a Value)> {
        let root = vec![(String::new(), self.object)];
        place.iter().fold(root, |found, element| {
            let each = found.into_iter();
            each.flat_map(|(pointer, value)| self.step(&pointer, value, element))
                .collect()
        })
    }

    fn step(&self, pointer: &str, value: &'a Value, element: &Element) -> Vec<(String, &'a Value)> {
        let child = |segment: &str, child: Option<&'a Value>| {
            let mut pointer = pointer.to_owned();
            push_segment(&mut pointer, segment);
            Some((pointer, child.filter(|child| !child.is_null())?))
        };
        let names = match element {
            Element::Field(name) => return Vec::from_iter(child(name, value.get(name))),
            Element::Key(keys) => keys.iter().map(|(name, _)| name.clone()).collect(),
            Element::Value(_) | Element::Index(_) => Vec::new(),
        };
        let mut indexes = self.indexes.borrow_mut();
        let index = indexes.entry((pointer.to_owned(), names));
        let index = index.or_insert_with_key(|(_, names)| index_by(names, value));
        let positions = index.get(element).into_iter().flatten();
        positions
            .filter_map(|position| child(&position.to_string(), value.get(position)))
            .collect()
    }
}

fn index_by(names: &[String], list: &Value) -> Index {
    let mut index = Index::new();
    for (position, item) in list.as_array().into_iter().flatten().enumerate() {
        let identity = match names {
            [] => Element::Value(Atom::of(item)),
            _ => Element::key(
                names
                    .iter()
                    .filter_map(|name| Some((name, item.get(name)?))),
            ),
        };
        index.entry(identity).or_default().push(position);
    }
    index
}

/// Sets the value at a [pointer](Values::pointer). The API server omits a map that it finds empty, so
/// missing ones are made.
pub(super) fn set(object: &mut Value, pointer: &str, value: Value) -> Option<()> {
    let pointer = json_patch::jsonptr::Pointer::parse(pointer).ok()?;
    let target = pointer.tokens().try_fold(object, |parent, token| {
        if parent.is_null() {
            *parent = Map::new().into();
        }
        match parent {
            Value::Object(fields) => Some(fields.entry(token.decoded()).or_insert(Value::Null)),
            list => list.get_mut(token.decoded().parse::<usize>().ok()?),
        }
    })?;
    *target = value;
    Some(())
}
