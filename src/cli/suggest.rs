//! `deconflict suggest`.

use std::process::ExitCode;

/// Find who needs registering
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("suggest is not implemented yet")
}
