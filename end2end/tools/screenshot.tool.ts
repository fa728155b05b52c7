import { join } from "node:path";
import { REPOSITORY } from "../support/project.ts";
import { expect, test } from "../support/test.ts";
import { troubledWarehouse } from "../support/warehouse.ts";

test.use({ viewport: { width: 1440, height: 890 }, deviceScaleFactor: 1.5 });

test("the README's picture", async ({ page, project, grid, panel, open }) => {
  await project.serve("demo", "weather");
  await open("/assets/daily_weather?key=EWR");
  await grid.drag([1, 3], [3, 13]);
  await expect(panel.getByTestId("selected")).toContainText("70 partitions selected");
  await grid.hover([1, 11]);
  await expect(page.locator(".hover-card.shown")).toContainText("1048.4 mph");
  await page.screenshot({ path: join(REPOSITORY, "docs/images/dashboard.png") });
});

test("the picture of the overview", async ({ page, project, open }) => {
  project.env.INFILL_USER = "nightly";
  await troubledWarehouse(project);
  await open("/?q=*orders*,*fx_rates*,*payments*");
  await page.screenshot({ path: join(REPOSITORY, "docs/images/overview.png") });
});

test("the picture of a review", async ({ page, project, open }) => {
  await project.serve("demo", "weather");
  await open("/backfills/3/changes");
  await page.screenshot({ path: join(REPOSITORY, "docs/images/review.png") });
});
