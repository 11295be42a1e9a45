//! Finds etcd, kube-apiserver and kubectl, installing them into a cache if need be.

mod conda;
mod envtest;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};

pub use envtest::Release;

pub const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

/// Written last, so that an interrupted installation is redone.
const COMPLETE: &str = ".complete";

/// A directory that holds all of [`PROGRAMS`].
#[derive(Debug)]
pub struct Binaries {
    pub directory: PathBuf,
}

/// Where to look, in this order.
pub struct Sources {
    /// The minor version, such as `1.34`.
    pub kubernetes: String,
    pub assets: Option<PathBuf>,
    pub cache: PathBuf,
    /// micromamba, mamba or conda.
    pub conda: Option<PathBuf>,
    pub release: Option<Release>,
}

/// Searches once for the whole process.
pub fn find() -> Result<&'static Binaries, &'static anyhow::Error> {
    static FOUND: LazyLock<Result<Binaries>> = LazyLock::new(|| Sources::from_env()?.find());
    FOUND.as_ref()
}

pub fn get() -> &'static Binaries {
    find().unwrap_or_else(|error| panic!("{error:#}"))
}

pub fn cache_directory() -> PathBuf {
    variable("DECONFLICT_TEST_CACHE").unwrap_or_else(|| {
        variable("XDG_CACHE_HOME")
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .unwrap_or_else(env::temp_dir)
            .join("deconflict-tests")
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    // An empty value has no absolute form, and so counts as unset.
    std::path::absolute(env::var_os(name)?).ok()
}

impl Binaries {
    fn in_directory(directory: PathBuf) -> Result<Self> {
        for program in PROGRAMS {
            ensure!(
                directory.join(program).is_file(),
                "{} has no {program}",
                directory.display()
            );
        }
        Ok(Self { directory })
    }

    pub fn path(&self, program: &str) -> PathBuf {
        self.directory.join(program)
    }
}

impl Sources {
    fn from_env() -> Result<Self> {
        let kubernetes = env::var("DECONFLICT_TEST_KUBERNETES").unwrap_or_else(|_| "1.34".into());
        ensure!(
            ["1.34", "1.29"].contains(&kubernetes.as_str()),
            "DECONFLICT_TEST_KUBERNETES is {kubernetes:?}, but must be 1.34 or 1.29"
        );
        Ok(Self {
            assets: variable("KUBEBUILDER_ASSETS"),
            cache: cache_directory(),
            conda: conda::on_path(),
            release: Release::pinned(&kubernetes),
            kubernetes,
        })
    }

    pub fn find(&self) -> Result<Binaries> {
        if let Some(assets) = &self.assets {
            return Binaries::in_directory(assets.clone()).context("KUBEBUILDER_ASSETS is set");
        }
        let prefix = self.cache.join(format!("kubernetes-{}", self.kubernetes));
        let _lock = self.lock().with_context(|| {
            format!(
                "cannot write to {}; set DECONFLICT_TEST_CACHE",
                self.cache.display()
            )
        })?;
        if prefix.join(COMPLETE).exists()
            && let Ok(cached) = Binaries::in_directory(prefix.join("bin"))
        {
            return Ok(cached);
        }
        let from_conda = install(&prefix, || {
            let conda = self
                .conda
                .as_ref()
                .context("no micromamba, mamba or conda on the PATH")?;
            conda::install(conda, &self.kubernetes, &prefix)
        });
        let Err(conda_error) = from_conda else {
            return from_conda;
        };
        let from_release = install(&prefix, || {
            let release = self
                .release
                .as_ref()
                .context("none exists for this platform")?;
            release.install(&prefix)
        });
        let Err(release_error) = from_release else {
            return from_release;
        };
        bail!(
            "cannot get etcd, kube-apiserver and kubectl for Kubernetes {}. Install micromamba, or \
             set KUBEBUILDER_ASSETS to a directory that holds the three.\n  \
             conda-forge: {conda_error:#}\n  envtest release: {release_error:#}",
            self.kubernetes
        )
    }

    /// Lets one process install while the others wait.
    fn lock(&self) -> Result<File> {
        fs::create_dir_all(&self.cache)?;
        let file = File::create(
            self.cache
                .join(format!("kubernetes-{}.lock", self.kubernetes)),
        )?;
        file.lock()?;
        Ok(file)
    }
}

fn install(prefix: &Path, fill: impl FnOnce() -> Result<()>) -> Result<Binaries> {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    fill()?;
    let binaries = Binaries::in_directory(prefix.join("bin"))?;
    File::create(prefix.join(COMPLETE))?;
    Ok(binaries)
}

/// Goes round the test harness's capture, for a silent minute looks like a hang.
fn announce(message: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{message}");
}
