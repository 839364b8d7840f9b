//! Finds the control plane's programs, and installs them when they are missing.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::component::cache_folder;

const PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub struct Binaries {
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
}

impl Binaries {
    /// Looks in `KUBEBUILDER_ASSETS`, on `PATH` and in the cache, then installs into the cache.
    pub fn find_or_install() -> Result<Self> {
        let mut places: Vec<PathBuf> =
            env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from).into_iter().collect();
        places.extend(search_path());
        if let Ok(found) = Self::find(&places) {
            return Ok(found);
        }

        let cache = cache_folder()
            .context("there is nowhere to install a control plane: set XDG_CACHE_HOME or HOME")?;
        let prefix = cache.join("control-plane");
        places.push(prefix.join("bin"));
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        // Another launcher may be halfway through installing.
        let lock = File::create(cache.join("control-plane.lock"))
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        lock.lock().context("cannot lock the control plane's cache")?;
        Self::find(&places).or_else(|missing| {
            install(&prefix, missing)?;
            Self::find(&places).or_else(|missing| {
                bail!("{missing} is not in {} after installing", prefix.display())
            })
        })
    }

    /// The error is the name of the first program that is missing.
    fn find(places: &[PathBuf]) -> Result<Self, &'static str> {
        let find = |program| find_program(places, program).ok_or(program);
        Ok(Self {
            api_server: find("kube-apiserver")?,
            etcd: find("etcd")?,
            controller_manager: find("kube-controller-manager")?,
        })
    }
}

fn install(prefix: &Path, missing: &str) -> Result<()> {
    let path = search_path();
    let Some(installer) = INSTALLERS.iter().find_map(|name| find_program(&path, name)) else {
        bail!(
            "{missing} was not found. A local control plane needs kube-apiserver, etcd and \
             kube-controller-manager: put them on PATH or in $KUBEBUILDER_ASSETS, or install \
             micromamba and they will be fetched from conda-forge"
        );
    };
    eprintln!(
        "Installing a control plane from conda-forge into {} (needed once)",
        prefix.display()
    );
    // What is there is the remains of an interrupted install.
    let _ = fs::remove_dir_all(prefix);
    let status = Command::new(&installer)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(PACKAGES)
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run {}", installer.display()))?;
    if !status.success() {
        let _ = fs::remove_dir_all(prefix);
        bail!(
            "{} could not install {} ({status}); install them another way and set \
             KUBEBUILDER_ASSETS",
            installer.display(),
            PACKAGES.join(" ")
        );
    }
    Ok(())
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn find_program(places: &[PathBuf], program: &str) -> Option<PathBuf> {
    places.iter().map(|place| place.join(program)).find(|path| path.is_file())
}
