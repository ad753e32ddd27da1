/**
 * Without a count, only the time of its sending puts a change of a huge transaction past a wrap. A producer that restarts
 * sends the transaction's early changes late too. Those are told by their first copies, which came before the brink.
 */
import type { Contents } from "../log/contents.ts";
import type { ChangeBatch, ChangeId } from "../log/logged-change.ts";
import { comparePositions, type Position, UNNUMBERED } from "../model/position.ts";
import { type Epoch, earliestArrivalMs } from "./epoch.ts";
import { Identities } from "./identity.ts";
import { type Brinks, isPastWrap } from "./wrap.ts";

export class WrapResends {
  private readonly changes: ChangeBatch;
  private readonly brinks: Brinks;
  private readonly suspects: Identities;
  /** Each stands for all the suspects that are identical to it. */
  private readonly resent = new Set<ChangeId>();
  private readonly lowest: Position;
  private readonly highest: Position;
  /** The segments that can hold a first copy. */
  readonly scope: { readonly sinceMs: number; overlaps(contents: Contents): boolean };

  /** There is at least one suspect, and no offset has been raised yet. */
  constructor(changes: ChangeBatch, suspects: readonly ChangeId[], brinks: Brinks, epoch: Epoch) {
    const { entries } = changes;
    this.changes = changes;
    this.brinks = brinks;
    this.suspects = new Identities(changes);
    for (const id of suspects) this.suspects.add(changes.at(id));
    const first = suspects.reduce((a, b) => (entries.compare(a, b) <= 0 ? a : b));
    const last = suspects.reduce((a, b) => (entries.compare(a, b) >= 0 ? a : b));
    this.lowest = { ...entries.position(first), step: UNNUMBERED };
    this.highest = { ...entries.position(last), step: Number.POSITIVE_INFINITY };
    // What has not been released is in the round's own window.
    const isReleased = epoch.released !== undefined && comparePositions(this.lowest, epoch.released) <= 0;
    this.scope = {
      sinceMs: isReleased ? earliestArrivalMs(epoch, this.lowest) : Number.POSITIVE_INFINITY,
      overlaps: ({ lowest, highest }) => lowest !== undefined && highest !== undefined && this.meets(lowest, highest),
    };
  }

  /** Looks for first copies among these. */
  consider(batch: ChangeBatch, from: ChangeId, to: ChangeId): void {
    for (let id = from; id < to; id++) {
      const change = batch.at(id);
      const { position } = change;
      if (!position || !change.takesEffect || !this.meets(position, position) || isPastWrap(change, this.brinks))
        continue;
      const suspect = this.suspects.find(change);
      if (suspect !== undefined) this.resent.add(suspect);
    }
  }

  isResend(id: ChangeId): boolean {
    const suspect = this.resent.size > 0 ? this.suspects.find(this.changes.at(id)) : undefined;
    return suspect !== undefined && this.resent.has(suspect);
  }

  private meets(lowest: Position, highest: Position): boolean {
    return comparePositions(lowest, this.highest) <= 0 && comparePositions(highest, this.lowest) >= 0;
  }
}
