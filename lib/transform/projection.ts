/** Carries rows of one shape into one table version: reorders, drops hidden cells, makes values canonical, masks. */

import type { SourceConfig } from "../config/config.ts";
import type { Shape } from "../model/change.ts";
import { ABSENT, Cells, LITERAL, NULL, PLAIN, type Row, RowBuilder } from "../model/row.ts";
import type { Column, Table } from "../schema/table.ts";
import { type ValueReader, valueReader } from "../sources/value-reader.ts";

interface Step {
  /** The cell of the producer's row. */
  readonly from: number;
  /** Left out where the shape lacks the column. */
  readonly reader: ValueReader | undefined;
  readonly mask: ((value: string) => string) | undefined;
  readonly untyped: boolean;
  readonly required: boolean;
}

const cells = new Cells();
const builder = new RowBuilder();

export class Projection {
  /** Whether the last row lacked a column, and whether one of those cannot have been NULL. */
  lackedColumns = false;
  lackedValues = false;
  private readonly steps: readonly Step[];
  /** The producer's layout is already the wanted one, so a row of canonical values is passed on untouched. */
  private readonly sameLayout: boolean;

  constructor(
    shape: Shape,
    table: Table,
    wanted: readonly Column[],
    masks: ReadonlyMap<string, (value: string) => string>,
    source: SourceConfig,
  ) {
    const places = new Map(shape.columns.map(({ name }, cell) => [name.toLowerCase(), cell]));
    const declared = new Map(table.columns.map((column) => [column.name, column]));
    this.steps = wanted.map(({ name, type, nullable }) => {
      const from = places.get(name.toLowerCase()) ?? -1;
      const [sent, column] = [shape.columns[from], declared.get(name)];
      const reader = sent && column && valueReader(shape, sent, column, source);
      return { from, reader, mask: masks.get(name), untyped: type.name === "unknown", required: nullable === false };
    });
    this.sameLayout =
      shape.columns.length === wanted.length && this.steps.every((step, cell) => step.from === cell && !step.mask);
  }

  /** Throws a `Refusal` for a value that cannot be read for certain. Hidden values are never looked at. */
  apply(row: Row): Row {
    const { steps } = this;
    cells.load(row);
    this.lackedColumns = false;
    this.lackedValues = false;
    let done = 0;
    if (this.sameLayout) {
      while (done < steps.length && this.keepsCell(steps[done] as Step)) done++;
      if (done === steps.length) return row;
    }

    builder.discard();
    if (done > 0) builder.cells(row.bytes, row.start, cells.end(done - 1));
    for (; done < steps.length; done++) this.addCell(steps[done] as Step);
    return builder.finish();
  }

  private keepsCell({ from, reader, untyped }: Step): boolean {
    const tag = cells.tag(from);
    if (tag === NULL) return true;
    if (tag === ABSENT || (tag === LITERAL && !untyped)) return false;
    return (reader as ValueReader).isCanonical(tag, cells.bytes, cells.start(from), cells.end(from));
  }

  private addCell({ from, reader, mask, untyped, required }: Step): void {
    const tag = reader ? cells.tag(from) : ABSENT;
    if (!reader || tag === ABSENT || tag === NULL) {
      this.lackedColumns ||= tag === ABSENT;
      this.lackedValues ||= tag === ABSENT && required;
      builder.range(tag, cells.bytes, 0, 0);
      return;
    }
    const start = cells.start(from);
    const end = cells.end(from);
    const canonical = reader.isCanonical(tag, cells.bytes, start, end);
    if (canonical && !mask) {
      builder.range(tag === LITERAL && !untyped ? PLAIN : tag, cells.bytes, start, end);
      return;
    }
    const text = cells.value(from) as string;
    const value = canonical ? text : reader.convert(text, tag === LITERAL);
    if (mask && value !== null) builder.value(mask(value));
    else if (untyped && tag === LITERAL) builder.literal(value);
    else builder.value(value);
  }
}
