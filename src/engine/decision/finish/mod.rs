//! The last two stages: the owners of the result, and the patch that turns the request into it.

pub(super) mod entries;
pub(super) mod parked;
pub(super) mod patch;
