/** What a queue's consumers are told of loads. */
import { describe, expect, test } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { tailrace } from "../support/cli.ts";
import { START_MS } from "../support/records.ts";
import { brief, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const BY_KEY = '[[sink.dispatchers]]\nmatcher = ["*.*"]\ntopic = "{table}"\npartition = "index-value"\n';
const schema = "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9));";

const maxwell = (type, data, seconds) =>
  JSON.stringify({ database: "shop", table: "t", type, ts: START_MS / 1000 + seconds, data });
const bootstrap = (ids, v, seconds) => [
  maxwell("bootstrap-start", {}, seconds),
  ...ids.map((id) => maxwell("bootstrap-insert", { id, v }, seconds)),
  maxwell("bootstrap-complete", {}, seconds),
];
/** Rows 1, 3 and 5 are deleted unseen. */
const TWO_LOADS = [...bootstrap([1, 2, 3, 4, 5, 6], "a", 0), ...bootstrap([2, 4, 6, 7], "b", 600)];

const valuesIn = (stdout) =>
  stdout.split("\n").flatMap((line) => /^\{"topic":"t".*?,"value":(.*)\}$/.exec(line)?.[1] ?? []);

const READERS = {
  "canal-json": ({ load, data, _tidb }) => ({ load, row: data?.[0], ts: _tidb.commitTs }),
  debezium: ({ payload: { load, after, source } }) => ({ load, row: after, ts: source.commit_ts }),
};

describe.each(Object.entries(READERS))("in %s", (protocol, read) => {
  const sink = `stdout://?protocol=${protocol}&partition-num=3&enable-tidb-extension=true`;
  const send = (options = "") => run(TWO_LOADS, { sink: sink + options, schema, config: BY_KEY });
  const boundariesIn = (messages) =>
    messages.flatMap(({ topic, partition, value }) => {
      const { load } = read(value);
      return load ? `${load.phase} ${load.database}.${load.table} ${load.first} ${topic}/${partition}` : [];
    });
  const everywhere = (phase, first) => [0, 1, 2].map((partition) => `${phase} shop.t ${first} t/${partition}`);

  test("a consumer that follows the manual ends with the source's rows", async () => {
    const { messages } = await send();
    expect(boundariesIn(messages)).toEqual([...everywhere("begin", false), ...everywhere("end", false)]);
    const rows = new Map();
    for (const { partition, value } of messages.toSorted((a, b) => b.partition - a.partition)) {
      const { load, row, ts } = read(value);
      if (row) rows.set(Number(row.id), { ...row, partition, ts: BigInt(ts) });
      if (load?.phase !== "end") continue;
      for (const [id, kept] of rows)
        if (kept.partition === partition && kept.ts < BigInt(load.beginTs)) rows.delete(id);
    }
    expect([...rows.values()].map(({ id, v }) => `${id}${v}`).sort()).toEqual(["2b", "4b", "6b", "7b"]);
  });

  test("a boundary is a watermark and one more member, which Tailrace reads past", async () => {
    const { messages, stdout } = await send("&load-boundaries=all");
    expect(boundariesIn(messages).slice(0, 6)).toEqual([...everywhere("begin", true), ...everywhere("end", true)]);
    const membersOf = ({ value }) => Object.keys(value.payload ?? value);
    const boundary = messages.find(({ value }) => read(value).load);
    expect(membersOf(boundary).filter((name) => name !== "load")).toEqual(membersOf(messages.at(-1)));

    const { code, counts, files } = await run(valuesIn(stdout), { folder: scratch(), schema });
    expect([code, counts.quarantined, brief(files).length]).toEqual([0, 0, 10]);
  });

  test("a Tailrace that reads a repeated load marks the table, since it keeps the rows that have gone", async () => {
    const values = valuesIn((await send("&load-boundaries=all")).stdout);
    const marksAfter = async (records, settings = {}) => {
      const { code, counts } = await run(records, { schema, ...settings });
      expect([code, counts.quarantined]).toEqual([0, 0]);
      return counts.stale.map(({ table, causes }) => `${table} ${causes}`);
    };
    const secondLoad = values.findIndex((value) => value.includes('"first":false'));
    expect(await marksAfter(values.slice(0, secondLoad))).toEqual([]);
    expect(await marksAfter(values)).toEqual(["shop.t load"]);
    expect(await marksAfter(values, { config: '[filter]\nrules = ["other.*"]' })).toEqual([]);

    const resumed = { folder: scratch(), args: ["--state", "state"] };
    await marksAfter(values, resumed);
    expect(await marksAfter([...values, ...values], resumed)).toEqual(["shop.t load"]);

    await tailrace(["accept", "shop.t", "--state", "state"], { cwd: resumed.folder });
    const ends = values.filter((value) => value.includes('"phase":"end"'));
    expect(await marksAfter([...values, ...values, ...ends], resumed)).toEqual([]);
    expect(await marksAfter([...values, ...values, ...ends, ...values], resumed)).toEqual([]);
  });

  test("the end of a repeated load marks the table also if it comes late", async () => {
    const values = valuesIn((await send()).stdout);
    const others = values.filter((value) => !value.includes('"phase":"end"'));
    const resumed = { schema, folder: scratch(), args: ["--state", "state"] };
    expect((await run(others, resumed)).counts.stale).toEqual([]);
    expect((await run([...others, ...values], resumed)).counts.stale).toMatchObject([{ causes: ["load"] }]);
  });
});

test("without watermarks nothing new is sent, and a repeated load leaves its table stale unless that is turned off", async () => {
  const sink = "stdout://?protocol=canal-json";
  const [warned, quiet] = await Promise.all(
    [sink, `${sink}&load-boundaries=none`].map((uri) => run(TWO_LOADS, { sink: uri, schema })),
  );
  expect(warned.messages.map(({ value }) => value.type)).toEqual(Array(10).fill("INSERT"));
  expect([warned, quiet].map(({ stderr }) => stderr.match(/has been loaded again/g)?.length)).toEqual([1, undefined]);
  expect([warned, quiet].map(({ counts }) => counts.stale.length)).toEqual([1, 0]);
  expect(() => changefeedFromOptions("f", `${sink}&load-boundaries=all`)).toThrow("needs enable-tidb-extension");
});
