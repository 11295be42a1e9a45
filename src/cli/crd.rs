//! `deconflict crd`.

use std::process::ExitCode;

/// Print the CustomResourceDefinition
#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) async fn run(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("crd is not implemented yet")
}
