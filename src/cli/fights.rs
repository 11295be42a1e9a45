//! `deconflict fights`.

use std::process::ExitCode;

/// Name the objects being fought over
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("fights is not implemented yet")
}
