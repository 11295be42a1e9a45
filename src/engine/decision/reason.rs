//! Outcomes and reason codes. Warnings, audit annotations, logs and metrics all use these, and
//! users' programs match on them: add codes, never rename one.

use std::{borrow::Cow, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Against;
use crate::engine::{merge::ClashKind, registration::Miss};

/// What became of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Outcome {
    /// No registration covers it.
    Skipped,
    /// It needs no help.
    Unchanged,
    /// It was moved onto the live version.
    Rebased,
    /// Its owners, or its preserved or yielded paths, were adjusted.
    Normalized,
    /// It keeps its 409.
    Conflict,
}

macro_rules! reasons {
    ($($outcome:ident $code:ident: $summary:literal, $advice:literal;)*) => {
        /// Why a write had its [`Outcome`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub enum Reason {
            $(#[doc = $summary] $code,)*
        }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$code),*];

            /// The outcome that this reason belongs to.
            pub fn outcome(self) -> Outcome {
                match self { $(Self::$code => Outcome::$outcome,)* }
            }

            pub(crate) fn summary(self) -> &'static str {
                match self { $(Self::$code => $summary,)* }
            }

            /// What a user can do about it. Empty if there is nothing to do.
            pub(crate) fn advice(self) -> &'static str {
                match self { $(Self::$code => $advice,)* }
            }
        }
    };
}

reasons! {
    Skipped NotRegistered: "No registration names this user or one of its groups",
        "Create a RegisteredClient; `deconflict suggest` prints one.";
    Skipped ResourceNotCovered: "The client is not registered for this resource or name",
        "Add it to `resources`. A subresource is listed by itself, as in `deployments/status`.";
    Skipped ClusterScoped: "The object is cluster-scoped and the registration is not",
        "Set `clusterScoped: true`.";
    Skipped NamespaceNotEnabled: "The namespace has not opted in",
        "Label it `deconflict.dev/enabled=true`.";
    Skipped NamespaceNotSelected: "The registration's namespaceSelector leaves this namespace out",
        "Widen the selector, or label the namespace.";
    Skipped ObjectNotSelected: "The registration's objectSelector leaves the live object out",
        "Widen the selector, or label the object.";
    Skipped OptedOut: "The object has opted out",
        "Remove its label `deconflict.dev/enabled=false`.";
    Skipped NeverTouched: "Locks, quota status, system namespaces, admission's configuration and deconflict's own writes are never touched",
        "Objects in `kube-system` can be covered by name, with `kubeSystem: true`.";
    Unchanged NothingToDo: "The write needs no help", "";
    Rebased Merged: "The write was merged with what changed since the client read the object", "";
    Rebased Overwritten: "The write was given the live version without a merge", "";
    Normalized TakenOver: "The object's owners were adjusted so that the client's applies succeed", "";
    Normalized Preserved: "Preserved paths were given back their live values", "";
    Conflict BothChanged: "Another writer changed the same field",
        "A real conflict: the client has to read the object again. If that writer is the client itself and the field is a gauge, `recomputed` may help.";
    Conflict DeclaredChanged: "Another writer changed a field that this apply declares",
        "A real conflict: bring the manifest up to date.";
    Conflict Reordered: "Both writers reordered the same list",
        "A real conflict: the client has to read the object again.";
    Conflict SameChange: "Another writer made the same change, which may be a counter or a claim",
        "If the field is a gauge that the client works out afresh on each pass, list it in `recomputed`. Patches that carry a version need `sameValue: Accept`.";
    Conflict NoChange: "The client sent back what it read, which may be a rollback",
        "If the client never rolls back this way, set `recomputed` or `sameValue: Accept`.";
    Conflict GuardChanged: "A guarded path changed since the client read it",
        "The client has to read the object again.";
    Conflict FinalizerOnDeleted: "The write adds a finalizer to an object that is now being deleted",
        "The client has to read the object again.";
    Conflict Recreated: "The object was deleted and created again",
        "The client has to read the new object.";
    Conflict BaseUnavailable: "The version that the client read is no longer available",
        "It was compacted away, or belongs to another object. If this is frequent, check that the registration is `Ready`.";
    Conflict VersionAhead: "The client's version is not older than the one that the API server showed",
        "Usually a lagging cache, and the API server tries again by itself.";
    Conflict Rejected: "The registration rejects stale writes",
        "Set `strategy: Merge` to merge them.";
    Conflict OwnersEdited: "The write edits managedFields, or carries those of an older copy, and they are not merged",
        "The client has to read the object again.";
    Conflict OwnersUnreadable: "The object's managedFields cannot be read",
        "Repair or clear them.";
    Conflict FieldOwned: "The apply sets fields that another manager owns",
        "`deconflict suggest --error` gives the cure for the deploy's error. Such an apply never reaches a webhook.";
    Conflict Contended: "The merged write kept losing the race to other writes",
        "The object is written faster than the API server can keep up with. The client has to read it again.";
    Conflict Unavailable: "deconflict could not read what it needs in time",
        "Look at its log and at the registration's `Ready` condition.";
    Conflict PatchFailed: "The patch did not reproduce the merged object, so it was withheld",
        "This is a bug in deconflict.";
    Conflict Blended: "The write does not know of a change that the client itself may have made since its read",
        "The client has to read the object again, and work its change out anew.";
    Conflict DeletionBegan: "The object began to be deleted after the client read it",
        "The client has to read the object again.";
    Conflict ChangedHands: "This field was changed and set back since the client read it",
        "A real conflict: the client has to read the object again.";
    Conflict KnownLock: "A controller relies on this 409 as a lock",
        "The client has to read the object again. No setting changes this.";
    Conflict IndexSlipped: "The write may be a JSON patch whose list index now names another item",
        "The client has to read the object again.";
    Conflict WouldFail: "The API server would refuse the result as invalid or too large",
        "The client has to read the object again.";
    Conflict NotReadable: "The client may not read the object, and the answer would show it values that it did not send",
        "Allow the client to `get` it.";
    Conflict OwnersInOtherVersion: "A manager owns fields under another apiVersion, and this write may change them",
        "The client has to read the object again.";
    Rebased VersionIgnored: "The apply was stored as if its manifest had no resourceVersion", "";
    Conflict OlderGeneration: "The write speaks of an older generation than the stored status does",
        "The client has to read the object again.";
    Conflict ConditionChanged: "Another write changed the same condition, and a condition is never divided",
        "A real conflict: the client has to read the object again.";
    Conflict NotAGauge: "The client's own earlier write changed a value that may claim work, and `recomputed` does not list its own path",
        "The client has to read the object again. List the path only if you know that the value is no phase, ID or start time.";
    Conflict StatusChanged: "The status has changed, and this client writes the status too",
        "A controller has to read the object again. If the client never writes the status, take `RESOURCE/status` out of its registration.";
    Conflict SpecChanged: "The spec has changed, so the write may have been worked out from one that no longer holds",
        "A controller has to read the object again, unless its status names the `observedGeneration` that it read. If the client never writes the status, take `RESOURCE/status` out of its registration.";
    Conflict FinalizersChanged: "Another manager changed the finalizers, which this client writes too",
        "The client has to read the object again, or its next write could undo that change.";
    Normalized Yielded: "The apply left alone what another program looks after",
        "The manifest declares what it did last time, so the live value stays. To set it, change it in the manifest and force the apply.";
    Conflict Observed: "The only registration that covers this write is in Observe mode",
        "`deconflict report --propose` prints a registration for this user.";
    Normalized Parked: "The object's parked fields were brought up to date", "";
    Normalized HandedBack: "The apply changes what another program has set, so it is treated as it would be without deconflict",
        "That is usually a 409 until the apply is forced. A dry run shows the forced result.";
    Conflict HistoryUnavailable: "The versions since the one that the client read could not all be read",
        "They were compacted away, or are too many to read in time.";
    Conflict EarlierMutator: "A merge could undo what an earlier mutator does",
        "The warning and the registration's status name the policy or webhook, and the cure.";
    Conflict MergeUnseen: "The client's earlier write was merged, and this one changes a merged value as if it had copied only the version from the answer",
        "The client has to read the object again. If it does mean that change, it gets through once each replica has refused it.";
    Conflict NoReceipt: "The write stores nothing new, so no receipt could record a change that the client has not seen",
        "The client has to read the object again.";
    Normalized ReceiptUpdated: "The receipt of an earlier merge was brought up to date", "";
}

impl Reason {
    /// The summary, with the other writer named as far as it is known.
    pub(crate) fn summary_against(self, against: Against) -> Cow<'static, str> {
        let writer = match against {
            Against::Other => return self.summary().into(),
            Against::Itself => "The client's own earlier write",
            Against::Unknown => "An earlier write",
        };
        match self.summary().strip_prefix("Another writer") {
            Some(deed) => format!("{writer}{deed}").into(),
            None if self == Self::Reordered => format!("{writer} reordered the same list").into(),
            None => self.summary().into(),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl From<Miss> for Reason {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Subject => Self::NotRegistered,
            Miss::Resource => Self::ResourceNotCovered,
            Miss::KubeSystem => Self::NeverTouched,
            Miss::ClusterScoped => Self::ClusterScoped,
            Miss::NamespaceLabel => Self::NamespaceNotEnabled,
            Miss::NamespaceSelector => Self::NamespaceNotSelected,
            Miss::ObjectSelector => Self::ObjectNotSelected,
        }
    }
}

impl From<ClashKind> for Reason {
    fn from(kind: ClashKind) -> Self {
        match kind {
            ClashKind::BothChanged => Self::BothChanged,
            ClashKind::DeclaredChanged => Self::DeclaredChanged,
            ClashKind::Reordered => Self::Reordered,
            ClashKind::SameChange => Self::SameChange,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::engine::generated::assert_table;

    #[test]
    fn the_manual_lists_every_reason() {
        let row = |reason: &Reason| {
            // The page says once that a client has to read again after a conflict.
            let sentences = reason.advice().split_inclusive(". ");
            let advice = String::from_iter(sentences.filter(|it| !it.contains(" has to read ")));
            let meaning = format!("{}. {advice}", reason.summary());
            format!("| `{reason}` | {} |", meaning.trim_end())
        };
        let outcomes = BTreeSet::from_iter(Reason::ALL.iter().map(|it| it.outcome().to_string()));
        for outcome in outcomes {
            let own = Reason::ALL
                .iter()
                .filter(|it| it.outcome().to_string() == outcome);
            assert_table(
                "reasons.md",
                &format!("| `{outcome}` because | Meaning |"),
                own.map(row),
            );
        }
    }
}
