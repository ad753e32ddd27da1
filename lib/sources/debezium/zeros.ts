/** Zero values that Debezium sends as others which the column cannot hold, so that they can be told for certain. */
import { ZULU_DATETIME } from "../values/forms.ts";
import type { ValueReader } from "../values/reader.ts";

/** A YEAR is 0000, or 1901 to 2155. */
export function withZeroYear(reader: ValueReader): ValueReader {
  return restoring(reader, "1900", "0");
}

/** A TIMESTAMP is zero, or at least a second past the epoch. */
export function withZeroTimestamp(reader: ValueReader): ValueReader {
  return restoring(reader, "1970-01-01 00:00:00", "0000-00-00 00:00:00", ZULU_DATETIME);
}

/** `sent` is canonical text, less any fraction of a second. A cell that `rewrites` takes must begin as its text will. */
function restoring(reader: ValueReader, sent: string, zero: string, rewrites?: number): ValueReader {
  return {
    shortcut: { ...reader.shortcut, rewrites, unlessBeginning: sent },
    convert(text, literal) {
      const value = reader.convert(text, literal);
      const isZero = value.startsWith(sent) && /^(?:\.0+)?$/.test(value.slice(sent.length));
      return isZero ? zero + value.slice(sent.length) : value;
    },
  };
}
