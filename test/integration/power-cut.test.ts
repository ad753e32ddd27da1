import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalRow, START_MS } from "../support/records.ts";
import { scratch } from "../support/scratch.ts";

async function watchedRun(options, withState) {
  const folder = scratch();
  const [input, report] = [join(folder, "changes.jsonl"), join(folder, "report.json")];
  const row = (id) => canalRow({ table: `t${id % 3}`, ms: START_MS + id, after: { id } });
  writeFileSync(input, Array.from({ length: 60 }, (_, id) => row(id)).join("\n"));
  const sink = `file://${folder}/new/lake?${options}&max-round-bytes=4000`;
  const state = withState ? ["--state", join(folder, "also-new/state")] : [];
  const env = { DISK_REPORT: report, NODE_OPTIONS: `--require "${import.meta.dirname}/../support/watch-disk.cjs"` };
  const { code, stderr } = await tailrace(["run", input, "--sink-uri", sink, "--batch-size", "25", ...state], { env });
  expect(code, stderr).toBe(0);
  return JSON.parse(readFileSync(report, "utf8"));
}

test.each(["protocol=csv", "protocol=parquet&layout=hive"])(
  "with --state, the log and the lake are on the disk before each commit that counts on them: %s",
  async (options) => {
    const { commits, named, faults, left } = await watchedRun(options, true);
    expect([faults, left]).toEqual([[], []]);
    expect(Math.min(commits, named - commits)).toBeGreaterThan(10);
  },
);

test("a run with no state does not wait for the disk", async () => {
  const { named, syncs } = await watchedRun("protocol=csv", false);
  expect([named > 10, syncs]).toEqual([true, 0]);
});
