import * as fc from "fast-check";
import { expect, inject, test } from "vitest";
import { seal, unseal } from "../../lib/log/envelope.ts";
import { readSegment } from "../../lib/log/segment.ts";
import { SegmentWriter } from "../../lib/log/segment-writer.ts";
import { packShapes, readShapes } from "../../lib/log/shapes.ts";
import { packRow, unpackRow } from "../../lib/model/row.ts";
import { engine } from "../bench/engine.ts";
import { awkwardText, holds, orRefused } from "../support/property.ts";

const values = fc.array(fc.oneof(awkwardText, fc.constantFrom(null, undefined, "x".repeat(5000))), { maxLength: 20 });
const provenance = {
  position: fc.option(fc.record({ high: fc.maxSafeNat(), low: fc.nat(), step: fc.integer({ min: -1 }) }), {
    nil: undefined,
  }),
  transaction: fc.option(fc.maxSafeNat(), { nil: undefined }),
  commitMs: fc.maxSafeNat(),
  serverId: fc.nat(2 ** 32 - 1),
  tso: fc.constant(false),
  snapshot: fc.constant(false),
};
const shape = awkwardText.map((table) => ({ format: "maxwell", database: "d", table, columns: [{ name: table }] }));
const change = fc.oneof(
  fc.record({
    kind: fc.constant("update"),
    shape,
    before: fc.option(values, { nil: undefined }),
    after: values,
    ...provenance,
  }),
  fc.record({ kind: fc.constant("ddl"), database: awkwardText, table: awkwardText, sql: awkwardText, ...provenance }),
  fc.record({ kind: fc.constant("unreadable"), reason: awkwardText, bytes: fc.uint8Array().map(Buffer.from) }),
);
const withRows = (one, convert) => ({
  ...one,
  before: one.before && convert(one.before),
  after: one.after && convert(one.after),
});

function segmentOf(changes) {
  const writer = new SegmentWriter(1, 1);
  for (const [line, one] of changes.entries())
    writer.add(withRows(one, packRow), { sequence: "9".repeat(56), line, part: 0, arrivalMs: line }, "record");
  return Buffer.concat(writer.finish().pieces);
}
const changes = fc.array(change, { minLength: 1 });

test("a segment gives back every change", () =>
  holds(
    [changes],
    (all) => {
      const segment = readSegment("key", segmentOf(all));
      expect(Array.from({ length: segment.count }, (_, at) => withRows(segment.at(at).decoded(), unpackRow))).toEqual(
        all,
      );
    },
    200,
  ));

const alikeShapes = fc.array(
  fc.record({
    format: fc.constantFrom("maxwell", "dms"),
    database: awkwardText,
    table: awkwardText,
    columns: fc.subarray([{ name: "id" }, { name: "a\nb" }]),
  }),
);

test("shapes come back as the same objects, whether their outlines are shared or each is written whole", () =>
  holds([alikeShapes], (shapes) => {
    const { lines, read } = packShapes(shapes);
    const whole = Buffer.from(shapes.map((one) => JSON.stringify(one)).join("\n"));
    expect(JSON.stringify(read)).toBe(JSON.stringify(shapes));
    for (const again of [lines, whole].map(readShapes))
      expect(again.map((one, at) => one === read[at])).toEqual(shapes.map(() => true));
  }));

test("tables that are alike cost a segment only their names", () => {
  const columns = Array.from({ length: 50 }, (_, at) => ({ name: `column_${at}` }));
  const shapes = Array.from({ length: 1000 }, (_, at) => ({ format: "dms", database: "d", table: `t${at}`, columns }));
  expect(packShapes(shapes).lines.length).toBeLessThan(20_000);
});

test("a glance at a row goes by its images alone, and tells keys apart", () => {
  const glancesAt = (all) => {
    const segment = readSegment("key", segmentOf(all));
    return all.map((_, at) => segment.at(at).glance);
  };
  const row = fc.record({ kind: fc.constant("update"), shape, ...provenance });
  const image = fc.option(values, { nil: undefined });
  return holds([row, image, image], (one, before, after) => {
    const [first, copy] = glancesAt([1, 2].map(() => ({ ...one, before, after })));
    expect(copy).toBe(first);
    const keyed = [1, 2].flatMap((id) => [{ before, after: [String(id)] }, { before: [String(id + 2), "x"] }]);
    expect(new Set(glancesAt(keyed.map((images) => ({ ...one, ...images })))).size).toBe(4);
  });
});

test.each([
  ["segment", changes.map(segmentOf), (bytes) => readSegment("key", bytes)],
  [
    "round",
    fc.tuple(fc.jsonValue(), fc.array(fc.uint8Array())).map((parts) => Buffer.concat(seal(...parts))),
    (bytes) => unseal("key", bytes),
  ],
])("a %s that is cut short or has a wrong byte stops the changefeed", (_, stored, open) =>
  holds(
    [stored, fc.nat(), fc.integer({ min: 1, max: 255 })],
    (bytes, place, flip) => {
      const at = place % bytes.length;
      expect(orRefused(() => open(bytes.subarray(0, at)), "Stop")).toBe("Stop");
      expect(orRefused(() => open(Buffer.from(bytes).fill(bytes[at] ^ flip, at, at + 1)), "Stop")).toBe("Stop");
    },
    200,
  ),
);

test.skipIf(inject("quick"))("items stay small at 10,000 tables and 500 shards", async () => {
  const world = await engine({ shards: 500, tables: 10_000 });
  for (const ingest of world.arrive(40_000, 6000)) await ingest();
  world.nowMs += 60_000;
  expect(await world.deliver()).toBe(40_000);
  expect(world.largestItem).toBeLessThan(2000);
});
