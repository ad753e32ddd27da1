import { glanceAtImages } from "../log/body.ts";
import type { ChangeBatch, ChangeId, EntryStore, LoggedChange } from "../log/logged-change.ts";
import type { Catalog } from "../schema/catalog.ts";
import { Identities } from "./identity.ts";
import { isDistinctive } from "./keys.ts";
import { Rewinds } from "./rewinds.ts";

const FEW = 32;

/**
 * Finds resends among changes that are shown to it in order. Only those that share a position need comparing, and
 * while those are few and begin differently, as rows with a key do, a glance at each is enough.
 */
export class Resends {
  private readonly changes: ChangeBatch;
  private readonly catalog: Catalog;
  /** The first `count` are the changes at the current position, until `identities` takes over. */
  private readonly few = new Int32Array(FEW);
  private readonly glances = new Int32Array(FEW);
  private count = 0;
  private identities: Identities | undefined;
  private rewinds: Rewinds | undefined;
  private readonly doubt: (change: LoggedChange) => void;

  /** `doubt` is told of a change that is let through, though it was probably sent again. */
  constructor(changes: ChangeBatch, catalog: Catalog, doubt: (change: LoggedChange) => void) {
    this.doubt = doubt;
    this.changes = changes;
    this.catalog = catalog;
  }

  isResend(change: LoggedChange): boolean {
    const { changes, few } = this;
    if (this.count === 0 || changes.at(few[0] as ChangeId).compare(change) !== 0) {
      few[0] = change.id;
      this.count = 1;
      this.identities = undefined;
      this.rewinds = undefined;
      return false;
    }
    if (!this.identities) {
      if (this.isPlainlyNew(change)) return false;
      this.identities = new Identities(changes);
      for (const earlier of few.subarray(0, this.count)) this.identities.add(changes.at(earlier));
    }
    const equal = this.identities.add(change);
    if (equal === undefined) return false;
    if (isDistinctive(this.catalog, change)) return true;
    this.rewinds ??= new Rewinds(changes);
    if (this.rewinds.liesBetween(equal, change)) this.doubt(change);
    return false;
  }

  private isPlainlyNew(change: LoggedChange): boolean {
    const { few, glances, count } = this;
    if (count === FEW || change.isErased || this.changes.at(few[0] as ChangeId).isErased) return false;
    if (count === 1) glances[0] = this.changes.at(few[0] as ChangeId).glance;
    if (!addGlance(glances, count, change.glance)) return false;
    few[count] = change.id;
    this.count++;
    return true;
  }
}

const allGlances = new Int32Array(FEW);

/** Whether a glance shows that none of these rows repeats another. They must not be erased. */
export function arePlainlyDistinct(changes: EntryStore, list: readonly ChangeId[], start: number, end: number) {
  if (end - start > FEW) return false;
  for (let count = 0; count < end - start; count++) {
    if (!addGlance(allGlances, count, glanceAtImages(changes.body(list[start + count] as ChangeId)))) return false;
  }
  return true;
}

/** False if it is among the first `count` already. */
function addGlance(glances: Int32Array, count: number, glance: number): boolean {
  for (let at = 0; at < count; at++) if (glances[at] === glance) return false;
  glances[count] = glance;
  return true;
}
