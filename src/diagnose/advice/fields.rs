//! The fields of a conflict, from `managedFields` and from the API server's messages.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::engine::{
    ownership::FieldSet,
    parking::Place,
    path::{Atom, Element, Path, push_segment},
    schema::{ObjectLayout, Shape},
};

/// An entry that owns one of these and nothing in it only created the map or list.
const CONTAINERS: [&[&str]; 6] = [
    &["data"],
    &["spec"],
    &["metadata", "annotations"],
    &["metadata", "finalizers"],
    &["metadata", "labels"],
    OWNER_REFERENCES,
];
pub(super) const OWNER_REFERENCES: &[&str] = &["metadata", "ownerReferences"];

/// No deeper object can be read, and sets of fields are walked by recursion.
const MAX_DEPTH: usize = 128;

/// Maps of strings, whose keys often hold dots. The first two are such maps only at the top.
const MAPS: [&str; 7] = [
    "data",
    "binaryData",
    "annotations",
    "labels",
    "limits",
    "nodeSelector",
    "requests",
];

/// The fields whose value an apply could change. Members of sets, keys of items and owner
/// references can only be added or dropped, which never conflicts.
pub(crate) fn values_in(set: &FieldSet) -> BTreeSet<Place> {
    let mut places = BTreeSet::new();
    collect_values(set, &mut Vec::new(), &mut places);
    places
}

fn collect_values(set: &FieldSet, place: &mut Place, places: &mut BTreeSet<Place>) {
    for (element, child) in set.children() {
        let holds_values = match (place.last(), element) {
            (Some(Element::Key(keys)), Element::Field(name)) => keys.iter().all(|it| it.0 != *name),
            (_, Element::Field(_)) => true,
            (_, Element::Key(_)) => !child.is_leaf() && !is_at(place, OWNER_REFERENCES),
            _ => false,
        };
        place.push(element.clone());
        if holds_values && !child.is_leaf() {
            collect_values(child, place, places);
        } else if holds_values && !CONTAINERS.iter().any(|names| is_at(place, names)) {
            places.insert(place.clone());
        }
        place.pop();
    }
}

pub(crate) fn is_at(place: &[Element], names: &[&str]) -> bool {
    place.len() == names.len() && lies_in(place, names)
}

pub(crate) fn lies_in(place: &[Element], names: &[&str]) -> bool {
    let is_named =
        |(element, name): (&Element, &&str)| matches!(element, Element::Field(own) if own == name);
    place.len() >= names.len() && place.iter().zip(names).all(is_named)
}

/// The path of a registration that covers `place`. An item becomes `*`, so it holds no values, but it
/// also covers the other items.
pub(crate) fn pattern(place: &[Element]) -> Option<Path> {
    let mut pointer = String::new();
    for element in place {
        match element {
            // A path has no escape for this key, and would stand for all of its neighbours.
            Element::Field(name) if name == "*" => return None,
            Element::Field(name) => push_segment(&mut pointer, name),
            _ => pointer.push_str("/*"),
        }
    }
    pointer.parse().ok()
}

/// Reads `.spec.containers[name="app"].image`. The API server does not escape a dot in a key, so
/// this is a guess unless the key is in a well-known map. Only [`find`] is sure.
pub(crate) fn from_message(field: &str) -> Option<Place> {
    let (mut place, mut rest) = (Place::new(), field);
    let mut is_in_map = false;
    while !rest.is_empty() {
        if place.len() == MAX_DEPTH {
            return None;
        } else if rest.starts_with('[') {
            let item;
            (item, rest) = rest.split_at(item_length(rest)?);
            place.push(parse_item(&item[1..item.len() - 1])?);
            is_in_map = false;
            continue;
        }
        let text = rest.strip_prefix('.')?;
        let end = text.find(['.', '[']).filter(|_| !is_in_map);
        let name;
        (name, rest) = text.split_at(end.unwrap_or(text.len()));
        is_in_map = MAPS[if place.is_empty() { 0 } else { 2 }..].contains(&name);
        place.push(Some(name).filter(|it| !it.is_empty()).map(Element::field)?);
    }
    Some(place).filter(|it| !it.is_empty())
}

/// Reads `port=80,protocol="TCP"`, or `="member"` of a set.
fn parse_item(mut text: &str) -> Option<Element> {
    let mut keys = Vec::new();
    while !text.is_empty() {
        let (name, rest) = text.split_once('=')?;
        let length = unquoted_position(rest, b',').unwrap_or(rest.len());
        let value = serde_json::from_str(&rest[..length]).ok()?;
        if name.is_empty() {
            return Some(Element::Value(Atom::of(&value)));
        }
        keys.push((name.to_owned(), Atom::of(&value)));
        text = rest.get(length + 1..).unwrap_or_default();
    }
    keys.sort();
    Some(Element::Key(keys))
}

/// How long the `[name="a]b"]` is that `text` starts with.
pub(crate) fn item_length(text: &str) -> Option<usize> {
    Some(unquoted_position(text, b']')? + 1)
}

fn unquoted_position(text: &str, wanted: u8) -> Option<usize> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_it = |byte: u8| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == wanted && !is_quoted
    };
    text.bytes().take(1024).position(is_it)
}

/// As in the API server's messages.
pub(crate) fn dotted(place: &[Element]) -> String {
    let spell = |element: &Element| match element {
        Element::Field(name) => format!(".{name}"),
        Element::Key(keys) => {
            let pairs = keys.iter().map(|(name, value)| format!("{name}={value}"));
            format!("[{}]", Vec::from_iter(pairs).join(","))
        }
        Element::Value(member) => format!("[={member}]"),
        Element::Index(index) => format!("[{index}]"),
    };
    place.iter().map(spell).collect()
}

/// As `computed_fields` takes it: a map's key in brackets, and an item by its index in `object`. Labels
/// and annotations are computed already, and a change to one sends them all.
pub(super) fn attribute(
    place: &[Element],
    mut shape: Shape<'_>,
    object: Option<&Value>,
) -> Option<String> {
    let (mut text, mut parent) = (String::new(), "");
    for (depth, element) in place.iter().enumerate() {
        if let Element::Field(name) = element {
            let is_key = shape.object_layout() == ObjectLayout::Map
                || (shape.is_guessed() && MAPS.contains(&parent))
                || name.contains('.');
            text += &if is_key {
                format!("[{name:?}]")
            } else {
                format!(".{name}")
            };
            (shape, parent) = (shape.field(name), name);
        } else {
            let items = value_at(object?, &place[..depth])?.as_array()?;
            text += &format!(
                "[{}]",
                items.iter().position(|it| element.may_identify(it))?
            );
            (shape, parent) = (shape.item(), "");
        }
    }
    (!lies_in(place, &["metadata"])).then(|| format!("{:?}", text.trim_start_matches('.')))
}

/// The member of `set` that is spelt like `guess`, wherever its keys have dots.
pub(super) fn find(set: &FieldSet, guess: &[Element]) -> Option<Place> {
    if guess.is_empty() {
        return set.is_member().then(Place::new);
    }
    let mut name = String::new();
    guess.iter().enumerate().find_map(|(index, element)| {
        let step = match element {
            Element::Field(part) => {
                name = if index == 0 {
                    part.clone()
                } else {
                    format!("{name}.{part}")
                };
                Element::field(&name)
            }
            item if index == 0 => item.clone(),
            _ => return None,
        };
        let rest = find(set.child(&step)?, &guess[index + 1..])?;
        Some([step].into_iter().chain(rest).collect())
    })
}

/// The value at `place` in an object or a manifest.
pub(super) fn value_at<'a>(object: &'a Value, place: &[Element]) -> Option<&'a Value> {
    place.iter().try_fold(object, |value, step| match step {
        Element::Field(name) => value.get(name),
        item => value.as_array()?.iter().rfind(|it| item.may_identify(it)),
    })
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        // Charts write a line break in base64 where the API asks for some value.
        Value::String(text) => matches!(text.trim(), "" | "Cg=="),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

pub(super) fn is_bundle(place: &[Element]) -> bool {
    matches!(place.last(), Some(Element::Field(name)) if name == "caBundle")
}

/// The first few of `items`, for a sentence.
pub(crate) fn listed<T: ToString>(items: impl ExactSizeIterator<Item = T>) -> String {
    const MOST: usize = 4;
    let all = items.len();
    let first = Vec::from_iter(items.take(MOST).map(|it| it.to_string())).join(", ");
    match all {
        0 => "a field".to_owned(),
        1..=MOST => first,
        _ => format!("{first} and {} more", all - MOST),
    }
}
