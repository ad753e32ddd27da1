/** The Iceberg type of each MySQL type, and its values to and from canonical text. */
import { parquetType } from "../../codecs/parquet/columns.ts";
import { NumberRanges } from "../../codecs/parquet/ranges.ts";
import type { IcebergType, Value } from "../../iceberg/types.ts";
import type { ColumnType } from "../../model/column-type.ts";
import { type LakeType, lakeTypeOf } from "../../schema/lake-types.ts";

/** Iceberg has no unsigned types, so each goes in the next that holds it. */
const ICEBERG_TYPES: Partial<Record<LakeType, IcebergType>> = {
  int8: "int",
  uint8: "int",
  int16: "int",
  uint16: "int",
  int32: "int",
  uint32: "long",
  int64: "long",
  uint64: "decimal(20,0)",
  datetime: "timestamp",
  timestamp: "timestamptz",
  text: "string",
};

/** The lake's types that have the same values. */
const CARRIERS: Partial<Record<IcebergType, LakeType>> = {
  int: "int32",
  long: "int64",
  timestamp: "datetime",
  timestamptz: "timestamp",
  string: "text",
};

export function icebergTypeOf(type: ColumnType): IcebergType {
  const bits = type.name === "bit" ? (type.length ?? 64) : undefined;
  if (type.name === "mediumint" || (bits && bits < 32)) return "int";
  if (bits && bits < 64) return "long";
  const lakeType = lakeTypeOf(type);
  return ICEBERG_TYPES[lakeType] ?? (lakeType as IcebergType);
}

export function carrierOf(type: ColumnType): LakeType {
  const stored = icebergTypeOf(type);
  return CARRIERS[stored] ?? (stored as LakeType);
}

export const ICEBERG_RANGES = new NumberRanges(carrierOf);

export interface ValueCodec {
  /** `undefined` for a value that the type cannot hold, such as a zero date. */
  encode(text: string): Value | undefined;
  decode(value: NonNullable<Value>): string;
}

export function valueCodec(type: ColumnType): ValueCodec {
  const carrier = carrierOf(type);
  if (carrier === "text") return { encode: (text) => Buffer.from(text), decode: (value) => utf8(value as Uint8Array) };
  const { encode, decode } = parquetType(carrier);
  return {
    encode: encode as ValueCodec["encode"],
    // A narrower type may have followed one whose values had more digits.
    decode: (value) => decode(value as never, undefined),
  };
}

function utf8({ buffer, byteOffset, length }: Uint8Array): string {
  return Buffer.from(buffer, byteOffset, length).toString();
}
