//! Evidence that a merge can be trusted: against a client's own retry, under concurrency, and with
//! real clients.

mod clients;
mod concurrent;
mod differential;
mod operators;
mod place;
mod real_controllers;
mod twin;
