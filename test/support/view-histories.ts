/** Histories that are hard on the latest-state views, with the rows that MySQL holds after each. */
import { canalDdl, canalRow } from "./records.ts";

function history(table, types, pkNames) {
  const definitions = Object.entries(types).map((column) => column.join(" "));
  const key = pkNames.length > 0 ? [`PRIMARY KEY (${pkNames})`] : [];
  const records = [canalDdl(`CREATE TABLE ${table} (${[...definitions, ...key]})`, { table })];
  const image = (values) => values && Object.fromEntries(Object.keys(types).map((name, at) => [name, values[at]]));
  const change = (before, after) =>
    records.push(canalRow({ table, types, pkNames, before: image(before), after: image(after) }));
  return { records, change, ddl: (sql) => records.push(canalDdl(sql, { table })) };
}

const MOMENTS = ["1969-12-31 23:59:59.999998", "1969-12-31 23:59:59.999999", "2026-01-31 10:00:00.000100"];

function closeTimes(table, pkNames) {
  const { records, change, ddl } = history(table, { at: "datetime(6)", v: "int" }, pkNames);
  for (const at of [...MOMENTS, "2026-01-31 10:00:00.000200"]) change(undefined, [at, 1]);
  change(["2026-01-31 10:00:00.000200", 1], undefined);
  change(["2026-01-31 10:00:00.000300", 1], undefined);
  ddl(`RENAME TABLE ${table} TO ${table}_2`);
  return { table: `${table}_2`, records, rows: MOMENTS.map((at) => [at, "1"]) };
}

function zeroDates() {
  const { records, change } = history("zeros", { day: "date", v: "int" }, ["day"]);
  for (const [v, day] of ["0000-00-00", "2026-00-00", "2026-02-30"].entries()) change(undefined, [day, v]);
  change(["2026-00-00", 1], undefined);
  return { table: "zeros", records, rows: ["0", "2"].map((v) => [null, v]) };
}

/** The old type and value, and the new. */
const CONVERSIONS = [
  ["int", "20260131", "date", "2026-01-31"],
  ["bigint", "20260131235958", "datetime", "2026-01-31 23:59:58"],
  ["decimal(10,2)", "20260131.00", "date", "2026-01-31"],
  ["date", "2026-01-31", "int", "20260131"],
  ["datetime", "2026-01-31 23:59:58", "bigint", "20260131235958"],
  ["datetime", "2026-01-31 23:59:58", "varchar(40)", "2026-01-31 23:59:58"],
  ["datetime", "2026-01-31 23:59:58", "date", "2026-01-31"],
  ["date", "0000-00-00", "varchar(40)", "0000-00-00"],
  ["varchar(40)", "2026-01-31 00:00:00", "date", "2026-01-31"],
  ["varchar(40)", " 12.0", "int", "12"],
  ["double", "1.5", "varchar(40)", "1.5"],
  ["float", "100", "varchar(40)", "100"],
  ["double", null, "varchar(40)", null],
  ["bigint unsigned", "18446744073709551615", "varchar(40)", "18446744073709551615"],
  ["int unsigned", "4294967295", "decimal(12,1)", "4294967295.0"],
  ["varbinary(8)", "12", "int", "12"],
];

function converted(table, conversions) {
  const types = Object.fromEntries(conversions.map(([type], at) => [`v${at}`, type]));
  const { records, change, ddl } = history(table, { id: "int", ...types }, ["id"]);
  change(undefined, [1, ...conversions.map(([, value]) => value)]);
  ddl(`ALTER TABLE ${table} ${conversions.map(([, , type], at) => `MODIFY v${at} ${type}`)}`);
  return { table, records, rows: [["1", ...conversions.map(([, , , value]) => value)]] };
}

const KINDS = ["int", "bigint unsigned", "decimal(9,2)", "float", "double", "date", "datetime(6)", "text", "blob"];
const everyPair = KINDS.flatMap((from) => KINDS.map((to) => [from, null, to, null]));

export const VIEW_HISTORIES = [
  closeTimes("keyed", ["at"]),
  closeTimes("keyless", []),
  zeroDates(),
  converted("altered", CONVERSIONS),
  converted("pairs", everyPair),
];
