//! deconflict against a client's own retry, on a real control plane.
//!
//! A registered and an unregistered client take turns within each round. Every benchmark also
//! checks that no acknowledged write was lost.

#[path = "../common/mod.rs"]
mod common;

mod chart;
mod commands;
mod contention;
mod controllers;
mod crowd;
mod decision;
mod finalizers;
mod fleet;
mod memory;
mod single;
mod stand_ins;
mod writer;

fn main() {
    let benchmarks: &[(&str, fn())] = &[
        ("fresh", single::fresh),
        ("marked", single::marked),
        ("bystander", single::bystander),
        ("owners", single::bystander_among_owners),
        ("yield", single::bystander_among_yielders),
        ("observe", single::observed),
        ("users", memory::observing_many_users),
        ("stale", single::stale),
        ("afar", single::stale_from_afar),
        ("afar", contention::from_afar),
        ("stamp", stand_ins::run),
        ("contention", contention::one_replica),
        ("replicas", contention::two_replicas),
        ("large", contention::large_object),
        ("finalizers", finalizers::run),
        ("decision", decision::run),
        ("memory", memory::run),
        ("extremes", memory::extremes),
        ("lists", memory::long_lists),
        ("crowd", crowd::run),
        ("fleet", fleet::run),
        ("preflight", commands::preflight::run),
        ("commands", commands::run),
    ];
    support::speedups::forgo();
    if benchmarks.iter().any(|(name, _)| common::is_selected(name)) {
        common::print_head();
    }
    for (name, run) in benchmarks {
        if common::is_selected(name) {
            run();
        }
    }
    // These have tables of their own.
    if common::is_selected("controllers") {
        controllers::run();
    }
    if common::is_selected("proposed") {
        controllers::proposed();
    }
}
