/**
 * A change is a duplicate if an identical one was read before it, provided that it could not have happened twice.
 * Two loads are never each other's duplicates. Nor is a redriven change one of its first copy, which was not delivered.
 */
import type { ChangeBatch, ChangeId, LoggedChange } from "../../log/logged-change.ts";
import type { LoadPart } from "../../model/change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { Identities } from "../identity.ts";
import { isDistinctive } from "../keys.ts";
import type { Load } from "../loads/load.ts";
import { compareOffsets } from "../loads/rank.ts";
import type { Verdict } from "./verdict.ts";

export class Duplicates {
  private readonly verdicts: ReadonlyMap<ChangeId, Verdict>;
  private readonly catalog: Catalog;
  private readonly outsideLoads: Identities;
  private readonly byLoad = new Map<Load, Identities>();
  /** Only these can have rows in earlier rounds. */
  private readonly begunLoads: Load[];

  constructor(changes: ChangeBatch, verdicts: ReadonlyMap<ChangeId, Verdict>, catalog: Catalog) {
    this.verdicts = verdicts;
    this.catalog = catalog;
    this.outsideLoads = new Identities(changes);
    for (const verdict of verdicts.values()) {
      const load = verdict.membership?.load;
      if (load && !this.byLoad.has(load)) this.byLoad.set(load, new Identities(changes));
      const identities = (load && this.byLoad.get(load)) ?? this.outsideLoads;
      if (verdict.change.kind !== "load-marker" && identities.add(verdict.change) !== undefined) this.found(verdict);
    }
    this.begunLoads = [...this.byLoad.keys()].filter(({ told }) => told);
  }

  /** Returns false if `earlier` turns out to have gone to quarantine, so that it outdates nothing. */
  consider(earlier: LoggedChange): boolean {
    for (const load of earlier.isSnapshot ? this.begunLoads : []) {
      if (isFrom(load, earlier)) this.found(this.verdicts.get(this.byLoad.get(load)?.find(earlier) ?? -1));
    }
    const equal = this.verdicts.get(this.outsideLoads.find(earlier) ?? -1);
    // If it was unreadable at first, a readable copy in the log is one that the producer sent again.
    if (equal?.change.isRedriven && !equal.change.wasUnreadable) return false;
    this.found(equal);
    if (equal && !equal.duplicate) equal.mayBeResend = true;
    return true;
  }

  private found(verdict: Verdict | undefined): void {
    if (!verdict) return;
    const { change, membership } = verdict;
    verdict.hasCopy = true;
    const isSure = membership?.isRepeat === true || isDistinctive(this.catalog, change);
    verdict.duplicate ||= (change.hasPosition || change.isSnapshot) && isSure;
  }
}

function isFrom(load: Load, row: LoggedChange): boolean {
  const { readAt, readMs } = row.load as LoadPart;
  const isThere = !readAt || !load.readAt || compareOffsets(readAt, load.readAt) === 0;
  return isThere && row.arrivalMs >= load.arrivalMs && readMs >= load.startMs;
}
