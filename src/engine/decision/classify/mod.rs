//! The first stage: what kind of write is this, and what does its registration want done with it?
//!
//! A webhook is not told the verb. A PUT, a patch and an apply all arrive as an update with a whole
//! object, so the verb has to be guessed.

mod apply;
mod json_patch;
mod stray_version;
mod verb;

pub(crate) use self::verb::{Entries, Verb};
use super::{Reason, refusal::Refusal, update::Update, write::Age};
use crate::engine::{object::Object as _, ownership::FieldSet, registration::Strategy};

pub(super) enum Class {
    /// Its version needs no help.
    Current,
    /// It names no version, and is given the live one for this reason.
    Unversioned(Reason),
    /// It names another version than the live one.
    Stale(Method),
}

/// How a stale write is moved onto the live version.
#[derive(PartialEq)]
pub(super) enum Method {
    Merge,
    Overwrite,
    /// It is an apply that declares these fields, and is stored as if it had no version.
    IgnoreVersion(FieldSet),
}

/// Refuses a write that no method may move.
pub(super) fn classify(update: &Update<'_>) -> Result<Class, Refusal> {
    let Update {
        write, live, rules, ..
    } = *update;
    if write
        .object
        .uid()
        .is_some_and(|sent| Some(sent) != live.uid())
    {
        return Err(Reason::Recreated.into());
    }
    if rules.ignores_version()
        && let Some(declared) = stray_version::declared(update)?
    {
        return Ok(match write.age() {
            // A patch that removes the version was laid over the live object, and names no older one.
            Age::Unversioned => Class::Unversioned(Reason::VersionIgnored),
            _ => Class::Stale(Method::IgnoreVersion(declared)),
        });
    }
    match (write.age(), rules.strategy) {
        (Age::Unversioned, Strategy::Overwrite) => Ok(Class::Unversioned(Reason::Overwritten)),
        (Age::Fresh | Age::Unversioned, _) => Ok(Class::Current),
        (Age::Ahead, _) => Err(Reason::VersionAhead.into()),
        (Age::Stale(_), _) if update.spec.only_observes() => Err(Reason::Observed.into()),
        (Age::Stale(_), Strategy::Reject) => Err(Reason::Rejected.into()),
        (Age::Stale(_), Strategy::Overwrite) => Ok(Class::Stale(Method::Overwrite)),
        (Age::Stale(_), Strategy::Merge) => Ok(Class::Stale(Method::Merge)),
    }
}

impl Method {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Merge => Reason::Merged,
            Self::Overwrite => Reason::Overwritten,
            Self::IgnoreVersion(_) => Reason::VersionIgnored,
        }
    }
}
