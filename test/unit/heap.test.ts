import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";

/** Objects that live just long enough to grow old. Timers fire in order, so each pause has a check. */
const CHURN = `
  import { setTimeout } from "node:timers/promises";
  import { getHeapSpaceStatistics } from "node:v8";
  import { keepHeapSmall } from ${JSON.stringify(new URL("../../lib/cli/heap.ts", import.meta.url))};
  keepHeapSmall();
  const kept = [];
  let most = 0;
  for (let turn = 0; turn < 60; turn++) {
    kept[turn % 8] = Array.from({ length: 50_000 }, (_, at) => ({ at }));
    await setTimeout(25);
    most = Math.max(most, getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space").space_size);
  }
  console.log(most >> 20);
`;

test("the young generation stays small, where V8 alone would let it grow", () => {
  const megabytes = execFileSync(process.execPath, ["--max-semi-space-size=64", "--input-type=module", "-e", CHURN]);
  expect(Number.parseInt(megabytes.toString(), 10)).toBeLessThanOrEqual(32);
});

/** Buffers that grow old before they die. */
const BUFFERS = `
  import { setTimeout } from "node:timers/promises";
  import { keepHeapSmall } from ${JSON.stringify(new URL("../../lib/cli/heap.ts", import.meta.url))};
  keepHeapSmall();
  const kept = [Buffer.alloc(260 << 20, 1)];
  for (let turn = 0; turn < 60; turn++) {
    kept[1 + (turn % 3)] = Buffer.alloc(8 << 20, 1);
    await setTimeout(25);
  }
`;

test("a large process is collected often, and never by force, which would cost it its compiled code", () => {
  const trace = String(execFileSync(process.execPath, ["--trace-gc", "--input-type=module", "-e", BUFFERS]));
  expect(trace.match(/Mark-Compact/g).length).toBeGreaterThan(2);
  expect(trace).not.toContain("testing");
});

const NO_DESCRIPTORS = `
  import { openSync } from "node:fs";
  import { keepHeapSmall } from ${JSON.stringify(new URL("../../lib/cli/heap.ts", import.meta.url))};
  keepHeapSmall();
  try {
    for (;;) openSync("/dev/null", "r");
  } catch {}
  const kept = [];
  for (let turn = 0; turn < 5; turn++) {
    kept.push(Buffer.alloc(32 << 20));
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
`;

test("a process that has run out of descriptors is not ended for it", () => {
  const node = [process.execPath, "--input-type=module", "-e", NO_DESCRIPTORS];
  const { status, stderr } = spawnSync("sh", ["-c", 'ulimit -n 64 && exec "$@"', "sh", ...node], { encoding: "utf8" });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
});
