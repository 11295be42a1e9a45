//! What a decision says. Its message names paths and managers, never values.

use json_patch::Patch;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Outcome, Reason};
use crate::engine::{
    parking::{Claim, listed},
    path::Path,
    registration::{Mode, RegisteredClient},
};

const CONFLICTS_IN_MESSAGE: usize = 3;

#[derive(Debug)]
pub(crate) struct Decision {
    pub reason: Reason,
    /// The name of the registration that decided.
    pub registration: Option<String>,
    /// In `Audit` mode the patch is reported, not sent.
    pub mode: Mode,
    pub conflicts: Vec<FieldConflict>,
    /// Given with conflicts: the client's field manager, if the request shows it.
    pub writer: Option<String>,
    /// What a conflict names in place of paths.
    pub note: Option<String>,
    /// For `MergeUnseen`: the same for each try that changes these paths of this receipt.
    pub debt: Option<u64>,
    /// Turns the request into `result`. Empty if the request stays as it is.
    pub patch: Patch,
    pub result: Option<Value>,
    /// The paths where the write may have replaced the client's own earlier one.
    pub recomputed: Vec<Path>,
    /// The fields that keep their live value against an apply, and the registration that wants it so.
    pub yielded: Vec<Claim>,
    pub yielder: Option<String>,
    /// The parked claims that are handed back, after which the API server starts the apply over.
    pub contested: Vec<Claim>,
    /// Whether a prediction took a Secret's manifest to be unchanged.
    pub assumes_unchanged: bool,
}

/// A path that keeps a write from succeeding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FieldConflict {
    /// A JSON Pointer.
    pub path: String,
    /// The other writer. A writer that only removed the field leaves no trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// Whether that writer is the client itself, by its field manager.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
    /// Whether the path is an atomic list to which both writers added different items. listKeys can
    /// merge those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub both_added: bool,
}

/// Whose write a stale one came after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Against {
    Itself,
    Other,
    Unknown,
}

/// The object that is to be written in place of the request, and why.
pub(crate) type Rewritten = (Reason, Value);

impl Decision {
    /// A decision that leaves the write as it is.
    pub(crate) fn new(reason: Reason) -> Self {
        Self {
            reason,
            registration: None,
            mode: Mode::Enforce,
            conflicts: Vec::new(),
            writer: None,
            note: None,
            debt: None,
            patch: Patch::default(),
            result: None,
            recomputed: Vec::new(),
            yielded: Vec::new(),
            yielder: None,
            contested: Vec::new(),
            assumes_unchanged: false,
        }
    }

    pub(super) fn rewritten(reason: Reason, patch: Patch, result: Value) -> Self {
        Self {
            patch,
            result: Some(result),
            ..Self::new(reason)
        }
    }

    pub(crate) fn by(self, registration: &RegisteredClient) -> Self {
        Self {
            registration: Some(registration.name().to_owned()),
            mode: registration.spec.mode,
            ..self
        }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.reason.outcome()
    }

    /// Whether the write is really changed.
    pub(crate) fn patches(&self) -> bool {
        self.mode == Mode::Enforce && !self.patch.is_empty()
    }

    /// Whether the API server has to be made to answer 409, since the write's own version may be the live one.
    pub(crate) fn forces_conflict(&self) -> bool {
        self.mode == Mode::Enforce
            && matches!(self.reason, Reason::NotReadable | Reason::MergeUnseen)
    }

    /// Whose writes the conflicts are with. A removal names no writer, and a request that sets no new
    /// value may not show the client's own name.
    pub(crate) fn against(&self) -> Against {
        let named = || self.conflicts.iter().filter(|it| it.manager.is_some());
        let is_others = |found: &FieldConflict| {
            !found.own && self.writer.is_some() && found.manager != self.writer
        };
        if named().any(is_others) {
            Against::Other
        } else if self.conflicts.iter().any(|it| it.own) && named().all(|it| it.own) {
            Against::Itself
        } else {
            Against::Unknown
        }
    }

    /// One or two sentences. Map keys and managers are users' text: escape it before display.
    pub(crate) fn message(&self) -> String {
        let against = self.against();
        let summary = self.reason.summary_against(against);
        let has_said_own = against == Against::Itself && summary != self.reason.summary();
        if self.mode == Mode::Audit && !self.patch.is_empty() {
            let effect = match self.reason {
                Reason::TakenOver => "hand this object's fields over to the client",
                Reason::Preserved => "keep this write from changing the preserved paths",
                _ => "let this write succeed",
            };
            return format!("Audit mode changed nothing. Enforce mode would {effect}.");
        }
        for (reason, claims) in [
            (Reason::HandedBack, &self.contested),
            (Reason::Yielded, &self.yielded),
        ] {
            if !claims.is_empty() {
                return format!("{}: {}.", reason.summary(), listed(claims));
            }
        }
        if let Some(note) = &self.note {
            return format!("{summary}: {note}.");
        }
        let conflicts = self.conflicts.iter();
        let text = sentence(
            &summary,
            conflicts.map(|found| describe(found, found.own && !has_said_own)),
        );
        if self.conflicts_only_in_additions() {
            return format!("{text} Both added different items, which `listKeys` can merge.");
        }
        text
    }

    pub(crate) fn conflicts_only_in_additions(&self) -> bool {
        !self.conflicts.is_empty() && self.conflicts.iter().all(|found| found.both_added)
    }
}

fn sentence(summary: &str, paths: impl ExactSizeIterator<Item = String>) -> String {
    let more = paths.len().saturating_sub(CONFLICTS_IN_MESSAGE);
    let mut named: Vec<_> = paths.take(CONFLICTS_IN_MESSAGE).collect();
    named.extend((more > 0).then(|| format!("and {more} more")));
    let colon = if named.is_empty() { "" } else { ": " };
    format!("{summary}{colon}{}.", named.join(", "))
}

fn describe(conflict: &FieldConflict, says_own: bool) -> String {
    let writer = conflict
        .manager
        .as_deref()
        .into_iter()
        .chain(says_own.then_some("the client itself"));
    match writer.collect::<Vec<_>>().join(", ").as_str() {
        "" => conflict.path.clone(),
        writer => format!("{} ({writer})", conflict.path),
    }
}
