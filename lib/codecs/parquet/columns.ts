/** For each lake type: its Parquet column, and its values to and from canonical text. */

import type { SchemaElement } from "hyparquet";
import { scaledText, scaleOf, unitsText } from "../../model/decimal.ts";
import { doubleText, floatText } from "../../model/float.ts";
import { dateToDays, datetimeToMicros, daysToDate, fractionText, secondsToDatetime } from "../../model/temporal.ts";
import type { LakeType } from "../../schema/lake-types.ts";

export interface ParquetType {
  readonly element: Omit<SchemaElement, "name">;
  /** The text of the greatest value, for an integer or a decimal. */
  readonly highest?: string;
  /** `undefined` for a value that the type cannot hold, such as a zero date. */
  encode(text: string): number | bigint | Uint8Array | string | undefined;
  /** Takes the physical value. `scale` is the column's number of fraction digits. */
  decode(value: never, scale: number | undefined): string;
}

const INTEGER = /^-?\d+$/;
const DECIMAL_BYTES = 16;
const MAX_INT64_DIGITS = 18;

export function parquetType(type: LakeType): ParquetType {
  const [first = 0, second = 0] = type.match(/\d+/g)?.map(Number) ?? [];
  if (type.startsWith("decimal")) return decimal(first, second);
  if (first > 0) return integer(first, type.startsWith("int"));
  switch (type) {
    case "float":
      return { element: { type: "FLOAT" }, encode: (text) => Math.fround(Number(text)), decode: floatText };
    case "double":
      return { element: { type: "DOUBLE" }, encode: Number, decode: doubleText };
    case "date":
      return {
        element: { type: "INT32", converted_type: "DATE", logical_type: { type: "DATE" } },
        encode: dateToDays,
        decode: daysToDate,
      };
    case "datetime":
    case "timestamp":
      return {
        element: {
          type: "INT64",
          logical_type: { type: "TIMESTAMP", isAdjustedToUTC: type === "timestamp", unit: "MICROS" },
        },
        encode: datetimeToMicros,
        decode(micros: bigint, scale) {
          const fraction = Number(((micros % 1_000_000n) + 1_000_000n) % 1_000_000n);
          return secondsToDatetime(Number((micros - BigInt(fraction)) / 1_000_000n)) + fractionText(fraction, scale);
        },
      };
    case "binary":
      return {
        element: { type: "BYTE_ARRAY" },
        encode: (text) => Buffer.from(text, "latin1"),
        decode: (bytes: Uint8Array) => Buffer.from(bytes).toString("latin1"),
      };
    default:
      return {
        element: { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } },
        encode: (text) => text,
        decode: (text: string) => text,
      };
  }
}

function integer(bitWidth: number, isSigned: boolean): ParquetType {
  const converted_type = `${isSigned ? "INT" : "UINT"}_${bitWidth}` as "INT_8";
  const [lowest, beyond] = isSigned ? [-(2 ** (bitWidth - 1)), 2 ** (bitWidth - 1)] : [0, 2 ** bitWidth];
  const within = (value: number | bigint) => (value >= lowest && value < beyond ? value : undefined);
  return {
    // The older annotation alone: the library writes the newer one with a width that readers reject.
    element: { type: bitWidth === 64 ? "INT64" : "INT32", converted_type },
    highest: String(BigInt(beyond) - 1n),
    encode: (text) => (INTEGER.test(text) ? within(bitWidth === 64 ? BigInt(text) : Number(text)) : undefined),
    decode: String,
  };
}

function decimal(precision: number, scale: number): ParquetType {
  const beyond = 10n ** BigInt(precision);
  const physical =
    precision <= MAX_INT64_DIGITS ? { type: "INT64" } : { type: "FIXED_LEN_BYTE_ARRAY", type_length: DECIMAL_BYTES };
  return {
    element: {
      ...physical,
      converted_type: "DECIMAL",
      precision,
      scale,
      logical_type: { type: "DECIMAL", precision, scale },
    } as SchemaElement,
    highest: scaledText(beyond - 1n, scale),
    encode(text) {
      if (scaleOf(text) !== scale) return undefined;
      const units = BigInt(unitsText(text));
      return units < beyond && -units < beyond ? units : undefined;
    },
    decode(stored: bigint | Uint8Array) {
      const units =
        typeof stored === "bigint"
          ? stored
          : BigInt.asIntN(DECIMAL_BYTES * 8, BigInt(`0x${Buffer.from(stored).toString("hex")}`));
      return scaledText(units, scale);
    },
  };
}
