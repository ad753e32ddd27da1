/** One entry of `filter.event-filters`. */

import { within } from "../config/refuse.ts";
import type { EventFilterConfig } from "../config/rules.ts";
import type { Operation } from "../model/change.ts";
import { qualifiedName, type Table, uniqueKeys } from "../schema/table.ts";
import { type EventKind, eventKinds } from "./event-kinds.ts";
import { bindCondition } from "./expression/bind.ts";
import { parseExpression } from "./expression/parse.ts";
import { regexMatcher } from "./pattern.ts";
import type { RowFilter } from "./rules.ts";

/** Which row image each expression reads. */
const EXPRESSIONS = {
  "ignore-insert-value-expr": ["insert", "after"],
  "ignore-delete-value-expr": ["delete", "before"],
  "ignore-update-old-value-expr": ["update", "before"],
  "ignore-update-new-value-expr": ["update", "after"],
} as const satisfies Record<string, [Operation, "before" | "after"]>;

type ExpressionKey = keyof typeof EXPRESSIONS;

export interface EventFilter {
  readonly kinds: ReadonlySet<EventKind>;
  matchesSql(sql: string): boolean;
  /** A row is dropped if any of these is true. */
  rowTests(table: Table): RowFilter[];
}

export function compileEventFilter(config: EventFilterConfig, warn: (message: string) => void): EventFilter {
  const sqlMatchers = (config["ignore-sql"] ?? []).map((source) =>
    within("ignore-sql", () => regexMatcher(`(?i)${source}`)),
  );
  const expressions = (Object.keys(EXPRESSIONS) as ExpressionKey[]).flatMap((key) => {
    const text = config[key]?.trim();
    return text ? { key, tree: within(key, () => parseExpression(text)) } : [];
  });
  const quietColumns = config["ignore-update-only-columns"] ?? [];

  return {
    kinds: within("ignore-event", () => eventKinds(config["ignore-event"] ?? [])),
    matchesSql: (sql) => sqlMatchers.some((matches) => matches(sql)),
    rowTests(table) {
      const tests = expressions.flatMap(({ key, tree }): RowFilter[] => {
        const condition = bindCondition(tree, table);
        if ("missing" in condition) {
          warn(`${key} drops no row of ${qualifiedName(table)}, which has no column ${condition.missing}.`);
          return [];
        }
        const [wanted, image] = EXPRESSIONS[key];
        return [
          (operation, before, after) => {
            const row = image === "before" ? before : after;
            return operation === wanted && row !== undefined && condition.holds(row);
          },
        ];
      });
      return quietColumns.length > 0 ? [...tests, changesOnly(quietColumns, table)] : tests;
    },
  };
}

function changesOnly(columns: readonly string[], table: Table): RowFilter {
  const listed = new Set(columns.map((name) => name.toLowerCase()));
  const keys = new Set(uniqueKeys(table).flat());
  const watched = table.columns.flatMap(({ name }, cell) =>
    keys.has(name) || !listed.has(name.toLowerCase()) ? cell : [],
  );
  return (operation, before, after) =>
    operation === "update" && !!before && !!after && watched.every((cell) => before[cell] === after[cell]);
}
