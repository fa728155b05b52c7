import { AxeBuilder } from "@axe-core/playwright";
import { expect, follow, test } from "../support/test.ts";

const PATHS = [
  "/",
  "/?assets=*",
  "/assets/orders?p=2024-05-02",
  "/assets/orders?p=2024-05-02&tab=details",
  "/assets/orders?p=2024-05&tab=mark",
  "/assets/report?p=2024-05",
  "/backfills",
  "/backfills/1",
  "/runs/2",
  "/lineage",
  "/lineage?q=report",
  "/activity",
  "/outside",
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

test("the lineage shows a failure and what it holds up, and leads to each asset", async ({ page, open }) => {
  await open("/lineage");
  await expect(page.locator(".graph a")).toHaveText([/^orders.*1 failed, 27 missing/, /^report.*1 held up by orders/]);
  await expect(page.locator(".graph a.failed")).toContainText("orders");
  await expect(page.locator("path.failing")).toHaveAttribute("d", /^M/);
  await follow(page, /^report/);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("report");
});

test("Ctrl and K lead to an asset, a backfill and an action", async ({ page, panel, open }) => {
  const jump = async (text: string): Promise<void> => {
    await page.keyboard.press("Control+k");
    await page.keyboard.type(text);
  };
  await open("/activity");
  await jump("repo");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("report");
  await jump("#1");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/\/backfills\/1$/);
  await jump("orders");
  await expect(page.getByRole("option").nth(2)).toHaveText("Repair orders…");
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(panel.getByRole("button", { name: "Backfill 56 partitions" })).toBeEnabled();
});

test("a time reads as people say it, and its exact value is what is copied", async ({ page, open }) => {
  await open("/backfills/1");
  const time = page.locator(".spoken").first();
  await expect(time).toHaveAttribute("data-spoken", /^(just now|\d min ago)$/);
  await time.click();
  const copied = await page.evaluate(() => String(getSelection()));
  expect(copied).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d E[SD]T$/);
  await expect(time).toHaveAttribute("title", copied);
});
