//! The paths that another program looks after.
//!
//! A field's owner is all that keeps an apply from changing it. So no takeover touches such a path, and
//! its owner's claim is parked only while a webhook that fails closed stands in for that owner.

use super::{ADMISSION_GROUP, Mode, Ownership, RegisteredClientSpec, ResourceRule};
use crate::engine::path::Path;

/// Why a registration's protected paths can never be parked on one of its resources.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "the API server calls no webhook for {resource}, so nothing could keep an apply from changing \
     {path}; it keeps its owner and its 409, so take the field out of the chart or manifest"
)]
pub(crate) struct Unprotectable {
    resource: String,
    path: Path,
}

impl RegisteredClientSpec {
    /// The ownership, unless it only yields: that leaves every other field as it would be without deconflict.
    pub(crate) fn takeover(&self) -> Option<&Ownership> {
        let ownership = self.ownership.as_ref();
        ownership.filter(|it| it.r#yield.is_empty() || !it.former_managers.is_empty())
    }

    pub(crate) fn parks(&self) -> bool {
        self.mode == Mode::Enforce && self.has_protected_paths()
    }

    /// Those of `yield`, and those of `preserve` if there is ownership too.
    pub(crate) fn protected_paths(&self) -> impl Iterator<Item = &Path> {
        let ownership = self.ownership.iter();
        ownership.flat_map(|ownership| ownership.r#yield.iter().chain(&self.preserve))
    }

    /// The paths that no other registration's takeover may touch, since that one would not protect them.
    pub(crate) fn reserved_paths(&self) -> impl Iterator<Item = &Path> {
        let yielded = self.ownership.iter().flat_map(|own| &own.r#yield);
        (yielded.chain(&self.preserve)).filter(|_| self.mode == Mode::Enforce)
    }

    pub(crate) fn matters_to_sweep(&self) -> bool {
        self.ownership.is_some() || self.reserved_paths().next().is_some()
    }

    pub(crate) fn has_protected_paths(&self) -> bool {
        self.protected_paths().next().is_some()
    }

    /// A wildcard for the API group asks for nothing impossible, although it covers those kinds too.
    pub(crate) fn unprotectable(&self) -> Option<Unprotectable> {
        let names_admission =
            |rule: &&ResourceRule| rule.api_groups.iter().any(|group| group == ADMISSION_GROUP);
        let rules = self.resources.iter().filter(names_admission);
        let mut resources = rules.flat_map(|rule| &rule.resources);
        resources.find_map(|resource| {
            // One list of paths serves all resources, and may be meant for the others.
            let fields: &[&str] = match resource.as_str() {
                "*" => &["metadata", "spec", "webhooks"],
                name if name.ends_with("webhookconfigurations") => &["metadata", "webhooks"],
                name if name.ends_with("policies") || name.ends_with("policybindings") => {
                    &["metadata", "spec"]
                }
                _ => &[],
            };
            let lies_in_it = |path: &&Path| {
                fields
                    .iter()
                    .any(|field| path.overlaps(&Path::of_fields(&[field])))
            };
            Some(Unprotectable {
                resource: format!("{resource}.{ADMISSION_GROUP}"),
                path: self.protected_paths().find(lies_in_it)?.clone(),
            })
        })
    }
}
