import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Grid } from "./grid.ts";
import { Project } from "./project.ts";

export { expect };

interface Fixtures {
  project: Project;
  grid: Grid;
  /** The launch form. */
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

  panel: ({ page }, use) => use(page.getByRole("complementary", { name: "New backfill" })),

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

/** The state of the first backfill or run on the page. */
export function expectState(page: Page, state: string): Promise<void> {
  return expect(page.getByTestId("state").first()).toHaveText(state);
}

export function press(scope: Page | Locator, name: string | RegExp): Promise<void> {
  return scope.getByRole("button", { name, exact: true }).first().click();
}

export function follow(scope: Page | Locator, name: string | RegExp): Promise<void> {
  return scope.getByRole("link", { name, exact: true }).first().click();
}

export function may(days: number[]): string[] {
  return days.map((day) => `2024-05-${String(day).padStart(2, "0")}`);
}
