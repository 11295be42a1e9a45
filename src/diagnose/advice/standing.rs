//! What the owner of a field is to the client that wants to set it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Rival, Tool, fields,
    names::{self, AGGREGATOR, RBAC_GROUP},
};
use crate::engine::{
    object::Object as _,
    ownership::{Entry, entries, is_written_by_helm},
    parking::Place,
    path::Element,
};

/// An apply, and as much as is known of its object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Apply<'a> {
    pub manager: &'a str,
    pub tool: Tool,
    pub group: &'a str,
    pub resource: &'a str,
    /// The live object, with no claim parked. Its metadata is enough.
    pub object: Option<&'a Value>,
    pub manifests: Option<&'a Manifests>,
    /// Whether a HorizontalPodAutoscaler has the object as its target, if those could be listed.
    pub has_autoscaler: Option<bool>,
    /// Whether the conflicts are sure, and not only possible.
    pub is_refused: bool,
}

/// What a tool's own records show of one object.
pub(crate) struct Manifests {
    /// The one that was refused, or will be.
    pub next: Value,
    /// That of the last good deploy, if the object was part of it.
    pub deployed: Option<Value>,
}

/// What the evidence says of a rival. The messages follow the rival's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Standing {
    #[error("wrote to an object that another controller owns")]
    Controlled,
    #[error("is another tool that still applies it")]
    StillApplies,

    #[error("is the client itself, in its earlier updates")]
    Itself,
    #[error("is the same tool, Helm, under another name")]
    OtherHelm,
    #[error("is an earlier name of the same tool")]
    Renamed,
    #[error("set most of the client's fields before it, and nothing since")]
    SameFields,
    #[error("is a name that the same user wrote under before, and not since")]
    SameUser,
    #[error("is the only manager in the way of the client's names for single objects")]
    Predecessor,

    #[error("wrote a value that the manifest has changed since its last good deploy")]
    Changed,

    #[error("set replicas that an autoscaler looks after")]
    Autoscaler,
    #[error("gathers the rules of an aggregated ClusterRole")]
    Aggregator,
    #[error("fills in what the manifest leaves blank")]
    Blank,

    #[error(
        "wrote a value that is yielded already, so the error is old or the manifest changed it"
    )]
    Yielded,
    #[error("filled in what the manifest may leave blank")]
    MayBeBlank,
    #[error("has written since the client did")]
    WroteSince,
    #[error("wrote this value, and nothing shows that it looks after it")]
    Bystander,
    #[error("wrote this value before the client's first apply")]
    Earlier,
    #[error("wrote this value, and nothing shows why")]
    Unknown,
}

impl Apply<'_> {
    /// What one object shows of `rival` as the owner of `place`. `as_writer` is [`Self::writer_standing`].
    pub(super) fn standing(self, rival: &Rival, as_writer: Standing, place: &Place) -> Standing {
        let value = |manifest| fields::value_at(manifest, place);
        let next = self.manifests.and_then(|it| value(&it.next));
        let deployed = self.manifests.and_then(|it| it.deployed.as_ref());
        let is_changed = match self.manifests {
            Some(_) => deployed.is_some_and(|it| value(it) != next),
            // The same value as last time would not have been refused.
            None => self.is_refused && self.declares(place),
        };
        // Force or a takeover would erase a key that someone has filled in.
        let is_blank = match self.manifests {
            Some(_) => next.is_some_and(fields::is_blank),
            None => !rival.is_apply && self.is_often_blank(place) && !self.declares(place),
        };
        match as_writer {
            Standing::Controlled
            | Standing::StillApplies
            | Standing::OtherHelm
            | Standing::Aggregator => as_writer,
            _ if is_blank && (next.is_none() || is_changed) => Standing::MayBeBlank,
            _ if is_blank && names::is_by_hand(&rival.manager) => Standing::MayBeBlank,
            _ if is_blank => Standing::Blank,
            _ if as_writer.is_former() => as_writer,
            _ if is_changed => Standing::Changed,
            _ if self.is_autoscaled(rival, place) => Standing::Autoscaler,
            _ => as_writer,
        }
    }

    /// What holds for all of the rival's fields.
    pub(crate) fn writer_standing(self, rival: &Rival) -> Standing {
        let manager = rival.manager.as_str();
        let (theirs, own) = (self.last_write_of(rival), self.own_last_write());
        // A person's server-side apply is one more change by hand.
        let is_tool = rival.is_apply && !names::is_by_hand(manager);
        if (self.group, self.resource, manager) == (RBAC_GROUP, "clusterroles", AGGREGATOR) {
            Standing::Aggregator
        } else if self.controller(rival).is_some() {
            Standing::Controlled
        } else if !rival.subresource.is_empty() || names::is_control_plane(manager) {
            Standing::Bystander
        } else if manager == self.manager {
            Standing::Itself
        } else if self.is_other_helm(manager) {
            Standing::OtherHelm
        } else if own.is_some() && theirs > own {
            if is_tool {
                Standing::StillApplies
            } else {
                Standing::WroteSince
            }
        } else if names::is_renaming(manager, self.manager) {
            Standing::Renamed
        } else if self.repeats(rival) {
            Standing::SameFields
        } else if self.object.is_some() && self.own_entry().is_none() && own.is_none() {
            Standing::Earlier
        } else {
            Standing::Unknown
        }
    }

    /// The object's controller, as in `Prometheus main`, unless that is the client under one of its names.
    pub(super) fn controller(self, rival: &Rival) -> Option<String> {
        let object = self.object?;
        let references = object.metadata("ownerReferences").as_array()?;
        let reference = references.iter().find(|it| it["controller"] == true)?;
        let list = Vec::from_iter(fields::OWNER_REFERENCES.iter().map(|it| Element::field(it)));
        let has_set_it = |entry: Entry<'_>| {
            let fields = entry.owned_fields().unwrap_or_default();
            let mut items = fields.at(&list).into_iter().flat_map(|it| it.children());
            items.any(|(item, _)| item.may_identify(reference))
        };
        let is_client = |name| name == self.manager || names::is_renaming(name, self.manager);
        let is_own = entries(object).any(|entry| {
            has_set_it(entry)
                && (is_client(entry.manager())
                    || (entry.manager() == rival.manager && self.repeats(rival)))
        });
        let text = |key: &str| reference[key].as_str().unwrap_or_default();
        (!is_own).then(|| format!("{} {}", text("kind"), text("name")))
    }

    /// The fields that the last apply set to the value that `entry` had given them.
    pub(crate) fn shared_with(self, entry: Entry<'_>) -> BTreeSet<Place> {
        let own = self.own_entry().and_then(|own| own.owned_fields().ok());
        let both = own.zip(entry.owned_fields().ok());
        both.map_or_else(BTreeSet::new, |(own, theirs)| {
            fields::values_in(&own.intersection(&theirs))
        })
    }

    /// `None` if it has no time, as an apply that changed no value has none.
    pub(super) fn last_write_of(&self, rival: &Rival) -> Option<&str> {
        latest(rival.entries(self.object?))
    }

    fn own_last_write(&self) -> Option<&str> {
        latest(entries(self.object?).filter(|entry| entry.manager() == self.manager))
    }

    pub(super) fn own_entry(&self) -> Option<Entry<'_>> {
        entries(self.object?).find(|entry| entry.is_apply_of(self.manager, ""))
    }

    /// Whether the last apply set `place` to its live value.
    fn declares(self, place: &Place) -> bool {
        let region = FromIterator::from_iter([place]);
        (self.own_entry())
            .is_some_and(|own| own.fields_within(&region).is_ok_and(|it| it.reaches(place)))
    }

    /// Keys and certificates, which an operator or an injector fills in.
    fn is_often_blank(self, place: &Place) -> bool {
        fields::is_bundle(place) || (self.is_secret() && fields::lies_in(place, &["data"]))
    }

    pub(super) fn is_secret(self) -> bool {
        (self.group, self.resource) == ("", "secrets")
    }

    /// Whether `rival` is an autoscaler, or has set what one looks after.
    pub(crate) fn is_scaled_by(self, rival: &Rival) -> bool {
        rival.fields.iter().any(|it| self.is_autoscaled(rival, it))
    }

    /// The controller manager's entry outlasts its autoscaler, so the cluster's word counts first.
    fn is_autoscaled(self, rival: &Rival, place: &Place) -> bool {
        let is_scaled = rival.subresource == "scale" || fields::is_at(place, &["spec", "replicas"]);
        let by_name = rival.manager == names::CONTROLLER_MANAGER;
        is_scaled
            && (self.has_autoscaler.unwrap_or(by_name) || names::is_autoscaler(&rival.manager))
    }

    /// A program that embeds Helm applies under the name of its binary.
    fn is_other_helm(self, manager: &str) -> bool {
        let has_released = self
            .object
            .is_some_and(|it| is_written_by_helm(it, manager));
        self.tool == Tool::Helm
            && (manager == names::HELM || has_released)
            && !names::is_flux(manager)
    }

    /// Two programs may agree on a field. An earlier name wrote much the same manifest.
    fn repeats(self, rival: &Rival) -> bool {
        let Some((object, own)) = self.object.zip(self.own_entry()) else {
            return false;
        };
        let shared = BTreeSet::from_iter(rival.entries(object).flat_map(|it| self.shared_with(it)));
        let is_most_of = |entry: Entry<'_>| shared.len() * 2 > Rival::of_entry(entry).fields.len();
        // An updater also owns the defaults, so only an applier's own count says anything.
        let is_alike =
            |entry: Entry<'_>| entry.names_its_writer() && (!entry.is_apply() || is_most_of(entry));
        // With no time of the client's, a field that the rival owns alone may be a later write.
        let came_later = !own.time().is_empty() || rival.fields.is_subset(&shared);
        shared.len() >= 2 && is_most_of(own) && came_later && rival.entries(object).all(is_alike)
    }
}

fn latest<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Option<&'a str> {
    entries.map(Entry::time).max().filter(|it| !it.is_empty())
}

impl Standing {
    /// Whether the rival is an earlier name of the client.
    pub(crate) fn is_former(self) -> bool {
        matches!(
            self,
            Self::Itself
                | Self::OtherHelm
                | Self::Renamed
                | Self::SameFields
                | Self::SameUser
                | Self::Predecessor
        )
    }

    /// Whether evidence from elsewhere may still show it to be one.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Earlier | Self::Unknown)
    }
}
