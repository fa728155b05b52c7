import { TWO_ASSETS } from "../support/project.ts";
import { expect, follow, press, test } from "../support/test.ts";

test("an outside run shows as running on an open grid, and can be given up from its page", async ({
  page,
  project,
  grid,
  open,
}) => {
  project.write("infill.toml", TWO_ASSETS.replace("[assets.orders]", '[assets.orders]\ndataset = "shop.orders"'));
  await open("/assets/orders");
  const nominalTime = { nominalStartTime: "2024-05-02T00:00:00-04:00", nominalEndTime: "2024-05-03T00:00:00-04:00" };
  const outputs = ["shop.orders", "shop.refunds"].map((name) => ({ namespace: "postgres://db:5432", name }));
  const answer = await page.request.post(new URL("/api/v1/lineage", page.url()).href, {
    data: {
      eventType: "START",
      eventTime: new Date().toISOString(),
      run: { runId: "0190a5c8-7e1b-7c3a-9d2e-5f6a7b8c9d0e", facets: { nominalTime } },
      job: { namespace: "airflow", name: "nightly.load" },
      outputs,
    },
  });
  expect(answer.ok()).toBe(true);
  await grid.expectDays("fill.running", [2]);

  await open("/outside");
  await expect(page.getByRole("main")).toContainText('name = "shop.refunds" } # under [assets.NAME]');
  await follow(page, "Run 1");
  await press(page, "Give it up");
  await expect(page.getByRole("main")).toContainText(/interrupted/i);
  await open("/assets/orders");
  await grid.expectDays("fill.running", []);
});
