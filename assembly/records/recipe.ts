/** What lib/sources/decoding/recipes.ts has told the kernel of a template, and of the rows that come in it. */
import { Field } from "./templates";
import { Trie } from "./trie";

@unmanaged
export class Recipe {
  /** The binlog's number, or NaN. */
  file: f64;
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

  // Its provenance.
  style: i32;
  serverId: u32;
  commits: i32;
  half: i32;
  time: Field | null;
  transaction: Field | null;
  gtid: Field | null;
  place: Field | null;
  step: Field | null;
  previousTransaction: Field | null;
  previousStep: Field | null;
  order: Field | null;
  tableOrder: Field | null;
  sentUs: Field | null;
  sentMs: Field | null;
}

@unmanaged
export class Pairing {
  shape: i32;
  columns: i32;
  /** Where each column's cell is, among those of the main image and then of the old one. */
  before: usize;
  after: usize;
}
