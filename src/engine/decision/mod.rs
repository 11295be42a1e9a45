//! One write in, one decision out. The webhook and every inspection take the same four steps:
//!
//! 1. [`cover()`] finds the registration that decides.
//! 2. [`Needs`] says which [`Facts`] the caller has to fetch.
//! 3. [`decide`] takes the write through the pipeline.
//! 4. [`heed_parked_fields`] keeps an apply from the paths that its manager yields, whoever sent it.
//!
//! [`Policy`](super::policy::Policy) joins the last two.
//!
//! | Stage of the pipeline | Module |
//! |---|---|
//! | Classify the write | [`classify`] |
//! | Preconditions | [`rules`] |
//! | Prepare the copies | [`prepare`] |
//! | Merge or overwrite | [`merge`](super::merge) |
//! | Postconditions | [`rules`] |
//! | Owners and receipts, then the patch | [`finish`], [`receipts`] |
//!
//! [`compare`] tells each stage what changed at a place, and who changed it.

pub(super) mod classify;
pub(super) mod compare;
mod cover;
mod facts;
mod finish;
mod pipeline;
pub(super) mod prepare;
mod reason;
mod receipts;
mod refusal;
mod result;
mod rules;
pub(crate) mod scale;
pub(super) mod update;
mod write;

pub(crate) use cover::{Environment, cover, covering};
pub(crate) use facts::{Between, Facts, Needs, RightToRead};
pub(crate) use finish::{parked::heed_parked_fields, patch::content_edits};
pub(crate) use pipeline::{decide, decide_beside, heed_only_receipts};
pub use reason::{Outcome, Reason};
pub(crate) use receipts::RECEIPT_LASTS_SECONDS;
pub(super) use refusal::last_writer;
pub(crate) use result::{Against, Decision, FieldConflict};
pub(super) use rules::find_among_restated;
pub(crate) use rules::{is_known_lock, places_of_locks};
pub(crate) use write::Write;

#[cfg(test)]
pub(crate) mod tests;
