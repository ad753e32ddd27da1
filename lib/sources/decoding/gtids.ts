import { type Gtid, parseGtid } from "../../model/gtid.ts";
import type { Field } from "../json/field.ts";

/** The last one read, since a transaction's records repeat it. */
let last: { hash: number | undefined; gtid: Gtid | undefined } = { hash: undefined, gtid: undefined };

export function gtidIn(field: Field | undefined): Gtid | undefined {
  const hash = field?.hash();
  if (!field || hash === undefined) return undefined;
  if (hash !== last.hash)
    last = { hash, gtid: parseGtid(field.scanner.bytes.toString("latin1", field.start + 1, field.end - 1)) };
  return last.gtid;
}
