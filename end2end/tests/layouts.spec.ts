import { Grid } from "../support/grid.ts";
import { MAY } from "../support/project.ts";
import { expect, follow, press, test } from "../support/test.ts";

const asset = (partitions: string, command = "true"): string => `[assets.a]\n${partitions}\ncommand = '${command}'\n`;

test("days by hours show 23 and 25 hours where the clocks change", async ({ project, grid, panel, open }) => {
  project.write(
    "infill.toml",
    asset('partitions = { every = "hour", start = "2024-01-01", end = "2025-01-01", timezone = "Europe/Berlin" }'),
  );
  const hoursIn = async (row: number): Promise<number> =>
    (await grid.painted("fill.missing")).filter((cell) => cell[0] === row).length;
  await open("/assets/a?at=2024-03");
  expect([await hoursIn(29), await hoursIn(30)]).toEqual([24, 23]);
  await open("/assets/a?at=2024-10");
  expect([await hoursIn(25), await hoursIn(26)]).toEqual([24, 25]);
  await grid.drag([26, 2], [26, 3]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue(
    "2024-10-27T02:00+02:00..2024-10-27T02:00+01:00",
  );
});

test("with 525,000 partitions, one old failure shows from years away and zooms down to its cell", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  project.write(
    "infill.toml",
    asset('partitions = { every = "10m", start = "2010-01-01", end = "2020-01-01" }', "false"),
  );
  await project.infill("run", "a", "-p", "2012-03-04T05:20");
  await open("/assets/a?cells=months");
  expect(await grid.size()).toEqual({ rows: 10, columns: 12 });
  const failure = grid.surface.locator("path.fill.failed");
  expect((await failure.boundingBox())?.height).toBeGreaterThan(4);

  for (const [cell, reading, focus, period] of [
    [[2, 2], "Mar 2012 · 1 failed, 4,463 missing", "2012-03", "Jan 2012 – Dec 2012"],
    [[2, 3], "4 Mar 2012 · 1 failed, 143 missing", "2012-03-04", "1 Mar 2012 – 31 Mar 2012"],
    [[3, 5], "4 Mar 2012 05:00 – 05:50 · 1 failed, 5 missing", "2012-03-04T05", "4 Mar 2012"],
  ] as const) {
    await grid.click([...cell]);
    await expect(grid.reading).toHaveText(reading);
    await expect(page.getByRole("link", { name: "Zoom in" })).toHaveAttribute("href", new RegExp(`at=${focus}`));
    await expect(panel.locator("form[aria-busy=false]")).toBeAttached();
    await page.keyboard.press("+");
    await expect(page.getByTestId("period")).toHaveText(period);
    expect(await page.locator("*").count()).toBeLessThan(3000);
  }
  await grid.click([5, 2]);
  await expect(page.getByRole("heading", { name: "4 Mar 2012 05:20–05:30" })).toBeVisible();

  await new Grid(page, "Minimap").click([0, 0]);
  await expect(page.getByTestId("period")).toHaveText("1 Jan 2010");
});

test("keys by time select a rectangle", async ({ page, project, grid, panel, open }) => {
  project.write("infill.toml", asset(MAY.replace(" }", ', keys = ["eu", "us,east", "jp"] }')));
  await open("/assets/a");
  await follow(page, "Row per key");
  await expect.poll(() => grid.size()).toEqual({ rows: 3, columns: 31 });
  await grid.drag([0, 1], [1, 2]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue(
    '2024-05-02..2024-05-03|eu,2024-05-02..2024-05-03|"us,east"',
  );
  await expect(panel).toContainText("4 partitions selected");
});

test("keys alone are searchable tiles that stay text, and can be refreshed", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  const markup = "<img src=x onerror=alert(1)></script>";
  project.write("keys", `acme\n${markup}\n`);
  project.write("infill.toml", asset('partitions = { keys_from = "cat keys" }'));
  await open("/assets/a");
  await expect(grid.surface).toContainText(markup);

  project.write("keys", `acme\n${markup}\nglobex\n`);
  await press(page, "Refresh keys");
  await page.getByLabel("Search keys").fill("GLOB");
  await expect(grid.surface).toHaveText("globex");
  await grid.click([0, 0]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("globex");
});

test("an unpartitioned asset is one tile, on the overview too", async ({ page, project, panel, open }) => {
  project.write("infill.toml", asset(""));
  await open("/");
  await new Grid(page, "Timeline").click([0, 0]);
  await press(panel, "Backfill 1 partition");
  await follow(page, "a");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("a");
  await follow(panel, "Details");
  await expect(page.getByRole("table", { name: "History" })).toContainText("materialized");
});

test("an empty day stands out by its colour and on the chart, where a click selects it", async ({
  page,
  project,
  grid,
  open,
}) => {
  project.write(
    "rows.sh",
    'rows=900; [ "$INFILL_PARTITION" = 2024-05-02 ] && rows=0; echo "{\\"metadata\\": {\\"rows\\": $rows}}" >"$INFILL_OUTPUT"',
  );
  project.write("infill.toml", asset(MAY, "sh rows.sh"));
  await project.infill("run", "a", "-p", "..2024-05-04");
  await open("/assets/a");
  await follow(page.getByRole("group", { name: "Colour by" }), "rows");
  await grid.expectDays("level-0", [2]);
  await grid.expectDays("level-5", [1, 3, 4]);
  await grid.hover([0, 1]);
  await expect(grid.reading).toHaveText("2 May 2024 · materialized, mean rows 0");

  await expect(page.getByRole("region", { name: "Figures" })).toContainText("Far below the usual: 2 May 2024.");
  await follow(page, "Select them");
  await grid.expectDays("selected", [2]);
  await new Grid(page, "Chart").click([0, 3]);
  await grid.expectDays("selected", [4]);
});

test("the overview searches, filters, zooms and pans", async ({ page, project, open }) => {
  await project.infill("mark", "orders", "-p", "2024-05", "--as", "materialized");
  await open("/");
  const names = page.locator(".timeline .rows a");
  await follow(page, "Missing 31");
  await expect(names).toHaveText(["report"]);
  await page.goBack();
  await follow(page, "#raw");
  await expect(names).toHaveText(["orders"]);
  await page.goBack();
  await page.getByLabel("Name, glob or tag:").fill("rep");
  await expect(names).toHaveText(["report"]);

  await follow(page, "Zoom in");
  await expect(page.getByText("11–20 May 2024")).toBeVisible();
  await follow(page, "Later");
  await expect(page.getByText("16–25 May 2024")).toBeVisible();
});

test("the wheel zooms in on the pointer, and pans", async ({ page, project, grid, open }) => {
  project.write("infill.toml", asset('partitions = { every = "day", start = "2010-01-01", end = "2020-01-01" }'));
  await open("/assets/a?cells=months");
  await grid.scroll([2, 2], [0, -100], "Control");
  await expect(page.getByTestId("period")).toHaveText("Jan 2012 – Dec 2012");
  await open("/assets/a?at=2012");
  await grid.scroll([2, 2], [100, 0]);
  await expect(page.getByTestId("period")).toHaveText("Jan 2013 – Dec 2013");

  await open("/?from=2012-05-01&to=2012-05-31");
  await new Grid(page, "Timeline").scroll([0, 6], [0, -100], "Control");
  await expect(page.getByText("5–14 May 2012")).toBeVisible();
});

for (const [partitions, columns, cell, key] of [
  ['every = "quarter", start = "2022-01-01", end = "2024-01-01"', 4, [1, 1], "2023-Q2"],
  ['every = "2w", start = "2022-12-21", end = "2023-06-01"', 11, [1, 1], "2023-01-18"],
  ['boundaries = ["2022-10-30", "2022-11-27", "2023-01-01", "2023-01-29", "2023-02-26"]', 2, [1, 1], "2023-01-29"],
] as const) {
  test(`a year is a row of fiscal periods with ${partitions}`, async ({ project, grid, panel, open }) => {
    project.write("infill.toml", asset(`partitions = { ${partitions} }`));
    await open("/assets/a");
    expect(await grid.size()).toEqual({ rows: 2, columns });
    await grid.click([...cell]);
    await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue(key);
  });
}

const TRADING = `[calendars.trading]
days = ["mon", "tue", "wed", "thu", "fri"]
except = ["2024-05-27"]
[assets.a]
command = "true"
[assets.a.partitions]
every = "day"
start = "2024-05-01"
end = "2024-06-01"
calendar = "trading"
keys.region = ["eu", { key = "us", start = "2024-05-28" }]
keys.product = ["tea", "jam", "oil", "rye", "nut", "gin", "ham", "egg", "eel"]
`;

test("a day that does not exist is a gap, and a drag steps over it", async ({ project, grid, panel, open }) => {
  project.write("infill.toml", TRADING);
  await open("/assets/a");
  const daysIn = async (row: number): Promise<number[]> =>
    (await grid.painted("fill.missing")).filter((cell) => cell[0] === row).map(([, column]) => column + 1);
  expect((await daysIn(0)).slice(0, 5)).toEqual([1, 2, 3, 6, 7]);
  expect(await daysIn(0)).not.toContain(27);
  expect(await daysIn(1)).toEqual([28, 29, 30, 31]);
  await grid.drag([0, 23], [0, 27]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-24..2024-05-28|region=eu");
  await expect(panel.getByRole("button", { name: /18 partitions/ })).toBeVisible();
});

test("each named axis can be filtered, and any can be the rows", async ({ page, project, grid, panel, open }) => {
  project.write("infill.toml", TRADING);
  await open("/assets/a");
  await follow(page, "Row per product");
  await expect.poll(async () => (await grid.size()).rows).toBe(9);
  await follow(page.getByRole("group", { name: "Region" }), "us");
  await expect(page.getByRole("link", { name: "Missing 36" })).toBeVisible();
  await page.getByRole("group", { name: "Product" }).getByLabel("Filter").fill("am");
  await expect.poll(() => grid.size()).toEqual({ rows: 2, columns: 4 });
  await grid.click([1, 0]);
  await expect(panel.getByLabel("Partitions", { exact: true })).toHaveValue("2024-05-28|region=us|product=ham");
  await follow(page, "All keys");
  await follow(page, "Missing 8");
  await expect(panel.getByRole("button", { name: /8 partitions/ })).toBeVisible();
});
