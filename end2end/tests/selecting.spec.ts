import { Grid, day, range } from "../support/grid.ts";
import { MAY } from "../support/project.ts";
import { expect, follow, mark, may, test } from "../support/test.ts";

test("click, shift and ctrl keep the grid, the text and the address in step, and Back undoes each", async ({
  page,
  grid,
  panel,
  open,
}) => {
  const expectSelection = async (text: string, days: number[]): Promise<void> => {
    await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue(text);
    await expect(panel.getByTestId("selected")).toContainText(`${days.length} partition`);
    await grid.expectDays("selected", days);
    await expect.poll(() => new URL(page.url()).searchParams.get("p")).toBe(text);
    // The grid draws a gesture at once, but what Ctrl does next depends on the server's answer.
    await expect(page.getByRole("link", { name: "Zoom out" })).toHaveAttribute(
      "href",
      new RegExp(`at=${may(days)[0]}`),
    );
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  };
  await open("/assets/orders");
  await grid.click(day(10));
  await expectSelection("2024-05-10", [10]);
  await grid.click(day(13), "Shift");
  await expectSelection("2024-05-10..2024-05-13", range(10, 13));
  await grid.click(day(20), "Control");
  await expectSelection("2024-05-10..2024-05-13,2024-05-20", [...range(10, 13), 20]);
  await grid.click(day(11), "Control");
  await expectSelection("2024-05-10,2024-05-12..2024-05-13,2024-05-20", [10, 12, 13, 20]);
  await page.goBack();
  await expectSelection("2024-05-10..2024-05-13,2024-05-20", [...range(10, 13), 20]);

  await panel.getByLabel("Partitions", { exact: true }).clear();
  await page.keyboard.type("2024/5/2..2024/5/3");
  await expectSelection("2024/5/2..2024/5/3", [2, 3]);
});

test("headings and status counts select", async ({ page, project, grid, open }) => {
  await project.infill("mark", "orders", "-p", "2024-05-01..2024-05-28", "--as", "materialized");
  await open("/assets/orders");
  await follow(page, "Missing 3");
  await grid.expectDays("selected", [29, 30, 31]);
  await follow(page, "9");
  await grid.expectDays("selected", [9]);
  await follow(page, "May 2024");
  await grid.expectDays("selected", range(1, 31));
});

test("a reversed range is explained and cannot be launched", async ({ panel, open }) => {
  await open("/assets/orders");
  await panel.getByLabel("Partitions", { exact: true }).fill("2024-05-09..2024-05-02");
  await expect(panel).toContainText("the range is reversed");
  await expect(panel.getByRole("button", { name: "Nothing to launch" })).toBeDisabled();
});

test("a drag across the overview's rows selects those assets", async ({ page, panel, open }) => {
  await open("/");
  await expect(panel).toContainText("Nothing selected");
  await new Grid(page, "Timeline").drag([0, 4], [1, 6]);
  await expect(panel.getByLabel("Assets")).toHaveValue("orders,report");
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-05..2024-05-07");
  await expect(panel.getByRole("button", { name: "Backfill 6 partitions" })).toBeEnabled();
});

test.describe("on a phone", () => {
  test.use({ hasTouch: true, isMobile: true, viewport: { width: 390, height: 800 } });

  test("a finger taps and drags", async ({ page, grid, open }) => {
    await open("/assets/orders");
    await page.touchscreen.tap(...(await grid.centre(day(8))));
    await grid.expectDays("selected", [8]);

    const device = await page.context().newCDPSession(page);
    for (const [type, at] of [
      ["touchStart", 12],
      ["touchMove", 16],
      ["touchMove", 20],
    ] as const) {
      const [x, y] = await grid.centre(day(at));
      await device.send("Input.dispatchTouchEvent", { type, touchPoints: [{ x, y }] });
    }
    await device.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await expect(page).toHaveURL(/p=2024-05-12\.\.2024-05-20/);
  });
});

test("a status too scattered to list is still selected, launched and marked exactly", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  project.write("infill.toml", `[assets.a]\n${MAY.replace(" }", ', keys = ["x", "y", "z"] }')}\ncommand = "true"`);
  const odd = range(1, 31).filter((day) => day % 2);
  const even = range(1, 31).filter((day) => !odd.includes(day));
  await project.infill("mark", "a", "-p", may(odd).join(","), "--as", "materialized");
  await open("/assets/a?key=y");
  await follow(page, "Missing 15");
  await grid.expectDays("selected", even);
  await expect(panel.getByRole("button", { name: "Backfill 15 partitions" })).toBeEnabled();

  await follow(page, "Materialized 16");
  await grid.expectDays("selected", odd);
  await expect(panel.getByRole("button", { name: "Backfill 16 partitions" })).toBeEnabled();
  await follow(panel, "Mark");
  await mark(page, "Stale", "16 partitions");
  await grid.expectDays("fill.stale", odd);
  expect(await project.infill("status")).toMatchObject([{ materialized: 32, stale: 16, missing: 45 }]);
});

test("Shift and a click extend across pages, and after a reload", async ({ page, project, grid, panel, open }) => {
  project.write(
    "infill.toml",
    '[assets.a]\npartitions = { every = "day", start = "2020", end = "2024" }\ncommand = "true"',
  );
  const text = panel.getByLabel("Partitions", { exact: true });
  await open("/assets/a?at=2021");
  await grid.click([11, 19]);
  await expect(text).toHaveValue("2021-12-20");
  await follow(page, "Later");
  await expect(page.getByTestId("period")).toContainText("2022");
  await grid.click([0, 9], "Shift");
  await expect(text).toHaveValue("2021-12-20..2022-01-10");
  await expect(panel).toContainText("22 partitions selected");

  await open(page.url().slice(project.url.length));
  await grid.click([0, 14], "Shift");
  await expect(text).toHaveValue("2021-12-20..2022-01-15");
});

test("under a search, a column's heading selects only the keys on show", async ({ page, project, panel, open }) => {
  project.write(
    "infill.toml",
    `[assets.a]\n${MAY.replace(" }", ', keys = ["eu-1", "eu-2", "us"] }')}\ncommand = "true"`,
  );
  await open("/assets/a?layout=keys&q=eu");
  await follow(page, "9");
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-09|eu-1,2024-05-09|eu-2");
});

test("long keys that start alike each have their own link", async ({ page, project, open }) => {
  const keys = ["a", "b"].map((end) => "k".repeat(45) + end);
  project.write(
    "infill.toml",
    `[assets.a]\n${MAY.replace(" }", `, keys = ${JSON.stringify(keys)} }`)}\ncommand = "true"`,
  );
  await open("/assets/a");
  for (const key of keys) {
    await follow(page, key);
    await expect(page).toHaveURL(new RegExp(`key=${key}$`));
  }
});

test("selecting moves no cell, and a card by the pointer gives the cause", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  project.write("fail/2024-05-02", "the warehouse said no");
  await project.infill("run", "orders", "-p", "..2024-05-03");
  for (const width of [1440, 1024, 390]) {
    await page.setViewportSize({ width, height: 900 });
    await open("/assets/orders");
    await grid.hover(day(2));
    const before = await grid.surface.boundingBox();
    await expect(page.locator(".hover-card.shown")).toContainText(/2 May 2024 · failed.*It failed in backfill 1/s);
    await grid.drag(day(2), day(9));
    await expect(panel).toContainText("8 partitions selected");
    expect(await grid.surface.boundingBox()).toEqual(before);
  }
});
