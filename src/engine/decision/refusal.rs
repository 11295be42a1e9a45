//! Why a write keeps its 409, and who is to blame at each place.

use super::{
    Decision, FieldConflict, Reason,
    compare::{Author, Authors, Finder, Place},
};
use crate::engine::{ownership::FieldsError, path::Location, registration::OWN_NAME};

/// Why a write keeps its 409.
#[derive(Debug)]
pub(crate) struct Refusal {
    reason: Reason,
    findings: Findings,
}

/// The places that a rule or a merge objects to. It is empty if the objection is to the whole write.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    conflicts: Vec<FieldConflict>,
    writer: Option<String>,
    note: Option<String>,
    debt: Option<u64>,
}

impl Findings {
    /// Blames each location below `root` on the manager that wrote there last.
    pub(super) fn blaming(
        locations: impl IntoIterator<Item = Location>,
        root: &Place<'_>,
        authors: &Authors<'_>,
    ) -> Self {
        let mut finder = Finder::below(root.clone());
        let blame = |location: Location| {
            let place = finder.at(&location.elements);
            FieldConflict {
                path: location.pointer,
                manager: last_writer(&place),
                own: authors.of(&place) == Author::Client,
                both_added: place.has_different_additions(),
            }
        };
        Self {
            conflicts: locations.into_iter().map(blame).collect(),
            writer: authors.manager().map(str::to_owned),
            ..Self::default()
        }
    }

    /// For a place that no writer is to blame for.
    pub(super) fn at(location: Location) -> Self {
        let conflict = FieldConflict {
            path: location.pointer,
            ..FieldConflict::default()
        };
        Self {
            conflicts: vec![conflict],
            ..Self::default()
        }
    }

    /// For an objection that names something outside the object.
    pub(super) fn noting(note: String) -> Self {
        Self {
            note: Some(note),
            ..Self::default()
        }
    }

    pub(super) fn owing(self, debt: u64) -> Self {
        Self {
            debt: Some(debt),
            ..self
        }
    }

    pub(super) fn refuse(self, reason: Reason) -> Refusal {
        Refusal {
            reason,
            findings: self,
        }
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Findings::default().refuse(reason)
    }
}

impl From<FieldsError> for Refusal {
    fn from(_: FieldsError) -> Self {
        Reason::OwnersUnreadable.into()
    }
}

impl From<Refusal> for Decision {
    fn from(refusal: Refusal) -> Self {
        Self {
            conflicts: refusal.findings.conflicts,
            writer: refusal.findings.writer,
            note: refusal.findings.note,
            debt: refusal.findings.debt,
            ..Self::new(refusal.reason)
        }
    }
}

pub(crate) fn last_writer(place: &Place<'_>) -> Option<String> {
    let writers = place
        .live_owners
        .entries()
        .filter(|entry| entry.manager() != OWN_NAME);
    let last = writers.max_by_key(|entry| entry.time());
    last.map(|entry| entry.manager().to_owned())
}
