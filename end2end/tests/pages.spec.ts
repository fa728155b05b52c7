import { AxeBuilder } from "@axe-core/playwright";
import { expect, follow, test } from "../support/test.ts";

const PATHS = [
  "/",
  "/?assets=*",
  "/assets/orders?p=2024-05-02",
  "/assets/report?p=2024-05",
  "/backfills",
  "/backfills/1",
  "/runs/2",
  "/lineage",
  "/activity",
  "/assets/nothing",
];

test.use({ allowedErrors: /status of 404/ });

test.beforeEach(async ({ project }) => {
  project.write("fail/2024-05-02", "no");
  await project.infill("run", "*", "-p", "..2024-05-04");
});

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe finds nothing on any page in the ${colorScheme} theme`, async ({ page, open }) => {
    await page.emulateMedia({ colorScheme });
    for (const path of PATHS) {
      await open(path);
      await page
        .locator("details:not(.menu)")
        .evaluateAll((all) => all.forEach((each) => each.setAttribute("open", "")));
      const { violations } = await new AxeBuilder({ page }).analyze();
      expect
        .soft(
          violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
          path,
        )
        .toEqual([]);
    }
  });
}

test("no page is wider than a phone", async ({ page, open }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const path of PATHS) {
    await open(path);
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(360);
  }
});

test("the lineage shows each asset's status and leads to it", async ({ page, open }) => {
  await open("/lineage");
  await expect(page.locator(".graph a")).toHaveText([
    /^orders.*3 materialized, 1 failed, 27 missing/,
    /^report.*3 materialized, 28 missing/,
  ]);
  await follow(page, /^report/);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("report");
});
