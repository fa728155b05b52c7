//! The week of work that opens `docs/dbt.md`, on dbt-postgres, checked against a full refresh.

use super::on_postgres::Shop;
use crate::support::*;

const DAILY_MODELS: [&str; 5] =
    ["orders", "product_sales", "customer_spend", "revenue", "best_sellers"];
const WHOLE_MODELS: [&str; 4] = ["stg_orders", "products", "total_revenue", "order_log"];

impl Shop {
    /// Builds every model from nothing, into the schema `dev`.
    fn refresh_fully(&self) {
        self.warehouse.query("drop schema if exists dev cascade");
        let window = "--event-time-start 2024-04-29 --event-time-end 2024-05-13";
        let command = format!("cd shop && dbt run --quiet --target dev --full-refresh {window}");
        assert_eq!(self.project.shell(&command), "");
    }

    /// The days on which the two schemas differ, or `all` for a model without partitions.
    fn differences(&self, model: &str) -> Vec<String> {
        let day = if DAILY_MODELS.contains(&model) { "ordered_at::date" } else { "'all'" };
        let [ours, theirs] = ["prod", "dev"].map(|schema| format!("table {schema}.{model}"));
        let rows = format!("({ours} except all {theirs}) union all ({theirs} except all {ours})");
        let days = self.warehouse.query(&format!("select distinct {day} from ({rows}) differing"));
        days.lines().map(str::to_owned).collect()
    }

    /// Checks that no green partition differs, and returns how many others do.
    fn check_against_full_refresh(&self, after: &str) -> usize {
        let mut differing = 0;
        for model in DAILY_MODELS.into_iter().chain(WHOLE_MODELS) {
            let green = column(
                &self.project.json(&format!("partitions {model} --only materialized")),
                "key",
            );
            let differences = self.differences(model);
            // A view is green while the rows under it are not, since it holds none of its own.
            let is_wrong =
                |key: &&String| differences.iter().any(|day| day == *key || day == "all");
            let wrong: Vec<&String> = green.iter().filter(is_wrong).collect();
            assert!(wrong.is_empty(), "after `{after}`, {model} is green and wrong on {wrong:?}");
            differing += differences.len();
        }
        differing
    }
}

#[test]
#[ignore = "needs dbt and PostgreSQL"]
fn after_each_step_of_the_week_every_green_partition_equals_a_full_refresh() {
    let shop = Shop::new();
    let (mut is_refresh_current, mut differing) = (false, Vec::new());
    shop.project.check_page(&in_repository("docs/dbt.md"), |command| {
        is_refresh_current &= !command.starts_with("psql") && !command.starts_with("sed");
        if ["infill scan", "infill run", "infill mark"].iter().any(|verb| command.starts_with(verb))
        {
            if !std::mem::replace(&mut is_refresh_current, true) {
                shop.refresh_fully();
            }
            differing.push(shop.check_against_full_refresh(command));
        }
    });
    // The comparison can tell tables apart: the week begins and ends with none differing.
    assert_eq!((differing[0], differing[differing.len() - 1]), (0, 0));
    assert!(differing.iter().filter(|count| **count > 0).count() >= 4, "{differing:?}");
    let is_green = |model: &&str| shop.project.grid(model).chars().all(|status| status == '#');
    assert!(DAILY_MODELS.iter().chain(&WHOLE_MODELS).all(is_green));
}
