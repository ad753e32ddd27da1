/** Finds the subject's columns among the names of another time. A name can pass from one column to another. */
import type { Column } from "../../schema/table.ts";
import type { ColumnRename } from "./holder.ts";

/** For each of the subject's columns, a place among a change's names, or -1. */
interface Layout {
  readonly places: number[];
  /** Of the dropped columns that had their names. Left out if there are none. */
  readonly namesakes: number[] | undefined;
}

export const lowerName = ({ name }: Column) => name.toLowerCase();

/**
 * Stands for a dropped column whose name a new one has taken since, so that a match in it is a guess. A holder that
 * cannot tell that from a change of type gives the value under both names.
 */
export const droppedName = (name: string) => `${name}\x01`;
/** Stands for a column whose name has gone to another of the same row. Nothing is looked for under it. */
const displacedName = (name: string) => `${name}\0`;

export class ColumnNames {
  private readonly own: readonly Column[];
  private readonly all: readonly Column[];
  private readonly renames: readonly ColumnRename[];
  private readonly layouts = new WeakMap<readonly string[], Layout>();

  /** `others` are those that only the condition names. */
  constructor(own: readonly Column[], others: readonly Column[], renames: readonly ColumnRename[]) {
    this.own = own;
    this.all = [...own, ...others];
    this.renames = renames;
  }

  /**
   * Gives each column the name that it has now. `latest` is the last that each of `names` is known to have had,
   * or `null` for a dropped column. That keeps its own unless another has taken it.
   */
  present(names: readonly string[], latest: readonly (string | null | undefined)[]): string[] {
    const renamed = latest.map((name, at) => (name !== names[at] && name && this.isOwn(name) ? name : undefined));
    return names.map((name, at) => {
      if (renamed[at]) return renamed[at];
      if (renamed.includes(name)) return displacedName(name);
      return latest[at] === null && this.columnsOf([name])[0] ? droppedName(name) : name;
    });
  }

  /** The column of the table that each of `names` has become. */
  columnsOf(names: readonly string[]): (Column | undefined)[] {
    const { places } = this.layoutOf(names);
    return names.map((_, place) => this.own[places.indexOf(place)]);
  }

  layoutOf(names: readonly string[]): Layout {
    const known = this.layouts.get(names);
    if (known) return known;
    const placesOf = (spelt: (name: string) => string) =>
      this.all.map((column) => {
        const places = this.namesOf(column).map((name) => names.indexOf(spelt(name)));
        return places.find((place) => place >= 0) ?? -1;
      });
    const namesakes = placesOf(droppedName);
    const layout = {
      places: placesOf((name) => name),
      namesakes: namesakes.some((place) => place >= 0) ? namesakes : undefined,
    };
    this.layouts.set(names, layout);
    return layout;
  }

  /** A column's name and its former ones. A name that is no longer the table's stands for what its column has been called since. */
  private namesOf(column: Column): string[] {
    const [own, isPresent] = [lowerName(column), this.own.includes(column)];
    const [to, from] = isPresent ? [0, 1] : [1, 0];
    const names = new Set([own]);
    for (const name of names)
      for (const rename of this.renames) if (rename[from] === name) names.add(rename[to] as string);
    return [...names].filter((name) => !isPresent || name === own || !this.isOwn(name));
  }

  private isOwn(name: string): boolean {
    return this.own.some((column) => lowerName(column) === name);
  }
}
