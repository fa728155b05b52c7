//! The small dbt projects that these tests run, on a DuckDB file.

use crate::servers::programs::output_of;
use crate::support::{Project, in_repository};

/// The `config()` of a model that dbt builds one day at a time, from 2024-05-01.
pub const MICROBATCH: &str = "materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2024-05-01'";

/// The SQL that reads the source, which has one order for each day of May 2024.
pub const ORDERS: &str = "select * from {{ source('raw', 'orders') }}";

/// A model over the source with an `event_time`, by which dbt filters it for each batch.
pub const STAGED_ORDERS: (&str, &str, &str) =
    ("stg", "materialized='ephemeral', event_time='day'", ORDERS);

/// The SQL that reads [`STAGED_ORDERS`].
pub const FROM_STAGED: &str = "select * from {{ ref('stg') }} s";

/// A query for the days of the month that the table `daily` holds, such as `1,2,3`.
pub const DAYS_IN_DAILY: &str = "select string_agg(day(day)::text order by day) from daily";

/// A project with what `infill init --dbt` writes for a dbt project in the folder `shop`. That has the
/// source `raw.orders`, the seed `regions`, two macros and the given models. Each model is given as
/// its path without `.sql`, the arguments of its `config()`, and its SQL.
pub fn dbt_project(models: &[(&str, &str, &str)]) -> Project {
    let project = Project::empty().with_python();
    project.write("shop/dbt_project.yml", "name: shop\nprofile: shop\nvars: { rate: 2 }");
    project.write("shop/profiles.yml", "shop: { target: t, outputs: { t: { type: duckdb, path: shop.duckdb, settings: { TimeZone: UTC } } } }");
    project.write("shop/macros/money.sql", "{% macro taxed(x) %}{{ rounded(x) }} * {{ var('rate') }}{% endmacro %}\n{% macro rounded(x) %}round({{ x }}){% endmacro %}");
    let orders = "(select day, 1 as amount from range(timestamp '2024-05-01', timestamp '2024-06-01', interval 1 day) as days (day))";
    project.write("shop/models/sources.yml", format!("sources: [{{ name: raw, tables: [{{ name: orders, meta: {{ external_location: \"{orders}\" }} }}] }}]"));
    project.write("shop/seeds/regions.csv", "region\nnorth\n");
    for (name, config, sql) in models {
        project.write(
            &format!("shop/models/{name}.sql"),
            format!("{{{{ config({config}) }}}}\n{sql}"),
        );
    }
    write_starter_configuration(&project);
    project
}

/// `init` itself would have dbt parse the project, which takes seconds, before a test has finished it.
pub fn write_starter_configuration(project: &Project) {
    let starter =
        std::fs::read_to_string(in_repository("crates/cli/src/init/starter-dbt.toml")).unwrap();
    project.write("infill.toml", starter.replace("DIR", "'shop'"));
}

/// Staging models over the source, two layers of microbatch models with a view between them, and 32
/// marts over a dimension.
pub fn forty_models() -> Project {
    let marts: Vec<String> = (0..32).map(|number| format!("marts/mart_{number}")).collect();
    let mut models = vec![
        (
            "stg_orders",
            "materialized='view', event_time='day'",
            "select * from {{ source('raw', 'orders') }}",
        ),
        (
            "cleaned",
            "materialized='ephemeral', event_time='day'",
            "select * from {{ ref('stg_orders') }} where amount > 0",
        ),
        (
            "dim_regions",
            "materialized='table', tags=['dims']",
            "select * from {{ ref('regions') }}",
        ),
        (
            "daily",
            MICROBATCH,
            "select day, amount, region from {{ ref('cleaned') }} o, {{ ref('dim_regions') }} r",
        ),
        ("daily_view", "materialized='view', event_time='day'", "select * from {{ ref('daily') }}"),
        (
            "taxed",
            MICROBATCH,
            "select day, {{ taxed('amount') }} as amount from {{ ref('daily_view') }} d",
        ),
        (
            "taxed/report",
            "materialized='table'",
            "select sum(amount) as amount from {{ ref('taxed') }}",
        ),
        ("latest", "materialized='view'", "select max(day) as day from {{ ref('daily_view') }}"),
    ];
    models.extend(
        marts.iter().map(|name| {
            (&**name, "materialized='table'", "select * from {{ ref('dim_regions') }}")
        }),
    );
    dbt_project(&models)
}

/// Adds to the end of `infill.toml`.
pub fn add_settings(project: &Project, toml: &str) {
    project.write("infill.toml", format!("{}\n{toml}", project.read("infill.toml")));
}

/// Makes infill run the project's `wrapper.sh` wherever it would run `dbt`.
pub fn call_dbt_through_wrapper(project: &Project) {
    project.edit("infill.toml", "[dbt]", "[dbt]\ncommand = ['sh', '../wrapper.sh']");
}

/// Runs SQL in the warehouse, and returns the first row with spaces between its columns.
pub fn query(project: &Project, sql: &str) -> String {
    let script = "import duckdb, sys; print(*duckdb.connect('shop/shop.duckdb').sql(sys.argv[1]).fetchall()[0])";
    output_of(project.program("python").args(["-c", script, sql]))
}
