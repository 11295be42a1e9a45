//! Explains 409s to people. Nothing here prints, or changes a cluster.
//!
//! | Module | Answers |
//! |---|---|
//! | [`inspect`] | What would happen to this write? |
//! | [`doctor`] | Why does this client still get a 409 on this object? |
//! | [`suggest`] | Who needs registering? |
//! | [`advice`] | What ends this refused apply? |
//! | [`builder`] | Which registrations do just that? |
//! | [`report`] | What was rescued and refused, and which setting would rescue more? |
//! | [`fights`] | Which objects do writers keep changing back and forth? |

pub(crate) mod advice;
pub(crate) mod builder;
pub(crate) mod doctor;
pub(crate) mod fights;
pub(crate) mod inspect;
pub(crate) mod report;
pub(crate) mod shell;
pub(crate) mod suggest;
