import type { Locator, Page } from "@playwright/test";
import { type Project, TWO_ASSETS } from "../support/project.ts";
import { expect, follow, press, test } from "../support/test.ts";

function cardOf(page: Page): Locator {
  return page.getByRole("region", { name: "Selected partitions" });
}

/** Builds the first three days of both assets, and then edits the script of `orders`. */
async function buildAndEdit(project: Project): Promise<void> {
  await project.infill("run", "*", "-p", "..2024-05-03");
  project.write("build.sh", `${project.read("build.sh")}echo '<b>done</b>'\n`);
}

test("a partition downstream of an edit shows its diff as text", async ({ page, project, open }) => {
  await buildAndEdit(project);
  await open("/assets/report?p=2024-05-02");
  const diff = cardOf(page).getByRole("figure");
  await expect(diff.locator("figcaption")).toHaveText("build.sh");
  await expect(diff.locator(".added")).toHaveText("+echo '<b>done</b>'");
  await expect(page.getByText("Accept…")).toHaveCount(0);
});

test("Accept clears only what is stale by its code, and its reason shows", async ({ page, project, open }) => {
  await buildAndEdit(project);
  await open("/assets/orders?p=2024-05-02..2024-05-09");
  await page.getByText("Accept…").click();
  await page.getByRole("textbox", { name: "Reason" }).fill("only a message");
  await press(page, "Accept 2 partitions");
  await expect(page.getByRole("status")).toContainText("Accepted 2 partitions.");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 2, stale: 1, missing: 28 }]);
  await open("/assets/orders?p=2024-05-02");
  await expect(cardOf(page)).toContainText(/accepted by .*: only a message/);
});

test("Mark as can be narrowed to a status and tried first", async ({ page, project, open }) => {
  await project.infill("run", "orders", "-p", "2024-05-01");
  await open("/assets/orders?p=2024-05-01..2024-05-03");
  await page.getByText("Mark as…").click();
  await expect(cardOf(page)).toContainText("2 missing or failed partitions");
  await page.getByLabel("Which").selectOption("missing");
  await page.getByLabel("Only say what it would do").check();
  await press(page, "Mark empty");
  await expect(page.getByRole("status")).toContainText("This would mark 2 partitions as empty");
  expect(await project.infill("status", "orders")).toMatchObject([{ materialized: 1 }]);
  await page.getByLabel("Only say what it would do").uncheck();
  await press(page, "Mark empty");
  await expect(cardOf(page).getByText("materialized · empty")).toHaveCount(2);
});

test("the launch panel leaves final partitions out until they are reopened", async ({ page, project, panel, open }) => {
  project.write("infill.toml", TWO_ASSETS.replace("tags =", 'final_after = "3d"\ntags ='));
  await open("/assets/orders?p=2024-05-01");
  await expect(cardOf(page)).toContainText("missing · final");
  await expect(page.getByRole("button", { name: "Run again" })).toHaveCount(0);
  await expect(panel).toContainText("leaves out 1 final partition");
  await follow(panel, "Reopen them");
  await press(panel, "Launch 1 run");
  await expect.poll(() => project.built()).toEqual(["2024-05-01"]);
});

test.describe("with JavaScript off", () => {
  test.use({ javaScriptEnabled: false });

  test("Accept is refused if the code has changed again since the card was drawn", async ({ page, project, open }) => {
    await buildAndEdit(project);
    await open("/assets/orders?p=2024-05-01");
    project.write("build.sh", "exit 0\n");
    const explanation = async (): Promise<string> =>
      (await page.request.get(`${project.url}/api/v1/assets/orders/why?key=2024-05-01`)).text();
    await expect.poll(explanation).toContain("+exit 0");
    await page.getByText("Accept…").click();
    await press(page, "Accept 1 partition");
    await expect(page.getByRole("status")).toContainText("nothing was accepted");
    expect(await project.infill("status", "orders")).toMatchObject([{ stale: 3 }]);
  });
});
