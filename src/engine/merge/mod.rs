//! The three-way merge of a stale request with what changed since its client read the object.
//!
//! The *base* is the object as the client read it, the *request* is what it sent, and *live* is
//! what is stored now.

mod declared;
pub(crate) mod order;
mod three_way;

use serde_json::Value;

use crate::engine::{ownership::FieldSet, path::Location, registration::SameValue, schema::Shape};

/// The three copies of one value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides<T> {
    pub base: T,
    pub request: T,
    pub live: T,
}

/// A place where the request and the live object cannot both have their way.
#[derive(Debug, PartialEq)]
pub(crate) struct Clash {
    pub kind: ClashKind,
    pub location: Location,
}

/// The most telling kind comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ClashKind {
    BothChanged,
    /// The request is an apply that declares the value which another writer replaced.
    DeclaredChanged,
    Reordered,
    SameChange,
}

/// Merges the changes from base to request into the live object. The result has the live version
/// and no `managedFields`. `declared` is what the request declares, if it is an apply.
pub(crate) fn merge(
    sides: Sides<&Value>,
    shape: Shape<'_>,
    same_value: SameValue,
    declared: Option<&FieldSet>,
) -> Result<Value, Vec<Clash>> {
    let mut merger = three_way::Merger::new(same_value);
    let merged = merger.value(sides.map(Some), shape, declared::Declared::new(declared));
    match merged {
        Some(merged) if merger.clashes.is_empty() => Ok(merged),
        _ => Err(merger.clashes),
    }
}

impl<T> Sides<T> {
    pub(crate) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides {
            base: convert(self.base),
            request: convert(self.request),
            live: convert(self.live),
        }
    }

    pub(crate) fn try_map<U>(self, mut convert: impl FnMut(T) -> Option<U>) -> Option<Sides<U>> {
        Some(Sides {
            base: convert(self.base)?,
            request: convert(self.request)?,
            live: convert(self.live)?,
        })
    }

    /// In the order that [`children`](super::children) takes its copies.
    pub(crate) fn live_first(self) -> [T; 3] {
        [self.live, self.request, self.base]
    }

    pub(crate) fn from_live_first([live, request, base]: [T; 3]) -> Self {
        Self {
            base,
            request,
            live,
        }
    }

    pub(crate) fn as_ref(&self) -> Sides<&T> {
        Sides {
            base: &self.base,
            request: &self.request,
            live: &self.live,
        }
    }
}
