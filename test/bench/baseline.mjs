// The function that people write themselves: no ordering, no checkpoint, and values as JSON.parse leaves them.
import { appendFileSync, createReadStream } from "node:fs";
import { join } from "node:path";

const [input, form, protocol, folder] = process.argv.slice(2);

const fromDebezium = ({ source, op, before, after }) => [source.db, source.table, op, after ?? before];
const read = {
  "canal-json": ({ database, table, type, data }) => [database, table, type, data[0]],
  debezium: ({ payload }) => fromDebezium(payload),
  "debezium-schemaless": fromDebezium,
  maxwell: ({ database, table, type, data }) => [database, table, type, data],
  dms: ({ metadata, data }) => [metadata["schema-name"], metadata["table-name"], metadata.operation, data],
}[form];

const field = (value) => (typeof value === "string" ? `"${value.replaceAll('"', '""')}"` : (value ?? "\\N"));
const write = {
  csv: ([db, table, op, row]) => [op[0], table, db, ...Object.values(row)].map(field).join(","),
  "canal-json": (_, record) => JSON.stringify(record),
  debezium: ([db, table, op, after], { old, es, ts }) =>
    JSON.stringify({ payload: { before: old?.[0] ?? null, after, source: { db, table, ts_ms: es }, op, ts_ms: ts } }),
}[protocol];

let [rest, count] = ["", 0];
const waiting = new Map();
function flush() {
  for (const [table, lines] of waiting) appendFileSync(join(folder, table), `${lines.join("\n")}\n`);
  waiting.clear();
}
for await (const chunk of createReadStream(input, { encoding: "utf8" })) {
  const lines = (rest + chunk).split("\n");
  rest = lines.pop();
  for (const line of lines) {
    const record = JSON.parse(line);
    const change = read(record);
    if (!waiting.has(change[1])) waiting.set(change[1], []);
    waiting.get(change[1]).push(write(change, record));
    // The largest batch that Lambda hands over.
    if (++count % 10_000 === 0) flush();
  }
}
flush();
