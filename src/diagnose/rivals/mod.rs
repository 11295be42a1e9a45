//! Is the manager in an apply's way a former name of the client, or a writer that is still at work?
//!
//! A takeover lets the apply overwrite what that manager wrote, and `yield` keeps it. So only a sign
//! of an old name leads to a takeover.
//!
//! The first row that holds decides.
//!
//! | The other manager | Gets |
//! |---|---|
//! | writes through a subresource, or is part of the control plane | `yield` |
//! | fills in a value that Helm's record shows as blank | `yield` |
//! | has the client's own name, in an Update entry | a takeover |
//! | has written since the client did, on any of the refused objects | `yield` |
//! | updated a Secret's data or a `caBundle`, and the manifest is not at hand | `yield` |
//! | has the client's name with a generated ending added or removed, or is that tool's known earlier name; two generated names may be two Pulumi stacks, and do not count | a takeover |
//! | shares most of the client's fields, and at least two; if the client's entry has no time, the disputed fields must be among them | a takeover |
//! | is an old name on another of the client's objects | a takeover |
//! | is a name that the log shows the same user writing under, and nobody since the client's first try; `kubectl-edit` and its like do not count | a takeover |
//! | is the only one in the way of a client that has a manager for each object, and either wrote before those did or is the start of their names, as `tool` is of `tool-web`; an error does not show this | a takeover |
//! | is none of these | `yield` |
//!
//! `doctor` sees one object and no log, so it has only the signs that this object shows. The role
//! aggregator is the one exception: it gets a takeover with `preserve`.

pub(crate) mod fields;
pub(crate) mod names;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

use self::names::{AGGREGATOR, RBAC_GROUP};
use crate::engine::{
    ownership::{Entry, entries},
    path::Path,
    registration::passes_webhooks,
};

/// An owner of fields that an apply sets.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rival {
    pub manager: String,
    pub subresource: String,
    pub is_apply: bool,
    /// The fields in dispute.
    pub paths: BTreeSet<Path>,
}

/// An apply, and as much as is known of its object.
#[derive(Clone, Copy)]
pub(crate) struct Apply<'a> {
    pub manager: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    /// The live object, of which the metadata is enough.
    pub object: Option<&'a Value>,
    pub manifest: Option<&'a Value>,
}

/// What the evidence says of a rival, the weightiest first. The messages follow the rival's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Standing {
    #[error("writes through a subresource, as an autoscaler does")]
    Subresource,
    #[error("gathers the rules of an aggregated ClusterRole")]
    Aggregator,
    #[error("is part of the control plane")]
    ControlPlane,
    #[error("fills in what the manifest leaves blank")]
    Blank,
    #[error("has written since the client did")]
    WroteSince,
    #[error("fills in a value that manifests often leave blank")]
    OftenBlank,
    #[error("is the client itself, in its earlier updates")]
    Itself,
    #[error("is an earlier name of the same tool")]
    Renamed,
    #[error("set most of the client's fields before it, and nothing since")]
    SameFields,
    #[error("is a name that the same user wrote under before, and not since")]
    SameUser,
    #[error("is the only manager in the way of the names that the client has for single objects")]
    Predecessor,
    #[error("came before the client, but nothing shows that it is an old name of the client")]
    Earlier,
    #[error("may still be at work, since nothing shows that it is an old name of the client")]
    Unknown,
}

/// What ends the conflict with one rival.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cure {
    TakeOver,
    /// A takeover, with the paths under `preserve`.
    Preserve,
    Yield,
    /// No registration is safe, so the fields have to leave the manifest.
    Omit(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("the API server calls no webhook for this kind, so nothing could protect the value")]
    NoWebhook,
    #[error("that manager applies too, and would take the field back on each pass")]
    Applies,
    #[error("yield cannot name that field")]
    Path,
}

impl Rival {
    /// With every value of the entry in dispute.
    pub(crate) fn of_entry(entry: Entry<'_>) -> Self {
        Self {
            manager: entry.manager().to_owned(),
            subresource: entry.subresource().to_owned(),
            is_apply: entry.is_apply(),
            paths: fields::values_in(&entry.owned_fields().unwrap_or_default()),
        }
    }

    /// An updater has one entry for each apiVersion.
    pub(crate) fn entries<'a>(&self, object: &'a Value) -> impl Iterator<Item = Entry<'a>> {
        entries(object).filter(|entry| {
            (entry.manager(), entry.subresource(), entry.is_apply())
                == (&self.manager, &self.subresource, self.is_apply)
        })
    }

    /// The paths in dispute, or the first few of them, for a sentence.
    pub(crate) fn listed_paths(&self) -> String {
        const MOST: usize = 4;
        let first = Vec::from_iter(self.paths.iter().take(MOST).map(Path::to_string));
        match self.paths.len() {
            0 => "a field".to_owned(),
            1..=MOST => first.join(", "),
            all => format!("{} and {} more", first.join(", "), all - MOST),
        }
    }
}

impl Apply<'_> {
    /// What one object shows. A caller that knows more may replace an open answer.
    pub(crate) fn standing(self, rival: &Rival) -> Standing {
        let is_role = (self.group, self.resource) == (RBAC_GROUP, "clusterroles");
        let is_blank = |manifest| (rival.paths.iter()).any(|it| fields::is_blank(manifest, it));
        if !rival.subresource.is_empty() {
            Standing::Subresource
        } else if is_role && rival.manager == AGGREGATOR {
            Standing::Aggregator
        } else if names::is_control_plane(&rival.manager) {
            Standing::ControlPlane
        } else if self.manifest.is_some_and(is_blank) {
            Standing::Blank
        } else if rival.manager == self.manager {
            Standing::Itself
        } else if self.is_overtaken_by(rival) {
            Standing::WroteSince
        } else if self.may_leave_blank(rival) {
            Standing::OftenBlank
        } else if names::is_renaming(&rival.manager, self.manager) {
            Standing::Renamed
        } else if self.repeats(rival) {
            Standing::SameFields
        } else if self.object.is_some() && self.own_entry().is_none() {
            Standing::Earlier
        } else {
            Standing::Unknown
        }
    }

    /// The fields that the last apply set to the value that `entry` had given them.
    pub(crate) fn shared_with(self, entry: Entry<'_>) -> BTreeSet<Path> {
        let own = self.own_entry().and_then(|own| own.owned_fields().ok());
        let both = own.zip(entry.owned_fields().ok());
        both.map_or_else(BTreeSet::new, |(own, theirs)| {
            fields::values_in(&own.intersection(&theirs))
        })
    }

    /// The fields of `entry` that the last apply did not set to the same value. With a manifest, only
    /// those that it sets.
    pub(crate) fn disputed_with(self, entry: Entry<'_>) -> BTreeSet<Path> {
        let own = self.own_entry().and_then(|own| own.owned_fields().ok());
        let theirs = entry.owned_fields().unwrap_or_default();
        fields::values_in(&fields::disputed(&theirs, own.as_ref(), self.manifest))
    }

    /// A guess for when the manifest is not at hand. A value that the client set too is not blank.
    pub(crate) fn may_leave_blank(self, rival: &Rival) -> bool {
        let agreed = self.agreed_with(rival);
        let is_often_blank = |path| fields::is_often_blank(self.group, self.resource, path);
        self.manifest.is_none()
            && !rival.is_apply
            && rival.paths.difference(&agreed).any(is_often_blank)
    }

    fn own_entry(&self) -> Option<Entry<'_>> {
        entries(self.object?).find(|entry| entry.is_apply_of(self.manager, ""))
    }

    fn shared_with_rival(self, rival: &Rival) -> BTreeSet<Path> {
        let theirs = self.object.into_iter().flat_map(|it| rival.entries(it));
        theirs.flat_map(|entry| self.shared_with(entry)).collect()
    }

    /// A path stands for all items of a list, so one shared item does not make it agreed.
    fn agreed_with(self, rival: &Rival) -> BTreeSet<Path> {
        let theirs = self.object.into_iter().flat_map(|it| rival.entries(it));
        let disputed = theirs.flat_map(|entry| self.disputed_with(entry));
        &self.shared_with_rival(rival) - &disputed.collect()
    }

    fn is_overtaken_by(self, rival: &Rival) -> bool {
        self.object.is_some_and(|object| {
            let own = entries(object).filter(|entry| entry.manager() == self.manager);
            // An apply that changed no value has no time.
            let latest = own.map(Entry::time).max().filter(|time| !time.is_empty());
            latest.is_some_and(|own| rival.entries(object).any(|entry| entry.time() > own))
        })
    }

    /// Two programs may agree on a field. An earlier name wrote much the same manifest.
    fn repeats(self, rival: &Rival) -> bool {
        let shared = self.shared_with_rival(rival).len();
        let is_most_of = |entry: Entry<'_>| shared * 2 > Rival::of_entry(entry).paths.len();
        // An updater also owns the defaults, so only an applier's own count says anything.
        let mut theirs = self.object.into_iter().flat_map(|it| rival.entries(it));
        // With no time of the client's, a field that the rival owns alone may be a later write.
        let came_later = |own: Entry<'_>| {
            !own.time().is_empty() || rival.paths.is_subset(&self.agreed_with(rival))
        };
        shared >= 2
            && (self.own_entry()).is_some_and(|own| is_most_of(own) && came_later(own))
            && theirs
                .all(|entry| entry.names_its_writer() && (!entry.is_apply() || is_most_of(entry)))
    }
}

impl Standing {
    pub(crate) fn is_former(self) -> bool {
        (Self::Itself..Self::Earlier).contains(&self)
    }

    /// Whether nothing speaks for either answer.
    pub(crate) fn is_open(self) -> bool {
        self >= Self::Earlier
    }

    /// `group` is that of the object.
    pub(crate) fn cure(self, group: &str, rival: &Rival) -> Cure {
        if self.is_former() {
            Cure::TakeOver
        } else if self == Self::Aggregator {
            Cure::Preserve
        } else if !passes_webhooks(group) {
            Cure::Omit(Obstacle::NoWebhook)
        } else if rival.is_apply {
            Cure::Omit(Obstacle::Applies)
        } else if rival.paths.is_empty() || !rival.paths.iter().all(fields::can_yield) {
            Cure::Omit(Obstacle::Path)
        } else {
            Cure::Yield
        }
    }
}
