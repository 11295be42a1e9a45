//! Follows some fields of a stale write through the later versions of its object.

use serde_json::Value;

use crate::engine::{
    decision::{
        Between,
        compare::{Authors, Finder, Place},
        prepare::timestamps::is_time,
        update::{Update, keyed_lists},
    },
    json::same,
    merge::Sides,
    path::{Element, Trail},
    schema::{KeyedList, ResourceType},
};

/// The paths and three copies of each value are kept for as long as the client may take to retry.
const MAX_KEPT_BYTES: usize = 96 << 10;

/// It holds values, so it is never logged or stored.
pub(super) struct Follower {
    pub fields: Vec<Field>,
    manager: Option<String>,
    keyed_lists: Vec<KeyedList>,
    kept_bytes: usize,
}

pub(super) struct Field {
    /// The way to it in the stored object, which differs from that in the request for a Scale.
    pub elements: Vec<Element>,
    pub values: Sides<Option<Value>>,
    pub is_condition: bool,
    pub is_in_status: bool,
}

/// The first version that changes a followed field.
pub(super) struct Next<'a> {
    /// One for each field.
    pub values: Vec<Option<&'a Value>>,
    /// Another writer came first, so the client is not seen in the same situation again.
    pub is_overtaken: bool,
}

impl Follower {
    pub(super) fn new(update: &Update<'_>, base: &Value) -> Self {
        let manager = Authors::new(update, base, &Between::Assumed).manager();
        Self {
            fields: Vec::new(),
            manager: manager.map(str::to_owned),
            keyed_lists: keyed_lists(update.rules, update.resource),
            kept_bytes: 0,
        }
    }

    /// Returns whether there was room for it.
    pub(super) fn add(
        &mut self,
        update: &Update<'_>,
        place: &Place<'_>,
        trail: &Trail<'_>,
    ) -> bool {
        let Sides {
            base,
            request,
            live,
        } = place.values;
        let texts = [base, request, live]
            .into_iter()
            .flatten()
            .map(|it| it.to_string().len());
        self.kept_bytes += trail.length() + texts.sum::<usize>();
        let replicas = || {
            update
                .resource
                .replicas_fields()
                .into_iter()
                .map(Element::Field)
                .collect()
        };
        self.fields.extend(self.is_whole().then(|| {
            Field {
                elements: if update.write.is_scale() {
                    replicas()
                } else {
                    trail.location().elements
                },
                values: Sides {
                    base,
                    request,
                    live,
                }
                .map(Option::<&Value>::cloned),
                is_condition: place.is_condition(),
                is_in_status: place.is_in_status,
            }
        }));
        self.is_whole()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.kept_bytes <= MAX_KEPT_BYTES
    }

    /// `None` if each field of `version` `is_unchanged`.
    pub(super) fn next<'a>(
        &'a self,
        version: &'a Value,
        resource: &'a ResourceType,
        is_unchanged: impl Fn(Option<&Value>, Option<&Value>) -> bool,
    ) -> Option<Next<'a>> {
        let shape = resource.whole_shape().with_keyed_lists(&self.keyed_lists);
        let sides = Sides {
            base: version,
            request: version,
            live: version,
        };
        let mut finder = Finder::below(Place::root(sides, shape));
        let (mut values, mut has_changed, mut is_overtaken) = (Vec::new(), false, false);
        for field in &self.fields {
            let place = finder.at(&field.elements);
            if !is_unchanged(place.values.live, field.values.live.as_ref()) {
                has_changed = true;
                is_overtaken |= self.is_others(&place);
            }
            values.push(place.values.live);
        }
        has_changed.then_some(Next {
            values,
            is_overtaken,
        })
    }

    /// Whether another manager than the client surely set the value. A removal has no owner, and a write
    /// that set no value has no known manager.
    fn is_others(&self, place: &Place<'_>) -> bool {
        let mut owners = place.live_owners.entries().peekable();
        (self.manager.as_ref())
            .is_some_and(|own| owners.peek().is_some() && owners.all(|it| it.manager() != own))
    }
}

impl Field {
    pub(super) fn sides(&self) -> Sides<Option<&Value>> {
        self.values.as_ref().map(Option::as_ref)
    }

    /// Whether a client may work it out afresh on each pass: it is a condition or a number. A ConfigMap has
    /// no other way to keep a number than as text. Elsewhere, digits are more often an ID or a lease.
    pub(super) fn is_gauge(&self) -> bool {
        let Sides {
            base,
            request,
            live,
        } = self.sides();
        let may_be_text = self.elements.first() == Some(&Element::field("data"));
        let is_amount =
            |value: &Value| (value.is_number() || may_be_text) && number(Some(value)).is_some();
        self.is_condition || [base, request, live].into_iter().flatten().all(is_amount)
    }
}

/// A time is stamped anew on each pass, and a zero is often stored as absent.
pub(super) fn is_alike(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            let mut pairs = a
                .keys()
                .chain(b.keys())
                .map(|name| (a.get(name), b.get(name)));
            pairs.all(|(a, b)| is_alike(a, b) || (is_time(a) && is_time(b)))
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(Some(a), Some(b)))
        }
        (Some(Value::String(_)), Some(Value::String(_))) if is_time(a) && is_time(b) => true,
        (Some(only), None) | (None, Some(only)) => {
            only.is_null() || number(Some(only)) == Some(0.0)
        }
        _ => same(a, b),
    }
}

/// ConfigMaps and annotations keep their numbers as text.
pub(super) fn number(value: Option<&Value>) -> Option<f64> {
    match value {
        None => Some(0.0),
        Some(Value::String(text)) => text.trim().parse().ok().filter(|it: &f64| it.is_finite()),
        Some(value) => value.as_f64(),
    }
}
