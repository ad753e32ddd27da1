/** The kernel makes canal-json messages for whole transactions. Row by row, a queue or a file must get the very same. */
import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { CanalRowEncoder } from "../../lib/codecs/canal-json/rows.ts";
import { openDeferral } from "../../lib/delivery/lanes/hand-out.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { changes, createTable, FORMS, tableName } from "../bench/inputs.ts";
import { deliver, history } from "../support/either-way.ts";
import { captured } from "../support/fixtures.ts";
import { memoryStorage, runHere } from "../support/job.ts";
import { seeds } from "../support/random.ts";
import { canalDdl, canalRow, START_MS } from "../support/records.ts";
import { scratch } from "../support/scratch.ts";

const requests = vi.hoisted(() => []);
vi.mock("../../lib/sinks/queue/open-broker.ts", () => ({
  openBroker: async () => ({
    partitionsOf: async () => 5,
    async send(messages) {
      const copies = messages.map((message) => ({ ...message, value: String(message.value) }));
      // Meanwhile the next batch is unfolded.
      await setImmediate();
      expect(messages.every(({ value }, at) => String(value) === copies[at].value)).toBe(true);
      requests.push(copies);
    },
    close: async () => {},
  }),
}));
vi.mock("../../lib/delivery/lanes/hand-out.ts", { spy: true });

const ALL = ["*.*"];
const dispatched = (more) => ({ sink: { dispatchers: [{ matcher: ALL, ...more }] } });
const SETTINGS = [
  {},
  { "max-round-bytes": 9000, "safe-mode": true },
  { sink: { "column-selectors": [{ matcher: ["*.a", "*.b"], columns: ["*", "!note", "!v"] }] } },
  dispatched({ "target-schema": "all", "target-table": "{table}", merge: true }),
];
const DISPATCHERS = [
  dispatched({ topic: "{schema}.{table}", partition: "index-value" }),
  dispatched({ partition: "ts" }),
  dispatched({ matcher: ["*.a"], partition: "columns", columns: ["v"] }),
  dispatched({ "target-schema": "all", "target-table": "{table}", merge: true, partition: "index-value" }),
];
const OPTIONS = ["protocol=canal-json", "protocol=canal-json&enable-tidb-extension=true&include-seq=true"];

async function send(records, options, settings, job) {
  const storage = memoryStorage();
  storage.runtime = { ...storage.runtime, nowMs: () => START_MS, log: { info() {}, warn() {} } };
  const changefeed = changefeedFromOptions("feed", `stdout://?${options}`, settings);
  const { outcome, state } = await runHere(records, changefeed, storage, job);
  return { outcome, stop: state.stop?.code, counts: state.counts, requests: requests.splice(0) };
}

async function write(...all) {
  const { files, ...result } = await deliver(...all);
  return { ...result, files: Object.entries(files).filter(([path]) => !path.includes("stale")) };
}

/** Compares with a run in which no row waits. Gives the result, and the share of its rows that never became events. */
async function eitherWay(run, records, options = OPTIONS[0], settings = {}, job = {}) {
  const value = vi.spyOn(CanalRowEncoder.prototype, "value").mockClear();
  vi.mocked(openDeferral).mockReturnValue(undefined);
  const expected = await run(records, options, settings, job);
  const events = value.mock.calls.length;
  vi.mocked(openDeferral).mockReset();
  expect(await run(records, options, settings, job)).toEqual(expected);
  return { ...expected, share: 2 - value.mock.calls.length / events };
}

afterEach(() => vi.restoreAllMocks());

test.each([
  ...[...SETTINGS, ...DISPATCHERS].map((settings, at) => ["messages", at, send, settings]),
  ...SETTINGS.map((settings, at) => ["files", at, write, settings]),
])("random histories give the same %s with settings %i", async (_, at, run, settings) => {
  const shares = [];
  for (const seed of seeds(4 * Number(process.env.TAILRACE_SEEDS ?? 1), 100 * at))
    shares.push((await eitherWay(run, history(seed), OPTIONS[(seed >> 1) % 2], settings)).share);
  expect(shares.some((share) => share > 0)).toBe(true);
});

test.each([{}, DISPATCHERS[0]])(
  "usual rows all go express, and tables keep their order among each other",
  async (settings) => {
    const tables = [0, 1, 2].map((number) => canalDdl(createTable(tableName(number)), { table: tableName(number) }));
    const records = [...tables, ...Array.from(changes({ rows: 10_000, tables: 3 }), FORMS["canal-json"])];
    expect(await eitherWay(send, records, OPTIONS[1], settings)).toMatchObject({
      counts: { delivered: 10_000 },
      share: 1,
    });
  },
);

test("a real snapshot's rows stay between its boundaries", async () => {
  const { requests, share } = await eitherWay(send, captured("debezium"), `${OPTIONS[1]}&load-boundaries=all`);
  expect(requests.flat().some(({ value }) => value.includes('"load":'))).toBe(true);
  expect(share).toBeGreaterThan(0.9);
});

test.each([
  ["queue", send],
  ["lake", write],
])("a %s makes one template for a table, however many statements come between its rows", async (_, run) => {
  const records = seeds(20).flatMap((_, id) => [
    canalRow({ after: { id, v: "a" }, ms: START_MS + 2 * id }),
    canalDdl(`CREATE TABLE o${id} (id int)`, { table: `o${id}`, ms: START_MS + 2 * id + 1 }),
  ]);
  const template = vi.spyOn(CanalRowEncoder.prototype, "template");
  expect(await eitherWay(run, records)).toMatchObject({ counts: { delivered: 20 }, share: 1 });
  expect(template).toHaveBeenCalledTimes(1);
});

test("each kind of value is written alike, in a new row and in an old one", async () => {
  const characters = Array.from({ length: 128 }, (_, code) => String.fromCharCode(code));
  const values = {
    "varchar(99)": ["", null, "é\u2028😀", ...[14, 15, 16, 31].map((n) => `${"x".repeat(n)}"\\\n`), ...characters],
    "tinyint unsigned": ["0", "99", "126", "127", "128", "255", null],
    "bigint unsigned": ["9223372036854775806", "9223372036854775807", "9223372036854775808", "18446744073709551615"],
    "varbinary(9)": ["ÿ", "a"],
    double: ["0.00001", "1e3"],
    "enum('a','b')": ["a", "b"],
  };
  const records = Object.entries(values).flatMap(([type, list], table) =>
    list.flatMap((v, id) => {
      const common = { table: `t${table}`, types: { id: "int", v: type } };
      const [before, after] = [
        { id, v },
        { id, v: list[0] },
      ];
      return [{ after: before }, { before, after }, { before: after }].map((row) => canalRow({ ...common, ...row }));
    }),
  );
  // Alone among plain rows, so that the kernel never stops trying.
  const plain = canalRow({ table: "plain", after: { id: 1, v: "a" } });
  const { counts, share } = await eitherWay(
    send,
    records.flatMap((record) => [plain, plain, record]),
  );
  expect(counts.delivered).toBe(3 * records.length);
  expect(share).toBeGreaterThan(0.85);
});

test("max-message-bytes holds to the byte", async () => {
  const records = [1, 2, 3].map((id) => canalRow({ after: { id, v: "x".repeat(2000 + id) }, ms: START_MS + id }));
  const size = (await send(records, OPTIONS[0])).requests.flat().at(-1).value.length;
  const limited = (bytes, more = "") => eitherWay(send, records, `${OPTIONS[0]}&max-message-bytes=${bytes}${more}`);
  expect(await limited(size)).toMatchObject({ counts: { delivered: 3 }, share: 1 });
  expect((await limited(size - 1)).stop).toBe("message-too-large");
  const { requests } = await limited(size - 1, `&claim-check-storage-uri=file://${scratch()}`);
  expect(requests.flat().map(({ value }) => value.includes("claimCheckLocation"))).toEqual([false, false, true]);
});
