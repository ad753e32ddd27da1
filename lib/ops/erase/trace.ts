/**
 * Finds every version of the rows that a condition matches. A match makes its key a suspect, and so does the other
 * half of a key change. Each holder is read until a whole pass over it began with all the suspects that there are.
 */
import { pMapIterable } from "p-map";
import { UsageError } from "../../base/errors.ts";
import type { Value } from "../../model/row.ts";
import type { HeldChange, Holder, Moment, Pace, Step } from "./holder.ts";
import type { Subject, Version } from "./subject.ts";

export const LOG = "log";
export const MAX_VERSIONS = 200_000;
const FILES_IN_FLIGHT = 3;

/** The first character of a tie says how far it can be trusted. */
export const Tie = { sure: "=", sameKey: "~", sameValues: "?" } as const;

/** A version of a suspect row. It holds digests, and no value. */
export interface Sighting extends Moment, Pick<Version, "former" | "otherKeys" | "mayMatch"> {
  readonly file: string;
  readonly id: string;
  readonly step: Step;
  readonly era?: number | undefined;
  readonly key: string;
  readonly marks: readonly string[];
  readonly matches: boolean;
  /** Shared with the other half of an update. */
  readonly ties: readonly string[];
}

/** A version that an earlier pass has erased. */
export type Remembered = Pick<Sighting, "key" | "marks">;

interface Pass {
  /** How many suspects there were when it began. */
  readonly suspects: number;
  readonly sightings: Sighting[];
  after?: string;
  isDone?: boolean;
}

/** Plain JSON data, from which any invocation can go on. */
export interface Trace {
  readonly suspects: string[];
  readonly passes: Record<string, Pass>;
  /** Those of the condition's columns that some row has had. */
  readonly seen: string[];
}

export class TooManyVersions extends UsageError {}

/** False if it gave way. `onSighting` is for a preview. */
export async function followTrace(
  trace: Trace,
  subject: Subject,
  holders: readonly Holder[],
  pace: Pace,
  onSighting?: (sighting: Sighting, values: readonly Value[]) => void,
): Promise<boolean> {
  const suspects = new Set(trace.suspects);
  const isCurrent = ({ name }: Holder) => trace.passes[name]?.isDone && trace.passes[name].suspects === suspects.size;

  function consider(change: HeldChange, file: string, holder: Holder, { sightings }: Pass): void {
    const versions = subject.versionsOf(change, holder.name !== LOG);
    if (!versions[0]) return;
    const ties = tiesOf(change, versions[0], subject, holder);
    const isSuspect = versions.some(
      ({ matches, mayMatch, key, otherKeys }) =>
        matches || mayMatch || suspects.has(key) || otherKeys?.some((other) => suspects.has(other)),
    );
    if (!isSuspect && !ties.some((tie) => suspects.has(tie))) return;
    for (const lead of [...versions.flatMap(({ key, otherKeys = [] }) => [key, ...otherKeys]), ...ties]) {
      if (!suspects.has(lead)) trace.suspects.push(lead);
      suspects.add(lead);
    }
    const { id, order, position, era } = change;
    for (const version of versions) {
      const { values, ...digests } = version;
      const sighting = { file, id, order, position, era, ...digests, ties, marks: subject.marksOf(version) };
      if (sightings.push(sighting) > MAX_VERSIONS) throw tooMany();
      onSighting?.(sighting, values);
    }
  }

  function noteColumns(names: readonly string[]): void {
    const places = subject.names.layoutOf(names).places;
    for (const [cell, { name }] of subject.columns.entries())
      if (places[cell] !== -1 && !trace.seen.includes(name.toLowerCase())) trace.seen.push(name.toLowerCase());
  }

  while (!holders.every(isCurrent)) {
    // A pass that gave way is finished first. The others take turns, so that each has the others' suspects.
    const isOpen = ({ name }: Holder) => trace.passes[name] && !trace.passes[name].isDone;
    const suspectsOf = ({ name }: Holder) => trace.passes[name]?.suspects ?? -1;
    const holder = holders.find(isOpen) ?? (holders.toSorted((a, b) => suspectsOf(a) - suspectsOf(b))[0] as Holder);
    const pass = isOpen(holder) ? (trace.passes[holder.name] as Pass) : { suspects: suspects.size, sightings: [] };
    trace.passes[holder.name] = pass;
    for await (const { file, batches } of readAhead(holder, pass.after)) {
      let names: readonly string[] | undefined;
      for await (const changes of batches) {
        for (const change of changes) {
          if (change.names !== names) noteColumns(change.names);
          names = change.names;
          consider(change, file, holder, pass);
        }
      }
      pass.after = file;
      if (!(await pace())) return false;
    }
    pass.isDone = true;
  }
  return true;
}

/** The first batch of the next few files is fetched while one is being read. */
function readAhead(holder: Holder, after: string | undefined) {
  async function begin(file: string) {
    const rest = holder.read(file)[Symbol.asyncIterator]();
    const first = await rest.next();
    async function* batches() {
      for (let next = first; !next.done; next = await rest.next()) yield next.value;
    }
    return { file, batches: batches() };
  }
  return pMapIterable(holder.files(after), begin, { concurrency: FILES_IN_FLIGHT });
}

function tiesOf({ halves, adjoins }: HeldChange, version: Version, subject: Subject, { name }: Holder): string[] {
  const ties = halves === undefined ? [] : [`${Tie.sure}${name} ${halves}`];
  if (adjoins === undefined) return ties;
  ties.push(`${Tie.sameKey}${name} ${adjoins} ${version.key}`);
  // A whole round adjoins in a table of current rows, where there are no halves either.
  const rest = halves === undefined ? undefined : subject.restOf(version);
  return rest === undefined ? ties : [...ties, `${Tie.sameValues}${name} ${adjoins} ${rest}`];
}

function tooMany(): TooManyVersions {
  return new TooManyVersions(
    `The condition reaches more than ${MAX_VERSIONS.toLocaleString("en-US")} versions of rows. Erase them in several parts.`,
  );
}
