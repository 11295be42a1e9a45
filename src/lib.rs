//! A Kubernetes admission webhook that turns needless 409s into successful writes.

mod cli;
mod cluster;
mod decision;
mod doctor;
mod election;
mod fights;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(all(test, not(fuzzing)))]
mod fuzzing;
mod inspection;
mod json;
mod manifest;
mod merge;
mod ownership;
mod policy;
mod reviewer;
mod schema;
mod server;
mod suggest;
mod tls;

pub use cli::run;
pub use decision::{Outcome, Reason};
pub use policy::{
    InvalidRegistration, Mode, Operator, Ownership, Path, PathError, RegisteredClient,
    RegisteredClientSpec, RegisteredClientStatus, Requirement, ResourceRule, SameValue, Selector,
    StaleWrites, Strategy, Subject, SubjectKind, Takeover,
};
pub use reviewer::{Answer, InputError, Reviewer};
