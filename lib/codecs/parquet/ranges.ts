/**
 * A number beyond its column's type means that the column has been widened unseen. Text formats hold it all the same.
 * A typed column could only show NULL, so there its row is refused.
 */
import { Refusal } from "../../base/errors.ts";
import type { ColumnType } from "../../model/column-type.ts";
import { Cells } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { LakeType } from "../../schema/lake-types.ts";
import { qualifiedName, quoteName } from "../../schema/table.ts";
import { AT_MOST } from "../field-styles.ts";
import type { TemplateField } from "../lines.ts";
import { type ParquetType, parquetType } from "./columns.ts";

interface Range {
  readonly cell: number;
  readonly name: string;
  readonly type: LakeType;
  /** Any shorter number fits. */
  readonly highest: Buffer;
  readonly encode: ParquetType["encode"];
}

const cells = new Cells();

export class NumberRanges {
  private readonly storedAs: (type: ColumnType) => LakeType;
  private readonly known = new WeakMap<TableVersion, readonly Range[]>();

  constructor(storedAs: (type: ColumnType) => LakeType) {
    this.storedAs = storedAs;
  }

  /** Throws a `Refusal`. An old row only says which row goes, so it is not looked at. */
  check({ table, after }: RowEvent): void {
    if (!after) return;
    cells.load(after);
    for (const { cell, name, type, highest, encode } of this.rangesOf(table)) {
      if (cells.end(cell) - cells.start(cell) < highest.length) continue;
      if (encode(cells.value(cell) as string) !== undefined) continue;
      throw new Refusal(
        `A value of column ${quoteName(name)} in ${qualifiedName(table.table)} is beyond the range of its type in the lake, ${type}. ` +
          "If the column has been widened, have the producer send that ALTER, or write a new lake with the current schema.",
      );
    }
  }

  /** They have the kernel leave to `check` each row that might fail it. */
  guards(table: TableVersion): TemplateField[] {
    return this.rangesOf(table).map(({ cell, highest }) => ({ style: AT_MOST, cell, text: highest }));
  }

  private rangesOf(table: TableVersion): readonly Range[] {
    const known = this.known.get(table);
    if (known) return known;
    const ranges = table.columns.flatMap((column, cell) => {
      const type = this.storedAs(column.type);
      const { highest, encode } = parquetType(type);
      if (highest === undefined) return [];
      return { cell, name: column.name, type, highest: Buffer.from(highest), encode };
    });
    this.known.set(table, ranges);
    return ranges;
  }
}
