/** Hashes of the rows that a transaction has had so far, by which it is known if it comes again. */
import { hashText } from "../../base/hash.ts";
import type { Row } from "../../model/row.ts";
import type { LakeRow } from "./lake-row.ts";

export interface Trace {
  readonly first: number;
  readonly all: number;
}

const textOf = (row: Row | undefined) => row?.bytes.toString("latin1", row.start, row.end) ?? "";

export function traced(trace: Trace | undefined, { kind, before, after }: LakeRow): Trace {
  const all = hashText(`${trace?.all ?? ""} ${kind} ${textOf(before)} ${textOf(after)}`);
  return { first: trace?.first ?? all, all };
}

/** Whether `rows` begin with the `count` rows of the trace, or end before they can show otherwise. */
export function beginsAlike(rows: Iterator<LakeRow>, commitTs: bigint, count: number, trace: Trace): boolean {
  let seen: Trace | undefined;
  for (let at = 0; at < count; at++) {
    const row: LakeRow | undefined = rows.next().value;
    if (!row) return true;
    if (row.commitTs !== commitTs) return false;
    seen = traced(seen, row);
  }
  return seen?.all === trace.all;
}
