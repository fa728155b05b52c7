import { readFileSync } from "node:fs";
import { range } from "../support/grid.ts";
import { cancel, expect, expectState, follow, may, press, test } from "../support/test.ts";

test("pause, new limits and order, and resume take hold while it runs", async ({ page, project, open }) => {
  for (const key of may(range(1, 6))) project.write(`hold/${key}`);
  await project.infill("launch", "orders", "-p", "..2024-05-06", "--concurrency", "1");
  await open("/backfills/1");
  const running = page.getByRole("table", { name: "Running now" }).locator("tbody td:nth-child(2)");
  await expect(running).toHaveText(["2024-05-01"]);
  await expect(page.getByText(/5 partitions of orders: waiting for/)).toBeVisible();

  await press(page, "Pause");
  await expectState(page, "paused");
  await page.getByText("Limits and order…").click();
  for (const [label, value] of Object.entries({ "Runs at once": "2", "Runs a minute": "6000", Priority: "7" })) {
    await page.getByLabel(label).fill(value);
  }
  await page.getByLabel("Newest first").check();
  await press(page, "Apply");
  await expect(page.getByRole("status")).toContainText("Changed the settings");
  expect(await project.infill("backfills", "1")).toMatchObject({ concurrency: 2, rate: 6000, priority: 7 });

  await press(page, "Resume");
  await expect.poll(async () => (await running.allTextContents()).sort()).toEqual(may([1, 6]));
  await expect(page.getByLabel("Budget")).toBeHidden();
  await page.getByText("Limits and order…").click();
  await page.getByLabel("Budget").fill("50");
  await press(page, "Apply");
  await expect(page.getByRole("region", { name: "Progress", exact: true })).toContainText("0.00 of 50.00");
});

test("the time left and the throughput appear once a run has ended", async ({ page, project, open }) => {
  for (const key of may([1, 2])) project.write(`hold/${key}`);
  await project.infill("launch", "orders", "-p", "..2024-05-03", "--concurrency", "1");
  await open("/backfills/1");
  const progress = page.getByRole("region", { name: "Progress", exact: true });
  await expect(progress).toContainText(/0 of 3.*Not known yet time left/s);
  await expect(progress.locator("polyline")).toBeHidden();
  project.remove("hold/2024-05-01");
  await expect(progress).toContainText(/1 of 3.*(A moment|About [\d.]+ s) time left.*[\d.]+ partitions a minute/s);
  await expect(progress.locator("polyline")).toHaveAttribute("points", /^0,0 \d+,100 /);
});

test("failures are grouped by cause, and one group can be retried alone", async ({ page, project, open }) => {
  for (const key of may([1, 2])) project.write(`fail/${key}`, "disk full");
  project.write("fail/2024-05-03", "bad row");
  project.write(
    "build.sh",
    `[ ! -e "fail/$INFILL_PARTITION" ] || echo "{\\"status\\": \\"failed\\", \\"error\\": \\"$(cat "fail/$INFILL_PARTITION")\\"}" >"$INFILL_OUTPUT"\n${project.read("build.sh")}`,
  );
  await project.infill("run", "orders", "-p", "..2024-05-03");
  project.remove("fail");
  await open("/backfills/1");
  const groups = page.getByRole("region", { name: "Failures" }).getByRole("listitem");
  await expect(groups).toHaveCount(2);
  await press(groups.filter({ hasText: "disk full" }), /^Retry \d+$/);
  await expect(groups).toHaveText([/bad row/]);
  await expectState(page, "failed");
  expect(project.built()).toEqual(may([1, 2]));
});

test("a log streams in colour, and can be searched and downloaded", async ({ page, project, open }) => {
  project.write("hold/2024-05-01");
  project.write("fail/2024-05-01", "<b>late</b> news\n");
  await project.infill("launch", "orders", "-p", "2024-05-01");
  await open("/backfills/1");
  await follow(page, "Log of run 1");
  const output = page.getByRole("region", { name: "Output" });
  await expect(output.locator(".ansi-2")).toHaveText("2024-05-02");
  await expectState(page, "running");

  project.remove("hold");
  await expect(output).toContainText("<b>late</b> news");
  await page.getByLabel("Search the log").fill("TO 2024-05-02");
  await expect(output.locator("p")).toHaveText([/^building/]);
  const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Download")]);
  expect(readFileSync(await download.path(), "utf8")).toContain("<b>late</b> news");
});

test("the list names each backfill's assets, filters and pages", async ({ page, project, open }) => {
  for (const key of may(range(1, 26))) await project.infill("launch", "orders", "-p", key);
  await project.infill("launch", "report", "-p", "2024-05-31", "--upstream");
  await project.infill("cancel", "2");
  await project.serve("--slots", "0");
  await open("/backfills");
  const rows = page.getByRole("main").getByRole("listitem");
  await expect(rows).toHaveCount(25);
  await expect(rows.first()).toContainText("orders and report");
  await follow(page, "Older");
  await expect(rows).toHaveText([/^#2 /, /^#1 /]);
  await follow(page, "Cancelled");
  await expect(rows).toHaveText([/^#2 /]);
  await follow(page, "All");
  await page.getByLabel("Number, user, asset, name or date").fill("repo");
  await expect(rows).toHaveText([/^#27 /]);
});

test("a backfill whose asset has left the configuration still opens, says why it paused, and cancels", async ({
  page,
  project,
  open,
}) => {
  await project.infill("launch", "orders", "--rate", "1/h");
  await open("/backfills/1");
  project.write("infill.toml", '[assets.other]\ncommand = "true"');
  await expectState(page, "paused");
  await expect(page.getByText(/^Paused because orders/)).toBeVisible();
  await cancel(page);
  await expectState(page, "cancelled");
});

test("a script edited midway pauses the backfill, and resuming offers the rebuild", async ({
  page,
  project,
  panel,
  open,
}) => {
  project.write("hold/2024-05-03");
  await project.infill("launch", "orders", "-p", "..2024-05-04", "--concurrency", "1");
  await open("/backfills/1");
  await expect(page.getByRole("table", { name: "Running now" })).toContainText("2024-05-03");
  project.write("build.sh", `${project.read("build.sh")}# edited\n`);
  await expectState(page, "paused");
  project.remove("hold");
  await press(page, "Resume");
  await expectState(page, "succeeded");
  await follow(page, "Preview the rebuild");
  await expect(panel.getByRole("textbox", { name: "Partitions" })).toHaveValue("2024-05-01..2024-05-03");
});
