/**
 * A plan for streamed rows can also be put as a recipe, by which the kernel logs whole batches of such records with no
 * call into JavaScript. The plan stays the authority: it gets every record in which anything is unusual.
 */
import { OPERATIONS, type Operation, type Shape } from "../../model/change.ts";
import type { Field } from "../json/field.ts";
import type { Image } from "../json/images.ts";
import type { Knowledge } from "../json/knowledge.ts";
import type { Arrangement, Pairing } from "./pairs.ts";

export interface Recipe {
  readonly kind: Operation;
  readonly main: Field;
  readonly old?: Field | undefined;
  /** They may hold lists of rows. */
  readonly takesMany?: boolean;
  /** A record in which this is not null is unusual. */
  readonly unless?: Field | undefined;
  /** For the current record. It may go only by the images' layouts, and by these two fields. */
  pairing(main: Image, old: Image | undefined): Pairing;
  readonly table?: Field | undefined;
  readonly types?: Field | undefined;
  readonly provenance: ProvenanceRecipe;
}

/** In the order of `Recipe` in assembly/records/recipe.ts. */
const PROVENANCE_FIELDS = [
  ...["time", "transaction", "gtid", "place", "step", "previousTransaction", "previousStep"],
  ...["order", "tableOrder", "sentUs", "sentMs"],
] as const;

/** assembly/records/provenance.ts says what each style makes of the rest. */
export interface ProvenanceRecipe {
  readonly style: number;
  readonly fields: { readonly [Name in (typeof PROVENANCE_FIELDS)[number]]?: Field | undefined };
  readonly serverId?: number;
  readonly file?: number | undefined;
  /** The row ends its transaction. */
  readonly commits?: boolean;
  /** Of a key change that comes as two rows with one number. */
  readonly half?: 0 | 1;
}

/** Tells the kernel of recipes, in the words of assembly/records/recipe.ts. */
export class Recipes {
  /** By the numbers that the kernel gives them in its entries. */
  readonly shapes: Shape[] = [];
  private readonly numbers = new Map<Shape, number>();
  private readonly known: Knowledge;

  constructor(known: Knowledge) {
    this.known = known;
  }

  /** `lastText` ends the template. */
  add(lastText: number, recipe: Recipe): void {
    const { scanner, pool, layouts, pairingLearners } = this.known;
    const { kind, main, old, takesMany = false, table, types, unless } = recipe;
    const { style, fields, serverId = 0, commits = false, half = 0, file = Number.NaN } = recipe.provenance;
    const pairings = scanner.kernel.newTrie();
    const count = pairingLearners.push((keyStart, keyEnd, image, oldImage) => {
      const pairing = recipe.pairing(layouts.imageAt(image), oldImage ? layouts.imageAt(oldImage) : undefined);
      return pool.add(pairings, keyStart, keyEnd, this.addPairing(pairing));
    });
    const address = this.addWords([
      ...new Int32Array(Float64Array.of(file).buffer),
      ...[count - 1, OPERATIONS.indexOf(kind), main.address, addressOf(old), Number(takesMany)],
      ...[addressOf(table), addressOf(types), addressOf(unless), pairings, style, serverId, Number(commits), half],
      ...PROVENANCE_FIELDS.map((name) => addressOf(fields[name])),
    ]);
    scanner.kernel.giveRecipe(lastText, address);
  }

  private addPairing({ shape, before, after }: Pairing): number {
    const number = this.numbers.get(shape) ?? this.shapes.push(shape) - 1;
    this.numbers.set(shape, number);
    const wordOf = (row: Arrangement) => (typeof row === "number" ? row : this.addWords(row));
    return this.addWords([number, shape.columns.length, wordOf(before), wordOf(after)]);
  }

  private addWords(list: readonly number[]): number {
    const { kernel, words } = this.known.scanner;
    const address = kernel.allocate(list.length * Int32Array.BYTES_PER_ELEMENT);
    words.set(list, address >> 2);
    return address;
  }
}

function addressOf(field: Field | undefined): number {
  return field?.address ?? 0;
}
