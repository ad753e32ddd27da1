/** Lays the images of one change out alike, as its shape promises. */

import { Refusal } from "../../base/errors.ts";
import type { Operation, Provenance, RowChange, Shape } from "../../model/change.ts";
import { ABSENT, Cells, NULL, type Row, RowBuilder } from "../../model/row.ts";
import type { Field } from "../json/field.ts";
import type { Image, Layout } from "../json/images.ts";
import { rowChange } from "./changes.ts";
import { MAIN_IMAGE, NO_ROW, OLD_IMAGE, TAKES_NOTHING, TAKES_NULL } from "./recipe-words.ts";

const builder = new RowBuilder();
const mainCells = new Cells();
const oldCells = new Cells();

/** One of the images as it is, or none; or for each column its cell among the main image's and then the old one's. */
export type Arrangement = number | readonly number[];

/** The column of each cell. A cell that belongs to none is left out. */
type Names = readonly (string | undefined)[];

/** How a producer's images of one kind of change are to be read. */
export interface Spelling {
  readonly kind: Operation;
  /** A column that only the old image has became NULL. Otherwise it is absent. */
  readonly omitsNulls?: boolean;
  /** The old image has only what has changed. Otherwise what it lacks is absent. */
  readonly omitsUnchanged?: boolean;
}

/** How the cells of images with two given layouts become rows of one shape. */
export class Pairing {
  readonly shape: Shape;
  readonly before: Arrangement;
  readonly after: Arrangement;
  private readonly kind: Operation;

  /** `old` counts through the main image's cells too, and is left out where there is no old row. */
  constructor(shape: Shape, { kind, omitsNulls, omitsUnchanged }: Spelling, main: Names, old: Names | undefined) {
    const fromMain = sourcesOf(shape, main, () => (omitsNulls ? TAKES_NULL : TAKES_NOTHING));
    const fromOld = old && sourcesOf(shape, old, (column) => (omitsUnchanged ? fromMain[column] : undefined));
    const row = coversAll(fromMain, 0, main.length) ? MAIN_IMAGE : fromMain;
    const oldRow = fromOld && coversAll(fromOld, main.length, old.length) ? OLD_IMAGE : fromOld;
    this.shape = shape;
    this.kind = kind;
    this.before = kind === "delete" ? row : (oldRow ?? NO_ROW);
    this.after = kind === "delete" ? NO_ROW : row;
  }

  change(main: Image, old: Image | undefined, from: Provenance): RowChange {
    return rowChange(this.kind, this.shape, arrange(this.before, main, old), arrange(this.after, main, old), from);
  }
}

/** The pairings of one table, made as its layouts turn up. */
export class Pairings {
  private readonly known = new Map<Layout, Map<Layout | undefined, Pairing>>();
  private readonly make: (main: readonly string[], old: readonly string[] | undefined) => Pairing;

  constructor(make: (main: readonly string[], old: readonly string[] | undefined) => Pairing) {
    this.make = make;
  }

  /** For producers whose images name columns plainly. The shape has those of both images. */
  static of(spelling: Spelling, shapeOf: (names: readonly string[]) => Shape): Pairings {
    return new Pairings(
      (main, old) => new Pairing(shapeOf(union(main, old ?? [])), spelling, main, old && following(main, old)),
    );
  }

  get({ layout: main }: Image, oldImage: Image | undefined): Pairing {
    return this.known.get(main)?.get(oldImage?.layout) ?? this.learn(main, oldImage?.layout);
  }

  private learn(main: Layout, old: Layout | undefined): Pairing {
    const pairing = this.make(main.names, old?.names);
    this.known.set(main, (this.known.get(main) ?? new Map()).set(old, pairing));
    return pairing;
  }
}

/** The names of an old image's cells, in their places after the main image's. */
export function following(main: Names, old: Names): Names {
  return [...main.map(() => undefined), ...old];
}

export function union(first: readonly string[], second: readonly string[]): string[] {
  const names = [...new Set([...first, ...second])];
  if (new Set(names.map((name) => name.toLowerCase())).size === names.length) return names;
  throw new Refusal("The record's old and new rows spell a column differently.");
}

export function requiredImage(field: Field): Image {
  const image = field.image();
  if (!image) throw field.isNot("a row");
  return image;
}

function sourcesOf({ columns }: Shape, names: Names, otherwise: (column: number) => number | undefined): number[] {
  const cells = new Map(names.map((name, cell) => [name, cell]));
  return columns.map(({ name }, column) => cells.get(name) ?? otherwise(column) ?? TAKES_NOTHING);
}

function coversAll(sources: readonly number[], first: number, end: number): boolean {
  return sources.length === end - first && sources.every((cell, column) => cell === first + column);
}

function arrange(arrangement: Arrangement, main: Image, old: Image | undefined): Row | undefined {
  if (typeof arrangement === "number")
    return arrangement === MAIN_IMAGE ? main : arrangement === OLD_IMAGE ? old : undefined;
  const { count } = mainCells.load(main);
  if (old) oldCells.load(old);
  for (const cell of arrangement) {
    if (cell < 0) builder.range(cell === TAKES_NULL ? NULL : ABSENT, main.bytes, 0, 0);
    else if (cell < count) builder.copy(mainCells, cell);
    else builder.copy(oldCells, cell - count);
  }
  return builder.finish();
}
