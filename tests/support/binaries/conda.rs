//! The control plane from conda-forge.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::super::sandbox::Sandbox;

pub fn on_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    ["micromamba", "mamba", "conda"]
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |directory| directory.join(name)))
        .find(|candidate| candidate.is_file())
}

pub fn install(conda: &Path, kubernetes: &str, prefix: &Path) -> Result<()> {
    super::announce(&format!(
        "Installing Kubernetes {kubernetes} from conda-forge into {}",
        prefix.display()
    ));
    let mut command = Command::new(conda);
    command
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
        ])
        .arg("--prefix")
        .arg(prefix)
        .arg(format!("kubernetes-server={kubernetes}"))
        .arg(format!("kubernetes-client={kubernetes}"))
        .arg("etcd>=3.4")
        .stdin(Stdio::null());
    let sandbox = Sandbox::new();
    sandbox.adopt(&mut command);
    let output = command
        .output()
        .with_context(|| format!("cannot run {}", conda.display()))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last_line = stderr.trim().lines().last().unwrap_or_default();
    ensure!(
        output.status.success(),
        "{} failed: {last_line}",
        conda.display()
    );
    Ok(())
}
