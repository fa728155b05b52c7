import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "../support/project.ts";
import { expect, follow, press, test } from "../support/test.ts";

const DIRECT_QUERY = `
  select count(*), round((max(temp_f) - 32) / 1.8, 1), round(sum(precip_in), 2) from 'readings.csv'
  where coalesce(wind_mph, 0) <= 200 and time >= '2013-02-01 00:00Z' and time < '2013-03-01 00:00Z'
  group by airport order by airport`;
const BUILT_QUERY =
  "select readings::int, high_c, round(precip_in, 2) from monthly_weather order by name = 'Newark' desc, name";

test("the weather goes through a real dbt project, and gives a direct query's answers", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  test.slow();
  cpSync(join(REPOSITORY, "examples/dbt-weather"), project.folder, { recursive: true });
  cpSync(join(REPOSITORY, "examples/weather/readings.csv"), join(project.folder, "readings.csv"));
  project.write(
    "warehouse/models/sources.yml",
    project.read("warehouse/models/sources.yml").replace("../weather/", ""),
  );
  project.env.PATH = `${process.env.PYTHON_ENVIRONMENTS}/dbt/bin:${process.env.PATH}`;
  const ask = (sql: string): string => {
    const script = "import duckdb, sys; print(duckdb.connect('warehouse/weather.duckdb').sql(sys.argv[1]).fetchall())";
    return execFileSync("python", ["-c", script, sql], { cwd: project.folder, env: project.env, encoding: "utf8" });
  };
  const succeeded = () => expect(page.getByTestId("state").first()).toHaveText("succeeded", { timeout: 240_000 });

  await open("/");
  await expect(page.getByTitle("Untracked source")).toHaveCount(1);
  await open("/assets/monthly_weather?p=2013-02");
  await follow(panel, "Include them");
  await press(panel, /^Backfill \d+ partitions$/);
  await succeeded();
  expect(ask(BUILT_QUERY)).toMatch(/^\[\(6\d\d, /);
  expect(ask(BUILT_QUERY)).toBe(ask(DIRECT_QUERY));

  await open("/assets/daily_weather");
  await grid.drag([4, 10], [4, 12]);
  await expect(panel).toContainText(/3 partitions.*from 2013-05-11T.*up to 2013-05-14T/s);
  await expect(panel.getByLabel("Full refresh")).toHaveCount(1);
  await press(panel, "Backfill 3 partitions");
  await succeeded();
  expect(ask("select distinct day(day) from daily_weather where month(day) = 5 order by 1")).toBe(
    "[(11,), (12,), (13,)]\n",
  );

  project.write("warehouse/macros/celsius.sql", project.read("warehouse/macros/celsius.sql").replace(", 1)", ", 2)"));
  await expect(page.getByRole("group", { name: "Select by status" })).toContainText("Stale 31", { timeout: 120_000 });
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(() => {
    test.use({ javaScriptEnabled });
    test(`a scan is previewed and then recorded, with JavaScript ${javaScriptEnabled ? "on" : "off"}`, async ({
      page,
      project,
      open,
    }) => {
      cpSync(join(REPOSITORY, "examples/scan"), project.folder, { recursive: true });
      await open("/assets/totals");
      const statuses = page.getByRole("group", { name: "Select by status" });
      await press(page, "Scan…");
      await expect(page.getByText("Found 3 partitions: 3 new, 0 changed and 0 vanished.")).toBeVisible();
      await expect(page.getByRole("table", { name: "Changes found" })).toContainText(
        "totals3 new2024-01-01..2024-01-03",
      );
      await expect(statuses).toContainText("Materialized 0");
      await press(page, "Record it");
      await expect(statuses).toContainText("Materialized 3");
      await expect(page.getByRole("button", { name: "Record it" })).toHaveCount(0);

      project.write("totals/2024-01-04.txt", "1");
      await open("/");
      await press(page, "Scan…");
      await expect(page.getByText(/Found 8 partitions: \d new/)).toBeVisible();
      await press(page, "Record it");
      await expect(page.getByRole("link", { name: "Materialized 8" })).toBeVisible();
    });
  });
}
