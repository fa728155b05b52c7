import type { Page } from "@playwright/test";
import { MAY } from "../support/project.ts";
import { expect, test } from "../support/test.ts";

/** Would close a title, a script, a comment or an attribute, if it were ever written out as it is. */
const MARKUP = `</title></script>--><i id=x>y</i>"'><i id=x>&lt;`;
const ENCODED = encodeURIComponent(MARKUP);

test.use({ allowedErrors: /status of 40[04]/ });

async function expectNoMarkup(page: Page, path: string): Promise<void> {
  expect.soft(await page.locator("#x").count(), path).toBe(0);
}

for (const javaScriptEnabled of [true, false]) {
  test.describe(`with JavaScript ${javaScriptEnabled ? "on" : "off"}`, () => {
    test.use({ javaScriptEnabled });

    test("a backfill's name is text in the title of its page", async ({ page, project, open }) => {
      await project.infill("run", "orders", "-p", "2024-05-01", "--name", MARKUP);
      await open("/backfills/1");
      await expectNoMarkup(page, "/backfills/1");
      await expect(page).toHaveTitle(`100% succeeded · #1 · ${MARKUP} · infill`);
    });

    test("what the configuration, a run and a user wrote is text on every page", async ({ page, project, open }) => {
      const quoted = JSON.stringify(MARKUP);
      project.write(
        "infill.toml",
        `[assets.a]
        ${MAY.replace(" }", `, keys = [${quoted}, "plain"] }`)}
        description = ${quoted}
        params = { mode = ${quoted} }
        command = "sh report.sh"`,
      );
      project.write("markup", MARKUP);
      project.write("built.json", JSON.stringify({ metadata: { [MARKUP]: MARKUP, link: `javascript:${MARKUP}` } }));
      project.write("failed.json", JSON.stringify({ status: "failed", error: MARKUP }));
      project.write(
        "report.sh",
        `cat markup
        case "$INFILL_PARTITION" in *plain*) cat built.json ;; *) cat failed.json ;; esac >"$INFILL_OUTPUT"`,
      );
      project.env.INFILL_USER = MARKUP;
      await project.infill("run", "a", "-p", "2024-05-01", "--name", MARKUP);

      const pages = [
        "/assets/a?layout=keys",
        "/assets/a?p=2024-05-01|plain&tab=details",
        "/backfills/1",
        "/runs/1",
        "/runs/2",
      ];
      for (const path of [...pages, "/", "/backfills", "/activity"]) {
        await open(path);
        await expect(page.getByRole("main"), path).toContainText(MARKUP);
        await expectNoMarkup(page, path);
        await expect(page.locator("[href^='javascript:']"), path).toHaveCount(0);
      }
    });

    test("what an address holds is text on every page", async ({ page, open }) => {
      const fields = ["p", "q", "assets", "name", "param.mode", "only", "scan_digest", "colour", "chart", ENCODED];
      const query = fields.map((field) => `${field}=${ENCODED}`).join("&");
      const queried = ["/", "/assets/orders", "/backfills", "/lineage", "/activity"].map((path) => `${path}?${query}`);
      const named = ["/", "/assets/", "/backfills/", "/runs/"].map((path) => path + ENCODED);
      for (const path of [...queried, ...named]) {
        await open(path);
        await expectNoMarkup(page, path);
      }
    });
  });
}

test("a path that looks like a host never becomes a link to another site", async ({ project, request }) => {
  await project.serve("--slots", "0");
  const html = await (await request.get(`${project.url}//elsewhere.example/x?__err=x`)).text();
  expect(html).toContain("Dismiss");
  expect(html).not.toContain('href="//');
});
