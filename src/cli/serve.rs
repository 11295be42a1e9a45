//! `deconflict serve`.

use std::process::ExitCode;

/// Run the webhook
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("serve is not implemented yet")
}
