/** What lib/sources/decoding/recipes.ts has told the kernel of a template, and of the rows that come in it. */
import { Field } from "./templates";
import { Trie } from "./trie";

/** The fields of its provenance follow it. */
@unmanaged
export class Recipe {
  number: i32;
  kind: i32;
  main: Field;
  old: Field | null;
  takesMany: i32;
  table: Field | null;
  types: Field | null;
  unless: Field | null;
  /** By the number of the types, the layouts of the images, and the table's name. */
  pairings: Trie;

  style: i32;
  serverId: u32;
  setting: i32;
  file: f64;
}

export function fieldOf(recipe: Recipe, index: i32): Field | null {
  return load<Field | null>(changetype<usize>(recipe) + offsetof<Recipe>() + index * sizeof<usize>());
}

@unmanaged
export class Pairing {
  shape: i32;
  columns: i32;
  /** Where each column's cell is, among those of the main image and then of the old one. */
  before: usize;
  after: usize;
}
