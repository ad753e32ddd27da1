/** A column's default as MySQL would store it: converted to the column's type, and in that type's canonical text. */
import { type ColumnType, familyOf } from "../../model/column-type.ts";
import { doubleText, floatText } from "../../model/float.ts";
import { fractionText, microsToTime } from "../../model/temporal.ts";
import { readsAsUtf8 } from "../charsets.ts";
import { sqlOf, type Token, unquoted } from "../sql-tokens.ts";
import type { Column, ColumnDefault } from "../table.ts";

const NOW = new Set(["CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"]);
const NUMBER = /^\s*([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?\s*$/i;
const DATETIME = /^(\d{1,4})\D(\d\d?)\D(\d\d?)(?:[ T]+(\d\d?)(?:\D(\d\d?)(?:\D(\d\d?))?)?)?(?:\.(\d*))?$/;
const PACKED_DATETIME = /^(\d\d(?:\d\d)??)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d))?(?:\.(\d*))?$/;
const TIME = /^(-?)(?:(\d+) )?(\d+):(\d\d?)(?::(\d\d?))?(?:\.(\d*))?$/;
const PACKED_TIME = /^(-?)()(\d+)(\d\d)(\d\d)(?:\.(\d*))?$/;
/** A number that the server spells as it is written. */
const PLAIN_NUMBER = /^(?!-[0.]*$)-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

type Typed = Pick<Column, "type" | "charset">;

interface Literal {
  readonly text: string;
  readonly kind: "string" | "number" | "bytes";
  readonly bytes: Buffer;
}

/** `tokens` are what follows DEFAULT. */
export function columnDefault(tokens: readonly Token[], column: Typed): ColumnDefault | undefined {
  const first = tokens[0]?.key;
  if (first === undefined || first === "NULL") return undefined;
  if (NOW.has(first)) return { kind: "now", text: "CURRENT_TIMESTAMP" };
  const literal = tokens.some(({ key }) => key === "(") ? undefined : readLiteral(tokens);
  if (!literal) return { kind: "expression", text: sqlOf(first === "(" ? tokens.slice(1, -1) : tokens) };
  const stored = canonical(literal, column.type);
  const text = stored ?? literal.text;
  const isSure =
    stored !== undefined && isReadPlainly(tokens, literal, column.type) && isStoredPlainly(literal, column);
  return {
    kind: "literal",
    text,
    ...(text !== literal.text && { written: literal.text }),
    ...(!isSure && { unsure: true }),
  };
}

/** A sign makes a number of a string, and an introducer such as `_latin1` makes other characters of its bytes. */
function isReadPlainly([first]: readonly Token[], { kind, bytes }: Literal, type: ColumnType): boolean {
  const key = first?.key ?? "";
  if (key === "-") return kind === "number";
  return !key.startsWith("_") || familyOf(type) === "binary" || readsAsUtf8(bytes, key.slice(1).toLowerCase());
}

/** Whether `canonical` does to it all that the server does. */
function isStoredPlainly({ kind, text, bytes }: Literal, { type, charset }: Typed): boolean {
  const family = familyOf(type);
  const isUnrounded = () => Number(rounded(text, type.scale ?? 0)) === Number(text);
  switch (family) {
    // The server rounds these as doubles, and to even.
    case "integer":
    case "decimal":
    case "bit":
      return kind !== "number" || !/e/i.test(text) || isUnrounded();
    case "float":
      return kind === "bytes" || type.scale === undefined || isUnrounded();
    case "year":
      return kind === "bytes" || isUnrounded();
    case "date":
    case "datetime":
      return micros(/\.(\d+)$/.exec(text)?.[1], type.scale ?? 0) < 1e6 || !/:|\d{12}/.test(text);
    case "text":
    case "binary":
    case "enum":
    case "set":
      if (kind === "bytes") return family === "binary" || readsAsUtf8(bytes, charset);
      if (kind === "number") return PLAIN_NUMBER.test(text) && (family !== "set" || text === "0");
      // A collation can match a label in more ways than by letter case.
      return family !== "set" || text === "" || text.split(",").every((one) => chosenLabels([one], type).length > 0);
    default:
      return true;
  }
}

function readLiteral(tokens: readonly Token[]): Literal | undefined {
  const last = tokens.at(-1) as Token;
  const of = (kind: Literal["kind"], text: string) => ({ kind, text, bytes: Buffer.from(text) });
  if (last.key === "TRUE" || last.key === "FALSE") return of("number", last.key === "TRUE" ? "1" : "0");
  if (last.kind === "number") return of("number", (tokens[0]?.key === "-" ? "-" : "") + last.text);
  if (last.kind === "string") {
    const strings = tokens.filter(({ kind }) => kind === "string");
    return of("string", strings.map(unquoted).join(""));
  }
  if (last.kind !== "bytes") return undefined;
  const digits = last.text.replace(/^0?[xb]|'/gi, "");
  const isHex = /^0?x/i.test(last.text);
  const hex = isHex || digits === "" ? digits : BigInt(`0b${digits}`).toString(16);
  const size = Math.ceil(digits.length / (isHex ? 2 : 8));
  return { kind: "bytes", text: isHex ? last.text : digits, bytes: Buffer.from(hex.padStart(size * 2, "0"), "hex") };
}

function canonical({ kind, text, bytes }: Literal, type: ColumnType): string | undefined {
  const bytesAsNumber = () => String(BigInt(`0x0${bytes.toString("hex")}`));
  const number = kind === "bytes" ? bytesAsNumber() : text;
  const string = bytes.toString();
  switch (familyOf(type)) {
    case "integer":
    case "decimal":
      return rounded(number, type.scale ?? 0);
    case "float": {
      const value = Number(type.scale === undefined ? number : rounded(number, type.scale));
      return Number.isFinite(value) ? (type.name === "float" ? floatText : doubleText)(value) : undefined;
    }
    case "bit":
      return kind === "number" ? rounded(text, 0) : bytesAsNumber();
    case "year": {
      const isZero = Number(number) === 0 && (kind !== "string" || text.length === 4);
      return isZero ? "0" : String(fullYear(Number(number)));
    }
    case "date":
      return datetime(text, 0)?.slice(0, 10);
    case "datetime":
      return datetime(text, type.scale);
    case "time":
      return time(text, type.scale);
    case "binary":
      return bytes.toString("latin1").padEnd(type.name === "binary" ? (type.length ?? 1) : 0, "\0");
    case "enum":
      return (kind === "number" ? undefined : chosenLabels([string], type)[0]) ?? type.labels?.[Number(text) - 1];
    case "set":
      // A number is a mask of bits, even where a label is spelt like it.
      return kind === "number" && text === "0" ? "" : chosenLabels(string.split(","), type).join(",");
    default:
      // Spaces that do not fit are cut without an error.
      if (type.name === "varchar") return [...string].slice(0, type.length).join("");
      return type.name === "char" ? string.replace(/(?<! ) +$/, "") : string;
  }
}

/** Half away from zero, without passing through a double. */
function rounded(text: string, scale: number): string | undefined {
  const [, sign, whole, fraction = "", exponent = 0] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shift = BigInt(Number(exponent) - fraction.length + scale);
  const digits = BigInt(whole + fraction);
  const units = shift >= 0 ? digits * 10n ** shift : (digits / 10n ** (-shift - 1n) + 5n) / 10n;
  const padded = String(units).padStart(scale + 1, "0");
  const unsigned = scale > 0 ? `${padded.slice(0, -scale)}.${padded.slice(-scale)}` : padded;
  return sign === "-" && units > 0 ? `-${unsigned}` : unsigned;
}

function fullYear(year: number): number {
  return year >= 100 ? year : year + (year < 70 ? 2000 : 1900);
}

function datetime(text: string, scale: number | undefined): string | undefined {
  const match = DATETIME.exec(text.trim()) ?? PACKED_DATETIME.exec(Number(text) === 0 ? "00000000" : text);
  if (!match) return undefined;
  const [year = "", month, day, hour, minute, second] = match.slice(1, 7).map((part = "") => part.padStart(2, "0"));
  const isShort = year.length === 2 && Number(`${year}${month}${day}`) > 0;
  const date = `${String(isShort ? fullYear(Number(year)) : year).padStart(4, "0")}-${month}-${day}`;
  return `${date} ${hour}:${minute}:${second}${fractionText(Math.min(micros(match[7], scale), 999_999), scale)}`;
}

function time(written: string, scale: number | undefined): string | undefined {
  const text = written.replace(/^\d{4}-\d+-\d+ /, "");
  const match =
    TIME.exec(text) ?? PACKED_TIME.exec(text.replace(/^(-?)(\d+)/, (_, sign, n) => sign + n.padStart(6, "0")));
  if (!match) return undefined;
  const [days = 0, hours = 0, minutes = 0, seconds = 0] = match.slice(2, 6).map((part) => Number(part ?? 0));
  const size = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1e6 + micros(match[6], scale);
  return microsToTime(match[1] ? -size : size, scale);
}

function micros(fraction: string | undefined, scale = 6): number {
  return Math.round(Number(rounded(`0.${fraction ?? ""}`, scale)) * 1e6);
}

/** In the type's order and spelling. */
function chosenLabels(wanted: readonly string[], { labels = [] }: ColumnType): string[] {
  const exact = labels.filter((label) => wanted.includes(label));
  const folded = wanted.map((label) => label.trimEnd().toLowerCase());
  return exact.length === wanted.length ? exact : labels.filter((label) => folded.includes(label.toLowerCase()));
}
