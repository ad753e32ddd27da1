/** Cuts one holder's sightings into lives, each of which is certainly one row's. Each is placed by the key of its time. */
import { connected } from "./groups.ts";
import { compareMoments, compareParts } from "./holder.ts";
import type { Sighting } from "./trace.ts";

export interface Life {
  readonly holder: string;
  readonly sightings: Sighting[];
  /** It has been deleted, or another has taken its key. */
  isOver?: boolean;
  /** One that had its key and was not seen to end, so that it may be the same row. */
  readonly mayContinue?: Life | undefined;
}

/** How many unended lives of one key are kept in mind. A table that is often emptied leaves one each time. */
const RIVALS = 100;

export const lastOf = ({ sightings }: Life) => sightings.at(-1) as Sighting;
const keysOf = ({ key, otherKeys = [] }: Sighting) => [key, ...otherKeys];

export function livesIn(holder: string, sightings: readonly Sighting[], isKeyed: boolean): Life[] {
  return [...new Set(connected(sightings, keysOf).values())].flatMap((some) => cut(holder, inOrder(some), isKeyed));
}

/** By arrival, except that those with a position take each other's places in the source's order. TiDB's net changes share one, and free a key first. */
export function inOrder(sightings: readonly Sighting[]): Sighting[] {
  const arrived = sightings.toSorted((a, b) => compareParts(a.order, b.order));
  const positioned = arrived
    .filter(({ position }) => position)
    .sort((a, b) => compareMoments(a, b) || Number(b.step === "closes") - Number(a.step === "closes"))
    .reverse();
  return arrived.map((sighting) => (sighting.position ? (positioned.pop() as Sighting) : sighting));
}

function cut(holder: string, sightings: readonly Sighting[], isKeyed: boolean): Life[] {
  const lives: Life[] = [];
  /** By key, the lives that have had it, latest last. */
  const holders = new Map<string, Life[]>();
  for (const sighting of sightings) {
    const { key, isUnique } = sighting.former ?? { key: sighting.key, isUnique: isKeyed };
    const has = (life: Life) => lastOf(life).step !== "closes" && keysOf(lastOf(life)).includes(key);
    const isOpen = (life: Life) => has(life) && lastOf(life).era === sighting.era;
    let open = holders.get(key) ?? [];
    if (isUnique) {
      for (const life of open) if (has(life) && !isOpen(life)) life.isOver = true;
      open = open.filter(isOpen).slice(-RIVALS);
    } else while (open.length > 0 && !isOpen(open.at(-1) as Life)) open.pop();
    holders.set(key, open);

    const begins = sighting.step === "opens" || sighting.step === "writes";
    const known = isUnique ? ownerOf(sighting, open) : begins ? undefined : open.at(-1);
    const mayContinue = isKeyed && isUnique && sighting.step !== "opens" ? open.findLast(isCurrent) : undefined;
    const life: Life = known ?? { holder, sightings: [], mayContinue };
    if (!known) lives.push(life);
    // The end of one that had lost the key says nothing of the one that took it.
    if (isUnique && !(life.isOver && sighting.step === "closes")) for (const other of open) other.isOver = true;
    life.isOver = sighting.step === "closes";
    life.sightings.push(sighting);
    for (const one of keysOf(sighting)) {
      const some = holders.get(one) ?? [];
      if (some.at(-1) !== life) some.push(life);
      holders.set(one, some);
    }
  }
  return lives;
}

/**
 * A load's row with other values may be another, which took the key unseen. And where a holder does not tell the key
 * of the time, several rows may have had this one side by side. So then only values can say whose a change is.
 */
function ownerOf(sighting: Sighting, open: readonly Life[]): Life | undefined {
  const { step, file, id, marks } = sighting;
  if (step === "opens") return undefined;
  const current = open.findLast(isCurrent);
  const agrees = (life: Life) => lastOf(life).marks.every((mark, at) => !mark || !marks[at] || mark === marks[at]);
  if (step === "writes") return current && agrees(current) ? current : undefined;
  if (current && open.every((life) => life === current)) return current;
  const isOtherHalf = (life: Life) => lastOf(life).file === file && lastOf(life).id === id;
  return open.find(isOtherHalf) ?? open.findLast(agrees);
}

const isCurrent = ({ isOver }: Life) => !isOver;
