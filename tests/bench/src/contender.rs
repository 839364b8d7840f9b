//! Those who are measured.

use crate::admissions::Endpoint;
use crate::arena::Arena;
use crate::entrant::Entrant;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use windlass_e2e::{Install, Run, binary, guest, plugin, repo, scratch_file};

pub const WINDLASS: &str = "Windlass";
pub const WINDLASS_TYPESCRIPT: &str = "Windlass (TypeScript plugin)";
pub const WINDLASS_GO: &str = "Windlass (Go plugin)";
pub const WINDLASS_PYTHON: &str = "Windlass (Python plugin)";
pub const FASTEST: &str = "controller-runtime (fastest)";
pub const LEANEST: &str = "controller-runtime (leanest)";
pub const GO: &str = "controller-runtime (default GC)";
pub const KUBE_RS: &str = "kube-rs";
pub const KOPF: &str = "kopf";
pub const BARE: &str = "bare writer";

pub const PLUGIN: &str = "workload-fanout";
const WEBHOOK_GRANTS: &str =
    "admission: {validate: [{apiVersion: scheduler.kalypso.io/v1alpha1, kind: Workload}]}";

// The `tune` suite compares these with other settings.
pub const WORKERS: usize = 64;
const FASTEST_GOGC: u32 = 800;
const LEANEST_GOGC: u32 = 10;

pub const RUST: Contender = Contender::Windlass(Language::Rust);
pub const FASTEST_GO: Contender = go(FASTEST_GOGC);
pub const LEANEST_GO: Contender = go(LEANEST_GOGC);
pub const DEFAULT_GO: Contender = go(100);
pub const TUNED_KUBE_RS: Contender = Contender::KubeRs { workers: WORKERS };

const fn go(gogc: u32) -> Contender {
    Contender::Go { workers: WORKERS, http2: true, gogc }
}

#[derive(Clone, Copy)]
pub enum Contender {
    Windlass(Language),
    Go { workers: usize, http2: bool, gogc: u32 },
    KubeRs { workers: usize },
    Kopf,
    Bare,
}

#[derive(Clone, Copy)]
pub enum Language {
    Rust,
    TypeScript,
    Go,
    Python,
}

impl Language {
    fn component(self) -> PathBuf {
        match self {
            Self::Rust => plugin(PLUGIN),
            Self::TypeScript => built("typescript.wasm"),
            Self::Go => built("go.wasm"),
            Self::Python => built("python.wasm"),
        }
    }
}

fn built(file: &str) -> PathBuf {
    let path = repo("target/bench").join(file);
    assert!(path.exists(), "{} is missing: run tests/bench/build-peers", path.display());
    path
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Windlass(Language::Rust) => WINDLASS,
            Self::Windlass(Language::TypeScript) => WINDLASS_TYPESCRIPT,
            Self::Windlass(Language::Go) => WINDLASS_GO,
            Self::Windlass(Language::Python) => WINDLASS_PYTHON,
            Self::Go { gogc: FASTEST_GOGC, .. } => FASTEST,
            Self::Go { gogc: LEANEST_GOGC, .. } => LEANEST,
            Self::Go { .. } => GO,
            Self::KubeRs { .. } => KUBE_RS,
            Self::Kopf => KOPF,
            Self::Bare => BARE,
        }
    }

    pub fn enter(self, arena: &Arena) -> Entrant<'_> {
        self.enter_with(arena, |install, language| {
            install.push_command(language.component(), PLUGIN, "")
        })
    }

    /// The same controller, whose process also validates Workloads at this endpoint.
    pub fn enter_with_webhook<'a>(self, arena: &'a Arena, endpoint: &Endpoint) -> Entrant<'a> {
        let mut entrant = self.enter_with(arena, |install, _| {
            let grants = scratch_file("grants.yaml", WEBHOOK_GRANTS);
            let mut push = install.push_command(guest("workload-fanout-hooks"), PLUGIN, "");
            push.arg("--grants").arg(grants);
            push
        });
        let Endpoint { address, certificates, .. } = endpoint;
        let mut flags = vec![format!("--webhook-cert-dir={}", certificates.display())];
        match self {
            Self::Windlass(_) => flags.extend([
                format!("--webhook-listen={address}"),
                format!("--webhook-url=https://{address}"),
            ]),
            _ => flags.push(format!("--webhook-port={}", address.port())),
        }
        flags.into_iter().for_each(|flag| entrant.flag(flag));
        entrant
    }

    fn enter_with(
        self,
        arena: &Arena,
        push: impl Fn(&Install, Language) -> Command,
    ) -> Entrant<'_> {
        let words = |program: PathBuf, args: &[&str]| {
            [program.into()]
                .into_iter()
                .chain(args.iter().map(Into::into))
                .collect::<Vec<OsString>>()
        };
        let mut install = None;
        let command = match self {
            Self::Windlass(language) => {
                let install = install.insert(arena.cluster.install("bench"));
                push(install, language).arg("--no-wait").run().success();
                let kubeconfig = arena.cluster.kubeconfig_of(&install.namespace, "windlass");
                let args = [
                    "run",
                    "--namespace",
                    &install.namespace,
                    "--listen",
                    "127.0.0.1:0",
                    "--kubeconfig",
                    &kubeconfig.to_string_lossy(),
                ];
                words(binary().into(), &args)
            }
            Self::Go { workers, http2, .. } => words(
                built("controller-runtime"),
                &[&format!("--workers={workers}"), &format!("--http2={http2}")],
            ),
            Self::KubeRs { workers } => {
                words(built("kube-rs-build/release/kube-rs"), &[&workers.to_string()])
            }
            Self::Kopf => {
                let operator = repo("tests/bench/kopf/fanout.py");
                words(
                    built("kopf/bin/kopf"),
                    &[
                        "run",
                        "--standalone",
                        "--all-namespaces",
                        "--quiet",
                        &operator.to_string_lossy(),
                    ],
                )
            }
            Self::Bare => Vec::new(),
        };
        let gogc = if let Self::Go { gogc, .. } = self { Some(gogc) } else { None };
        Entrant { arena, install, command, gogc }
    }
}
