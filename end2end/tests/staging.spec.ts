import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { expect, expectState, follow, press, test } from "../support/test.ts";

const RAINY_DAY = "weather/data/daily_weather/EWR/2013-01-16.csv";
const REPORT = "weather/data/monthly_report/2013-01.csv";

async function confirm(page: Page, verb: string): Promise<void> {
  await page.getByText(`${verb}…`).click();
  await press(page, `Yes, ${verb.toLowerCase()} it`);
}

test("the demo's restatement is reviewed, published and undone, and another is staged and discarded", async ({
  page,
  project,
  panel,
  open,
}) => {
  await project.serve("demo", "weather");
  const files = (): string[] => [RAINY_DAY, REPORT].map((name) => project.read(name));
  const before = files();
  await open("/");
  await follow(page, /Correct January's rain/);
  await expectState(page, "staged");
  await follow(page, "Changes");
  await expect(page.getByRole("region", { name: "Assets" })).toContainText(/\d+ of \d+ partitions differ/);
  await expect(page.getByRole("table", { name: "Columns that changed" })).toContainText("precip_in");
  await expect(page.getByRole("region", { name: "Sample rows" })).toContainText("+ staged");
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await follow(page, "monthly_report");
  await expect(page.getByRole("region", { name: "Sample rows" })).toContainText("2013-01");
  expect(files()).toEqual(before);

  await confirm(page, "Publish");
  await expectState(page, "succeeded");
  files().forEach((text, index) => expect(text).not.toBe(before[index]));
  await confirm(page, "Undo");
  await expect(page.getByRole("region", { name: "Stage" })).toContainText("is live again");
  expect(files()).toEqual(before);

  await open("/assets/daily_weather?p=2013-01-16|EWR");
  await panel.getByLabel("wind_correction").selectOption("on");
  await panel.getByLabel("Rebuild the materialized ones too").check();
  await panel.getByLabel("Stage it").check();
  await press(panel, "Stage 1 partition");
  await expect(page.getByRole("status")).toContainText("Launched");
  await open("/backfills/4/changes");
  await expect(page.getByRole("region", { name: "Assets" })).toContainText("1 of 1 partition differs");
  await confirm(page, "Discard");
  await expectState(page, "cancelled");
  expect(files()).toEqual(before);
});

test("where an asset cannot be staged, the launch panel says what to add", async ({ panel, open }) => {
  await open("/assets/orders?p=2024-05-01");
  await panel.getByText("To review it before it goes live…").click();
  await expect(panel).toContainText('writes = { path = "orders/{{ partition }}.csv" }');
});
