import type { Locator, Page } from "@playwright/test";
import { day, range } from "../support/grid.ts";
import { cancel, expect, expectState, follow, may, press, test } from "../support/test.ts";

test.beforeEach(({ project }) => {
  project.write("fail/2024-05-04", "the warehouse said no");
  project.write("hold/2024-05-06");
});

test("drag, launch, watch, cancel, read a failure and retry to the end, with no reload", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  await open("/assets/orders");
  let loads = 0;
  page.on("load", () => loads++);

  await grid.drag(day(3), day(7));
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-03..2024-05-07");
  await press(panel, "Backfill 5 partitions");
  await grid.expectDays("fill.materialized", [3, 5, 7]);
  await grid.expectDays("fill.failed", [4]);
  await grid.expectDays("fill.running", [6]);

  await follow(panel, /^#1 /);
  await expect(page).toHaveTitle(/^60% running/);
  await cancel(page);
  await expectState(page, "cancelled");

  await follow(page.getByRole("region", { name: "Failures" }), "Log");
  await expect(page.getByRole("region", { name: "Output" })).toContainText("the warehouse said no");
  await page.goBack();

  project.remove("fail");
  project.remove("hold");
  await press(page, /^Retry \d+$/);
  await expectState(page, "succeeded");
  await follow(page, "orders");
  await grid.expectDays("fill.materialized", range(3, 7));
  expect(project.built()).toEqual(may(range(3, 7)));
  expect(loads).toBe(0);
});

test("a drag and two clicks launch with downstream, and the overview cancels, retries and opens a log", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  await open("/assets/orders");
  await grid.drag(day(3), day(7));
  await panel.getByLabel("Also rebuild what depends on them").click();
  await press(panel, "Backfill 10 partitions");

  await follow(page, "Assets");
  await expect(page.getByText("6 of 10 done · 1 failed · 1 blocked")).toBeVisible();
  await cancel(page);
  await expectState(page, "cancelled");
  await follow(page, "Failure log");
  await expect(page.getByRole("region", { name: "Output" })).toContainText("the warehouse said no");

  await follow(page, "Assets");
  project.remove("fail");
  project.remove("hold");
  await press(page, /^Retry \d+$/);
  await expect(page.getByRole("link", { name: "Materialized 10" })).toBeVisible();
});

async function tabTo(page: Page, target: Locator): Promise<void> {
  await expect(target.first()).toBeEnabled();
  const hasFocus = (): Promise<boolean> =>
    target.evaluateAll((all) => all.some((each) => each === document.activeElement));
  for (let presses = 0; !(await hasFocus()); presses++) {
    expect(presses, "Tab never reached it").toBeLessThan(120);
    await page.keyboard.press("Tab");
  }
}

test("the same journey by keyboard alone", async ({ page, project, grid, panel, open }) => {
  const activate = async (role: "button" | "link", name: string | RegExp): Promise<void> => {
    await tabTo(page, page.getByRole(role, { name, exact: true }));
    await page.keyboard.press("Enter");
  };
  await open("/");
  await activate("link", "orders");
  await tabTo(page, grid.surface);
  for (const key of ["ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  await expect(grid.reading).toHaveText("3 May 2024 · missing");
  for (let step = 0; step < 4; step++) await page.keyboard.press("Shift+ArrowRight");
  await expect(panel).toContainText("5 partitions selected");
  await tabTo(page, panel.getByLabel("Also rebuild what depends on them"));
  await page.keyboard.press("Space");
  await activate("button", "Backfill 10 partitions");

  await activate("link", "Assets");
  await expect(page.getByText("6 of 10 done")).toBeVisible();
  await tabTo(page, page.getByText("Cancel…"));
  await page.keyboard.press("Enter");
  await activate("button", "Yes, cancel it");
  await expectState(page, "cancelled");
  await activate("link", "Failure log");
  await expect(page.getByRole("region", { name: "Output" })).toContainText("the warehouse said no");
  project.remove("fail");
  project.remove("hold");
  await activate("link", "Assets");
  await activate("button", /^Retry \d+$/);
  await expect(page.getByRole("link", { name: "Materialized 10" })).toBeVisible();
});

test.describe("with JavaScript off", () => {
  test.use({ javaScriptEnabled: false });

  const reloadUntil = (page: Page, text: string): Promise<void> =>
    expect(async () => {
      await page.reload();
      await expect(page.getByRole("main")).toContainText(text, { timeout: 100 });
    }).toPass({ timeout: 30_000 });

  /** A reload would abort a post that is still on its way, so this waits for the page that follows it. */
  const submit = async (page: Page, button: string | RegExp): Promise<void> => {
    await Promise.all([page.waitForEvent("load"), press(page, button)]);
  };

  test("plain forms launch, cancel and retry", async ({ page, project, panel, open }) => {
    await open("/assets/orders");
    await panel.getByLabel("Partitions", { exact: true }).fill("2024-05-03..2024-05-07");
    await press(panel, "Preview");
    await press(panel, "Backfill 5 partitions");
    await page.waitForURL(/\/backfills\/1$/);
    await reloadUntil(page, "3 of 5");

    await page.getByText("Cancel…").click();
    await submit(page, "Yes, cancel it");
    await reloadUntil(page, "ended");
    await expectState(page, "cancelled");

    project.remove("fail");
    project.remove("hold");
    await submit(page, /^Retry \d+$/);
    await reloadUntil(page, "5 of 5");
    expect(project.built()).toEqual(may(range(3, 7)));
  });

  test("a retry that is posted twice retries once", async ({ page, project, open }) => {
    project.write("fail/2024-05-20", "no export");
    await project.infill("run", "orders", "-p", "2024-05-20");
    await open("/backfills/1");
    const form = { id: "1", seen: await page.locator("input[name=seen]").first().inputValue() };
    await submit(page, "Retry 1");
    await project.infill("wait", "1");
    const again = await page.request.post(`${project.url}/ui/retry`, { form });
    expect(await again.text()).toContain("has been retried since you saw it");
    expect(await project.infill("runs", "1")).toHaveLength(2);
  });

  test("a selection edited after its preview is shown again, not launched", async ({ project, panel, open }) => {
    await open("/assets/orders?p=2024-05-01");
    await panel.getByLabel("Partitions", { exact: true }).fill("2024-05-01..2024-05-02");
    await press(panel, "Backfill 1 partition");
    await expect(panel).toContainText("The plan changed after you saw it");
    await expect(panel.getByRole("button", { name: "Backfill 2 partitions" })).toBeVisible();
    expect(await project.infill("backfills")).toEqual([]);
  });

  test("a refused form comes back with the reason", async ({ page, project, open }) => {
    await project.infill("launch", "orders", "-p", "2024-05-06");
    await open("/backfills/1");
    await page.getByText("Limits and order…").click();
    await page.getByLabel("Budget").fill("plenty");
    await press(page, "Apply");
    await expect(page.getByRole("status")).toContainText("`plenty` is not an amount");
  });
});
