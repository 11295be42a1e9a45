//! Every decision that deconflict makes, as plain functions of values. Nothing here does I/O.
//!
//! | Module | Answers |
//! |---|---|
//! | [`registration`] | Whose writes are helped, where, and how? |
//! | [`routing`] | Which writes should the API server send here at all? |
//! | [`admission`] | What did the API server send, and how is it answered? |
//! | [`policy`] | What do all registrations together want for this object? |
//! | [`decision`] | What becomes of this write? It calls the next three. |
//! | [`schema`] | How do the lists and maps of this kind divide? |
//! | [`merge`] | Can two writers' changes both be kept? |
//! | [`ownership`] | Which field manager owns which field, before and after? |
//! | [`parking`] | Which claims does `yield` set aside, and when does an apply need them back? |
//! | [`mutators`] | Would a merge get past a mutating policy, or a webhook that ran earlier? |
//! | [`evidence`] | Which setting would have helped, and what does the client's retry show? |
//! | [`sweep`] | Which owners should an object lose that nobody is writing? |
//! | [`fight`] | When do two writers count as fighting over a path? |
//! | [`path`], [`children`] | How is a place named, and which parts of several copies belong together? |
//! | [`object`], [`json`] | What does an object's metadata say, and where do two values differ? |
//! | [`reviewer`] | The public function that joins `admission` and `decision`. |

pub(crate) mod admission;
pub(crate) mod children;
pub(crate) mod decision;
pub(crate) mod evidence;
pub(crate) mod fight;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(all(test, not(fuzzing)))]
mod fuzzing;
#[cfg(test)]
mod generated;
pub(crate) mod helm;
pub(crate) mod json;
pub(crate) mod merge;
pub(crate) mod mutators;
pub(crate) mod object;
pub(crate) mod ownership;
pub(crate) mod parking;
pub(crate) mod path;
pub(crate) mod policy;
pub(crate) mod registration;
pub(crate) mod reviewer;
pub(crate) mod routing;
pub(crate) mod schema;
pub(crate) mod sweep;
