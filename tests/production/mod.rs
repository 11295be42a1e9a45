//! deconflict as a platform team runs it: installed from `deploy/`, replicated, and under faults.

pub mod earlier_mutators;
pub mod rig;

mod certificates;
mod chart;
mod chart_registrations;
mod connections;
mod counts;
mod crowds;
mod faults;
mod generated;
mod hand_back;
mod history_reads;
mod limits;
mod losing_races;
mod managed_clusters;
mod monitoring;
mod observability;
mod other_webhooks;
mod registrations;
mod release;
mod replicas;
mod scenarios;
mod sick_resources;
mod silence;
