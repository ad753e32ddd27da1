import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Segment } from "../../lib/log/segment.ts";
import { SegmentWriter } from "../../lib/log/segment-writer.ts";
import { packRow } from "../../lib/model/row.ts";
import { settledCount, sortByPosition } from "../../lib/ordering/release.ts";
import { Resends } from "../../lib/ordering/resends.ts";
import { Catalog } from "../../lib/schema/catalog.ts";
import { isInNetOrder, NetOrder } from "../../lib/transform/net-order.ts";
import { holds } from "../support/property.ts";

const shapes = ["a", "b"].map((table) => ({
  format: "canal-json",
  database: "d",
  table,
  columns: [],
  primaryKey: ["id"],
}));
const kind = fc.constantFrom("insert", "update", "delete");

/** TiDB's changes, in which one commit-ts is one transaction. */
function logged(changes) {
  const writer = new SegmentWriter();
  for (const { kind = "insert", ts = 1, table = 0, id = "", arrivalMs = 0 } of changes) {
    const row = packRow([id]);
    const images = { before: kind === "insert" ? undefined : row, after: kind === "delete" ? undefined : row };
    const change = { kind, shape: shapes[table], ...images, position: { high: ts, low: 0, step: -1 }, tso: true };
    writer.add(change, { sequence: "1", line: 0, part: 0, arrivalMs }, "record");
  }
  const segment = new Segment("key", Buffer.concat(writer.finish().pieces));
  return { segment, sorted: sortByPosition(segment, [...changes.keys()]) };
}

test("a change is a resend just if an equal one came before it", () => {
  const id = fc.tuple(fc.constantFrom("", "the same long start"), fc.nat(40)).map((parts) => parts.join(""));
  const change = fc.record({ kind, ts: fc.nat(2), table: fc.nat(1), id });
  return holds(
    [fc.array(change, { minLength: 1, maxLength: 200, size: "max" })],
    (changes) => {
      const { segment, sorted } = logged(changes);
      const resends = new Resends(segment, Catalog.empty());
      const texts = changes.map((one) => JSON.stringify(one));
      expect(sorted.filter((at) => resends.isResend(segment.at(at)))).toEqual(
        sorted.filter((at) => texts.indexOf(texts[at]) < at),
      );
    },
    200,
  );
});

test("a release takes whole transactions, up to the last that has a ripe change", () => {
  const change = fc.record({ ts: fc.nat(6), arrivalMs: fc.nat(9) });
  return holds([fc.array(change, { minLength: 1 }), fc.nat(10)], (changes, ripeBeforeMs) => {
    const { segment, sorted } = logged(changes);
    const isRipe = ({ arrivalMs }) => arrivalMs < ripeBeforeMs;
    const lastTs = Math.max(...changes.filter(isRipe).map(({ ts }) => ts));
    const isWhole = changes.filter(({ ts }) => ts === lastTs).every(isRipe);
    const expected = changes.filter(({ ts }) => ts < lastTs || (ts === lastTs && isWhole));
    expect(settledCount(segment, sorted, ripeBeforeMs)).toBe(expected.length);
  });
});

const RANKS = { delete: 0, update: 1, insert: 2 };
const inNetOrder = (kinds) => kinds.toSorted((a, b) => RANKS[a] - RANKS[b]);

test("a transaction is let through unsorted only if it is in order, split or not", () =>
  holds([fc.array(kind, { minLength: 1, maxLength: 4 })], (kinds) => {
    const { segment, sorted } = logged(kinds.map((kind) => ({ kind })));
    const split = kinds.flatMap((kind) => (kind === "update" ? ["delete", "insert"] : kind));
    const isSorted = [kinds, split].every((list) => list.join() === inNetOrder(list).join());
    expect(isInNetOrder(segment, sorted)).toBe(isSorted);
  }));

test("held rows come back as updates and then inserts, each in arrival order, from memory or from disk", () =>
  holds(
    [fc.array(fc.constantFrom("update", "insert"), { maxLength: 30 }), fc.nat(8)],
    (kinds, maxHeld) => {
      const held = new NetOrder(maxHeld);
      for (const [at, kind] of kinds.entries()) held.hold({ kind, table: shapes[0], after: packRow([String(at)]) }, at);
      const expected = [...kinds.keys()].sort((a, b) => RANKS[kinds[a]] - RANKS[kinds[b]]);
      const texts = Array.from(held.release(), ({ event: { after }, note }) => [
        note,
        after.bytes.toString("utf8", after.start + 1, after.end),
      ]);
      expect(texts).toEqual(expected.map((at) => [at, String(at)]));
    },
    100,
  ));
