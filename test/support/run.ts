import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { parse as parseExactly } from "lossless-json";
import { tailrace } from "./cli.ts";
import { scratch } from "./scratch.ts";

export const CSV = "protocol=csv&output-field-header=true&include-commit-ts=true&date-separator=none";
export const hiding = (columns, matcher = "*.*") =>
  `[[sink.column-selectors]]\nmatcher = ["${matcher}"]\ncolumns = ${JSON.stringify(columns)}\n`;

/** Writes records, a configuration and a schema dump into `folder`, and gives the arguments of `tailrace run`. */
export function runArguments(
  records,
  { folder, options = CSV, sink = `file://${folder}/lake?${options}`, config, schema, args = [] },
) {
  const saved = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const input =
    typeof records === "string"
      ? records
      : saved("records.jsonl", Array.isArray(records) ? `${records.join("\n")}\n` : records);
  const files = [
    ...(config ? ["--config", saved("changefeed.toml", config)] : []),
    ...(schema ? ["--schema", saved("schema.sql", schema)] : []),
  ];
  return ["run", input, "--sink-uri", sink, "--json", ...files, ...args];
}

/** `records` is a list of them, the bytes of a file, or its path. */
export async function run(records, { folder = scratch(), env = {}, ...settings } = {}) {
  const result = await tailrace(runArguments(records, { folder, ...settings }), { env, cwd: folder });
  const printed = result.stdout.split("\n").filter(Boolean);
  const counts = printed.at(-1)?.startsWith('{"records"') ? JSON.parse(printed.pop()) : undefined;
  const lake = join(folder, "lake");
  return { ...result, counts, folder, lake, files: filesIn(lake), messages: printed.map(exactJson) };
}

/** Numbers that a double would round are kept as text. */
export function exactJson(text) {
  return parseExactly(text, null, (digits) => (/^-?\d{16,}$/.test(digits) ? digits : Number(digits)));
}

export function filesIn(folder, encoding = "utf8") {
  const paths = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder, { recursive: true }).sort() : [];
  const files = paths.filter((path) => !path.startsWith(".") && statSync(join(folder, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path), encoding)]));
}

/** By an outside reader, as `{ op, table, ts, ...values }` in the order of the files. */
export function csvRows(files) {
  const names = {
    "ticdc-meta$operation": "op",
    "ticdc-meta$table": "table",
    "ticdc-meta$schema": false,
    "ticdc-meta$commit-ts": "ts",
  };
  const cast = (value, { quoting }) => (value === "\\N" && !quoting ? null : value);
  const columns = (header) => header.map((name) => names[name] ?? name);
  return Object.entries(files).flatMap(([path, text]) => (path.endsWith(".csv") ? parse(text, { columns, cast }) : []));
}

/** Such as `I 1 a`. */
export const brief = (files) =>
  csvRows(files).map(({ table, ts, ...rest }) => Object.values(rest).map(String).join(" "));

export function schemaFiles(files) {
  return Object.entries(files).flatMap(([path, text]) => (path.includes("/schema_") ? exactJson(text) : []));
}

export async function query(lake, sql, args = []) {
  const { code, stdout, stderr } = await tailrace(["query", sql, "--lake", lake, "--json", ...args]);
  if (code !== 0) throw new Error(stderr);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
