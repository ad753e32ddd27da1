/** What an erasure needs of each place that holds rows: the log, a hive lake, an Iceberg table. */
import { tsoPosition } from "../../model/position.ts";
import type { Value } from "../../model/row.ts";

/** What a change does to the row of a key. A lake cannot tell a new row from a loaded one, and "writes" both. */
export type Step = "opens" | "writes" | "continues" | "closes";

export interface Moment {
  /** Compared part by part, within one holder. */
  readonly order: readonly number[];
  /** In the source's history. Where two changes have one, it overrules `order`. */
  readonly position?: readonly number[] | undefined;
}

export interface HeldChange extends Moment {
  /** Names it within its file, also once others have been removed from that. */
  readonly id: string;
  readonly step: Step;
  /** Column names in lower case, as `ColumnNames.present` gives them. Changes that share the names share the list. */
  readonly names: readonly string[];
  /** The key that the table had then, where the holder tells. In lower case, and shared like `names`. */
  readonly keyNames?: readonly string[] | undefined;
  /** In canonical text. */
  readonly before?: readonly Value[] | undefined;
  readonly after?: readonly Value[] | undefined;
  /** Values outside the key may since have been dropped, or moved to other columns, without a change that says so. */
  readonly mayBeOutdated?: boolean | undefined;
  /** Changes when the table is emptied. */
  readonly era?: number;
  /** Shared by a delete and an insert that are the halves of one update. */
  readonly halves?: string | undefined;
  /** Shared by a delete and the insert right after it, which may be such halves. */
  readonly adjoins?: string | undefined;
}

/** The ids of changes, by file. The oldest file comes first, so that no earlier version shows again meanwhile. */
export type Doomed = readonly (readonly [file: string, ids: readonly string[]])[];

export interface Holder {
  readonly name: string;
  /** In an order that files which are added later come last in. */
  files(after: string | undefined): AsyncIterable<string>;
  /** In batches, of which only one need be in memory. */
  read(file: string): AsyncIterable<Iterable<HeldChange>>;
}

/** How the names of a lake's holders begin. */
export const [LAKE, HISTORY] = ["lake", "history"];
/** Iceberg's holders are numbered by the table's names, with 0 for its own. */
export const icebergHolder = (kind: string, nameNumber: number) => `${kind} ${nameNumber}`;
export const isUnderFormerName = (holder: string) => / [1-9]/.test(holder);
export const [OWN_TABLE, OWN_HISTORY] = [icebergHolder(LAKE, 0), icebergHolder(HISTORY, 0)];

export interface FileHolder extends Holder {
  /** Replaces the file by one without these changes. Safe to repeat, and to run twice at once. */
  remove(file: string, ids: ReadonlySet<string>): Promise<void>;
}

/** Asked between two pieces of work. It saves the progress now and then, and says whether to go on. */
export type Pace = () => Promise<boolean>;

/** For a change as a lake keeps it. The halves of an update share a `seq` where no key is known, and otherwise adjoin. */
export function placeOf(letter: "I" | "U" | "D", ts: bigint, seq: number) {
  const { high, low } = tsoPosition(ts);
  const half = (place: number) => (letter === "U" ? undefined : `${ts} ${place}`);
  return {
    id: `${ts} ${seq} ${letter}`,
    step: ({ I: "writes", U: "continues", D: "closes" } as const)[letter],
    order: [high, low, seq, Number(letter !== "D")],
    halves: half(seq),
    adjoins: half(letter === "D" ? seq + 1 : seq),
  };
}

export function compareMoments(a: Moment, b: Moment): number {
  return a.position && b.position ? compareParts(a.position, b.position) : compareParts(a.order, b.order);
}

export function compareParts(a: readonly number[], b: readonly number[]): number {
  const at = a.findIndex((part, place) => part !== b[place]);
  return at < 0 ? 0 : (a[at] as number) - (b[at] as number);
}

/** Old name, then new name, in lower case. */
export type ColumnRename = readonly [string, string];
