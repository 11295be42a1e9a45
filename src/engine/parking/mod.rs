//! `ownership.yield`: a three-way merge of what a manifest said last time, what it says now, and the live
//! value.
//!
//! The API server refuses an apply over another manager's field before it calls a webhook. So that
//! manager's claim is *parked* below a [mark](super::ownership::Mark) in its own entry, where the API
//! server does not see it. An apply that declares what it declared last time then keeps the live value.
//! For any other that touches the field, the claim is *handed back*, and the API server starts over and
//! decides as it would without deconflict.
//!
//! | Module | Answers |
//! |---|---|
//! | [`ledger`] | Who claims which field, parked or not? |
//! | [`yielder`] | Which claims does a registration want parked? |
//! | [`recall`], [`digest`] | What did the manager last declare there? |
//! | [`arrange`](mod@arrange) | Which marks should the object have? |
//! | [`review`](mod@review) | What becomes of a write to an object with parked fields? |
//! | [`hand_back`](mod@hand_back) | Which claims does an apply need back? It knows no registration. |
//! | [`values`] | What does the object hold at a claimed place? |

mod arrange;
mod digest;
mod hand_back;
mod ledger;
mod recall;
mod review;
#[cfg(test)]
mod tests;
mod values;
mod yielder;

pub(crate) use self::{
    arrange::{Arrangement, Knowledge, arrange, conflicts},
    digest::DigestKey,
    hand_back::{
        Claim, Extent, contested, differ_only_in_marks, hand_back, has_leftovers, is_under_review,
        listed, looks_applied, parked_claims, spelling,
    },
    review::review,
    yielder::Yielder,
};
use super::path::Element;

/// The path of one value, as `managedFields` spell it.
pub(crate) type Place = Vec<Element>;
