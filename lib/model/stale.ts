/** A changefeed's word that its sink's table may differ from the source's. Marks are stored, so causes are never renamed. */
export type StaleCause =
  /** A foreign key changed its rows. */
  | "cascade"
  /** A partition was dropped, truncated or exchanged. */
  | "partition"
  /** A statement changed or removed rows, or gave them values, with no record of which. */
  | "ddl"
  /** Statements that passed each other may have left it with the wrong columns or keys, which no rows mend. */
  | "definition"
  | "quarantine"
  /** Changes never came, or came in an order that cannot be told. */
  | "gap"
  /** Part of a transaction has not come, and still may. */
  | "incomplete"
  | "epoch"
  /** A load is under way, or could not be applied whole. */
  | "load"
  /** Its rows were written under settings that no longer hold. */
  | "settings"
  /** Its source has been taken from the changefeed. */
  | "unread"
  /** Two connectors write to it. */
  | "shared";

export interface StaleMark {
  readonly table: { readonly database: string; readonly name: string };
  /** Left out for the default source, and in what sinks are told. */
  readonly source?: string | undefined;
  readonly cause: StaleCause;
  /** In whole sentences, with no row values. It reaches sinks, so it names no hidden column either. */
  readonly reason: string;
  readonly sinceMs: number;
}

const LOAD = "Load the table again, or clear the mark with `tailrace accept`.";

const CURES: Partial<Record<StaleCause, string>> = {
  quarantine: `Mend the cause and run \`tailrace quarantine redrive\`. Or: ${LOAD}`,
  definition:
    "Compare its columns and keys with the source's, load it again, and clear the mark with `tailrace accept`. " +
    "Except in a replica, a snapshot that brings its CREATE TABLE does all of that.",
  unread: "Put the source back under that name, or clear the mark with `tailrace accept`.",
  shared:
    "Make each a source of its own with `connector`, in a new changefeed that merges or routes the table. " +
    "If one has taken the other's place, clear the mark with `tailrace accept`.",
};

export function cureFor({ cause }: Pick<StaleMark, "cause">): string {
  return CURES[cause] ?? LOAD;
}
