import type { EntryReader } from "../log/entry-reader.ts";
import type { Catalog } from "../schema/catalog.ts";
import { Identities } from "./identity.ts";
import { isDistinctive } from "./keys.ts";

/** Finds resends among changes that are shown to it in order. Only those that share a position need comparing. */
export class Resends {
  private readonly reader: EntryReader;
  private readonly catalog: Catalog;
  private firstAtPosition = -1;
  private identities: Identities | undefined;

  constructor(reader: EntryReader, catalog: Catalog) {
    this.reader = reader;
    this.catalog = catalog;
  }

  isResend(entry: number): boolean {
    if (this.firstAtPosition < 0 || this.reader.entries.compare(this.firstAtPosition, entry) !== 0) {
      this.firstAtPosition = entry;
      this.identities = undefined;
      return false;
    }
    if (!this.identities) {
      this.identities = new Identities(this.reader);
      this.identities.add(this.firstAtPosition);
    }
    return this.identities.add(entry) !== undefined && isDistinctive(this.catalog, this.reader, entry);
  }
}
