/** Decides, from a changefeed's selectors and masks, what becomes of each column. */
import { refuse } from "../config/refuse.ts";
import { IdleRules } from "./idle.ts";
import { jsonMask, type MaskedPath } from "./json/mask.ts";
import type { Mask } from "./masks.ts";
import { type ColumnMatcher, columnMatcher } from "./matcher.ts";
import type { Exposure } from "./rules.ts";
import type { Fate } from "./select.ts";

export interface Selector {
  readonly columns: ColumnMatcher;
  readonly idle: IdleRules;
}

export interface Masking extends Selector {
  readonly method: Mask;
}

const SECRECY: Readonly<Record<Exposure, number>> = { visible: 0, "partly masked": 1, masked: 2, hidden: 3 };

export function compileSelector(patterns: readonly string[]): Selector {
  const columns = columnMatcher(patterns);
  const withPath = columns.rules.find(({ path }) => path);
  if (withPath) refuse(`bad rule ${JSON.stringify(withPath.written)}: only a mask takes a JSON path`);
  return { columns, idle: new IdleRules("column selector", columns) };
}

export function compileMasking(patterns: readonly string[], method: Mask): Masking {
  const columns = columnMatcher(patterns);
  return { columns, method, idle: new IdleRules("mask", columns) };
}

/** The first mask of the whole column decides. Without one, the paths of all masks apply together. */
export function fateOf(column: string, selector: Selector | undefined, masks: readonly Masking[]): Fate {
  if (selector && !selector.columns.accepts(column)) return "hidden";
  const whole = masks.find(({ columns }) => columns.accepts(column));
  if (whole) return whole.method;
  const [first, ...others] = masks.flatMap(({ columns, method, idle }) =>
    columns
      .pathRules(column)
      .map((rule): MaskedPath => ({ text: rule.path.text, select: idle.watched(rule, rule.path.select), method })),
  );
  return first ? jsonMask([first, ...others]) : "visible";
}

export function exposureOf(fate: Fate): Exposure {
  return typeof fate === "string" ? fate : fate.paths ? "partly masked" : "masked";
}

/** Whether a column would show anything under the second fate that it does not under the first. */
export function reveals(was: Fate, is: Fate): boolean {
  const [before, after] = [was, is].map((fate) => (typeof fate === "string" ? undefined : fate.paths));
  if (before && after) return before.some((path) => !after.includes(path));
  return SECRECY[exposureOf(is)] < SECRECY[exposureOf(was)];
}
