/** The rows of one data file, in canonical values. */
import { gunzipSync } from "node:zlib";
import { Refusal } from "../../base/errors.ts";
import type { Shape } from "../../model/change.ts";
import { tsoAt } from "../../model/position.ts";
import type { TableVersion } from "../../schema/events.ts";
import { createDecoder } from "../../sources/decode.ts";
import { Projection } from "../../transform/projection.ts";
import { csvRows } from "./csv-rows.ts";
import { type Lake, unreadable } from "./lake.ts";
import type { LakeRow } from "./lake-row.ts";
import type { LakeVersion } from "./schemas.ts";

export function rowReader({
  store,
  options,
  source,
}: Lake): (key: string, table: LakeVersion) => Promise<Iterator<LakeRow>> {
  const decode = createDecoder({ dms: source.dms });
  const { decimalHandling, bigintUnsignedHandling } = options.debezium;
  const debezium = {
    decimalHandling,
    bigintUnsignedHandling: bigintUnsignedHandling === "long" ? "long" : "precise",
  } as const;
  const terminator = options.terminator.endsWith("\n") ? "\n" : options.terminator;

  function* jsonRows(bytes: Buffer, { table, columns }: TableVersion): Generator<LakeRow> {
    const projections = new Map<Shape, Projection>();
    for (let start = 0, end = 0; start < bytes.length; start = end + terminator.length) {
      end = bytes.indexOf(terminator, start);
      if (end < 0) end = bytes.length;
      for (const change of decode(bytes.subarray(start, end))) {
        if (!("before" in change)) continue;
        const { kind, shape, position } = change;
        const projection =
          projections.get(shape) ?? new Projection(shape, table, columns, new Map(), { ...source, debezium });
        projections.set(shape, projection);
        const [before, after] = [change.before, change.after].map((row) => row && projection.apply(row));
        const commitTs = position ? tsoAt(position.high, position.low) : 0n;
        yield { kind, commitTs, before, after, partial: kind === "update" && projection.lackedColumns };
      }
    }
  }

  return async (key, table) => {
    const stored = await store.get(key);
    if (!stored) throw unreadable(key, "its index lists it, but it is missing.", "Restore it.");
    if (key.endsWith(".parquet"))
      return (await (await import("./parquet-rows.ts")).parquetRows(stored, table)).values();
    const bytes = key.endsWith(".gz") ? gunzipSync(stored) : stored;
    return located(key, /\.csv(?:\.gz)?$/.test(key) ? csvRows(bytes, table, options) : jsonRows(bytes, table));
  };
}

function* located(key: string, rows: Iterable<LakeRow>): Generator<LakeRow> {
  let count = 1;
  try {
    for (const row of rows) {
      yield row;
      count++;
    }
  } catch (error) {
    const isInput =
      error instanceof Refusal ||
      error instanceof SyntaxError ||
      (error as NodeJS.ErrnoException).code?.includes("ENCODING");
    throw isInput ? unreadable(`${key}, row ${count}`, (error as Error).message.replace(/\.?$/, ".")) : error;
  }
}
