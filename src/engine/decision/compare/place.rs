//! One place in the three copies of an object, with its owners.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::engine::{
    children::{self, Child, Key},
    json::same,
    merge::Sides,
    ownership::Owners,
    path::{Element, Location, Path, PathCursor, Trail},
    schema::{ListLayout, ObjectLayout, Shape},
};

static EMPTY: LazyLock<Value> = LazyLock::new(|| Map::new().into());

#[derive(Clone)]
pub(crate) struct Place<'a> {
    /// `None` where a copy lacks it.
    pub values: Sides<Option<&'a Value>>,
    pub shape: Shape<'a>,
    pub base_owners: Owners<'a>,
    pub live_owners: Owners<'a>,
    /// Where it lies among the paths that the client recomputes.
    pub recomputed: PathCursor<'a>,
    /// Whether it is the object's `status`, or lies in it.
    pub is_in_status: bool,
    /// Whether it is an item or a member of a map, or lies in one.
    pub is_in_collection: bool,
    role: Role<'a>,
}

/// What a place is to the value that holds it.
#[derive(Clone, Copy)]
enum Role<'a> {
    Field,
    MapMember,
    Item(ListLayout<'a>),
    /// An item of a keyed list named `conditions`, in the status.
    Condition,
}

/// A field or an item of a [`Place`].
pub(crate) struct Part<'a> {
    pub element: Element,
    /// Where an item stands in the live list, or else in another.
    pub index: usize,
    pub place: Place<'a>,
}

impl<'a> Place<'a> {
    pub(crate) fn root(sides: Sides<&'a Value>, shape: Shape<'a>) -> Self {
        Self {
            values: sides.map(Some),
            shape,
            base_owners: Owners::of(sides.base),
            live_owners: Owners::of(sides.live),
            recomputed: PathCursor::new(&[]),
            is_in_status: false,
            is_in_collection: false,
            role: Role::Field,
        }
    }

    /// For the root.
    pub(crate) fn following(self, recomputed: &'a [Path]) -> Self {
        Self {
            recomputed: PathCursor::new(recomputed),
            ..self
        }
    }

    pub(crate) fn is_item(&self) -> bool {
        matches!(self.role, Role::Item(_) | Role::Condition)
    }

    pub(crate) fn is_condition(&self) -> bool {
        matches!(self.role, Role::Condition)
    }

    /// An item or a member of a map says one thing, apart from its neighbours. The fields of a struct
    /// belong together.
    pub(crate) fn stands_alone(&self) -> bool {
        !matches!(self.role, Role::Field)
    }

    /// Whether the request holds the live value.
    pub(crate) fn is_agreed(&self) -> bool {
        same(self.values.request, self.values.live)
    }

    pub(crate) fn is_changed_by_request(&self) -> bool {
        !same(self.values.request, self.values.base)
    }

    pub(crate) fn is_changed_meanwhile(&self) -> bool {
        !same(self.values.live, self.values.base)
    }

    /// Whether this is an atomic list of objects to which each side only added, and not the same.
    pub(crate) fn has_different_additions(&self) -> bool {
        let lists = self
            .values
            .try_map(|side| side.map_or(Some(&[][..]), |list| list.as_array().map(Vec::as_slice)));
        let Some(Sides {
            base,
            request,
            live,
        }) = lists
        else {
            return false;
        };
        let has_grown = |list: &[Value]| {
            let mut rest = list.iter();
            list.len() > base.len()
                && list.iter().all(Value::is_object)
                && base.iter().all(|item| rest.any(|kept| kept == item))
        };
        matches!(self.shape.list_layout(), ListLayout::Atomic)
            && request != live
            && has_grown(request)
            && has_grown(live)
    }

    pub(crate) fn field(&self, name: &str) -> Self {
        let values = self.values.map(|side| side?.get(name));
        let role = match self.shape.object_layout() {
            ObjectLayout::Map => Role::MapMember,
            _ => Role::Field,
        };
        Self {
            recomputed: self.recomputed.step(Some(name)),
            is_in_status: self.is_in_status || (self.shape.is_root() && name == "status"),
            ..self.inner(&Element::field(name), values, self.shape.field(name), role)
        }
    }

    /// The parts that a client can write and that some copy changed. `None` if it is indivisible.
    pub(crate) fn changed_parts(&self) -> Option<Vec<Part<'a>>> {
        let Sides {
            base,
            request,
            live,
        } = self.values;
        // An item that was added or removed meanwhile came or went as a whole.
        if self.is_item() && (base.is_none() || live.is_none()) {
            return None;
        }
        let is_changed = |child: &Child<'_, '_, 3>| {
            let [live, request, base] = child.values;
            !child.is_fixed() && (!same(base, request) || !same(base, live))
        };
        let part = |child: Child<'a, 'a, 3>| Part {
            place: self.child(&child),
            index: child.index(),
            element: child.into_element(),
        };
        let copies = self.values.live_first();
        let parts: Vec<_> = if base.or(request).or(live)?.is_array() {
            let items = children::items(copies, self.shape)?;
            items.filter(is_changed).map(part).collect()
        } else if self.shape.object_layout() != ObjectLayout::Atomic
            && copies.into_iter().flatten().all(Value::is_object)
        {
            let fields = children::fields(copies, self.shape);
            fields.filter(is_changed).map(part).collect()
        } else {
            return None;
        };
        // With no changed part, what changed is its presence or its order.
        let is_everywhere = self.values.try_map(|side| side).is_some();
        (is_everywhere || !parts.is_empty()).then_some(parts)
    }

    /// Visits each changed place that is indivisible, or that `is_whole` says to leave whole.
    pub(crate) fn walk(
        &self,
        trail: &Trail<'_>,
        is_whole: fn(&Self) -> bool,
        visit: &mut dyn FnMut(&Self, &Trail<'_>),
    ) {
        let Some(parts) = (!is_whole(self)).then(|| self.changed_parts()).flatten() else {
            return visit(self, trail);
        };
        for part in parts {
            part.place.walk(&part.trail(trail), is_whole, visit);
        }
    }

    /// The first part that changed meanwhile and for which `is_found` holds. A part is a condition, an
    /// item that came or went, or else a single value. The search stays out of each place that
    /// `enters` refuses.
    pub(crate) fn find_changed_part(
        &self,
        trail: &Trail<'_>,
        enters: &dyn Fn(&Self) -> bool,
        is_found: &mut dyn FnMut(&Self, &Trail<'_>) -> bool,
    ) -> Option<Location> {
        if !enters(self) || !self.is_changed_meanwhile() {
            return None;
        }
        let divided = || self.changed_parts().or_else(|| self.fields_of_new_item());
        let Some(parts) = (!self.is_condition()).then(divided).flatten() else {
            return is_found(self, trail).then(|| trail.location());
        };
        let search = |part: &Part<'a>| {
            part.place
                .find_changed_part(&part.trail(trail), enters, is_found)
        };
        parts.iter().find_map(search)
    }

    /// This place, with an empty base if the request added it. An item that both sides added is merged
    /// whole, but it can hold conditions, as a route's parent does. An empty base makes them show.
    pub(crate) fn opened(&self) -> Self {
        let mut place = self.clone();
        if place.values.request.is_some_and(Value::is_object) {
            place.values.base.get_or_insert(&EMPTY);
        }
        place
    }

    /// For an item that both sides added: its fields beside its keys. `None` if the live one has none.
    fn fields_of_new_item(&self) -> Option<Vec<Part<'a>>> {
        let (Role::Item(ListLayout::Keyed(keys)), None) = (self.role, self.values.base) else {
            return None;
        };
        let mut parts = self.opened().changed_parts()?;
        parts.retain(|part| {
            keys.iter()
                .all(|key| part.element != Element::field(&key.name))
        });
        let has_more = parts.iter().any(|part| part.place.is_changed_meanwhile());
        has_more.then_some(parts)
    }

    fn child(&self, child: &Child<'a, 'a, 3>) -> Self {
        match &child.key {
            Key::Field(name) => self.field(name),
            Key::Item(element, _) => {
                let values = Sides::from_live_first(child.values);
                self.item(element, Some(child.index()), values)
            }
        }
    }

    pub(super) fn item(
        &self,
        element: &Element,
        index: Option<usize>,
        values: Sides<Option<&'a Value>>,
    ) -> Self {
        let role = match self.shape.list_layout() {
            ListLayout::Keyed(_) if self.is_in_status && self.shape.is_conditions() => {
                Role::Condition
            }
            layout => Role::Item(layout),
        };
        Self {
            recomputed: self
                .recomputed
                .step(index.map(|index| index.to_string()).as_deref()),
            ..self.inner(element, values, self.shape.item(), role)
        }
    }

    fn inner(
        &self,
        element: &Element,
        values: Sides<Option<&'a Value>>,
        shape: Shape<'a>,
        role: Role<'a>,
    ) -> Self {
        Self {
            values,
            shape,
            base_owners: self.base_owners.step(element),
            live_owners: self.live_owners.step(element),
            is_in_collection: self.is_in_collection || !matches!(role, Role::Field),
            role,
            ..*self
        }
    }
}

impl Part<'_> {
    pub(crate) fn trail<'t>(&'t self, parent: &'t Trail<'t>) -> Trail<'t> {
        match &self.element {
            Element::Field(name) => Trail::Field(parent, name),
            element => Trail::Item(parent, element, self.index),
        }
    }
}
