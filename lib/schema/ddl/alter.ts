/**
 * Applies clauses to a table as MySQL does: all at once, so that each refers to the names from before the statement.
 * The source has already run the statement, so a clause that does not fit what is known is never an error.
 */
import type { Encoding, Entry } from "../catalog.ts";
import { type Column, columnFinder, type Table } from "../table.ts";
import { convertedColumn, declaredColumn, encodingOf } from "./columns.ts";
import { columnDefault } from "./defaults.ts";
import { alterKeys } from "./keys.ts";
import type { Clause, ColumnAction, Options } from "./statement.ts";

/** CREATE TABLE is this, on a table with no columns. `database` gives the encoding that `DEFAULT` stands for. */
export function alterTable(before: Entry, clauses: readonly Clause[], database: Encoding | undefined): Entry {
  const old = before.table;
  const declared = clauses.flatMap((clause) => ("options" in clause ? clause.options : []));
  const options: Options = Object.assign({}, ...declared);
  const encoding = encodingOf(options, options.charset === "default" ? database : old);
  const conversion = clauses.find((clause) => clause.kind === "convert");
  const converted = conversion && encodingOf(conversion.options, database);

  const columns = alterColumns(old.columns, clauses, encoding);
  const table: Table = {
    ...old,
    ...encoding,
    comment: (options.comment ?? old.comment) || undefined,
    columns: converted ? columns.map((column) => convertedColumn(column, converted)) : columns,
  };
  const renamed = new Map(Object.entries(renamedColumns(clauses)).map(([name, to]) => [name.toLowerCase(), to]));
  const dropped = columnFinder(clauses.filter((clause) => clause.kind === "drop-column") as { name: string }[]);
  const newName = (name: string) => (dropped(name) ? undefined : (renamed.get(name.toLowerCase()) ?? name));
  return alterKeys({ table, constraints: before.constraints }, clauses, newName);
}

/** New name by old name. */
export function renamedColumns(clauses: readonly Clause[]): Record<string, string> {
  const pairs = clauses.flatMap((clause) => {
    if (clause.kind === "rename-column") return [[clause.name, clause.newName] as const];
    return clause.kind === "column" && clause.replaces !== undefined ? [[clause.replaces, clause.name] as const] : [];
  });
  return Object.fromEntries(pairs.filter(([from, to]) => from !== to));
}

function alterColumns(old: readonly Column[], clauses: readonly Clause[], encoding: Encoding): Column[] {
  const find = columnFinder(old);
  const changed = new Map<Column | undefined, Column | undefined>(old.map((column) => [column, column]));
  const placed: ColumnAction[] = [];
  for (const clause of clauses) {
    const column = "name" in clause && clause.name !== undefined ? find(clause.name) : undefined;
    const current = changed.get(column);
    if (clause.kind === "drop-column") changed.delete(column);
    else if (clause.kind === "rename-column" && current) changed.set(column, { ...current, name: clause.newName });
    else if (clause.kind === "set-default" && current && !current.autoIncrement) {
      changed.set(column, { ...current, default: columnDefault(clause.value, current) });
    } else if (clause.kind === "column") {
      const replaced = clause.replaces === undefined ? undefined : find(clause.replaces);
      if (replaced && !clause.place) changed.set(replaced, declaredColumn(clause, encoding));
      else {
        changed.delete(replaced);
        placed.push(clause);
      }
    }
  }

  // A name can be taken already: by rows that came before the DDL, or by a column whose DROP has not been seen.
  const renamed = [...changed].flatMap(([before, after]) => (after && after.name !== before?.name ? after : []));
  const claimant = columnFinder<{ name: string }>([...renamed, ...placed]);
  const keepsName = (column: Column) => (claimant(column.name) ?? column) === column;
  const columns = old.flatMap((column) => changed.get(column) ?? []).filter(keepsName);
  for (const action of placed) columns.splice(placeOf(action, columns), 0, declaredColumn(action, encoding));
  return columns;
}

function placeOf({ place }: ColumnAction, columns: readonly Column[]): number {
  if (!place) return columns.length;
  const after = place.after?.toLowerCase();
  return after === undefined ? 0 : columns.findIndex(({ name }) => name.toLowerCase() === after) + 1 || columns.length;
}
