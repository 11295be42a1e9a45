//! What a stale write and its client's retry show: whether a rescue is safe, and which settings would
//! help. Nothing here decides a write.

mod changes;
mod follower;
mod last_writers;
mod retry;
mod sequel;
mod trial;

pub(crate) use self::{
    changes::{clashing_path, merged_over, own_paths},
    last_writers::LastWriters,
    retry::Retry,
    sequel::{Intent, Sequel},
    trial::Trial,
};
