import { day, range } from "../support/grid.ts";
import { MAY, type Project } from "../support/project.ts";
import { expect, expectState, follow, mark, may, press, test } from "../support/test.ts";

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

test("a click on a status counts, explains and repairs the same one partition", async ({
  page,
  project,
  panel,
  open,
}) => {
  await failOneAmongMany(project);
  await open("/assets/a");
  await follow(page, "Failed 1");
  await expect(panel.getByTestId("selected")).toContainText("9 May 2024 for k71 partition selected");
  await follow(panel, "Details");
  await follow(panel, "Repair 1 partition…");
  await press(panel, "Backfill 1 partition");
  await expect(page.getByRole("status")).toContainText("Launched backfill #2");
  expect(await backfillSizes(project)).toEqual([1, 1]);
});

test("running a partition again uses the parameter that was typed", async ({ page, project, panel, open }) => {
  await project.infill("run", "orders", "-p", "2024-05-01");
  await open("/assets/orders?p=2024-05-01");
  await panel.getByLabel("mode").fill("quick");
  await follow(panel, "Details");
  await follow(panel, "Run 1 partition again…");
  await press(panel, "Backfill 1 partition");
  await expectState(page, "succeeded");
  expect(await project.infill("backfills", "2")).toMatchObject({ params: { mode: "quick" } });
});

test("a blocked partition cannot be launched", async ({ project, panel, open }) => {
  await open("/assets/report?p=2024-05-01&rebuild=on");
  await expect(panel).toContainText("blocked by 1 missing partition of orders");
  await expect(panel.getByRole("button", { name: "Nothing to launch" })).toBeDisabled();
  expect(await backfillSizes(project)).toEqual([]);
});

test("the status filter narrows the grid, the count, a backfill and a mark alike", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  project.write("fail/2024-05-02", "no");
  await project.infill("run", "orders", "-p", "..2024-05-03");
  await open("/assets/orders?p=2024-05");
  await press(panel, "Missing 28");
  await expect(panel).toContainText("3 partitions selected");
  await press(panel, "Materialized 2");
  await grid.expectDays("selected", [2]);
  await expect(panel.getByRole("button", { name: "Backfill 1 partition" })).toBeEnabled();

  await press(panel, "Failed 1");
  await expect(panel).toContainText("0 partitions selected");
  await expect(panel.locator("[aria-pressed=true]")).toHaveCount(0);
  await press(panel, "Failed 1");
  await expect(panel).toContainText("1 partition selected");
  await follow(panel, "Mark");
  await mark(page, "Materialized", "1 partition");
  await expect.poll(() => project.infill("status", "orders")).toMatchObject([{ materialized: 3, missing: 28 }]);
});

test("a rebuild of what is materialized does not outlive its selection", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  await project.infill("run", "orders", "-p", "..2024-05-03");
  await open("/assets/orders");
  await follow(page, "Materialized 3");
  await expect(panel.getByRole("button", { name: "Backfill 3 partitions" })).toBeEnabled();
  await grid.drag(day(2), day(5));
  await expect(panel.getByRole("button", { name: "Backfill 2 partitions" })).toBeEnabled();
  await panel.getByLabel("Rebuild the materialized ones too").check();
  await expect(panel.getByRole("button", { name: "Backfill 4 partitions" })).toBeEnabled();
  await grid.surface.press("Escape");
  await expect(panel.getByRole("button", { name: "Backfill 28 partitions" })).toBeEnabled();
});

test("at the root cause of stale cells, their repair is planned", async ({ page, project, panel, open }) => {
  await project.infill("run", "*", "-p", "..2024-05-05");
  await project.infill("run", "orders", "-p", "..2024-05-05", "--all");
  await open("/assets/orders?p=2024-05-01..2024-05-05");
  await panel.getByLabel("Also rebuild what depends on them").check();
  await press(panel, "Backfill 5 partitions");
  await expectState(page, "succeeded");
  expect(await project.infill("status", "report")).toMatchObject([{ materialized: 5, stale: 0 }]);
});

test("a double click launches once, even if the run ends between the clicks", async ({ page, project, open }) => {
  // Links of release 0.1.0 ask for a rebuild in this way.
  await open("/assets/orders?p=2024-05-01&only=all");
  const button = page.getByRole("button", { name: "Backfill 1 partition", exact: true });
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

test("a mark acts on the partitions on show while a newer selection is still loading", async ({
  page,
  project,
  grid,
  open,
}) => {
  await open("/assets/orders?p=2024-05-01..2024-05-02&tab=mark");
  await page.route("**/ui/view/preview", () => {});
  await grid.drag(day(10), day(20));
  await expect(page).toHaveURL(/p=2024-05-10/);
  await mark(page, "Materialized", "2 partitions");
  await expect(page.getByRole("status")).toContainText("Marked 2 partitions");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 2 }]);
});

test.describe("with JavaScript off", () => {
  test.use({ javaScriptEnabled: false });

  test("a launch that is posted twice launches its one partition once", async ({ page, project, panel, open }) => {
    await failOneAmongMany(project);
    await open("/assets/a");
    await follow(page, "Failed 1");
    const [posted] = await Promise.all([
      page.waitForRequest((request) => request.method() === "POST"),
      press(panel, "Backfill 1 partition"),
    ]);
    await expect(page).toHaveURL(/\/backfills\/2$/);
    await project.infill("cancel", "2");
    expect((await page.request.fetch(posted)).ok()).toBe(true);
    expect(await backfillSizes(project)).toEqual([1, 1]);
  });

  test("a mark is refused once the selection holds other partitions than were counted", async ({
    page,
    project,
    open,
  }) => {
    await project.infill("mark", "orders", "-p", may([1, 2]).join(","), "--as", "materialized");
    await open("/assets/orders?p=*&only=materialized&tab=mark");
    await project.infill("mark", "orders", "--as", "materialized");
    await mark(page, "Missing", "2 partitions");
    await expect(page.getByRole("status")).toContainText("nothing was marked");
    expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 31 }]);
  });
});
