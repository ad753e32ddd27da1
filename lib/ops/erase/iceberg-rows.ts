/** The rows of an Iceberg table's data files, as changes. */
import type { DataFile } from "../../iceberg/data-file.ts";
import { currentSchema, fieldById, type TableMetadata } from "../../iceberg/metadata.ts";
import type { Columns, Field, Schema } from "../../iceberg/types.ts";
import type { Value } from "../../model/row.ts";
import { META_FIELDS } from "../../schema/lake-types.ts";
import type { Definition, LakeColumn, Notes } from "../../sinks/iceberg/properties.ts";
import { textReader } from "../../sinks/iceberg/publish/columns.ts";
import { columnsAmong, isUnfit } from "../readers/iceberg-tables.ts";
import { droppedName } from "./column-names.ts";
import { type HeldChange, placeOf } from "./holder.ts";

export interface RowReader {
  readonly fields: readonly Field[];
  readonly names: readonly string[];
  /** `columns` are those of `fields`. */
  valuesOf(columns: Columns, row: number): Value[];
}

/** What is known from elsewhere of columns that may have been dropped and added again. */
export interface Doubts {
  /** In lower case. Any value under these names may be the dropped column's. */
  readonly names: ReadonlySet<string>;
  /** Another table may have the name now, with other columns. */
  readonly isFormerName: boolean;
}

/** A field that is not in use has been dropped or has changed its type, and nothing says which. */
const isInUse = (id: number, { columns }: Definition) => columns.some((own) => own.id === id && !own.formerly);
const nameOf = ({ id, name }: Pick<Field, "id" | "name">, { columns }: Definition) =>
  (columns.find((own) => own.id === id)?.formerly ?? name).toLowerCase();

export function retiredNames(metadata: TableMetadata, { definition }: Notes): string[] {
  const retired = metadata.schemas.flatMap(({ fields }) => fields.filter(({ id }) => !isInUse(id, definition)));
  return retired.map(({ id }) => nameOf(fieldById(metadata, id) as Field, definition));
}

/** Reads `given`, and takes a column by its latest name. Where several fields have had one, the first with a value counts. */
export function rowReader(
  given: readonly Field[],
  metadata: TableMetadata,
  { definition }: Notes,
  doubts?: Doubts,
): RowReader {
  const fields = given.map(({ id }) => fieldById(metadata, id) as Field);
  const columns = columnsAmong(fields, definition);
  const order = [...columns, ...fields.filter((field) => isUnfit(field, definition)).slice(0, 1)];
  const places = order.map(({ id }) => fields.findIndex((field) => field.id === id));
  const textsOf = textReader(columns);
  const called = columns.map((column) => nameOf(column, definition));
  const present = definition.columns.flatMap(({ name, formerly }) => (formerly ? [] : name.toLowerCase()));
  const sources = [...new Set(called)].map((name) => {
    const cells = called.flatMap((other, cell) => (other === name ? cell : []));
    const used = cells.filter((cell) => isInUse((columns[cell] as LakeColumn).id, definition));
    const all = [...new Set([...used, ...cells])];
    const sure = doubts?.names.has(name) ? [] : doubts?.isFormerName && !present.includes(name) ? all : used;
    return { name, all, sure };
  });
  const unsure = sources.filter(({ all, sure }) => sure.length < all.length);
  return {
    fields,
    names: [...sources.map(({ name }) => name), ...unsure.map(({ name }) => droppedName(name))],
    valuesOf(read, row) {
      const texts = textsOf(
        places.map((place) => read[place] as Columns[number]),
        row,
      );
      const firstOf = (cells: number[]) => cells.reduce<Value>((found, cell) => found ?? texts[cell], null);
      return [
        ...sources.map(({ all }) => firstOf(all)),
        ...unsure.map(({ all, sure }) => (typeof firstOf(sure) === "string" ? null : firstOf(all))),
      ];
    },
  };
}

/** Those of a schema that the file was read in, and any that it has kept although they had been dropped. */
export function fieldsIn(file: DataFile, schema: Schema | undefined, metadata: TableMetadata, notes: Notes): Field[] {
  const { fields } = schema ?? currentSchema(metadata);
  const latestName = ({ id }: Field) => fieldById(metadata, id)?.name.toLowerCase();
  const taken = new Set(fields.map(latestName));
  const stored = (file.details.value_counts ?? []).flatMap(({ key }) => fieldById(metadata, key) ?? []);
  // A history is given no value for a column that came later, so its NULL there says nothing.
  if (notes.table.history && stored.length > 0)
    return fields.filter(({ id }) => stored.some((field) => field.id === id));
  return [...fields, ...stored.filter((field) => !taken.has(latestName(field)))];
}

/** A row of a history table. Gives `undefined` for one that says that the table was emptied. */
export function historyChange(
  names: readonly string[],
  values: readonly Value[],
): (HeldChange & { ts: bigint }) | undefined {
  const [letter, ts, seq] = META_FIELDS.map((name) => values[names.indexOf(name)]) as [
    "I" | "U" | "D" | "P" | "T",
    string,
    string,
  ];
  if (letter === "T") return undefined;
  // A partial update has NULL for what it left out.
  const row = letter === "P" ? values.map((value) => value ?? undefined) : values;
  const place = placeOf(letter === "P" ? "I" : letter, BigInt(ts), Number(seq));
  return { ...place, ts: BigInt(ts), names, ...(letter === "D" ? { before: row } : { after: row }) };
}
