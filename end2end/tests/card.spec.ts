import type { Locator, Page } from "@playwright/test";
import { day, range } from "../support/grid.ts";
import { MAY, type Project } from "../support/project.ts";
import { expect, expectState, follow, may, press, test } from "../support/test.ts";

function cardOf(page: Page): Locator {
  return page.getByRole("region", { name: "Selected partitions" });
}

/** With so many keys, a click on a status selects by a filter instead of listing the partitions. */
async function failOneAmongMany(project: Project): Promise<void> {
  const keys = JSON.stringify(range(1, 60).map((number) => `k${number}`));
  project.write("infill.toml", `[assets.a]\n${MAY.replace(" }", `, keys = ${keys} }`)}\ncommand = "false"`);
  await project.infill("run", "a", "-p", "2024-05-09|k7");
  await project.serve("--slots", "0");
}

/** The number of partitions in each backfill, newest first. */
async function backfillSizes(project: Project): Promise<number[]> {
  const backfills = await project.infill<{ counts: { total: number } }[]>("backfills");
  return backfills.map((backfill) => backfill.counts.total);
}

test("Run again launches the one partition that a click on a status selected", async ({ page, project, open }) => {
  await failOneAmongMany(project);
  await open("/assets/a");
  await follow(page, "Failed 1");
  await press(cardOf(page), "Run again");
  await expect(page.getByRole("status")).toContainText("Launched backfill #2");
  expect(await backfillSizes(project)).toEqual([1, 1]);
});

for (const [name, query] of [
  ["Run again", "p=2024-05-01"],
  ["Launch 1 run", "p=2024-05-01&only=all"],
] as const) {
  test(`a double click on ${name} launches once, even if the run ends between the clicks`, async ({
    page,
    project,
    open,
  }) => {
    await open(`/assets/orders?${query}`);
    const button = page.getByRole("button", { name, exact: true });
    await button.click();
    await expectState(page, "succeeded");
    await expect(button).toBeEnabled();

    // Only the second half of a double click: `click({ clickCount: 2 })` would send both halves.
    await button.hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await expect(page.locator("form[aria-busy=true]")).toHaveCount(0);
    await expect(button).toBeEnabled();
    await expect(page.getByRole("status")).toContainText("Launched backfill #1");
    expect(await backfillSizes(project)).toEqual([1]);

    await button.click();
    await expect(page.getByRole("status")).toContainText("Launched backfill #2");
  });
}

test("Run again launches nothing new while its backfill is unfinished", async ({ page, project, open }) => {
  await project.serve("--slots", "0");
  await open("/assets/orders?p=2024-05-01");
  for (let presses = 0; presses < 2; presses++) {
    await press(cardOf(page), "Run again");
    await expect(page.getByRole("status")).toContainText("Launched backfill #1");
    await expectState(page, "running");
    await follow(page, "Dismiss");
  }
  expect(await backfillSizes(project)).toEqual([1]);
});

test("Mark as acts on the card's partitions while a newer selection is still loading", async ({
  page,
  project,
  grid,
  open,
}) => {
  await open("/assets/orders?p=2024-05-01..2024-05-02");
  await page.route("**/ui/view/asset", () => {});
  await grid.drag(day(10), day(20));
  await expect(page).toHaveURL(/p=2024-05-10/);
  await expect(cardOf(page).getByRole("heading")).toHaveText("2 partitions");
  await page.getByText("Mark as…").click();
  await press(page, "Mark materialized");
  await expect(page.getByRole("status")).toContainText("Marked 2 partitions");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 2 }]);
});

test.describe("with JavaScript off", () => {
  test.use({ javaScriptEnabled: false });

  test("Run again posted twice launches its one partition once", async ({ page, project, open }) => {
    await failOneAmongMany(project);
    await open("/assets/a");
    await follow(page, "Failed 1");
    const [posted] = await Promise.all([
      page.waitForRequest((request) => request.method() === "POST"),
      press(cardOf(page), "Run again"),
    ]);
    await expect(page).toHaveURL(/\/backfills\/2$/);
    await project.infill("cancel", "2");
    expect((await page.request.fetch(posted)).ok()).toBe(true);
    expect(await backfillSizes(project)).toEqual([1, 1]);
  });

  test("Mark as is refused once the selection holds other partitions than the card counted", async ({
    page,
    project,
    open,
  }) => {
    await project.infill("mark", "orders", "-p", may([1, 2]).join(","), "--as", "materialized");
    await open("/assets/orders?p=*&only=materialized");
    await expect(cardOf(page).getByRole("heading")).toHaveText("2 partitions");
    await project.infill("mark", "orders", "--as", "materialized");
    await page.getByText("Mark as…").click();
    await press(page, "Mark missing");
    await expect(page.getByRole("status")).toContainText("nothing was marked");
    expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 31 }]);
  });
});
