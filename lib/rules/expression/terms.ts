/** A bound expression, and MySQL's rules for reading one as a number, a text or a truth value. */
import Big from "big.js";
import type { Value } from "../../model/row.ts";

export type Read<T> = (row: readonly Value[]) => T | null;

/** Numbers are exact, so that 64-bit ids and decimals compare as they do in MySQL. */
export interface Term {
  readonly kind: "number" | "text" | "datetime" | "time";
  readonly number: Read<Big>;
  readonly text: Read<string>;
  /** Its collation ignores case and accents. */
  readonly folds?: boolean;
  /** Its text has one code point for each byte. */
  readonly binary?: boolean;
  /** Its text, where it is a quoted constant. */
  readonly constant?: string;
}

export const ZERO = new Big(0);
export const ONE = new Big(1);

export function numberTerm(number: Read<Big>): Term {
  return { kind: "number", number, text: mapped(number, (value) => value.toFixed()) };
}

export function textTerm(text: Read<string>, folds = false): Term {
  return { kind: "text", text, number: mapped(text, leadingNumber), folds };
}

/** As a number, `2024-05-25` is 20240525. */
export function temporalTerm(kind: "datetime" | "time", text: Read<string>): Term {
  return { kind, text, number: mapped(text, (value) => leadingNumber(value.replace(/(?!^-)[^\d.]/g, ""))) };
}

export function truthTerm(truth: Read<boolean>): Term {
  return numberTerm(mapped(truth, (value) => (value ? ONE : ZERO)));
}

export function truthOf(term: Term): Read<boolean> {
  return mapped(term.number, (value) => !value.eq(ZERO));
}

/** NULL in, NULL out. */
export function mapped<A, Result>(read: Read<A>, apply: (value: A) => Result | null): Read<Result> {
  return (row) => {
    const value = read(row);
    return value === null ? null : apply(value);
  };
}

export function combined<A, B, Result>(a: Read<A>, b: Read<B>, apply: (a: A, b: B) => Result | null): Read<Result> {
  return (row) => {
    const [left, right] = [a(row), b(row)];
    return left === null || right === null ? null : apply(left, right);
  };
}

/** Negative, zero or positive. */
export function order(a: Term, b: Term): Read<number> {
  const either = (kind: Term["kind"]) => a.kind === kind || b.kind === kind;
  if (either("number")) return combined(a.number, b.number, (left, right) => left.cmp(right));
  if (either("datetime")) return combined(mapped(a.text, fullDatetime), mapped(b.text, fullDatetime), compareTexts);
  if (either("time")) return combined(mapped(a.text, seconds), mapped(b.text, seconds), (left, right) => left - right);
  if (a.folds || b.folds) return combined(mapped(a.text, fold), mapped(b.text, fold), compareTexts);
  return combined(a.text, b.text, compareTexts);
}

export function fold(text: string): string {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function compareTexts(a: string, b: string): number {
  return a === b ? 0 : Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** `'12abc'` is 12 and `'abc'` is 0. The bounds keep a row's text from making a number of any size. */
export function leadingNumber(text: string): Big {
  const found = /^\s*(?:\+|(-))?((?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:e[+-]?\d{1,3})?)/i.exec(text);
  return found ? new Big(`${found[1] ?? ""}${found[2]}`) : ZERO;
}

function fullDatetime(text: string): string | null {
  const found = /^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)?)?$/.exec(text);
  if (!found) return null;
  const parts = found.slice(1, 7).map((part = "") => part.padStart(2, "0"));
  return parts.join("") + (found[7] ?? "").padEnd(6, "0");
}

function seconds(text: string): number | null {
  const found = /^(-?)(\d+):(\d\d?)(?::(\d\d?(?:\.\d*)?))?$/.exec(text);
  return found && (found[1] ? -1 : 1) * (Number(found[2]) * 3600 + Number(found[3]) * 60 + Number(found[4] ?? 0));
}
