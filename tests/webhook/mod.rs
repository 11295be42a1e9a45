//! The webhook end to end: the real binary behind a real kube-apiserver and etcd.

mod anchors;
mod applies;
mod conflicts;
mod contention;
mod counts;
mod coverage;
mod deleted_definition;
mod events;
mod examples;
mod harm;
mod history;
mod lists;
mod merged;
mod modes;
mod never_touched;
mod own_writes;
mod owners;
mod ownership;
mod preserve;
mod receipts;
mod registrations;
mod rescue;
mod routing;
mod scale;
mod schemas;
mod serve;
mod status;
mod strategies;
mod sweep;
mod validation;
mod yielding;

mod prelude {
    pub use serde_json::{Value, json};

    pub use support::write::*;
    pub use support::*;
}
