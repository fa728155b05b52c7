import type { Page } from "@playwright/test";
import { statSync } from "node:fs";
import { join } from "node:path";
import { Grid } from "../support/grid.ts";
import type { Project } from "../support/project.ts";
import { expect, expectLive, test } from "../support/test.ts";
import { fragmentedAsset, keyFromEnd, manyAssets } from "./million.ts";

const LOADS = 9;
const RUNS = 5;
const results: Record<string, Record<string, number>> = {};

function median(values: number[]): number {
  return Math.round(values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN);
}

/** Bytes on the wire, nodes, and the times from navigation to the last byte and to first paint. */
async function load(page: Page, url: string): Promise<Record<string, number>> {
  const samples = [];
  for (let count = 0; count < LOADS; count++) {
    await page.goto("about:blank");
    await page.goto(url);
    await expectLive(page);
    await page.waitForFunction(() => performance.getEntriesByName("first-contentful-paint").length > 0);
    samples.push(
      await page.evaluate(() => {
        const [navigation] = performance.getEntriesByType("navigation") as [PerformanceNavigationTiming];
        const [paint] = performance.getEntriesByName("first-contentful-paint") as [PerformanceEntry];
        const bundle = (performance.getEntriesByType("resource") as PerformanceResourceTiming[]).filter(({ name }) =>
          name.includes("/pkg/"),
        );
        const sizes = new Map(bundle.map(({ name, encodedBodySize }) => [name, encodedBodySize]));
        let nodes = 0;
        for (const walker = document.createTreeWalker(document); walker.nextNode();) nodes++;
        return {
          "page KB": navigation.encodedBodySize / 1000,
          "bundle KB": [...sizes.values()].reduce((sum, size) => sum + size, 0) / 1000,
          nodes,
          "served ms": navigation.responseEnd,
          "painted ms": Math.max(paint.startTime, navigation.domInteractive),
        };
      }),
    );
  }
  const rows: Record<string, number>[] = samples;
  const medians = Object.fromEntries(
    Object.keys(rows[0] ?? {}).map((name) => [name, median(rows.map((row) => row[name] ?? NaN))]),
  );
  return { ...medians, "first served ms": Math.round(samples[0]?.["served ms"] ?? NaN) };
}

/** The longest gap between frames during a drag from corner to corner. */
async function worstDragFrame(page: Page, grid: Grid): Promise<number> {
  const { rows, columns } = await grid.size();
  const [from, to] = [await grid.centre([0, 0]), await grid.centre([Math.min(rows - 1, 10), columns - 1])];
  await page.mouse.move(...from);
  const frames = await page.evaluateHandle(() => {
    const times: number[] = [];
    const frame = (): void => {
      times.push(performance.now());
      requestAnimationFrame(frame);
    };
    addEventListener("pointerdown", () => requestAnimationFrame(frame), { once: true });
    return times;
  });
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 120 });
  const times = await frames.jsonValue();
  await expect(grid.surface.locator("path.selected")).toHaveAttribute("d", /M/);
  await page.mouse.up();
  expect(times.length).toBeGreaterThan(30);
  return Math.round(Math.max(...times.slice(1).map((time, index) => time - (times[index] ?? time))));
}

/** From typing a selection of everything to seeing its plan. */
async function previewAll(page: Page, partitions: number): Promise<number> {
  const box = page.getByRole("textbox", { name: "Partitions" });
  await box.fill(keyFromEnd(0));
  await expect(page.getByTestId("selected")).toContainText("1 partition selected");
  const start = performance.now();
  await box.fill("*");
  await page.waitForFunction(
    (text) => document.querySelector("[data-testid=selected]")?.textContent.includes(text),
    `${partitions.toLocaleString("en")} partitions`,
  );
  const elapsed = performance.now() - start;
  await box.fill(keyFromEnd(0));
  return Math.round(elapsed);
}

/** From a command's last act to the frame after the page's counts change. */
async function runToScreen(page: Page, project: Project, asset: string, keys: string[]): Promise<number> {
  const delays = [];
  for (const key of keys) {
    const { id } = await project.infill<{ id: number }>("launch", asset, "-p", key);
    await expect(page.locator(".surface path.fill.running").first()).toHaveAttribute("d", /M/);
    const count = page.getByRole("link", { name: /^Materialized/ }).locator("b");
    const shown = await count.evaluateHandle((element) => ({
      at: new Promise<number>((done) => {
        const observer = new MutationObserver(() => requestAnimationFrame(() => done(Date.now())));
        observer.observe(element, { subtree: true, characterData: true, childList: true });
      }),
    }));
    project.write("go");
    delays.push((await shown.evaluate(({ at }) => at)) - statSync(join(project.folder, "ended")).mtimeMs);
    await project.infill("wait", String(id));
    project.remove("go");
  }
  return Math.round(Math.max(...delays));
}

const lastKeys = Array.from({ length: RUNS }, (_, back) => keyFromEnd(back));
const lastDays = Array.from({ length: RUNS }, (_, index) => `2023-12-2${index}`);

for (const partitions of [1_000, 35_000, 1_000_000]) {
  test(`an asset of ${partitions} partitions`, async ({ page, project, grid }) => {
    await fragmentedAsset(project, partitions, partitions === 35_000);
    await project.serve();
    for (const [index, cells] of ["minutes", "months"].entries()) {
      results[`${partitions} partitions as ${cells}`] = {
        ...(await load(page, `${project.url}/assets/events?cells=${cells}`)),
        "drag frame ms": await worstDragFrame(page, grid),
        "preview all ms": await previewAll(page, partitions),
        "run to screen ms": await runToScreen(
          page,
          project,
          "events",
          index ? lastKeys.map((_, back) => keyFromEnd(back + RUNS)) : lastKeys,
        ),
      };
    }
  });
}

for (const assets of [5, 1_000]) {
  test(`an overview of ${assets} assets`, async ({ page, project }) => {
    await manyAssets(project, assets);
    await project.serve();
    results[`overview of ${assets} assets`] = {
      ...(await load(page, project.url)),
      "drag frame ms": await worstDragFrame(page, new Grid(page, "Timeline")),
      "run to screen ms": await runToScreen(page, project, "step0_chain000", lastDays),
    };
  });
}

test("the figures are within their bounds", () => {
  console.table(results);
  expect(Object.keys(results)).toHaveLength(8);
  expect.soft(results["35000 partitions as minutes"]?.["painted ms"]).toBeLessThanOrEqual(1000);
  expect.soft(results["35000 partitions as minutes"]?.["preview all ms"]).toBeLessThanOrEqual(1000);
  const bounds = { "page KB": 200, "bundle KB": 600, nodes: 3000, "drag frame ms": 50, "run to screen ms": 500 };
  for (const [name, figures] of Object.entries(results)) {
    for (const [figure, bound] of Object.entries(bounds)) {
      expect.soft(figures[figure], `${name}: ${figure}`).toBeLessThanOrEqual(bound);
    }
    const small = results[name.replace("1000000 partitions", "1000 partitions").replace("1000 assets", "5 assets")];
    expect.soft(figures["painted ms"], `${name}: painted ms`).toBeLessThanOrEqual(3 * (small?.["painted ms"] ?? 0));
  }
});
