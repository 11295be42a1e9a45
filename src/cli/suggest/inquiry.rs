//! What one run has found out, and what it has not.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::diagnose::suggest::Survey;

pub(super) struct Inquiry {
    pub survey: Survey,
    /// The user whose deploy fails, if that is known.
    pub user: Option<String>,
    pub releases: Vec<Checked>,
    /// What the answer lacks, as the ends of "Still to know: ...".
    pub questions: BTreeSet<String>,
    /// What could not be read, and so may hide a client.
    pub gaps: Vec<String>,
    /// The objects whose manifest holds a resourceVersion.
    pub versioned: Vec<String>,
    /// A sentence for each write that no fix here will help.
    pub unhelped: Vec<String>,
}

impl Inquiry {
    pub(super) fn new(own_namespace: &str, user: Option<String>) -> Self {
        Self {
            survey: Survey::new(own_namespace),
            user,
            releases: Vec::new(),
            questions: BTreeSet::new(),
            gaps: Vec::new(),
            versioned: Vec::new(),
            unhelped: Vec::new(),
        }
    }
}

/// What became of one release, but for its conflicts.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Checked {
    pub namespace: String,
    pub name: String,
    pub verdict: Verdict,
    /// Why it could not be read, or fails whatever becomes of its conflicts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub client_side: bool,
    /// Whether a registration keeps some of its values, which a client-side patch gets past.
    #[serde(skip)]
    pub yields: bool,
    /// The objects whose autoscaled replicas a client-side upgrade sets back with no error.
    pub resets_replicas: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Verdict {
    Passes,
    Fails,
    Unread,
}
