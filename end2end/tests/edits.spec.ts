import type { Locator, Page } from "@playwright/test";
import { type Project, TWO_ASSETS } from "../support/project.ts";
import { expect, follow, mark, press, test } from "../support/test.ts";

function cardOf(page: Page): Locator {
  return page.getByRole("region", { name: "Details" });
}

/** Builds the first three days of both assets, and then edits the script of `orders`. */
async function buildAndEdit(project: Project): Promise<void> {
  await project.infill("run", "*", "-p", "..2024-05-03");
  project.write("build.sh", `${project.read("build.sh")}echo '<b>done</b>'\n`);
}

test("a partition downstream of an edit shows its diff as text", async ({ page, project, open }) => {
  await buildAndEdit(project);
  await open("/assets/report?p=2024-05-02&tab=details");
  const diff = cardOf(page).getByRole("figure");
  await expect(diff.locator("figcaption")).toHaveText("build.sh");
  await expect(diff.locator(".added")).toHaveText("+echo '<b>done</b>'");
  await expect(page.getByText(/^Accept .*…/)).toHaveCount(0);
});

test("Accept clears only what is stale by its code, and its reason shows", async ({ page, project, open }) => {
  await buildAndEdit(project);
  await open("/assets/orders?p=2024-05-02..2024-05-09&tab=details");
  await page.getByText("Accept 2 partitions…").click();
  await page.getByRole("textbox", { name: "Reason" }).fill("only a message");
  await press(page, "Yes, accept 2 partitions");
  await expect(page.getByRole("status")).toContainText("Accepted 2 partitions.");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 2, stale: 1, missing: 28 }]);
  await open("/assets/orders?p=2024-05-02&tab=details");
  await expect(cardOf(page)).toContainText(/accepted by .*: only a message/);
});

test("a mark can be narrowed to a status and tried first, and says what it turns green", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  await project.infill("run", "orders", "-p", "2024-05-01");
  await open("/assets/orders?p=2024-05-01..2024-05-03&tab=mark");
  await press(panel, "Materialized 1");
  await expect(panel).toContainText("2 partitions selected");
  await expect(panel).toContainText("turns 2 missing or failed partitions green");
  await page.getByRole("radio", { name: /^Empty/ }).check();
  await press(page, "Say what it would do");
  await expect(page.getByRole("status")).toContainText("This would mark 2 partitions as empty");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 1 }]);
  await mark(page, "Empty", "2 partitions");
  await grid.expectDays("fill.empty", [2, 3]);
  await open("/assets/orders?p=2024-05-01..2024-05-03&tab=details");
  await expect(cardOf(page).getByText("materialized · empty")).toHaveCount(2);
});

test("the launch panel leaves final partitions out until they are reopened", async ({
  page,
  project,
  grid,
  panel,
  open,
}) => {
  project.write("infill.toml", TWO_ASSETS.replace("tags =", 'final_after = "3d"\ntags ='));
  await open("/assets/orders?p=2024-05-01&tab=details");
  await expect(cardOf(page)).toContainText("missing · final");
  await expect(grid.surface.locator("path.fill.final")).toHaveAttribute("d", "M0 84h3100v16h-3100z");
  await follow(panel, "Backfill");
  await expect(panel).toContainText("leaves out 1 final partition");
  await follow(panel, "Reopen them");
  await press(panel, "Backfill 1 partition");
  await expect.poll(() => project.built()).toEqual(["2024-05-01"]);
});

test.describe("with JavaScript off", () => {
  test.use({ javaScriptEnabled: false });

  test("Accept is refused if the code has changed again since the card was drawn", async ({ page, project, open }) => {
    await buildAndEdit(project);
    await open("/assets/orders?p=2024-05-01&tab=details");
    project.write("build.sh", "exit 0\n");
    const explanation = async (): Promise<string> =>
      (await page.request.get(`${project.url}/api/v1/assets/orders/why?key=2024-05-01`)).text();
    await expect.poll(explanation).toContain("+exit 0");
    await page.getByText("Accept 1 partition…").click();
    await press(page, "Yes, accept 1 partition");
    await expect(page.getByRole("status")).toContainText("nothing was accepted");
    expect(await project.infill("status", "orders")).toMatchObject([{ stale: 3 }]);
  });
});
