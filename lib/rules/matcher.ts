/** Lists of `[!]pattern` rules, in which the last rule that matches decides and no match rejects. */

import { refuse, within } from "../config/refuse.ts";
import type { TableName } from "../schema/table.ts";
import { type JsonPath, readPath } from "./json/path.ts";
import { readPattern } from "./pattern.ts";

/** MySQL's names have at most 64 characters; this leaves room for long alternations. */
const MAX_RULE_LENGTH = 16_384;

export type TableMatcher = (table: TableName) => boolean;

/** A `name` of `""` asks about the database, which only `!db.*` can reject. Bad syntax is a `UsageError`. */
export function tableMatcher(patterns: readonly string[], caseSensitive: boolean): TableMatcher {
  const rules = readRules(patterns, (text) => {
    const database = readPattern(text, caseSensitive);
    if (text[database.length] !== ".") refuse("expected <database>.<table>, such as shop.*");
    return { database, table: readWholePattern(text.slice(database.length + 1), caseSensitive) };
  });
  return ({ database, name }) =>
    rules.findLast(
      (rule) =>
        rule.database.matches(database) &&
        (name === "" ? rule.accepts || rule.table.matchesAll : rule.table.matches(name)),
    )?.accepts ?? false;
}

export interface ColumnRule {
  readonly written: string;
  /** Its pattern for the column's name, as written. */
  readonly name: string;
  readonly accepts: boolean;
  /** Set for a rule such as `profile.$.email`. */
  readonly path?: { readonly text: string; readonly select: JsonPath };
  matches(column: string): boolean;
}

export interface ColumnMatcher {
  readonly rules: readonly ColumnRule[];
  /** Whether it takes the whole column. */
  accepts(column: string): boolean;
  /** The rules with a path into the column that no later rule takes back. */
  pathRules(column: string): Required<ColumnRule>[];
}

/** Column names never depend on case. */
export function columnMatcher(patterns: readonly string[]): ColumnMatcher {
  const rules: ColumnRule[] = readRules(patterns, readColumnRule);
  const lastWhole = (column: string) => rules.findLastIndex((rule) => !rule.path && rule.matches(column));
  return {
    rules,
    accepts: (column) => rules[lastWhole(column)]?.accepts ?? false,
    pathRules: (column) =>
      rules.slice(lastWhole(column) + 1).filter((rule): rule is Required<ColumnRule> => rule.matches(column)),
  };
}

function readColumnRule(text: string, accepts: boolean): Omit<ColumnRule, "written" | "accepts"> {
  const { length, matches } = readPattern(text, false);
  const [name, rest] = [text.slice(0, length), text.slice(length)];
  if (rest === "") return { name, matches };
  if (!rest.startsWith(".$")) refuse(`${leftOver(rest)}, or for a JSON path write ${name}.$${rest}`);
  if (!accepts) refuse("a JSON path cannot be excluded; name the paths to mask");
  return { name, matches, path: { text: rest.slice(1), select: readPath(rest.slice(1)) } };
}

function readRules<Rule>(patterns: readonly string[], read: (text: string, accepts: boolean) => Rule) {
  return patterns
    .map((pattern) => pattern.trim())
    .filter((written) => written !== "" && !written.startsWith("#"))
    .map((written) =>
      within(`bad rule ${JSON.stringify(written.slice(0, 200))}`, () => {
        if (written.length > MAX_RULE_LENGTH) refuse(`it is longer than ${MAX_RULE_LENGTH} characters; split it`);
        if (written.startsWith("@")) refuse("rules are not read from other files; list them here");
        const accepts = !written.startsWith("!");
        return { written, accepts, ...read(accepts ? written : written.slice(1), accepts) };
      }),
    );
}

function readWholePattern(text: string, caseSensitive: boolean) {
  const pattern = readPattern(text, caseSensitive);
  const rest = text.slice(pattern.length);
  if (rest !== "") refuse(leftOver(rest));
  return pattern;
}

function leftOver(rest: string): string {
  return `${JSON.stringify(rest)} is left over; put backticks around a whole name that holds a dot`;
}
