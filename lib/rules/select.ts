/** Applies a selector and masks to one table's definition, and refuses what readers could not work with. */
import { Stop } from "../base/errors.ts";
import type { DispatchNeeds } from "../config/rules.ts";
import { namesIn } from "../schema/ddl/syntax.ts";
import { tokenize } from "../schema/sql-tokens.ts";
import { type Column, qualifiedName, quoteName, rowKey, type Table, uniqueKeys } from "../schema/table.ts";
import { type Mask, maskedColumn } from "./masks.ts";
import type { Selection } from "./rules.ts";

export type Fate = "visible" | "hidden" | Mask;

export function selectColumns(
  table: Table,
  fateOf: (column: string) => Fate,
  dispatch: DispatchNeeds | undefined,
  warn: (message: string) => void,
): Selection {
  const hidden = new Set<string>();
  const masks = new Map<string, (value: string) => string>();
  const redacted = new Set<string>();
  const columns = table.columns.flatMap((column) => {
    const fate = fateOf(column.name);
    if (fate === "visible") return column;
    if (fate === "hidden") {
      hidden.add(column.name);
      return [];
    }
    masks.set(column.name, fate.valuesOf(column));
    if (!fate.keepsIdentity) redacted.add(column.name);
    return maskedColumn(column, fate);
  });
  if (hidden.size === 0 && masks.size === 0) return { table, masks };

  const secret = new Set([...hidden, ...masks.keys()].map((name) => name.toLowerCase()));
  const survives = (key: readonly string[]) => !key.some((name) => hidden.has(name));
  const visible: Table = {
    ...table,
    columns: columns.map((column) => withoutDefaultOver(secret, column)),
    primaryKey: survives(table.primaryKey) ? table.primaryKey : [],
    indexes: table.indexes.filter((index) => survives(index.columns)),
  };
  refuseRedactedKey(visible, redacted);
  refuseLostDispatch(table, dispatch, [...hidden, ...redacted]);
  if (hidden.size === 0 || table.view) return { table: visible, masks };
  return { table: withUsableKey(table, visible, hidden, warn), masks };
}

/** Schema files and `pkNames` know only primary keys, so a unique key that stands in for one is shown as one. */
function withUsableKey(source: Table, visible: Table, hidden: Set<string>, warn: (message: string) => void): Table {
  if (visible.primaryKey.length > 0) return visible;
  const name = qualifiedName(source);
  if (visible.columns.length === 0) {
    throw new Stop("selector", `The column selector of ${name} keeps no column.`, 'Start its columns with "*".');
  }
  const key = rowKey({
    ...visible,
    columns: visible.columns.filter((column) => column.generated !== "virtual"),
    indexes: visible.indexes.filter((index) => !index.partial),
  });
  if (key.length > 0) return source.primaryKey.length > 0 ? { ...visible, primaryKey: key } : visible;

  const lost = rowKey(source).filter((column) => hidden.has(column));
  if (lost.length > 0) {
    throw new Stop(
      "selector",
      `The column selector of ${name} hides ${listed(lost)}, which leaves no usable key.`,
      "Keep the primary key or a whole unique key without NULLs, or mask the column with hash instead.",
    );
  }
  if (source.origin === "ddl") {
    throw new Stop(
      "selector",
      `${name} has no usable key, so its rows are told apart by all columns, and its selector hides ${listed([...hidden])}.`,
      "Give the table a primary key, or mask the column with hash instead.",
    );
  }
  warn(`No key of ${name} is known, so its column selector cannot be checked. Give a schema dump to have it checked.`);
  return visible;
}

function refuseRedactedKey(table: Table, redacted: Set<string>): void {
  const lost = [...redacted].filter((name) => uniqueKeys(table).some((key) => key.includes(name)));
  if (lost.length === 0) return;
  throw new Stop(
    "selector",
    `A mask redacts ${listed(lost)} of ${qualifiedName(table)}, which is part of a primary or unique key.`,
    'Use method = "hash", which keeps keys working.',
  );
}

function refuseLostDispatch(table: Table, dispatch: DispatchNeeds | undefined, gone: readonly string[]): void {
  const index = table.indexes.find(({ name }) => name.toLowerCase() === dispatch?.index?.toLowerCase());
  const indexed = dispatch?.index?.toLowerCase() === "primary" ? table.primaryKey : (index?.columns ?? []);
  const needed = [...(dispatch?.columns ?? []), ...indexed].map((name) => name.toLowerCase());
  const lost = gone.filter((name) => needed.includes(name.toLowerCase()));
  if (lost.length === 0) return;
  throw new Stop(
    "selector",
    `The dispatcher of ${qualifiedName(table)} partitions by ${listed(lost)}, which a column selector hides or a mask redacts.`,
    "Keep the column, mask it with hash, or dispatch by another.",
  );
}

/** A default such as `(RIGHT(card, 4))` would give a hidden name away, and could not be run downstream. */
function withoutDefaultOver(secret: Set<string>, column: Column): Column {
  const { default: value, ...rest } = column;
  if (value?.kind !== "expression") return column;
  return namesIn([...tokenize(value.text)]).some((name) => secret.has(name.toLowerCase())) ? rest : column;
}

function listed(names: readonly string[]): string {
  return names.map(quoteName).join(", ");
}
