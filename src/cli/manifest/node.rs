//! A JSON value with what it could not hold itself: its lines, and the keys that were given twice.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    marker::PhantomData,
};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Span, Spanned};

pub(super) struct Node(pub Value, pub Lines);

/// A node from the parser that says where each value stands.
pub(super) struct Yaml(Node);

/// Where a value and its parts stand in the file. In JSON every line is 0.
#[derive(Default)]
pub(super) struct Lines {
    /// For the member of a map, the line of its key.
    pub(super) line: u64,
    /// By key, or by index in a list.
    pub(super) parts: BTreeMap<String, Lines>,
    /// Keys that were written again, with the line of the repeat.
    pub(super) repeated: Vec<(String, u64)>,
    span: Option<Span>,
    /// Whether it is a number that JSON cannot hold.
    is_overflow: bool,
    /// Where its key stands, if that is such a number. The map has a stand-in for it.
    overflowing_key: Option<Span>,
}

impl From<Spanned<Yaml>> for Node {
    fn from(node: Spanned<Yaml>) -> Self {
        let Self(value, mut lines) = node.value.0;
        lines.line = node.referenced.line();
        lines.span = Some(node.defined.span());
        Self(value, lines)
    }
}

impl Node {
    fn scalar<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self(value.into(), Lines::default()))
    }

    /// The items of a list, or else the value alone.
    pub(super) fn into_items(self) -> Vec<Self> {
        let Self(Value::Array(items), mut lines) = self else {
            return vec![self];
        };
        let with_lines = |(index, item): (usize, Value)| {
            Self(
                item,
                lines.parts.remove(&index.to_string()).unwrap_or_default(),
            )
        };
        items.into_iter().enumerate().map(with_lines).collect()
    }
}

impl Lines {
    /// kubectl takes what overflows a float, such as the commit `1234e567`, for text, and prints it
    /// with no quotes.
    pub(super) fn restore_overflows(&self, value: &mut Value, text: &str) {
        let spelling = |span: Option<Span>| {
            let (start, length) = span?.byte_offset().zip(span?.byte_len())?;
            text.get(start as usize..(start + length) as usize)
        };
        if self.is_overflow {
            *value = spelling(self.span).into();
        }
        for (step, lines) in &self.parts {
            let part = match value {
                Value::Array(items) => step.parse().ok().and_then(|at: usize| items.get_mut(at)),
                _ => value.get_mut(step),
            };
            if let Some(part) = part {
                lines.restore_overflows(part, text);
            }
            if let Some(key) = spelling(lines.overflowing_key)
                && let Value::Object(members) = value
                && let Some(part) = members.remove(step)
            {
                members.insert(key.to_owned(), part);
            }
        }
    }

    /// The line of the value at `path`, or else of the nearest value around it.
    pub(super) fn of<Step: AsRef<str>>(&self, path: impl IntoIterator<Item = Step>) -> u64 {
        let mut lines = self;
        for step in path {
            let Some(part) = lines.parts.get(step.as_ref()) else {
                break;
            };
            lines = part;
        }
        lines.line
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor::<Self>(PhantomData))
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor = NodeVisitor::<Spanned<Self>>(PhantomData);
        deserializer.deserialize_any(visitor).map(Self)
    }
}

struct NodeVisitor<Part>(PhantomData<Part>);

impl<'de, Part: Deserialize<'de> + Into<Node>> Visitor<'de> for NodeVisitor<Part> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Node::scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Node::scalar(value)
    }

    /// kubectl sends `2.0`, or Helm's `1e+06`, as an integer.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        let whole = value.to_string().parse::<i64>();
        let mut node = whole.map_or(Node::scalar(value), Node::scalar)?;
        node.1.is_overflow = !value.is_finite();
        Ok(node)
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (mut items, mut lines) = (Vec::new(), Lines::default());
        while let Some(Node(item, part)) = list.next_element()?.map(Part::into) {
            lines.parts.insert(items.len().to_string(), part);
            items.push(item);
        }
        Ok(Node(items.into(), lines))
    }

    /// As in kubectl, the last value of a key counts, even if `<<` brings it, and the key `on` becomes `"true"`.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mut members, mut lines) = (Map::new(), Lines::default());
        let mut merged_keys = BTreeSet::new();
        while let Some(Node(key, of_key)) = map.next_key()?.map(Part::into) {
            let key = match key {
                Value::String(text) => text,
                Value::Bool(_) | Value::Number(_) => key.to_string(),
                _ if of_key.is_overflow => format!("{:?}", of_key.span),
                _ => return Err(A::Error::custom(ODD_KEY)),
            };
            let Node(value, mut part) = map.next_value::<Part>()?.into();
            // In quotes it is longer, and an ordinary key.
            if key == "<<" && of_key.span.is_some_and(|it| it.len() == 2) {
                for Node(source, part) in Node(value, part).into_items().into_iter().rev() {
                    let Value::Object(source) = source else {
                        return Err(A::Error::custom("`<<` takes a map, or a list of maps"));
                    };
                    merged_keys.extend(source.keys().cloned());
                    members.extend(source);
                    lines.parts.extend(part.parts);
                }
                continue;
            }
            let was_merged = merged_keys.remove(&key);
            if members.insert(key.clone(), value).is_some() && !was_merged {
                lines.repeated.push((key.clone(), of_key.line));
            }
            part.line = of_key.line;
            part.overflowing_key = of_key.span.filter(|_| of_key.is_overflow);
            lines.parts.insert(key, part);
        }
        Ok(Node(members.into(), lines))
    }
}

const ODD_KEY: &str =
    "a key must be a string, a number or a boolean; is this an unrendered `{{ template }}`?";
