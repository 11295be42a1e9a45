//! The control plane from controller-tools' envtest release.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha512};

use super::super::http::tls_config;
use super::PROGRAMS;

const DOWNLOADS: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";

/// Version, platform and SHA-512, as in controller-tools' `envtest-releases.yaml`.
const PINNED: [(&str, &str, &str); 8] = [
    (
        "1.29.5",
        "darwin-amd64",
        "7abeaf5c0f1c2b6fa2ab8ff0ffd8eb1bd1db638243fa8f2183cb9dbde84744c5e8ba4dd6636b53d1210c6e8731dc29419fceb1108f86b872cb3c1afacaa2a3c4",
    ),
    (
        "1.29.5",
        "darwin-arm64",
        "44d301abae4421b1e4427de4153b7305a2392302dfda79242633eb0c44029ce60f607a91da8412ae96ea8ef33d5fbe642f1c5a72e60ca5ffa8e606c2ef31f056",
    ),
    (
        "1.29.5",
        "linux-amd64",
        "b11190b9dd52e473ce57f780a145fc6e2250794a2a9fed4db9b4b13043df436a5fc66c077f1eb4808761764066a1936da27660c62d02ab5925b264f3f7caf7b5",
    ),
    (
        "1.29.5",
        "linux-arm64",
        "7cb476a57076775faec1ef6ea264bd3bb954432da0166b93c92f517869bceb51336121b4ec050bef5e5a5a1ca4dfbf3d73d56fd90acc56c90c09ed064eb92d7a",
    ),
    (
        "1.34.1",
        "darwin-amd64",
        "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
    ),
    (
        "1.34.1",
        "darwin-arm64",
        "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
    ),
    (
        "1.34.1",
        "linux-amd64",
        "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
    ),
    (
        "1.34.1",
        "linux-arm64",
        "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
    ),
];

pub struct Release {
    pub url: String,
    pub sha512: String,
}

impl Release {
    /// The archive of a minor version for this machine.
    pub fn pinned(kubernetes: &str) -> Option<Self> {
        let os = OS.replace("macos", "darwin");
        let architecture = ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let here = format!("{os}-{architecture}");
        let (version, _, sha512) = PINNED
            .iter()
            .find(|(version, platform, _)| version.starts_with(kubernetes) && *platform == here)?;
        Some(Self {
            url: format!("{DOWNLOADS}/envtest-v{version}/envtest-v{version}-{here}.tar.gz"),
            sha512: (*sha512).to_owned(),
        })
    }

    pub fn checksum(archive: &[u8]) -> String {
        Sha512::digest(archive)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    pub(super) fn install(&self, prefix: &Path) -> Result<()> {
        super::announce(&format!("Downloading {}", self.url));
        let archive = self
            .download()
            .with_context(|| format!("cannot download {}", self.url))?;
        ensure!(
            Self::checksum(&archive) == self.sha512,
            "{} does not have the pinned checksum",
            self.url
        );
        unpack(&archive, &prefix.join("bin")).context("cannot unpack the archive")
    }

    fn download(&self) -> Result<Vec<u8>> {
        let mut config = ureq::Agent::config_builder()
            .tls_config(tls_config(None))
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_per_read(Some(Duration::from_secs(60)));
        if self.url.starts_with("http://127.0.0.1:") {
            config = config.proxy(None);
        }
        let body = config
            .build()
            .new_agent()
            .get(&self.url)
            .call()?
            .into_body();
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = body
            .content_length()
            .map_or_else(ProgressBar::no_length, ProgressBar::new)
            .with_style(style);
        let mut archive = Vec::new();
        bar.wrap_read(body.into_reader())
            .read_to_end(&mut archive)?;
        bar.finish_and_clear();
        Ok(archive)
    }
}

fn unpack(archive: &[u8], directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if let Some(program) = PROGRAMS.iter().find(|program| path.ends_with(program)) {
            entry.unpack(directory.join(program))?;
        }
    }
    Ok(())
}
