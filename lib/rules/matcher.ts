/** Lists of `[!]pattern` rules, in which the last rule that matches decides and no match rejects. */

import { refuse, within } from "../config/refuse.ts";
import type { TableName } from "../schema/table.ts";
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

export interface ColumnMatcher {
  accepts(column: string): boolean;
  /** The rules, as written, that match none of these columns. */
  idleRules(columns: readonly string[]): string[];
}

/** Column names never depend on case. */
export function columnMatcher(patterns: readonly string[]): ColumnMatcher {
  const rules = readRules(patterns, (text) => readWholePattern(text, false));
  return {
    accepts: (column) => rules.findLast((rule) => rule.matches(column))?.accepts ?? false,
    idleRules: (columns) => rules.filter((rule) => !columns.some(rule.matches)).map((rule) => rule.written),
  };
}

function readRules<Rule>(patterns: readonly string[], read: (text: string) => Rule) {
  return patterns
    .map((pattern) => pattern.trim())
    .filter((written) => written !== "" && !written.startsWith("#"))
    .map((written) =>
      within(`bad rule ${JSON.stringify(written.slice(0, 200))}`, () => {
        if (written.length > MAX_RULE_LENGTH) refuse(`it is longer than ${MAX_RULE_LENGTH} characters; split it`);
        if (written.startsWith("@")) refuse("rules are not read from other files; list them here");
        const accepts = !written.startsWith("!");
        return { written, accepts, ...read(accepts ? written : written.slice(1)) };
      }),
    );
}

function readWholePattern(text: string, caseSensitive: boolean) {
  const pattern = readPattern(text, caseSensitive);
  const rest = text.slice(pattern.length);
  if (rest !== "") refuse(`${JSON.stringify(rest)} is left over; put backticks around a whole name that holds a dot`);
  return pattern;
}
