import type { Locator, Page } from "@playwright/test";
import { Grid } from "../support/grid.ts";
import { MAY, TWO_ASSETS } from "../support/project.ts";
import { expect, expectState, follow, press, test } from "../support/test.ts";
import { troubledWarehouse } from "../support/warehouse.ts";

function causesOn(page: Page): Locator {
  return page.getByRole("region", { name: "Needs attention" }).getByRole("listitem");
}

async function rowOf(page: Page, asset: string): Promise<number> {
  return (await page.locator(".timeline .rows > *").allTextContents()).indexOf(asset);
}

test.describe("with sixty assets", () => {
  test.beforeEach(({ project }) => troubledWarehouse(project));

  test("each root cause is listed once, and two clicks repair it", async ({ page, panel, open }) => {
    await open("/");
    await expect(causesOn(page)).toHaveText([
      /stg_fx_rates failed on 13 Feb 2024.*HTTP 429.*holds up 12 partitions in 12 assets/,
      /stg_orders was edited.*stg_orders.sql \+1 −1.*leaves 243 partitions stale downstream, in 3 assets/,
      /raw_refunds has newer data for 1–14 Mar 2024/,
      /raw_payments has nothing for 22–23 Apr 2024.*holds up 7 partitions in 4 assets/,
    ]);
    for (const left of [3, 2, 1]) {
      await follow(causesOn(page), "Repair…");
      await press(panel, /^Backfill \d+ partitions?$/);
      await expectState(panel, "succeeded");
      await follow(page, "Assets");
      await expect(causesOn(page)).toHaveCount(left);
    }
    await expect(page.getByRole("link", { name: "Stale 0" })).toBeVisible();
  });

  for (const [asset, column, cause] of [
    ["stg_fx_rates", 43, "HTTP 429"],
    ["int_orders_enriched", 70, "amount - refund"],
    ["int_refunds_enriched", 62, "raw_refunds (3 Mar 2024) was marked materialized"],
  ] as const) {
    test(`two clicks give the cause of a cell of ${asset}, and two more repair it`, async ({ page, panel, open }) => {
      await open("/");
      const [timeline, row] = [new Grid(page, "Timeline"), await rowOf(page, asset)];
      await timeline.click([row, column]);
      await follow(panel, "Details");
      await expect(panel).toContainText(cause);
      await follow(panel, "Repair 1 partition…");
      await press(panel, /^Backfill \d+ partitions?$/);
      await expectState(panel, "succeeded");
      await expect.poll(() => timeline.painted("fill.materialized")).toContainEqual([row, column]);
    });
  }

  test("far down the list, the axis, the card and the inspector are in sight, and nothing moves", async ({
    page,
    panel,
    open,
  }) => {
    await open("/");
    const timeline = new Grid(page, "Timeline");
    await timeline.hover([40, 10]);
    const before = await timeline.surface.boundingBox();
    await timeline.drag([40, 10], [41, 16]);
    const launch = panel.getByRole("button", { name: /^Backfill \d|^Nothing to launch/ });
    await expect(panel).toContainText("14 partitions selected in 2 assets");
    expect(await timeline.surface.boundingBox()).toEqual(before);
    expect(await page.evaluate(() => scrollY)).toBeGreaterThan(900);
    for (const part of [launch, page.locator(".timeline .ticks"), timeline.reading])
      await expect(part).toBeInViewport();
  });

  test("the filter takes selectors, and the repair keeps to it and lists every asset", async ({
    page,
    project,
    panel,
    open,
  }) => {
    await open("/");
    const [filter, names] = [page.getByLabel("Name, glob or tag:"), page.locator(".timeline .rows a")];
    await filter.fill("tag:reports");
    await expect(names).toHaveText(Array.from({ length: 12 }, () => /^rpt_/));
    await filter.fill("stg_*");
    await expect(names).toHaveText(Array.from({ length: 12 }, () => /^stg_/));
    await follow(page, "Repair these…");
    await expect(panel.getByLabel("Assets")).toHaveValue("stg_*");

    await project.infill("mark", "raw_*", "--as", "materialized");
    await open("/");
    await follow(page, "Repair all…");
    await expect(panel.getByRole("table", { name: "Will run" }).locator("tbody tr")).toHaveCount(48);
  });

  test("the lineage picks out the asset in hand and its path, and no arrow passes behind a node", async ({
    page,
    open,
  }) => {
    await open("/lineage?q=stg_fx_rates");
    await expect(page.locator(".in-hand")).toContainText("stg_fx_rates");
    await open("/lineage");
    await page.getByRole("link", { name: /^int_payments_enriched/ }).hover();
    await expect(page.locator(".graph a:not(.unrelated)")).toHaveText(Array.from({ length: 5 }, () => /payments/));
    const crossed = await page.locator("path.every").evaluate((path: SVGPathElement) => {
      const nodes = [...document.querySelectorAll<HTMLElement>(".graph a")];
      return nodes.filter(({ offsetLeft, offsetTop, offsetWidth, offsetHeight }) =>
        Array.from(
          { length: offsetHeight },
          (_, down) => new DOMPoint(offsetLeft + offsetWidth / 2, offsetTop + down),
        ).some((point) => path.isPointInStroke(point)),
      ).length;
    });
    expect(crossed).toBe(0);
  });
});

test("a column that is longer than a day is a week from Monday", async ({ page, project, panel, open }) => {
  project.write("infill.toml", TWO_ASSETS.replaceAll("2024-05-01", "2021-09-01"));
  await open("/");
  await new Grid(page, "Timeline").click([0, 1]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2021-09-06..2021-09-12");
});

test("a failed backfill is listed until it has been made good, however many come after", async ({
  page,
  project,
  open,
}) => {
  project.write("fail/2024-05-01", "no");
  await project.infill("run", "orders", "-p", "2024-05-01");
  for (const key of ["2024-05-02", "2024-05-03", "2024-05-04", "2024-05-05"])
    await project.infill("run", "orders", "-p", key);
  await open("/");
  const listed = page.getByRole("region", { name: "In progress" }).getByRole("listitem");
  await expect(listed).toHaveText([/^#1 /]);
  await expect(listed).toBeInViewport();
  project.remove("fail");
  await project.infill("run", "orders", "-p", "2024-05-01");
  await expect(listed).toHaveCount(0);
});

test("a repair that only waits for a source is not shown as a failure", async ({ page, project, open }) => {
  project.write(
    "infill.toml",
    `[assets.landing]\n${MAY}\n[assets.clean]\n${MAY}\ndepends_on = ["landing"]\ncommand = "true"`,
  );
  await project.infill("mark", "landing", "-p", "..2024-05-29", "--as", "materialized");
  await project.infill("run", "clean");
  await open("/");
  await expectState(page, "blocked");
  await expect(causesOn(page)).toHaveText([/landing has nothing for 30–31 May 2024/]);
});

test("a repeated scan that fails needs attention until it works", async ({ page, project, open }) => {
  project.write("infill.toml", `[assets.landing]\n${MAY}\nscan = { command = "cat listed", every = "1s" }`);
  await open("/");
  await expect(causesOn(page)).toHaveText([/landing cannot be scanned/]);
  await follow(causesOn(page), "landing");
  await expect(page.getByText(/^These statuses may be out of date/)).toBeVisible();
  project.write("listed");
  await expect(page.getByText(/^These statuses may be out of date/)).toBeHidden();
});

test("a broken scan blocks no other, and no address can forge what a scan found", async ({ page, project, open }) => {
  project.write(
    "infill.toml",
    `[assets.broken]\n${MAY}\nscan = { command = "false" }\n[assets.sound]\n${MAY}\nscan = "in/{{ start_date }}"`,
  );
  project.write("in/2024-05-03", "rows");
  await open("/?scanned=All+is+well&scan_digest=1");
  const findings = page.getByRole("region", { name: "What the scan found" });
  await expect(findings).toHaveText(/^This server no longer has.*Leave it$/);
  await press(page, "Scan…");
  await expect(findings).toContainText(/sound1 new2024-05-03.*the scan of broken failed/);
  await press(page, "Record it");
  await expect(page.getByRole("link", { name: "Materialized 1" })).toBeVisible();
  await expect(causesOn(page)).toHaveText([/broken cannot be scanned/]);
});

test("a month is one piece on a strip of days", async ({ page, project, open }) => {
  const asset = (every: string): string =>
    `[assets.${every}]\npartitions = { every = "${every}", start = "2024-04-01", end = "2024-06-01" }\n`;
  project.write("infill.toml", asset("day") + asset("month"));
  await open("/");
  await expect(page.locator("path.gaps")).toHaveAttribute("d", "M0 50h6100M3000 150h50m-50 0h-50");
});

test("the lineage scrolls to the asset that is searched for", async ({ page, project, open }) => {
  const link = (index: number): string =>
    `[assets.step${index}]\ndepends_on = [${index ? `"step${index - 1}"` : ""}]\n`;
  project.write("infill.toml", Array.from({ length: 12 }, (_, index) => link(index)).join(""));
  await open("/lineage?q=step11");
  await expect(page.getByRole("link", { name: /^step11/ })).toBeInViewport({ ratio: 1 });
});
