/**
 * Carries rows of one shape into one table version: reorders, drops hidden cells, makes values canonical, masks.
 * The kernel takes every cell for which its reader has a shortcut. Only the rest become strings.
 */

import { copyWords, wordsOf } from "../base/words.ts";
import type { SourceConfig } from "../config/config.ts";
import type { Shape } from "../model/change.ts";
import { ABSENT, Cells, LITERAL, NULL, type Row, RowBuilder } from "../model/row.ts";
import type { Column, Table } from "../schema/table.ts";
import { type ValueReader, valueReader } from "../sources/value-reader.ts";
import { AS_IT_IS, NO_SHORTCUT } from "../sources/values/reader.ts";
import { rowKernel } from "./kernel/kernel.ts";
import { projectionBytes, type Step } from "./kernel/steps.ts";

interface Conversion extends Step {
  readonly reader: ValueReader | undefined;
  readonly mask: ((value: string) => string) | undefined;
  readonly isRequired: boolean;
}

const NO_CELLS: Row = { bytes: Buffer.alloc(0), start: 0, end: 0 };
const sent = new Cells();
const done = new Cells();
const builder = new RowBuilder();
let stepsInKernel: Buffer | undefined;

export class Projection {
  /** Whether the last row lacked a column, and whether one of those cannot have been NULL. */
  lackedColumns = false;
  lackedValues = false;
  /** For the kernel. */
  readonly steps: Buffer;
  /** Some rows may need nothing but the kernel. */
  readonly mayEndInKernel: boolean;
  private readonly kernel = rowKernel();
  /** Only a table that has gathered columns from many odd records does not. */
  private readonly fitsKernel: boolean;
  private readonly hasMasks: boolean;
  private readonly conversions: readonly Conversion[];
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
    this.conversions = wanted.map(({ name, type, nullable }) => {
      const from = places.get(name.toLowerCase()) ?? -1;
      const [sentColumn, column] = [shape.columns[from], declared.get(name)];
      const reader = sentColumn && column && valueReader(shape, sentColumn, column, source);
      return {
        from: reader ? from : -1,
        isUntyped: type.name === "unknown",
        shortcut: reader?.shortcut ?? NO_SHORTCUT,
        reader,
        mask: masks.get(name),
        isRequired: nullable === false,
      };
    });
    this.steps = projectionBytes(this.conversions, shape.columns.length);
    this.hasMasks = this.conversions.some(({ mask }) => mask !== undefined);
    this.fitsKernel = Math.max(wanted.length, shape.columns.length) <= this.kernel.at.MAX_CELLS;
    this.mayEndInKernel = this.fitsKernel && !this.hasMasks && this.conversions.every(({ from }) => from >= 0);
    this.sameLayout =
      shape.columns.length === wanted.length && this.conversions.every(({ from }, cell) => from === cell);
  }

  /** Throws a `Refusal` for a value that cannot be read for certain. Hidden values are never looked at. */
  apply(row: Row): Row {
    const { call, at, bytes, view } = this.kernel;
    this.lackedColumns = false;
    this.lackedValues = false;
    if (row.end - row.start > at.MAX_ROW_BYTES || !this.fitsKernel) return this.finish(row, NO_CELLS);
    if (stepsInKernel !== this.steps) bytes.set(this.steps, at.PROJECTION);
    stepsInKernel = this.steps;
    copyWords(wordsOf(row.bytes), row.start, row.end, view, at.ROW);
    const outcome = call.projectRow(row.end - row.start);
    if (outcome === at.UNTOUCHED && this.sameLayout && !this.hasMasks) return row;

    const end = call.packRow();
    if (this.hasMasks || (outcome !== at.UNTOUCHED && outcome !== at.DONE))
      return this.finish(row, { bytes, start: at.PACKED, end });
    builder.discard();
    builder.words(view, at.PACKED, end);
    return builder.finish();
  }

  /** `begun` has the cells that the kernel has done. */
  private finish(row: Row, begun: Row): Row {
    const { conversions } = this;
    sent.load(row);
    done.load(begun);
    builder.discard();
    for (let cell = 0; cell < conversions.length; cell++) {
      const conversion = conversions[cell] as Conversion;
      const tag = done.tag(cell);
      if (tag === ABSENT) this.addConverted(conversion);
      else if (conversion.mask && tag !== NULL) builder.value(conversion.mask(done.value(cell) as string));
      else builder.copy(done, cell);
    }
    return builder.finish();
  }

  private addConverted({ from, isUntyped, shortcut, reader, mask, isRequired }: Conversion): void {
    const tag = from < 0 ? ABSENT : sent.tag(from);
    if (tag === ABSENT || tag === NULL) {
      this.lackedColumns ||= tag === ABSENT;
      this.lackedValues ||= tag === ABSENT && isRequired;
      builder.range(tag, sent.bytes, 0, 0);
    } else if (shortcut === AS_IT_IS && tag !== LITERAL && !mask) {
      builder.copy(sent, from);
    } else {
      const value = (reader as ValueReader).convert(sent.value(from) as string, tag === LITERAL);
      if (mask) builder.value(mask(value));
      else if (isUntyped && tag === LITERAL) builder.literal(value);
      else builder.value(value);
    }
  }
}
