//! The API server's answer to a write, and the owners that it names.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::diagnose::{
    advice::{Rival, fields},
    suggest::message::{self, APPLY_FAILED},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub(super) code: u16,
    pub(super) message: Option<String>,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

impl Status {
    /// Empty in the logs of old API servers, and where a log shipper dropped it.
    pub(super) fn message(&self) -> &str {
        self.message.as_deref().unwrap_or_default()
    }

    /// Each owner with its fields: from the causes, or else from the message, which is all that some
    /// exports keep.
    pub(super) fn rivals(&self) -> Vec<Rival> {
        let causes = self.details.iter().flat_map(|details| &details.causes);
        // The API server lists the owners in a random order, and the same conflict must read the same.
        let mut owners = BTreeMap::<Rival, BTreeSet<_>>::new();
        for cause in causes.filter(|cause| cause.reason == "FieldManagerConflict") {
            let named = cause.message.strip_prefix("conflict with ");
            if let Some((owner, ..)) = named.and_then(message::owner) {
                let field = fields::from_message(&cause.field);
                owners.entry(owner).or_default().extend(field);
            }
        }
        match self.message().strip_prefix(APPLY_FAILED) {
            Some(text) if owners.is_empty() => message::read(&text.replace('\n', " ")).rivals,
            _ => (owners
                .into_iter()
                .map(|(owner, fields)| Rival { fields, ..owner }))
            .collect(),
        }
    }
}
