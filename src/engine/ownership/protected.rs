//! The fields of an entry that lie at a registration's protected paths.

use super::FieldSet;
use crate::engine::path::{Element, Path, Segment};

#[derive(Default)]
pub(crate) struct ProtectedFields {
    /// They lie at or below a path.
    pub inside: FieldSet,
    /// They may hold a protected value, but no webhook could keep that value apart: they are an atomic
    /// value above a path, or items that a path names by index.
    pub around: FieldSet,
}

impl ProtectedFields {
    pub(crate) fn of<'p>(fields: &FieldSet, paths: impl IntoIterator<Item = &'p Path>) -> Self {
        let mut all = Self::default();
        for path in paths {
            let found = Self::along(fields, path.segments());
            all.inside.union_with(found.inside);
            all.around.union_with(found.around);
        }
        all
    }

    fn along(fields: &FieldSet, segments: &[Segment]) -> Self {
        let mut found = Self::default();
        let Some((segment, rest)) = segments.split_first() else {
            found.inside = fields.clone();
            return found;
        };
        if fields.is_leaf() {
            found.around = FieldSet::leaf();
        }
        for (element, child) in fields.children() {
            let (is_named, is_indexed) = match element {
                Element::Field(name) => (segment.matches(name), false),
                _ => (*segment == Segment::Any, segment.may_be_index()),
            };
            if is_named || is_indexed {
                let Self { inside, around } = Self::along(child, rest);
                let side = if is_named {
                    &mut found.inside
                } else {
                    &mut found.around
                };
                side.add(element.clone(), inside);
                found.around.add(element.clone(), around);
            }
        }
        found
    }
}
