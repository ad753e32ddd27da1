/** Two independent readers of what a sink was given. Each yields DDL as `{ sql }` and rows as `{ op, table, ts, row }`. */
import assert from "node:assert/strict";
import { csvRecords } from "../../lib/codecs/csv/reader.ts";
import { memoryObjects } from "../../lib/stores/memory.ts";
import { Fault } from "./faults.ts";

const DIALECT = { delimiter: ",", quote: '"', nullMarker: "\\N", terminator: "\r\n" };
const numberIn = (text) => BigInt(/\d+/.exec(text)[0]);

/** Tells `onWritten` what a key holds after each write to it. */
export function watchedStore(onWritten) {
  const store = memoryObjects();
  const watched =
    (write) =>
    async (key, ...rest) => {
      const outcome = await write(key, ...rest);
      onWritten(key, await store.get(key));
      return outcome;
    };
  return { ...store, create: watched(store.create), replace: watched(store.replace) };
}

/** A lake that is read as TiCDC's storage consumer does, and that can be read between any two writes. */
export function watchedLake(random) {
  const texts = new Map();
  const events = [];
  const [readUpTo, lastDdl, highestTs] = [new Map(), new Map(), new Map()];

  function written(key, body) {
    const [before, after] = [texts.get(key), body.toString()];
    if (key === "metadata" || key.endsWith(".index"))
      assert(!before || numberIn(after) >= numberIn(before), `${key} moved backwards`);
    else assert(before === undefined || before === after, `${key} changed`);
    texts.set(key, after);
    if (random.chance(0.3)) poll();
  }

  function poll() {
    const checkpoint = numberIn(texts.get("metadata") ?? "0");
    const work = [...texts.keys()].flatMap((key) => {
      const [, table, schema, version] = /^shop\/(\w+)\/(?:meta\/schema_(\d+)_|(\d+)\/.*index$)/.exec(key) ?? [];
      return table && (checkpoint === 0n || BigInt(schema ?? version) <= checkpoint)
        ? { key, table, isSchema: !!schema, version: BigInt(schema ?? version) }
        : [];
    });
    work.sort((a, b) => Number(a.version - b.version) || b.isSchema - a.isSchema || a.key.localeCompare(b.key));
    for (const { key, table, isSchema, version } of work) {
      if (!isSchema)
        readFolder(
          key,
          table,
          version,
          work.find((other) => other.isSchema && other.table === table && other.version === version),
        );
      else if (version > (lastDdl.get(table) ?? 0n)) {
        const { Query: sql } = JSON.parse(texts.get(key));
        if (sql === "") continue;
        for (const name of [table, /^RENAME TABLE (\w+)/.exec(sql)?.[1] ?? table]) lastDdl.set(name, version);
        events.push({ sql, table, ts: version });
      }
    }
  }

  function readFolder(index, table, version, schema) {
    assert(schema, `${index} has no schema file`);
    for (let number = (readUpTo.get(index) ?? 0n) + 1n; number <= numberIn(texts.get(index)); number++) {
      const key = index.replace("meta/CDC.index", `CDC${String(number).padStart(20, "0")}.csv`);
      assert(texts.has(key), `${key} is listed but missing`);
      assert(version >= (lastDdl.get(table) ?? 0n), `${key} came after a later DDL, and would be dropped`);
      readUpTo.set(index, number);
      const names = JSON.parse(texts.get(schema.key)).TableColumns.map(({ ColumnName }) => ColumnName);
      for (const [op, , , ts, ...values] of csvRecords(texts.get(key), DIALECT)) {
        assert.equal(values.length, names.length, `${key} does not match its schema file`);
        if (op.length > 1) {
          assert.deepEqual(values, names, `the header of ${key} is wrong`);
          continue;
        }
        assert(BigInt(ts) >= (highestTs.get(table) ?? 0n), `${key} goes back in time, and would be dropped`);
        highestTs.set(table, BigInt(ts));
        events.push({
          op,
          table,
          ts: BigInt(ts),
          row: Object.fromEntries(names.map((name, at) => [name, values[at]])),
        });
      }
    }
  }

  return {
    store: watchedStore(written),
    texts: () => [...texts].flat(),
    events() {
      poll();
      return events;
    },
  };
}

/** A queue of one partition, which can take a part of what it is sent and then fail. */
export function watchedQueue() {
  const messages = new Set();
  return {
    broker: (current) => ({
      partitionsOf: async () => 1,
      close: async () => {},
      async send(batch) {
        const invocation = current();
        for (const { value } of batch) await invocation.call(async () => messages.add(value.toString()), true);
        if (invocation.dead) throw new Fault();
      },
    }),
    texts: () => [...messages],
    /** A message that was sent again with other bytes shows up twice. */
    events: () =>
      [...messages].flatMap((text) => {
        const { isDdl, sql, table, type, data } = JSON.parse(text);
        const ts = numberIn(text.slice(text.lastIndexOf('"_tidb"')));
        return isDdl ? { sql, table, ts } : data ? { op: type[0], table, ts, row: data[0] } : [];
      }),
  };
}
