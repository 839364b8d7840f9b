//! Checks a compiled component against the contract and the pool, and says what to do if it fails.

use wasmtime::component::{Component, Linker};
use windlass_model::CompileError;
use windlass_model::text::{clip, one_line};

use crate::contract::{self, Contract, EXPORT, Exports, NEWEST};
use crate::engine::{MAX_MEMORIES, MAX_TABLES, TABLES_PER_SLOT};
use crate::state::State;

const PACKAGE: &str = "windlass:reconcile/";
const USE_THE_SDK: &str =
    "build it with `windlass build`, or against the world `plugin` of wit/reconcile.wit";

/// A component that is ready to instantiate.
pub struct Linked {
    pub plugin: Box<dyn Exports>,
    /// How much of the pool one instance takes.
    pub slots: u32,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

pub fn link(linker: &Linker<State>, code: &Component) -> Result<Linked, String> {
    let (shape, engine) = (code.component_type(), code.engine());
    let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name.to_owned()).collect();
    let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name.to_owned()).collect();
    let Contract { version, bind, .. } = contract_of(&exports)?;
    let instance =
        linker.instantiate_pre(code).map_err(|error| unmet_import(&imports, version, &error))?;
    let plugin = bind(instance).map_err(|error| {
        format!(
            "the component's exports do not fit contract {version} ({}); {USE_THE_SDK}",
            brief(&error)
        )
    })?;
    Ok(Linked { plugin, slots: slots(code)?, imports, exports })
}

/// Why wasmtime would not take compiled code.
pub fn unloadable(error: &wasmtime::Error) -> CompileError {
    let cause = brief(error);
    match cause.contains("exceeds the") {
        true => CompileError::Invalid(format!(
            "the component needs more than the sandbox offers ({cause}); make it smaller"
        )),
        false => CompileError::Unavailable(format!(
            "cannot load the compiled component ({cause}); check the host's free memory and \
             open-file limit"
        )),
    }
}

/// An error's causes on one line. Names in it come from the component, so may be of any length.
pub fn brief(error: &wasmtime::Error) -> String {
    clip(&one_line(&format!("{error:#}")), 500)
}

fn contract_of(exports: &[String]) -> Result<&'static Contract, String> {
    let versions =
        || exports.iter().filter_map(|name| name.strip_prefix(EXPORT)?.strip_prefix('@'));
    if let Some(contract) = versions().find_map(contract::for_version) {
        return Ok(contract);
    }
    Err(match versions().next() {
        Some(version) => format!(
            "the component is built for contract {}, and this host speaks {NEWEST}; build it \
             with this version of Windlass, or run the version that built it",
            clip(version, 40)
        ),
        None => {
            let found = if exports.is_empty() {
                "nothing".to_owned()
            } else {
                clip(&exports.join(", "), 300)
            };
            format!(
                "the component is not a Windlass plugin: it exports {found}, not \
                 {EXPORT}@{NEWEST}; {USE_THE_SDK}"
            )
        }
    })
}

fn unmet_import(imports: &[String], version: &str, error: &wasmtime::Error) -> String {
    let cause = brief(error);
    let Some(name) = imports.iter().find(|name| cause.contains(&format!("`{name}`"))) else {
        return format!(
            "the component imports what the sandbox does not offer ({cause}); {USE_THE_SDK}"
        );
    };
    match name.strip_prefix(PACKAGE) {
        Some(interface) if minor_of(interface) <= minor_of(version) => {
            format!(
                "the component's imports do not fit contract {version} ({cause}); {USE_THE_SDK}"
            )
        }
        Some(_) => format!(
            "the component needs {name}, and this host speaks contract {NEWEST}; upgrade the \
             host, or build the plugin with this version of Windlass"
        ),
        None => format!(
            "the component imports {name}, which the sandbox does not offer; a plugin may use \
             only the contract and WASI 0.2 without HTTP, so remove the code or the build option \
             that needs it"
        ),
    }
}

/// Of a version, or of a name that ends in one.
fn minor_of(versioned: &str) -> u32 {
    let minor =
        versioned.rsplit('@').next().and_then(|it| it.strip_prefix("1.")?.split('.').next());
    minor.and_then(|minor| minor.parse().ok()).unwrap_or(u32::MAX)
}

fn slots(code: &Component) -> Result<u32, String> {
    let needs = code
        .resources_required()
        .ok_or_else(|| format!("the component imports a core module; {USE_THE_SDK}"))?;
    if needs.num_memories > MAX_MEMORIES || needs.num_tables > MAX_TABLES {
        return Err(format!(
            "the component has {} memories and {} tables, and the sandbox offers {MAX_MEMORIES} \
             and {MAX_TABLES}; compose it from fewer parts",
            needs.num_memories, needs.num_tables
        ));
    }
    Ok(needs.num_memories.max(needs.num_tables.div_ceil(TABLES_PER_SLOT)).max(1))
}
