//! The commands that lead from a 409 to its fix, run as a user runs them.

mod advice;
mod connection;
mod credentials;
mod exports;
mod fights;
mod files;
mod observe;
mod plugin;
mod preflight;
mod proxies;
mod related;
mod report;
pub mod run;
mod suggest;
mod troubleshooting;
mod verdicts;
mod walkthrough;
