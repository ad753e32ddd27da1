import { LITERAL } from "../../model/row.ts";
import { POINT, ZERO } from "../syntax.ts";
import type { ValueReader } from "./reader.ts";

/** Numbers of no known type pass as they were sent, but `1.0` in a key must still name the row that `1` did. */
export function untypedKeyReader(asSent: ValueReader): ValueReader {
  return {
    isCanonical: (tag, bytes, start, end) =>
      !(tag === LITERAL && bytes[end - 1] === ZERO && bytes[end - 2] === POINT) &&
      asSent.isCanonical(tag, bytes, start, end),
    convert: (text, literal) => asSent.convert(literal ? text.replace(/\.0$/, "") : text, literal),
  };
}
