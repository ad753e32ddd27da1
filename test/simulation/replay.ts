/** The tables that a sink's reader ends up with. */

/** Replaying runs no ALTER, so it leaves out the columns that one has added. */
export const isAdded = (column) => /^c\d/.test(column);

export const tablesIn = async (sink) => sink.tables?.() ?? replayed(sink.events());

/** As a replica in safe mode would: a write replaces whatever has its primary key or its unique value. */
function replayed(events) {
  const tables = new Map();
  for (const { sql, op, table, ts, row, loadedSince } of events) {
    const rows = tables.get(table) ?? [];
    const keep = (stays, ...more) => tables.set(table, [...rows.filter(stays), ...more]);
    const renamed = /^RENAME TABLE (\w+)/.exec(sql ?? "")?.[1];
    if (renamed) tables.set(table, tables.get(renamed) ?? []).delete(renamed);
    else if (sql?.startsWith("TRUNCATE")) tables.set(table, []);
    else if (loadedSince) keep((old) => old.ts >= loadedSince);
    else if (op === "D") keep(({ id }) => id !== row.id);
    else if (op) keep(({ id, u }) => id !== row.id && (!u || u !== row.u), { ...row, ts });
  }
  return new Map([...tables].map(([name, rows]) => [name, rows.map(withoutAdded)]));
}

function withoutAdded({ ts, ...row }) {
  return Object.fromEntries(Object.entries(row).filter(([column]) => !isAdded(column)));
}
