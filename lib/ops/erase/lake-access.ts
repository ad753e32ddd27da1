/** What an erasure can do in each kind of sink. */
import type { Runtime } from "../../base/runtime.ts";
import type { Table } from "../../schema/table.ts";
import type { OpenObjectStore, ReadSecret } from "../../stores/stores.ts";
import type { ColumnRename, FileHolder, Holder, Pace } from "./holder.ts";
import type { Subject } from "./subject.ts";
import type { Sighting } from "./trace.ts";

export interface LakeAccess {
  /** For a table that the catalog has dropped. */
  readonly definition?: Table | undefined;
  /** The keys that the table has had, where the lake tells. */
  readonly keys?: readonly (readonly string[])[];
  readonly renames: readonly ColumnRename[];
  holders(subject: Subject): (Holder | FileHolder)[];
  /** For holders that cannot replace one file by another. False if it gave way. */
  purge?(purging: Purging): Promise<boolean>;
  /** What stays out of reach. */
  readonly caveat?: string | undefined;
  /** It is a lake, and nothing is erased from it. */
  readonly keepsRows?: boolean;
}

/** All but `subject` and `pace` is by holder. */
export interface Purging {
  readonly subject: Subject;
  readonly doomed: Readonly<Record<string, readonly Sighting[]>>;
  /** The last file that the search read. */
  readonly lastRead: Readonly<Record<string, string | undefined>>;
  /** How far the purge has come, in its own terms. `pace` saves it. */
  readonly marks: Record<string, number>;
  readonly pace: Pace;
}

export interface LakeEnvironment {
  readonly runtime: Runtime;
  readonly openStore: OpenObjectStore;
  readonly readSecret: ReadSecret;
  readonly signal?: AbortSignal;
}

export const unreachable = (caveat?: string): LakeAccess => ({ renames: [], holders: () => [], caveat });
