import { join } from "node:path";
import { REPOSITORY } from "../support/project.ts";
import { expect, test } from "../support/test.ts";

test.use({ viewport: { width: 1440, height: 890 }, deviceScaleFactor: 1.5 });

test("the README's picture", async ({ page, project, grid, panel, open }) => {
  await project.serve("demo", "weather");
  await open("/assets/daily_weather?key=EWR");
  await grid.drag([1, 3], [3, 13]);
  await expect(panel.getByTestId("selected")).toContainText("70 partitions selected");
  await grid.hover([1, 11]);
  await expect(grid.reading).toContainText("failed");
  await page.screenshot({ path: join(REPOSITORY, "docs/images/dashboard.png") });
});
