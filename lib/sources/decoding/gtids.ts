import { hashBytes } from "../../base/hash.ts";
import { type Gtid, parseGtid, SEQUENCE_RANGE } from "../../model/gtid.ts";
import type { Field } from "../json/field.ts";
import { digitsStart, numberIn } from "./positions.ts";

/** Records repeat all of a GTID but its last digits, so the rest is parsed only when it changes. */
export function gtidReader(field: Field | undefined): () => Gtid | undefined {
  let prefixHash: number | undefined;
  let base: Gtid | undefined;
  return () => {
    if (!field?.isText()) return undefined;
    const { bytes } = field.scanner;
    const [start, end] = [field.start + 1, field.end - 1];
    const digits = digitsStart(bytes, end);
    const hash = hashBytes(bytes, start, digits);
    if (hash !== prefixHash) {
      prefixHash = hash;
      base = parseGtid(`${bytes.toString("latin1", start, digits)}0`);
    }
    const sequence = numberIn(bytes, digits, end);
    return base === undefined || digits === end || sequence >= SEQUENCE_RANGE ? undefined : base + sequence;
  };
}
