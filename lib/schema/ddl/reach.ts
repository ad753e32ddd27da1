import type { DdlChange, Shape } from "../../model/change.ts";

/** Which tables a DDL may concern, judged from its words alone, and so erring towards too many. */
export interface DdlReach {
  /** Earlier rows are gone from under the table's name. */
  readonly wipes: boolean;
  touches(shape: Pick<Shape, "database" | "table">): boolean;
}

const COMMENT = /\/\*(?!!)[\s\S]*?(?:\*\/|$)/g;
const WORD = /`((?:[^`]|``)*)`|[\w$\u0080-\uffff]+/g;

export function reachOf({ sql, database, table }: Pick<DdlChange, "sql" | "database" | "table">): DdlReach {
  const words = [...sql.replace(COMMENT, " ").matchAll(WORD)].map(([word, quoted]) =>
    (quoted?.replaceAll("``", "`") ?? word).toLowerCase(),
  );
  const names = new Set([...words, table.toLowerCase()]);
  const [verb, object] = words;
  if (verb === "drop" && (object === "database" || object === "schema")) {
    return { wipes: true, touches: (shape) => names.has(shape.database.toLowerCase()) };
  }
  return {
    wipes:
      verb === "truncate" || ((verb === "drop" || verb === "rename") && (object === "table" || object === "tables")),
    touches: (shape) =>
      names.has(shape.table.toLowerCase()) && (shape.database === database || names.has(shape.database.toLowerCase())),
  };
}
