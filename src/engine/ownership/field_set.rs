//! Sets of field paths, and their FieldsV1 encoding.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::engine::path::Element;

/// Each leaf copies the keys above it, and a key can be as long as the object.
const MAX_LEAF_BYTES: usize = 4 << 20;

/// A set of paths, as a trie. No child is empty, so equal sets are equal values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FieldSet {
    /// Whether the path that ends here is in the set.
    member: bool,
    children: BTreeMap<Element, FieldSet>,
}

/// The messages name no key, since keys hold object values.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum FieldsError {
    #[error("fieldsV1 holds a value that is not an object")]
    NotAnObject,
    #[error("fieldsV1 holds a key that is none of f:, k:, v: and i:")]
    UnknownKey,
    #[error("the yielded fields' paths in one entry take more than {MAX_LEAF_BYTES} bytes")]
    TooManyLeaves,
}

impl FieldSet {
    /// The set that holds only the path which ends here.
    pub(crate) const fn leaf() -> Self {
        Self {
            member: true,
            children: BTreeMap::new(),
        }
    }

    /// The set that holds one path.
    pub(crate) fn of_path(
        path: impl IntoIterator<Item = Element, IntoIter: DoubleEndedIterator>,
    ) -> Self {
        path.into_iter().rfold(Self::leaf(), |child, element| Self {
            member: false,
            children: [(element, child)].into(),
        })
    }

    pub(crate) fn parse(fields_v1: &Value) -> Result<Self, FieldsError> {
        Ok(Self {
            member: false,
            ..Self::parse_node(fields_v1, None)?
        })
    }

    /// The paths of `fields_v1` that `region` covers. The rest is not read.
    pub(crate) fn parse_within(fields_v1: &Value, region: &Self) -> Result<Self, FieldsError> {
        Ok(Self {
            member: false,
            ..Self::parse_node(fields_v1, Some(region))?
        })
    }

    fn parse_node(node: &Value, region: Option<&Self>) -> Result<Self, FieldsError> {
        let node = node.as_object().ok_or(FieldsError::NotAnObject)?;
        let region = region.filter(|region| !region.is_leaf());
        let member = (node.is_empty() || node.contains_key(".")) && region.is_none_or(|r| r.member);
        let mut set = Self {
            member,
            children: BTreeMap::new(),
        };
        for (key, child) in node.iter().filter(|(key, _)| *key != ".") {
            let element = Element::parse(key).ok_or(FieldsError::UnknownKey)?;
            let inner = region.map(|region| region.child(&element));
            if !matches!(inner, Some(None)) {
                set.add(element, Self::parse_node(child, inner.flatten())?);
            }
        }
        Ok(set)
    }

    pub(crate) fn to_fields_v1(&self) -> Value {
        let mut node = Map::with_capacity(self.children.len());
        if self.member && !self.children.is_empty() {
            node.insert(".".to_owned(), Map::new().into());
        }
        for (element, child) in &self.children {
            node.insert(element.to_string(), child.to_fields_v1());
        }
        node.into()
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    pub(crate) fn is_member(&self) -> bool {
        self.member
    }

    /// Whether the path that ends here is in the set, and none below it.
    pub(crate) fn is_leaf(&self) -> bool {
        self.member && self.children.is_empty()
    }

    pub(crate) fn child(&self, element: &Element) -> Option<&Self> {
        self.children.get(element)
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = (&Element, &Self)> {
        self.children.iter()
    }

    /// The part of the set that lies at or below `path`.
    pub(crate) fn at(&self, path: &[Element]) -> Option<&Self> {
        path.iter().try_fold(self, Self::child)
    }

    /// Whether the set holds `path` or anything below it.
    pub(crate) fn reaches(&self, path: &[Element]) -> bool {
        self.at(path).is_some_and(|set| !set.is_empty())
    }

    /// The paths that have none below them.
    pub(crate) fn leaves(&self) -> Result<Vec<Vec<Element>>, FieldsError> {
        let (mut leaves, mut room) = (Vec::new(), MAX_LEAF_BYTES);
        let mut unvisited = vec![(self, Vec::new(), 0)];
        while let Some((set, path, bytes)) = unvisited.pop() {
            for (element, child) in &set.children {
                let bytes = bytes + element.to_string().len();
                room = room.checked_sub(bytes).ok_or(FieldsError::TooManyLeaves)?;
                let path = Vec::from_iter(path.iter().chain([element]).cloned());
                if child.is_leaf() {
                    leaves.push(path);
                } else {
                    unvisited.push((child, path, bytes));
                }
            }
        }
        Ok(leaves)
    }

    /// Removes and returns the paths at and below `element`.
    pub(crate) fn remove(&mut self, element: &Element) -> Self {
        self.children.remove(element).unwrap_or_default()
    }

    /// Whether the set holds `path`, anything below it, or a leaf above it.
    pub(crate) fn overlaps(&self, path: &[Element]) -> bool {
        match path.split_first() {
            None => !self.is_empty(),
            Some((first, rest)) => {
                self.is_leaf() || self.child(first).is_some_and(|set| set.overlaps(rest))
            }
        }
    }

    /// Adds the paths of `child` below `element`.
    pub(crate) fn add(&mut self, element: Element, child: Self) {
        if !child.is_empty() {
            self.children.entry(element).or_default().union_with(child);
        }
    }

    pub(crate) fn union_with(&mut self, other: Self) {
        self.member |= other.member;
        if self.children.is_empty() {
            self.children = other.children;
            return;
        }
        for (element, child) in other.children {
            self.add(element, child);
        }
    }

    /// Removes the paths that `region` covers: its members, and everything below its leaves.
    pub(crate) fn subtract(&mut self, region: &Self) {
        drop(self.split_off(region));
    }

    /// As [`Self::subtract`], and returns what it removes.
    #[must_use]
    pub(crate) fn split_off(&mut self, region: &Self) -> Self {
        if region.is_leaf() {
            return std::mem::take(self);
        }
        let mut taken = Self {
            member: self.member && region.member,
            children: BTreeMap::new(),
        };
        self.member &= !region.member;
        self.children.retain(|element, child| {
            if let Some(inner) = region.child(element) {
                taken.add(element.clone(), child.split_off(inner));
            }
            !child.is_empty()
        });
        taken
    }

    /// The paths that are not in `other`. Here a leaf of `other` does not stand for the paths below it.
    #[cfg(feature = "cli")]
    pub(crate) fn difference(&self, other: &Self) -> Self {
        let mut rest = Self {
            member: self.member && !other.member,
            children: BTreeMap::new(),
        };
        for (element, child) in &self.children {
            let theirs = other.child(element);
            rest.add(
                element.clone(),
                theirs.map_or_else(|| child.clone(), |it| child.difference(it)),
            );
        }
        rest
    }

    /// The paths that are in both sets.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let mut shared = Self {
            member: self.member && other.member,
            children: BTreeMap::new(),
        };
        for (element, child) in &self.children {
            if let Some(theirs) = other.child(element) {
                shared.add(element.clone(), child.intersection(theirs));
            }
        }
        shared
    }

    /// Whether some leaf of this set is in `other`, which may hold paths below it too: an entry has
    /// a list with no keys in its schema as a leaf, while a diff also names its items.
    pub(crate) fn shares_leaf(&self, other: &Self) -> bool {
        let shares = |(element, child): (&Element, &Self)| {
            other
                .child(element)
                .is_some_and(|theirs| child.shares_leaf(theirs))
        };
        (self.is_leaf() && other.member) || self.children.iter().any(shares)
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        let is_within = |(element, child): (&Element, &Self)| {
            other
                .child(element)
                .is_some_and(|theirs| child.is_subset(theirs))
        };
        (!self.member || other.member) && self.children.iter().all(is_within)
    }
}

impl<P: AsRef<[Element]>> FromIterator<P> for FieldSet {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut set = Self::default();
        for path in paths {
            set.union_with(Self::of_path(path.as_ref().iter().cloned()));
        }
        set
    }
}
