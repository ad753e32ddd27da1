/**
 * Notices that selectors or masks have changed under rows that are already in the sink. Those rows keep their old form,
 * and under a hashed key a later update does not even find them.
 */
import type { Rules } from "../rules/rules.ts";
import { quoteName, rowKey, type Table, tableId } from "../schema/table.ts";
import type { Tables } from "./tables.ts";

const STILL_SHOWN = "A column is now hidden, and its rows from before the replay may still have it.";

/** For each table that the sink has, its columns that are not plainly visible. */
export type Treatments = [table: string, columns: [name: string, treatment: string][]][];

export interface Reselection {
  readonly table: Table;
  readonly hidesMore: boolean;
  /** Why its rows are stale, if they are. */
  readonly reason: string | undefined;
}

export function treatmentsIn(tables: Tables, rules: Rules, salt: string): Treatments {
  return delivered(tables, rules)
    .filter((table) => rules.covers(table))
    .map((table) => {
      const treatmentOf = rules.treatments(table, salt);
      const all = table.columns.map(({ name }): [string, string] => [name, treatmentOf(name)]);
      return [tableId(table.database, table.name), all.filter(([, treatment]) => treatment !== "visible")];
    });
}

/** Release 0.1 stored no treatments. Of its tables it can only be told whether they went out untouched. */
export function reselections(tables: Tables, rules: Rules, stored: Treatments | undefined, now: Treatments) {
  const [before, after] = [new Map(stored), new Map(now)];
  return delivered(tables, rules).flatMap((table): Reselection[] => {
    const id = tableId(table.database, table.name);
    if (!before.has(id) && !after.has(id)) return [];
    if (!stored && !tables.isPublishedAs(table)) return [];
    const [was, is] = [new Map(before.get(id)), new Map(after.get(id))];
    const changed = table.columns.map(({ name }) => name).filter((name) => was.get(name) !== is.get(name));
    const shown = changed.filter((name) => is.get(name) !== "hidden");
    if (changed.length === 0) return [];
    return [{ table, hidesMore: shown.length < changed.length, reason: reasonFor(table, shown) }];
  });
}

/** A merged table cannot hide a column in the rows of a shard that it has not met since a replay. */
export function outOfReach(tables: Tables, { table, hidesMore, reason }: Reselection): Reselection | undefined {
  const target = tables.targets.of(table);
  if (!hidesMore || target?.shard === undefined || !tables.isInherited(table)) return undefined;
  if (tables.targets.mergedInto(target)?.layoutOf(target.shard)) return undefined;
  return { table, hidesMore: false, reason: reason ?? STILL_SHOWN };
}

function delivered(tables: Tables, rules: Rules): Table[] {
  return tables.inSink().filter((table) => !table.view && rules.includes(table));
}

function reasonFor(table: Table, columns: readonly string[]): string | undefined {
  if (columns.length === 0) return undefined;
  const key = rowKey(table);
  const identifies = key.length === 0 || columns.some((name) => key.includes(name));
  return (
    `The selector, the mask or the mask's secret of ${columns.map(quoteName).join(", ")} has changed, and older rows keep their old form.` +
    (identifies ? " Rows are told apart by it, so one that changes is there twice." : "")
  );
}
