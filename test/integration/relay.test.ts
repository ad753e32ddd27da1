/** One Tailrace's messages, read by another. */
import { expect, test } from "vitest";
import { canalRow, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { brief, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const at = (second, row = 0) => ({ ms: START_MS + second * 1000, pos: second * 100, row, gtid: `1:${second}` });
const KEYED = debeziumDdl("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", at(1));
const transaction = (second, ...steps) => steps.map((step, row) => debeziumRow({ ...step, ...at(second, row) }));

async function relayed(records, protocol) {
  const { stdout } = await run(records, { sink: `stdout://?protocol=${protocol}` });
  return run(stdout.split("\n").flatMap((line) => /^\{"topic".*?,"value":(.*)\}$/.exec(line)?.[1] ?? []));
}

test.each(["canal-json", "debezium", "debezium&debezium-disable-schema=true"])(
  "a claim check in %s is not taken for its row",
  async (protocol) => {
    const rows = ["a".repeat(9000), "b", "c".repeat(9000)].map((v, id) => ({ after: { id, v } }));
    const options = `${protocol}&max-message-bytes=8000&claim-check-storage-uri=file://${scratch()}`;
    const { code, files, counts } = await relayed([KEYED, ...transaction(2, ...rows)], options);
    expect([code, brief(files), counts.quarantined]).toEqual([3, ["I 1 b"], 2]);
    expect(counts.stale).toMatchObject([{ table: "shop.t", causes: ["quarantine"] }]);
  },
);

test("without old values, an update of a table without a key still says which row it replaces", async () => {
  const records = [
    debeziumDdl("CREATE TABLE t (id INT, v TEXT)", at(1)),
    ...transaction(2, { after: { id: 1, v: "a" } }),
    ...transaction(3, { before: { id: 1, v: "a" }, after: { id: 1, v: "b" } }),
  ];
  const { files } = await relayed(records, "debezium&output-old-value=false");
  expect(brief(files)).toEqual(["I 1 a", "D 1 a", "I 1 b"]);
});

test.each(["canal-json", "canal-json&enable-tidb-extension=true&include-seq=true", "debezium"])(
  "steps of one transaction to one row keep their order and number in %s",
  async (protocol) => {
    const [a, b] = ["a", "b"].map((v) => ({ id: 1, v }));
    const records = [
      KEYED,
      ...transaction(2, { after: a }, { before: a }),
      ...transaction(3, { after: a }, { before: a, after: b }, { before: b, after: a }, { before: a, after: b }),
    ];
    const { files } = await relayed(records, protocol);
    expect(brief(files)).toEqual(["I 1 a", "D 1 a", "I 1 a", "U 1 b", "U 1 a", "U 1 b"]);
  },
);

test.each(["debezium", "debezium&enable-tidb-extension=true"])(
  "a decimal whose scale is not known keeps its digits in %s",
  async (protocol) => {
    const values = ["1.50", "-0.001", "0", "12345678901234567890123456789.25"];
    const types = { id: "int", v: "decimal" };
    const records = values.map((v, id) => canalRow({ after: { id, v }, types, ms: START_MS + id }));
    const { code, files } = await relayed(records, protocol);
    expect([code, brief(files)]).toEqual([0, values.map((v, id) => `I ${id} ${v}`)]);
  },
);
