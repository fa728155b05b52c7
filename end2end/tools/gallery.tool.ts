import { join } from "node:path";
import { REPOSITORY } from "../support/project.ts";
import { test } from "../support/test.ts";
import { troubledWarehouse } from "../support/warehouse.ts";
import type { Page } from "@playwright/test";

const FOLDER = process.env.GALLERY ?? join(REPOSITORY, "target/gallery");
const SIZES = [
  { width: 1440, height: 900 },
  { width: 1024, height: 768 },
  { width: 390, height: 1400 },
];

test.use({ allowedErrors: /status of 40[14]/ });

async function photograph(
  page: Page,
  open: (path: string) => Promise<void>,
  paths: Record<string, string>,
): Promise<void> {
  for (const [name, path] of Object.entries(paths)) {
    await open(path);
    for (const size of SIZES) {
      await page.setViewportSize(size);
      for (const colorScheme of ["light", "dark"] as const) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(FOLDER, `${name}-${size.width}-${colorScheme}.png`) });
      }
    }
  }
}

test("every page of a large project", async ({ page, project, open }) => {
  await troubledWarehouse(project);
  project.write("hold/fct_web_sessions_daily");
  await project.infill(
    "launch",
    "fct_web_sessions_daily",
    "-p",
    "2024-03..",
    "--all",
    "--batch",
    "3",
    "--name",
    "Sessions, new bot filter",
  );
  await photograph(page, open, {
    overview: "/",
    selected: "/?assets=stg_orders,stg_payments&p=2024-02-05..2024-03-20",
    asset: "/assets/stg_fx_rates?p=2024-02-05..2024-03-20&downstream=on",
    details: "/assets/fct_orders_daily?p=2024-03-13&tab=details",
    mark: "/assets/raw_payments?p=2024-04-22..2024-04-23&tab=mark",
    backfills: "/backfills",
    failed: "/backfills/1",
    running: "/backfills/2",
    run: "/runs/1",
    lineage: "/lineage?q=stg_fx_rates",
    activity: "/activity",
    nothing: "/assets/nothing",
  });
});

test("every page of the demo", async ({ page, project, open }) => {
  await project.serve("demo", "weather");
  await photograph(page, open, {
    "demo-overview": "/",
    "demo-asset": "/assets/daily_weather",
    "demo-keys": "/assets/daily_weather?layout=keys&at=2013-02&p=2013-02-12|EWR&tab=details",
    "demo-backfills": "/backfills",
    "demo-backfill": "/backfills/1",
    "demo-staged": "/backfills/3",
    "demo-review": "/backfills/3/changes",
    "demo-outside": "/outside",
    "demo-run": "/runs/1",
    "demo-lineage": "/lineage",
    "demo-activity": "/activity",
  });
});

test("the page that asks for a token", async ({ page, project }) => {
  await project.infill("token", "create", "ada", "--role", "operator");
  await project.serve();
  await photograph(page, async (path) => void (await page.goto(project.url + path)), { "sign-in": "/" });
});
