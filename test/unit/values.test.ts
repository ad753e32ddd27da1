import Big from "big.js";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ByteWriter } from "../../lib/base/bytes.ts";
import { wireOf } from "../../lib/codecs/debezium/fields.ts";
import { doubleText, floatText } from "../../lib/model/float.ts";
import { Cells, RowBuilder } from "../../lib/model/row.ts";
import { datetimeToSeconds, microsToTime, secondsToDatetime, timeToMicros } from "../../lib/model/temporal.ts";
import { parseTypeText } from "../../lib/schema/type-text.ts";
import { DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { valueReader } from "../../lib/sources/value-reader.ts";
import { decimalText } from "../../lib/sources/values/numbers.ts";
import { rowKernel } from "../../lib/transform/kernel/kernel.ts";
import { projectionBytes } from "../../lib/transform/kernel/steps.ts";
import { holds, orRefused, textOf } from "../support/property.ts";

const TYPES = [
  ...["tinyint", "int unsigned", "bigint", "bigint unsigned", "bit(1)", "bit(9)", "year", "float", "double"],
  ...["decimal", "decimal(12,2)", "decimal(9,0)", "date", "datetime", "datetime(3)", "timestamp(6)", "time", "time(2)"],
  ...["varchar(9)", "binary(4)", "geometry", "json", "enum('a','1')", "set('a','b')", "vector", ""],
];
const number = fc.stringMatching(/^-?(0|[1-9]\d{0,21})(\.\d{1,9})?(e-?\d{1,2})?$/);
const strings = fc.oneof(
  number,
  textOf([..."-+.019e"]),
  fc.stringMatching(/^(\d{4}-[01]\d-[0-3]\d)?[ T]?(-?\d{2,3}:[0-6]\d:[0-5]\d(\.\d{1,7})?)?(Z|\+0\d:00|-99:99)?$/),
  fc.base64String({ maxLength: 16 }),
  textOf(["a", "b", ",", "0x", "ÿ", "€", "POINT", "(", ")", " 1", "__debezium_unavailable_value"]),
);
const literals = fc.oneof(number, fc.constantFrom("true", "false", "[]", '["a"]', "{}", '{"wkb":1,"srid":"x"}'));
const sent = fc.oneof(
  strings.map((text) => ({ text, literal: false })),
  literals.map((text) => ({ text, literal: true })),
);

function readerOf(format, typeText, debezium = {}) {
  const column = { name: "c", type: parseTypeText(typeText) };
  return valueReader({ format, database: "d", table: "t", columns: [column] }, column, column, {
    ...DEFAULT_SOURCE,
    debezium,
  });
}

/** What the kernel makes of one cell; `undefined` if it leaves it to `convert`. */
function byShortcut({ shortcut }, { text, literal }, neighbour = "") {
  const [{ call, at, bytes }, builder] = [rowKernel(), new RowBuilder()];
  builder[literal ? "literal" : "value"](text);
  builder.value(neighbour);
  const row = builder.finish();
  bytes.set(projectionBytes([{ from: 0, isUntyped: false, shortcut }], 2), at.PROJECTION);
  call.projectRow(row.bytes.copy(bytes, at.ROW, row.start, row.end));
  return new Cells().load({ bytes, start: at.PACKED, end: call.packRow() }).value(0);
}

/** The headers of the cells of these lengths look like a minus, digits and a point. */
const neighbours = fc.constantFrom(0, 11, 12, 13, 14).map((length) => "5".repeat(length));

describe.each(["canal-json", "debezium", "maxwell", "dms"])("%s", (format) => {
  test.each(TYPES)("a shortcut for a cell of type '%s' gives what converting its text does", (type) => {
    const reader = readerOf(format, type);
    return holds(
      [sent, neighbours],
      (cell, neighbour) => {
        const converted = orRefused(() => reader.convert(cell.text, cell.literal));
        expect(converted).toBeTypeOf("string");
        expect(byShortcut(reader, cell, neighbour) ?? converted).toBe(converted);
      },
      300,
    );
  });
});

test.each([
  ["bigint", "-9223372036854775"],
  ["int unsigned", "0"],
  ["decimal(12,2)", "-0.05"],
  ["double", "0.25"],
  ["date", "2026-12-31"],
  ["datetime(3)", "2026-12-31 23:59:59.120"],
  ["time", "23:00:59"],
  ["varchar(9)", 'a"b'],
])("a canonical %s takes the shortcut", (type, text) => {
  expect(byShortcut(readerOf("canal-json", type), { text, literal: false })).toBe(text);
});

const count = fc.stringMatching(/^-?\d{1,16}0{0,6}$/).map((text) => ({ text, literal: true }));
const quoted = (arbitrary) => arbitrary.map((text) => ({ text, literal: false }));
const shortBase64 = quoted(fc.oneof(fc.base64String({ maxLength: 12 }), fc.stringMatching(/^[\d=A/_-]{4}$/)));
const zulu = quoted(fc.stringMatching(/^\d{4}-[01]\d-[0-3]\d[T ][0-2]\d:[0-6]\d:[0-5]\d(\.\d{3}|\.\d{0,7})?Z$/));

test.each([
  ...["datetime", "datetime(3)", "timestamp"].map((type) => ["dms", type, {}, zulu]),
  ...["datetime", "datetime(2)", "datetime(6)"].map((type) => ["debezium", type, {}, count]),
  ["debezium", "timestamp", {}, fc.oneof(zulu, quoted(fc.constant("1970-01-01T00:00:00Z")))],
  ["debezium", "date", {}, fc.integer({ min: -9, max: 3e6 }).map((days) => ({ text: String(days), literal: true }))],
  ...["connect", "nanoseconds"].map((timePrecision) => ["debezium", "datetime(5)", { timePrecision }, count]),
  ...["decimal(12,2)", "decimal(9,0)", "decimal(40,24)"].map((type) => ["debezium", type, {}, shortBase64]),
  ["debezium", "decimal(9,0)", { decimalHandling: "precise" }, shortBase64],
])("%s: a %s that is rewritten as bytes is what converting its text gives (%j)", async (format, type, modes, usual) => {
  const reader = readerOf(format, type, modes);
  let rewritten = 0;
  await holds(
    [fc.oneof({ weight: 5, arbitrary: usual }, sent), neighbours],
    (cell, neighbour) => {
      const text = byShortcut(reader, cell, neighbour);
      if (text === undefined) return;
      if (text !== cell.text) rewritten++;
      expect(text).toBe(reader.convert(cell.text, cell.literal));
    },
    1000,
  );
  expect(rewritten).toBeGreaterThan(10);
});

const datetime = fc.stringMatching(
  /^(0000|1969|1970|2024|9999)-(0\d|1[0-2])-[0-3]\d [01]\d:[0-5]\d:[0-5]\d(\.\d{1,6})?$/,
);
const nearByteEnd = fc.tuple(fc.integer({ min: 1, max: 6 }), fc.integer({ min: -1, max: 1 }), fc.constantFrom(1, -1));
const units = fc.oneof(
  fc.stringMatching(/^-?[1-9]\d{0,16}$/),
  nearByteEnd.map(([size, off, sign]) => String(sign * 2 ** (8 * size - 1) + off)),
);

test.each([
  ...["datetime(3)", "datetime(6)"].map((type) => [type, datetime]),
  ["decimal(20,0)", units],
  [
    "decimal(20,4)",
    fc.oneof(
      number,
      units.map((text) => new Big(text).div(1e4).toFixed(4)),
    ),
  ],
])("a %s goes to Debezium straight from its bytes as it does from its text", async (type, texts) => {
  const { direct, form } = wireOf({ name: "c", type: parseTypeText(type), nullable: true }, {});
  let written = 0;
  await holds(
    [texts],
    (text) => {
      const out = new ByteWriter(1);
      const isWritten = direct(Buffer.from(`x${text}y`), 1, text.length + 1, out);
      expect(out.view().toString()).toBe(isWritten ? form(text) : "");
      written += Number(isWritten);
    },
    1000,
  );
  expect(written).toBeGreaterThan(50);
});

const fixed = (value, scale) => (value.eq(0) ? value.abs() : value).toFixed(scale);

test("a decimal is written out at its scale, or refused if that would round it", () =>
  holds([number, fc.nat(12)], (text, scale) => {
    const value = new Big(text);
    expect(decimalText(text, scale)).toBe(value.round(scale).eq(value) ? fixed(value, scale) : undefined);
  }));

const anySize = fc.oneof(fc.nat(56), fc.nat(200)).chain((bits) => {
  const edge = 2n ** BigInt(bits);
  return fc.oneof(fc.bigInt(-edge, edge), fc.constantFrom(edge, edge - 1n, -edge, -edge - 1n));
});

test("a decimal goes to Debezium's bytes and back", () =>
  holds([anySize, fc.nat(30)], (unscaled, scale) => {
    let size = 1;
    while (BigInt.asIntN(size * 8, unscaled) !== unscaled) size++;
    const bytes = Buffer.from(
      BigInt.asUintN(size * 8, unscaled)
        .toString(16)
        .padStart(size * 2, "0"),
      "hex",
    );
    const source = { ...DEFAULT_SOURCE, debezium: { decimalHandling: "precise" } };
    const column = { name: "c", type: parseTypeText(`decimal(65,${scale})`) };
    const reader = valueReader({ format: "debezium", database: "d", table: "t" }, column, column, source);
    const text = fixed(new Big(`${unscaled}e-${scale}`), scale);
    expect(reader.convert(bytes.toString("base64"), false)).toBe(text);
    expect(wireOf(column, { decimalHandling: "precise" }).form(text)).toBe(`"${bytes.toString("base64")}"`);
  }));

const YEARS_0_TO_9999 = { min: -62_167_219_200_000, max: 253_402_300_799_999 };
const printed = (ms) => new Date(ms).toISOString().replace("T", " ").slice(0, -1);

test("dates agree with the platform's calendar, in each producer's form", () =>
  holds([fc.integer(YEARS_0_TO_9999)], (ms) => {
    const seconds = Math.floor(ms / 1000);
    expect(secondsToDatetime(seconds)).toBe(printed(ms).slice(0, 19));
    expect(datetimeToSeconds(printed(ms))).toBe(seconds);
    expect(readerOf("debezium", "datetime(3)").convert(String(ms), true)).toBe(printed(ms));
    expect(readerOf("debezium", "datetime(6)").convert(String(BigInt(ms) * 1000n), true)).toBe(`${printed(ms)}000`);
    expect(readerOf("dms", "datetime(3)").convert(new Date(ms).toISOString(), false)).toBe(printed(ms));
  }));

test("a TIME goes to microseconds and back", () =>
  holds([fc.integer({ min: -3_020_399_000_000, max: 3_020_399_000_000 })], (micros) => {
    expect(timeToMicros(microsToTime(micros, 6))).toBe(micros);
    expect(readerOf("debezium", "time(6)").convert(String(micros), true)).toBe(microsToTime(micros, 6));
  }));

test("floats are written without an exponent, and read back the same", () => {
  const finite = { noNaN: true, noDefaultInfinity: true };
  return holds([fc.double(finite), fc.float(finite)], (double, float) => {
    expect(doubleText(double) + floatText(float)).not.toContain("e");
    expect([Number(doubleText(double)) + 0, Math.fround(Number(floatText(float))) + 0]).toEqual([
      double + 0,
      float + 0,
    ]);
  });
});
