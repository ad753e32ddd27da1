/** What an ALTER does to a table's rows that no record shows. Reasons reach sinks, so they name only visible columns. */
import { familyOf } from "../../model/column-type.ts";
import type { Rules } from "../../rules/rules.ts";
import { addedValue } from "../../schema/added-value.ts";
import { keepsValues } from "../../schema/conversions.ts";
import { renamedColumns } from "../../schema/ddl/alter.ts";
import type { Effect } from "../../schema/ddl/follow.ts";
import type { Clause, ColumnAction } from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import { tokenize } from "../../schema/sql-tokens.ts";
import { type Column, columnFinder, quoteName, rowKey, type Table } from "../../schema/table.ts";
import { typeText } from "../../schema/type-text.ts";

export interface Rewrite {
  readonly reason: string;
  /** A replica that runs the statement as it was gets the same rows. */
  readonly repeatable: boolean;
  /** The column, where it is about one. */
  readonly column?: string;
}

/** Their results depend on the moment, the server or the session. */
const VOLATILE = new RegExp(
  "^(?:NOW|SYSDATE|CUR(?:DATE|TIME)|(?:CURRENT|UTC)_\\w+|LOCALTIME(?:STAMP)?|UNIX_TIMESTAMP|FROM_UNIXTIME|RAND(?:OM_BYTES)?|" +
    "(?:UU|SYS_GU)ID(?:_SHORT|_V\\d)?|(?:SESSION_|SYSTEM_)?USER|CONNECTION_ID|DATABASE|SCHEMA|VERSION|NEXT(?:VAL)?|@)$",
);

/** Why a table is stale once a rename, its own or a column's, has changed that column's mask. */
export function remasked(column: string, keepsValues: boolean): string {
  return keepsValues
    ? `Column ${quoteName(column)} came under another mask, and older rows keep their old form.`
    : `Column ${quoteName(column)} came under a mask, and older rows lost its values.`;
}

export function rewrittenValues({ subject, before, after, clauses = [] }: Effect, rules: Rules): Rewrite[] {
  if (!before || !after) return [];
  const oldNames = new Map(Object.entries(renamedColumns(clauses)).map(([old, name]) => [name.toLowerCase(), old]));
  const declared = columnFinder(clauses.filter((clause) => clause.kind === "column"));
  const formerly = columnFinder(before.table.columns);
  const oldOf = ({ name }: Column) => {
    const clause = declared(name);
    return clause && clause.replaces === undefined ? undefined : formerly(oldNames.get(name.toLowerCase()) ?? name);
  };
  const inputs = before.constraints.find(({ kind }) => kind === "inputs")?.columns ?? [];
  const changedInputs = after.table.columns.filter((column) => {
    const old = oldOf(column);
    if (!old || !inputs.includes(old.name)) return false;
    const clause = declared(column.name);
    return !computesAlike(old, column) || changed(old, column, clause, false) !== undefined;
  });
  return after.table.columns.flatMap((column) => {
    const { name } = column;
    const exposure = rules.exposure(subject, name);
    if (exposure === "hidden" || column.generated === "virtual") return [];
    const clause = declared(name);
    const old = oldOf(column);
    if (old && old.name !== name && !rules.looksAlike([subject, old.name], [subject, name])) {
      return {
        reason: remasked(name, rules.exposure(subject, old.name) === exposure),
        repeatable: false,
      };
    }
    // Rows do not say that a key is AUTO_INCREMENT, but one that is declared so nearly always was.
    const wasCounter = before.table.origin === "rows" && old?.nullable === false;
    const found = old
      ? changed(wasCounter ? { ...old, autoIncrement: true } : old, column, clause, exposure === "masked")
      : added(column, exposure === "masked");
    if (found) return { ...found, column: name };
    if (!old || !column.generated || changedInputs.length === 0) return [];
    return {
      reason: `Generated column ${quoteName(name)} was computed anew, from a column that may have changed.`,
      repeatable: [column, ...changedInputs].every((one) => rules.exposure(subject, one.name) === "visible"),
      column: name,
    };
  });
}

/** An expression sees more of a column than its value: its digits, its bytes, what it equals, and a label's number. */
function computesAlike(old: Column, column: Column): boolean {
  const traitsOf = ({ type, charset = "utf8mb4", collation = "" }: Column) =>
    String([
      /float|datetime/.test(familyOf(type)) ? type.name : familyOf(type),
      type.scale,
      (type.zerofill || type.name === "bit") && type.length,
      /^(?:ascii|utf8)/.test(charset) || charset,
      /_(?:bin|cs)$/.test(collation),
    ]);
  const keepsNumbers = (old.type.labels ?? []).every((label, at) => column.type.labels?.[at] === label);
  return keepsNumbers && traitsOf(old) === traitsOf(column);
}

function added(column: Column, isMasked: boolean): Rewrite | undefined {
  const value = addedValue(column);
  if (value === null || (value !== undefined && !isMasked)) return undefined;
  const { autoIncrement, generated, default: fallback, type } = column;
  const isVolatile = [...tokenize(fallback?.kind === "literal" ? "" : (fallback?.text ?? ""))].some(({ key }) =>
    VOLATILE.test(key),
  );
  return {
    reason: `Column ${quoteName(column.name)} was added, and no record shows the values that older rows were given.`,
    repeatable: !isMasked && !autoIncrement && !isVolatile && (type.name !== "timestamp" || generated !== undefined),
  };
}

function changed(
  old: Column,
  column: Column,
  clause: ColumnAction | undefined,
  isMasked: boolean,
): Rewrite | undefined {
  const isRelabelled = column.type.labels !== undefined && old.collation !== column.collation;
  const isRetyped = clause !== undefined || old.charset !== column.charset || isRelabelled;
  const name = quoteName(column.name);
  const hasZone = old.type.name !== column.type.name && [old, column].some(({ type }) => type.name === "timestamp");
  if (clause && column.generated) {
    return {
      reason: `Generated column ${name} was declared anew, which may have changed its values.`,
      repeatable: !isMasked,
    };
  }
  if (column.autoIncrement && !old.autoIncrement) {
    return { reason: `Column ${name} became AUTO_INCREMENT, which numbers any NULL or 0 in it.`, repeatable: false };
  }
  // A mask works on a value's text, which more digits after the point would change.
  const keepsText =
    !isMasked ||
    ((old.type.scale ?? 0) === (column.type.scale ?? 0) &&
      (old.type.name === column.type.name || !/float|date/.test(old.type.name)));
  if (isRetyped && !(keepsValues(old, column) && keepsText)) {
    const target =
      typeText({ ...column.type, labels: undefined }) + (old.charset === column.charset ? "" : ` in ${column.charset}`);
    return {
      reason: `Column ${name} was converted${isMasked ? "" : ` to ${target}`}, which may have changed its values.`,
      repeatable: !isMasked && !hasZone,
    };
  }
  if (!old.nullable || column.nullable) return undefined;
  return {
    reason: `Column ${name} became NOT NULL, which may have replaced NULLs.`,
    repeatable: !isMasked && column.type.name !== "timestamp",
  };
}

/** ALTER IGNORE leaves out the rows that break a new rule. */
export function mayDropRows({ before, after, clauses = [] }: Effect): boolean {
  const addsRule = (clause: Clause) =>
    clause.kind === "check" ||
    clause.type === DdlType.partitionBy ||
    clause.type === DdlType.reorganizePartition ||
    (clause.kind === "column" && clause.attributes.some(({ declares }) => declares?.kind === "check"));
  if (clauses.some(addsRule)) return true;
  if (!before || !after) return false;
  const renamed = renamedColumns(clauses);
  const oldKeys = uniqueParts(
    before.table,
    (name) => columnFinder(Object.entries(renamed).map(([name, to]) => ({ name, to })))(name)?.to ?? name,
  );
  return uniqueParts(after.table).some((key) => !oldKeys.some((old) => old.every((part) => key.includes(part))));
}

/** Each unique key, as all that decides which values it takes for equal. */
function uniqueParts(table: Table, newName = (name: string) => name): string[][] {
  const find = columnFinder(table.columns);
  const keys = [{ columns: table.primaryKey, prefixes: undefined }, ...table.indexes.filter(({ unique }) => unique)];
  return keys
    .filter(({ columns }) => columns.length > 0)
    .map(({ columns, prefixes }) =>
      columns.map((name, at) => {
        const { charset = "utf8mb4", collation } = find(name) ?? {};
        return JSON.stringify([newName(name).toLowerCase(), prefixes?.[at] ?? 0, charset, collation]);
      }),
    );
}

/** Readers settle a row's older changes by the key that it had then. */
export function takesFromRowKey({ before, clauses = [] }: Effect, how: "drop" | "rename"): boolean {
  const dropped = clauses.flatMap((clause) => (clause.kind === "drop-column" ? clause.name : []));
  const isTaken = columnFinder(
    (how === "drop" ? dropped : Object.keys(renamedColumns(clauses))).map((name) => ({ name })),
  );
  const formerKeys =
    before?.constraints.filter(({ kind }) => kind === "former-key").flatMap(({ columns }) => columns) ?? [];
  return before !== undefined && [...rowKey(before.table), ...formerKeys].some(isTaken);
}
