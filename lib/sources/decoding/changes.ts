/** Makes the changes that decoders return. */
import { LRUCache } from "lru-cache";
import { Refusal } from "../../base/errors.ts";
import type { DdlChange, LoadMarker, Operation, Provenance, RowChange, Shape } from "../../model/change.ts";
import type { Row } from "../../model/row.ts";

const shapes = new LRUCache<string, Shape>({ maxSize: 32 * 1024 * 1024, sizeCalculation: (_, text) => text.length });

export function internShape(shape: Shape): Shape {
  if (shape.columns.length === 0) throw new Refusal("The record's row has no columns.");
  return interned(shape);
}

/** For a record that names a table, and holds no row. */
export function tableShape(format: Shape["format"], database: string, table: string): Shape {
  return interned({ format, database, table, columns: [] });
}

function interned(shape: Shape): Shape {
  const text = JSON.stringify(shape);
  const known = shapes.get(text);
  if (!known) shapes.set(text, shape);
  return known ?? shape;
}

export function rowChange(
  kind: Operation,
  shape: Shape,
  before: Row | undefined,
  after: Row | undefined,
  { position, tso, transaction, commitMs, serverId, snapshot, load, numbering }: Provenance,
): RowChange {
  return { kind, shape, before, after, position, tso, transaction, commitMs, serverId, snapshot, load, numbering };
}

export function loadMarker(shape: Shape, from: Provenance): LoadMarker {
  return { kind: "load-marker", shape, ...from };
}

export function ddlChange(database: string, table: string, sql: string | undefined, from: Provenance): DdlChange {
  if (!sql) throw new Refusal("The record is a schema change without its statement.");
  return { kind: "ddl", database, table, sql, ...from };
}
