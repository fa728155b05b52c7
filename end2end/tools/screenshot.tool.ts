import { join } from "node:path";
import { REPOSITORY } from "../support/project.ts";
import { expect, test } from "../support/test.ts";

test.use({ viewport: { width: 1440, height: 860 }, deviceScaleFactor: 1.5 });

test("the README's picture", async ({ page, project, grid, panel, open }) => {
  await project.serve("demo", "weather");
  await open("/assets/daily_weather?key=EWR&downstream=on");
  await grid.drag([1, 3], [2, 19]);
  await expect(panel.getByTestId("selected")).toContainText("45 partitions selected");
  await grid.hover([1, 11]);
  await expect(grid.reading).toContainText("failed");
  await page.screenshot({ path: join(REPOSITORY, "docs/images/dashboard.png") });
});
