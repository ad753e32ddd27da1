/** What a script does to rows, found by reading a real MySQL after each statement, with no help from a binlog. */

const BINARY = /blob|binary|point/;

/** Each table's rows as docs/files.md says that CSV has them, apart from floats, which are given as numbers. */
async function rowsIn(sql, database) {
  const [columns] = await sql.query(
    `SELECT table_name AS owner, column_name AS name, data_type AS type FROM information_schema.columns
     WHERE table_schema = ? ORDER BY table_name, ordinal_position`,
    [database],
  );
  const asText = ({ name, type }) => {
    const column = sql.escapeId(name);
    if (BINARY.test(type)) return `REPLACE(TO_BASE64(${column}), '\\n', '') AS ${column}`;
    return `CAST(${column}${{ bit: " + 0", float: " + 0e0" }[type] ?? ""} AS CHAR) AS ${column}`;
  };
  const found = [];
  for (const [table, own] of Map.groupBy(columns, ({ owner }) => owner)) {
    const [rows] = await sql.query(`SELECT ${own.map(asText)} FROM ??.??`, [database, table]);
    found.push(...rows.map((row) => ({ table, ...row })));
  }
  return { rows: found, floats: columns.filter(({ type }) => type === "float" || type === "double") };
}

/**
 * Runs the script, whose statements each end a line. Gives `textOf`, which makes a row comparable, and as such texts
 * the rows that its INSERTs, UPDATEs and DELETEs wrote, those that they removed, and those that are left.
 */
export async function rowVersions(sql, database, script) {
  const [written, removed, floats] = [[], [], new Map()];
  const textOf = (row) =>
    JSON.stringify(row, (name, value) => {
      const type = value !== null && floats.get(`${row.table}.${name}`);
      return type ? (type === "float" ? Math.fround(value) : Number(value)) : value;
    });
  let present = [];
  for (const statement of script.replace(/^--.*/gm, "").trim().split(/;\n/)) {
    await sql.query(statement);
    const now = await rowsIn(sql, database);
    for (const { owner, name, type } of now.floats) floats.set(`${owner}.${name}`, type);
    const texts = now.rows.map(textOf);
    if (/^\s*(INSERT|UPDATE|DELETE)/.test(statement)) {
      written.push(...without(texts, present));
      removed.push(...without(present, texts));
    }
    present = texts;
  }
  return { textOf, written, removed, present };
}

/** Equal rows count one by one. */
export function without(texts, others) {
  const left = Map.groupBy(others, (text) => text);
  return texts.filter((text) => left.get(text)?.pop() === undefined);
}
