/**
 * A change is a duplicate if an identical one was read before it, provided that it could not have happened twice.
 * A redriven change is no duplicate of its own first copy, which was never delivered.
 */
import type { ChangeBatch, ChangeId, LoggedChange } from "../../log/logged-change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { Identities } from "../identity.ts";
import { isDistinctive } from "../keys.ts";
import type { Verdict } from "./verdict.ts";

export class Duplicates {
  private readonly verdicts: ReadonlyMap<ChangeId, Verdict>;
  private readonly catalog: Catalog;
  private readonly identities: Identities;

  constructor(changes: ChangeBatch, verdicts: ReadonlyMap<ChangeId, Verdict>, catalog: Catalog) {
    this.verdicts = verdicts;
    this.catalog = catalog;
    this.identities = new Identities(changes);
    for (const verdict of verdicts.values()) if (this.identities.add(verdict.change) !== undefined) this.found(verdict);
  }

  /** Returns false if `earlier` turns out to have gone to quarantine, so that it outdates nothing. */
  consider(earlier: LoggedChange): boolean {
    const equal = this.verdicts.get(this.identities.find(earlier) ?? -1);
    // If it was unreadable at first, a readable copy in the log is one that the producer sent again.
    if (equal?.change.isRedriven && !equal.change.wasUnreadable) return false;
    if (equal) this.found(equal);
    return true;
  }

  private found(verdict: Verdict): void {
    const { change } = verdict;
    verdict.duplicate ||= (change.hasPosition || change.isSnapshot) && isDistinctive(this.catalog, change);
  }
}
