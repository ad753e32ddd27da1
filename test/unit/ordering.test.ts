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
import { seeded } from "../support/random.ts";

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

function windowOf(...writers) {
  const segments = writers.map((writer) => readSegment("key", Buffer.concat(writer.finish().pieces)));
  const window = new Window(
    segments.reduce((sum, { count }) => sum + count, 0),
    new MemoryBudget(Infinity),
  );
  for (const [shard, segment] of segments.entries()) window.add(`shard-${shard}`, {}, segment, 0, segment.count);
  return window;
}

/**
 * Each change is mostly a small step on from the one before, so that runs form and end for every reason.
 * `shards` says which shard each goes to.
 */
function drifting(steps, hasGtid, shards = steps.map(() => 0)) {
  const writers = Array.from({ length: Math.max(...shards) + 1 }, () => new SegmentWriter());
  const at = { high: 5, low: 50, step: 0, transaction: 50, commitMs: 1e6, serverId: 1, arrivalMs: 1e6 };
  for (const [line, { moves, oddity }] of steps.entries()) {
    for (const [name, by] of Object.entries(moves)) at[name] += by;
    const { high, low, step, arrivalMs, ...provenance } = at;
    const position = oddity === "no position" ? undefined : { high, low, step };
    const kind = oddity === "watermark" ? oddity : "insert";
    const redrive = oddity === "redriven" ? { firstArrivalMs: 1 } : undefined;
    const change = { kind, shape: shapes[0], after: packRow(["1"]), position, numbering: { hasGtid }, ...provenance };
    writers[shards[line]].add(change, { sequence: "1", line, part: 0, arrivalMs, redrive }, "record");
  }
  return windowOf(...writers.filter(({ count }) => count > 0));
}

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
const driftStep = fc.record({ moves, oddity: mostly([""], "no position", "watermark", "redriven") });

test("ordering by runs gives what ordering change by change does", () => {
  const released = fc.record({ high: fc.constant(5), low: fc.integer({ min: 45, max: 55 }), step: fc.constant(0) });
  return holds(
    [fc.array(driftStep, { minLength: 1, maxLength: 30, size: "max" }), fc.boolean(), released],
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

/** What a run is, in terms of whole changes. */
function continues(last, next) {
  const manner = (one) => [one.isRow, one.hasPosition, one.isRedriven, one.gtid !== undefined].join();
  if (!last.isRow || manner(last) !== manner(next) || next.arrivalMs < last.arrivalMs) return false;
  if (!last.hasPosition) return true;
  if (next.compare(last) < 0 || next.commitMs < last.commitMs || next.serverId !== last.serverId) return false;
  return (
    last.gtid === undefined || (next.position.high === last.position.high && [0, 1].includes(next.gtid - last.gtid))
  );
}

test("a run ends where its rows stop following each other, whatever lists were walked and offsets raised before", () => {
  const steady = { moves: { low: 1, arrivalMs: 1 }, oddity: "" };
  // Some runs are longer than what is linked in one call.
  const stretch = fc.oneof(
    { weight: 8, arbitrary: driftStep.map((step) => [step]) },
    { weight: 1, arbitrary: fc.integer({ min: 60, max: 140 }).map((count) => Array(count).fill(steady)) },
  );
  return holds(
    [fc.array(stretch, { minLength: 1, maxLength: 20, size: "max" }), fc.boolean(), fc.nat()],
    (stretches, hasGtid, seed) => {
      const [steps, random] = [stretches.flat(), seeded(seed)];
      const shardCount = random.between(1, 4);
      const window = drifting(
        steps,
        hasGtid,
        steps.map(() => random.below(shardCount)),
      );
      const byShard = [...steps.keys()];
      const interleaved = byShard.toSorted((a, b) => window.at(a).origin.line - window.at(b).origin.line);
      const some = (share) => interleaved.filter(() => random.chance(share));
      for (let walk = 0; walk < 8; walk++) {
        if (random.chance(0.3)) window.raiseOffsets(some(0.05), random.pick([1, 2 ** 32]));
        const ids = random.pick([interleaved, interleaved, byShard, some(0.9), random.shuffled(byShard)]);
        const limit = random.chance(0.7) ? ids.length : random.below(ids.length + 1);
        const [start, ends, expected] = [random.below(3), [], []];
        for (let at = start; at < limit; at = ends.at(-1)) ends.push(window.runEnd(ids, at, limit));
        for (let at = start + 1; at <= limit; at++)
          if (at === limit || !continues(window.at(ids[at - 1]), window.at(ids[at]))) expected.push(at);
        expect(ends).toEqual(expected);
      }
    },
    300,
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
