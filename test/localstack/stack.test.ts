/** The shipped stack, deployed by the CDK's command line. The emulator runs the bundles and polls the streams. */
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, inject, test, vi } from "vitest";
import { tsoMs } from "../../lib/model/position.ts";
import { s3Objects } from "../../lib/stores/aws/s3.ts";
import { tailrace } from "../support/cli.ts";
import { canalDdl, canalRow, tsoAt } from "../support/records.ts";
import { brief, csvRows } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { useEmulator } from "./emulator.ts";

const root = join(import.meta.dirname, "../..");
const STACK = `Tailrace${Date.now()}`;
const HOUR_MS = 3_600_000;
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 1000 });

let emulator;
beforeAll(async () => {
  emulator = await useEmulator(inject("givenEndpoint"));
});
afterAll(() => emulator.stop());

async function command(...args) {
  const { code, stdout, stderr } = await tailrace(args);
  expect(code, stderr).toBe(0);
  return stdout;
}

const status = async () => JSON.parse(await command("status", "--stack", STACK, "--json")).changefeeds[0];

/** `deploy` takes edits to the shipped `tailrace.toml`, and gives the stack's outputs. */
function cdkIn(folder) {
  const [config, outputs] = [join(folder, "tailrace.toml"), join(folder, "outputs.json")];
  const cdk = (...args) =>
    promisify(execFile)(
      join(root, "node_modules/.bin/cdk"),
      [...args, "--no-notices", "-c", `config=${config}`, "-o", join(folder, "cdk.out")],
      { cwd: root },
    );
  return {
    async deploy(edits = {}) {
      const quick = { '"Tailrace"': `"${STACK}"`, '"60s"': '"1s"', "shards = 1": 'shards = 2\nsettle = "1s"' };
      let toml = readFileSync(join(root, "tailrace.toml"), "utf8");
      for (const [old, edited] of Object.entries({ ...quick, ...edits })) toml = toml.replace(old, edited);
      writeFileSync(config, toml);
      await cdk("bootstrap");
      await cdk("deploy", "--require-approval", "never", "--outputs-file", outputs);
      return JSON.parse(readFileSync(outputs, "utf8"))[STACK];
    },
    destroy: () => cdk("destroy", "--force"),
  };
}

async function filesUnder(bucket, prefix) {
  const lake = s3Objects(bucket, prefix);
  const keys = (await Array.fromAsync(lake.list(""))).map(({ key }) => key);
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, String(await lake.get(key))])));
}

test("a deployed stack turns changes on Kinesis into files, and can be paused, replayed and destroyed", async () => {
  const folder = scratch();
  const cdk = cdkIn(folder);
  const startMs = Date.now();
  const { SourceStream, LakeBucket } = await cdk.deploy();
  const change = (ms, before, after) => {
    const customer = (values) => values && { id: values[0], name: values[1], card_number: "4111" };
    return canalRow({ table: "customers", ms, before: customer(before), after: customer(after) });
  };
  async function send(key, ...records) {
    writeFileSync(join(folder, "records.jsonl"), records.join("\n"));
    await command("send", join(folder, "records.jsonl"), "--stream", SourceStream, "--partition-key", key);
  }
  const delivered = (count) =>
    eventually(async () => {
      const seen = await status();
      expect([seen.counts.delivered, seen.flushed]).toEqual([count, seen.enqueued]);
      return seen;
    });

  const [earlier, later] = [startMs - HOUR_MS, startMs + HOUR_MS];
  const sql = "CREATE TABLE customers (id int PRIMARY KEY, name varchar(20), card_number varchar(20))";
  await send(
    "one",
    canalDdl(sql, { table: "customers", ms: earlier }),
    change(earlier + 1, undefined, [1, "Ana"]),
    change(earlier + 2, [1, "Ana"], [1, "below"]),
    "not JSON",
    change(later, [1, "below"], [1, "above"]),
    change(later + 1, [1, "above"], [2, "above"]),
  );
  const first = await delivered(4);
  const files = await filesUnder(LakeBucket, "cdc");
  const rows = ["I 1 Ana", "D 1 Ana", "I 1 below", "U 1 above", "D 1 above", "I 2 above"];
  expect(brief(files)).toEqual(rows);
  expect(JSON.stringify(files)).not.toMatch(/4111|card_number/);
  expect(first).toMatchObject({ state: "running", checkpointTs: csvRows(files).at(-1).ts });
  expect(files.metadata).toBe(`{"checkpoint-ts":${first.checkpointTs}}`);
  expect(tsoMs(BigInt(first.thresholdTs))).toSatisfy((ms) => ms > startMs && ms < Date.now());
  expect(await command("quarantine", "list", "--stack", STACK)).toContain("JSON");

  await command("pause", "--stack", STACK);
  await send("two", change(later + 2, undefined, [3, "paused"]));
  await eventually(async () => expect((await status()).lagMs).toBeGreaterThan(4000));
  expect(await status()).toMatchObject({ state: "paused", counts: { delivered: 4 } });
  await command("resume", "--stack", STACK);
  expect(BigInt((await delivered(5)).thresholdTs)).toBeGreaterThan(BigInt(first.thresholdTs));
  expect(brief(await filesUnder(LakeBucket, "cdc"))).toEqual([...rows, "I 3 paused"]);

  await command("pause", "--stack", STACK);
  expect(await cdk.deploy({ "/cdc?": "/again?" })).toMatchObject({ SourceStream, LakeBucket });
  await command("resume", "--stack", STACK, "--from", String(tsoAt(later + 1)));
  await eventually(async () =>
    expect(brief(await filesUnder(LakeBucket, "again"))).toEqual([...rows.slice(4), "I 3 paused"]),
  );

  await cdk.destroy();
  expect(brief(await filesUnder(LakeBucket, "cdc"))).toHaveLength(7);
});
