//! The base and the request, as a registration wants the merge to see them.

pub(super) mod preserve;
pub(crate) mod recomputed;
pub(crate) mod timestamps;

use std::borrow::Cow;

use serde_json::Value;

use self::{preserve::Emptied, timestamps::Retime};
use super::{compare::Authors, update::Update};
use crate::engine::{
    merge::Sides,
    path::{Path, PathCursor, Trail},
    registration::SameValue,
};

pub(super) struct Copies<'a> {
    as_read: Cow<'a, Value>,
    request: Cow<'a, Value>,
    live: &'a Value,
    /// The base, moved forward over what the request replaces. `None` if nothing is recomputed.
    advanced: Option<Value>,
}

impl<'a> Copies<'a> {
    pub(super) fn prepare(update: &Update<'a>, base: &'a Value, authors: &Authors<'_>) -> Self {
        // What the server derives is nobody's change, and a preserved path must neither change nor
        // conflict. Giving these their live values in all three copies makes the merge see nothing there.
        let derived = update.derived();
        let [as_read, mut request] = [base, &update.write.object].map(|copy| {
            let copy = restore(update, &derived, Cow::Borrowed(copy), Emptied::Goes);
            restore(update, &update.preserved, copy, Emptied::Stays)
        });

        let paths = &*update.recomputed;
        let retime = Retime {
            shape: update.shape,
            recomputed: PathCursor::new(paths),
            accepts_same_values: update.rules.same_value == SameValue::Accept,
        };
        if retime.may_act() {
            let sides = Sides {
                base: &*as_read,
                request: &*request,
                live: update.live,
            };
            for (pointer, condition) in retime.changes(sides.map(Some), &Trail::Root) {
                if let Some(sent) = request.to_mut().pointer_mut(&pointer) {
                    *sent = condition;
                }
            }
        }
        let advance =
            || recomputed::advance(&update.place(&as_read, &request), &Trail::Root, authors);
        let advanced = (!paths.is_empty()).then(advance).flatten();
        Self {
            as_read,
            request,
            live: update.live,
            advanced,
        }
    }

    /// With the base where the client left it.
    pub(super) fn as_read(&self) -> Sides<&Value> {
        Sides {
            base: &self.as_read,
            request: &self.request,
            live: self.live,
        }
    }

    pub(super) fn to_merge(&self) -> Sides<&Value> {
        Sides {
            base: self.advanced.as_ref().unwrap_or(&self.as_read),
            ..self.as_read()
        }
    }
}

fn restore<'a>(
    update: &Update<'_>,
    paths: &[Path],
    copy: Cow<'a, Value>,
    emptied: Emptied,
) -> Cow<'a, Value> {
    match preserve::restore(paths, &copy, update.live, update.shape, emptied) {
        Cow::Owned(restored) => Cow::Owned(restored),
        Cow::Borrowed(_) => copy,
    }
}
