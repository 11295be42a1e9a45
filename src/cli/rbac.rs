//! `deconflict rbac`.

use std::process::ExitCode;

/// Print the least RBAC that a registration needs
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("rbac is not implemented yet")
}
