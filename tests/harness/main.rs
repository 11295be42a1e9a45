//! The support code's own promises: it finds its programs, and leaves nothing behind.

#[path = "../support/mod.rs"]
mod support;

mod binaries;
mod cleanup;
mod control_plane;
