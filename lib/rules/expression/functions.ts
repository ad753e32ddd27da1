/** The operators and functions of value filters, with SQL's three-valued logic. */
import Big from "big.js";
import { RE2JS } from "re2js";
import { regexMatcher } from "../pattern.ts";
import {
  combined,
  fold,
  mapped,
  numberTerm,
  order,
  type Read,
  type Term,
  temporalTerm,
  textTerm,
  truthOf,
  truthTerm,
  ZERO,
} from "./terms.ts";

/** The parser has checked how many arguments there are. */
export type Build = (args: [Term, Term, Term, ...Term[]]) => Term;

const comparison =
  (holds: (sign: number) => boolean): Build =>
  ([a, b]) =>
    truthTerm(mapped(order(a, b), holds));
const arithmetic =
  (apply: (a: Big, b: Big) => Big): Build =>
  ([a, b]) =>
    numberTerm(combined(a.number, b.number, apply));
const division =
  (apply: (a: Big, b: Big) => Big): Build =>
  ([a, b]) =>
    numberTerm(combined(a.number, b.number, (left, right) => (right.eq(ZERO) ? null : apply(left, right))));
const ofText =
  (apply: (text: string) => string): Build =>
  ([a]) =>
    textTerm(mapped(a.text, apply), a.folds);
const measure =
  (apply: (text: string, term: Term) => number): Build =>
  ([a]) =>
    numberTerm(mapped(a.text, (text) => new Big(apply(text, a))));
const datePart =
  (at: number): Build =>
  ([a]) =>
    numberTerm(
      mapped(
        mapped(a.text, (text) => /^(\d{4})-(\d\d)-(\d\d)/.exec(text)?.[at] ?? null),
        (part) => new Big(part),
      ),
    );

const isNull: Build = ([a]) => truthTerm((row) => a.text(row) === null);
const modulo = division((a, b) => a.mod(b));

export const OPERATORS = new Map<string, Build>(
  Object.entries({
    and: ([a, b]) => junction(false, [truthOf(a), truthOf(b)]),
    or: ([a, b]) => junction(true, [truthOf(a), truthOf(b)]),
    xor: ([a, b]) => truthTerm(combined(truthOf(a), truthOf(b), (left, right) => left !== right)),
    not: ([a]) => truthTerm(mapped(truthOf(a), (value) => !value)),
    "=": comparison((sign) => sign === 0),
    "!=": comparison((sign) => sign !== 0),
    "<": comparison((sign) => sign < 0),
    "<=": comparison((sign) => sign <= 0),
    ">": comparison((sign) => sign > 0),
    ">=": comparison((sign) => sign >= 0),
    "<=>": nullSafeEqual,
    "is null": isNull,
    "is true": ([a]) => is(truthOf(a), true),
    "is false": ([a]) => is(truthOf(a), false),
    in: ([a, ...items]) =>
      junction(
        true,
        items.map((item) => mapped(order(a, item), (sign) => sign === 0)),
      ),
    between: ([a, low, high]) =>
      junction(
        false,
        [order(low, a), order(a, high)].map((read) => mapped(read, (sign) => sign <= 0)),
      ),
    like,
    regexp: ([a, { constant = "" }]) =>
      truthTerm(mapped(a.text, regexMatcher(constant, a.folds ? RE2JS.CASE_INSENSITIVE : 0))),
    negate: ([a]) => numberTerm(mapped(a.number, (value) => value.neg())),
    "+": arithmetic((a, b) => a.plus(b)),
    "-": arithmetic((a, b) => a.minus(b)),
    "*": arithmetic((a, b) => a.times(b)),
    "/": division((a, b) => a.div(b)),
    div: division((a, b) => a.minus(a.mod(b)).div(b)),
    mod: modulo,
  } satisfies Record<string, Build>),
);

const unary = (build: Build) => ({ arity: [1, 1] as const, build });

export const FUNCTIONS = new Map<string, { arity: readonly [least: number, most: number]; build: Build }>(
  Object.entries({
    abs: unary(([a]) => numberTerm(mapped(a.number, (value) => value.abs()))),
    char_length: unary(measure((text) => [...text].length)),
    coalesce: { arity: [1, Infinity], build: coalesce },
    concat: { arity: [1, Infinity], build: concat },
    date: unary(([a]) =>
      temporalTerm(
        "datetime",
        mapped(a.text, (text) => text.slice(0, 10)),
      ),
    ),
    day: unary(datePart(3)),
    ifnull: { arity: [2, 2], build: coalesce },
    isnull: unary(isNull),
    left: { arity: [2, 2], build: cut((letters, count) => letters.slice(0, count)) },
    length: unary(measure((text, { binary }) => Buffer.byteLength(text, binary ? "latin1" : "utf8"))),
    lower: unary(ofText((text) => text.toLowerCase())),
    mod: { arity: [2, 2], build: modulo },
    month: unary(datePart(2)),
    right: { arity: [2, 2], build: cut((letters, count) => letters.slice(-count)) },
    trim: unary(ofText((text) => text.replace(/^ +|(?<! ) +$/g, ""))),
    upper: unary(ofText((text) => text.toUpperCase())),
    year: unary(datePart(1)),
  }),
);

/** OR is decided by a true part and AND by a false one. Failing that, a NULL part makes it NULL. */
function junction(decisive: boolean, parts: readonly Read<boolean>[]): Term {
  return truthTerm((row) => {
    let result: boolean | null = !decisive;
    for (const part of parts) {
      const value = part(row);
      if (value === decisive) return decisive;
      if (value === null) result = null;
    }
    return result;
  });
}

function is(truth: Read<boolean>, wanted: boolean): Term {
  return truthTerm((row) => truth(row) === wanted);
}

function nullSafeEqual([a, b]: Parameters<Build>[0]): Term {
  const sign = order(a, b);
  return truthTerm((row) => {
    const found = sign(row);
    return found === null ? a.text(row) === null && b.text(row) === null : found === 0;
  });
}

function like([a, { constant = "" }]: Parameters<Build>[0]): Term {
  const prepare = a.folds ? fold : (text: string) => text;
  const source = prepare(constant).replace(/\\(.)|./gsu, (all, escaped) =>
    all === "%" ? ".*" : all === "_" ? "." : RE2JS.quote(escaped ?? all),
  );
  return truthTerm(mapped(mapped(a.text, prepare), regexMatcher(`^${source}$`, RE2JS.DOTALL)));
}

function coalesce(args: readonly Term[]): Term {
  const first =
    <T>(reads: Read<T>[]): Read<T> =>
    (row) =>
      reads.reduce<T | null>((found, read) => found ?? read(row), null);
  if (args.every(({ kind }) => kind === "number")) return numberTerm(first(args.map(({ number }) => number)));
  return textTerm(
    first(args.map(({ text }) => text)),
    args.some(({ folds }) => folds),
  );
}

function concat(args: readonly Term[]): Term {
  const joined: Read<string> = (row) => {
    const parts = args.map(({ text }) => text(row));
    return parts.includes(null) ? null : parts.join("");
  };
  return textTerm(
    joined,
    args.some(({ folds }) => folds),
  );
}

function cut(take: (letters: string[], count: number) => string[]): Build {
  const apply = (text: string, count: Big) => (count.lt(1) ? "" : take([...text], count.round().toNumber()).join(""));
  return ([a, count]) => textTerm(combined(a.text, count.number, apply), a.folds);
}
