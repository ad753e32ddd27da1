/**
 * Whether a change of type leaves every value as it was, both in MySQL and for a reader who casts the older values.
 * The binlog does not say whether the statement ran in strict mode, so a conversion that can change a value counts as
 * one that did. So does one from a type whose size is not known.
 */
import { type ColumnType, familyOf, type TypeName } from "../model/column-type.ts";
import { holdsCharacters, isAsciiText } from "./charsets.ts";
import { bytesPerCharacter, lobBytes } from "./ddl/columns.ts";
import { lakeTypeOf } from "./lake-types.ts";
import type { Column } from "./table.ts";

type Typed = Pick<Column, "type" | "charset" | "collation">;

const INTEGER_BITS: Partial<Record<TypeName, number>> = {
  tinyint: 8,
  smallint: 16,
  mediumint: 24,
  int: 32,
  bigint: 64,
};
const EXACT_FLOAT_BITS: Partial<Record<TypeName, bigint>> = { float: 24n, double: 53n };
const MAX_YEAR = 2155n;
const LIKE_UTF8 = ["ascii", "utf8mb3", "utf8mb4"];
const UNKNOWN = Number.POSITIVE_INFINITY;

export function keepsValues(old: Typed, next: Typed): boolean {
  const [from, to] = [old.type, next.type];
  const family = familyOf(from);
  switch (familyOf(to)) {
    case "integer":
      return isWithin(rangeOf(from), rangeOf(to));
    case "decimal":
      return fitsDecimal(from, to);
    case "float":
      return fitsFloat(from, to);
    case "bit":
      return family === "bit" && (from.length ?? 1) <= (to.length ?? 1);
    case "year":
    case "date":
    case "json":
      return from.name === to.name;
    // Between DATETIME and TIMESTAMP, the session's time zone comes in.
    case "datetime":
      return from.name === to.name ? (from.scale ?? 6) <= (to.scale ?? 0) : family === "date" && to.name === "datetime";
    // A lake holds it as text, which more digits would change.
    case "time":
      return family === "time" && from.scale === to.scale;
    case "text":
      return fitsText(old, next);
    case "binary":
      return fitsBinary(old, to);
    case "enum":
    case "set":
      return keepsLabels(old, next);
    case "vector":
      return family === "vector" && (from.length ?? UNKNOWN) <= (to.length ?? UNKNOWN);
    case "unknown":
      return family === "unknown" && from.alias !== undefined && from.alias === to.alias;
  }
}

type Range = readonly [least: bigint, most: bigint];

/** Of a type that holds only whole numbers. */
function rangeOf({ name, unsigned, length, scale }: ColumnType): Range | undefined {
  if (name === "year") return [0n, MAX_YEAR];
  if (name === "bit") return [0n, 2n ** BigInt(length ?? 64) - 1n];
  if (name === "decimal" && length && scale === 0) {
    const most = 10n ** BigInt(length) - 1n;
    return [unsigned ? 0n : -most, most];
  }
  const bits = INTEGER_BITS[name];
  if (!bits) return undefined;
  const count = 2n ** BigInt(bits);
  return unsigned ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}

function isWithin(inner: Range | undefined, outer: Range | undefined): boolean {
  return !!inner && !!outer && inner[0] >= outer[0] && inner[1] <= outer[1];
}

function fitsDecimal(from: ColumnType, to: ColumnType): boolean {
  const [fromScale, toScale] = [from.name === "decimal" ? (from.scale ?? UNKNOWN) : 0, to.scale ?? 0];
  const keepsText = fromScale === toScale && !lacksWholeDigits(from);
  if (lakeTypeOf(to) === "text" ? !keepsText : fromScale > toScale) return false;
  const wholePart = (type: ColumnType) =>
    type.name === "decimal" && type.length ? { ...type, length: type.length - (type.scale ?? 0), scale: 0 } : type;
  if (from.name !== "decimal") return familyOf(from) === "integer" && isWithin(rangeOf(from), rangeOf(wholePart(to)));
  return keepsSign(from, to) && (wholePart(from).length ?? UNKNOWN) <= (wholePart(to).length ?? 0);
}

/** DuckDB writes such a DECIMAL as `.5`, and MySQL as `0.5`. */
function lacksWholeDigits({ name, length, scale }: ColumnType): boolean {
  return name === "decimal" && length === scale;
}

function fitsFloat(from: ColumnType, to: ColumnType): boolean {
  if (!keepsSign(from, to)) return false;
  if (to.scale !== undefined)
    return from.name === to.name && from.scale === to.scale && (from.length ?? 0) <= (to.length ?? 0);
  if (familyOf(from) === "float") return from.name === to.name || to.name === "double";
  const most = 2n ** (EXACT_FLOAT_BITS[to.name] ?? 0n);
  return familyOf(from) === "integer" && isWithin(rangeOf(from), [-most, most]);
}

function keepsSign(from: ColumnType, to: ColumnType): boolean {
  return !to.unsigned || from.unsigned === true;
}

function fitsText(old: Typed, next: Typed): boolean {
  const [from, to] = [old.type, next.type];
  const size = sizeAsText(old);
  if (!size || !holdsCharacters(size.charset, next.charset)) return false;
  // CHAR drops the spaces at a value's end.
  if (to.name === "char" && familyOf(from) === "text" && from.name !== "char") return false;
  const room = lobBytes(to);
  if (room === undefined) return size.characters <= lengthOf(to);
  const keepsBytes = size.charset === next.charset || [size, next].every(isLikeUtf8);
  return (keepsBytes ? size.bytes : size.characters * bytesPerCharacter(next.charset)) <= room;
}

function fitsBinary(old: Typed, to: ColumnType): boolean {
  const from = old.type;
  if (to.name === "geometry") return from.name === "geometry";
  // BINARY pads with zero bytes.
  if (to.name === "binary") return from.name === "binary" && (from.length ?? 1) === (to.length ?? 1);
  const room = lobBytes(to) ?? to.length ?? 0;
  if (familyOf(from) === "binary") return (lobBytes(from) ?? lengthOf(from)) <= room;
  const size = sizeAsText(old);
  return !!size && isLikeUtf8(size) && size.bytes <= room;
}

/** `undefined` where MySQL writes a value otherwise than a reader would. */
function sizeAsText({ type, charset }: Typed): { characters: number; bytes: number; charset?: string } | undefined {
  const of = (characters: number, own = charset) => ({
    characters,
    bytes: characters * bytesPerCharacter(own),
    charset: own,
  });
  const labels = type.labels?.map((label) => [...label].length) ?? [UNKNOWN];
  switch (familyOf(type)) {
    case "text": {
      const bytes = lobBytes(type);
      return bytes ? { characters: bytes, bytes, charset } : of(lengthOf(type));
    }
    case "integer":
      return type.zerofill
        ? undefined
        : of(Math.max(...(rangeOf(type) as Range).map((end) => `${end}`.length)), "ascii");
    case "decimal":
      return type.zerofill || lacksWholeDigits(type) ? undefined : of((type.length ?? UNKNOWN) + "-.".length, "ascii");
    case "time":
      return of("-838:59:59.".length + (type.scale ?? 6), "ascii");
    case "enum":
      return of(labels.reduce((longest, length) => Math.max(longest, length)));
    case "set":
      return of(labels.reduce((sum, length) => sum + 1 + length));
    case "json":
      return of(UNKNOWN, "utf8mb4");
    default:
      return undefined;
  }
}

function lengthOf({ name, length }: ColumnType): number {
  return length ?? (name === "char" || name === "binary" ? 1 : UNKNOWN);
}

/** MySQL converts by label. A SET is written in the order of its type's labels. */
function keepsLabels(old: Typed, next: Typed): boolean {
  const [from, to] = [old.type.labels, next.type.labels];
  if (!from || !to || (old.type.name === "set" && next.type.name === "enum")) return false;
  if (!holdsCharacters(from.every(isAsciiText) ? "ascii" : old.charset, next.charset)) return false;
  if (mergesLabels(old, next)) return false;
  const placeOf = new Map(to.map((label, place) => [label, place]));
  const places = from.map((label) => placeOf.get(label) ?? -1);
  return places.every((place, at) => place > (old.type.name === "set" ? (places[at - 1] ?? -1) : -1));
}

/** Outside strict mode a type can have labels that its collation calls equal, and a value becomes the first of them. */
function mergesLabels(old: Typed, { type, charset, collation = "" }: Typed): boolean {
  if (charset === "binary" || /(?:bin|binary|_cs|_ks)$/.test(collation)) return false;
  // Some collations tell accents apart, so these count only where the collation is new.
  const isRecollated = old.charset !== charset || (old.collation ?? "") !== collation;
  const folded = (label: string) =>
    (isRecollated ? label.normalize("NFD").replace(/\p{M}/gu, "") : label).toLowerCase();
  const firsts = new Map(type.labels?.toReversed().map((label) => [folded(label), label]));
  return (old.type.labels ?? []).some((label) => firsts.get(folded(label)) !== label);
}

function isLikeUtf8({ charset = "utf8mb4" }: { readonly charset?: string }): boolean {
  return LIKE_UTF8.includes(charset);
}
