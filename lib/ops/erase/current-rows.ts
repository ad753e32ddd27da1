/** A current row that is erased by mistake leaves a wrong table. So here nothing counts that is only likely. */
import { type Life, lastOf } from "./cutting.ts";
import { connected, groups } from "./groups.ts";
import { isUnderFormerName, OWN_HISTORY, OWN_TABLE } from "./holder.ts";
import { LOG, type Remembered, type Sighting, Tie } from "./trace.ts";

export interface UnprovenRow {
  readonly lives: readonly Life[];
  readonly latest: Sighting;
  /** The log has all of it from its insert on, so it is known to have never matched. */
  readonly isOther: boolean;
}

/** The current rows of which no certain version matches. */
export function unprovenRows(lives: readonly Life[], earlier: readonly Remembered[]): UnprovenRow[] {
  const erased = new Set(earlier.map(valuesOf));
  const matches = ({ sightings }: Life) => sightings.some((one) => one.matches || erased.has(valuesOf(one)));
  const lineages = connected(lives, updatesOf);
  const alike = connected(lives, (life) => [...updatesOf(life), ...life.sightings.filter(isWhole).map(valuesOf)]);
  const likeAMatch = new Set(lives.filter(matches).map((life) => alike.get(life)));

  const current = lives.filter(isCurrentRow);
  return [...groups(current, (life) => [lastOf(life).key])].flatMap((ends) => {
    const own = ends.flatMap((life) => lineages.get(life) as Life[]);
    const logged = own.filter(({ holder }) => holder === LOG);
    const isOther = logged.length > 0 && logged.every(({ sightings }) => sightings[0]?.step === "opens");
    if (own.some(matches) || (!isOther && own.some((life) => likeAMatch.has(alike.get(life))))) return [];
    const copies = [...new Set(own.map((life) => alike.get(life)))].flatMap((some) =>
      some && !likeAMatch.has(some) ? some : [],
    );
    return { lives: [...own, ...copies], latest: lastOf(ends[0] as Life), isOther };
  });
}

/** A history has no delete for a row that went when its table or shard was emptied. The table beside it tells which keys are left. */
export function endEmptiedLives(lives: readonly Life[]): void {
  const inTable = lives.filter((life) => life.holder === OWN_TABLE && isCurrentRow(life));
  const left = new Set(inTable.map((life) => lastOf(life).key));
  for (const life of lives) if (life.holder === OWN_HISTORY && !left.has(lastOf(life).key)) life.isOver = true;
}

export const isCurrentRow = ({ holder, isOver }: Life) => !isOver && !isUnderFormerName(holder);
const valuesOf = ({ key, marks }: Remembered) => `${key} ${marks}`;
const isWhole = ({ marks }: Sighting) => !marks.includes("");

/** What the two halves of an update share. */
function updatesOf({ holder, sightings }: Life): string[] {
  return sightings.flatMap(({ file, id, ties }) => [
    JSON.stringify([holder, file, id]),
    ...ties.filter((tie) => tie[0] === Tie.sure),
  ]);
}
