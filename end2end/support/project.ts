import { expect } from "@playwright/test";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const REPOSITORY = resolve(import.meta.dirname, "../..");
const BINARY = process.env.INFILL ?? join(REPOSITORY, "target/debug/infill");

export const MAY = 'partitions = { every = "day", start = "2024-05-01", end = "2024-06-01" }';

/** May's days, and a report that reads them. */
export const TWO_ASSETS = `
[project]
name = "shop"
timezone = "America/New_York"

[assets.orders]
${MAY}
tags = ["raw"]
command = "sh build.sh"
code_files = ["build.sh"]
params = { mode = "full" }

[assets.report]
${MAY}
depends_on = ["orders"]
command = "true"
`;

/** Waits while `hold/KEY` exists, fails if `fail/KEY` does, and otherwise notes KEY in `built`. */
const BUILD_SCRIPT = `
printf 'building %s up to \\033[32m%s\\033[0m in mode %s\\n' "$INFILL_PARTITION" "$INFILL_END_DATE" "$INFILL_PARAM_MODE"
while [ -e "hold/$INFILL_PARTITION" ]; do sleep 0.05; done
if [ -e "fail/$INFILL_PARTITION" ]; then cat "fail/$INFILL_PARTITION" >&2; exit 1; fi
echo "$INFILL_PARTITION" >>built
`;

/** A folder of its own, and the real binary serving it. */
export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "infill-"));
  readonly env = { ...process.env };
  url = "";
  serverOutput = "";
  private server: ChildProcess | undefined;

  constructor() {
    this.write("infill.toml", TWO_ASSETS);
    this.write("build.sh", BUILD_SCRIPT);
  }

  /** In one step, so that a server watching the file never reads half of it. */
  write(name: string, text = ""): void {
    const path = join(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, text);
    renameSync(`${path}.new`, path);
  }

  read(name: string): string {
    const path = join(this.folder, name);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  }

  remove(name: string): void {
    rmSync(join(this.folder, name), { recursive: true });
  }

  /** The keys that `build.sh` has built, in order of key. */
  built(): string[] {
    return this.read("built").split("\n").filter(Boolean).sort();
  }

  /** Runs a command with `--json`. Exit code 1 is a backfill that failed, which tests ask for. */
  infill<Output>(...args: string[]): Promise<Output> {
    return new Promise((succeed, fail) => {
      execFile(
        BINARY,
        ["--json", ...args],
        { cwd: this.folder, env: this.env, maxBuffer: 1e9 },
        (error, stdout, stderr) => {
          if (error && error.code !== 1) fail(new Error(`infill ${args[0]}: ${stderr}`));
          else succeed(JSON.parse(stdout) as Output);
        },
      );
    });
  }

  /** Starts a server and waits until it answers. The first picks a free port, and later ones reuse it. */
  async serve(...args: string[]): Promise<void> {
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const command = args[0] === "demo" ? args : ["serve", ...args];
    const server = spawn(BINARY, [...command, "--listen", address], { cwd: this.folder, env: this.env });
    this.server = server;
    let printed = "";
    server.stdout.on("data", (chunk) => (printed += String(chunk)));
    server.stderr.on("data", (chunk) => (this.serverOutput += String(chunk)));
    const isUp = async (): Promise<boolean> => {
      if (server.exitCode !== null) throw new Error(`the server ended: ${this.serverOutput}`);
      const url = /^Serving (\S+)\n/m.exec(printed)?.[1];
      if (!url) return false;
      this.url = url;
      return fetch(`${url}/healthz`).then(
        ({ ok }) => ok,
        () => false,
      );
    };
    await expect.poll(isUp, { timeout: 150_000, intervals: [50] }).toBe(true);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.server?.exitCode === null && this.server.kill(signal)) await once(this.server, "exit");
    this.server = undefined;
  }

  async dispose(): Promise<void> {
    rmSync(join(this.folder, "hold"), { recursive: true, force: true });
    await this.stop("SIGKILL");
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 10 });
  }
}
