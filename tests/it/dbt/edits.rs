//! The dbt example as people edit it: reformatted, renamed and changed.

use super::code_versions::stale_assets;
use crate::support::*;

const MODELS: [&str; 4] = ["stg_readings", "dim_airports", "daily_weather", "monthly_weather"];

fn model_file(name: &str) -> String {
    format!("warehouse/models/{name}.sql")
}

#[test]
#[ignore = "needs dbt"]
fn comments_layout_tags_and_lookback_make_nothing_stale_and_a_real_edit_shows_downstream() {
    let project = Project::example("dbt-weather").with_python();
    project.json("mark * --as materialized");
    for file in
        MODELS.map(model_file).into_iter().chain(["warehouse/macros/celsius.sql".to_owned()])
    {
        let spread = project
            .read(&file)
            .replace(", ", " ,\r\n    ")
            .replace("{{ ", "{{\n")
            .replace(" from ", "\n  from ");
        project.write(
            &file,
            format!("{{# Reformatted. #}}\n-- A comment.\n{spread}\n/* The end. */\n"),
        );
    }
    project.edit(&model_file("daily_weather"), "config(", "config(tags=['nightly'], lookback=3, ");
    assert_eq!(stale_assets(&project), [""; 0]);

    project.edit(&model_file("dim_airports"), "'Newark'", "'Newark Liberty'");
    project.edit(
        "infill.toml",
        "[assets.daily_weather]",
        "[assets.daily_weather]\ndepends_on = ['dim_airports']",
    );
    let changes = &project.json("why monthly_weather 2013-03")["code_change"];
    assert_eq!(column(changes, "path"), ["warehouse/models/dim_airports.sql"]);
    assert_says(&changes[0]["diff"], "'Newark Liberty'");
}

#[test]
#[ignore = "needs dbt"]
fn a_model_that_is_renamed_with_was_loses_nothing() {
    let project = Project::example("dbt-weather").with_python();
    project.json("mark * -p 2013-01..2013-02 --as materialized");
    project.json("mark daily_weather -p 2013-02-03 --as stale");
    let before = project.grids("daily_weather monthly_weather");
    std::fs::rename(project.path(&model_file("daily_weather")), project.path(&model_file("days")))
        .unwrap();
    project.edit(&model_file("monthly_weather"), "ref('daily_weather')", "ref('days')");
    project.edit("infill.toml", "[assets.daily_weather]", "[assets.days]");
    assert_says(
        project.run("check").stderr,
        "if it is now days, give that `was = \"daily_weather\"`",
    );
    project.edit("infill.toml", "[assets.days]", "[assets.days]\nwas = 'daily_weather'");
    assert_eq!(project.grids("days monthly_weather"), before);
    assert_says(before, " #u..");
}
