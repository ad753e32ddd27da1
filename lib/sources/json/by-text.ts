import type { Field } from "./field.ts";
import type { Knowledge } from "./knowledge.ts";

/** Roughly what is kept for a table: its shapes, and how its images are paired. */
const KEPT_BYTES = 2048;

/**
 * What follows from the text in a field, worked out once for each text. If a table's name is such a field, tables that
 * are alike share a template and a plan, which then stay in the processor's cache.
 */
export class ByText<Value> {
  readonly field: Field;
  private readonly known: Knowledge;
  private readonly texts: number;
  private readonly values: Value[] = [];
  private readonly make: (text: string) => Value;

  /** `make` is given `""` for `null`. */
  constructor(field: Field, make: (text: string) => Value) {
    this.field = field;
    this.known = field.known;
    this.texts = field.scanner.kernel.newTrie();
    this.make = make;
  }

  /** For the current record. */
  get(): Value {
    const { kernel } = this.known.scanner;
    const text = kernel.find(this.texts, this.field.start);
    return text ? (this.values[kernel.meaningOf(text)] as Value) : this.learn();
  }

  private learn(): Value {
    const { field, values } = this;
    const value = this.make(field.text() ?? "");
    this.known.pool.add(this.texts, field.start, field.end, values.push(value) - 1, KEPT_BYTES);
    return value;
  }
}
