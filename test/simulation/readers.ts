/**
 * Two independent readers of what a sink was given. Each yields DDL as `{ sql }`, rows as
 * `{ op, table, ts, row }`, and the end of a load as `{ table, ts, loadedSince }`.
 */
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
    else if (key.endsWith("/stale.json"))
      assert(!before || JSON.parse(after).version >= JSON.parse(before).version, `${key} moved backwards`);
    else assert(before === undefined || before === after || key.endsWith("/stale.json"), `${key} changed`);
    texts.set(key, after);
    if (random.chance(0.3)) poll();
  }

  function poll() {
    const checkpoint = numberIn(texts.get("metadata") ?? "0");
    const work = [...texts.keys()].flatMap((key) => {
      const [, table, kind, ts, version = ts] =
        /^shop\/(\w+)\/(?:meta\/(schema|load)_(\d+)|(\d+)\/.*index$)/.exec(key) ?? [];
      return table && (checkpoint === 0n || BigInt(version) <= checkpoint)
        ? { key, table, isSchema: kind === "schema", isLoad: kind === "load", version: BigInt(version) }
        : [];
    });
    work.sort((a, b) => Number(a.version - b.version) || b.isSchema - a.isSchema || a.key.localeCompare(b.key));
    for (const { key, table, isSchema, isLoad, version } of work) {
      if (isLoad) readLoad(key, table, version);
      else if (!isSchema)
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

  function readLoad(key, table, ts) {
    const { phase, beginTs } = JSON.parse(texts.get(key));
    if (phase === "end" && !readUpTo.has(key)) events.push({ table, ts, loadedSince: BigInt(beginTs) });
    readUpTo.set(key, 1n);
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
    staleTables: () =>
      [...texts]
        .flatMap(([key, text]) => (key.endsWith("/stale.json") ? JSON.parse(text) : []))
        .flatMap(({ table, marks }) => (marks.length > 0 ? table : [])),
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
        const { isDdl, sql, table, type, data, load } = JSON.parse(text);
        const ts = numberIn(text.slice(text.lastIndexOf('"_tidb"')));
        if (load?.phase === "end") return { table: load.table, ts, loadedSince: numberIn(text.split('"beginTs"')[1]) };
        return isDdl ? { sql, table, ts } : data ? { op: type[0], table, ts, row: data[0] } : [];
      }),
  };
}
