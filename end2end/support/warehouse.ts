import type { Project } from "./project.ts";

const SUBJECTS = [
  "orders",
  "payments",
  "customer_support_tickets",
  "marketing_attribution_touchpoints",
  "subscription_invoice_line_items",
  "web_sessions",
  "warehouse_inventory_snapshots",
  "fx_rates",
  "product_catalogue_price_changes",
  "mobile_app_events",
  "refunds",
  "partner_marketplace_settlements",
];

/** Reports rows with a weekly rhythm and three thin days, and fails where `fail/ASSET-DAY` says why. */
const SCRIPT = `
day=$INFILL_START_DATE
while [ "$day" != "$INFILL_END_DATE" ]; do
  set -- $(date -u -d "$day + 1 day" "+%F %u")
  rows=$((18000 + $2 * 700))
  case $day in 2024-03-1[89] | 2024-03-20) rows=$((rows / 10)) ;; esac
  if [ -e "fail/$INFILL_ASSET-$day" ]; then
    printf '{"partition": "%s", "status": "failed", "error": "%s"}\\n' "$day" "$(cat "fail/$INFILL_ASSET-$day")"
  else
    printf '{"partition": "%s", "metadata": {"rows": %s}}\\n' "$day" "$rows"
  fi
  day=$1
done >"$INFILL_OUTPUT"
while [ -e "hold/$INFILL_ASSET" ]; do sleep 0.05; done
`;

function asset(
  name: string,
  tag: string,
  inputs: string[],
  rest = 'command = "true"\nbatch = 200',
  every = "day",
): string {
  return `[assets.${name}]
partitions = { every = "${every}", start = "2024-01-01", end = "2024-05-01" }
tags = ["${tag}"]
depends_on = ${JSON.stringify(inputs)}
${rest}
`;
}

/** Sixty assets in five layers, with a failure, an edit, a late input and a source that has not landed. */
export async function troubledWarehouse(project: Project): Promise<void> {
  const reporting = 'command = "sh report.sh"\nbatch = 200';
  const layers = SUBJECTS.flatMap((subject, index) => {
    const inputs = [`stg_${subject}`, ...(index % 5 === 0 ? ["stg_fx_rates"] : [])];
    const staging = { orders: `${reporting}\ncode_files = ["stg_orders.sql"]`, fx_rates: reporting }[subject];
    return [
      asset(`raw_${subject}`, "sources", [], ""),
      asset(`stg_${subject}`, "staging", [`raw_${subject}`], staging),
      asset(`int_${subject}_enriched`, "intermediate", inputs),
      asset(
        `fct_${subject}_daily`,
        "marts",
        [`int_${subject}_enriched`, `stg_${subject}`],
        index === 5 ? reporting : undefined,
      ),
      asset(`rpt_${subject}_monthly_summary`, "reports", [`fct_${subject}_daily`], undefined, "month"),
    ];
  });
  project.write("infill.toml", `project.name = "shop"\nproject.timezone = "Europe/Berlin"\n${layers.join("\n")}`);
  project.write("report.sh", SCRIPT);
  project.write("stg_orders.sql", "select id, amount\nfrom raw_orders\nwhere status = 'paid'\n");
  project.write("fail/stg_fx_rates-2024-02-13", "HTTP 429 from the rates service for 2024-02-13");
  await project.infill("mark", "raw_*", "--as", "materialized");
  await project.infill("mark", "raw_payments", "-p", "2024-04-22..2024-04-23", "--as", "missing");
  await project.infill("run", "*", "--name", "First load");
  await project.infill("mark", "raw_refunds", "-p", "2024-03-01..2024-03-14", "--as", "materialized");
  project.write("stg_orders.sql", "select id, amount - refund as amount\nfrom raw_orders\nwhere status = 'paid'\n");
  project.remove("fail");
}
