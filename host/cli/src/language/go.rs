//! Plugins in Go: the standard toolchain builds a WASI 0.1 module, which an adapter makes a component.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};

use super::{Toolkit, tools};

macro_rules! sdk {
    ($path:literal) => {
        (
            concat!("windlass/go/", $path),
            include_str!(concat!("../../../../plugins/sdk-go/", $path)),
        )
    };
}

pub const TOOLKIT: Toolkit = Toolkit {
    marker: "go.mod",
    templates: &[
        ("plugin.go", include_str!("../../templates/go/plugin.go")),
        ("go.mod", include_str!("../../templates/go/go.mod.in")),
        (".gitignore", include_str!("../../templates/go/gitignore")),
        ("README.md", include_str!("../../templates/go/README.md")),
    ],
    vendored: &[
        ("windlass/wit/reconcile.wit", tools::WIT),
        sdk!("context.go"),
        sdk!("exports_wasip1.go"),
        sdk!("go.mod"),
        sdk!("host.go"),
        sdk!("imports_wasip1.go"),
        sdk!("kind.go"),
        sdk!("linkname_wasip1.s"),
        sdk!("log_wasip1.go"),
        sdk!("manifest.go"),
        sdk!("memory_wasip1.go"),
        sdk!("objects.go"),
        sdk!("plugin.go"),
        sdk!("query.go"),
    ],
    compile,
};

fn compile(dir: &Path) -> Result<Vec<u8>> {
    let scratch = tools::scratch(&[])?;
    let output = scratch.path().join("module.wasm");
    tools::run(
        Command::new("go")
            .current_dir(dir)
            .envs([("GOOS", "wasip1"), ("GOARCH", "wasm")])
            // The SDK takes memory for the host straight from the runtime, which needs the flag.
            .args([
                "build",
                "-buildmode=c-shared",
                "-trimpath",
                "-buildvcs=false",
                "-ldflags=-s -w -checklinkname=0",
                "-o",
            ])
            .arg(&output),
        "Go 1.24 or later",
    )?;
    let module = fs::read(output)?;
    ensure!(
        super::exports_plugin(&module),
        "the program in {} exports no plugin; call windlass.Export from an init function",
        dir.display()
    );
    wrap(module).with_context(|| format!("cannot make a component of {}", dir.display()))
}

fn wrap(mut module: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("reconcile.wit", tools::WIT)?;
    let world = resolve.select_world(&[package], Some("plugin"))?;
    wit_component::embed_component_metadata(
        &mut module,
        &resolve,
        world,
        StringEncoding::UTF8,
        false,
    )?;
    ComponentEncoder::default()
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
