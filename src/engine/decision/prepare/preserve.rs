//! Gives preserved paths their live values.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
};

use serde_json::{Map, Value};

use crate::engine::{
    children::{self, Child, Key},
    json::same,
    path::{MAX_PATHS, Path, PathCursor},
    schema::Shape,
};

/// What becomes of a map or struct that held only preserved paths, when the live object lacks it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Emptied {
    /// It goes, so that the write is a no-op.
    Goes,
    /// It stays, so that a merge still sees that the other writer removed it.
    Stays,
}

/// `object` with the live value at each of `paths`. Borrowed if it has them already.
pub(crate) fn restore<'a>(
    paths: &[Path],
    object: &'a Value,
    live: &Value,
    shape: Shape<'_>,
    emptied: Emptied,
) -> Cow<'a, Value> {
    let mut result = Cow::Borrowed(object);
    // One cursor follows only so many paths, and `preserve` may hold more.
    for paths in paths.chunks(MAX_PATHS) {
        let walk = Walk {
            paths: PathCursor::new(paths),
            shape,
            emptied,
        };
        let restored = walk.value(Some(&result), Some(live));
        if let Some(restored) = restored.filter(|restored| !same(Some(restored), Some(&result))) {
            result = Cow::Owned(restored);
        }
    }
    result
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    paths: PathCursor<'a>,
    shape: Shape<'a>,
    emptied: Emptied,
}

impl<'a> Walk<'a> {
    fn value(self, own: Option<&Value>, live: Option<&Value>) -> Option<Value> {
        // Copying the whole live metadata would copy its resourceVersion too, and pass a stale write
        // off as fresh. So the object and its metadata are restored field by field.
        let is_whole = self.paths.is_inside() && !self.shape.is_envelope();
        let is_list = own.or(live).is_some_and(Value::is_array);
        match own {
            _ if self.paths.is_astray() || same(own, live) => own.cloned(),
            _ if is_whole || (is_list && self.paths.step(None).is_inside()) => live.cloned(),
            Some(list @ Value::Array(_)) => Some(self.items(list, live)),
            Some(Value::Object(fields)) => {
                let stays = fields.is_empty() || live.is_some() || self.emptied == Emptied::Stays;
                let fields = self.fields(own, live);
                (stays || !fields.is_empty()).then(|| fields.into())
            }
            None | Some(Value::Null) => match self.fields(None, live) {
                fields if fields.is_empty() => own.cloned(),
                fields => Some(fields.into()),
            },
            Some(scalar) => Some(scalar.clone()),
        }
    }

    /// The client's copy comes first here, so that its fields keep their order.
    fn fields(self, own: Option<&Value>, live: Option<&Value>) -> Map<String, Value> {
        let restored = |field: Child<'_, 'a, 2>| {
            let [own, live] = field.values;
            let value = if field.is_fixed() {
                own.cloned()
            } else {
                self.enter(&field.segment(), field.shape()).value(own, live)
            };
            Some((field.segment().into_owned(), value?))
        };
        children::fields([own, live], self.shape)
            .filter_map(restored)
            .collect()
    }

    /// An item that the client adds has no live values to keep, and one that it removes cannot be
    /// kept in part. So only the items that both lists hold are restored.
    fn items(self, own: &Value, live: Option<&Value>) -> Value {
        let restored = |item: &Value, counterpart: Option<(usize, &Value)>| match counterpart {
            Some((index, live)) => {
                let inner = self.enter(&index.to_string(), self.shape.item());
                inner.value(Some(item), Some(live)).unwrap_or_default()
            }
            None => item.clone(),
        };
        let Some(items) = children::items([Some(own), live], self.shape) else {
            let (own, live) = (as_slice(Some(own)), as_slice(live));
            let pairs = own.iter().zip(pair_without_keys(own, live));
            return pairs
                .map(|(item, index)| restored(item, index.and_then(|it| Some((it, live.get(it)?)))))
                .collect();
        };
        let paired = items.filter_map(|item| match (item.key, item.values) {
            (Key::Item(_, [_, index]), [Some(own), live]) => Some(restored(own, index.zip(live))),
            _ => None,
        });
        paired.collect()
    }

    fn enter(self, segment: &str, shape: Shape<'a>) -> Self {
        Self {
            paths: self.paths.step(Some(segment)),
            shape,
            ..self
        }
    }
}

fn as_slice(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The live index of each edited item. By position alone, an insertion or removal would move
/// preserved values from one item to its neighbour. So items that are unchanged, wherever they
/// stand, are set aside, and the rest pair up in order only if there are as many on each side.
fn pair_without_keys(own: &[Value], live: &[Value]) -> Vec<Option<usize>> {
    let differs = |index: &usize| own.get(*index) != live.get(*index);
    let mut unclaimed: HashMap<&Value, VecDeque<usize>> = HashMap::new();
    for (index, item) in live.iter().enumerate().filter(|(index, _)| differs(index)) {
        unclaimed.entry(item).or_default().push_back(index);
    }
    let mut edited = Vec::new();
    for (index, item) in own.iter().enumerate().filter(|(index, _)| differs(index)) {
        if unclaimed
            .get_mut(item)
            .and_then(VecDeque::pop_front)
            .is_none()
        {
            edited.push(index);
        }
    }
    let mut replaced: Vec<_> = unclaimed.into_values().flatten().collect();
    replaced.sort_unstable();
    let pairs: HashMap<_, _> = edited
        .iter()
        .zip(&replaced)
        .filter(|_| edited.len() == replaced.len())
        .collect();
    (0..own.len())
        .map(|index| pairs.get(&index).map(|live| **live))
        .collect()
}
