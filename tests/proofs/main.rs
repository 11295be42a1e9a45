//! Evidence that a merge can be trusted: against a client's own retry, under concurrency, and with
//! real clients.

#[path = "../support/mod.rs"]
mod support;

mod clients;
mod concurrent;
mod differential;
mod place;
