//! The two changes in a stale write: the client's own, and what was written since its read.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::engine::{
    decision::{Write, compare::Place, last_writer, update::Update},
    merge::Sides,
    path::{Element, Location, Path, Trail},
    schema::ResourceType,
};

/// The status of a registration holds many paths, and a map's key can be as long as the object.
const MAX_PATH: usize = 256;
const MAX_NAMED: usize = 8;
/// More are not worth a look: so many end up as a few short paths anyway.
const MAX_SEEN: usize = 256;

/// Visits each place that the client changed, and where the live object does not agree yet. A patch
/// carries the changes of others along, but those do agree.
pub(super) fn visit_own(
    update: &Update<'_>,
    base: &Value,
    visit: &mut dyn FnMut(&Place<'_>, &Trail<'_>),
) {
    fn is_settled(place: &Place<'_>) -> bool {
        !place.is_changed_by_request() || place.is_agreed()
    }
    update.place(base, &update.write.object).walk(
        &Trail::Root,
        |place| place.is_condition() || is_settled(place),
        &mut |place, trail| {
            if !is_settled(place) {
                visit(place, trail);
            }
        },
    );
}

/// Visits each place where the stored object differs from the one that the client read.
fn visit_meanwhile(
    write: &Write,
    resource: &ResourceType,
    base: &Value,
    visit: &mut dyn FnMut(&Place<'_>, &Trail<'_>),
) {
    let sides = Sides {
        base,
        request: base,
        live: write.stored().unwrap_or(base),
    };
    Place::root(sides, resource.whole_shape()).walk(&Trail::Root, |_| false, visit);
}

/// The first few paths that the client changes, for a sentence.
pub(crate) fn own_paths(write: &Write, resource: &ResourceType, base: &Value) -> Option<String> {
    let spec = Default::default();
    let update = Update::new(write, write.live.as_ref()?, resource, &spec, &[]);
    let mut listing = Listing::default();
    visit_own(
        &update,
        &*update.at_endpoint(base).ok()?,
        &mut |_, trail| {
            listing.add(trail, || None);
        },
    );
    Some(listing.finish())
}

/// The first few paths that changed since the base, each with its writer, for a sentence.
pub(crate) fn merged_over(write: &Write, resource: &ResourceType, base: &Value) -> String {
    let mut listing = Listing::default();
    visit_meanwhile(write, resource, base, &mut |place, trail| {
        listing.add(trail, || last_writer(place));
    });
    listing.finish()
}

/// A few paths that together hold all that changed since the base. Empty if none can.
pub(super) fn changed_meanwhile(write: &Write, resource: &ResourceType, base: &Value) -> Vec<Path> {
    let (mut paths, mut seen) = (BTreeSet::new(), 0);
    visit_meanwhile(write, resource, base, &mut |_, trail| {
        seen += 1;
        if seen <= MAX_SEEN {
            paths.insert(stored_path(&trail.location()));
        }
    });
    let mut paths: BTreeSet<Path> = paths.into_iter().flatten().collect();
    while paths.len() > MAX_NAMED {
        let depth = paths.iter().map(|path| path.segments().len()).max();
        let shorter = |path: &Path| path.ancestor(depth?.checked_sub(1)?);
        paths = paths.iter().filter_map(shorter).collect();
    }
    paths.into_iter().filter(|_| seen <= MAX_SEEN).collect()
}

/// As far down as a path can name the place in every object: to the first list, or to a map whose key
/// is too long or would be read as a wildcard.
fn stored_path(location: &Location) -> Option<Path> {
    let mut length = 0;
    let names = location.elements.iter().map_while(|element| match element {
        Element::Field(name) if !matches!(name.as_str(), "" | "*") => {
            length += name.len() + 1;
            (length <= MAX_PATH).then_some(name.as_str())
        }
        _ => None,
    });
    Some(Path::of_fields(&Vec::from_iter(names))).filter(|path| !path.segments().is_empty())
}

/// The path under which a clash at `pointer` is counted, and could be recomputed.
///
/// It ends at the first list, since an index names another item in each object. `None` if no path
/// can name that place alone.
pub(crate) fn clashing_path(pointer: &str, write: &Write, resource: &ResourceType) -> Option<Path> {
    if write.is_scale() && pointer == "/spec/replicas" {
        let fields = resource.replicas_fields();
        return Some(Path::of_fields(&Vec::from_iter(
            fields.iter().map(String::as_str),
        )));
    }
    let is_list = |prefix: &str| {
        let mut copies = [Some(&write.object), write.stored()].into_iter().flatten();
        copies.any(|copy| copy.pointer(prefix).is_some_and(Value::is_array))
    };
    let mut prefixes = pointer.match_indices('/').map(|(end, _)| &pointer[..end]);
    let path = prefixes.find(|prefix| is_list(prefix)).unwrap_or(pointer);
    let is_plain = path.len() <= MAX_PATH && !path.split('/').any(|segment| segment == "*");
    is_plain.then(|| path.parse().ok())?
}

#[derive(Default)]
struct Listing {
    named: Vec<String>,
    more: usize,
}

impl Listing {
    fn add(&mut self, trail: &Trail<'_>, writer: impl FnOnce() -> Option<String>) {
        if self.named.len() == MAX_NAMED {
            self.more += 1;
            return;
        }
        let mut path = trail.location().pointer;
        path.truncate(path.floor_char_boundary(MAX_PATH));
        self.named.push(match writer() {
            Some(writer) => format!("{path} ({writer})"),
            None => path,
        });
    }

    fn finish(mut self) -> String {
        let more = (self.more > 0).then(|| format!("and {} more", self.more));
        self.named.extend(more);
        self.named.join(", ")
    }
}
