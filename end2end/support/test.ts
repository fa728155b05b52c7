import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Grid } from "./grid.ts";
import { Project } from "./project.ts";

export { expect };

interface Fixtures {
  project: Project;
  grid: Grid;
  /** The inspector. */
  panel: Locator;
  /** Opens a path and, with JavaScript on, waits until the page is hydrated and live. */
  open: (path: string) => Promise<void>;
  /** Console errors that a test causes on purpose. Any other fails it. */
  allowedErrors: RegExp | undefined;
}

export const test = base.extend<Fixtures>({
  allowedErrors: [undefined, { option: true }],

  project: async ({ page, allowedErrors, javaScriptEnabled }, use) => {
    const project = new Project();
    const problems: string[] = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => {
      // With JavaScript off nothing uses the bundle, which Chromium remarks on after a few seconds.
      const isIdleBundle = !javaScriptEnabled && message.text().includes("preloaded");
      if (["error", "warning"].includes(message.type()) && !isIdleBundle) problems.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(project.url)) problems.push(`fetched ${request.url()}`);
    });
    await use(project);
    const unexpected = problems.filter((problem) => !allowedErrors?.test(problem));
    await project.dispose();
    expect(unexpected).toEqual([]);
    expect(project.serverOutput).not.toContain("panicked");
  },

  grid: ({ page }, use) => use(new Grid(page)),

  panel: ({ page }, use) => use(page.getByRole("complementary", { name: "Selection" })),

  open: ({ page, project, javaScriptEnabled }, use) =>
    use(async (path) => {
      if (!project.url) await project.serve();
      await page.goto(project.url + path);
      if (javaScriptEnabled) await expectLive(page);
    }),
});

export function expectLive(page: Page): Promise<void> {
  return expect(page.getByTestId("connection")).toHaveText("Live");
}

/** The state of the first backfill or run on the page, or in a part of it. */
export function expectState(scope: Page | Locator, state: string): Promise<void> {
  return expect(scope.getByTestId("state").first()).toHaveText(state);
}

export function press(scope: Page | Locator, name: string | RegExp): Promise<void> {
  return scope.getByRole("button", { name, exact: true }).first().click();
}

export function follow(scope: Page | Locator, name: string | RegExp): Promise<void> {
  return scope.getByRole("link", { name, exact: true }).first().click();
}

/** Cancels the first backfill on the page, and answers the question that follows. */
export async function cancel(page: Page): Promise<void> {
  await page.getByText("Cancel…").first().click();
  await press(page, "Yes, cancel it");
}

/** Marks the selection from the inspector's Mark tab, which must be on show. `count` is what it must say. */
export async function mark(page: Page, status: string, count: string): Promise<void> {
  await page.getByRole("radio", { name: new RegExp(`^${status}:`) }).check();
  await page.getByText(`Mark ${count}…`).click();
  await press(page, `Yes, mark ${count}`);
}

export function may(days: number[]): string[] {
  return days.map((day) => `2024-05-${String(day).padStart(2, "0")}`);
}
