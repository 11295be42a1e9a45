//! Evidence in `managedFields`: earlier names that will block an applier once it changes their fields.

use serde_json::Value;

use super::{
    Survey,
    record::{Blocked, Client},
};
use crate::{
    diagnose::advice::{Apply, Rival, names},
    engine::ownership::{Entry, Migration, entries, is_written_by_helm},
};

impl Survey {
    /// Looks at one object, of which the metadata is enough.
    pub(crate) fn add_object(&mut self, group: &str, resource: &str, object: &Value) {
        let Some(place) = self.place_within_reach(group, resource, object) else {
            return;
        };
        let candidates = entries(object).filter(|entry| {
            let manager = entry.manager();
            entry.subresource().is_empty()
                && names::is_nameable(manager)
                && !names::is_control_plane(manager)
        });
        // The pre-flight reads Helm's manifests, and so has no need to guess.
        let is_applier =
            |it: &Entry<'_>| it.is_apply() && !is_written_by_helm(object, it.manager());
        for applier in candidates.clone().filter(is_applier) {
            let apply = place.apply(applier.manager(), Some(object));
            let rivals = candidates
                .clone()
                .filter_map(|other| rival(apply, applier, other));
            let mut disputes = apply.disputes(&Vec::from_iter(rivals), None, None);
            // Two programs may agree on a field for good.
            disputes.retain(|it| it.standing.is_former());
            if !disputes.is_empty() {
                let blocked = Blocked {
                    count: 1,
                    disputes,
                    ..Blocked::default()
                };
                let client = Client::Applier(apply.manager.to_owned());
                self.add_blocked(client, apply.manager, place, blocked);
            }
        }
    }
}

/// Such a tool stops pruning if its entry is gone.
pub(super) fn migrates_itself(applier: &str, entry: Entry<'_>, object: &Value) -> bool {
    let migration = Migration::of(entry, applier, object);
    matches!(migration, Some(Migration::ByHelm | Migration::ByKubectl))
}

/// `other`, if it stands in the way of `applier`.
fn rival(apply: Apply<'_>, applier: Entry<'_>, other: Entry<'_>) -> Option<Rival> {
    let is_own = applier.manager() == other.manager();
    if (other.is_apply() && (is_own || other.time() >= applier.time()))
        || migrates_itself(applier.manager(), other, apply.object?)
    {
        return None;
    }
    let mut rival = Rival::of_entry(other);
    if !is_own {
        rival.fields = apply.shared_with(other);
    }
    (!rival.fields.is_empty()).then_some(rival)
}
