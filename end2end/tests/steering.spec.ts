import { range } from "../support/grid.ts";
import { MAY, type Project } from "../support/project.ts";
import { expect, expectState, follow, may, press, test } from "../support/test.ts";

/** Makes each run fail with the text of `fail/KEY` as its error, and otherwise cost 1. */
function reportErrorsAndCosts(project: Project): void {
  const report = `if [ -e "fail/$INFILL_PARTITION" ]; then echo "{\\"status\\": \\"failed\\", \\"error\\": \\"$(cat "fail/$INFILL_PARTITION")\\"}"; else echo '{"cost": 1}'; fi >"$INFILL_OUTPUT"`;
  project.write("build.sh", `${report}\n${project.read("build.sh")}`);
}

test("errors that differ only by their date are one group, and the log is of a failure that stands", async ({
  page,
  project,
  open,
}) => {
  reportErrorsAndCosts(project);
  project.write("fail/2024-05-01", "disk full");
  for (const key of may(range(2, 31))) project.write(`fail/${key}`, `no export for ${key} in job ${key.slice(-2)}77`);
  await project.infill("run", "orders", "--max-failures", "0", "--concurrency", "1");
  await open("/backfills/1");
  const groups = page.getByRole("region", { name: "Failures" }).getByRole("listitem");
  await expect(groups).toHaveText([/no export for.*30 partitions/, /disk full.*1 partition/]);

  for (const key of may(range(2, 31))) project.remove(`fail/${key}`);
  await press(groups.first(), /^Retry \d+$/);
  await expect(groups).toHaveCount(1);
  await follow(page, "Backfills");
  await follow(page, "Failure log");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Run 1");
});

test("the time left allows for the worker's slots, and is still known in the last wave", async ({
  page,
  project,
  open,
}) => {
  project.write("build.sh", `[ "$INFILL_PARTITION" != 2024-05-01 ] || sleep 4\n${project.read("build.sh")}`);
  await project.infill("run", "orders", "-p", "2024-05-01");
  project.write("hold/2024-05-02");
  await project.serve("--slots", "1");
  await open("/backfills");
  await project.infill("launch", "orders", "--concurrency", "30");
  await open("/backfills/2");
  // Thirty runs of four seconds each take two minutes in one slot, and four seconds in thirty.
  const progress = page.getByRole("region", { name: "Progress", exact: true });
  await expect(progress).toContainText(/About \d+ min time left/);

  await project.infill("cancel", "2");
  await project.infill("launch", "orders", "-p", "2024-05-02");
  await open("/backfills/3");
  await expect(page.getByRole("table", { name: "Running now" })).toContainText("2024-05-02");
  await expect(progress).toContainText(/(A moment|About [\d.]+ s) time left/);
});

test.describe(() => {
  test.use({ allowedErrors: /net::ERR_/ });

  test("a lost run says how long it had been going", async ({ page, project, open }) => {
    project.write("hold/2024-05-01");
    await project.infill("launch", "orders", "-p", "2024-05-01");
    await open("/backfills/1");
    await expect(page.getByRole("table", { name: "Running now" })).toContainText("2024-05-01");
    await project.stop("SIGKILL");
    await project.serve();
    await expect(page.getByRole("table", { name: "Latest runs" })).toContainText(/lost after (?!0 ms)/);
  });
});

test.describe(() => {
  test.use({ allowedErrors: /status of 400/ });

  test("a spent budget is raised and resumed in one step, and no message says otherwise", async ({
    page,
    project,
    open,
  }) => {
    reportErrorsAndCosts(project);
    await project.infill("launch", "orders", "-p", "..2024-05-06", "--budget", "2", "--concurrency", "1");
    await open("/backfills/1");
    await expectState(page, "paused");
    await expect(page.getByRole("button", { name: "Resume", exact: true })).toHaveCount(0);
    await page.getByText("Raise the budget…").click();
    await page.getByLabel("New budget").fill("1");
    await press(page, "Raise it and resume");
    await expect(page.getByRole("status")).toContainText("is still paused");
    await page.getByLabel("New budget").fill("lots");
    await press(page, "Raise it and resume");
    await expect(page.getByRole("status")).toContainText("“Budget”: `lots` is not an amount");
    await page.getByLabel("New budget").fill("4");
    await press(page, "Raise it and resume");
    await expect(page.getByText(/^Paused because it has spent 4.00/)).toBeVisible();

    await project.infill("set", "1", "--budget", "50");
    await expect(page.getByText(/has since been raised/)).toBeVisible();
    await press(page, "Resume");
    await expectState(page, "succeeded");
  });
});

test("after too many failures, the way on that is offered ends in success", async ({ page, project, open }) => {
  for (const key of may([1, 2])) project.write(`fail/${key}`, "no");
  await project.infill("launch", "orders", "-p", "..2024-05-05", "--max-failures", "2", "--concurrency", "1");
  await open("/backfills/1");
  await expect(page.getByText(/fix the cause and retry/)).toBeVisible();
  await expect(page.getByRole("button", { name: "Resume" })).toHaveCount(0);
  project.remove("fail");
  await press(page, /^Retry \d+$/);
  await expectState(page, "succeeded");
});

test("cancelling asks with the numbers, and a double click on the answer does not retry", async ({
  page,
  project,
  open,
}) => {
  await project.infill("launch", "orders");
  await project.serve("--slots", "0");
  await open("/backfills/1");
  await page.getByText("Cancel…").click();
  await expect(page.getByText("drops 31 waiting")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(page.getByText("drops 31 waiting")).toBeHidden();
  await page.getByText("Cancel…").dblclick();
  await expectState(page, "running");
  await page.getByRole("button", { name: "Yes, cancel it" }).dblclick({ delay: 150 });
  await expect(page.getByRole("button", { name: "Retry" })).toBeVisible();
  const actions = await project.infill<{ action: string }[]>("activity");
  expect(actions.map(({ action }) => action)).toEqual(["end", "cancel", "launch"]);
});

test("the list finds by number, user and date, and nothing of a launch is cut", async ({
  page,
  project,
  request,
  open,
}) => {
  project.write("infill.toml", `[assets.a]\n${MAY}\nparams.note = "x"\ncommand = "true"`);
  const [selection, note] = [may(range(1, 31)).join(","), "n".repeat(1200)];
  project.env.INFILL_USER = "ada";
  await project.infill("launch", "a", "-p", selection, "--param", `note=${note}`, "--downstream", "--batch", "7");
  project.env.INFILL_USER = "grace";
  await project.infill("launch", "a", "-p", "2024-05-09", "--all");
  await project.serve("--slots", "0");

  await open("/backfills");
  const rows = page.getByRole("main").getByRole("listitem");
  await expect(rows.first()).toContainText(/by grace, \d{4}-/);
  const launchedOn = (await rows.first().locator(".spoken").textContent())?.slice(0, 10) ?? "";
  for (const [search, found] of [
    ["#1", [/^#1 /]],
    ["grace", [/^#2 /]],
    ["2024-05-20", [/^#1 /]],
    [launchedOn, [/^#2 /, /^#1 /]],
  ] as const) {
    await page.getByLabel("Number, user, asset, name or date").fill(search);
    await expect(rows).toHaveText([...found]);
  }

  await open("/backfills/1");
  const options = page.getByRole("table", { name: "Launched with" });
  for (const text of [selection, note, "rebuilds what depends on them", "Partitions per run7"])
    await expect(options).toContainText(text);
  await open("/activity");
  await expect(page.getByRole("main")).toContainText(note);
  expect(await (await request.get(`${project.url}/activity.csv`)).text()).toContain(note);
});
