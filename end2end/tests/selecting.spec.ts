import { Grid, day, range } from "../support/grid.ts";
import { MAY } from "../support/project.ts";
import { expect, follow, may, press, test } from "../support/test.ts";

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
    const card = page.getByRole("region", { name: "Selected partitions" });
    await expect(card.getByRole("heading")).toHaveText(days.length === 1 ? text : `${days.length} partitions`);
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
  await expect(panel).toBeHidden();
  await new Grid(page, "Timeline").drag([0, 4], [1, 6]);
  await expect(panel.getByLabel("Assets")).toHaveValue("orders,report");
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-05..2024-05-07");
  await expect(panel.getByRole("button", { name: "Launch 6 runs" })).toBeEnabled();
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
  await expect(panel.getByRole("button", { name: "Launch 15 runs" })).toBeEnabled();

  await follow(page, "Materialized 16");
  await grid.expectDays("selected", odd);
  await expect(panel.getByRole("button", { name: "Launch 16 runs" })).toBeEnabled();
  await page.getByText("Mark as…").click();
  await press(page, "Mark stale");
  await grid.expectDays("fill.stale", odd);
  expect(await project.infill("status")).toMatchObject([{ materialized: 32, stale: 16, missing: 45 }]);
});
