//! dbt projects, with real dbt-core and DuckDB. The weather example runs from the browser's tests.

use serde_json::json;

use crate::servers::postgres::output_of;
use crate::support::*;

const MICROBATCH: &str = "materialized='incremental', incremental_strategy='microbatch', event_time='day', batch_size='day', begin='2024-05-01'";

/// Each model is a name, its `config()` and its SQL.
fn project_of(models: &[(&str, &str, &str)]) -> Project {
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
    project.json("init --dbt shop");
    project
}

fn add_settings(project: &Project, toml: &str) {
    project.write("infill.toml", format!("{}\n{toml}", project.read("infill.toml")));
}

fn query(project: &Project, sql: &str) -> String {
    let script = "import duckdb, sys; print(*duckdb.connect('shop/shop.duckdb').sql(sys.argv[1]).fetchall()[0])";
    output_of(project.program("python").args(["-c", script, sql]))
}

fn stale_assets(project: &Project) -> Vec<String> {
    let all = project.json("status");
    let mut stale = column(
        &all.as_array().unwrap().iter().filter(|it| it["stale"] != 0).cloned().collect(),
        "asset",
    );
    stale.sort();
    stale
}

/// Forty models: staging over a source, two layers of microbatches with a view between, and 32 marts.
fn forty_models() -> Project {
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
    project_of(&models)
}

#[test]
#[ignore = "needs dbt"]
fn a_project_of_forty_models_becomes_assets_and_builds_from_nothing() {
    let project = forty_models();
    let assets = column(&project.json("status"), "asset");
    assert_eq!(assets.len(), 40);
    assert!(["raw.orders", "regions", "latest"].iter().all(|it| assets.contains(&it.to_string())));
    assert_eq!(column(&project.json("status tag:dims"), "asset"), ["dim_regions"]);
    let inputs = project.json("why taxed 2024-05-11")["upstream"].clone();
    assert_eq!([column(&inputs, "asset"), column(&inputs, "first")], [["daily"], ["2024-05-11"]]);

    let built = project.json("run +taxed -p 2024-05-11..2024-05-13");
    assert_eq!(
        (tally(&built), project.json("runs 1").as_array().unwrap().len()),
        ("succeeded: 9 succeeded".to_owned(), 5)
    );
    assert_eq!(
        query(&project, "select min(day)::date, max(day)::date, sum(amount)::int from taxed"),
        "2024-05-11 2024-05-13 6"
    );
    assert_eq!(
        query(&project, "select count(*) from duckdb_tables() where table_name = 'report'"),
        "0"
    );
    assert!(!project.path("shop/target").exists());
}

#[test]
#[ignore = "needs dbt"]
fn an_edit_makes_stale_what_it_changes_and_a_dimension_does_so_only_on_request() {
    let project = forty_models();
    let mark_all = || project.json("mark * --as materialized");
    let edits = [
        ("macros/money.sql", "round(", "floor(", &["report", "taxed"][..]),
        ("dbt_project.yml", "rate: 2", "rate: 3", &["report", "taxed"]),
        ("models/cleaned.sql", "> 0", "> 1", &["daily", "report", "taxed"]),
    ];
    for (file, from, to, expected) in edits {
        mark_all();
        project.edit(&format!("shop/{file}"), from, to);
        assert_eq!(stale_assets(&project), expected, "{file}");
    }
    mark_all();
    project.json("mark dim_regions --as materialized");
    assert_eq!(stale_assets(&project).len(), 32);
    add_settings(
        &project,
        "[assets.daily]\ndepends_on = ['dim_regions']\nbatch = 7\npartitions.end = 2024-05-15",
    );
    assert_eq!(project.grid("daily"), "u".repeat(14));
    assert_eq!(project.json("plan daily")["runs"], 2);
}

#[test]
#[ignore = "needs dbt"]
fn macros_that_dbt_finds_only_as_it_runs_count_too_and_so_does_a_large_seed() {
    let project = project_of(&[
        (
            "dispatching",
            "materialized='table'",
            "select {% if execute %}{{ adapter.dispatch('fee')() }}{% endif %}",
        ),
        ("overriding", "materialized='table'", "select {{ dbt.hash('1') }}"),
        ("custom", "materialized='shelf'", "select 1"),
        ("strategic", "materialized='incremental', incremental_strategy='stack'", "select 1"),
        ("plain", "materialized='table'", "select 1"),
    ]);
    let write = |number: u32| {
        let macros = ["duckdb__fee()", "duckdb__hash(x)", "get_incremental_stack_sql(x)"];
        let macros =
            macros.map(|it| format!("{{% macro {it} %}}{number}{{% endmacro %}}\n")).concat();
        let shelf =
            format!("{{% materialization shelf, default %}}{number}{{% endmaterialization %}}");
        project.write("shop/macros/more.sql", macros + &shelf);
        project.write("shop/seeds/regions.csv", format!("{number}\n").repeat(600_000));
    };
    write(1);
    project.json("mark * --as materialized");
    write(2);
    assert_eq!(
        stale_assets(&project),
        ["custom", "dispatching", "overriding", "regions", "strategic"]
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_scan_adopts_what_the_warehouse_has_and_notices_what_changes_there() {
    let orders = "select * from {{ source('raw', 'orders') }}";
    let project = project_of(&[
        ("stg", "materialized='ephemeral', event_time='day'", orders),
        ("daily", MICROBATCH, "select * from {{ ref('stg') }} s where day(day) <> 4"),
        ("next", MICROBATCH, "select * from {{ ref('daily') }} d"),
        ("whole", "materialized='table'", orders),
    ]);
    add_settings(
        &project,
        "[assets]\ndaily.partitions.end = 2024-05-06\nnext.partitions.end = 2024-05-06",
    );
    let grids = || ["daily", "next", "whole", "regions"].map(|asset| project.grid(asset));
    let change = |sql: &str| query(&project, &format!("{sql}; select 1"));
    change(
        "create table daily as select timestamp '2024-05-01' + to_days(n) as day, 1 as amount from unnest([0, 1, 2, 20]) t (n); \
        create table next as from daily; create table whole as from daily",
    );
    project.json("scan");
    assert_eq!(grids(), ["###..", "###..", "#", "."]);

    project.json("run daily -p 2024-05-04");
    change(
        "insert into daily values ('2024-05-02 09:30', 1); delete from daily where day(day) = 3; drop table whole",
    );
    project.json("scan");
    assert_eq!(grids(), ["##.#.", "#uu..", ".", "."]);

    change("alter table daily rename day to other");
    assert_says(
        project.run("scan").stderr,
        "the scan of the dbt project failed, and changed nothing",
    );
    project.write("stub.sh", "[ \"$1\" = compile ] || exec dbt \"$@\"");
    project.edit("infill.toml", "[dbt]", "[dbt]\ncommand = ['sh', '../stub.sh']");
    assert_says(project.run("scan").stderr, "dbt exited 0 without an answer");
    assert_eq!(grids(), ["##.#.", "#uu..", ".", "."]);
}

#[test]
#[ignore = "needs dbt"]
fn a_failed_batch_fails_its_day_alone_even_if_dbt_exits_0() {
    let daily = "select day, case when day(day) = 12 then error('bad day') else 1 end as n from {{ ref('stg') }} s";
    let project = project_of(&[
        (
            "stg",
            "materialized='ephemeral', event_time='day'",
            "select * from {{ source('raw', 'orders') }}",
        ),
        ("daily", MICROBATCH, daily),
        ("next", MICROBATCH, "select * from {{ ref('daily') }} d"),
    ]);
    project.write("stub.sh", "[ \"$1\" = run ] || exec dbt \"$@\"\necho \"$*\" >> ../calls\n[ -e ../idle ] || dbt \"$@\"\nexit 0");
    project.edit("infill.toml", "[dbt]", "[dbt]\ncommand = ['sh', '../stub.sh']");
    let ended = project.exits(1, "run daily+ -p 2024-05-11..2024-05-12");
    assert_eq!(tally(&ended), "failed: 1 blocked, 1 failed, 2 succeeded");
    assert_says(&ended["failures"][0]["error"], "bad day");
    let calls = project.read("calls");
    let windows: Vec<&str> =
        calls.lines().map(|call| call.split_once("--event-time-start ").unwrap().1).collect();
    assert_eq!(
        windows,
        [
            "2024-05-11T00:00:00 --event-time-end 2024-05-13T00:00:00",
            "2024-05-11T00:00:00 --event-time-end 2024-05-12T00:00:00"
        ]
    );

    project.set("idle");
    assert_eq!(
        project.failure_of("run daily -p 2024-05-01"),
        "dbt exited 0, but wrote no run_results.json"
    );
}

#[test]
#[ignore = "needs dbt"]
fn an_ordinary_incremental_model_is_restated_only_by_partitions_or_a_full_refresh() {
    let (config, orders) = (
        "materialized='incremental', unique_key='day'",
        "select day, amount * 1 as amount from {{ source('raw', 'orders') }}",
    );
    let project = project_of(&[
        (
            "appended",
            config,
            &(orders.to_owned()
                + "{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}"),
        ),
        (
            "windowed",
            config,
            &(orders.to_owned()
                + " where day >= '{{ var(\"start_date\") }}' and day < '{{ var(\"until\") }}'"),
        ),
    ]);
    project.json("run appended");
    project.edit("shop/models/appended.sql", "* 1", "* 5");
    assert_says(
        project.refuses("plan appended"),
        "so a run would restate nothing; pass --full-refresh",
    );
    project.json("run appended --full-refresh");
    assert_eq!(query(&project, "select sum(amount) from appended"), "155");

    add_settings(
        &project,
        "[assets.windowed]\npartitions = { every = 'day', start = 2024-05-01 }\nbatch = 2\ndbt.vars.until = '{{ end_date }}'",
    );
    project.json("run windowed -p 2024-05-01..2024-05-02,2024-05-09 --full-refresh");
    assert_eq!(
        query(&project, "select string_agg(day(day)::text order by day) from windowed"),
        "1,2,9"
    );
    add_settings(&project, "[assets.appended]\npartitions = { every = 'day', start = 2024-05-01 }");
    assert_says(
        project.refuses("check"),
        "would restate nothing, because the model does not read them",
    );
}

#[test]
#[ignore = "needs dbt"]
fn partitions_that_would_rewrite_their_neighbours_are_refused() {
    let hourly = MICROBATCH.replace("size='day'", "size='hour'");
    let project = project_of(&[
        ("daily", MICROBATCH, "select 1"),
        ("hourly", &hourly, "select 1"),
        ("whole", "materialized='table'", "select 1"),
        ("inner", "materialized='ephemeral'", "select 1"),
    ]);
    let base = project.read("infill.toml") + "[project]\ntimezone = 'Asia/Tokyo'\n";
    let cases = [
        (
            "daily.partitions.timezone = 'Asia/Tokyo'",
            "this model's dbt batches are daily in UTC, and dbt widens a window",
        ),
        ("daily.partitions.every = 'hour'", "a run would rewrite its neighbours"),
        ("daily.partitions.keys = ['a']", "cannot have keys"),
        (
            "whole.partitions = { every = 'day', start = 2024-01-01 }",
            "each run replaces this model whole",
        ),
        ("inner.retries = 1", "is built as part of the models that read it"),
        ("other.dbt = 'dialy'", "did you mean `daily`?"),
    ];
    for (setting, expected) in cases {
        project.write("infill.toml", format!("{base}[assets]\n{setting}"));
        assert_says(project.refuses("check"), expected);
    }
    project.write("infill.toml", format!("{base}[assets]\nlocal = {{ dbt = 'hourly', partitions = {{ every = 'day', timezone = 'Asia/Tokyo' }} }}"));
    let first_start =
        |asset: &str| project.json(&format!("partitions {asset}"))[0]["start"].clone();
    assert_eq!(
        [first_start("daily"), first_start("local")],
        [json!("2024-05-01T00:00:00Z"), json!("2024-05-01T15:00:00Z")]
    );
}

#[test]
#[ignore = "needs dbt"]
fn a_worker_never_runs_an_edited_model_under_its_old_version() {
    let project = project_of(&[("one", "materialized='table'", "select 1 as n")]);
    let worker = project.spawn("worker");
    project.json("launch regions");
    project.json("wait 1");
    project.freeze(&worker, false);
    project.json("launch one");
    project.edit("shop/models/one.sql", "1 as n", "2 as n");
    worker.signal(rustix::process::Signal::CONT);
    assert_eq!(project.exits(3, "wait 2")["pause"]["kind"], "code");

    project.edit("shop/models/one.sql", "2 as n", "{{ ref('nothing') }}");
    worker.until_it_says("`dbt parse` failed");
    assert_says(project.refuses("status"), "depends on a node named 'nothing'");
}

const ORDERS: &str = "select * from {{ source('raw', 'orders') }}";
const STAGED_ORDERS: (&str, &str, &str) =
    ("stg", "materialized='ephemeral', event_time='day'", ORDERS);
const FROM_STAGED: &str = "select * from {{ ref('stg') }} s";
const DAYS_IN_DAILY: &str = "select string_agg(day(day)::text order by day) from daily";

#[test]
#[ignore = "needs dbt"]
fn a_partitioned_model_is_refused_wherever_its_full_refresh_is_set() {
    let with_full_refresh = |value: &str| format!("{MICROBATCH}, full_refresh={value}");
    let project = project_of(&[
        STAGED_ORDERS,
        ("inline", &with_full_refresh("true"), FROM_STAGED),
        ("described", MICROBATCH, FROM_STAGED),
        ("folder/inheriting", MICROBATCH, FROM_STAGED),
        ("folder/exempt", &with_full_refresh("false"), FROM_STAGED),
        ("folder/whole", "materialized='incremental'", ORDERS),
        (
            "folder/windowed",
            "materialized='incremental'",
            "select '{{ var('start_date') }}' as day",
        ),
        ("switched", &with_full_refresh("var('rebuild', 'no') == 'yes'"), FROM_STAGED),
    ]);
    project.write(
        "shop/models/described.yml",
        "models: [{ name: described, config: { full_refresh: true } }]",
    );
    project.edit(
        "shop/dbt_project.yml",
        "vars:",
        "models: { shop: { folder: { +full_refresh: true } } }\nvars:",
    );
    add_settings(
        &project,
        "[assets]\nwindowed.partitions = { every = 'day', start = 2024-05-01 }\nswitched.params.rebuild = 'no'",
    );
    for model in ["inline", "described", "inheriting", "windowed"] {
        for verb in ["plan", "launch", "run"] {
            let refusal = project.refuses(&format!("{verb} {model} -p 2024-05-04"));
            assert_says(&refusal, &format!("a run of {model} could replace its whole table"));
            assert_says(&refusal, "has full_refresh=true; remove that");
        }
    }
    assert_says(project.refuses("plan switched"), "its full_refresh depends on `rebuild`");
    assert_eq!(tally(&project.json("run exempt -p 2024-05-04")), "succeeded: 1 succeeded");
    assert_eq!(tally(&project.json("run whole")), "succeeded: 1 succeeded");
}

#[test]
#[ignore = "needs dbt"]
fn a_full_refresh_that_is_set_after_the_launch_drops_no_rows() {
    let project = project_of(&[STAGED_ORDERS, ("daily", MICROBATCH, FROM_STAGED)]);
    project.json("run daily -p 2024-05-01..2024-05-03");
    project.json("launch daily -p 2024-05-04");
    project.edit("shop/dbt_project.yml", "vars:", "models: { +full_refresh: true }\nvars:");
    assert_eq!(project.work(2), "failed: 1 failed");
    assert_says(&project.json("backfills 2")["failures"][0]["error"], "has full_refresh=true");
    assert_eq!(query(&project, DAYS_IN_DAILY), "1,2,3");
}

#[test]
#[ignore = "needs dbt"]
fn an_insert_overwrite_of_the_whole_table_is_refused() {
    let config = "materialized='incremental', incremental_strategy='insert_overwrite'";
    let sql = "select '{{ var('start_date') }}' as day";
    let project = project_of(&[
        ("whole", config, sql),
        ("split", &format!("{config}, partition_by='day'"), sql),
    ]);
    // A plan needs only the manifest, so DuckDB's stands in for that of a warehouse.
    project.write(
        "stub.sh",
        r#"dbt "$@" && sed -i 's/"adapter_type": *"duckdb"/"adapter_type": "spark"/' "$5/manifest.json""#,
    );
    project.edit("infill.toml", "[dbt]", "[dbt]\ncommand = ['sh', '../stub.sh']");
    let partitions = "partitions = { every = 'day', start = 2024-05-01 }";
    add_settings(&project, &format!("[assets]\nwhole.{partitions}\nsplit.{partitions}"));
    assert_says(project.refuses("plan whole"), "its incremental_strategy is insert_overwrite");
    assert_eq!(project.json("plan split -p 2024-05-04")["runs"], 1);
}

#[test]
#[ignore = "needs dbt"]
fn no_inherited_variable_changes_the_rows_that_a_run_builds() {
    let project = project_of(&[STAGED_ORDERS, ("daily", MICROBATCH, FROM_STAGED)]);
    project.json("run daily -p 2024-05-01");
    let options = [
        ("FULL_REFRESH", "true"),
        ("EMPTY", "true"),
        ("SAMPLE", "{'start': '2024-05-20', 'end': '2024-05-21'}"),
    ];
    let mut expected = "1".to_owned();
    for (day, (option, value)) in (2..).zip(options) {
        let mut run = project.command(&format!("run daily -p 2024-05-0{day} --json"));
        run.env(format!("DBT_{option}"), value).env(format!("DBT_ENGINE_{option}"), value);
        Finished::of(&mut run).json(0);
        expected += &format!(",{day}");
        assert_eq!(query(&project, DAYS_IN_DAILY), expected, "{option}");
    }
}

#[test]
#[ignore = "needs dbt"]
fn inherited_options_reach_no_parse_run_or_scan() {
    let mut project = project_of(&[("one", "materialized='table'", "select 1 as n")]);
    project.write("stub.sh", "echo $1 $(env | grep ^DBT_) >> ../calls\nexec dbt \"$@\"");
    project.edit("infill.toml", "[dbt]", "[dbt]\ncommand = ['sh', '../stub.sh']");
    let inherited = [
        ("DBT_DEFER", "true"),
        ("DBT_ENGINE_FAVOR_STATE", "true"),
        ("DBT_STATE", "elsewhere"),
        ("DBT_ENGINE_EXCLUDE_RESOURCE_TYPES", "model"),
        ("DBT_ENGINE_INDIRECT_SELECTION", "empty"),
        ("DBT_INTROSPECT", "false"),
        ("DBT_ENGINE_WRITE_JSON", "false"),
        ("DBT_PASSWORD", "passed-on"),
    ];
    project.env.extend(inherited.map(|(name, value)| (name, value.to_owned())));
    project.json("run one");
    project.json("scan");
    let expected =
        ["parse", "run", "compile"].map(|verb| format!("{verb} DBT_PASSWORD=passed-on\n"));
    assert_eq!(project.read("calls"), expected.concat());
}

#[test]
#[ignore = "needs dbt"]
fn either_spelling_of_the_target_decides_the_manifest_and_the_newer_one_wins() {
    let project = project_of(&[("one", "tags=['on_' ~ target.name]", "select 1 as n")]);
    project.edit(
        "shop/profiles.yml",
        "outputs: {",
        "outputs: { prod: { type: duckdb, path: prod.duckdb },",
    );
    let cases = [
        (&[][..], "t"),
        (&[("DBT_ENGINE_TARGET", "prod")], "prod"),
        (&[("DBT_TARGET", "prod")], "prod"),
        (&[("DBT_TARGET", "prod"), ("DBT_ENGINE_TARGET", "t")], "t"),
    ];
    for (variables, target) in cases {
        let mut status = project.command(&format!("status tag:on_{target} --json"));
        let tagged = Finished::of(status.envs(variables.iter().copied())).json(0);
        assert_eq!(column(&tagged, "asset"), ["one"], "{variables:?}");
    }
}

#[test]
fn a_missing_dbt_or_project_is_named_and_init_leaves_no_file() {
    let mut project = Project::empty();
    assert_says(project.refuses("init --dbt shop"), "its dbt_project.yml cannot be read");
    project.write("shop/dbt_project.yml", "name: shop");
    project.env.push(("PATH", "/nowhere".to_owned()));
    assert_says(
        project.refuses("init --dbt shop"),
        "cannot start `dbt` (No such file or directory (os error 2)); install dbt",
    );
    assert!(!project.path("infill.toml").exists());
}
