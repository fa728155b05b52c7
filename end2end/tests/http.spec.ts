import { get } from "node:http";
import { expect, test } from "../support/test.ts";

test.beforeEach(({ project }) => project.serve("--slots", "0"));

test("what does not exist answers 404 and says so", async ({ project, request }) => {
  for (const path of ["/assets/ordrs", "/backfills/7", "/backfills/x", "/runs/7", "/runs/7/log", "/nowhere"]) {
    expect.soft((await request.get(project.url + path)).status(), path).toBe(404);
  }
  expect(await (await request.get(`${project.url}/assets/ordrs`)).text()).toContain("orders");
});

test("nonsense in the address never breaks a page", async ({ project, request }) => {
  const fields = [
    "p",
    "assets",
    "only",
    "at",
    "cells",
    "key",
    "layout",
    "colour",
    "page",
    "q",
    "from",
    "to",
    "status",
    "tag",
    "state",
    "batch",
    "launched",
    "tab",
    "chart",
    "causes",
    "scan_digest",
    "__err",
  ];
  for (const value of ["-1", "0", "1900", "2199-12-31", "99999999999999999999", 'é\0"<', "*", ".."]) {
    const params = Object.fromEntries(fields.map((field) => [field, value]));
    for (const path of ["/", "/assets/orders", "/backfills", "/lineage", "/activity"]) {
      expect.soft((await request.get(project.url + path, { params })).status(), `${path} with ${value}`).toBe(200);
    }
  }
});

test("a post from another site launches nothing, and the same post from this one does", async ({
  project,
  request,
}) => {
  const launch = (origin: string) =>
    request.post(`${project.url}/ui/launch`, { form: { asset: "orders", p: "*" }, headers: { origin } });
  expect((await launch("https://elsewhere.example")).status()).toBe(403);
  expect(await project.infill("backfills")).toEqual([]);
  expect((await launch(project.url)).status()).toBe(200);
  expect(await project.infill("backfills")).toHaveLength(1);
});

test("only loopback names are answered", async ({ project }) => {
  const status = (host: string): Promise<number | undefined> =>
    new Promise((done) => get(project.url, { headers: { host } }, (response) => done(response.resume().statusCode)));
  const hosts = ["localhost:3000", "[::1]:3000", "elsewhere.example", "127.0.0.1.elsewhere.example"];
  expect(await Promise.all(hosts.map(status))).toEqual([200, 200, 403, 403]);
});

test("a request over 1 MB is refused, naming the limit", async ({ project, request }) => {
  const response = await request.post(`${project.url}/ui/launch`, { form: { p: "x".repeat(1_000_001) } });
  expect(response.status()).toBe(413);
  expect(await response.text()).toContain("The limit is 1 MB per request.");
});

test("clients that hang up at any moment of a page's making leave the server calm", async ({ project, request }) => {
  for (let attempt = 0; attempt < 150; attempt++) {
    const signal = AbortSignal.timeout(1 + (attempt % 50));
    await fetch(`${project.url}/assets/orders`, { signal }).catch(() => undefined);
  }
  expect((await request.get(project.url)).status()).toBe(200);
  expect(project.serverOutput).not.toContain("panicked");
});
