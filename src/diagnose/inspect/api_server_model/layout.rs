//! How the API server divides a value into paths that can be owned.

use serde_json::{Map, Value};

use crate::engine::{
    children::{self, Items},
    ownership::{Changes, FieldSet},
    path::Element,
    schema::{ObjectLayout, ResourceType, Shape},
};

/// A [`Shape`] that falls back on conventions only when there is no schema at all. Where a schema
/// is silent about a list, the API server owns it whole.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub shape: Shape<'a>,
    has_schema: bool,
}

/// A field or an item.
pub(super) struct Part<'a, 'v> {
    pub element: Element,
    pub value: &'v Value,
    pub layout: Layout<'a>,
}

impl<'a> Layout<'a> {
    pub(super) fn of(resource: &'a ResourceType, subresource: &str) -> Self {
        Self {
            shape: resource.shape(subresource),
            has_schema: resource.schema.is_known() && subresource != "scale",
        }
    }

    pub(super) fn field(self, name: &str) -> Self {
        Self {
            shape: self.shape.field(name),
            ..self
        }
    }

    pub(super) fn item(self) -> Self {
        Self {
            shape: self.shape.item(),
            ..self
        }
    }

    pub(super) fn step(self, element: &Element) -> Self {
        match element {
            Element::Field(name) => self.field(name),
            _ => self.item(),
        }
    }

    /// Whether the schema allows anything here.
    pub(super) fn is_free_form(self) -> bool {
        self.has_schema && self.shape.is_guessed()
    }

    /// Whether the schema names the fields here, as it does not the keys of a map.
    pub(super) fn names_fields(self) -> bool {
        self.shape.object_layout() == ObjectLayout::Struct && !self.is_free_form()
    }

    /// `None` unless `value` is an object that divides.
    pub(super) fn fields(self, value: &Value) -> Option<&Map<String, Value>> {
        let divides = self.shape.object_layout() != ObjectLayout::Atomic;
        value.as_object().filter(|_| divides)
    }

    /// `None` unless `value` is a list that divides.
    pub(super) fn items(self, value: &Value) -> Option<Items<'_>> {
        children::identify(Some(value), self.shape.list_layout()).filter(|_| !self.is_free_form())
    }

    /// Nothing unless `value` is a list that divides.
    pub(super) fn items_mut(self, value: &mut Value) -> Vec<(Element, &mut Value)> {
        let elements: Vec<_> = self.items(value).unwrap_or_default().into_keys().collect();
        let items = value.as_array_mut().into_iter().flatten();
        elements.into_iter().zip(items).collect()
    }

    /// The parts that a client can own. `None` if `value` is indivisible.
    pub(super) fn parts<'v>(self, value: &'v Value) -> Option<Vec<Part<'a, 'v>>> {
        let part = |(element, value)| Part {
            layout: self.step(&element),
            element,
            value,
        };
        let Some(fields) = self.fields(value) else {
            return Some(self.items(value)?.into_iter().map(part).collect());
        };
        let writable = fields.iter().filter(|(name, _)| !self.shape.is_fixed(name));
        let elements = writable.map(|(name, value)| (Element::field(name), value));
        Some(elements.map(part).collect())
    }

    /// What an apply of `value` owns: its leaves, items and map keys, but a named field that has
    /// parts only through them.
    pub(super) fn declared(self, value: &Value) -> FieldSet {
        let Some(parts) = self.parts(value) else {
            return FieldSet::leaf();
        };
        let is_struct = value.is_object() && self.names_fields();
        let mut paths = FieldSet::default();
        for part in parts {
            let mut inner = part.layout.declared(part.value);
            if !is_struct || part.value.as_object().is_some_and(Map::is_empty) {
                inner.union_with(FieldSet::leaf());
            }
            paths.add(part.element, inner);
        }
        paths
    }

    pub(super) fn changes(self, before: &Value, after: &Value) -> Changes {
        let (mut before, mut after) = (before.clone(), after.clone());
        self.read_null_as_empty(&before, &mut after);
        self.read_null_as_empty(&after, &mut before);
        let changes = Changes::between(&before, &after, self.shape);
        Changes {
            written: changes.written.intersection(&self.every_path(&after)),
            ..changes
        }
    }

    /// Between `null` and a map or list, only the members count as changed.
    fn read_null_as_empty(self, other: &Value, value: &mut Value) {
        if let Some(fields) = self.fields(other) {
            if value.is_null() && !fields.is_empty() {
                *value = Map::new().into();
            }
            for (name, field) in value.as_object_mut().into_iter().flatten() {
                if let Some(other) = fields.get(name) {
                    self.field(name).read_null_as_empty(other, field);
                }
            }
        } else if let Some(items) = self.items(other) {
            if value.is_null() && !items.is_empty() {
                *value = Value::Array(Vec::new());
            }
            for (element, item) in self.items_mut(value) {
                if let Some(other) = items.get(&element) {
                    self.item().read_null_as_empty(other, item);
                }
            }
        }
    }

    fn every_path(self, value: &Value) -> FieldSet {
        let mut paths = FieldSet::leaf();
        for part in self.parts(value).into_iter().flatten() {
            paths.add(part.element, part.layout.every_path(part.value));
        }
        paths
    }
}
