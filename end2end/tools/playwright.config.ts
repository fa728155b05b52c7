import { defineConfig } from "@playwright/test";
import tests from "../playwright.config.ts";

// Scripts that drive the browser to measure or to take pictures. They are not part of `make test`.
export default defineConfig(tests, {
  testDir: ".",
  testMatch: "*.tool.ts",
  workers: 1,
  fullyParallel: false,
  timeout: 1_800_000,
});
