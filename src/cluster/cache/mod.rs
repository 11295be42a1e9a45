//! What a replica remembers of the cluster, so that most reviews need no request.
//!
//! | Module | Holds |
//! |---|---|
//! | [`view`], [`mirror`] | The registrations and namespaces, kept current by watches. |
//! | [`catalog`] | The types of the registered resources. |
//! | [`mutators`] | The mutating policies and webhooks that run before deconflict. |
//! | [`bases`], [`base_watch`] | Recent versions of the reviewed objects. |
//! | [`timeline`] | Whether a restore of etcd may have replaced those versions. |
//! | [`readers`] | Whether a writer may read the object that it writes. |

pub(crate) mod base_watch;
pub(crate) mod bases;
pub(crate) mod catalog;
pub(crate) mod mirror;
pub(crate) mod mutators;
pub(crate) mod readers;
mod timeline;
pub(super) mod view;
