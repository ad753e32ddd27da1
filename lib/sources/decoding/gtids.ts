import type { Gtid } from "../../model/gtid.ts";
import type { Field } from "../json/field.ts";

/** Records repeat all of a GTID but its last digits, so the kernel has the rest parsed only when it changes. */
export function gtidIn(field: Field | undefined): Gtid | undefined {
  const gtid = field ? field.scanner.kernel.gtidIn(field.address) : Number.NaN;
  return Number.isNaN(gtid) ? undefined : gtid;
}
