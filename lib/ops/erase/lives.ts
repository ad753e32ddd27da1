/**
 * Tells which sightings are versions of one row. A key is not enough, since it can pass to another row.
 *
 * Within a holder, sightings are cut into lives, each from an insert to a delete. Two lives are one row if
 * an update led from one to the other, if they share a version, or if their key has had only one life in each holder.
 * Some of that is guessed, which is enough to erase a past version, but never a current row.
 */
import { endEmptiedLives, isCurrentRow, unprovenRows } from "./current-rows.ts";
import { inOrder, type Life, lastOf, livesIn } from "./cutting.ts";
import { DisjointSets, groups } from "./groups.ts";
import { HISTORY, LAKE, OWN_TABLE } from "./holder.ts";
import { LOG, type Remembered, type Sighting, Tie } from "./trace.ts";

export interface ErasedRow {
  readonly sightings: Record<string, Sighting[]>;
  /** No holder has seen it deleted, so the source may still have it. */
  readonly isLive: boolean;
}

export interface Findings {
  readonly rows: ErasedRow[];
  /** The latest versions of current rows that stay, although each may be one of `rows`. */
  readonly doubtful: Sighting[];
}

const EARLIER = "earlier";
/** The log has whole updates, a history has every change, and a table may have only rounds. */
const BY_WHAT_THEY_SEE = [LOG, HISTORY, LAKE];

export function rowsToErase(
  found: Readonly<Record<string, readonly Sighting[]>>,
  earlier: readonly Remembered[],
  isKeyed: boolean,
): Findings {
  const lives = Object.entries(found).flatMap(([holder, sightings]) => livesIn(holder, sightings, isKeyed));
  if (isKeyed && OWN_TABLE in found) endEmptiedLives(lives);
  const erased: Life = { holder: EARLIER, sightings: earlier as Sighting[] };
  const members = [...lives, erased].flatMap((life) => life.sightings.map((sighting) => ({ life, sighting })));
  const byKey = [...groups(members, ({ sighting }) => [sighting.key])];
  const sameRow = new DisjointSets<Life>();
  const rootOf = (life: Life) => sameRow.rootOf(life);
  const join = (some: readonly Member[]) => sameRow.join(some.map(({ life }) => life));
  const rowsIn = (some: readonly Member[]) => new Set(some.map(({ life }) => rootOf(life))).size;
  if (isKeyed) for (const ofKey of byKey) for (const alike of alikeAmong(ofKey)) join(alike);

  // A tie is a guess unless it is sure. It counts only where no holder that sees more has told the key's rows apart.
  const rowsSeen = new Map<string, number>();
  const isTrusted = (tie: string, key: string) =>
    tie[0] === Tie.sure || (rowsSeen.get(key) ?? 0) <= (tie[0] === Tie.sameKey ? 1 : 0);
  const linksOf = ({ life, sighting: { file, id, key, ties } }: Member) => [
    JSON.stringify([life.holder, file, id]),
    ...ties.filter((tie) => isTrusted(tie, key)),
  ];
  for (const kind of BY_WHAT_THEY_SEE) {
    const own = members.filter(({ life }) => life.holder.startsWith(kind));
    for (const linked of groups(own, linksOf)) join(linked);
    for (const { life, sighting } of own)
      if (life.mayContinue && isTrusted(Tie.sameKey, sighting.key)) sameRow.join([life, life.mayContinue]);
    for (const some of groups(own, ({ life, sighting }) => [`${life.holder} ${sighting.key}`])) {
      const { key } = (some[0] as Member).sighting;
      rowsSeen.set(key, Math.max(rowsSeen.get(key) ?? 0, rowsIn(some)));
    }
  }

  for (const ofKey of byKey) {
    const held = ofKey.filter(({ life }) => life !== erased);
    // Without a key, an erased row is known again only by a change whose row has had no beginning. Any other is a twin.
    if (!isKeyed && held.length < ofKey.length)
      join(ofKey.filter(({ life }) => life === erased || !hasBeginning(life)));
    if ([...groups(held, ({ life }) => [life.holder])].every((some) => rowsIn(some) === 1)) join(held);
  }

  const matching = members.filter(({ life, sighting }) => life === erased || sighting.matches);
  const doomed = new Set(matching.map(({ life }) => rootOf(life)));
  const isDoomed = (life: Life) => doomed.has(rootOf(life));
  const doubtful = new Map<string, Sighting>();
  // A match in a dropped column, whose name is now another's, is a guess too.
  for (const row of groups(lives, (life) => (isDoomed(life) ? [] : [rootOf(life)]))) {
    if (!row.some(({ sightings }) => sightings.some(({ mayMatch }) => mayMatch))) continue;
    const current = row.find(isCurrentRow);
    if (current) doubtful.set(lastOf(current).key, lastOf(current));
    else doomed.add(rootOf(row[0] as Life));
  }
  const unproven = isKeyed ? unprovenRows(lives, earlier).filter((row) => row.lives.some(isDoomed)) : [];
  const spared = new Set(unproven.flatMap((row) => row.lives));
  const rows = groups(lives, (life) => (isDoomed(life) && !spared.has(life) ? [rootOf(life)] : []));
  for (const { isOther, latest } of unproven) if (!isOther) doubtful.set(latest.key, latest);
  return { rows: [...rows].map(erasedRow), doubtful: [...doubtful.values()] };
}

function erasedRow(lives: readonly Life[]): ErasedRow {
  const byHolder = [...groups(lives, ({ holder }) => [holder])].map(
    (some) => [(some[0] as Life).holder, inOrder(some.flatMap(({ sightings }) => sightings))] as const,
  );
  const isLive = byHolder.every(([, sightings]) => sightings.at(-1)?.step !== "closes");
  return { sightings: Object.fromEntries(byHolder), isLive };
}

interface Member {
  readonly life: Life;
  readonly sighting: Sighting;
}

/** Groups the versions of one key that agree in every column that both have. */
function* alikeAmong(members: readonly Member[]): Generator<Member[]> {
  const kinds = [...groups(members, ({ sighting }) => [sighting.marks.map((mark) => Number(mark !== "")).join("")])];
  for (const [at, one] of kinds.entries()) {
    for (const other of kinds.slice(at)) {
      const [own, theirs] = [one, other].map((kind) => (kind[0] as Member).sighting.marks) as [string[], string[]];
      const shared = own.flatMap((mark, cell) => (mark && theirs[cell] ? cell : []));
      if (shared.length === 0 && own.length > 0) continue;
      const isOwn = new Set(one);
      const both = one === other ? one : [...one, ...other];
      for (const alike of groups(both, ({ sighting }) => [shared.map((cell) => sighting.marks[cell]).join()]))
        if (one === other || (isOwn.has(alike[0] as Member) && !isOwn.has(alike.at(-1) as Member))) yield alike;
    }
  }
}

function hasBeginning({ sightings: [first] }: Life): boolean {
  return first?.step === "opens" || first?.step === "writes";
}
