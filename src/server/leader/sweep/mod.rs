//! The work on objects that no reviewed write touches: takeovers, parking and handing back.
//!
//! An apply that conflicts is refused before it reaches the webhook, so the owners of an object
//! have to be right beforehand. The webhook sees only a registered client's writes. That leaves the
//! objects that are older than the registration, and those that another manager writes as another
//! user. The sweep watches for both, and patches their `managedFields`.

mod acquaintance;
mod backlog;
mod hand_backs;
mod orders;
mod parker;
mod relabelled;
mod supervisor;
mod takeovers;
mod worker;

pub(crate) use self::orders::Meters;
pub(super) use self::{
    orders::{Context, Phase, scopes},
    supervisor::{Brief, Progress, Supervisor},
};
