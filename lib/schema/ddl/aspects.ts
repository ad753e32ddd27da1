/** The aspects of a table's definition that a statement sets. Two that share none give the same table in either order. */
import { DdlType } from "../events.ts";
import { renamedColumns } from "./alter.ts";
import type { Effect } from "./follow.ts";
import type { Clause } from "./statement.ts";

/** A column is named in lower case. */
export type Aspect = "all" | "keys" | `column ${string}`;

const REPLACING = new Set<DdlType>([DdlType.createTable, DdlType.renameTable, DdlType.dropTable, DdlType.dropDatabase]);

export function aspectsOf({ type, clauses = [] }: Effect): Aspect[] {
  return REPLACING.has(type) ? ["all"] : clauses.flatMap(aspectsOfClause);
}

export function shareAspect(some: readonly Aspect[], others: readonly Aspect[]): boolean {
  return some.some((one) => others.some((other) => one === other || one === "all" || other === "all"));
}

export function columnAspect(name: string): Aspect {
  return `column ${name.toLowerCase()}`;
}

/** The names that it gives to columns, by adding or renaming them. */
export function namesGivenBy(clauses: readonly Clause[]): string[] {
  const added = clauses.flatMap((clause) =>
    clause.kind === "column" && clause.replaces === undefined ? clause.name : [],
  );
  return [...added, ...Object.values(renamedColumns(clauses))];
}

/** The names that it takes from columns, by dropping or renaming them. */
export function namesFreedBy(clauses: readonly Clause[]): string[] {
  const dropped = clauses.flatMap((clause) => (clause.kind === "drop-column" ? clause.name : []));
  return [...dropped, ...Object.keys(renamedColumns(clauses))];
}

/** The columns that the table cannot have had just before. */
export function newColumnsOf(clauses: readonly Clause[]): string[] {
  const sure = clauses.filter(({ conditional }) => !conditional);
  const freed = namesFreedBy(clauses).map(columnAspect);
  return namesGivenBy(sure).filter((name) => !freed.includes(columnAspect(name)));
}

/** Leaves out what has no bearing on rows, such as comments and plain indexes. */
function aspectsOfClause(clause: Clause): Aspect[] {
  switch (clause.kind) {
    case "column": {
      const columns = [clause.name, clause.replaces ?? clause.name].map(columnAspect);
      return clause.attributes.some(({ declares }) => declares) ? ["keys", ...columns] : columns;
    }
    case "drop-column":
    case "column-visibility":
      return [columnAspect(clause.name)];
    case "rename-column":
      return [clause.name, clause.newName].map(columnAspect);
    case "key":
      return clause.unique ? ["keys", ...clause.parts.flatMap(({ columns }) => columns.map(columnAspect))] : [];
    case "foreign-key":
      return ["keys", ...clause.columns.map(columnAspect)];
    case "drop-index":
    case "rename-index":
    case "drop-constraint":
      return ["keys"];
    case "convert":
      return ["all"];
    default:
      return [];
  }
}
