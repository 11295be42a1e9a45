//! `deconflict inspect`.

use std::process::ExitCode;

/// Show what would happen to a write, and why
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("inspect is not implemented yet")
}
