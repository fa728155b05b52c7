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
  await follow(panel, "Details");
  await expect(panel).toContainText("1048.4 mph");
  await follow(panel, "Backfill");
  await panel.getByLabel("bad_readings").fill("drop");
  await press(panel, "Backfill 1 partition");
  await expect(page.getByRole("status")).toContainText("Launched");
  await follow(panel, "Details");
  await expect(page.getByRole("table", { name: "Metadata" })).toContainText("readings23");
});
