import { expect, follow, press, test } from "../support/test.ts";

test("the demo opens on all four statuses, and its failure is mended from the grid", async ({
  page,
  project,
  panel,
  open,
}) => {
  await project.serve("demo", "weather");
  await open("/");
  for (const status of ["Materialized", "Stale", "Failed", "Missing"]) {
    await expect(page.getByRole("link", { name: new RegExp(`^${status} [1-9]`) })).toBeVisible();
  }
  await follow(page, "daily_weather");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("daily_weather");
  await follow(page, "Failed 1");
  await expect(page.getByRole("region", { name: "Selected partitions" })).toContainText("1048.4 mph");
  await panel.getByLabel("bad_readings").fill("drop");
  await press(panel, "Launch 1 run");
  await expect(page.getByRole("table", { name: "Metadata" })).toContainText("readings23");
});
