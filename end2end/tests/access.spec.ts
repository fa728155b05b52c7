import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { MAY, Project } from "../support/project.ts";
import { expect, expectLive, expectState, follow, press, test } from "../support/test.ts";

test.use({ allowedErrors: /status of 401/ });

async function signIn(page: Page, project: Project, role: string, path: string): Promise<void> {
  const { token } = await project.infill<{ token: string }>("token", "create", "ada", "--role", role);
  await project.serve("--slots", role === "viewer" ? "0" : "2");
  await page.goto(project.url + path);
  await page.getByLabel("Token").fill("wrong");
  await press(page, "Sign in");
  await expect(page.getByRole("alert")).toContainText("wrong");
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  await expectLive(page);
  await expect(page).toHaveURL(project.url + path);
}

test("an operator signs in, launches under their name, and signs out", async ({ page, project, panel }) => {
  await signIn(page, project, "operator", "/assets/orders?p=2024-05-01");
  expect(await page.evaluate(() => document.cookie)).toBe("");
  await press(panel, "Backfill 1 partition");
  await expectState(page, "succeeded");
  await follow(page, "Activity");
  await expect(page.getByRole("row", { name: /launched 1 partition/ })).toContainText("ada127.0.0.1 (dashboard)");
  const download = page.waitForEvent("download");
  await follow(page, "Export CSV");
  expect(readFileSync(await (await download).path(), "utf8")).toContain(",ada,dashboard,127.0.0.1,launch,1,");
  await press(page, "Sign out");
  // The open page may notice the lost session first, and then asks to come back after signing in.
  await expect(page).toHaveURL(/\/sign-in(\?next=.*)?$/);
  await page.goto(project.url);
  await expect(page.getByLabel("Token")).toBeVisible();
});

test("a viewer sees no control, and is signed out when the token is revoked", async ({ page, project, panel }) => {
  project.write(
    "infill.toml",
    `${project.read("infill.toml")}\n[assets.regions]\npartitions.keys_from = "echo north"\ncommand = "true"`,
  );
  project.write("fail/2024-05-02", "no");
  await project.infill("run", "orders", "-p", "..2024-05-03");
  await project.infill("launch", "orders");
  await signIn(page, project, "viewer", "/assets/orders?p=2024-05");
  await expect(panel.getByTestId("selected")).toContainText("31 partitions");
  const paths = ["/?assets=*", "/assets/orders?p=2024-05-02&tab=mark", "/assets/regions", "/backfills", "/backfills/1"];
  for (const path of [...paths, "/backfills/2"]) {
    await page.goto(project.url + path);
    await expectLive(page);
    await expect(page.locator("main").locator("form[method=post], [formmethod=post], .menu"), path).toHaveCount(0);
  }
  await project.infill("token", "revoke", "ada");
  await expect(page.getByRole("alert")).toContainText("your token was revoked");
  await expect(page.getByLabel("Token")).toBeVisible();
});

test("a restricted parameter is a list or says what it must be", async ({ page, project, panel, open }) => {
  project.write(
    "infill.toml",
    `[assets.orders]\n${MAY}\ncommand = "sh build.sh"
    params.mode = { default = "full", choices = ["full", "quick"] }
    params.days = { default = 7, type = "integer", max = 30, description = "How far back" }`,
  );
  await open("/assets/orders?p=2024-05-01");
  await panel.getByLabel("days How far back · a whole number, at most 30").fill("31");
  await expect(panel.getByTestId("selected")).toContainText("must be a whole number, at most 30");
  await panel.getByLabel("days").fill("3");
  await panel.getByLabel(/^mode/).selectOption("quick");
  await press(panel, "Backfill 1 partition");
  await expectState(page, "succeeded");
  expect(await project.infill("backfills", "1")).toMatchObject({ params: { mode: "quick", days: "3" } });
});

test("markup, quotes, shell code and paths in anyone's text stay text", async ({ page, project, open }) => {
  const nasty = `</script><img class=x src=x onerror=alert(1)>"'$(touch pwned)../../`;
  project.write("keys", nasty);
  project.write("output", `${JSON.stringify({ metadata: { [nasty]: `${nasty}\n${nasty}` }, error: nasty })}\n`);
  project.write(
    "infill.toml",
    `project.name = ${JSON.stringify(nasty)}
    [assets.a]
    description = ${JSON.stringify(nasty)}
    partitions.keys_from = "cat keys"
    params.note = ${JSON.stringify(nasty)}
    command = 'echo "$INFILL_KEY $INFILL_PARAM_NOTE"; cat output >>"$INFILL_OUTPUT"; [ ! -e fail ]'`,
  );
  await project.infill("run", "a", "--name", nasty, "--param", `note=${nasty}\n${nasty}`);
  project.write("fail");
  await project.infill("run", "a", "--all");
  page.on("dialog", () => expect("a dialog").toBe("none"));
  for (const path of [
    "/",
    "/assets/a",
    "/backfills",
    "/backfills/1",
    "/backfills/2",
    "/runs/1",
    "/runs/2",
    "/activity",
  ]) {
    await open(path);
    await expect(page.locator("main"), path).toContainText(nasty.slice(0, 44));
    await expect(page.locator("img.x")).toHaveCount(0);
  }
  await open("/assets/a?tab=details");
  await expect(page.getByRole("region", { name: "Details" })).toContainText(`${nasty} ${nasty}`);
  project.remove("fail");
  await open("/backfills/2");
  await press(page, /^Retry \d+$/);
  await expectState(page, "succeeded");
  expect(existsSync(join(project.folder, "pwned"))).toBe(false);
});

test("two projects on one host keep their sessions apart", async ({ page, project, context }) => {
  await signIn(page, project, "operator", "/backfills");
  const [other, otherPage] = [new Project(), await context.newPage()];
  try {
    await signIn(otherPage, other, "viewer", "/lineage");
    await page.bringToFront();
    await page.reload();
    await expect(page.getByTestId("account")).toContainText("operator");
  } finally {
    await other.dispose();
  }
});

test("a job that repeats a revoked token does not keep people from signing in", async ({ page, project, request }) => {
  const create = (name: string) => project.infill<{ token: string }>("token", "create", name, "--role", "viewer");
  const [job, person] = [await create("cron"), await create("ada")];
  await project.infill("token", "revoke", "cron");
  await project.serve();
  for (let call = 0; call < 15; call++) {
    const headers = { authorization: `Bearer ${job.token}` };
    expect((await request.get(`${project.url}/api/v1/me`, { headers })).status()).toBe(401);
  }
  await page.goto(project.url);
  await page.getByLabel("Token").fill(person.token);
  await press(page, "Sign in");
  await expectLive(page);
});
