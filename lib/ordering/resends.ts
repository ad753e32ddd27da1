import { hashBytes } from "../base/hash.ts";
import type { EntryReader } from "../log/entry-reader.ts";
import type { Catalog } from "../schema/catalog.ts";
import { Identities } from "./identity.ts";
import { isDistinctive } from "./keys.ts";

const FEW = 32;
const GLANCED_BYTES = 12;

/**
 * Finds resends among changes that are shown to it in order. Only those that share a position need comparing, and
 * while those are few and begin differently, as rows with a key do, a glance at each is enough.
 */
export class Resends {
  private readonly reader: EntryReader;
  private readonly catalog: Catalog;
  /** The first `count` are the entries at the current position, until `identities` takes over. */
  private readonly few = new Int32Array(FEW);
  private readonly glances = new Int32Array(FEW);
  private count = 0;
  private identities: Identities | undefined;

  constructor(reader: EntryReader, catalog: Catalog) {
    this.reader = reader;
    this.catalog = catalog;
  }

  isResend(entry: number): boolean {
    const { reader, few } = this;
    if (this.count === 0 || reader.entries.compare(few[0] as number, entry) !== 0) {
      few[0] = entry;
      this.count = 1;
      this.identities = undefined;
      return false;
    }
    if (!this.identities) {
      if (this.isPlainlyNew(entry)) return false;
      this.identities = new Identities(reader);
      for (const earlier of few.subarray(0, this.count)) this.identities.add(earlier);
    }
    return this.identities.add(entry) !== undefined && isDistinctive(this.catalog, reader, entry);
  }

  private isPlainlyNew(entry: number): boolean {
    const { few, glances, count } = this;
    if (count === FEW) return false;
    if (count === 1) glances[0] = this.glance(few[0] as number);
    const glance = this.glance(entry);
    for (let at = 0; at < count; at++) if (glances[at] === glance) return false;
    few[count] = entry;
    glances[count] = glance;
    this.count++;
    return true;
  }

  private glance(entry: number): number {
    const { first, second } = this.reader.fields(entry);
    const row = second ?? first;
    return row ? hashBytes(row.bytes, row.start, Math.min(row.end, row.start + GLANCED_BYTES), row.end - row.start) : 0;
  }
}
