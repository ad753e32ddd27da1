/** How canal-json describes a column, and the two types whose value is not their canonical text. */

import { Refusal } from "../../base/errors.ts";
import type { ColumnType, TypeName } from "../../model/column-type.ts";
import type { Column } from "../../schema/table.ts";
import { typeText } from "../../schema/type-text.ts";

/** The numbers of `java.sql.Types`. */
const SQL_TYPES: Record<TypeName, number> = {
  tinyint: -6,
  smallint: 5,
  mediumint: 4,
  int: 4,
  bigint: -5,
  float: 7,
  double: 8,
  decimal: 3,
  bit: -7,
  year: 12,
  date: 91,
  time: 92,
  datetime: 93,
  timestamp: 93,
  char: 1,
  varchar: 12,
  tinytext: 2005,
  text: 2005,
  mediumtext: 2005,
  longtext: 2005,
  binary: 2004,
  varbinary: 2004,
  tinyblob: 2004,
  blob: 2004,
  mediumblob: 2004,
  longblob: 2004,
  geometry: 2004,
  enum: 4,
  set: -7,
  json: 12,
  vector: 12,
  unknown: 12,
};

/** An unsigned value above its type's signed maximum is given the next wider type. */
export interface Widening {
  readonly signedMax: Buffer;
  readonly sqlType: number;
}

const WIDENINGS: Partial<Record<TypeName, Widening>> = {
  tinyint: { signedMax: Buffer.from("127"), sqlType: SQL_TYPES.smallint },
  smallint: { signedMax: Buffer.from("32767"), sqlType: SQL_TYPES.int },
  int: { signedMax: Buffer.from("2147483647"), sqlType: SQL_TYPES.bigint },
  bigint: { signedMax: Buffer.from("9223372036854775807"), sqlType: SQL_TYPES.decimal },
};

export function sqlTypeOf(type: ColumnType): number {
  return SQL_TYPES[type.name];
}

export function wideningOf(type: ColumnType): Widening | undefined {
  return type.unsigned ? WIDENINGS[type.name] : undefined;
}

export function mysqlTypeOf(type: ColumnType, full: boolean): string {
  if (type.name === "unknown") return "varchar";
  if (full) return typeText(type);
  const signless = type.name === "bit" || type.name === "year";
  return type.name + (type.unsigned && !signless ? " unsigned" : "") + (type.zerofill && !signless ? " zerofill" : "");
}

/** From an ENUM's label to its index, or a SET's labels to their bit mask; `undefined` for other columns. */
export function labelNumbering({ name, type }: Column): ((text: string) => string) | undefined {
  if (!type.labels) return undefined;
  const places = new Map(type.labels.map((label, place) => [label, place]));
  const placeOf = (label: string) => {
    const place = places.get(label);
    if (place === undefined) throw new Refusal(`Column ${name} holds a label that its type does not list.`);
    return place;
  };
  if (type.name === "enum") return (text) => (text === "" && !places.has("") ? "0" : String(placeOf(text) + 1));
  return (text) =>
    text === "" ? "0" : String(text.split(",").reduce((mask, label) => mask | (1n << BigInt(placeOf(label))), 0n));
}
