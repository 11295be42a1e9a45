//! An update under its registration.

use std::borrow::Cow;

use serde_json::Value;

use super::{Reason, Write, compare::Place, scale};
use crate::engine::{
    merge::Sides,
    object::Object as _,
    path::Path,
    registration::{RegisteredClientSpec, StaleWrites},
    schema::{KeyedList, ResourceType, Shape},
};

pub(crate) struct Update<'a> {
    pub write: &'a Write,
    pub live: &'a Value,
    pub resource: &'a ResourceType,
    pub spec: &'a RegisteredClientSpec,
    pub rules: &'a StaleWrites,
    pub shape: Shape<'a>,
    /// That of the main resource, which also holds what the endpoint ignores or does not show.
    pub stored_shape: Shape<'a>,
    /// That of the stored object, whichever endpoint writes each part.
    pub whole_shape: Shape<'a>,
    pub preserved: Cow<'a, [Path]>,
    pub recomputed: Cow<'a, [Path]>,
}

/// The atomic lists that are divided all the same: those of the registration, and the well-known ones.
pub(crate) fn keyed_lists(rules: &StaleWrites, resource: &ResourceType) -> Vec<KeyedList> {
    let registered = rules.list_keys.iter().map(KeyedList::from);
    registered.chain(KeyedList::built_in(resource)).collect()
}

impl<'a> Update<'a> {
    pub(crate) fn new(
        write: &'a Write,
        live: &'a Value,
        resource: &'a ResourceType,
        spec: &'a RegisteredClientSpec,
        keyed_lists: &'a [KeyedList],
    ) -> Self {
        let rules = write.rules(resource, spec);
        let at_endpoint = |paths: &'a [Path]| -> Cow<'a, [Path]> {
            if write.is_scale() {
                scale::paths(paths, resource, live).into()
            } else {
                paths.into()
            }
        };
        let shape = |subresource| resource.shape(subresource).with_keyed_lists(keyed_lists);
        Self {
            write,
            live,
            resource,
            spec,
            rules,
            shape: shape(&write.subresource),
            stored_shape: shape(""),
            whole_shape: resource.whole_shape().with_keyed_lists(keyed_lists),
            preserved: at_endpoint(&spec.preserve),
            recomputed: at_endpoint(&rules.recomputed),
        }
    }

    /// The request beside the live object, which stands in for a base that is not known.
    pub(crate) fn sides(&self, base: Option<&'a Value>) -> Sides<&'a Value> {
        Sides {
            base: base.unwrap_or(self.live),
            request: &self.write.object,
            live: self.live,
        }
    }

    pub(crate) fn place<'p>(&'p self, base: &'p Value, request: &'p Value) -> Place<'p> {
        let live = self.live;
        Place::root(
            Sides {
                base,
                request,
                live,
            },
            self.shape,
        )
        .following(&self.recomputed)
    }

    /// Whether `copy` is the stored object at the version that the client read.
    pub(crate) fn is_base(&self, copy: &Value) -> bool {
        copy.version() == self.write.object.version()
            && copy.uid() == self.live.uid()
            && copy["apiVersion"] == self.resource.api_version()
    }

    /// The stored base in the form of the request. The two differ for a Scale.
    pub(crate) fn at_endpoint<'b>(&self, base: &'b Value) -> Result<Cow<'b, Value>, Reason> {
        if !self.write.is_scale() {
            return Ok(Cow::Borrowed(base));
        }
        let parent = self.write.stored().ok_or(Reason::Unavailable)?;
        scale::base(self.live, parent, base, self.resource).map(Cow::Owned)
    }

    /// The paths of the annotations that the API server derives. They are nobody's change.
    pub(crate) fn derived(&self) -> Vec<Path> {
        let names = self.resource.derived_annotations(&self.write.subresource);
        let path = |name: &&str| Path::of_fields(&["metadata", "annotations", name]);
        names.iter().map(path).collect()
    }
}
