/** Places what has no position among the changes that have one: a snapshot goes after all that its read has seen. */
import { countWhile } from "../../base/search.ts";
import type { ChangeBatch, ChangeId, LoggedChange } from "../../log/logged-change.ts";
import { Stretches } from "../../log/runs.ts";
import type { Window } from "../../log/window.ts";
import type { Epoch } from "../epoch.ts";
import { goesWithLast } from "../release.ts";
import { type Membership, trusted } from "./assign.ts";
import { precedes, type Rank, rankOf } from "./rank.ts";

export interface Interlude {
  /** How many of the sorted changes go first. */
  readonly after: number;
  /** A snapshot's DDL, which its rows cannot be read without, and then the rest in arrival order. */
  readonly descriptions: ChangeId[];
  readonly others: ChangeId[];
}

export function interleave(
  changes: Window,
  unordered: readonly ChangeId[],
  sorted: readonly ChangeId[],
  memberships: ReadonlyMap<ChangeId, Membership>,
  epoch: Epoch,
): Interlude[] {
  const interludes = new Map<number, Record<"descriptions" | "others", Stretches>>();
  const places = new Places(changes, sorted);
  let after = 0;
  for (let start = 0, end = 0; start < unordered.length; start = end) {
    const change = changes.at(unordered[start] as ChangeId);
    end = change.isSnapshot ? start + 1 : changes.runEnd(unordered, start);
    if (change.isSnapshot) after = places.of(memberships.get(change.id)?.rank ?? trusted(rankOf(change), epoch, true));
    const interlude = interludes.get(after) ?? { descriptions: new Stretches(), others: new Stretches() };
    interludes.set(after, interlude);
    interlude[isDescription(change) ? "descriptions" : "others"].add(unordered, start, end);
  }
  return [...interludes]
    .map(([after, { descriptions, others }]) => ({ after, descriptions: descriptions.list(), others: others.list() }))
    .sort((a, b) => a.after - b.after);
}

function isDescription(change: LoggedChange): boolean {
  return change.isSnapshot && !change.isRow && change.kind !== "load-marker";
}

/** Finds the last change that precedes a rank. All below it then do, even those that arrived out of turn. */
class Places {
  private readonly changes: ChangeBatch;
  private readonly sorted: readonly ChangeId[];
  /** For each place, the earliest arrival and source time from there on. They rise, so they can be bisected. */
  private earliest: { firstArrivalMs: Float64Array; commitMs: Float64Array } | undefined;
  private last: { rank: Rank; place: number } | undefined;

  constructor(changes: ChangeBatch, sorted: readonly ChangeId[]) {
    this.changes = changes;
    this.sorted = sorted;
  }

  of(rank: Rank): number {
    if (this.last?.rank !== rank) this.last = { rank, place: this.find(rank) };
    return this.last.place;
  }

  private find(rank: Rank): number {
    let low = countWhile(this.sorted.length, (at) => precedes(rank.readAt ? this.at(at) : this.earliestFrom(at), rank));
    // A read sees whole transactions.
    while (goesWithLast(this.changes, this.sorted, low)) low++;
    const last = low > 0 && !rank.readAt ? this.at(low - 1) : undefined;
    if (last && (!rank.seenThrough || last.compareWith(rank.seenThrough) > 0)) rank.seenThrough = last.position;
    return low;
  }

  private earliestFrom(place: number) {
    this.earliest ??= { firstArrivalMs: this.minima("firstArrivalMs"), commitMs: this.minima("commitMs") };
    const { firstArrivalMs, commitMs } = this.earliest;
    return {
      position: this.at(place).position,
      firstArrivalMs: firstArrivalMs[place] as number,
      commitMs: commitMs[place] as number,
    };
  }

  private minima(time: "firstArrivalMs" | "commitMs"): Float64Array {
    const minima = new Float64Array(this.sorted.length);
    for (let place = minima.length - 1, least = Infinity; place >= 0; place--) {
      least = Math.min(least, this.at(place)[time]);
      minima[place] = least;
    }
    return minima;
  }

  private at(place: number): LoggedChange {
    return this.changes.at(this.sorted[place] as ChangeId);
  }
}
