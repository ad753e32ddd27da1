import { familyOf } from "../../model/column-type.ts";
import { LITERAL } from "../../model/row.ts";
import { binaryReader, fromHex, unsignedOf } from "../values/binary.ts";
import { plainReader } from "../values/plain.ts";
import type { Reading, ValueReader } from "../values/reader.ts";

const HEX_PREFIX = "0x";

/** `NoHexPrefix` leaves the prefix out. */
function hexOf(text: string): Buffer | undefined {
  return fromHex(text.startsWith(HEX_PREFIX) ? text.slice(HEX_PREFIX.length) : text);
}

export function dmsReader(reading: Reading): ValueReader {
  const family = familyOf(reading.type);
  if (family === "binary") return binaryReader(reading, hexOf);
  const plain = plainReader(reading);
  if (family !== "bit") return plain;
  return {
    shortcut: { ...plain.shortcut, tags: [LITERAL] },
    convert(text, literal) {
      if (literal || text === "true" || text === "false") return plain.convert(text, literal);
      const bytes = hexOf(text);
      if (!bytes || bytes.length > 8) throw reading.refusal();
      return String(unsignedOf(bytes));
    },
  };
}
