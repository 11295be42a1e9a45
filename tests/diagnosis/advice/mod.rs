//! From a tool's real error, through the advice as it is printed, to the values that were meant.

mod doctor;
mod follower;
mod imitations;
mod opentofu;
mod people;
mod programs;
mod project;
mod questions;
mod refusals;
mod registrations;
