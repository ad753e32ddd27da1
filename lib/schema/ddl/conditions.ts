/** IF EXISTS and IF NOT EXISTS on clauses, as MariaDB and TiDB have them. Each asks about the table as it was before. */
import type { Entry } from "../catalog.ts";
import { columnFinder } from "../table.ts";
import { type Clause, PRIMARY } from "./statement.ts";

/** Leaves out what does nothing. A clause that drops or renames what is not there does nothing anyway. */
export function effectiveClauses(clauses: readonly Clause[], before: Entry | undefined): readonly Clause[] {
  if (!before || !clauses.some(({ conditional }) => conditional)) return clauses;
  const { table, constraints } = before;
  const [hasColumn, hasIndex] = [columnFinder(table.columns), columnFinder(table.indexes)];
  const isDropped = columnFinder(clauses.filter((clause) => clause.kind === "drop-index") as { name: string }[]);
  // Rows need not tell of a primary key. To follow none is safe, but a wrong one would merge rows.
  const mayHavePrimaryKey = table.primaryKey.length > 0 || table.origin === "rows";
  const hasKey = (name: string) => (name === PRIMARY ? mayHavePrimaryKey : hasIndex(name) && !isDropped(name));

  const declared = new Set<string>();
  function effective(clause: Clause): Clause[] {
    const id = `${clause.kind} ${nameOf(clause).toLowerCase()}`;
    const isRepeated = declared.has(id);
    declared.add(id);
    if (!clause.conditional) return [clause];
    const unless = (isIdle: unknown) => (isIdle ? [] : [clause]);
    switch (clause.kind) {
      case "column": {
        // A key that is declared with the column is judged by itself, and may be added where the column is not.
        const { replaces, from, to, type } = clause;
        const keys = clause.attributes.flatMap(({ declares }) =>
          declares?.kind === "key" ? effective({ ...declares, from, to, type, conditional: true }) : [],
        );
        if (replaces === undefined ? isRepeated || hasColumn(clause.name) : !hasColumn(replaces)) return keys;
        const attributes = clause.attributes.map((one) =>
          one.declares?.kind === "key" ? { ...one, declares: undefined } : one,
        );
        return [{ ...clause, attributes }, ...keys];
      }
      case "rename-column":
        return unless(!hasColumn(clause.name));
      case "key":
        return unless(isRepeated || hasKey(nameOf(clause)));
      case "foreign-key":
      case "check":
        return unless(nameOf(clause) !== "" && columnFinder(constraints)(nameOf(clause)));
      default:
        return [clause];
    }
  }
  return clauses.flatMap(effective);
}

function nameOf(clause: Clause): string {
  if (clause.kind === "key") return clause.name ?? clause.parts[0]?.columns[0] ?? "";
  return ("name" in clause && clause.name) || (clause.kind === "foreign-key" && clause.indexName) || "";
}
