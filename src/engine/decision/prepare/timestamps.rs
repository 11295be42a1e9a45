//! The timestamps of conditions.
//!
//! A controller stamps a condition with the time at which it noticed a change. Working from an old
//! copy, it notices the same change again, so its two versions differ although they say the same.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::engine::{
    children::{self, Key},
    json::same,
    merge::Sides,
    path::{PathCursor, Trail},
    schema::Shape,
};

const TRANSITION_TIME: &str = "lastTransitionTime";
/// Among the copies, of which the live one comes first.
const REQUEST: usize = 1;

type Condition = Map<String, Value>;

/// Gives each condition of `request` that it changed the times of the live one, as far as the
/// registration says that they are no news.
pub(crate) struct Retime<'a> {
    pub shape: Shape<'a>,
    pub recomputed: PathCursor<'a>,
    pub accepts_same_values: bool,
}

impl Retime<'_> {
    pub(crate) fn may_act(&self) -> bool {
        self.accepts_same_values || !self.recomputed.is_astray()
    }

    /// Each list of conditions that gets other times, by its JSON Pointer in the request.
    pub(crate) fn changes(
        &self,
        sides: Sides<Option<&Value>>,
        trail: &Trail<'_>,
    ) -> Vec<(String, Value)> {
        let Sides {
            base,
            request,
            live,
        } = sides;
        if !self.may_act() || live.is_none() || same(request, base) || same(request, live) {
            return Vec::new();
        }
        if let Some(sent) = request
            .and_then(Value::as_array)
            .filter(|_| self.shape.is_conditions())
        {
            let mut retimed = sent.clone();
            self.conditions(base, &mut retimed, live);
            return Vec::from_iter(
                (retimed != *sent).then(|| (trail.location().pointer, retimed.into())),
            );
        }
        // A base whose items cannot be told apart holds none of them.
        let items = children::items([live, request, base], self.shape);
        let items = items.or_else(|| children::items([live, request, None], self.shape));
        let mut changes = Vec::new();
        for child in
            children::fields([live, request, base], self.shape).chain(items.into_iter().flatten())
        {
            let inner = Retime {
                shape: child.shape(),
                recomputed: self.recomputed.step(Some(&child.segment())),
                ..*self
            };
            let trail = match &child.key {
                Key::Field(name) if !child.is_fixed() && child.values[REQUEST].is_some() => {
                    Trail::Field(trail, name)
                }
                Key::Item(element, [_, Some(index), _]) => Trail::Item(trail, element, *index),
                _ => continue,
            };
            changes.extend(inner.changes(Sides::from_live_first(child.values), &trail));
        }
        changes
    }

    /// Conditions go by their type, also in a list that its schema leaves atomic.
    fn conditions(&self, base: Option<&Value>, request: &mut [Value], live: Option<&Value>) {
        let (base, live) = (by_type(base), by_type(live));
        for sent in request {
            let kind = sent["type"].as_str().unwrap_or_default();
            let read = base.get(kind).map(|found| found.map(|(_, read)| read));
            let stored = live.get(kind).copied().flatten();
            let (Some(sent), Some((index, stored))) = (sent.as_object_mut(), stored) else {
                continue;
            };
            if read == Some(Some(sent)) {
                continue;
            }
            let time = self
                .recomputed
                .step(Some(&index.to_string()))
                .step(Some(TRANSITION_TIME));
            if let Some(since) = stored.get(TRANSITION_TIME)
                && time.is_inside()
                && sent.get("status") == stored.get("status")
                && let Some(stamped) = sent.get_mut(TRANSITION_TIME)
            {
                stamped.clone_from(since);
            }
            if self.accepts_same_values
                && read != Some(Some(stored))
                && differ_only_in_time(sent, stored)
            {
                sent.clone_from(stored);
            }
        }
    }
}

/// Each condition with its index. A type that two conditions share names neither.
fn by_type(list: Option<&Value>) -> HashMap<&str, Option<(usize, &Condition)>> {
    let mut conditions = HashMap::new();
    for (index, item) in list
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .enumerate()
    {
        if let Some(kind) = item["type"].as_str() {
            conditions
                .entry(kind)
                .and_modify(|shared| *shared = None)
                .or_insert(item.as_object().map(|fields| (index, fields)));
        }
    }
    conditions
}

fn differ_only_in_time(a: &Condition, b: &Condition) -> bool {
    a.keys().chain(b.keys()).all(|name| {
        let (a, b) = (a.get(name), b.get(name));
        a == b || (is_time(a) && is_time(b))
    })
}

/// A time that is not set is absent or null.
pub(crate) fn is_time(value: Option<&Value>) -> bool {
    match value {
        None | Some(Value::Null) => true,
        Some(value) => value
            .as_str()
            .is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok()),
    }
}
