/** An ALTER that leaves every column and every value as it was may be passed by rows, in either direction. */
import { isDeepStrictEqual } from "node:util";
import { familyOf } from "../../model/column-type.ts";
import { keepsValues } from "../../schema/conversions.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { type Column, rowKey } from "../../schema/table.ts";

/** These can remove rows, or move them, with the same columns before and after. */
const MOVES_ROWS = new Set<DdlType>([
  DdlType.createTable,
  DdlType.truncateTable,
  DdlType.recoverTable,
  DdlType.renameTable,
  DdlType.dropPartition,
  DdlType.truncatePartition,
  DdlType.exchangePartition,
  DdlType.reorganizePartition,
]);
const DROPS_ROWS = /\b(?:IGNORE|TABLESPACE|BLACKHOLE)\b/i;

export function isHarmless({ type, sql, before, after, renamedColumns, replacedColumns }: TableDdl): boolean {
  if (!before || !after || renamedColumns || replacedColumns || MOVES_ROWS.has(type)) return false;
  // An unparsed statement has the same table before and after.
  if ((type === DdlType.other && before === after) || DROPS_ROWS.test(sql)) return false;
  const old = new Map(before.columns.map((column) => [column.name, column]));
  return (
    isDeepStrictEqual(rowKey(before), rowKey(after)) &&
    after.columns.length === old.size &&
    after.columns.every((column) => staysTheSame(old.get(column.name), column))
  );
}

/** A producer must also spell its values alike, since a row may be read under the other definition. */
export function staysTheSame(old: Column | undefined, column: Column): boolean {
  if (!old || (old.nullable && !column.nullable) || (column.autoIncrement && !old.autoIncrement)) return false;
  if (old.generated || column.generated) return isDeepStrictEqual(old, column);
  if (isDeepStrictEqual([old.type, old.charset], [column.type, column.charset])) return true;
  const family = familyOf(old.type);
  const isSpeltAlike = /integer|text|enum|set|decimal/.test(family) && old.type.scale === column.type.scale;
  return family === familyOf(column.type) && isSpeltAlike && keepsValues(old, column);
}
