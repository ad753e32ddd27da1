/**
 * Debezium gives the database of the table that a statement defines, and not the session's. So in
 * `CREATE TABLE other.x LIKE t`, nothing says where `t` is, and the catalog must tell.
 */
import type { Catalog } from "../catalog.ts";
import type { Statement, TableReference } from "./statement.ts";

export function withOtherTableFound(statement: Statement, catalog: Catalog): Statement {
  const found = (other: TableReference, subject: TableReference): TableReference => {
    if (isQualified(other) || !isQualified(subject) || subject.database !== statement.database) return other;
    const namesakes = catalog.entry(other) ? [] : catalog.tables().filter(({ name }) => name === other.name);
    return namesakes.length === 1 && namesakes[0] ? { ...other, database: namesakes[0].database } : other;
  };
  switch (statement.kind) {
    case "create-like":
      return { ...statement, like: found(statement.like, statement.table) };
    case "rename":
      return {
        ...statement,
        pairs: statement.pairs.map(([from, to]) => [statement.pairs.length === 1 ? found(from, to) : from, to]),
      };
    case "alter-table": {
      const clauses = statement.clauses.map((clause) =>
        clause.kind === "partition" && clause.exchange
          ? { ...clause, exchange: found(clause.exchange, statement.table) }
          : clause,
      );
      return { ...statement, clauses };
    }
    default:
      return statement;
  }
}

/** Whether the name, as written, means this table where `database` is the default. */
export function resolvesIn(database: string, table: TableReference): boolean {
  return isQualified(table) || table.database === database;
}

function isQualified({ from, to }: TableReference): boolean {
  return to - from > 1;
}
