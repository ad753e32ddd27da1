/** Online schema changes: what is kept of one, and the names that gh-ost and pt-online-schema-change give their tables. */
import type { TableName } from "./table.ts";

/** It bears the name of the real table. */
export interface Migration extends TableName {
  readonly shadow: string;
  /** The tool's tables, of this migration and of earlier ones. */
  readonly helpers: readonly string[];
  /** What was done to the shadow table, as statements on the real one. Left out once the migration is over. */
  readonly alters?: readonly { readonly sql: string; readonly database: string }[];
  /** Where the real table is between the two halves of the swap, or `""` if it has been dropped to make way. */
  readonly parkedAs?: string;
  /** The shadow table may be something other than an altered copy. */
  readonly doubtful?: boolean;
}

/** `gho` and `new` are shadow tables, and `del` and `old` the real table once it is swapped out. */
export type Suffix = "gho" | "ghc" | "ghk" | "del" | "new" | "old";

const MAX_NAME_LENGTH = 64;
/** pt-online-schema-change adds one until the name is free. */
const MAX_UNDERSCORES = 10;
const HELPER = /^_(.+?)(?:_\d{14}(?=_del$))?_(gho|ghc|ghk|del|new|old)$/s;

/** gh-ost's shadow, changelog and checkpoint tables, whose names nobody else would choose. */
export function isGhostTable(name: string): boolean {
  return HELPER.exec(name)?.[2]?.startsWith("gh") === true;
}

export function isHelperName(name: string, real: string, ...suffixes: Suffix[]): boolean {
  return suffixes.some((suffix) => {
    if (suffix === "new" || suffix === "old") {
      const prefixes = Array.from({ length: MAX_UNDERSCORES }, (_, at) => "_".repeat(at + 1));
      return prefixes.some((prefix) => name === `${prefix}${real}_${suffix}`.slice(0, MAX_NAME_LENGTH));
    }
    const [, stem = "", own] = HELPER.exec(name) ?? [];
    return own === suffix && (stem === real || (name.length === MAX_NAME_LENGTH && real.startsWith(stem)));
  });
}

/** The tables that one so named could be helping. A name that was cut to length does not tell. */
export function realNamesFor(name: string): string[] {
  const [, stem, suffix] = HELPER.exec(name) ?? [];
  if (stem === undefined) return [];
  const names = [stem];
  if (suffix === "new" || suffix === "old") for (let at = 0; stem[at] === "_"; at++) names.push(stem.slice(at + 1));
  return names;
}

export function mayBeCut(name: string): boolean {
  return name.startsWith("_") && name.length === MAX_NAME_LENGTH;
}
