//! Everything that talks to the API server.
//!
//! Every replica keeps a [`View`] of the cluster and reads history. The leader also writes the
//! webhook configuration and the statuses, and sweeps.

pub(crate) mod api;
pub(crate) mod bases;
pub(crate) mod catalog;
pub(crate) mod discovery;
pub(crate) mod history;
mod hot;
pub(crate) mod leader;
mod mirror;
pub(crate) mod pages;
pub(crate) mod permissions;
pub(crate) mod routing;
pub(crate) mod sweep;
mod types;
mod view;

pub(crate) use types::load_type;
pub(crate) use view::{Registration, View};
