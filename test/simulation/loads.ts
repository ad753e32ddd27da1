/** Where a history's loads fall, which changes are lost before them, and the records that they come as. */
import { debeziumDdl, debeziumRow, typed } from "../support/records.ts";

/**
 * Puts one to three `{ load: tables }` among the entries from `first` on. Transactions just before one may be `lost`,
 * and it then covers their tables. Debezium sends no row for an empty table, so nothing can mend a loss there.
 */
export function withLoads({ history, tablesAfter }, first, producer, random) {
  const places = Array.from({ length: random.between(1, 3) }, () => random.between(2, history.length));
  const entries = [];
  let from = first;
  for (const place of places.sort((a, b) => a - b)) {
    const isWhole = random.chance(0.7);
    const tables = isWhole ? tablesAfter.get(place) : [random.pick(tablesAfter.get(place))];
    const mended = new Set(
      tables.filter(({ rows }) => producer === "maxwell" || rows.length > 0).map(({ name }) => name[0]),
    );
    const lostFrom = random.pick([from, place, random.between(from, place)]);
    for (; from < place; from++) {
      const lost = from >= lostFrom && history[from].steps?.every(({ table }) => mended.has(table[0]));
      entries.push({ ...history[from], lost });
    }
    entries.push({ load: tables });
  }
  return [...entries, ...history.slice(from)];
}

/** Each gives `{ data }` for a record, with `row` if it holds one. */
export const LOADS = {
  /** All rows have the position at which the tables were read. With `described`, their definitions come first. */
  debezium(tables, { ms, pos, file }, described) {
    const at = { ms, pos, file, server: 0 };
    const statements = tables.flatMap(({ name, columns }) =>
      [
        `DROP TABLE IF EXISTS shop.${name}`,
        `CREATE TABLE ${name} (${columns.map((one) => `${one.name} ${one.type}`)}, PRIMARY KEY (id), UNIQUE KEY (u))`,
      ].map((sql) => ({ data: debeziumDdl(sql, { ...at, table: name, snapshot: true }) })),
    );
    const filled = tables.filter(({ rows }) => rows.length > 0);
    const rows = filled.flatMap(({ name: table, columns, rows }, number) =>
      rows.map((row, index) => {
        const [isFirst, isLast] = [index === 0, index === rows.length - 1];
        const ending = number === filled.length - 1 ? "last" : "last_in_data_collection";
        const snapshot = isLast ? ending : isFirst ? (number === 0 ? "first" : "first_in_data_collection") : "true";
        return {
          data: debeziumRow({ ...at, table, after: typed(row, columns), snapshot }),
          row: { op: "I", table, row },
        };
      }),
    );
    return [...(described ? statements : []), ...rows];
  },

  /** Nothing has a position, and `ts` is the second of sending. */
  maxwell: (tables, { ms }) =>
    tables.flatMap(({ name: table, columns, rows }) => {
      const record = (type, data) =>
        JSON.stringify({ database: "shop", table, type: `bootstrap-${type}`, ts: Math.floor(ms / 1000), data });
      return [
        { data: record("start", {}) },
        ...rows.map((row) => ({ data: record("insert", typed(row, columns)), row: { op: "I", table, row } })),
        { data: record("complete", {}) },
      ];
    }),
};
