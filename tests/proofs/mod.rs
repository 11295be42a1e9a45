//! Evidence that a merge can be trusted: against a client's own retry, under concurrency, and with
//! real clients.

mod clients;
mod concurrent;
mod differential;
mod habit;
mod operators;
mod place;
mod proxy;
mod real_controllers;
mod replicas;
mod twin;
