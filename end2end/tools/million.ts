import type { Project } from "../support/project.ts";

const STEP_MS = 300_000;
const END = Date.UTC(2024, 0, 1);
const TERMS_PER_MARK = 3000;

/** The key of a five-minute partition, counted back from the last. */
export function keyFromEnd(back: number): string {
  return new Date(END - (back + 1) * STEP_MS).toISOString().slice(0, 16);
}

/** Runs wait for `go`, then note the time at which they end. Those listed in `fail` fail. */
const SCRIPT = `
if grep -qx "$INFILL_PARTITION" fail; then echo "bad row" >&2; exit 1; fi
until [ -e go ]; do sleep 0.01; done
touch ended
`;

/** The same figures on every run. */
function random(): () => number {
  let state = 1;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

async function mark(project: Project, assets: string, terms: string[], as: string): Promise<void> {
  for (let from = 0; from < terms.length; from += TERMS_PER_MARK) {
    await project.infill("mark", assets, "-p", terms.slice(from, from + TERMS_PER_MARK).join(","), "--as", as);
  }
}

/** One asset, `events`, whose status changes every 50 partitions on average, with three failures. */
export async function fragmentedAsset(project: Project, partitions: number, hasHistory = false): Promise<void> {
  const start = keyFromEnd(partitions - 1);
  project.write(
    "infill.toml",
    `[assets.events]\npartitions = { every = "5m", start = "${start}", end = "2024-01-01" }\ncommand = "sh run.sh"\n`,
  );
  project.write("run.sh", SCRIPT);
  const failures = [0.1, 0.5, 0.9].map((share) => keyFromEnd(Math.floor(partitions * share)));
  project.write("fail", `${failures.join("\n")}\n`);

  const next = random();
  const [built, stale, missing]: [string[], string[], string[]] = [[], [], []];
  // The last 20 stay missing, for runs to fill.
  for (let back = 20, stretch = 0; back < partitions; stretch++) {
    const length = Math.min(1 + Math.floor(next() * 99), partitions - back);
    const term = `${keyFromEnd(back + length - 1)}..${keyFromEnd(back)}`;
    (stretch % 4 === 3 ? missing : built).push(term);
    if (stretch % 4 === 1) stale.push(term);
    back += length;
  }
  if (hasHistory) {
    project.write("go");
    await project.infill("run", "events", "-p", `..${keyFromEnd(20)}`, "--batch", "997");
    project.remove("go");
    await mark(project, "events", missing, "missing");
  } else {
    await mark(project, "events", built, "materialized");
  }
  await mark(project, "events", stale, "stale");
  await project.infill("run", "events", "-p", failures.join(","), "--all");
}

/** Daily assets over 2023 in chains of five, each chain's first built in scattered stretches. */
export async function manyAssets(project: Project, count: number): Promise<void> {
  const name = (index: number): string => `step${index % 5}_chain${String(Math.floor(index / 5)).padStart(3, "0")}`;
  const asset = (index: number): string => `[assets.${name(index)}]
partitions = { every = "day", start = "2023-01-01", end = "2024-01-01" }
depends_on = [${index % 5 ? `"${name(index - 1)}"` : ""}]
command = "sh run.sh"
`;
  project.write("infill.toml", Array.from({ length: count }, (_, index) => asset(index)).join("\n"));
  project.write("run.sh", SCRIPT);
  project.write("fail");
  const next = random();
  const days = (share: number): string[] =>
    Array.from({ length: 340 }, (_, day) => new Date(Date.UTC(2023, 0, day + 1)).toISOString().slice(0, 10)).filter(
      () => next() < share,
    );
  await mark(project, "*", days(0.8), "materialized");
  await mark(project, "step0_*", days(0.1), "stale");
}
