//! Times the real binary, and prints the tables of `docs/performance.md`.
//!
//! With no arguments every benchmark runs. Name some, as in `cargo bench --bench engine -- cancel`,
//! to run only those.

#[cfg(feature = "ssr")]
mod breadth;
#[cfg(feature = "ssr")]
mod dagster;
mod dbt;
mod fleet;
#[cfg(feature = "ssr")]
mod growth;
mod planning;
mod project;
#[cfg(feature = "ssr")]
mod server;
#[cfg(feature = "ssr")]
mod server_load;
mod staging;
mod stopping;
mod table;
#[cfg(feature = "ssr")]
mod tenants;
#[cfg(feature = "ssr")]
mod throughput;

#[cfg(feature = "ssr")]
#[path = "../../tests/it/support/oversized.rs"]
mod oversized;
#[cfg_attr(not(feature = "ssr"), expect(dead_code, reason = "only a server needs the rest"))]
#[path = "../../tests/it/servers/ports.rs"]
mod ports;
#[path = "../../tests/it/servers/postgres.rs"]
mod postgres;
#[path = "../../tests/it/servers/programs.rs"]
mod programs;

const BENCHMARKS: &[(&str, fn())] = &[
    ("planning", planning::plan_and_launch),
    ("cancel", stopping::cancel),
    ("recovery", stopping::recovery),
    ("fleet", fleet::four_workers),
    ("staging", staging::beside_a_direct_run),
    ("dbt", dbt::beside_plain_dbt),
    #[cfg(feature = "ssr")]
    ("streams", server_load::streams),
    #[cfg(feature = "ssr")]
    ("limits", server_load::limits),
    #[cfg(feature = "ssr")]
    ("tenants", tenants::plan_and_serve),
    #[cfg(feature = "ssr")]
    ("throughput", throughput::beside_xargs),
    #[cfg(feature = "ssr")]
    ("dagster", dagster::beside_dagster),
    #[cfg(feature = "ssr")]
    ("growth", growth::cold_commands_and_memory),
    #[cfg(feature = "ssr")]
    ("breadth", breadth::many_keys_and_assets),
];

fn main() {
    // Cargo adds `--bench` to the arguments.
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    table::print_heading();
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            benchmark();
        }
    }
}
