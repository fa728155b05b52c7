//! Assets that come from a dbt project, with real dbt-core and DuckDB. The dbt version of the
//! weather example is run by the browser's tests.

mod assets;
mod code_versions;
mod edits;
mod environment;
mod project;
mod restating;
mod scans;
