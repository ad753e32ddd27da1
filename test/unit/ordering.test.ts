import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryBudget } from "../../lib/base/memory-budget.ts";
import { readSegment } from "../../lib/log/segment.ts";
import { SegmentWriter } from "../../lib/log/segment-writer.ts";
import { Window } from "../../lib/log/window.ts";
import { packRow } from "../../lib/model/row.ts";
import { sortArrivals } from "../../lib/ordering/arrivals.ts";
import { CommitClock } from "../../lib/ordering/commit-clock.ts";
import { followPositions, NEW_EPOCH } from "../../lib/ordering/epoch.ts";
import { settledCount, sortByArrival, sortByPosition } from "../../lib/ordering/release.ts";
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
  const [segment, sorted] = [windowOf(writer), [...changes.keys()]];
  sortByPosition(segment, sorted);
  return { segment, sorted };
}

function windowOf(writer) {
  const segment = readSegment("key", Buffer.concat(writer.finish().pieces));
  const window = new Window(segment.count, new MemoryBudget(Infinity));
  window.add("shard", {}, segment, 0, segment.count);
  return window;
}

/** Each change is mostly a small step on from the one before, so that runs form and end for every reason. */
function drifting(steps, hasGtid) {
  const writer = new SegmentWriter();
  const at = { high: 5, low: 50, step: 0, transaction: 50, commitMs: 1e6, serverId: 1, arrivalMs: 1e6 };
  for (const { moves, oddity } of steps) {
    for (const [name, by] of Object.entries(moves)) at[name] += by;
    const { high, low, step, arrivalMs, ...provenance } = at;
    const position = oddity === "no position" ? undefined : { high, low, step };
    const kind = oddity === "watermark" ? oddity : "insert";
    const redrive = oddity === "redriven" ? { firstArrivalMs: 1 } : undefined;
    const change = { kind, shape: shapes[0], after: packRow(["1"]), position, numbering: { hasGtid }, ...provenance };
    writer.add(change, { sequence: "1", line: 0, part: 0, arrivalMs, redrive }, "record");
  }
  return windowOf(writer);
}

test("ordering by runs gives what ordering change by change does", () => {
  const mostly = (usual, ...rare) =>
    fc.oneof({ weight: 12, arbitrary: fc.constantFrom(...usual) }, { weight: 1, arbitrary: fc.constantFrom(...rare) });
  const moves = fc.record({
    high: mostly([0], 1, -1),
    low: mostly([0, 1], -2),
    step: mostly([0, 1], -1),
    transaction: mostly([0, 1], 3, -2),
    commitMs: mostly([0, 1000], -5000, 700_000),
    serverId: mostly([0], 0, 1),
    arrivalMs: mostly([0, 25_000], -1000),
  });
  const step = fc.record({ moves, oddity: mostly([""], "no position", "watermark", "redriven") });
  const released = fc.record({ high: fc.constant(5), low: fc.integer({ min: 45, max: 55 }), step: fc.constant(0) });
  return holds(
    [fc.array(step, { minLength: 1, maxLength: 30, size: "max" }), fc.boolean(), released],
    (steps, hasGtid, released) => {
      const [byRuns, singly] = [drifting(steps, hasGtid), drifting(steps, hasGtid)];
      singly.runEnd = (_, start) => start + 1;
      const order = (window) => {
        const ids = [...steps.keys()];
        sortByArrival(window, ids);
        const epoch = { ...NEW_EPOCH, released };
        return [ids, followPositions(window, ids, epoch), sortArrivals(window, [], ids, epoch)];
      };
      expect(order(byRuns)).toEqual(order(singly));
    },
    1000,
  );
});

test("a commit-ts is the transaction's own, or the next one free", () => {
  const stamp = fc.record({ tso: fc.boolean(), ms: fc.integer({ min: 1, max: 4 }), counter: fc.nat(3) });
  const first = fc.constantFrom(0n, 2n << 18n, (3n << 18n) - 1n);
  return holds([fc.array(stamp, { minLength: 1 }), first], (stamps, first) => {
    const writer = new SegmentWriter();
    for (const { tso, ms, counter } of stamps) {
      const position = { high: tso ? ms : 9, low: counter, step: -1 };
      const change = { kind: "insert", shape: shapes[0], after: packRow(["1"]), position, tso, commitMs: ms };
      writer.add(change, { sequence: "1", line: 0, part: 0, arrivalMs: 0 }, "record");
    }
    const [window, clock] = [windowOf(writer), new CommitClock(first, undefined)];
    let last = first;
    for (const [at, { tso, ms, counter }] of stamps.entries()) {
      const own = (BigInt(ms) << 18n) + BigInt(tso ? counter : 0);
      last = own > last ? own : last + 1n;
      expect(clock.assign(window.at(at))).toBe(last);
    }
  });
});

test("a change is a resend just if an equal one came before it", () => {
  const id = fc.tuple(fc.constantFrom("", "the same long start"), fc.nat(40)).map((parts) => parts.join(""));
  const change = fc.record({ kind, ts: fc.nat(2), table: fc.nat(1), id });
  return holds(
    [fc.array(change, { minLength: 1, maxLength: 200, size: "max" })],
    (changes) => {
      const { segment, sorted } = logged(changes);
      const resends = new Resends(segment, Catalog.empty(), () => {});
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
