import { day, range } from "../support/grid.ts";
import { TWO_ASSETS } from "../support/project.ts";
import { expect, expectState, follow, may, press, test } from "../support/test.ts";

for (const timezoneId of ["America/Los_Angeles", "Asia/Tokyo"]) {
  test.describe(`from a browser in ${timezoneId}`, () => {
    test.use({ timezoneId });

    test("May 11 to 13 previews and runs those three days, with May 14 as the end", async ({
      page,
      project,
      grid,
      panel,
      open,
    }) => {
      await open("/assets/orders");
      await grid.drag(day(11), day(13));
      await expect(panel).toContainText("2024-05-11T00:00:00-04:00 up to 2024-05-14T00:00:00-04:00");
      await panel.getByText("Exact partitions").click();
      await expect(panel.getByRole("table", { name: "Exact partitions" })).toContainText("2024-05-11..2024-05-13");
      await press(panel, "Backfill 3 partitions");
      await expectState(page, "succeeded");
      expect(project.built()).toEqual(may([11, 12, 13]));

      await open("/runs/3");
      await expect(page.getByRole("region", { name: "Output" })).toContainText("2024-05-13 up to 2024-05-14");
      await expect(page.getByRole("table")).toContainText(/\d\d:\d\d:\d\d E[SD]T/);
    });
  });
}

test("of 1,000 selected cells, the preview lists and the launch runs the 11 that qualify", async ({
  page,
  project,
  panel,
  open,
}) => {
  project.write("infill.toml", TWO_ASSETS.replaceAll("2024-05-01", "2021-09-05"));
  await project.infill("mark", "orders", "-p", "..2024-05-10,2024-05-21..2024-05-30", "--as", "materialized");
  await open("/assets/orders?p=2021-09-05..2024-05-31");
  await expect(panel).toContainText("1,000 partitions selected");
  await panel.getByText("Exact partitions").click();
  await expect(panel.getByRole("table", { name: "Exact partitions" })).toContainText(
    "2024-05-11..2024-05-20,2024-05-31",
  );
  await press(panel, "Backfill 11 partitions");
  await expectState(page, "succeeded");
  expect(project.built()).toEqual(may([...range(11, 20), 31]));
});

test("warnings carry their fix, and an estimate appears once there are runs", async ({ page, panel, open }) => {
  await open("/assets/report?p=2024-05-01..2024-05-02");
  await expect(panel.getByRole("table", { name: "Will run" })).toContainText("2 blocked");
  await follow(panel, "Include them");
  await press(panel, "Backfill 4 partitions");
  await expectState(page, "succeeded");

  await open("/assets/orders?p=2024-05-01");
  await panel.getByLabel("Rebuild the materialized ones too").check();
  await expect(panel.getByTestId("estimate")).toContainText("2 earlier runs");
  await follow(panel, "Rebuild them too");
  await expect(panel.getByRole("button", { name: "Backfill 2 partitions" })).toBeEnabled();
});

test("options and parameters reach the backfill, and the copied command asks for the same", async ({
  page,
  project,
  panel,
  open,
  context,
}) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await open("/assets/orders?p=2024-05-01..2024-05-05");
  await panel.getByLabel("mode").fill("it's $(quick)");
  await panel.getByText("Trial, budget and limits").click();
  await panel.getByLabel("Trial runs").fill("1");
  await panel.getByLabel("Newest first").check();
  const command =
    "infill run orders -p 2024-05-01..2024-05-05 --newest-first --trial 1 --param 'mode=it'\\''s $(quick)'";
  await expect(panel.getByTestId("command")).toHaveText(command);
  await panel.getByText("Copy as a command").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(command);

  await press(panel, "Backfill 5 partitions");
  await expectState(page, "paused");
  await expect(panel).toContainText(/trial/i);
  expect(project.built()).toEqual(["2024-05-05"]);
  await open("/runs/1");
  await expect(page.getByRole("region", { name: "Output" })).toContainText("in mode it's $(quick)");
});

test("Repair all asks once more about a large plan, and a double click launches once", async ({
  page,
  project,
  panel,
  open,
}) => {
  project.write("infill.toml", TWO_ASSETS.replaceAll("2024-05-01", "2021-09-05"));
  await project.serve("--slots", "0");
  await open("/");
  await follow(page, "Repair all…");
  await panel.getByText("Backfill 2,000 partitions…").click();
  expect(await project.infill("backfills")).toEqual([]);
  await panel.getByRole("button", { name: "Yes, backfill 2,000 partitions" }).dblclick();
  await expectState(page, "running");
  expect(await project.infill("backfills")).toHaveLength(1);
});

test("a plan that changes before the page hears of it is shown again, not launched", async ({
  page,
  project,
  panel,
  open,
}) => {
  await open("/assets/orders?p=2024-05-01..2024-05-03");
  await page.route("**/ui/launch", async (route) => {
    await project.infill("mark", "orders", "-p", "2024-05-02", "--as", "materialized");
    await route.continue();
  });
  await press(panel, "Backfill 3 partitions");
  await expect(panel).toContainText("The plan changed after you saw it");
  await expect(panel.getByRole("button", { name: "Backfill 2 partitions" })).toBeEnabled();
  expect(await project.infill("backfills")).toEqual([]);
});

test("each asset has its own time and cost, and a warning names dates as people say them", async ({
  project,
  panel,
  open,
}) => {
  project.write("build.sh", `echo '{"cost": 1.5}' >"$INFILL_OUTPUT"`);
  await project.infill("run", "orders", "-p", "2024-05-01");
  await open("/assets/orders?p=2024-05-02..2024-05-04&downstream=on");
  await expect(panel.getByRole("table", { name: "Will run" }).getByRole("row")).toHaveText([
    "Will runPartitionsRun timeCost",
    /^orders3[\d.]+ m?s4\.5/,
    "report3––",
  ]);
  await open("/assets/report?p=2024-05-02..2024-05-04");
  await expect(panel).toContainText("blocked by 3 missing partitions of orders (2–4 May 2024).");
});
