//! Assets that come from a dbt project, with real dbt-core on DuckDB and on PostgreSQL. The dbt version of the
//! weather example is run by the browser's tests.

mod assets;
mod code_versions;
mod edits;
mod environment;
mod on_postgres;
pub mod project;
mod restating;
mod scans;
mod shared_calls;
mod surroundings;
mod week;
