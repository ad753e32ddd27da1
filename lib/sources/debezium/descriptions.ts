/**
 * A blocking snapshot opens by "dropping" and "creating" each of its tables. Unlike the initial one, it does not mark
 * those statements as a snapshot's, and it gives them the position of its rows.
 */
import type { Provenance } from "../../model/change.ts";
import { Position } from "../../model/position.ts";

/** As Debezium writes the one, and SHOW CREATE TABLE the other. The binlog's own can look the same. */
const FORMS = [/^DROP TABLE IF EXISTS `.+`\.`.+`$/, /^CREATE TABLE `.+` \(\n/];
/** Above that of any row. */
const FIRST_STEP = 2 ** 40;

export function mayDescribe(sql: string): boolean {
  return FORMS.some((form) => form.test(sql));
}

/** The binlog's times stop at microseconds, so a finer one was read off the connector's clock. */
export function isConnectorTime(nanos: bigint | undefined): boolean {
  return nanos !== undefined && nanos % 1000n !== 0n;
}

/**
 * For one that cannot be told from the binlog's, and so takes effect. One byte back, it keeps its place among the
 * binlog's events, and comes before the rows of a snapshot at that position rather than dropping them.
 */
export function justBefore(from: Provenance, sql: string): Provenance {
  const { position } = from;
  if (!position?.low) return from;
  const step = FIRST_STEP + FORMS.findIndex((form) => form.test(sql));
  return { ...from, position: new Position(position.high, position.low - 1, step) };
}
