//! `deconflict doctor`.

use std::process::ExitCode;

/// Find out why a client still gets a 409 on an object
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("doctor is not implemented yet")
}
