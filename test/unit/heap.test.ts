import { execFileSync, spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const HEAP = JSON.stringify(new URL("../../lib/cli/heap.ts", import.meta.url));

/** Objects that live just long enough to grow old. Timers fire in order, so each pause has a check. */
const CHURN = `
  import { setTimeout } from "node:timers/promises";
  import { getHeapSpaceStatistics } from "node:v8";
  import { keepHeapSmall } from ${HEAP};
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
  import { keepHeapSmall } from ${HEAP};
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
  import { keepHeapSmall } from ${HEAP};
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

const THREAD = `
  import { once } from "node:events";
  import { Worker } from "node:worker_threads";
  import { prepareForThreads } from ${HEAP};
  prepareForThreads();
  const [most] = await once(new Worker(\`
    import { setTimeout } from "node:timers/promises";
    import { parentPort } from "node:worker_threads";
    import { collectYoung } from ${HEAP};
    let most = 0;
    for (let errand = 0; errand < 20; errand++) {
      Buffer.alloc(4 << 20, 1);
      collectYoung();
      await setTimeout(20);
      most = Math.max(most, process.memoryUsage().arrayBuffers);
    }
    parentPort.postMessage(most);
  \`, { eval: true }), "message");
  console.log(String(most >> 20));
`;

test("a thread's dead buffers go after each errand, where V8 alone would keep 32 MB of them", () => {
  const megabytes = execFileSync(process.execPath, ["--input-type=module", "-e", THREAD]);
  expect(Number.parseInt(megabytes.toString(), 10)).toBeLessThan(20);
});
