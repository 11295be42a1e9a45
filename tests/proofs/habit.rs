//! What a client does with the answer to its write. Each habit is safe with no webhook.

use serde_json::{Value, json};

use support::{Reply, edited, pinned};

/// After a 409, every client reads again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Habit {
    GoesOnFromTheAnswer,
    /// It puts the answer's version on its own copy, and ignores the rest.
    CopiesTheVersion,
    /// The same, with a type that has no room for `managedFields`.
    CopiesTheVersionWithoutOwners,
    /// The answer to a stored write is lost, so it sends the same request again.
    SendsTwice,
}

impl Habit {
    pub const ALL: [Self; 4] = [
        Self::CopiesTheVersion,
        Self::CopiesTheVersionWithoutOwners,
        Self::SendsTwice,
        Self::GoesOnFromTheAnswer,
    ];

    pub fn copies_the_version(self) -> bool {
        matches!(
            self,
            Self::CopiesTheVersion | Self::CopiesTheVersionWithoutOwners
        )
    }

    pub fn copy_of(self, read: &Value) -> Value {
        match self {
            Self::CopiesTheVersionWithoutOwners => {
                edited(read, json!({"metadata": {"managedFields": null}}))
            }
            _ => read.clone(),
        }
    }

    /// The client's copy, once it has edited it into `wanted` and got `answer` for that.
    pub fn copy_after(self, wanted: Value, answer: &Value) -> Value {
        if self.copies_the_version() {
            pinned(answer, wanted)
        } else {
            answer.clone()
        }
    }
}

/// The reason code with which deconflict left a 409 in place. The last review decided.
pub fn reason(reply: &Reply) -> Option<&str> {
    reply.warnings.iter().rev().find_map(|text| {
        let (_, rest) = text.split_once("deconflict: Conflict (")?;
        Some(rest.split_once(')')?.0)
    })
}
