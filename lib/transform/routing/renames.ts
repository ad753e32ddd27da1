/** A rename can take a table from one rule to another, and into or out of a merged table. */
import { createTableSql } from "../../schema/create-table.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { isSameName, qualifiedName, type TableName } from "../../schema/table.ts";
import { claim } from "./check.ts";
import { dropTarget } from "./databases.ts";
import { Merging } from "./merging.ts";
import { named, type RouterParts, type Stamp, send, sendAs } from "./parts.ts";

export function routeRename(parts: RouterParts, ddl: TableDdl, from: TableName, stamp: Stamp): void {
  const { tables, rules } = parts;
  const { subject, before } = ddl;
  const [old, target] = [rules.targetOf(from), rules.targetOf(subject)];
  const [isMerged, isIncluded] = [old.shard !== undefined || target.shard !== undefined, rules.includes(subject)];
  if (before?.view && ![old, target].every((name) => tables.targets.isFreeFor(from, name))) {
    if (tables.targets.of(from)) dropTarget(parts, { ...from, view: true }, stamp);
    return;
  }
  if (!before?.view) claim(from, tables, rules);
  if (isIncluded && old.shard !== undefined && target.shard !== undefined && isSameName(old, target)) {
    new Merging(parts).rename(from, subject, stamp);
    return;
  }
  // A table that leaves the filter is put aside under its new name, if that is free, and keeps it.
  if (isMerged || (!isIncluded && tables.targets.isTaken(target))) {
    replace(parts, ddl, from, stamp);
    return;
  }

  tables.targets.release(from);
  claim({ ...subject, ...(before?.view && { view: true }) }, tables, rules);
  if (isSameName(old, target)) return;
  const isMoved = !isSameName(old, from) || !isSameName(target, subject);
  const sql = isMoved ? `RENAME TABLE ${qualifiedName(old)} TO ${qualifiedName(target)}` : ddl.sql;
  const renamed = { sql, source: from, renamedFrom: old, before: named(before, old) };
  send(parts, { ...ddl, subject: target, after: named(ddl.after, target), ...renamed }, stamp);
}

/** No sink can carry rows into a merged table or out of one. So the table goes, and comes back empty. `rowsLeftBehind` marks it. */
function replace(parts: RouterParts, { subject, after }: TableDdl, from: TableName, stamp: Stamp): void {
  const { tables, rules } = parts;
  dropTarget(parts, from, stamp);
  if (!rules.includes(subject)) return;
  const target = claim(subject, tables, rules);
  if (after && target.shard !== undefined) new Merging(parts).define(after, stamp);
  else if (after) {
    const sql = createTableSql({ ...after, ...target });
    sendAs(parts, { type: DdlType.createTable, subject, sql, after }, target, stamp);
  }
}
