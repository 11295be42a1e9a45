//! `deconflict sweep`.

use std::process::ExitCode;

/// Run one pass of the ownership takeover
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("sweep is not implemented yet")
}
