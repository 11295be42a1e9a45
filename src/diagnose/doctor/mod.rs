//! Is the installation sound, and why does this client still get a 409 here? Two checklists that
//! change nothing.
//!
//! No check stops the ones after it, so that one run shows every step that fails. The commands
//! that fix them work in the order of the list.

mod accounts;
mod basics;
mod blockers;
mod case;
mod dispute;
mod examine;
mod finding;
mod installation;
mod leftovers;
mod mutators;
mod offer;
mod paths;
mod permissions;
mod pods;
mod registration;
mod route;
mod site;
mod survey;

pub(crate) use self::{
    case::Case,
    examine::examine,
    finding::{Finding, Status},
    site::Site,
    survey::{outage, survey},
};
