/** The values by which two changes are seen to concern the same row, or the same place in a unique index. */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Image, Shape } from "../../model/change.ts";
import { ABSENT, Cells, NULL } from "../../model/row.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { tableId } from "../../schema/table.ts";
import { keysOf } from "../keys.ts";

const BOTH: readonly Image[] = ["before", "after"];

interface Key {
  readonly label: string;
  readonly cells: readonly number[];
  /** The images that can be superseded through this key, and those that can supersede them. */
  readonly yields: readonly Image[];
  readonly supersedes: readonly Image[];
  /** A unique value that holds a NULL equals no other. */
  readonly nullsDiffer: boolean;
}

export class KeyValues {
  private readonly catalog: Catalog;
  private readonly byShape = new Map<Shape, Key[]>();
  private readonly cells = new Cells();
  private readonly oldCells = new Cells();

  constructor(catalog: Catalog) {
    this.catalog = catalog;
  }

  of(change: LoggedChange, role: "yields" | "supersedes"): { image: Image; value: string }[] {
    const keys = this.byShape.get(change.shape) ?? keysToCompare(this.catalog, change.shape);
    this.byShape.set(change.shape, keys);
    const images = change.images();
    return BOTH.flatMap((image) => {
      const row = images[image];
      if (!row) return [];
      this.cells.load(row);
      this.oldCells.load(images.before ?? row);
      const values = keys.filter((key) => key[role].includes(image)).map((key) => this.valueOf(key));
      return values.flatMap((value) => (value === undefined ? [] : { image, value }));
    });
  }

  /** Whether this change leaves its row right, whatever older changes are missing. */
  settlesRow(change: LoggedChange): boolean {
    if (keysOf(this.catalog, change.shape).state !== "known") return false;
    const { after } = change.images();
    if (!after) return true;
    this.cells.load(after);
    const columns = this.catalog.get(change.shape.database, change.shape.table)?.columns ?? change.shape.columns;
    const stored = columns.filter((column) => !("generated" in column));
    return change.shape.columns.filter((_, cell) => this.cells.tag(cell) !== ABSENT).length >= stored.length;
  }

  private valueOf(key: Key): string | undefined {
    let value = key.label;
    for (const cell of key.cells) {
      // A minimal new image leaves an unchanged key out.
      const cells = this.cells.tag(cell) === ABSENT ? this.oldCells : this.cells;
      const tag = cells.tag(cell);
      if (key.nullsDiffer && (tag === ABSENT || tag === NULL)) return undefined;
      const text = cells.bytes.toString("latin1", cells.start(cell), cells.end(cell));
      value += tag === NULL ? "|" : `|${text.length}:${text}`;
    }
    return value;
  }
}

function keysToCompare(catalog: Catalog, shape: Shape): Key[] {
  const names = shape.columns.map(({ name }) => name.toLowerCase());
  const key = (columns: readonly string[], yields = BOTH, supersedes = BOTH, nullsDiffer = true): Key[] => {
    const wanted = columns.map((name) => name.toLowerCase());
    const cells = wanted.map((name) => names.indexOf(name));
    const label = JSON.stringify([tableId(shape.database, shape.table), yields.length, wanted]);
    return cells.includes(-1) ? [] : [{ label, cells, yields, supersedes, nullsDiffer }];
  };

  const keys = keysOf(catalog, shape);
  if (keys.state === "known") {
    const unique = keys.unique.filter((columns) => columns !== keys.rowKey);
    return [...key(keys.rowKey), ...unique.flatMap((columns) => key(columns, ["after"]))];
  }
  // Without a key, a row is all of its values, and only its deletion outdates it.
  if (keys.state === "none") return key(names, ["after"], ["before"], false);
  // Any column could be the key, so only rows that share no value are sure to be different rows.
  return names.flatMap((name) => key([name]));
}
