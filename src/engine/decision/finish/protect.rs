//! An apply keeps each live value at a protected path that its manager does not own.
//!
//! Such a path was released from the program that looks after it, so the API server no longer refuses the
//! apply. The release went by field manager, and a colleague may run the same Helm. So this goes by field
//! manager too, whoever sends the apply.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{entries::keep_if_unchanged, patch};
use crate::engine::{
    children,
    decision::{
        Decision, Outcome, Reason, Write,
        classify::{may_be_apply, own_entry},
        refusal::Refusal,
    },
    json::same,
    ownership::{Changes, Entry, FieldSet, carry_owners, entries, set_entries},
    path::{Element, Path, PathCursor, Trail},
    registration::{Mode, RegisteredClient},
    schema::{ObjectLayout, Shape},
};

/// A warning names only the first few.
const MAX_NAMED: usize = 100;

/// `decision`, amended so that the write changes no protected value. `protectors` are those of the write.
pub(crate) fn protect(
    decision: Decision,
    write: &Write,
    shape: Shape<'_>,
    protectors: &[&RegisteredClient],
) -> Decision {
    let is_refused = decision.outcome() == Outcome::Conflict
        || (write.has_other_version() && !decision.patches());
    // A registration in Audit mode may speak only if nothing is really done.
    let enforces = decision.patches()
        || protectors
            .iter()
            .any(|found| found.spec.mode == Mode::Enforce);
    let acting = protectors
        .iter()
        .filter(|found| (found.spec.mode == Mode::Enforce) == enforces);
    let (Some(live), Some(first), false) = (&write.live, acting.clone().next(), is_refused) else {
        return decision;
    };
    let paths = Vec::from_iter(
        acting
            .flat_map(|found| found.spec.protected_paths())
            .cloned(),
    );
    let rewritten = decision.result.as_ref().filter(|_| decision.patches());
    let amended = amend(
        write,
        rewritten.unwrap_or(&write.object),
        live,
        shape,
        &paths,
    );
    match amended {
        Ok(None) => decision,
        // The takeover would remove the entry that shows an update, and the next webhook entry would then
        // take the write for an apply. So it is left to the sweep.
        Ok(Some(_))
            if decision.reason == Reason::TakenOver
                && !may_be_apply(write, &write.object, live) =>
        {
            Decision::new(Reason::NothingToDo).by(first)
        }
        Ok(Some(amended)) if decision.patches() && decision.outcome() == Outcome::Rebased => {
            Decision {
                patch: amended.patch,
                result: amended.result,
                yielded: amended.yielded,
                ..decision
            }
        }
        Ok(Some(amended)) => amended.by(first),
        Err(refusal) => Decision::from(refusal).by(first),
    }
}

/// `None` if `object` neither changes nor claims a protected value.
fn amend(
    write: &Write,
    object: &Value,
    live: &Value,
    shape: Shape<'_>,
    paths: &[Path],
) -> Result<Option<Decision>, Refusal> {
    if !may_be_apply(write, object, live) {
        return Ok(None);
    }
    let applied = |copy| own_entry(write, copy).map_or(Ok(FieldSet::default()), Entry::fields);
    let mut updated = FieldSet::default();
    for entry in entries(object).filter(|entry| {
        !entry.is_apply() && Some(entry.manager()) == write.field_manager.as_deref()
    }) {
        updated.extend(entry.fields()?);
    }
    let (owned, claimed) = (applied(live)?, applied(object)?);
    let mut restorer = Restorer::default();
    let mut result = object.clone();
    for path in paths {
        let cursor = Cursor {
            shape,
            path: PathCursor::new(std::slice::from_ref(path)),
            owned: Some(&owned),
            claimed: Some(&claimed),
            updated: Some(&updated),
        };
        result = restorer
            .value(Some(result), live, cursor, &Trail::Root)
            .unwrap_or_default();
    }
    if restorer.kept.is_empty() {
        return Ok(None);
    }
    let kept = Changes {
        written: restorer.kept,
        ..Changes::default()
    };
    set_entries(&mut result, carry_owners(object, live, &kept)?);
    keep_if_unchanged(&mut result, live, shape)?;
    let patch = patch::checked(&write.object, &result)?;
    Ok(Some(Decision {
        yielded: restorer.restored,
        ..Decision::rewritten(Reason::Yielded, patch, result)
    }))
}

/// One place on the way along a protected path, with the manager's fields there.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    shape: Shape<'a>,
    path: PathCursor<'a>,
    /// By its applies, before this write and after it.
    owned: Option<&'a FieldSet>,
    claimed: Option<&'a FieldSet>,
    /// By its updates, which may change a protected value like anyone's.
    updated: Option<&'a FieldSet>,
}

#[derive(Default)]
struct Restorer {
    /// The places that keep their live value and their live owners.
    kept: FieldSet,
    /// Those of them that the apply would have changed, as JSON Pointers.
    restored: Vec<String>,
}

impl Restorer {
    fn value(
        &mut self,
        sent: Option<Value>,
        live: &Value,
        cursor: Cursor<'_>,
        trail: &Trail<'_>,
    ) -> Option<Value> {
        if cursor.path.is_astray() || (same(sent.as_ref(), Some(live)) && cursor.claimed.is_none())
        {
            return sent;
        }
        let is_item = matches!(trail, Trail::Item(..));
        match (sent, live) {
            (Some(Value::Object(sent)), Value::Object(live))
                if cursor.shape.object_layout() != ObjectLayout::Atomic =>
            {
                Some(self.fields(sent, live, cursor, trail).into())
            }
            // An apply that drops a struct takes the released fields in it along, and may leave a null.
            // Half an item would not be valid.
            (sent @ (None | Some(Value::Null)), Value::Object(live))
                if cursor.shape.object_layout() != ObjectLayout::Atomic && !is_item =>
            {
                let fields = self.fields(Map::new(), live, cursor, trail);
                if fields.is_empty() {
                    sent
                } else {
                    Some(fields.into())
                }
            }
            (sent, _) => match [sent.as_ref(), Some(live)]
                .map(|list| children::identify_each(list, cursor.shape.list_layout()).map(numbered))
            {
                // The API server may record a list whole whose keys are only a convention.
                [Some(own), Some(live)] if !cursor.shape.is_guessed() => {
                    let items = self.items(&own, &live, cursor, trail);
                    (sent.is_some() || !items.is_empty()).then(|| items.into())
                }
                _ => self.whole(sent, live, cursor, trail),
            },
        }
    }

    fn fields(
        &mut self,
        mut sent: Map<String, Value>,
        live: &Map<String, Value>,
        cursor: Cursor<'_>,
        trail: &Trail<'_>,
    ) -> Map<String, Value> {
        for (name, live) in live.iter().filter(|(name, _)| !cursor.shape.is_fixed(name)) {
            let inner = cursor.enter(&Element::field(name), Some(name), cursor.shape.field(name));
            let own = sent.get_mut(name).map(Value::take);
            if let Some(value) = self.value(own, live, inner, &Trail::Field(trail, name)) {
                sent.insert(name.clone(), value);
            }
        }
        sent
    }

    fn items(
        &mut self,
        sent: &NumberedItems<'_>,
        live: &NumberedItems<'_>,
        cursor: Cursor<'_>,
        trail: &Trail<'_>,
    ) -> Vec<Value> {
        let dropped = live.keys().filter(|key| !sent.contains_key(*key));
        let item = |key @ (element, _): &(Element, usize)| {
            let own = sent.get(key).copied().cloned();
            let Some((index, _, live)) = live.get_full(key) else {
                return own;
            };
            let inner = cursor.enter(element, None, cursor.shape.item());
            self.value(own, live, inner, &Trail::Item(trail, element, index))
        };
        sent.keys().chain(dropped).filter_map(item).collect()
    }

    fn whole(
        &mut self,
        sent: Option<Value>,
        live: &Value,
        cursor: Cursor<'_>,
        trail: &Trail<'_>,
    ) -> Option<Value> {
        let is_updated = cursor.updated.is_some() && cursor.claimed.is_none();
        if !cursor.path.is_inside() || cursor.owned.is_some() || is_updated {
            return sent;
        }
        let location = trail.location();
        if !same(sent.as_ref(), Some(live)) && self.restored.len() < MAX_NAMED {
            self.restored.push(location.pointer);
        }
        self.kept.extend(FieldSet::of_path(location.elements));
        Some(live.clone())
    }
}

/// Some lists, such as a container's `env`, may hold a key twice. So each item also has the number of
/// earlier ones with its key.
type NumberedItems<'a> = IndexMap<(Element, usize), &'a Value>;

fn numbered(items: Vec<(Element, &Value)>) -> NumberedItems<'_> {
    let mut seen = HashMap::<Element, usize>::new();
    let number = |(element, item): (Element, _)| {
        let earlier = seen.entry(element.clone()).and_modify(|count| *count += 1);
        ((element, *earlier.or_default()), item)
    };
    items.into_iter().map(number).collect()
}

impl<'a> Cursor<'a> {
    /// An item has no `name`, so only `*` leads to it.
    fn enter(self, element: &Element, name: Option<&str>, shape: Shape<'a>) -> Self {
        let inner = |fields: Option<&'a FieldSet>| fields?.child(element);
        Self {
            shape,
            path: self.path.step(name),
            owned: inner(self.owned),
            claimed: inner(self.claimed),
            updated: inner(self.updated),
        }
    }
}
