//! The requests to the API server that the server and the commands share.
//!
//! | Module | Holds |
//! |---|---|
//! | [`transport`] | Requests, paged lists and watches. |
//! | [`cache`] | What each replica remembers. |
//! | [`limits`] | The limits on memory, time and concurrent requests. |
//! | [`discovery`], [`schemas`] | The resources that a cluster serves, and their schemas. |
//! | [`snapshot`], [`history`] | An object as it was at one revision, and every version since a client read it. |
//! | [`facts`] | All that the decision on one write needs. |
//! | [`lookup`], [`permissions`] | Single questions: who am I, what is registered, who may do what? |
//! | [`sweep`] | New `managedFields` for an object. |
//! | [`guard`] | The configuration and the role that outlast every parked field. |

pub(crate) mod cache;
pub(crate) mod discovery;
pub(crate) mod facts;
pub(crate) mod guard;
pub(crate) mod history;
pub(crate) mod limits;
pub(crate) mod lookup;
pub(crate) mod permissions;
mod schemas;
pub(crate) mod snapshot;
pub(crate) mod sweep;
pub(crate) mod transport;

pub(crate) use cache::view::{StoredRegistration, View};
pub(crate) use schemas::{load_type, load_types};
