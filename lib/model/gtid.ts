/**
 * A GTID as one number, which can stand for its transaction: 16 bits that tell its source from others, and then its
 * sequence number. So the next transaction of a source has the next number.
 */
import { hashText } from "../base/hash.ts";

export type Gtid = number;

export const SEQUENCE_RANGE = 2 ** 37;
/** MySQL counts for each server and tag, as in `uuid:7` or `uuid:tag:7`. */
const MYSQL = /^([\da-f-]{36}(?::\w+)?):(\d+)$/i;
/** MariaDB counts for each domain, whichever server writes: `domain-server-7`. */
const MARIADB = /^(\d+)-\d+-(\d+)$/;

/** `undefined` for anything but a single GTID. */
export function parseGtid(text: string): Gtid | undefined {
  const [, source, digits] = MYSQL.exec(text) ?? MARIADB.exec(text) ?? [];
  const sequence = Number(digits);
  if (source === undefined || sequence >= SEQUENCE_RANGE) return undefined;
  return (hashText(source.toLowerCase()) % 2 ** 16) * SEQUENCE_RANGE + sequence;
}

/** How many transactions `a` comes after `b`. NaN unless both are known, and of one source. */
export function gtidsApart(a: Gtid | undefined, b: Gtid | undefined): number {
  if (a === undefined || b === undefined) return Number.NaN;
  return Math.floor(a / SEQUENCE_RANGE) === Math.floor(b / SEQUENCE_RANGE) ? a - b : Number.NaN;
}
