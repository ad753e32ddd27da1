import { debeziumDdl, debeziumRow, START_MS } from "./records.ts";

const DML = /^(?:insert (?:ignore )?into|delete from|update) (\S+)/i;

/**
 * Runs statements on a real server, and gives the records that Debezium would send. As in a binlog, a statement's rows
 * are those of the table that it names. Rows are matched by `id`.
 */
export async function played(sql, database, statements, records = []) {
  await sql.query(`SET sql_mode = ''; CREATE DATABASE ${database}; USE ${database}`);
  let pos = records.length * 10;
  const place = () => ({ database, pos: ++pos, ms: START_MS + pos });
  records.push(debeziumDdl(`CREATE DATABASE ${database}`, { ...place(), table: "" }));
  for (const statement of statements) {
    const target = DML.exec(statement)?.[1];
    const rows = async () => (target ? (await sql.query(`SELECT * FROM ${target}`))[0] : []);
    const old = await rows();
    await sql.query(statement);
    const now = await rows();
    if (!target) records.push(debeziumDdl(statement, { ...place(), table: /table (\w+)/i.exec(statement)?.[1] ?? "" }));
    const at = { ...place(), table: target?.split(".").at(-1).replaceAll("`", "") };
    const only = (one, other) =>
      one.filter((row) => !other.some((twin) => JSON.stringify(twin) === JSON.stringify(row)));
    const [gone, come] = [only(old, now), only(now, old)];
    for (let row = 0; row < Math.max(gone.length, come.length); row++) {
      const [before, after] = [gone[row], come[row]];
      const images = before && after && before.id !== after.id ? [{ before }, { after }] : [{ before, after }];
      records.push(...images.map((image) => debeziumRow({ ...at, ...image, row })));
    }
  }
  return records;
}
