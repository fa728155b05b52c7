import { day, range } from "../support/grid.ts";
import { TWO_ASSETS } from "../support/project.ts";
import { expect, expectLive, expectState, follow, mark, may, press, test } from "../support/test.ts";

test("editing a script turns its asset and all downstream stale on an open page, with the chain of causes", async ({
  page,
  project,
  grid,
  open,
}) => {
  await project.infill("run", "*", "-p", "..2024-05-03");
  await open("/assets/report?p=2024-05-02&tab=details");
  await grid.expectDays("fill.materialized", [1, 2, 3]);
  project.write("build.sh", `${project.read("build.sh")}# edited\n`);
  await grid.expectDays("fill.stale", [1, 2, 3]);
  await follow(page.locator(".causes"), "orders (2 May 2024)");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("orders");
  await grid.expectDays("fill.stale", [1, 2, 3]);

  await follow(page, "Repair 1 partition…");
  await press(page, "Backfill 2 partitions");
  await grid.expectDays("fill.materialized", [2]);
  await follow(page, "Details");
  await expect(page.getByRole("table", { name: "History" }).getByRole("link", { name: /^Run/ })).toHaveCount(2);
});

test("a mark changes the cells without running anything, and shows under Activity", async ({
  page,
  project,
  grid,
  open,
}) => {
  await open("/assets/orders?p=2024-05-01..2024-05-03&tab=mark");
  await mark(page, "Materialized", "3 partitions");
  await grid.expectDays("fill.materialized", [1, 2, 3]);
  await grid.click(day(2));
  await follow(page, "Details");
  await expect(page.getByRole("table", { name: "History" })).toContainText("by dashboard");
  await follow(page, "Activity");
  await expect(page.getByRole("table", { name: "Who did what" })).toContainText("mark");
  await expect(page.getByRole("table", { name: "Workers" })).toContainText("0 of 8");
  expect(project.built()).toEqual([]);
});

test("a broken edit shows a banner over the last good catalog until it is mended", async ({
  page,
  project,
  grid,
  open,
}) => {
  await open("/assets/orders");
  project.write("infill.toml", TWO_ASSETS.replace("tags", "tagz"));
  await expect(page.getByRole("alert")).toContainText("tagz");
  await grid.expectDays("fill.missing", range(1, 31));
  project.write("infill.toml", TWO_ASSETS);
  await expect(page.getByRole("alert")).toBeHidden();
});

test("a new partition appears when its window closes", async ({ page, project, open }) => {
  const start = new Date(Date.now() - 180_000).toISOString().slice(0, 16);
  project.write("infill.toml", `[assets.ticks]\npartitions = { every = "1m", start = "${start}" }\ncommand = "true"\n`);
  await open("/assets/ticks");
  const missing = page.getByRole("link", { name: /^Missing/ }).locator("b");
  const before = Number(await missing.textContent());
  await expect(missing).toHaveText(String(before + 1), { timeout: 90_000 });
});

test("an update leaves the selection, the focus and the scroll position alone", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  await page.setViewportSize({ width: 1440, height: 320 });
  await open("/assets/orders?p=2024-05-20..2024-05-22");
  const mode = panel.getByLabel("mode");
  await mode.pressSequentially("qick");
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowRight");
  await page.evaluate(() => scrollTo(0, 40));
  const scrollPositions = () => panel.evaluate((inspector) => [scrollY, inspector.scrollTop]);
  const scrolled = await scrollPositions();
  expect(Math.min(...scrolled)).toBeGreaterThan(0);

  await project.infill("run", "orders", "-p", "2024-05-01..2024-05-02");
  await grid.expectDays("fill.materialized", [1, 2]);
  expect(await scrollPositions()).toEqual(scrolled);
  await page.keyboard.type("u");
  await expect(mode).toHaveValue("quick");
  await grid.expectDays("selected", [20, 21, 22]);
});

test.describe("when the server restarts", () => {
  test.use({ allowedErrors: /net::ERR_/ });

  test("an open page says so, heals by itself and sees the backfill finish", async ({ page, project, open }) => {
    project.write("hold/2024-05-03");
    await project.infill("launch", "orders", "-p", "..2024-05-06", "--concurrency", "1");
    await open("/backfills/1");
    await expect(page.getByRole("table", { name: "Running now" })).toContainText("2024-05-03");

    await project.stop("SIGKILL");
    await expect(page.getByTestId("connection")).toContainText("Connection lost");
    await expect(page.getByRole("region", { name: "Progress", exact: true })).toContainText("2 of 6");
    await press(page, "Pause");
    await expect(page.getByRole("status")).toContainText("cannot be reached");

    project.remove("hold");
    await project.serve();
    await expectLive(page);
    await expect(page.getByRole("status")).toBeEmpty();
    await expectState(page, "succeeded");
    // Only the run that was in flight may have been repeated.
    expect(project.built().filter((key) => key !== "2024-05-03")).toEqual(may([1, 2, 4, 5, 6]));
  });
});

test("a hidden tab gives up its event stream, and its title still follows the backfill", async ({
  page,
  project,
  open,
}) => {
  project.write("hold/2024-05-02");
  await project.infill("launch", "orders", "-p", "..2024-05-02");
  await open("/backfills/1");
  await expect(page).toHaveTitle(/^50% running/);
  await expect(page.locator("link[rel=icon]")).toHaveAttribute("href", /stroke-dasharray='50 100'/);
  const closed = page.waitForEvent("requestfailed", (request) => request.url().endsWith("/ui/events"));
  // A headless browser has no way to hide a tab.
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }).title);
  await closed;
  project.remove("hold");
  await expect(page).toHaveTitle(/^100% succeeded/);
});
